"""Fire-danger indices."""
