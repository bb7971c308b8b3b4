from datetime import date

import numpy as np
import pytest
import shapely

from tests.projects import NAME
from wildfire_pipeline import WildfireError, open_cube
from wildfire_pipeline.days import day_range


def daily_totals(project, last=4):
    project.build("fires")
    days = day_range(date(2020, 1, 1), date(2020, 1, last))
    return project.cube["fires"].read(["fire_count"], days)["fire_count"].sum(axis=(1, 2)).tolist()


def test_days_are_local_and_overlaps_count_once(project):
    project.configure(utc_offset=-3)
    rows = [("2020-01-02 02:59", 38.1, 20.1), ("2020-01-02 03:00", 38.1, 20.1), ("2020-01-04 12:00", 38.1, 20.1)]
    project.write_fires(rows, "one")
    project.write_fires(rows[1:], "other", version="2.0NRT")
    assert daily_totals(project) == [1, 1, 0, 1]


def test_dates_without_times_keep_their_day(project):
    project.configure(utc_offset=-8)
    (project.folder / "fires").mkdir()
    (project.folder / "fires/dates.csv").write_text("lat,lon,date\n38.1,20.1,2020-01-01\n38.1,20.1,2020-01-03\n")
    assert daily_totals(project, 3) == [1, 0, 1]


def test_what_is_not_a_wildfire_is_left_out(project):
    triangle = shapely.Polygon([(20, 38), (20.8, 38), (20, 38.6)])
    (project.folder / "edge.geojson").write_text(shapely.to_geojson(triangle))
    project.configure({"land_cover": {"provider": "raster", "files": "cover.tif"}}, bbox=None, boundary="edge.geojson")
    project.write_raster("cover.tif", lambda lat, lon: np.where(lat > 38.4, 12, 9), dtype="uint8")
    rows = [
        ("2020-01-01 12:00", lat, lon)
        for lat, lon in [(38.1, 20.1), (38.1, 20.2), (38.1, 20.3), (38.45, 20.05), (38.35, 20.7)]
    ]
    project.write_fires(rows, confidence=list("nlnnn"), type=[0, 0, 2, 0, 0])
    assert daily_totals(project, 1) == [1]
    assert daily_totals(project.configure({"fires": {"files": "fires/*", "exclude_land_cover": []}}), 1) == [2]


def test_static_heat_is_masked_from_earlier_days_only(project):
    project.configure()
    project.write_fires([("2020-01-02 12:00", 38.101, 20.101)], "archive", type=2)
    project.write_fires([(f"2020-01-0{day} 13:00", 38.102, 20.099) for day in (1, 3)], "recent", type=None)
    assert daily_totals(project, 3) == [1, 0, 0]


def test_unobserved_is_not_free_of_fire(project):
    project.configure({"fires": {"files": "fires/*", "gaps": [[date(2020, 1, 3), date(2020, 1, 3)]]}})
    project.write_fires([("2020-01-02 12:00", 38.1, 20.1), ("2020-01-05 12:00", 38.1, 20.1)])
    np.testing.assert_array_equal(daily_totals(project, 6), [np.nan, 1, np.nan, 0, 1, np.nan])
    project.configure({"fires": {"files": "fires/*", "start": date(2020, 1, 1), "end": date(2020, 1, 6)}})
    assert daily_totals(project, 6) == [0, 1, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("2020-06-01 12:00", 38.1, 20.1), ("2022-06-01 12:00", 38.1, 20.1)], "all of 2021.*gaps"),
        ([("2020-06-01 12:00", 20.1, 38.1)], r"fires\.csv.*swapped"),
        ([("2020-06-01 12:00", -5, 100)], r"fires\.csv.*longitude 100"),
    ],
)
def test_files_that_would_pass_for_no_fire_are_refused(project, rows, cause):
    project.configure().write_fires(rows)
    with pytest.raises(WildfireError, match=cause):
        project.build("fires")
    assert project.cube["fires"].days() == []


def test_truncated_file_stops_the_build(project):
    project.configure().write_fires([("2020-01-01 12:00", 38.1, 20.1), ("2020-01-09 12:00", 38.1, 20.1)], "whole")
    path = project.write_fires([("2020-01-05 12:00", 38.1, 20.1)], "cut")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(WildfireError, match=r"cut\.csv"):
        project.build("fires")
    assert project.cube["fires"].days() == []


@pytest.mark.parametrize("grid", ["cell", "weather", "pixel"])
def test_a_fire_is_in_its_place_on_every_grid(project, grid):
    project.configure(end=date(2020, 1, 1)).write_fires([("2020-01-01 12:00", 38.437, 20.163)])
    project.write_weather("2020-01-01", "2020-01-02")
    project.build()
    counts = open_cube(NAME, project.config, grid).fire_count[0].compute()
    assert counts.sum() == counts.sel(lat=38.437, lon=20.163, method="nearest") == 1
