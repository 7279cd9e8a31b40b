"""What the report's page needs to score cases and to try edits."""
