"""Public functions that work on any model, and their results."""
