"""What is particular to each forecast product."""
