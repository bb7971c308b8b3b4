from datetime import date

import numpy as np
import pandas as pd
import pytest

from wildfire_pipeline.cube.asof import AsOf, Past
from wildfire_pipeline.days import DAY, day_range
from wildfire_pipeline.samples import roles
from wildfire_pipeline.samples.events import join_events
from wildfire_pipeline.samples.features import feature_columns
from wildfire_pipeline.samples.labels import any_in_window
from wildfire_pipeline.samples.rows import Samples
from wildfire_pipeline.samples.sampling import PLACE_CAP_OVER_MEAN, QUIET_PER_FIRE, study_sample
from wildfire_pipeline.samples.table import SampleTable


def test_events_join_detections_six_days_apart_in_one_cell():
    days = pd.to_datetime(["2020-01-01", "2020-01-07", "2020-01-14", "2020-01-02"])
    burning = pd.DataFrame({"latitude": [1, 1, 1, 2], "longitude": 0, "day": days, "detections": [2, 3, 1, 1]})
    events = join_events(burning)
    assert events[["latitude", "detections", "days_detected"]].to_numpy().tolist() == [[1, 5, 2], [2, 1, 1], [1, 1, 1]]


def test_an_unobserved_day_gives_no_label():
    labels = any_in_window(np.array([0, 0, 0, 4, 0, np.nan, 0, 0, 0]), 3)
    np.testing.assert_array_equal(labels, [0, 1, 1, np.nan, np.nan, np.nan, 0])


def test_the_past_ends_on_the_eve():
    past = Past(np.array([[0.0], [8], [np.nan], [np.nan], [2]]), 4)
    np.testing.assert_array_equal(past.lag(1), [[np.nan], [2]])
    np.testing.assert_array_equal(past.mean(4), [[4], [5]])
    np.testing.assert_array_equal(past.mean(3), [[np.nan], [np.nan]])
    np.testing.assert_array_equal(past.days_since(5), [[3], [4]])
    np.testing.assert_array_equal(past.recent(3), [[8], [np.nan], [np.nan], [2]])
    with pytest.raises(ValueError, match="days back"):
        past.lag(0)


def test_features_equal_sums_over_the_files(trained):
    day, cube = date(2022, 7, 20), trained.cube
    features = feature_columns(AsOf(cube, [day], cube.region.mask("cell")))
    fires = pd.read_csv(trained.folder / "fires/fires.csv", parse_dates=["acq_date"])
    # The last cell is the south-eastern one.
    ago = (pd.Timestamp(day) - fires.acq_date[(fires.latitude < 38.2) & (fires.longitude >= 20.6)]).dt.days
    assert features["days_since_fire_1x1"][-1] == ago[ago > 0].min()
    assert features["burning_1x1_over_90d"][-1] == pytest.approx(ago[ago.between(1, 90)].nunique() / 90)
    weather = cube["weather"].read(["precip", "t2m_max"], day_range(day - 60 * DAY, day - DAY))
    assert features["precip_over_60d"][-1] == pytest.approx(weather["precip"][:, -2, -2].mean())
    assert features["t2m_max_lag3"][-1] == pytest.approx(weather["t2m_max"][-3, -2, -2], abs=0.01)
    assert features["elevation_median"][-1] == pytest.approx(500 + 400 * 0.7, abs=1)
    assert features["share_savanna"][-1] == 1 and features["land_cover"][0] == 1
    assert features["climatology_year_relative"].mean() == pytest.approx(1, abs=0.01)
    assert [name for name in features if not roles.driver(name)] == ["share_inside_region"]


def test_weights_restore_the_natural_rate(trained_copy, monkeypatch):
    whole = SampleTable(trained_copy.region).counts()
    monkeypatch.setattr("wildfire_pipeline.samples.table.QUIET_CELLS_PER_DAY", 4)
    table = SampleTable(trained_copy.region)
    table.build()
    thinned = table.counts()
    assert thinned["fires"].tolist() == whole["fires"].tolist() and thinned["rows"].sum() < whole["rows"].sum() / 2
    assert thinned.loc[2021, "rate"] == pytest.approx(whole.loc[2021, "rate"], rel=0.1)


def test_the_studys_sampling():
    rng, days = np.random.default_rng(0), day_range(date(2021, 1, 1), date(2021, 12, 31))
    months = np.array([day.month for day in days])
    detected = rng.random((365, 200)) < np.where(months == 8, 0.01, 0.0005)[:, None]
    detected[:12] = detected[-12:] = False
    labels = any_in_window(detected.astype(int), 5)
    day, cell = np.indices(labels.shape).reshape(2, -1)
    places = np.column_stack([day + days[0].toordinal(), cell // 20, cell % 20])
    drawn = study_sample(Samples({"day": day, "cell": cell}, places, labels.ravel(), np.ones(labels.size)), 5, 0)

    quiet = drawn.take(drawn.labels == 0).features
    assert drawn.labels.sum() == labels.sum() and len(quiet["day"]) == QUIET_PER_FIRE * labels.sum()
    gaps = np.concatenate(
        [np.flatnonzero(detected[:, c]) - d for d, c in zip(quiet["day"], quiet["cell"], strict=True)]
    )
    assert (gaps[gaps > 0].min(), gaps[gaps < 0].max()) == (8, -8)
    assert np.mean(months[quiet["day"]] == 8) > 0.35
    assert np.bincount(quiet["cell"]).max() <= np.ceil(PLACE_CAP_OVER_MEAN * len(quiet["day"]) / 200)
