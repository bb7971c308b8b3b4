"""A simulated region, written as provider files."""
