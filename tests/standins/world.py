"""The simulated world: every value is a function of place and time."""

import numpy as np
import pandas as pd

from tests.projects import by_hour, warmth
from wildfire_pipeline.variables import CROPLAND


class World:
    def __init__(self, box):
        self.box = box
        west, south, east, north = box
        self.factory = (south + 0.31 * (north - south), west + 0.27 * (east - west))
        # Set to a number for steady rain, in mm an hour.
        self.steady_rain = None
        # Takes latitudes and longitudes.
        self.is_sea = lambda lat, lon: np.zeros(np.broadcast(lat, lon).shape, bool)

    def weather(self, times, latitude, longitude):
        """In ECMWF's names and units, as (time, lat, lon). Rain and radiation are those of the hour to each time."""
        lat, lon = latitude[:, None] - self.box[1], longitude - self.box[0]
        warm = by_hour(warmth(times))
        sun = by_hour(np.cos((times.hour + self.box[0] / 15 - 13) * np.pi / 12))
        air = 292 + 6 * warm + 4 * sun - lat + 0.5 * lon
        rain = 0.5 * (warm < -1) if self.steady_rain is None else self.steady_rain
        fields = {
            "t2m": air,
            "d2m": air - 10 - 3 * warm - 2 * sun,
            "skt": air + 2 * sun,
            "u10": 3 + warm,
            "v10": 2 - 0.5 * sun,
            "swvl1": 0.25 - 0.08 * warm,
            "tp": rain / 1000,
            "ssrd": 2.4e6 * np.maximum(sun, 0),
        }
        return {name: np.broadcast_to(values, air.shape).copy() for name, values in fields.items()}

    def fires(self, day):
        """A UTC day's fires: more in warm spells, and mostly in the east. Every third day the factory shows too."""
        (west, south, east, north), rng = self.box, np.random.default_rng(day.toordinal())
        count = rng.poisson(0.5 * np.exp(1.5 * warmth(pd.DatetimeIndex([day]))[0]))
        rows = [
            (int(rng.integers(1440)), rng.uniform(south, north), west + (east - west) * rng.power(3), 0)
            for _ in range(count)
        ]
        return rows + [(700, *self.factory, 2)] * (day.toordinal() % 3 == 0)

    def elevation(self, lat, lon):
        return 500 + 200 * np.sin(3 * lon) + 100 * np.cos(4 * lat)

    def land_cover(self, year, lat, lon):
        """Forest in the north, savanna in the south, and fields that spread along the western edge."""
        fields = lon < self.box[0] + 0.02 + 0.005 * (year % 10)
        return np.where(fields, CROPLAND, np.where(lat > (self.box[1] + self.box[3]) / 2, 1, 9))

    def greenness(self, start, lat, lon):
        season = np.sin(start.toordinal() * 2 * np.pi / 365.25)
        return 0.5 + 0.15 * season + 0.1 * np.sin(9 * lat) * np.cos(7 * lon)

    def people(self, year, lat, lon):
        """In a pixel of 30 seconds."""
        return (20 + 15 * np.sin(5 * lat + 3 * lon)) * (1 + 0.01 * (year - 2015))
