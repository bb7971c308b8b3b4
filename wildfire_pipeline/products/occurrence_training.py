"""What training an occurrence family and joining an ensemble share: splits, versions and the model card."""

from abc import ABC, abstractmethod
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from wildfire_pipeline.cube.asof import forecastable_days
from wildfire_pipeline.days import DAY, describe_days
from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.evaluation.calibration import Calibration
from wildfire_pipeline.evaluation.confusion import Thresholds
from wildfire_pipeline.evaluation.metrics import average_precision
from wildfire_pipeline.evaluation.splits import Splits, split_days
from wildfire_pipeline.products.model_store import PUBLISHED_RECIPE, Fit, ModelCard, ModelStore
from wildfire_pipeline.region import Region
from wildfire_pipeline.samples.rows import Samples
from wildfire_pipeline.samples.table import SampleTable, meaning
from wildfire_pipeline.store import digest

FEWEST_FIRES = 10
# A refit's mean probability is set on this many of its own samples.
ANCHOR_SAMPLES = 30_000


class Training(ABC):
    def __init__(self, region: Region, family: str, table: SampleTable | None = None) -> None:
        self.region, self.family, self.table = region, family, table or SampleTable(region)
        self.models, self.settings = ModelStore(region), region.settings.occurrence

    @cached_property
    def newest_day(self) -> date:
        return max(forecastable_days(self.table.cube), default=self.region.settings.start)

    @cached_property
    def splits(self) -> Splits:
        return split_days(self.region, list(self.table.stamps), self.newest_day, self.table.horizon)

    @abstractmethod
    def recipe(self) -> object:
        """All that decides the model, apart from its samples."""

    @abstractmethod
    def choose(self) -> ModelCard:
        """Everything that is chosen, is chosen here: on the training and validation years."""

    @abstractmethod
    def fit_everything(self, card: ModelCard) -> Fit: ...

    def _data(self, days: list[date]) -> str:
        return f"{digest(self.table.stamp(days), self.splits.validation_years, self.splits.test_years):016x}"

    def _version(self, days: list[date]) -> str:
        return f"{digest(self.family, self.recipe(), self._data(self.splits.before_test), self._data(days)):016x}"

    def _latest_version(self) -> str | None:
        serves_later_days = self.family != PUBLISHED_RECIPE and self.newest_day.year > max(self.splits.test_years)
        return self._version(self.splits.everything) if serves_later_days else None

    def chosen_card(self) -> ModelCard | None:
        """The newest card, if it was chosen under today's settings and samples. Its latest fit may be older."""
        wanted, card = self._version(self.splits.before_test), self.models.newest(self.family)
        return card if card and card.held_out.version == wanted else None

    def is_current(self) -> bool:
        card = self.chosen_card()
        return card is not None and (card.latest and card.latest.version) == self._latest_version()

    def train(self) -> ModelCard:
        self.table.build()
        with self.region.store.lock(f"{self.models.folder}/{self.family}"):
            card, latest = self.chosen_card() or self.choose(), self._latest_version()
            if (card.latest and card.latest.version) != latest:
                self.models.add(card)  # A kill during the last fit must not lose the others.
                fit = self.fit_everything(card) if latest else None
                card = ModelCard(**card.model_dump(exclude={"trained_at", "latest"}), latest=fit)
            self.models.add(card)
        return card

    def read(self, days: list[date], names: list[str]) -> Samples:
        samples = self.table.samples(days, names)
        fires, quiet = int(samples.labels.sum()), int((samples.labels == 0).sum())
        if min(fires, quiet) < FEWEST_FIRES:
            raise WildfireError(
                f"{self.region.name} has {fires} samples with fire and {quiet} without in {describe_days(days)}, and "
                f"a model needs {FEWEST_FIRES} of each. Enlarge the region, add years, or check `exclude_land_cover`."
            )
        return samples

    def _fit_record(self, days: list[date], calibration: Calibration) -> Fit:
        return Fit(
            family=self.family,
            version=self._version(days),
            first_day=days[0],
            labels_through=days[-1] + (self.table.horizon - 1) * DAY,
            calibration=calibration,
        )

    def _validation_facts(self, validation: Samples, probabilities: np.ndarray) -> dict[str, Any]:
        labels, weights = validation.labels, validation.weights
        return {
            "family": self.family,
            "meaning": meaning(self.region),
            "data": self._data(self.splits.before_test),
            "validation_years": self.splits.validation_years,
            "test_years": self.splits.test_years,
            "validation_average_precision": average_precision(probabilities, labels, weights),
            "validation_fire_rate": labels.sum() / weights.sum(dtype=float),
            "thresholds": Thresholds.choose(probabilities, labels, weights),
        }
