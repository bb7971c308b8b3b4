"""The builder of each source."""

from collections.abc import Iterable
from datetime import date

from wildfire_pipeline.cube.builder import Builder, Outcome
from wildfire_pipeline.cube.fires import FireBuilder
from wildfire_pipeline.cube.layers import LayerBuilder
from wildfire_pipeline.cube.weather import WeatherBuilder
from wildfire_pipeline.region import Region
from wildfire_pipeline.variables import SHAPED_BY


def builder_for(region: Region, source: str) -> Builder:
    if source == "weather":
        return WeatherBuilder(region)
    return FireBuilder(region) if source == "fires" else LayerBuilder(region, source)


def build_source(region: Region, source: str, days: Iterable[date] | None = None) -> Outcome:
    """Build a source's days, after the layer that shapes them, so that any order of launches gives one result."""
    shaping = SHAPED_BY.get(source)
    if shaping in region.settings.sources.enabled():
        builder_for(region, shaping).build().raise_problems()
    return builder_for(region, source).build(days)
