"""From the lines of a rating table or scorecard to a model."""
