"""Dagster definitions. Bodies import the library when they run, so that loading these stays quick."""
