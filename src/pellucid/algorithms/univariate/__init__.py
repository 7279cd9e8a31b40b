"""What each column is worth alone, before any fit."""
