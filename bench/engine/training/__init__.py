"""The training loop, its recipe and its optimiser step."""
