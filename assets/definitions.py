"""The code location: `dagster-webserver -m wildfire_assets.definitions`."""

from wildfire_pipeline.config import load_config

from .catalog import build_definitions

defs = build_definitions(load_config())
