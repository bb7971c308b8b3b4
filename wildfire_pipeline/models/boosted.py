"""Gradient-boosted trees."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import xgboost

# Chosen on Minas Gerais, fitting 2020-2021 and scoring 2022.
SETTINGS = {
    "objective": "binary:logistic",
    "eval_metric": "logloss",
    "tree_method": "hist",
    "max_bin": 64,
    "max_depth": 5,
    "learning_rate": 0.05,
    "min_child_weight": 20,
    "subsample": 0.7,
    "colsample_bytree": 0.3,
    "reg_lambda": 10,
}
MOST_ROUNDS = 600
PATIENCE = 40

Columns = Mapping[str, np.ndarray]


@dataclass
class Samples:
    features: Columns
    labels: np.ndarray
    weights: np.ndarray


def _matrix(features: Columns, names: list[str]) -> np.ndarray:
    return np.stack([features[name] for name in names], axis=1, dtype=np.float32)


class BoostedTrees:
    def __init__(self, booster: xgboost.Booster) -> None:
        self.booster = booster

    @classmethod
    def fit(cls, training: Samples, seed: int, validation: Samples | None = None, rounds: int = MOST_ROUNDS) -> Self:
        """With `validation`, stop at its best round. Features that never vary are left out."""
        names = [name for name, values in training.features.items() if np.fmin.reduce(values) < np.fmax.reduce(values)]

        def quantized(samples: Samples, reference: xgboost.DMatrix | None = None) -> xgboost.DMatrix:
            values = _matrix(samples.features, names)
            return xgboost.QuantileDMatrix(
                values, samples.labels, weight=samples.weights, feature_names=names, max_bin=64, ref=reference
            )

        matrix = quantized(training)
        watched = [(quantized(validation, matrix), "validation")] if validation else []
        stopping = [xgboost.callback.EarlyStopping(rounds=PATIENCE, save_best=True)] if validation else []
        return cls(
            xgboost.train(
                SETTINGS | {"seed": seed}, matrix, rounds, evals=watched, callbacks=stopping, verbose_eval=False
            )
        )

    @property
    def rounds(self) -> int:
        return self.booster.num_boosted_rounds()

    def log_odds(self, features: Columns) -> np.ndarray:
        values = _matrix(features, list(self.booster.feature_names or ()))
        return self.booster.inplace_predict(values, predict_type="margin")

    def to_bytes(self) -> bytes:
        return bytes(self.booster.save_raw("ubj"))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(xgboost.Booster(model_file=bytearray(content)))
