"""The registry, and one module for each family of methods."""
