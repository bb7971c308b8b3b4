"""Scores over the whole map, at the natural fire rate."""

import numpy as np

Scores = dict[str, float | None]
RANKING = ("average_precision", "roc_auc", "top_tenth_share")
RELIABILITY_BREAKS = (0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6)


def ranking_scores(fires: np.ndarray, quiet: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average precision and ROC AUC from counts at each level of a forecast, the highest first on the last axis."""
    hits, alarms = np.cumsum(fires, -1), np.cumsum(quiet, -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        precision = (fires * hits / np.maximum(hits + alarms, 1e-12)).sum(-1) / hits[..., -1]
        area = (quiet * (hits - fires / 2)).sum(-1) / (hits[..., -1] * alarms[..., -1])
    return precision, area


def count_levels(
    forecast: np.ndarray, labels: np.ndarray, weights: np.ndarray | float = 1.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values of a forecast, the highest first, and the weight of fires and of quiet cases at each."""
    levels, level = np.unique(-forecast, return_inverse=True)
    return -levels, np.bincount(level, weights * (labels == 1)), np.bincount(level, weights * (labels == 0))


def average_precision(forecast: np.ndarray, labels: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    return float(ranking_scores(*count_levels(forecast.ravel(), labels.ravel(), weights)[1:])[0])


def score_map(
    forecast: np.ndarray, labels: np.ndarray, is_probability: bool, reference: np.ndarray | None = None
) -> Scores:
    """All are (day, cell). Cases with a NaN label are left out; a score that needs fires is None without any.

    Brier skill is measured against the probabilities of `reference`.
    """
    known, forecast = np.isfinite(labels), np.nan_to_num(forecast)
    values, truth = forecast[known], labels[known]
    scores: Scores = dict.fromkeys(RANKING)
    if 0 < truth.sum() < truth.size:
        top = top_tenth_fires(forecast, labels).sum() / truth.sum(dtype=float)
        scores = dict(zip(RANKING, map(float, (*ranking_scores(*count_levels(values, truth)[1:]), top)), strict=True))
    if is_probability and truth.size:
        scores["brier"] = brier = float(np.mean((values - truth) ** 2, dtype=float))
        scores["mean_probability"] = float(values.mean(dtype=float))
        if reference is not None:
            usual = float(np.mean((np.nan_to_num(reference[known]) - truth) ** 2, dtype=float))
            scores["brier_skill"] = 1 - brier / usual if usual else None
    return scores


def top_tenth_fires(forecast: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The fires in each day's highest tenth of labelled cells. Cells tied at the cut share its places."""
    known = np.isfinite(labels)
    ranked = np.where(known, forecast, -np.inf)
    places = np.maximum(np.rint(known.sum(axis=1, keepdims=True) / 10), 1).astype(int)
    cut = np.take_along_axis(np.sort(ranked, axis=1), -places, axis=1)
    above, tied = ranked > cut, ranked == cut
    chance = (places - above.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    return np.nansum(labels * (above + tied * chance), axis=1)


def reliability(forecast: np.ndarray, labels: np.ndarray) -> list[dict[str, float]]:
    """For each band of probability that was forecast: its mean, and how often fire followed."""
    known = np.isfinite(labels)
    values = np.nan_to_num(forecast[known])
    band = np.digitize(values, RELIABILITY_BREAKS)
    return [
        {"cases": int(cases), "forecast": float(total / cases), "observed": float(fires / cases)}
        for cases, total, fires in zip(
            *(np.bincount(band, part) for part in (None, values, labels[known])), strict=True
        )
        if cases
    ]
