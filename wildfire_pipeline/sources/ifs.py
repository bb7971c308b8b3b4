"""ECMWF's IFS forecasts: global GRIB fields cut to a box, and their steps turned into hours on another grid."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wildfire_pipeline.errors import reading
from wildfire_pipeline.region import Bounds
from wildfire_pipeline.sources.base import HDF_LOCK
from wildfire_pipeline.sources.era5 import ACCUMULATION_NOISE, QUANTITIES, in_our_units


class Field(NamedTuple):
    latitude: np.ndarray
    longitude: np.ndarray
    values: np.ndarray


def cut(message: bytes, bounds: Bounds) -> Field:
    """The part of one GRIB message within bounds, with latitude and longitude ascending."""
    import eccodes

    if not (message.startswith(b"GRIB") and message.endswith(b"7777")):
        raise ValueError("not a whole GRIB message")
    with HDF_LOCK:
        handle = eccodes.codes_new_from_message(message)
        try:
            eccodes.codes_set(handle, "missingValue", 1e30)
            height, width = eccodes.codes_get(handle, "Nj"), eccodes.codes_get(handle, "Ni")
            first, last, west, step = (
                eccodes.codes_get(handle, f"{key}InDegrees")
                for key in (
                    "latitudeOfFirstGridPoint",
                    "latitudeOfLastGridPoint",
                    "longitudeOfFirstGridPoint",
                    "iDirectionIncrement",
                )
            )
            values = eccodes.codes_get_values(handle).reshape(height, width)
        finally:
            eccodes.codes_release(handle)
    latitude, longitude = np.linspace(first, last, height), (west + step * np.arange(width) + 180) % 360 - 180
    rows, columns = _within(latitude, bounds[1], bounds[3]), _within(longitude, bounds[0], bounds[2])
    if not (len(rows) and len(columns)):
        raise ValueError("a field that does not reach the region")
    window = values[np.ix_(rows, columns)]
    return Field(latitude[rows], longitude[columns], np.where(window == 1e30, np.nan, window).astype(np.float32))


def _within(axis: np.ndarray, low: float, high: float) -> np.ndarray:
    order = np.argsort(axis)
    return order[(axis[order] >= low) & (axis[order] <= high)]


def pack(steps: Sequence[int], fields: Sequence[Mapping[str, Field]]) -> bytes:
    """Some steps of a run as one file, in ERA5-Land's names. Only a run's first file has the land mask."""
    latitude, longitude, sample = fields[0]["t2m"]
    arrays = {
        name: np.stack([step[name].values if name in step else np.zeros_like(sample) for step in fields])
        for name in fields[-1].keys() - {"lsm"}
    }
    if "lsm" in fields[0]:
        arrays["lsm"] = fields[0]["lsm"].values
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, steps=steps, latitude=latitude, longitude=longitude, **arrays)
    return content.getvalue()


def _weights(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Linear interpolation along one axis, as a matrix."""
    return np.stack([np.interp(target, source, unit) for unit in np.eye(len(source))], 1).astype(np.float32)


def read_day(paths: Sequence[Path], latitude: np.ndarray, longitude: np.ndarray) -> dict[str, np.ndarray]:
    """The 24 hours to the end of the last file, in our units. `paths` are files of one run, from its first."""
    parts = []
    for path in paths:
        with reading(path, "a stored forecast"), np.load(path) as file:
            parts.append(dict(file))
    steps = np.concatenate([part["steps"] for part in parts])
    in_time = _weights(steps, np.arange(steps[-1] - 24, steps[-1] + 1))
    down, across = _weights(parts[0]["latitude"], latitude), _weights(parts[0]["longitude"], longitude).T
    land = (parts[0]["lsm"] >= 0.5).astype(np.float32)
    hourly = {}
    for name in QUANTITIES.keys() & parts[0].keys():
        values = np.tensordot(in_time, np.concatenate([part[name] for part in parts]), 1)
        # Rain and radiation are summed from the run's start.
        values = np.diff(values, axis=0) if name in ACCUMULATION_NOISE else values[1:]
        if name == "swvl1":  # It is zero at sea, which must not dry the coast.
            with np.errstate(invalid="ignore"):
                values = down @ np.where(land, values, 0) @ across / (down @ land @ across)
        else:
            values = down @ values @ across
        ours, values = in_our_units(name, values)
        hourly[ours] = values
    return hourly
