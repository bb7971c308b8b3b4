"""Fire events, labels, features and sample tables."""
