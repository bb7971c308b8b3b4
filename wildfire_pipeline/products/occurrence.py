"""Occurrence: the probability of a kept detection in each cell over the days from D on, five by default."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from wildfire_pipeline.cube.ages import InputAges
from wildfire_pipeline.cube.asof import forecastable_days, knowledge, require_sources
from wildfire_pipeline.cube.group import Status
from wildfire_pipeline.cube.land import land_cells
from wildfire_pipeline.cube.layout import Cube
from wildfire_pipeline.days import DAY, day_range
from wildfire_pipeline.products.champion import serving
from wildfire_pipeline.products.model_store import Fit, ModelStore
from wildfire_pipeline.products.occurrence_maps import Maps
from wildfire_pipeline.region import Region
from wildfire_pipeline.samples.table import meaning
from wildfire_pipeline.store import digest
from wildfire_pipeline.work import Progress


@dataclass
class Forecast:
    day: date
    # On the cell grid, NaN outside the region.
    probability: np.ndarray
    tags: dict[str, str]
    # The number of each cell's main driver. It is NaN throughout where no tree model was trained.
    driver: np.ndarray


class Forecaster:
    def __init__(self, region: Region) -> None:
        self.region, self.cube, models = region, Cube(region), ModelStore(region)
        require_sources(self.cube)
        self.cells, (self.card, reign) = land_cells(self.cube), serving(models, meaning(region))
        self.explainer = models.card(reign.explainer) if reign.explainer else None
        if self.card.family == "xgboost":
            self.explainer = self.card

    def _fits(self, day: date) -> tuple[Fit, Fit | None]:
        return self.card.fit_for(day), self.explainer.fit_for(day) if self.explainer else None

    def stamps(self, days: Iterable[date]) -> dict[date, str]:
        """Those of the days that can be forecast, each with a fingerprint of its model and inputs."""
        known = knowledge(self.cube, sorted(set(days) & set(forecastable_days(self.cube))))
        return {
            day: f"{digest([fit and fit.version for fit in self._fits(day)], known[day], self.region.title):016x}"
            for day in known
        }

    def _on_grid(self, values: np.ndarray | float) -> np.ndarray:
        grid = np.full(self.cells.shape, np.nan, np.float32)
        grid[self.cells] = values
        return grid

    def forecast(self, days: Iterable[date]) -> Iterator[Forecast]:
        stamps, ages, settings = self.stamps(days), InputAges(self.cube), self.region.settings.occurrence
        progress = Progress(f"{self.region.name}: forecasts", len(stamps))
        for found in Maps(self.cube, self.cells).of(stamps):
            day, (fit, trees) = found.day, self._fits(found.day)
            last = day + (settings.horizon_days - 1) * DAY
            tags = {
                "product": "occurrence",
                "valid_from": str(day),
                "valid_to": str(last),
                "model": self.card.family,
                "model_version": fit.version,
                "in_sample": json.dumps(day <= fit.labels_through),
                "stamp": stamps[day],
                **ages.on(day),
            }
            if settings.outlook:
                known = any(self.cube["weather"].status(ahead) == Status.FINAL for ahead in day_range(day, last))
                tags["weather_ahead"] = "observed" if known else "provisional"
            drivers = found.drivers(trees) if trees else np.nan
            yield Forecast(day, self._on_grid(found.probability(fit)), tags, self._on_grid(drivers))
            progress.advance()


def scores_key(region: Region) -> str:
    return f"reports/{region.name}/occurrence.json"


def read_scores(region: Region) -> dict[str, Any] | None:
    stored = region.store.read(scores_key(region))
    return json.loads(stored) if stored else None
