from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from tests.downloads.helpers import build, raw_files
from tests.standins import firms
from wildfire_pipeline.cube.builders import days_to_build, source_notes
from wildfire_pipeline.cube.fires import kept_detections
from wildfire_pipeline.cube.group import Status
from wildfire_pipeline.days import DAY, day_range

PLACE = (38.3, 20.5)


def counts(project, days):
    return project.cube["fires"].read(["fire_count"], days)["fire_count"].sum((1, 2)).tolist()


def products(providers):
    return {request.path.split("/")[4] for request in providers.requests if "/area/" in request.path}


@pytest.fixture
def hourly_fires(providers):
    """The first, which near-real-time data can miss, is far away."""
    providers.world.fires = lambda day: [(0, 0, 0, 0), *((60 * hour + 26, *PLACE, 0) for hour in range(24))]


def test_history_has_the_worlds_fires_without_the_factory(downloading, providers):
    project = downloading(start=date(2021, 1, 1), end=date(2021, 3, 31))
    days = build(project, "fires").built
    assert counts(project, days) == [sum(fire[3] == 0 for fire in providers.world.fires(day)) for day in days]
    assert len(days) == 90
    assert len([name for name in raw_files(project) if name.endswith(".csv")]) == 3


@pytest.mark.parametrize("utc_offset", [-8, 0, 5])
def test_yesterday_is_whole_by_three_and_never_stored_in_part(downloading, clock, hourly_fires, utc_offset):
    project, yesterday = downloading(start=date(2027, 1, 6), utc_offset=utc_offset), date(2027, 1, 9)
    clock.move_to(datetime(2027, 1, 10, 2, 41, tzinfo=UTC) - timedelta(hours=utc_offset))
    outcome = build(project, "fires")
    assert (outcome.missing, outcome.problems, days_to_build(project.region, "fires")) == ([yesterday], [], [])
    clock.shift(timedelta(minutes=20))
    assert days_to_build(project.region, "fires") == [yesterday]
    build(project, "fires", [yesterday])
    assert counts(project, [yesterday - DAY, yesterday]) == [24, 24]
    assert project.cube["fires"].status(yesterday) == Status.PROVISIONAL
    assert not days_to_build(project.region, "fires")


def test_a_feed_that_has_stopped_is_not_free_of_fire(downloading, providers, clock, hourly_fires):
    providers.firms.stopped_at = datetime(2027, 1, 7, 11)
    project = downloading(start=date(2027, 1, 5))
    outcome = build(project, "fires")
    assert (outcome.built[-1], outcome.problems, days_to_build(project.region, "fires")) == (date(2027, 1, 6), [], [])
    providers.firms.stopped_at = None
    clock.shift(timedelta(hours=1))
    assert build(project, "fires", days_to_build(project.region, "fires")).written == outcome.missing
    assert counts(project, outcome.missing) == [24] * 3


def test_the_standard_product_replaces_near_real_time(downloading, providers, clock):
    providers.world.fires = lambda day: [(600, *PLACE, 0), (700, *providers.world.factory, 2)]
    project = downloading(start=date(2026, 9, 25), end=date(2026, 10, 31))
    build(project, "fires").raise_problems()
    fires, october = project.cube["fires"], day_range(date(2026, 10, 11), date(2026, 10, 16))
    missed = next(day for day in october if day.toordinal() % 5 == 0)
    seen = missed + DAY
    # The factory has no type yet, and is known from September.
    assert counts(project, [missed, seen]) == [0, 1]
    assert kept_detections(fires, seen)["latitude"].item() == pytest.approx(PLACE[0] + firms.NRT_SHIFT)
    assert "from 2026-10-01 on are near-real-time" in source_notes(project.region)[-1]

    providers.firms.standard_through = date(2026, 10, 22)
    clock.shift(DAY)
    build(project, "fires", days_to_build(project.region, "fires")).raise_problems()
    build(project, "fires", days_to_build(project.region, "fires")).raise_problems()
    assert not days_to_build(project.region, "fires")
    assert counts(project, [missed, seen]) == [1, 1]
    assert kept_detections(fires, seen)["latitude"].item() == pytest.approx(PLACE[0])
    assert [fires.status(date(2026, 10, day)) for day in (22, 23)] == [Status.FINAL, Status.PROVISIONAL]


def test_labels_come_from_one_satellite(downloading, providers, hourly_fires):
    project = downloading(start=date(2018, 3, 30), end=date(2018, 4, 2), utc_offset=3)
    days = build(project, "fires").built
    assert counts(project, days) == [24] * 4
    satellites = [set(kept_detections(project.cube["fires"], day)["satellite"]) for day in days]
    assert (satellites[0], satellites[-1]) == ({"Suomi-NPP"}, {"NOAA-20"})
    assert products(providers) == {"VIIRS_SNPP_SP", "VIIRS_NOAA20_SP"}
    assert "Suomi-NPP until 2018-03-31" in source_notes(project.region)[0]


def test_modis_labels_are_aquas(downloading, providers, hourly_fires):
    day = date(2015, 5, 5)
    project = downloading(sources={"fires": {"sensor": "modis"}}, start=day, end=day)
    build(project, "fires")
    assert (counts(project, [day]), products(providers)) == ([24], {"MODIS_SP"})
    assert set(kept_detections(project.cube["fires"], day)["satellite"]) == {"Aqua"}


def test_days_before_the_record_are_unobserved(downloading, hourly_fires):
    project = downloading(start=date(2012, 1, 18), end=date(2012, 1, 21))
    np.testing.assert_equal(counts(project, build(project, "fires").built), [np.nan, np.nan, 24, 24])
    assert not days_to_build(project.region, "fires")


@pytest.mark.parametrize(("how", "words"), [("page", "maintenance"), ("cut", "no usable answer"), (502, "502")])
def test_a_bad_answer_is_not_free_of_fire(downloading, providers, how, words):
    project = downloading(start=date(2021, 1, 1), end=date(2021, 2, 28))
    providers.fail("firms", how, "2021-01-11")
    outcome = build(project, "fires")
    assert words in outcome.problems[0]
    assert outcome.missing == days_to_build(project.region, "fires") == day_range(date(2021, 1, 1), date(2021, 1, 31))


def test_a_used_up_quota_is_waited_for_and_then_reported(downloading, providers):
    providers.firms.exhausted = True
    assert "limit of requests" in build(downloading(), "fires").problems[0]
    assert len(providers.requests) == providers.settings["tries"]


def test_an_unknown_satellite_is_an_error(downloading, monkeypatch, hourly_fires):
    monkeypatch.setitem(firms.SOURCES, "VIIRS_NOAA20", (date(2018, 4, 1), date.max, ["JPSS"]))
    outcome = build(downloading(), "fires")
    assert not outcome.built
    assert "JPSS" in outcome.problems[0]


def test_fires_wait_for_the_first_land_cover_but_not_for_a_newer_one(downloading, providers, clock):
    project = downloading(sources={"land_cover": {}}, start=date(2026, 11, 20))
    clock.move_to(datetime(2026, 11, 30, 9, tzinfo=UTC))
    providers.fail("earthdata")
    outcome = build(project, "fires")
    assert not outcome.built
    assert "Earthdata" in outcome.problems[0]
    providers.heal()
    assert not build(project, "fires").missing
    providers.fail("earthdata")
    clock.shift(5 * DAY)
    assert days_to_build(project.region, "land_cover") == [date(2026, 12, 2)]
    outcome = build(project, "fires")
    assert (outcome.missing, outcome.problems) == ([], [])
