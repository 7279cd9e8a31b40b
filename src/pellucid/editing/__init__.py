"""What a person writes into a model."""
