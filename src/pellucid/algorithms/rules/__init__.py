"""Learners of rule lists and rule sets."""
