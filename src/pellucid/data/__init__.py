"""Users' files and frames, turned into a schema and plain arrays."""
