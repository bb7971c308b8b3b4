"""One module a model family, and the one training loop. Nothing here knows Dagster, regions or the geo stack."""
