"""From a model's scores to probabilities at the natural fire rate."""

from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.optimize import brentq, minimize
from scipy.special import expit

# A model that is no better than chance on validation must still not have its order reversed.
LEAST_SLOPE = 0.05


class Calibration(BaseModel):
    """Platt scaling. It keeps the order of the scores, and two numbers cannot overfit one year."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, log_odds: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Self:
        scores, shares = log_odds.astype(float), weights / weights.sum(dtype=float)

        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            shifted = line[0] * scores + line[1]
            error = shares * (expit(shifted) - labels)
            return (shares * (np.logaddexp(0, shifted) - labels * shifted)).sum(), np.r_[
                (error * scores).sum(), error.sum()
            ]

        best = minimize(loss, [1, 0], jac=True, bounds=[(LEAST_SLOPE, None), (None, None)], tol=1e-10)
        return cls(slope=best.x[0], intercept=best.x[1])

    def anchored(self, log_odds: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Self:
        """For a refitted model: the same slope, and the natural rate as the mean over the refit's own samples.

        The validation intercept undoes the first fit's bias on a year that it had not seen, which a refit lacks.
        """
        scores, rate = self.slope * log_odds.astype(float), np.average(labels, weights=weights)
        intercept = brentq(lambda shift: np.average(expit(scores + shift), weights=weights) - rate, -50, 50)
        return self.model_copy(update={"intercept": intercept})

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * scores.astype(float) + self.intercept

    def __call__(self, log_odds: np.ndarray) -> np.ndarray:
        return expit(self.log_odds(log_odds)).astype(np.float32)
