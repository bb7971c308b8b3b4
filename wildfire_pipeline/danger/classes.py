"""Danger classes. Their breaks are fixed, so a class means the same on every day and in every region."""

import numpy as np

# Each class begins at this probability. Its number in a raster is its place here, from 1.
DANGER_CLASSES = {"low": 0, "moderate": 0.02, "high": 0.05, "very_high": 0.15, "extreme": 0.35}


def danger_class(probability: np.ndarray) -> np.ndarray:
    classes = np.digitize(probability, np.array(list(DANGER_CLASSES.values()), probability.dtype))
    return np.where(np.isnan(probability), np.nan, classes).astype(np.float32)
