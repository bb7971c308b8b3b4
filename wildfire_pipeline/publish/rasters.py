"""Forecasts as Cloud-Optimized GeoTIFFs."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import RasterioIOError

from wildfire_pipeline.danger.classes import DANGER_CLASSES, danger_class
from wildfire_pipeline.products.occurrence import Forecast, Forecaster
from wildfire_pipeline.providers import PROVIDERS
from wildfire_pipeline.publish.records import issue_tags, publish
from wildfire_pipeline.region import Region
from wildfire_pipeline.samples.roles import DRIVERS


def forecast_folder(region: Region) -> str:
    return f"forecasts/occurrence/{region.name}"


def forecast_key(region: Region, day: date) -> str:
    return f"{forecast_folder(region)}/{day}.tif"


def published_days(region: Region) -> list[date]:
    return [
        date.fromisoformat(name[:10]) for name in region.store.names(forecast_folder(region)) if name[10:] == ".tif"
    ]


def credits(region: Region) -> list[str]:
    if region.settings.simulated:
        return ["All inputs are simulated"]
    names = (name for source in region.settings.sources.enabled().values() for name in source.providers)
    return list(dict.fromkeys(PROVIDERS[name].credit for name in names if PROVIDERS[name].credit))


def write_forecast(region: Region, forecast: Forecast) -> None:
    grid, issue = region.grid("cell"), issue_tags(region, forecast.day)
    profile = {"width": grid.width, "height": grid.height, "transform": grid.affine, "crs": "EPSG:4326"}
    with rasterio.MemoryFile() as memory:
        with memory.open(driver="COG", count=3, dtype="float32", nodata=np.nan, compress="deflate", **profile) as file:
            file.write(np.stack([forecast.probability, danger_class(forecast.probability), forecast.driver]))
            file.descriptions = "probability", "danger_class", "main_driver"
            classes = enumerate(DANGER_CLASSES.items(), 1)
            file.update_tags(2, **{f"class_{number}": f"{name}, from {least}" for number, (name, least) in classes})
            file.update_tags(3, **{f"class_{number}": name for number, name in enumerate(["none", *DRIVERS])})
            file.update_tags(
                region=region.title,
                simulated=str(region.settings.simulated).lower(),
                utc_offset=region.utc_offset,
                credits="; ".join(credits(region)),
                **forecast.tags,
                **issue,
            )
        publish(region, "occurrence", forecast.day, memory.read(), issue)


def read_forecast(region: Region, day: date) -> Forecast | None:
    return read_raster(region.store.path(forecast_key(region, day)), day)


def read_raster(path: Path, day: date) -> Forecast | None:
    try:
        with rasterio.open(path) as file:
            return Forecast(day, file.read(1), file.tags(), file.read(file.count))
    except RasterioIOError:
        return None


def pending_forecasts(forecaster: Forecaster, days: Iterable[date]) -> list[date]:
    stamps = forecaster.stamps(days)
    stored = {day: read_forecast(forecaster.region, day) for day in stamps}
    return [day for day, forecast in stored.items() if not forecast or forecast.tags.get("stamp") != stamps[day]]


def publish_forecasts(region: Region, days: list[date]) -> tuple[list[date], list[date]]:
    """Returns the days that have a current forecast, and those of them that were written now."""
    forecaster = Forecaster(region)
    pending = pending_forecasts(forecaster, days)
    for forecast in forecaster.forecast(pending):
        write_forecast(region, forecast)
    return list(forecaster.stamps(days)), pending
