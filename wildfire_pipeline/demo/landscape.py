"""The simulated island's ground: relief, land cover, greenness and people, as functions of position."""

from datetime import date

import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes
from scipy.ndimage import gaussian_filter, map_coordinates

from wildfire_pipeline.region import Bounds
from wildfire_pipeline.variables import CROPLAND, URBAN, WATER

# Open Atlantic, so that nobody takes the island for a real place. It straddles two MODIS tiles.
BOUNDS: Bounds = (-26.8, 32.0, -23.0, 35.0)
NOISE_SAMPLES = 256
FOREST, SHRUBLAND, SAVANNA, GRASSLAND = 1, 6, 8, 10
# By land-cover class: how readily it carries fire, and its NDVI in spring.
FUEL = {FOREST: 0.6, SHRUBLAND: 1.5, SAVANNA: 1.0, GRASSLAND: 0.5, CROPLAND: 0.8, URBAN: 0.02, WATER: 0.0}
GREENNESS = {FOREST: 0.8, SHRUBLAND: 0.55, SAVANNA: 0.65, GRASSLAND: 0.5, CROPLAND: 0.7, URBAN: 0.25, WATER: np.nan}


def by_class(classes: np.ndarray, values: dict[int, float]) -> np.ndarray:
    table = np.zeros(WATER + 1)
    table[list(values)] = list(values.values())
    return table[classes]


class Landscape:
    def __init__(self, rng: np.random.Generator) -> None:
        def noise(width: float) -> np.ndarray:
            field = gaussian_filter(rng.standard_normal((NOISE_SAMPLES, NOISE_SAMPLES)), width)
            return field / field.std()

        y, x = np.meshgrid(*[np.linspace(-1, 1, NOISE_SAMPLES)] * 2, indexing="ij")
        inland = 0.8 - np.hypot(x, y) + 0.07 * noise(12) + 0.015 * noise(3)
        inland = np.minimum(inland, 0.5 * (0.97 - np.maximum(abs(x), abs(y))) + 10 * (np.hypot(x, y) < 0.7))
        self._height = inland * np.exp(6.9 + 0.35 * noise(8) + 0.12 * noise(2))
        self._moisture = noise(14) + 0.4 * noise(2)
        self._people = np.exp(2.2 + 1.1 * noise(10) + 0.6 * noise(2) - self._height.clip(0) / 500)

    def _sample(self, field: np.ndarray, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        west, south, east, north = BOUNDS
        position = np.array([(north - latitude) / (north - south), (longitude - west) / (east - west)])
        return map_coordinates(field, position * (NOISE_SAMPLES - 1), order=1, mode="nearest")

    def elevation(self, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        """Zero at sea."""
        return self._sample(self._height, latitude, longitude).clip(0)

    def population(self, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        return self._sample(self._people, latitude, longitude) * (self.elevation(latitude, longitude) > 0)

    def land_cover(self, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        moisture, people = self._sample(self._moisture, latitude, longitude), self.population(latitude, longitude)
        return np.select(
            [people == 0, people > 150, people > 50, moisture > 0.8, moisture > 0, moisture > -0.9],
            [WATER, URBAN, CROPLAND, FOREST, SAVANNA, SHRUBLAND],
            GRASSLAND,
        ).astype(np.uint8)

    def boundary(self) -> shapely.Geometry:
        west, south, east, north = BOUNDS
        x_step, y_step = (east - west) / (NOISE_SAMPLES - 1), (north - south) / (NOISE_SAMPLES - 1)
        grid, land = Affine(x_step, 0, west - x_step / 2, 0, -y_step, north + y_step / 2), self._height > 0
        parts = [shapely.geometry.shape(outline) for outline, _ in shapes(land.astype("u1"), land, transform=grid)]
        return shapely.union_all(parts).simplify(x_step)


def summer(day_of_year: np.ndarray | int) -> np.ndarray:
    """1 at the start of August, -1 half a year later."""
    return np.cos(2 * np.pi * (np.asarray(day_of_year) - 213) / 365.25)


def ndvi(classes: np.ndarray, day: date) -> np.ndarray:
    return by_class(classes, GREENNESS) * (0.85 - 0.15 * summer(day.timetuple().tm_yday - 20))
