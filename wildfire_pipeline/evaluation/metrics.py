"""Scores over the whole map, at the natural fire rate."""

import numpy as np

Scores = dict[str, float | None]


def score_map(forecast: np.ndarray, labels: np.ndarray, is_probability: bool) -> Scores:
    """Both are (day, cell). Days without labels are left out; a score that needs fires is None without any."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    observed = np.isfinite(labels).all(axis=1)
    forecast, labels = np.nan_to_num(forecast[observed]), labels[observed]
    scores: Scores = dict.fromkeys(["average_precision", "roc_auc", "top_tenth_share"])
    if 0 < labels.sum() < labels.size:
        scores = {
            "average_precision": float(average_precision_score(labels.ravel(), forecast.ravel())),
            "roc_auc": float(roc_auc_score(labels.ravel(), forecast.ravel())),
            "top_tenth_share": top_tenth_share(forecast, labels),
        }
    if is_probability and labels.size:
        scores["brier"] = float(np.mean((forecast - labels) ** 2, dtype=float))
        scores["mean_probability"] = float(forecast.mean(dtype=float))
    return scores


def top_tenth_share(forecast: np.ndarray, labels: np.ndarray) -> float:
    """The share of fires in each day's highest tenth of cells. Cells tied at the cut share its places."""
    places = max(1, round(forecast.shape[1] / 10))
    cut = np.partition(forecast, -places, axis=1)[:, -places, None]
    above, tied = forecast > cut, forecast == cut
    chance = (places - above.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    return float((labels * (above + tied * chance)).sum() / labels.sum())
