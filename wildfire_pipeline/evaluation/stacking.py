"""The weights of an ensemble."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

# A member with less than this share is not worth its cost in every forecast.
LEAST_SHARE = 0.05


def stack(log_odds: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shares that add up to 1, for the columns of calibrated log-odds, with the least log loss."""
    members, cases = log_odds.shape[1], weights / weights.sum(dtype=float)

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        joined = log_odds @ line[:-1] + line[-1]
        error = cases * (expit(joined) - labels)
        return cases @ (np.logaddexp(0, joined) - labels * joined), np.r_[error @ log_odds, error.sum()]

    start, bounds = np.r_[np.full(members, 1 / members), 0], [*[(1e-9, None)] * members, (None, None)]
    shares = minimize(loss, start, jac=True, bounds=bounds, tol=1e-12).x[:-1]
    shares[shares < LEAST_SHARE * shares.sum()] = 0
    return shares / shares.sum()


def cross_stacked(log_odds: np.ndarray, labels: np.ndarray, weights: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Each four weeks joined with shares from the weeks between, so that an ensemble cannot win by fitting noise."""
    joined, odd = np.empty(len(labels)), days // 28 % 2 == 1
    for half in (odd, ~odd):
        other = ~half if labels[~half].any() else half
        if half.any():
            joined[half] = log_odds[half] @ stack(log_odds[other], labels[other], weights[other])
    return joined
