"""The study's choice of samples without fire."""

from dataclasses import replace
from datetime import date

import numpy as np

from wildfire_pipeline.samples.rows import Samples

CLEAR_DAYS = 7
# The study gives neither number.
QUIET_PER_FIRE = 4
PLACE_CAP_OVER_MEAN = 2


def study_sample(samples: Samples, horizon: int, seed: int) -> Samples:
    """Every fire, and quiet samples that are over a week from one, drawn by their month's fires and capped by cell.

    Only the given samples' labels are read, so nothing from a later split can reach the choice.
    """
    day, cell = samples.places[:, 0], np.unique(samples.places[:, 1:] @ [1 << 20, 1], return_inverse=True)[1]
    fire, moment = samples.labels == 1, (cell.astype(np.int64) << 32) + day
    # A detection on day f labels the days f - horizon + 1 to f.
    burning = np.sort(moment[fire])
    near = np.searchsorted(burning, moment + CLEAR_DAYS - horizon + 1, "right") > np.searchsorted(
        burning, moment - CLEAR_DAYS
    )
    month = (np.datetime64(date.min) + day - 1).astype("datetime64[M]").astype(int) % 12
    quiet = np.flatnonzero(~fire & ~near)
    # One more fire a month keeps the wet season in the sample.
    chance = (np.bincount(month[fire], minlength=12) + 1) / np.maximum(np.bincount(month[quiet], minlength=12), 1)
    drawn = quiet[np.argsort(np.random.default_rng(seed).exponential(size=len(quiet)) / chance[month[quiet]])]
    wanted = QUIET_PER_FIRE * int(fire.sum())
    by_cell = np.argsort(cell[drawn], kind="stable")
    turn = np.empty(len(drawn), int)
    turn[by_cell] = np.arange(len(drawn)) - np.searchsorted(cell[drawn][by_cell], cell[drawn][by_cell])
    kept = drawn[turn < PLACE_CAP_OVER_MEAN * wanted / (cell.max() + 1)][:wanted]
    chosen = samples.take(np.sort(np.r_[np.flatnonzero(fire), kept]))
    return replace(chosen, weights=np.ones(len(chosen), np.float32))
