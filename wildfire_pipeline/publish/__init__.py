"""Forecast rasters, pictures and the report."""
