"""Fetches from each provider into the raw cache."""
