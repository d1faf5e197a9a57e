"""The result document, its metrics and the significance tests."""
