"""Methods that fine-tune networks."""
