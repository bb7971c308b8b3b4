import random
import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.projects import NAME, Project, by_hour, warmth
from wildfire_pipeline import WildfireError, open_cube
from wildfire_pipeline.cube.builders import build_source
from wildfire_pipeline.cube.group import Status
from wildfire_pipeline.days import day_range

DAYS = day_range(date(2020, 1, 25), date(2020, 2, 6))


@pytest.fixture
def two_months(project):
    project.configure(start=DAYS[0], end=DAYS[-1], utc_offset=-3)
    fields = {
        "t2m": lambda time, lat, lon: 290 + by_hour(5 * warmth(time)) + lat - lon / 2,
        "tp": lambda time, lat, lon: by_hour(warmth(time) ** 2) / 1000,
    }
    project.write_weather("2020-01-24", "2020-01-31 23:00", name="january", **fields)
    project.write_weather("2020-02-01", "2020-02-08", name="february", **fields)
    return project


def contents(project):
    return {path: content for path, (content, _) in project.snapshot("store/cubes").items()}


def test_backfill_equals_days_built_one_by_one_in_any_order(two_months, tmp_path_factory):
    other = Project(shutil.copytree(two_months.folder, tmp_path_factory.mktemp("other") / two_months.folder.name))
    assert build_source(two_months.region, "weather").written == DAYS
    for day in random.Random(0).sample(DAYS, len(DAYS)):
        build_source(other.region, "weather", [day])
    assert contents(other) == contents(two_months)


def test_second_build_changes_nothing(two_months):
    two_months.build("weather")
    before = two_months.snapshot()
    assert build_source(two_months.region, "weather").written == []
    assert two_months.snapshot() == before


def test_truncated_file_is_named_and_its_days_stay_missing(two_months):
    path = two_months.folder / "weather/february.nc"
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    outcome = build_source(two_months.region, "weather")
    assert "february.nc" in outcome.problems[0]
    assert outcome.missing == day_range(date(2020, 1, 31), DAYS[-1])

    path.write_bytes(whole)
    assert build_source(two_months.region, "weather").written == outcome.missing


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [({"box": (30, 38, 30.8, 38.6)}, "covers longitude 30.00"), ({"t2m": 20}, "outside"), ({"tp": None}, "precip")],
)
def test_wrong_file_is_named_and_nothing_is_written(project, wrong, cause):
    project.configure(end=date(2020, 1, 2)).write_weather("2020-01-01", "2020-01-03", name="wrong", **wrong)
    outcome = build_source(project.region, "weather")
    assert "wrong.nc" in outcome.problems[0] and cause in outcome.problems[0]
    assert project.cube["weather"].days() == []


def test_revised_file_replaces_provisional_days(project):
    project.configure(end=date(2020, 1, 2)).write_weather("2020-01-01", "2020-01-03", version="0005")
    project.build("weather")
    weather = project.cube["weather"]
    assert weather.status(date(2020, 1, 2)) == Status.PROVISIONAL
    project.write_weather("2020-01-01", "2020-01-03", t2m=298.15)
    project.build("weather")
    assert weather.status(date(2020, 1, 2)) == Status.FINAL
    assert (weather.field("t2m_mean", date(2020, 1, 2)) == 25).all()


def test_days_outlive_their_raw_files(two_months):
    two_months.build("weather")
    (two_months.folder / "weather/january.nc").unlink()
    assert build_source(two_months.region, "weather").built == DAYS


@pytest.mark.parametrize("step", [0.1, 0.25])
@pytest.mark.parametrize("grid", ["cell", "weather", "pixel"])
def test_a_gradient_survives_on_every_grid(project, grid, step):
    project.configure(end=date(2020, 1, 1)).write_weather(
        "2020-01-01", "2020-01-02", (19.5, 37.5, 21.5, 39), step=step, t2m=lambda _, lat, lon: 73.15 + 3 * lat + 5 * lon
    )
    project.build("weather")
    found = open_cube(NAME, project.config, grid).t2m_mean[0]
    assert abs(found - (3 * found.lat + 5 * found.lon - 200)).max() < 0.01


def test_islands_take_the_nearest_lands_weather(project):
    def mainland(time, lat, lon):
        return np.where(lon < 20.25, 273.15 + lat - 20, np.nan)

    project.configure(end=date(2020, 1, 1)).write_weather("2020-01-01", "2020-01-02", t2m=mainland)
    project.build("weather")
    found = open_cube(NAME, project.config, "weather").t2m_mean[0]
    assert abs(found - (found.lat - 20)).max(skipna=False) < 0.01


def test_plain_xarray_opens_the_cube(two_months):
    import rioxarray  # noqa: F401

    two_months.build("weather")
    plain = xr.open_zarr(two_months.folder / f"store/cubes/{NAME}.zarr", group="weather", chunks=None)
    ours = open_cube(NAME, two_months.config, "weather")
    assert plain.rio.crs == ours.rio.crs == "EPSG:4326"
    np.testing.assert_array_equal(plain.precip.sel(time=ours.time), ours.precip)
    assert plain.status.sel(time=["2020-01-24", "2020-01-25"]).values.tolist() == [0, 2]
    assert plain.precip.sel(time="2020-01-24").isnull().all()


@pytest.mark.parametrize("change", [{"utc_offset": 2}, {"bbox": [20, 38, 20.4, 38.6]}])
def test_cube_of_other_settings_is_refused(two_months, change):
    two_months.build("weather")
    with pytest.raises(WildfireError, match="Restore the settings"):
        two_months.configure(**change).build("weather")


def write_stations(project, stations, hours=None):
    hours = pd.date_range("2020-01-01", "2020-01-03", freq="h") if hours is None else hours
    shared = {"dewpoint_c": 0.0, "precipitation_mm": 0.5, "wind_speed_ms": 2.0, "wind_from_deg": 270.0}
    rows = pd.concat(pd.DataFrame({"time": hours, **shared, **station}) for station in stations)
    (project.folder / "weather").mkdir(exist_ok=True)
    rows.reset_index(drop=True).to_csv(project.folder / "weather/stations.csv", index=False)


def test_stations_are_corrected_for_height_and_limited_in_reach(project):
    weather = {"provider": "stations", "files": "weather/*", "max_distance_km": 50}
    project.configure({"weather": weather, "terrain": {"provider": "raster", "files": "h.tif"}}, end=date(2020, 1, 2))
    project.write_raster("h.tif", lambda lat, lon: 1200)
    write_stations(project, [{"latitude": 38.3, "longitude": 20.0, "elevation_m": 200, "temperature_c": 20}])
    project.build("weather")
    day = open_cube(NAME, project.config, "weather").isel(time=1).sel(lat=38.3)
    assert day[["t2m_mean", "precip", "u10_mean"]].sel(lon=20.3).to_dataarray().values == pytest.approx([13.5, 12, 2])
    assert day.t2m_mean.sel(lon=20.7).isnull()


def test_a_station_with_a_missing_hour_sits_out_that_day(project):
    project.configure({"weather": {"provider": "stations", "files": "weather/*"}}, end=date(2020, 1, 2))
    faulty = np.where(np.arange(49) == 30, -9999, 30)
    stations = [{"longitude": 20.0, "temperature_c": 10}, {"longitude": 20.8, "temperature_c": faulty}]
    write_stations(project, [{"latitude": 38.3, **station} for station in stations])
    project.build("weather")
    middle = open_cube(NAME, project.config, "weather").t2m_mean.sel(lat=38.3, lon=20.4)
    assert middle.values == pytest.approx([20, 10], abs=0.01)


def test_daily_station_rows_are_refused(project):
    project.configure({"weather": {"provider": "stations", "files": "weather/*"}})
    station = {"latitude": 38.3, "longitude": 20.0, "temperature_c": 20}
    write_stations(project, [station], pd.date_range("2020-01-01", periods=9))
    with pytest.raises(WildfireError, match=r"stations\.csv.*24 hours apart"):
        project.build("weather")
