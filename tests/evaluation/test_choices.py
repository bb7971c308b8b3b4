from datetime import date

import numpy as np
import pytest
from scipy.special import expit

from wildfire_pipeline import WildfireError
from wildfire_pipeline.days import day_range
from wildfire_pipeline.evaluation.calibration import Calibration
from wildfire_pipeline.evaluation.metrics import average_precision
from wildfire_pipeline.evaluation.splits import split_days
from wildfire_pipeline.evaluation.stacking import cross_stacked, stack

LABELLED = day_range(date(2019, 1, 1), date(2023, 3, 1))


@pytest.fixture
def cases():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-3, 1, 100_000)
    return log_odds, (rng.random(len(log_odds)) < expit(log_odds)).astype(int)


def test_whole_years_are_held_out_behind_a_gap(project):
    splits = split_days(project.configure().region, LABELLED, date(2023, 3, 6), 5)
    assert (splits.validation_years, splits.test_years) == ([2021], [2022])
    assert (splits.training[-1], splits.validation[0]) == (date(2020, 12, 26), date(2021, 1, 1))
    assert splits.before_test[-1] == splits.validation[-1] == date(2021, 12, 26)
    assert splits.test == day_range(date(2022, 1, 1), date(2022, 12, 31))
    assert splits.everything[-1] == date(2023, 3, 1)


def test_a_held_out_year_without_days_is_explained(project):
    with pytest.raises(WildfireError, match="too few years"):
        split_days(project.configure(test_years=[2020]).region, LABELLED, date(2023, 3, 6), 5)


def test_calibration_undoes_sampling_and_overconfidence(cases):
    log_odds, labels = cases
    kept = (labels == 1) | (np.arange(len(labels)) % 10 == 0)
    calibration = Calibration.fit(2 * log_odds[kept] + 5, labels[kept], np.where(labels[kept], 1, 10.0))
    np.testing.assert_allclose(calibration(2 * log_odds + 5), expit(log_odds), atol=0.03)
    anchored = calibration.anchored(2 * log_odds + 9, labels, np.ones(len(labels)))
    assert anchored(2 * log_odds + 9).mean() == pytest.approx(labels.mean(), rel=1e-4)


def test_calibration_never_reverses_a_model(cases):
    assert Calibration.fit(-cases[0], cases[1], np.ones(len(cases[1]))).slope > 0


def test_an_ensemble_joins_what_helps_and_drops_noise(cases):
    log_odds, labels = cases
    noise, weights = np.random.default_rng(1).normal(0, 0.7, (len(labels), 3)), np.ones(len(labels))
    members = np.column_stack([log_odds, log_odds, np.full(len(labels), -3)]) + noise
    np.testing.assert_allclose(stack(members, labels, weights), [0.5, 0.5, 0], atol=0.06)
    joined = cross_stacked(members, labels, weights, np.arange(len(labels)) % 365)
    assert average_precision(joined, labels) > max(average_precision(member, labels) for member in members.T)
