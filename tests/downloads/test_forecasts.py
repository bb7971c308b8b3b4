"""ECMWF's forecasts, from the end of ERA5-Land to the days ahead."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from tests.downloads.helpers import build
from tests.downloads.test_era5_land import temperature, true_temperature
from tests.standins.cds import PRELIMINARY_WARMTH
from wildfire_pipeline.cube.builders import days_to_build, expected_through, newest_built, source_notes
from wildfire_pipeline.cube.group import Status
from wildfire_pipeline.days import DAY, day_range
from wildfire_pipeline.sources import ifs

START = date(2027, 1, 3)


def test_gap_days_lose_the_forecasts_offset(downloading, providers):
    providers.world.steady_rain = 1
    providers.world.is_sea = lambda lat, lon: (lon < 19.9) & (lat > 0)
    project = downloading(start=START, utc_offset=2)
    build(project, "weather").raise_problems()
    weather = project.cube["weather"]
    # ERA5-Land ends at 14:00 on the 5th, so that day is of both.
    for day in day_range(date(2027, 1, 4), date(2027, 1, 9)):
        truth = true_temperature(providers, project, day) + PRELIMINARY_WARMTH
        np.testing.assert_allclose(temperature(project, day), truth, atol=0.03)
        assert weather.status(day) == Status.PROVISIONAL
    fields = weather.read(["precip", "soil_moisture_mean", "v10_mean", "t2m_max", "t2m_min"], weather.days())
    np.testing.assert_allclose(fields["precip"], 24, atol=0.02)
    np.testing.assert_allclose(fields["v10_mean"], 2, atol=0.05)
    assert np.ptp(fields["soil_moisture_mean"], axis=(1, 2)).max() < 0.002
    assert weather.days()[-1] == date(2027, 1, 14)
    assert "over 7 days" in source_notes(project.region)[0]


def test_a_newer_run_replaces_the_days_ahead_and_nothing_is_fetched_twice(downloading, providers, clock):
    project, ahead = downloading(start=START), date(2027, 1, 13)
    build(project, "weather").raise_problems()
    before = temperature(project, ahead)
    clock.shift(timedelta(hours=22))
    build(project, "weather").raise_problems()
    assert not days_to_build(project.region, "weather")
    clock.shift(timedelta(hours=1))
    assert ahead in days_to_build(project.region, "weather")
    build(project, "weather").raise_problems()
    np.testing.assert_allclose(temperature(project, ahead), before - providers.ecmwf.DRIFT, atol=0.03)
    asked = [(request.path, request.headers.get("range")) for request in providers.requests_to("ecmwf")]
    assert len(asked) == len(set(asked))


def test_a_full_queue_does_not_hold_up_today(downloading, providers, clock):
    project = downloading(start=START)
    build(project, "weather").raise_problems()
    providers.point(project.config, cds_recent_seconds=0.1)
    providers.cds.queue_limit = 0
    clock.shift(2 * DAY)
    outcome = build(project, "weather")
    assert (outcome.missing, outcome.problems) == ([], [])
    assert not days_to_build(project.region, "weather")
    clock.shift(timedelta(hours=1))
    assert date(2027, 1, 6) in days_to_build(project.region, "weather")

    # Days that only a stale run speaks for are built, but are not fresh.
    providers.fail()
    clock.shift(3 * DAY)
    outcome = build(project, "weather")
    assert len(outcome.problems) >= 2
    assert date(2027, 1, 14) in outcome.built
    assert newest_built(project.region, "weather") == date(2027, 1, 13) < expected_through(project.region, "weather")


def test_runs_on_both_sides_of_the_renaming_through_a_second_mirror(downloading, providers, clock):
    clock.move_to(datetime(2026, 5, 14, 20, tzinfo=UTC))
    mirror = providers.settings["ecmwf_urls"][0]
    project = downloading(start=date(2026, 5, 11), patience={"ecmwf_urls": [f"{mirror}/gone", mirror]})
    providers.ecmwf.absent_runs.add(date(2026, 5, 13))
    providers.fail("ecmwf", "page", r"^\d.*index", times=1)
    outcome = build(project, "weather")
    assert (outcome.built[-1], outcome.missing, outcome.problems) == (date(2026, 5, 18), [], [])


def test_a_genuine_global_field_is_cut_across_the_meridian(data):
    message = (data / "providers/ecmwf_open_data/aifs-single-t500.grib2").read_bytes()
    corner = ifs.cut(message, (-180, 89.9, -179.9, 90))
    assert corner.values.item() == pytest.approx(236.256, abs=1e-3)
    field = ifs.cut(message, (-1, 50, 1, 51))
    assert (field.longitude[[0, -1]].tolist(), field.latitude[[0, -1]].tolist()) == ([-1, 1], [50, 51])
    assert np.ptp(field.values) < 5
