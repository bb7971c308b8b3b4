"""Daily operation: what is due, what is late, and who is told."""
