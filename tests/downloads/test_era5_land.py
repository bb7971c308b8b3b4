"""cdsapi against the stand-in for the Climate Data Store, and the ARCO stores."""

import multiprocessing
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

from tests.downloads.helpers import build, raw_files
from wildfire_pipeline.cube.builders import days_to_build
from wildfire_pipeline.cube.group import Status
from wildfire_pipeline.days import DAY, day_range

JUNE = {"start": date(2020, 6, 2), "end": date(2020, 6, 29)}
SPRING = {"start": date(2020, 1, 2), "end": date(2020, 6, 29)}
ARCO = {"weather": {"provider": "era5_land_arco"}}


def temperature(project, day):
    return project.cube["weather"].field("t2m_mean", day)


def true_temperature(providers, project, day):
    hours = pd.date_range(day, periods=24, freq="h") - pd.Timedelta(hours=project.region.utc_offset)
    return providers.world.weather(hours, *project.region.coordinates("weather"))["t2m"].mean(0) - 273.15


@pytest.mark.parametrize("route", ["zip", "netcdf", "arco"])
def test_steady_rain_totals_24_mm_across_a_months_end(downloading, providers, route):
    providers.world.steady_rain, providers.cds.zipped = 1, route == "zip"
    sources = ARCO if route == "arco" else {}
    project = downloading(sources=sources, start=date(2020, 5, 30), end=date(2020, 6, 2), utc_offset=5)
    outcome = build(project, "weather")
    assert (len(outcome.built), outcome.problems) == (4, [])
    np.testing.assert_allclose(project.cube["weather"].read(["precip"], outcome.built)["precip"], 24, atol=0.01)
    day = date(2020, 6, 1)
    np.testing.assert_allclose(temperature(project, day), true_temperature(providers, project, day), atol=0.01)
    assert project.cube["weather"].status(day) == Status.FINAL
    assert len(providers.cds.jobs) == (0 if route == "arco" else 2)
    providers.requests.clear()
    assert not build(project, "weather").written
    assert not providers.requests


def test_a_cost_refusal_splits_the_month(downloading, providers):
    providers.cds.cost_limit = 6000
    outcome = build(downloading(**JUNE), "weather")
    assert (outcome.missing, outcome.problems) == ([], [])
    assert [len(request["day"]) for request in providers.cds.requests_made] == [15, 15]


def test_rejected_jobs_are_submitted_again(downloading, providers):
    providers.cds.polls_in_queue = 15
    outcome = build(downloading(patience={"cds_jobs": 4}, **SPRING), "weather")
    assert (outcome.missing, outcome.problems) == ([], [])
    statuses = [job.status for job in providers.cds.jobs.values()]
    assert statuses.count("successful") == 6
    assert "rejected" in statuses


def _backfill(project, first, last):
    build(project, "weather", day_range(first, last)).raise_problems()


@pytest.mark.system
def test_processes_share_the_limit_on_jobs(downloading, providers):
    providers.cds.queue_limit = 99
    project = downloading(patience={"first_wait_seconds": 0.3, "longest_wait_seconds": 0.3}, **SPRING)
    halves = [(date(2020, 1, 2), date(2020, 4, 10)), (date(2020, 3, 10), date(2020, 6, 29))]
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        pool.starmap(_backfill, [(project, *half) for half in halves])
    assert (providers.cds.most_in_flight, len(providers.cds.jobs)) == (2, 6)


def test_a_queued_job_is_taken_up_again(downloading, providers):
    providers.cds.paused = True
    project = downloading(patience={"cds_history_seconds": 0.1}, **JUNE)
    assert "still queued" in build(project, "weather").problems[0]
    assert days_to_build(project.region, "weather")
    providers.cds.paused = False
    providers.point(project.config)
    assert not build(project, "weather").missing
    assert len(providers.cds.jobs) == 1


def test_jobs_left_in_the_queue_count_towards_the_limit(downloading, providers):
    providers.cds.paused, providers.cds.queue_limit = True, 99
    project = downloading(patience={"cds_history_seconds": 0.1}, **SPRING)
    for month in range(1, 5):
        assert build(project, "weather", [date(2020, month, 15)]).problems
    assert len(providers.cds.jobs) == 2


def test_expired_results_are_requested_again(downloading, providers):
    project = downloading(**JUNE)
    providers.fail("cds", 503, "^results")
    assert "503" in build(project, "weather").problems[0]
    providers.heal()
    providers.cds.jobs["job-0"].content = b""
    assert not build(project, "weather").missing
    assert len(providers.cds.jobs) == 2


@pytest.mark.parametrize("how", ["page", "cut", "drop"])
def test_a_bad_download_leaves_no_file_and_keeps_its_job(downloading, providers, how):
    project = downloading(**JUNE)
    providers.fail("cds", how, "^results")
    outcome = build(project, "weather")
    assert outcome.problems
    assert not outcome.built
    assert not [name for name in raw_files(project) if name.endswith(".nc")]
    providers.heal()
    assert not build(project, "weather").missing
    assert len(providers.cds.jobs) == 1


def test_an_unaccepted_licence_stops_the_first_request(downloading, providers):
    providers.cds.licence_accepted = False
    (problem,) = build(downloading(start=date(2020, 1, 1)), "weather").problems
    assert "licence" in problem
    assert "/datasets/reanalysis-era5-land" in problem
    assert sum(request.method == "POST" for request in providers.requests) == 1
    assert not providers.requests_to("ecmwf")


def test_the_key_may_come_from_cdsapis_own_file(downloading, providers, monkeypatch, tmp_path):
    (tmp_path / "rc").write_text(f"key: {providers.environment['CDSAPI_KEY']}\n")
    monkeypatch.setenv("CDSAPI_RC", str(tmp_path / "rc"))
    monkeypatch.setenv("CDSAPI_KEY", "")
    assert not build(downloading(**JUNE), "weather").missing


@pytest.mark.parametrize("sources", [{}, ARCO])
def test_preliminary_months_turn_final(downloading, providers, clock, sources):
    day = date(2026, 11, 15)
    project = downloading(sources=sources, start=day, end=day)
    build(project, "weather").raise_problems()
    truth = true_temperature(providers, project, day)
    assert project.cube["weather"].status(day) == Status.PROVISIONAL
    np.testing.assert_allclose(temperature(project, day), truth + 0.5, atol=0.01)
    if not sources:
        clock.move_to(datetime(2027, 2, 1, tzinfo=UTC))
        assert days_to_build(project.region, "weather") == [day]
        assert not build(project, "weather").written
        assert providers.cds.requests_made[-1]["time"] == ["23:00"]
    assert not days_to_build(project.region, "weather")
    clock.move_to(datetime(2027, 3, 12, tzinfo=UTC))
    assert build(project, "weather", days_to_build(project.region, "weather")).written == [day]
    assert project.cube["weather"].status(day) == Status.FINAL
    np.testing.assert_allclose(temperature(project, day), truth, atol=0.01)
    assert [name for name in raw_files(project) if ".nc" in name] == ["2026-11-01T00_2026-11-30T23.final.nc"]


def test_a_late_month_is_no_problem_and_is_asked_for_again_later(downloading, providers, clock):
    providers.cds.delay_days = 80
    project = downloading(start=date(2026, 11, 10), end=date(2026, 11, 12))
    outcome = build(project, "weather")
    assert (len(outcome.missing), outcome.problems) == (3, [])
    assert not days_to_build(project.region, "weather")
    clock.shift(DAY)
    assert len(days_to_build(project.region, "weather")) == 3


@pytest.mark.parametrize("sources", [{}, ARCO])
def test_a_box_at_sea_says_so(downloading, providers, sources):
    providers.world.is_sea = lambda lat, lon: lat + lon > 0
    assert "margin_degrees" in build(downloading(sources=sources, **JUNE), "weather").problems[0]


def test_arco_reads_a_chunk_once_for_all_its_months(downloading, providers):
    assert not build(downloading(sources=ARCO, start=date(2020, 5, 20), end=JUNE["end"]), "weather").missing
    paths = [request.path for request in providers.requests]
    assert len(paths) == len(set(paths))


def test_an_arco_chunk_that_is_not_found_is_not_sea(downloading, providers):
    providers.fail("arco", 404, r"tp/\d+\.80\.")
    project = downloading(sources=ARCO, **JUNE)
    outcome = build(project, "weather")
    assert not outcome.built
    assert "lacks some" in outcome.problems[0]
    providers.heal()
    assert not build(project, "weather").missing
