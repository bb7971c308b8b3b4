"""The simulated island's fires.

On each day, each 0.02° square ignites at random, at a rate that multiplies its fuel, the cube root of its population
density, and an exponential of drought, dry air and wind. A fire is detected on its first day. It burns on to the next
with a chance that rises with drought, moving downwind. A steelworks and some doubtful detections are added, for the
pipeline to leave out.
"""

import numpy as np
import pandas as pd

from wildfire_pipeline.demo.landscape import BOUNDS, FUEL, Landscape, by_class
from wildfire_pipeline.demo.weather import Climate

SQUARE_DEGREES = 0.02
BASE_RATE = 1.2e-6
OVERPASS_UTC = pd.Timedelta("15h10min")


def simulate_fires(land: Landscape, climate: Climate, rng: np.random.Generator) -> pd.DataFrame:
    west, south, east, north = BOUNDS
    axes = np.arange(south, north, SQUARE_DEGREES), np.arange(west, east, SQUARE_DEGREES)
    latitude, longitude = (axis.ravel() + SQUARE_DEGREES / 2 for axis in np.meshgrid(*axes, indexing="ij"))
    people = land.population(latitude, longitude)
    ground = by_class(land.land_cover(latitude, longitude), FUEL) * np.cbrt(people)
    wind = np.hypot(climate.east_wind, climate.north_wind)
    weather = np.exp(3 * climate.dryness + 0.15 * climate.dew_point_gap + 0.12 * wind - climate.rain)

    def nodes(places: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.rint(10 * np.array([north - places[:, 0], places[:, 1] - west])).astype(int))

    squares = np.c_[latitude, longitude]
    square_nodes, burning, seen = nodes(squares), np.empty((0, 2)), []
    for position, day in enumerate(climate.days):
        ignited = squares[rng.random(len(squares)) < BASE_RATE * ground * weather[position][square_nodes]]
        burning = np.r_[burning, ignited + rng.uniform(-0.5, 0.5, ignited.shape) * SQUARE_DEGREES]
        burning = burning[land.elevation(*burning.T) > 0]
        pixels = burning.repeat(1 + rng.poisson(0.8, len(burning)), axis=0)
        pixels += rng.normal(0, 0.002, pixels.shape)
        seen.append(pd.DataFrame({"time": day + OVERPASS_UTC, "latitude": pixels[:, 0], "longitude": pixels[:, 1]}))
        burning = burning[rng.random(len(burning)) < 0.7 * climate.dryness[position][nodes(burning)]]
        at = nodes(burning)
        burning += 0.002 * np.c_[climate.north_wind[position][at], climate.east_wind[position][at]]
    fires = pd.concat(seen, ignore_index=True)
    fires = fires.assign(confidence=rng.choice(list("lnh"), len(fires), p=[0.08, 0.8, 0.12]), type=0)
    town = people.argmax()
    steelworks = pd.DataFrame(
        {"time": climate.days[::3] + OVERPASS_UTC, "latitude": latitude[town], "longitude": longitude[town]}
    )
    points = pd.concat([fires, steelworks.assign(confidence="n", type=2)]).sort_values("time", kind="stable")
    return points.assign(frp=rng.lognormal(1.5, 0.9, len(points)).round(2)).reset_index(drop=True)
