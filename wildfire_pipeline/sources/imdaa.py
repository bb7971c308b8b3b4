"""NCMRWF's IMDAA reanalysis of India, as its portal delivers it: hourly NetCDF, one quantity a file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from wildfire_pipeline.config import WeatherSource
from wildfire_pipeline.errors import BadFile, reading
from wildfire_pipeline.region import Bounds
from wildfire_pipeline.sources.base import HDF_LOCK, Survey, point_bounds
from wildfire_pipeline.sources.era5 import KELVIN, require_hourly
from wildfire_pipeline.sources.hourly import HOUR, Hourly, dew_point, hours_for

# Code in the file: our name, the offset to our unit, and the units that may be stated, in letters and digits only.
QUANTITIES = {
    "TMP_2m": ("t2m", KELVIN, {"k", "kelvin"}),
    "RH_2m": ("rh", 0, {"percent"}),
    "UGRD_10m": ("u10", 0, {"ms", "ms1"}),
    "VGRD_10m": ("v10", 0, {"ms", "ms1"}),
    "APCP_sfc": ("precip", 0, {"kgm2", "mm"}),
}
CODE_IN_NAME = re.compile(r"imdaa.*_([A-Z]+-(?:\d+m|sfc))", re.IGNORECASE)


@contextmanager
def _open(path: Path) -> Iterator[dict[str, xr.DataArray]]:
    with HDF_LOCK, reading(path, "IMDAA NetCDF"), xr.open_dataset(path, engine="netcdf4", cache=False) as dataset:
        dataset = dataset.rename({old: old[:3] for old in ("latitude", "longitude") if old in dataset.coords})
        fields = {str(name): field for name, field in dataset.data_vars.items() if {"time", "lat"} <= set(field.dims)}
        # Some downloads call the variable by a short name, and only the file's name has its code.
        if len(fields) == 1 and not fields.keys() & QUANTITIES and (code := CODE_IN_NAME.search(path.name)):
            fields = {code[1].replace("-", "_"): field for field in fields.values()}
        yield {
            name: field.squeeze([dim for dim in field.dims if dim not in ("time", "lat", "lon")], drop=True)
            for name, field in fields.items()
            if name in QUANTITIES
        }


def recognises(path: Path) -> bool:
    if "imdaa" in path.name.lower():
        return True
    with HDF_LOCK, reading(path, "NetCDF"), xr.open_dataset(path, engine="netcdf4", decode_times=False) as dataset:
        return any(name in dataset for name in QUANTITIES)


def survey(path: Path, source: WeatherSource) -> Survey:
    with _open(path) as fields:
        if not fields:
            raise BadFile(path, f"it holds none of {', '.join(QUANTITIES)}. Remove it, or keep IMDAA's own file name.")
        for name, field in fields.items():
            units = re.sub(r"[^a-z\d]", "", field.attrs.get("units", "").lower())
            if units and units not in QUANTITIES[name][2]:
                raise BadFile(path, f"{name} is in {field.attrs['units']}. Use the file as NCMRWF delivers it.")
        times = np.unique(field["time"].values.astype("datetime64[m]"))
        require_hourly(path, times, "Order the hourly single-level data.")
        if len(times) > 1 and (np.diff(times).min() != HOUR or times[0] != times[0].astype("datetime64[h]")):
            raise BadFile(path, "its times are not every whole hour. Order the hourly single-level data.")
        return Survey(
            kind="IMDAA hourly weather",
            variables=sorted(fields),
            bounds=point_bounds(field["lat"].values, field["lon"].values),
            first=times[0].astype(datetime),
            last=times[-1].astype(datetime),
            details={"hours": len(times)},
        )


def read_daily(
    files: Mapping[Path, Survey], source: WeatherSource, days: Sequence[date], utc_offset: int, bounds: Bounds
) -> xr.Dataset:
    hours, (west, south, east, north) = pd.DatetimeIndex(hours_for(days, utc_offset)), bounds
    values: dict[str, np.ndarray] = {}
    axes: list[np.ndarray] = []
    for path in files:
        with _open(path) as fields:
            for name, field in fields.items():
                slots = hours.get_indexer(field["time"].to_index())
                inside = {"lat": (field.lat >= south) & (field.lat <= north), "time": slots >= 0}
                part = field.isel(inside | {"lon": (field.lon >= west) & (field.lon <= east)}).load()
                part = part.sortby("lon").sortby("lat", ascending=False).transpose("time", "lat", "lon")
                own = [part[axis].values.astype(float).round(3) for axis in ("lat", "lon")]
                axes = axes or own
                if not all(map(np.array_equal, axes, own)):
                    raise BadFile(path, f"its grid differs from that of {next(iter(files)).name}. Order one box.")
                ours, offset, _ = QUANTITIES[name]
                if ours not in values:
                    values[ours] = np.full((len(hours), *part.shape[1:]), np.nan, np.float32)
                values[ours][slots[slots >= 0]] = part.values + offset
    if "precip" in values:
        values["precip"] = values["precip"].clip(0)
    if {"t2m", "rh"} <= values.keys():
        values["rh"] = values["rh"].clip(0, 100)
        values["d2m"] = dew_point(values["t2m"], values["rh"])
    return Hourly(values, np.zeros(len(hours), bool), *axes).daily(days)
