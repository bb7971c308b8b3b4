"""Training one occurrence family: choose on the validation years, then refit."""

import math
import shutil
from datetime import date
from typing import Any

from wildfire_pipeline.days import describe_days
from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.evaluation.calibration import Calibration
from wildfire_pipeline.executor.jobs import Execute, Fitted, Job, submit
from wildfire_pipeline.executor.worker import run_job
from wildfire_pipeline.models.loop import Plan
from wildfire_pipeline.product_settings import PATCH_FAMILIES, BoostingSettings, Budget
from wildfire_pipeline.products.model_store import PUBLISHED_RECIPE, Fit, ModelCard, implementation
from wildfire_pipeline.products.occurrence_training import ANCHOR_SAMPLES, FEWEST_FIRES, Training
from wildfire_pipeline.region import Region
from wildfire_pipeline.samples import roles
from wildfire_pipeline.samples.rows import Samples
from wildfire_pipeline.samples.sampling import study_sample
from wildfire_pipeline.samples.table import SampleTable
from wildfire_pipeline.samples.tensors import Tensors
from wildfire_pipeline.work import log

# The study's three settings, and XGBoost's own defaults for the rest.
STUDY_BOOSTING = BoostingSettings(
    rounds=100,
    max_depth=6,
    learning_rate=0.1,
    patience=0,
    min_child_weight=1,
    subsample=1,
    colsample_bytree=1,
    reg_lambda=1,
    max_bin=256,
    monotone=False,
    linear_share=0,
)


class Trainer(Training):
    def __init__(
        self, region: Region, family: str, table: SampleTable | None = None, execute: Execute = run_job
    ) -> None:
        super().__init__(region, family, table)
        self.execute, published = execute, family == PUBLISHED_RECIPE
        self.own = dict(STUDY_BOOSTING) if published else self.settings.of_family(family)
        self.sampling = "study" if published else self.settings.sampling
        # A baseline cut short by a budget would be a weakened one.
        self.budget = Budget(seconds=math.inf) if published else self.settings.budget
        self.device = "cpu" if published else region.config.settings.executor.device
        self.jobs = f"jobs/{region.name}/occurrence/{family}"

    def recipe(self) -> object:
        return self.own, self.sampling, self.budget, self.settings.tensors if self.family in PATCH_FAMILIES else None

    def samples(self, days: list[date]) -> Samples:
        if self.family not in PATCH_FAMILIES:
            wanted = roles.is_study_feature if self.family == PUBLISHED_RECIPE else roles.is_modelled
            return self.read(days, list(filter(wanted, self.table.feature_names())))
        samples, tensors = self.read(days, roles.extra_features(self.settings)), Tensors(self.table)
        tensors.build()
        samples.tensors = tensors.folders(days)
        return samples

    def drawn(self, samples: Samples) -> Samples:
        if self.sampling == "uniform":
            return samples
        drawn = study_sample(samples, self.table.horizon, self.region.settings.seed)
        if (drawn.labels == 0).sum() < FEWEST_FIRES:
            raise WildfireError(
                f"{self.region.name} has too few days that are over a week from a fire for the study's sampling. "
                'Enlarge the region, or use sampling = "uniform".'
            )
        return drawn

    def _run(self, days: list[date], samples: dict[str, Samples], settings: dict[str, Any], steps: int = 0) -> Fitted:
        name, store, version = f"{self.region.name}: {self.family}", self.region.store, self._version(days)
        log.info("%s: %s on %s", name, "refitting" if steps else "training", describe_days(days))
        plan = Plan(
            name=name,
            settings=settings,
            seed=self.region.settings.seed,
            device=self.device,
            seconds=None if steps or math.isinf(self.budget.seconds) else self.budget.seconds,
            steps=steps or None,
            directions={feature: roles.direction(feature) for feature in samples["training"].features},
            tensors=self.settings.tensors,
        )
        folders = {folder for rows in samples.values() for folder in rows.tensors}
        job = Job(
            family=implementation(self.family),
            plan=plan,
            tuning_trials=self.budget.tuning_trials,
            tuning_seconds=self.budget.tuning_seconds,
            tensors=sorted(folder.relative_to(store.root).as_posix() for folder in folders),
        )
        fitted = submit(store, f"{self.jobs}/{version}", job, samples, self.execute)
        self.models.add_fit(self.family, version, fitted.model, fitted.scores)
        return fitted

    def train(self) -> ModelCard:
        card = super().train()
        # Not sooner: after a kill, the results of finished fits are picked up from their folders.
        shutil.rmtree(self.region.store.path(self.jobs), ignore_errors=True)
        return card

    def choose(self) -> ModelCard:
        validation = self.samples(self.splits.validation)
        samples = {"training": self.drawn(self.samples(self.splits.training)), "validation": self.drawn(validation)}
        fitted = self._run(self.splits.training, samples | {"scored": validation}, self.own)
        del samples
        result, calibration = fitted.result, Calibration.fit(fitted.scores, validation.labels, validation.weights)
        held_out, seconds = self._refit(self.splits.before_test, result.settings, result.course.steps, calibration)
        return ModelCard(
            **self._validation_facts(validation, calibration(fitted.scores)),
            settings=result.settings | {"sampling": self.sampling},
            tuning_trials=result.trials,
            steps=result.course.steps,
            stopped_by=result.course.stopped_by,
            device=result.course.device,
            size=result.size,
            training_seconds=result.course.seconds + seconds,
            selection=self._fit_record(self.splits.training, calibration),
            held_out=held_out,
        )

    def fit_everything(self, card: ModelCard) -> Fit:
        settings = {name: card.settings[name] for name in self.own}
        return self._refit(self.splits.everything, settings, card.steps, card.selection.calibration)[0]

    def _refit(
        self, days: list[date], settings: dict[str, Any], steps: int, calibration: Calibration
    ) -> tuple[Fit, float]:
        samples = self.samples(days)
        anchor = samples.at_most(ANCHOR_SAMPLES)
        fitted = self._run(days, {"training": self.drawn(samples), "scored": anchor}, settings, steps)
        anchored = calibration.anchored(fitted.scores, anchor.labels, anchor.weights)
        return self._fit_record(days, anchored), fitted.result.course.seconds
