import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from wildfire_pipeline.evaluation.bootstrap import BLOCK_DAYS, RESAMPLES, resampled, score_with_intervals
from wildfire_pipeline.evaluation.confusion import Thresholds, balanced_f1, confusion_scores, near_fires
from wildfire_pipeline.evaluation.metrics import average_precision, reliability, score_map


@pytest.fixture
def year():
    """True probabilities that rise and fall with the weeks, and fires drawn from them."""
    rng = np.random.default_rng(0)
    chance = expit(rng.normal(-3, 1, (26 * BLOCK_DAYS, 100)) + rng.normal(0, 1, (26, 1)).repeat(BLOCK_DAYS, 0))
    return chance, (rng.random(chance.shape) < chance).astype(float)


@pytest.mark.parametrize("decimals", [1, 9])
def test_scores_equal_scikit_learns(year, decimals):
    forecast, labels = year[0].round(decimals), year[1]
    scores, flat = score_map(forecast, labels, True, np.full_like(forecast, 0.05)), (labels.ravel(), forecast.ravel())
    assert scores["average_precision"] == pytest.approx(metrics.average_precision_score(*flat))
    assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(*flat))
    assert scores["brier_skill"] == pytest.approx(1 - metrics.brier_score_loss(*flat) / np.mean((labels - 0.05) ** 2))
    weights = np.where(flat[0] == 1, 1, 5)
    weighted = metrics.average_precision_score(*flat, sample_weight=weights)
    assert average_precision(forecast, labels, weights) == pytest.approx(weighted)


def test_unlabelled_cases_are_left_out(year):
    forecast, labels = year
    partly = np.where(np.arange(100) < 50, labels, np.nan)
    partly[0] = np.nan
    assert score_map(forecast, partly, True) == pytest.approx(score_map(forecast[1:, :50], labels[1:, :50], True))


def test_ties_share_the_top_tenth(year):
    assert score_map(np.ones_like(year[0]), year[1], False)["top_tenth_share"] == pytest.approx(0.1)


def test_no_fires_give_no_ranking(year):
    scores = score_with_intervals(year[0], np.zeros_like(year[1]), True, year[0])
    assert scores["average_precision"] is None and scores["brier"] > 0


def test_true_probabilities_are_reliable(year):
    bands = reliability(*year)
    assert sum(band["cases"] for band in bands) == year[1].size
    for band in bands:
        assert abs(band["observed"] - band["forecast"]) < 4 * np.sqrt(band["forecast"] / band["cases"])


def test_a_resample_equals_scoring_its_fortnights(year):
    forecast, labels = year
    usual, draws = np.full_like(forecast, 0.05), np.random.default_rng(0).multinomial(26, [1 / 26] * 26, RESAMPLES)
    days = np.arange(len(labels)).repeat(draws[7].repeat(BLOCK_DAYS))
    expected = score_map(forecast[days], labels[days], True, usual[days])
    for name, values in resampled(forecast, labels, usual).items():
        assert values[8] == pytest.approx(expected[name], abs=2e-3), name


def test_intervals_hold_the_score_and_a_lead_is_paired(year):
    forecast, labels = year
    noisy = forecast * np.random.default_rng(1).lognormal(0, 0.5, forecast.shape)
    scores = score_with_intervals(forecast, labels, True, noisy.clip(0, 1))
    for name in ("average_precision", "roc_auc", "top_tenth_share", "brier_skill", "lead"):
        assert scores[f"{name}_low"] < scores[name] < scores[f"{name}_high"]
    assert scores["lead_low"] > 0
    assert scores["lead_high"] - scores["lead_low"] < scores["average_precision_high"] - scores["average_precision_low"]


def test_the_studys_scores_equal_scikit_learns(year):
    warned, labels = (year[0] > 0.2).ravel(), year[1].ravel()
    scores = confusion_scores(warned, labels)
    counts = [scores[name] for name in ("true_negatives", "false_positives", "false_negatives", "true_positives")]
    assert counts == metrics.confusion_matrix(labels, warned).ravel().tolist()
    assert scores["specificity"] == pytest.approx(metrics.recall_score(labels, warned, pos_label=0))
    assert scores["f_beta_1"] == pytest.approx(metrics.f1_score(labels, warned, average="macro"))
    both = metrics.fbeta_score(labels, warned, beta=5), metrics.fbeta_score(labels, warned, beta=1 / 5, pos_label=0)
    assert scores["f_beta_5"] == pytest.approx(np.mean(both))


def test_balanced_f1_draws_only_from_fire_prone_cells():
    labels, prone = np.tile([1, 1, 0, 0, 0, 0], (9, 1)), np.arange(6) < 4
    assert balanced_f1(np.tile([True, True, False, False, True, True], (9, 1)), labels, prone)["balanced_f1"] == 1
    assert balanced_f1(np.ones((9, 6), bool), labels, prone)["balanced_f1_fire"] == pytest.approx(2 / 3)


def test_the_threshold_gives_the_best_f1(year):
    forecast, labels = year[0].ravel().round(2), year[1].ravel()
    chosen = Thresholds.choose(forecast, labels, np.ones_like(labels))
    precision, recall, levels = metrics.precision_recall_curve(labels, forecast)
    assert chosen.natural == levels[np.nanargmax(precision * recall / (precision + recall + 1e-12))]
    assert chosen.balanced < chosen.natural


def test_distance_to_fires_is_in_true_kilometres():
    places = np.array([[60, 11.7], [60, 11.9], [60.85, 10], [60.95, 10]])
    assert near_fires(places, np.array([[60.0, 10]])).tolist() == [True, False, True, False]
