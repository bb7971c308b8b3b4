"""Min-max scaling between the 0.001 and 0.999 quantiles."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel

# Eastward and northward parts. A pair shares one range around zero, since a quarter turn swaps them.
VECTORS = [("u10_mean", "v10_mean"), ("aspect_sin", "aspect_cos")]


class Scaling(BaseModel):
    # Low, median and high. The median stands in for what is unknown.
    ranges: dict[str, tuple[float, float, float]]

    @classmethod
    def fit(cls, channels: Mapping[str, np.ndarray]) -> Self:
        """Channels with no known value are left out."""
        known = {name: values[np.isfinite(values)].astype(np.float32) for name, values in channels.items()}
        ranges = {name: np.quantile(values, [0.001, 0.5, 0.999]) for name, values in known.items() if values.size}
        for pair in VECTORS:
            if set(pair) <= ranges.keys():
                reach = np.abs([ranges[name] for name in pair]).max()
                ranges |= dict.fromkeys(pair, np.array([-reach, 0, reach]))
        return cls(ranges={name: tuple(values.tolist()) for name, values in ranges.items()})

    @property
    def names(self) -> list[str]:
        return list(self.ranges)

    def coefficients(self) -> np.ndarray:
        """Rows of each channel's low end, factor and stand-in."""
        low, median, high = np.array(list(self.ranges.values())).reshape(-1, 3).T
        factor = np.divide(1, high - low, out=np.zeros_like(low), where=high > low)
        return np.array([low, factor, (median - low) * factor], np.float32)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Channels are the last axis."""
        low, factor, unknown = self.coefficients()
        return np.where(np.isnan(values), unknown, np.clip((values - low) * factor, 0, 1))
