"""Hourly ERA5-Land and ERA5."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from wildfire_pipeline.config import WeatherSource
from wildfire_pipeline.days import day_range, runs
from wildfire_pipeline.errors import BadFile, WildfireError
from wildfire_pipeline.region import Bounds
from wildfire_pipeline.sources.base import Paths, Survey, find_files, point_bounds
from wildfire_pipeline.sources.ecmwf_files import Series, open_series
from wildfire_pipeline.sources.hourly import HOUR, Hourly, hours_for
from wildfire_pipeline.variables import VARIABLES

KELVIN = -273.15
# Name in the file: our name, then the factor and offset to our unit.
QUANTITIES = {
    "t2m": ("t2m", 1, KELVIN),
    "d2m": ("d2m", 1, KELVIN),
    "skt": ("skt", 1, KELVIN),
    "u10": ("u10", 1, 0),
    "v10": ("v10", 1, 0),
    "swvl1": ("soil_moisture", 1, 0),
    "sde": ("snow_depth", 1, 0),
    "snowc": ("snow_cover", 1, 0),
    "tp": ("precip", 1000, 0),
    "ssrd": ("radiation", 1e-6, 0),
}
# Accumulated quantities, and the largest fall (in the file's unit) that packing noise explains.
ACCUMULATION_NOISE = {"ssrd": 5000, "tp": 2e-5}
NEVER_NEGATIVE = ("soil_moisture", "snow_depth", "snow_cover", "precip", "radiation")
CONVERTED_UNITS = {"C", "degC", "°C", "Celsius", "celsius", "F", "degF", "mm", "W m**-2", "W m-2", "km/h"}
WORLD = (-180.0, -90.0, 180.0, 90.0)


def read_weather(paths: Paths, utc_offset: int = 0) -> xr.Dataset:
    """Daily weather on the files' own grid. A statistic is NaN on a day that lacks one of its hours."""
    if utc_offset not in range(-12, 15):
        raise WildfireError(f"utc_offset must be whole hours from -12 to 14, not {utc_offset}.")
    source, shift = WeatherSource(), timedelta(hours=utc_offset)
    files = {path: survey(path, source) for path in find_files(paths)}
    days = {
        day
        for found in files.values()
        if found.first and found.last
        for day in day_range((found.first + shift).date(), (found.last + shift).date())
    }
    blocks = [read_daily(files, source, run, int(utc_offset), WORLD) for run in runs(days, longest=31)]
    daily = xr.concat([block for block in blocks if block.data_vars], "time", join="outer", data_vars="all")
    for name, values in daily.data_vars.items():
        values.attrs = {"long_name": VARIABLES[str(name)].long_name, "units": VARIABLES[str(name)].unit}
    return daily.sortby("lat", ascending=False)


def survey(path: Path, source: WeatherSource) -> Survey:
    with open_series(path, QUANTITIES) as found:
        times = np.unique(np.concatenate([series.times for series in found]))
        require_hourly(path, times, "Request the hourly data set, reanalysis-era5-land, with all 24 hours.")
        for series in found:
            if series.units in CONVERTED_UNITS:
                raise BadFile(path, f"{series.name} is in {series.units}. Use the file as ECMWF delivers it.")
        latitude, longitude = found[0].latitude, found[0].longitude
        step = float(np.abs(np.diff(latitude)).min().round(4)) if len(latitude) > 1 else 0.1
        running = _has_running_totals(found, default=step < 0.2)
    return Survey(
        kind="ERA5-Land hourly weather" if step < 0.2 or running else "ERA5 hourly weather",
        variables=sorted({series.name for series in found}),
        bounds=point_bounds(latitude, longitude),
        first=times[0].astype(datetime),
        last=times[-1].astype(datetime),
        details={
            "hours": len(times),
            "hours_absent": int((times[-1] - times[0]) / HOUR) + 1 - len(times),
            "step_degrees": step,
            "running_totals": running,
        },
    )


def require_hourly(path: Path, times: np.ndarray, cure: str) -> None:
    if len(times) < 2:
        return
    on_the_first = times.astype("datetime64[D]") == times.astype("datetime64[M]")
    closest = np.diff(times).min()
    if on_the_first.all() and times[-1] - times[0] >= 28 * 24 * HOUR:
        raise BadFile(path, f"it holds monthly means, not hours. {cure}")
    if closest >= 24 * HOUR:
        raise BadFile(path, f"it holds daily statistics (one value a day), not hours. {cure}")


def _has_running_totals(found: list[Series], default: bool) -> bool:
    """ERA5-Land sums rain and radiation from 00 UTC. ERA5 gives each hour's own, under the same name and unit."""
    accumulated = [series for name in ACCUMULATION_NOISE for series in found if series.name == name]
    for series in accumulated:
        noise = ACCUMULATION_NOISE[series.name]
        for start in range(0, len(series.times), 96):
            positions = np.arange(start, min(start + 96, len(series.times)))
            order = np.argsort(series.times[positions])
            times = series.times[positions][order]
            change = np.diff(series.read(positions, slice(None), slice(None))[order], axis=0)
            adjacent, restarts = np.diff(times) == HOUR, _is_first_hour(times[1:])
            within_day = change[adjacent & ~restarts]
            if (within_day < -noise).any():
                return False
            if (within_day > noise).sum() > 2 and (change[adjacent & restarts] < -noise).any():
                return True
    return default


def _is_first_hour(times: np.ndarray) -> np.ndarray:
    return times - times.astype("datetime64[D]") == HOUR


@dataclass
class _Piece:
    """The part of one series that falls in a block's hours and bounds."""

    path: Path
    name: str
    slots: np.ndarray
    preliminary: np.ndarray
    running: bool
    latitude: np.ndarray
    longitude: np.ndarray
    values: np.ndarray = field(repr=False)


def read_daily(
    files: Mapping[Path, Survey], source: WeatherSource, days: Sequence[date], utc_offset: int, bounds: Bounds
) -> xr.Dataset:
    """An unbroken run of local days, on the files' grid within `bounds`."""
    hourly = read_hourly(files, hours_for(days, utc_offset), bounds)
    return hourly.daily(days) if hourly else xr.Dataset(coords={"time": pd.to_datetime(days)})


def in_our_units(name: str, values: np.ndarray) -> tuple[str, np.ndarray]:
    """Converts in place."""
    ours, factor, offset = QUANTITIES[name]
    values *= factor
    values += offset
    return ours, np.maximum(values, 0, out=values) if ours in NEVER_NEGATIVE else values


def read_hourly(files: Mapping[Path, Survey], hours: np.ndarray, bounds: Bounds) -> Hourly | None:
    pieces = [
        piece
        for path, found in files.items()
        if np.datetime64(found.first) <= hours[-1] and np.datetime64(found.last) >= hours[0]
        for piece in _read_pieces(path, bool(found.details["running_totals"]), hours, bounds)
    ]
    if not pieces:
        return None
    latitude, longitude = _common_axis(pieces, "latitude")[::-1], _common_axis(pieces, "longitude")
    hourly, preliminary = {}, np.zeros(len(hours), bool)
    for name in sorted({piece.name for piece in pieces}):
        own = [piece for piece in pieces if piece.name == name]
        pieces = [piece for piece in pieces if piece.name != name]
        values, unsettled = _assemble(own, hours, latitude, longitude)
        ours, values = in_our_units(name, values)
        hourly[ours] = values
        preliminary |= unsettled
    return Hourly(hourly, preliminary, latitude, longitude)


def _read_pieces(path: Path, running: bool, hours: np.ndarray, bounds: Bounds) -> list[_Piece]:
    pieces = []
    with open_series(path, QUANTITIES) as found:
        for series in found:
            slots = (series.times - hours[0]) / HOUR
            positions = np.flatnonzero((slots >= 0) & (slots < len(hours)) & (slots % 1 == 0))
            rows = np.flatnonzero((series.latitude >= bounds[1]) & (series.latitude <= bounds[3]))
            columns = np.flatnonzero((series.longitude >= bounds[0]) & (series.longitude <= bounds[2]))
            if not (len(positions) and len(rows) and len(columns)):
                continue
            # In a file on 0..360, a box across longitude 0 is at both ends.
            stretches = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
            parts = [series.read(positions, slice(rows[0], rows[-1] + 1), slice(c[0], c[-1] + 1)) for c in stretches]
            pieces.append(
                _Piece(
                    path,
                    series.name,
                    slots[positions].astype(int),
                    series.preliminary[positions],
                    running and series.name in ACCUMULATION_NOISE,
                    series.latitude[rows],
                    series.longitude[columns],
                    parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2),
                )
            )
    return pieces


def _common_axis(pieces: list[_Piece], axis: str) -> np.ndarray:
    union = np.unique(np.concatenate([getattr(piece, axis) for piece in pieces]))
    for piece in pieces:
        own = getattr(piece, axis)
        if ((union >= own.min()) & (union <= own.max())).sum() > len(own):
            other = next(other for other in pieces if not np.array_equal(getattr(other, axis), own))
            raise BadFile(piece.path, f"its grid differs from that of {other.path.name}. Use files on one grid.")
    return union


def _assemble(
    pieces: list[_Piece], hours: np.ndarray, latitude: np.ndarray, longitude: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One variable's hourly values, and which hours are preliminary. Final hours win where files overlap."""
    values = np.full((len(hours), len(latitude), len(longitude)), np.nan, np.float32)
    preliminary, running, filled = (np.zeros(len(hours), bool) for _ in range(3))
    for pass_is_preliminary in (True, False):
        for piece in pieces:
            chosen = np.flatnonzero(piece.preliminary == pass_is_preliminary)
            rows, columns = np.searchsorted(-latitude, -piece.latitude), np.searchsorted(longitude, piece.longitude)
            aligned = np.array_equal(piece.latitude, latitude) and np.array_equal(piece.longitude, longitude)
            where = ... if aligned else np.ix_(rows, columns)
            for position in chosen:
                hour, slot = piece.values[position], piece.slots[position]
                absent = np.isnan(hour)
                if not absent.all():
                    values[slot][where] = np.where(absent, values[slot][where], hour) if filled[slot] else hour
                    preliminary[slot], running[slot], filled[slot] = pass_is_preliminary, piece.running, True
    for slot in np.flatnonzero(running & ~_is_first_hour(hours))[::-1]:
        values[slot] -= values[slot - 1] if slot and running[slot - 1] else np.nan
    return values, preliminary
