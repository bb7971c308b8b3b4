"""All the default sources together."""

import shutil
from datetime import UTC, date, datetime, timedelta

import pytest

from tests.downloads.helpers import DEFAULT_SOURCES, build, contents
from wildfire_pipeline.cube.builders import (
    check_access,
    days_to_build,
    expected_through,
    newest_built,
    source_notes,
)
from wildfire_pipeline.cube.group import Status
from wildfire_pipeline.days import DAY, day_range


def test_from_nothing_to_cubes_and_then_no_work(downloading, providers, monkeypatch):
    project = downloading(sources=DEFAULT_SOURCES, start=date(2026, 9, 20), utc_offset=2)
    region = project.region
    check_access(region)
    assert all(days_to_build(region, source) for source in DEFAULT_SOURCES)
    assert not providers.requests

    project.build()

    assert project.cube["weather"].days() == day_range(date(2026, 9, 20), date(2027, 1, 14))
    assert project.cube["fires"].days() == day_range(date(2026, 9, 20), date(2027, 1, 9))
    for source in ("weather", "fires"):
        assert project.cube[source].status(date(2026, 9, 25)) == Status.FINAL
        assert project.cube[source].status(date(2027, 1, 9)) == Status.PROVISIONAL
        assert newest_built(region, source) == expected_through(region, source) == date(2027, 1, 9)
    for variable in ("land_cover", "ndvi", "lai", "elevation", "population"):
        assert project.cube.layer_days(variable)[0] <= date(2026, 9, 20)
    for source in ("land_cover", "vegetation", "population"):
        assert newest_built(region, source) >= expected_through(region, source)
    assert expected_through(region, "terrain") is None
    assert "ERA5-Land reaches 2027-01-05" in " ".join(source_notes(region))

    # The raw cache is enough: no key, no request.
    before = {source: contents(project, source) for source in DEFAULT_SOURCES}
    providers.requests.clear()
    for name in providers.environment:
        monkeypatch.delenv(name)
    assert not any(days_to_build(region, source) for source in DEFAULT_SOURCES)
    assert not any(build(project, source).written for source in DEFAULT_SOURCES)
    shutil.rmtree(project.folder / "store/cubes")
    check_access(region)
    project.build()
    assert {source: contents(project, source) for source in DEFAULT_SOURCES} == before
    assert not providers.requests


@pytest.mark.system
@pytest.mark.parametrize("utc_offset", [9, -7])
def test_refreshing_ends_equal_to_a_clean_backfill(downloading, providers, clock, utc_offset):
    """The weeks hold a revision of each source, an outage, downtime, an absent run and the end of Terra."""
    settings = {"sources": DEFAULT_SOURCES, "start": date(2026, 10, 25), "utc_offset": utc_offset}
    providers.earthdata.terra_ends = date(2027, 1, 5)
    providers.ecmwf.absent_runs.add(date(2027, 1, 27))
    project = downloading(**settings)
    for day in (4, 5, 6, 10, 23, 26, 28, 30):
        clock.move_to(datetime(2027, 1, day, 4, tzinfo=UTC) - timedelta(hours=utc_offset))
        providers.fail() if day == 6 else providers.heal()
        region = project.region
        window = day_range(region.today - 120 * DAY, region.today + 4 * DAY)
        for source in reversed(DEFAULT_SOURCES):
            if due := days_to_build(region, source, window):
                assert day == 6 or not build(project, source, due).problems
                if day == 6:
                    assert build(project, source, due).problems
                    assert days_to_build(region, source, window)
        if day != 6:
            assert newest_built(region, "fires") == newest_built(region, "weather") == region.today - DAY
            assert project.cube["weather"].days()[-1] == region.today + 4 * DAY
    clock.shift(DAY)
    project.build(*reversed(DEFAULT_SOURCES))
    clean = downloading("clean", **settings)
    clean.build()
    for source in DEFAULT_SOURCES:
        assert contents(project, source) == contents(clean, source), source
    assert project.cube["weather"].status(date(2026, 10, 28)) == Status.FINAL
    assert project.cube["fires"].status(date(2026, 10, 28)) == Status.FINAL
    assert "VJ113A1 (VIIRS), adjusted" in " ".join(source_notes(project.region))
