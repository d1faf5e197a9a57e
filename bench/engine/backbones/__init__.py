"""Pretrained networks: their weights, how they are built and cut, and what they cost."""
