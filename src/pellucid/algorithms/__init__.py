"""Learning: arrays in, forms out."""
