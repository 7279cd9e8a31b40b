"""The course of a fit: for each learner, its steps as a table and as pictures."""
