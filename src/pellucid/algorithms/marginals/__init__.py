"""A form's exact mean score over given rows, with some columns set to given points."""
