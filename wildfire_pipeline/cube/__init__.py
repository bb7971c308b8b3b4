"""Zarr cubes: layout, regridding, writes and the as-of view."""
