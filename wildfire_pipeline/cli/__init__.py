"""The wildfire command."""
