"""Judges a model of the time to an event, on rows in memory."""
