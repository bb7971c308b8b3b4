"""The simulated island's weather: a dry summer, with warm, wet and windy spells that last for days."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from wildfire_pipeline.demo.landscape import BOUNDS, Landscape, summer

SPELL_PERSISTENCE = 0.85


class Climate:
    """Daily values as (day, lat, lon) on ERA5-Land's nodes, by UTC day."""

    def __init__(self, land: Landscape, days: pd.DatetimeIndex, rng: np.random.Generator) -> None:
        west, south, east, north = BOUNDS
        self.days = days
        self.latitude = np.arange(round(north * 10), round(south * 10) - 1, -1) / 10
        self.longitude = np.arange(round(west * 10), round(east * 10) + 1) / 10
        height = land.elevation(*np.meshgrid(self.latitude, self.longitude, indexing="ij"))
        self.sea = height == 0
        season = summer(days.dayofyear.to_numpy())[:, None, None]

        def spells(persistence: float = SPELL_PERSISTENCE) -> np.ndarray:
            shocks = gaussian_filter(rng.standard_normal((len(days), *height.shape)), 8, mode="wrap", axes=(1, 2))
            field = lfilter([1], [1, -persistence], shocks, axis=0)
            return (field / field.std()).astype(np.float32)

        warmth = spells()
        self.rain = 9 * np.maximum(spells(0.5) - 0.4 * warmth - 0.9 - 0.8 * season, 0)
        self.temperature = 19 + 7 * season + 2.5 * warmth - 0.0065 * height
        self.dew_point_gap = np.maximum(8 + 3.5 * season + 2.5 * warmth - 0.6 * self.rain, 4.5)
        self.east_wind, self.north_wind = 1 + 2.5 * spells(0.7), -1 + 2.5 * spells(0.7)
        self.sunshine = (0.75 + 0.25 * season) / (1 + self.rain / 5)
        # A bucket that sun empties and rain fills: 0 is soaked, 1 is as dry as it gets.
        self.dryness = np.zeros_like(self.rain)
        for day in range(1, len(days)):
            wetted = self.dryness[day - 1] * np.exp(-self.rain[day] / 8)
            self.dryness[day] = wetted + (1 - wetted) * self.dew_point_gap[day] / 250

    def hourly(self, times: pd.DatetimeIndex) -> dict[str, np.ndarray]:
        """In ECMWF's names and units, masked at sea. Rain and radiation are each hour's own."""
        day = self.days.get_indexer(times.normalize())
        ending_day = self.days.get_indexer((times - pd.Timedelta("1h")).normalize())
        solar_hour = (times.hour.to_numpy() + self.longitude.mean() / 15)[:, None, None]
        afternoon = np.cos(2 * np.pi * (solar_hour - 15) / 24)
        sun = np.maximum(np.cos(2 * np.pi * (solar_hour - 12.5) / 24), 0)
        air = 273.15 + self.temperature[day]
        fields = {
            "t2m": air + 4.5 * afternoon,
            "d2m": air - self.dew_point_gap[day],
            "skt": air + 4.5 * afternoon + 6 * sun,
            "u10": self.east_wind[day] * (1 + 0.3 * afternoon),
            "v10": self.north_wind[day] * (1 + 0.3 * afternoon),
            "swvl1": 0.4 - 0.3 * self.dryness[day],
            "tp": self.rain[ending_day] / 1000 * (1 + afternoon) / 24,
            "ssrd": 3.4e6 * sun * self.sunshine[ending_day],
        }
        return {name: np.where(self.sea, np.nan, values).astype(np.float32) for name, values in fields.items()}
