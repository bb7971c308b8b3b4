"""Training the occurrence model, and keeping it in the store."""

from datetime import date
from functools import cached_property

from pydantic import BaseModel

from wildfire_pipeline.cube.asof import forecastable_days
from wildfire_pipeline.days import DAY, describe_days
from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.evaluation.calibration import Calibration
from wildfire_pipeline.evaluation.splits import Splits, split_days
from wildfire_pipeline.models.boosted import SETTINGS, BoostedTrees, Samples
from wildfire_pipeline.region import Region
from wildfire_pipeline.samples.labels import HORIZON_DAYS
from wildfire_pipeline.samples.table import NOT_FEATURES, SampleTable
from wildfire_pipeline.store import digest
from wildfire_pipeline.work import log

FEWEST_FIRES = 10


class Fit(BaseModel):
    version: str
    first_day: date
    # The last day that any of its labels covers.
    labels_through: date
    calibration: Calibration


class ModelCard(BaseModel):
    family: str
    settings: dict[str, str | int | float]
    rounds: int
    validation_years: list[int]
    test_years: list[int]
    validation_average_precision: float
    validation_fire_rate: float
    held_out: Fit
    latest: Fit | None = None

    def fit_for(self, day: date) -> Fit:
        """The fit with the most data that has not seen the day. The test years always get the held-out fit."""
        if self.latest and day > self.latest.labels_through and day.year > max(self.test_years):
            return self.latest
        return self.held_out


def model_folder(region: Region, family: str) -> str:
    return f"models/{region.name}/occurrence/{family}"


def read_card(region: Region, family: str) -> ModelCard | None:
    stored = region.store.read(f"{model_folder(region, family)}/card.json")
    return ModelCard.model_validate_json(stored) if stored else None


def load_fit(region: Region, family: str, fit: Fit) -> BoostedTrees:
    return BoostedTrees.from_bytes(region.store.path(f"{model_folder(region, family)}/{fit.version}.ubj").read_bytes())


class Trainer:
    def __init__(self, region: Region, family: str) -> None:
        self.region, self.family, self.table = region, family, SampleTable(region)
        self.newest = max(forecastable_days(self.table.cube), default=region.settings.start)

    @cached_property
    def splits(self) -> Splits:
        return split_days(self.region, list(self.table.stamps), self.newest, HORIZON_DAYS)

    def _version(self, days: list[date]) -> str:
        years = self.splits.validation_years, self.splits.test_years
        return f"{digest(SETTINGS, self.table.stamp(days), years):016x}"

    def _latest_version(self) -> str | None:
        return self._version(self.splits.everything) if self.newest.year > max(self.splits.test_years) else None

    def is_current(self) -> bool:
        card = read_card(self.region, self.family)
        wanted = self._version(self.splits.before_test), self._latest_version()
        return card is not None and (card.held_out.version, card.latest and card.latest.version) == wanted

    def train(self) -> ModelCard:
        self.table.build()
        card, latest = read_card(self.region, self.family), self._latest_version()
        if card is None or card.held_out.version != self._version(self.splits.before_test):
            card = self._choose()
        if latest is None:
            card.latest = None
        elif card.latest is None or card.latest.version != latest:
            card.latest = self._refit(self.splits.everything, card.rounds, card.held_out.calibration)
        key = f"{model_folder(self.region, self.family)}/card.json"
        self.region.store.write_if_changed(key, card.model_dump_json(indent=2).encode())
        return card

    def _samples(self, days: list[date]) -> Samples:
        rows = self.table.read(days)
        fires, quiet = int(rows["label"].sum()), int((rows["label"] == 0).sum())
        if min(fires, quiet) < FEWEST_FIRES:
            raise WildfireError(
                f"{self.region.name} has {fires} samples with fire and {quiet} without in {describe_days(days)}, and "
                f"a model needs {FEWEST_FIRES} of each. Enlarge the region, add years, or check `exclude_land_cover`."
            )
        features = {name: rows[name].to_numpy() for name in rows if name not in NOT_FEATURES}
        return Samples(features, rows["label"].to_numpy(), rows["weight"].to_numpy())

    def _choose(self) -> ModelCard:
        """Everything that is chosen, is chosen here: on the training and validation years."""
        from sklearn.metrics import average_precision_score

        log.info("%s: training %s on %s", self.region.name, self.family, describe_days(self.splits.training))
        validation = self._samples(self.splits.validation)
        model = BoostedTrees.fit(self._samples(self.splits.training), self.region.settings.seed, validation)
        log_odds = model.log_odds(validation.features)
        calibration = Calibration.fit(log_odds, validation.labels, validation.weights)
        return ModelCard(
            family=self.family,
            settings=SETTINGS,
            rounds=model.rounds,
            validation_years=self.splits.validation_years,
            test_years=self.splits.test_years,
            validation_average_precision=average_precision_score(
                validation.labels, log_odds, sample_weight=validation.weights
            ),
            validation_fire_rate=validation.labels.sum() / validation.weights.sum(dtype=float),
            held_out=self._refit(self.splits.before_test, model.rounds, calibration),
        )

    def _refit(self, days: list[date], rounds: int, calibration: Calibration) -> Fit:
        log.info("%s: refitting %s on %s", self.region.name, self.family, describe_days(days))
        samples, version = self._samples(days), self._version(days)
        model = BoostedTrees.fit(samples, self.region.settings.seed, rounds=rounds)
        self.region.store.write(f"{model_folder(self.region, self.family)}/{version}.ubj", model.to_bytes())
        return Fit(
            version=version,
            first_day=days[0],
            labels_through=days[-1] + (HORIZON_DAYS - 1) * DAY,
            calibration=calibration.anchored(model.log_odds(samples.features), samples.labels, samples.weights),
        )
