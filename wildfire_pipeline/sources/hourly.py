"""From hourly weather to local days, for grids and stations alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import xarray as xr

from wildfire_pipeline.variables import INSTANT_WEATHER

HOUR = np.timedelta64(1, "h")
# A block of days starts this early, to hold the 24 hours to its first noon and the hour before them.
LEAD_HOURS = 12
RAINY_HOUR_MM = 0.25
WATTS_PER_MJ_HOUR = 1e6 / 3600


def hours_for(days: Sequence[date], utc_offset: int) -> np.ndarray:
    """The UTC hours that an unbroken run of local days needs, to the midnight that ends it."""
    midnight = np.datetime64(days[0], "h") - utc_offset * HOUR
    return midnight + np.arange(-LEAD_HOURS, 24 * len(days) + 1) * HOUR


@dataclass
class Hourly:
    """Arrays of (hour, lat, lon) in our units, and which hours are provisional."""

    values: dict[str, np.ndarray]
    provisional: np.ndarray
    latitude: np.ndarray
    longitude: np.ndarray

    def daily(self, days: Sequence[date]) -> xr.Dataset:
        """The hours must be `hours_for` these days."""
        windows = np.lib.stride_tricks.sliding_window_view(self.provisional, len(hours_for(days[:1], 0)))
        axes = {"time": pd.to_datetime(days), "lat": self.latitude, "lon": self.longitude}
        return xr.Dataset(
            {name: (tuple(axes), values) for name, values in daily_weather(self.values).items()},
            axes | {"provisional": ("time", windows[::24].any(1))},
        )


def _magnus(temperature: np.ndarray) -> np.ndarray:
    return 17.27 * temperature / (temperature + 237.3)


def saturation_pressure(temperature: np.ndarray) -> np.ndarray:
    """In kPa, from °C."""
    return 0.6108 * np.exp(_magnus(temperature))


def relative_humidity(temperature: np.ndarray, dew_point: np.ndarray) -> np.ndarray:
    return np.minimum(100 * np.exp(_magnus(dew_point) - _magnus(temperature)), 100)


def dew_point(temperature: np.ndarray, humidity: np.ndarray) -> np.ndarray:
    exponent = _magnus(temperature) + np.log(np.maximum(humidity, 0.1) / 100)
    return 237.3 * exponent / (17.27 - exponent)


def daily_weather(hourly: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Reduce arrays laid out on `hours_for` to days. One missing hour makes a statistic NaN.

    Besides the instant quantities, `hourly` may hold `snow_depth` (m), `snow_cover` (%), and `precip` (mm) and
    `radiation` (MJ/m²) over the hour that ends at each stamp.
    """
    hourly = dict(hourly)
    if "rh" not in hourly and {"t2m", "d2m"} <= hourly.keys():
        hourly["rh"] = relative_humidity(hourly["t2m"], hourly["d2m"])
    if "wind" not in hourly and {"u10", "v10"} <= hourly.keys():
        hourly["wind"] = np.sqrt(hourly["u10"] ** 2 + hourly["v10"] ** 2)

    def windows(name: str, first_local_hour: int) -> np.ndarray:
        values, start = hourly[name], LEAD_HOURS + first_local_hour
        days = len(values) // 24
        return values[start : start + 24 * days].reshape(days, 24, *values.shape[1:])

    daily: dict[str, np.ndarray] = {}
    for name in INSTANT_WEATHER.keys() & hourly.keys():
        day = windows(name, 0)
        daily |= {f"{name}_mean": day.mean(1), f"{name}_min": day.min(1), f"{name}_max": day.max(1)}
    for name in {"t2m", "rh", "wind", "precip", "snow_depth", "snow_cover"} & hourly.keys():
        daily[f"{name}_noon"] = windows(name, 0)[:, 12].copy()
    for name in {"t2m", "rh"} & hourly.keys():
        to_noon = windows(name, -11)
        daily |= {f"{name}_min_to_noon": to_noon.min(1), f"{name}_max_to_noon": to_noon.max(1)}
    if "radiation" in hourly:
        daily["radiation"] = windows("radiation", 1).sum(1)
        daily["radiation_noon"] = windows("radiation", 0)[:, 12] * WATTS_PER_MJ_HOUR
    if "precip" in hourly:
        to_noon = windows("precip", -11)
        daily |= {"precip": windows("precip", 1).sum(1), "precip_to_noon": to_noon.sum(1)}
        # The margin keeps an hour of exactly 0.25 mm from being lost to float32 differences.
        rainy = (to_noon >= RAINY_HOUR_MM - 1e-4).sum(1, dtype=np.float32)
        daily["rain_hours_to_noon"] = np.where(np.isnan(daily["precip_to_noon"]), np.nan, rainy)
    return dict(sorted(daily.items()))
