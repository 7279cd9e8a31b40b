"""The model file. docs/model-format.md describes it."""
