"""Estimates a sum of terms again, as a GAM or a plain GLM of the changes to its effects."""
