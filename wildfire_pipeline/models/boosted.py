"""Gradient-boosted trees."""

import json
import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xgboost

from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.models.base import Model, Size
from wildfire_pipeline.models.linear import Linear
from wildfire_pipeline.models.loop import Course, Plan, train
from wildfire_pipeline.samples.rows import Samples

if TYPE_CHECKING:
    from optuna import Trial

OUR_SETTINGS = ("rounds", "patience", "monotone", "linear_share")


def _device(wanted: str) -> str:
    """XGBoost says whether it can use a GPU only once it has been asked to."""
    found = "cpu"
    if wanted != "cpu" and xgboost.build_info()["USE_CUDA"]:
        with warnings.catch_warnings(action="ignore"):
            probe = xgboost.train({"device": "cuda"}, xgboost.DMatrix(np.zeros((1, 1)), [0]), 1)
        found = json.loads(probe.save_config())["learner"]["generic_param"]["device"]
    if wanted == "cuda" and found == "cpu":
        raise WildfireError('XGBoost finds no CUDA device. Set executor.device to "auto" or "cpu".')
    return found


class _Boosting:
    def __init__(self, training: Samples, validation: Samples | None, plan: Plan) -> None:
        settings, names, self.device = plan.settings, training.varying(), _device(plan.device)
        share, values = settings["linear_share"], training.matrix(names)
        self.linear = Linear.fit(values, training.labels, training.weights, share) if share else None

        def quantized(samples: Samples, values: np.ndarray, reference: Any = None) -> xgboost.DMatrix:
            return xgboost.QuantileDMatrix(
                values,
                samples.labels,
                weight=samples.weights,
                base_margin=self.linear(values) if self.linear else None,
                feature_names=names,
                max_bin=settings["max_bin"],
                ref=reference,
            )

        self.matrices = [quantized(training, values)]
        if validation:
            self.matrices.append(quantized(validation, validation.matrix(names), self.matrices[0]))
        self.settings = {name: value for name, value in settings.items() if name not in OUR_SETTINGS} | {
            "objective": "binary:logistic",
            "eval_metric": "logloss",
            "device": self.device,
            "monotone_constraints": tuple(plan.directions.get(name, 0) * settings["monotone"] for name in names),
            "seed": plan.seed,
            "seed_per_iteration": True,
        }
        self.booster = xgboost.Booster(self.settings, self.matrices)

    def step(self, index: int) -> None:
        self.booster.update(self.matrices[0], index)

    def validation_loss(self) -> float:
        return float(self.booster.eval(self.matrices[1]).rpartition(":")[2])

    def keep(self) -> None:
        """Later trees are cut off at the end."""

    def save(self) -> bytes:
        return bytes(self.booster.save_raw("ubj"))

    def restore(self, content: bytes) -> None:
        self.booster = xgboost.Booster(self.settings, self.matrices, bytearray(content))


class BoostedTrees(Model):
    def __init__(self, booster: xgboost.Booster) -> None:
        self.booster, self.names, linear = booster, list(booster.feature_names or ()), booster.attr("linear")
        self.linear = Linear.model_validate_json(linear) if linear else None

    @classmethod
    def fit(cls, training: Samples, validation: Samples | None, plan: Plan) -> tuple[Self, Course]:
        patience = plan.settings["patience"] if validation else 0
        learner = _Boosting(training, validation if patience else None, plan)
        course = train(learner, plan, plan.settings["rounds"], check_every=min(patience, 1), patience=patience)
        booster = learner.booster[: course.steps]
        booster.set_attr(linear=learner.linear.model_dump_json() if learner.linear else None)
        return cls.from_bytes(bytes(booster.save_raw("ubj"))), course

    @staticmethod
    def suggest(trial: "Trial") -> dict[str, Any]:
        return {
            "max_depth": trial.suggest_int("max_depth", 3, 8),
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.2, log=True),
            "min_child_weight": trial.suggest_float("min_child_weight", 1, 300, log=True),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.1, 0.8),
            "linear_share": trial.suggest_float("linear_share", 0, 0.9),
        }

    def log_odds(self, samples: Samples) -> np.ndarray:
        values = samples.matrix(self.names)
        start = self.linear(values) if self.linear else None
        return self.booster.inplace_predict(values, predict_type="margin", base_margin=start)

    def contributions(self, samples: Samples) -> dict[str, np.ndarray]:
        """Each feature's part in the log-odds, by the splits on a sample's path. Exact SHAP costs far more."""
        values = samples.matrix(self.names)
        matrix = xgboost.DMatrix(values, feature_names=self.names)
        parts = self.booster.predict(matrix, pred_contribs=True, approx_contribs=True)[:, :-1]
        return dict(zip(self.names, (parts + self.linear.terms(values) if self.linear else parts).T, strict=True))

    def gains(self) -> dict[str, float]:
        """Each feature's mean gain in the splits that use it, as shares, highest first."""
        gains = {name: float(np.sum(gain)) for name, gain in self.booster.get_score(importance_type="gain").items()}
        return {name: gains[name] / sum(gains.values()) for name in sorted(gains, key=lambda name: -gains[name])}

    def size(self, samples: Samples) -> Size:
        trees = [tree.splitlines() for tree in self.booster.get_dump()]
        depths = (max(line.count("\t") for line in tree) for tree in trees)
        slopes = len(self.linear.slopes) if self.linear else 0
        return Size(parameters=sum(map(len, trees)) + slopes, flops=sum(depths) + 2 * slopes)

    def to_bytes(self) -> bytes:
        return bytes(self.booster.save_raw("ubj"))

    @classmethod
    def from_bytes(cls, content: bytes, device: str = "cpu") -> Self:
        return cls(xgboost.Booster(model_file=bytearray(content)))
