"""Ways to cut a column into a few bins, or several columns into cells."""
