"""WorldPop rasters of density or of counts. Only the name says which."""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Literal

import numpy as np
import xarray as xr
from odc.geo.xr import assign_crs

from wildfire_pipeline.config import LayerSource
from wildfire_pipeline.errors import BadFile
from wildfire_pipeline.region import Bounds
from wildfire_pipeline.sources import raster
from wildfire_pipeline.sources.base import Survey, Tile

NAME = re.compile(r"(?:(?P<country>[a-z]{3})_)?(?P<product>pd|ppp|pop)_(?P<year>\d{4})", re.IGNORECASE)


def read_population(path: str | Path, units: Literal["density", "count"] | None = None) -> xr.DataArray:
    """People per km², NaN where the file has no value."""
    path = Path(path)
    strips = []
    for values, box, rows in raster.read_strips(path, (-180, -90, 180, 90), counts=_holds_counts(path, units)):
        latitude, longitude = (axis.values for axis in box[rows, :].coordinates.values())
        strips.append(xr.DataArray(values[rows], {"lat": latitude, "lon": longitude}, ("lat", "lon")))
    density = xr.concat(strips, "lat", join="outer")
    density = density.where(density >= 0).rename("population").assign_attrs(units="people km-2")
    for axis, name in (("lat", "latitude"), ("lon", "longitude")):
        density[axis].attrs["standard_name"] = name
    return assign_crs(density, "EPSG:4326")


def _holds_counts(path: Path, units: str | None) -> bool:
    if units:
        return units == "count"
    if name := NAME.search(path.name):
        return name["product"].lower() != "pd"
    if "density" in path.name.lower():
        return False
    raise BadFile(
        path,
        "its name does not say whether it holds people per km² or per pixel. Keep WorldPop's own name "
        '(che_pd_2020_1km.tif), or set units = "density" or "count".',
    )


def survey(path: Path, source: LayerSource) -> Survey:
    found = raster.survey(path, source)
    found.kind = "WorldPop " + ("counts" if _holds_counts(path, source.units) else "density")
    found.variables = ["population"]
    if name := NAME.search(path.name):
        found.known_from = [date.fromordinal(date(int(name["year"]) + 1, 1, 1).toordinal() + (source.delay_days or 0))]
        found.identity = f"{name['country']} {name['year']}".lower()
        found.details["year"] = int(name["year"])
    return found


def read_tiles(path: Path, source: LayerSource, known_from: date, bounds: Bounds) -> Iterator[Tile]:
    for values, box, rows in raster.read_strips(path, bounds, counts=_holds_counts(path, source.units)):
        # No value means nobody of this country: unsettled land, sea, or abroad.
        yield Tile("population", np.fmax(values[rows], 0), box[rows, :], additive=True)
