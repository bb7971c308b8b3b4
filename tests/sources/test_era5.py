import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.projects import by_hour
from wildfire_pipeline import WildfireError, read_weather


@pytest.fixture
def genuine(data):
    return data / "providers" / "era5_land"


def at_one_node(weather):
    return weather.isel(lat=0, lon=0).to_dataframe()


def test_running_rain_of_a_genuine_month(genuine):
    rain = read_weather(genuine / "ERA5L_2020_01.nc").precip.sel(lat=44.5, lon=19.5)
    assert rain.sum() == pytest.approx(26.37, abs=0.01)
    assert rain.sel(time="2020-01-29") == pytest.approx(7.352, abs=0.001)
    assert np.isnan(rain.sel(time="2020-01-31"))


def test_grib_equals_netcdf(genuine):
    grib, netcdf = (read_weather(genuine / f"ERA5L_2020_01.{kind}", utc_offset=1) for kind in ("zip", "nc"))
    xr.testing.assert_allclose(grib.precip, netcdf.precip, atol=1e-3)
    assert (grib.t2m_min <= grib.t2m_mean).sum() == 30 * 11 * 14


def test_legacy_file_with_unsorted_hours_and_two_versions(genuine):
    rain = at_one_node(read_weather(genuine / "ERA5land_hr_Nouragues_2022.nc")).precip.dropna()
    assert list(rain.index) == list(pd.date_range("2022-01-01", periods=12, freq="MS"))
    assert rain.iloc[0] == pytest.approx(6.45796, abs=1e-4)


def test_split_request_is_joined_across_longitude_conventions(genuine):
    weather = read_weather(genuine / "split_2025-10-17")
    assert weather.sizes["lon"] == 11
    assert {"soil_moisture_mean", "t2m_mean", "snow_cover_noon"} <= set(weather)


def test_plain_era5_rain_is_not_differenced(data):
    path = data / "providers/era5_single_levels/telangana_test_data.nc"
    # At UTC+1 the file's first stamp opens a day; its last 24 lack one hour of a whole day.
    rain = read_weather(path, utc_offset=1).precip.sel(lat=20, lon=77)
    assert rain.count() == 7
    assert rain.sum() == pytest.approx(32.48, abs=0.01)


def test_four_hours_a_day_give_no_daily_value(genuine):
    assert read_weather(genuine / "sample_202503.grib").t2m_mean.count() == 0


@pytest.mark.parametrize(
    ("name", "kind"), [("ERA5land_mth_*.nc", "monthly means"), ("era5-land-daily-mean-*.nc", "daily statistics")]
)
def test_statistics_are_refused_by_name(genuine, name, kind):
    with pytest.raises(WildfireError, match=kind):
        read_weather(genuine / name)


@pytest.mark.parametrize("name", ["ERA5land_hr_Nouragues_2022.nc", "ERA5L_2020_01.nc", "sample_202503.grib"])
def test_truncated_file_is_named(genuine, tmp_path, name):
    (tmp_path / name).write_bytes((genuine / name).read_bytes()[:-700])
    with pytest.raises(WildfireError, match=name):
        read_weather(tmp_path / name)


@pytest.mark.parametrize("utc_offset", [-11, 0, 5, 14])
@pytest.mark.parametrize(("step", "running"), [(0.1, True), (0.25, True), (0.25, False)])
def test_steady_rain_across_a_month_end(project, utc_offset, step, running):
    spans = [("2020-01-28", "2020-01-31 23:00"), ("2020-02-01", "2020-02-04")]
    paths = [project.write_weather(*span, tp=0.001, step=step, running=running) for span in spans]
    days = at_one_node(read_weather(paths, utc_offset)).loc["2020-01-30":"2020-02-02"]
    np.testing.assert_allclose(days[["precip", "precip_to_noon", "rain_hours_to_noon"]], 24, rtol=1e-5)


def test_statistics_follow_the_local_day(project):
    def hours_since_local_new_year(time, lat, lon):
        return 273.15 + by_hour((time - pd.Timestamp("2020-01-01 03:00")) / pd.Timedelta("1h"))

    path = project.write_weather("2020-01-01", "2020-01-03 12:00", t2m=hours_since_local_new_year, ssrd=1.8e6, sde=0.2)
    day = at_one_node(read_weather(path, utc_offset=-3)).loc["2020-01-02"]
    expected = {"t2m_min": 24, "t2m_max": 47, "t2m_mean": 35.5, "t2m_noon": 36, "t2m_min_to_noon": 13}
    expected |= {"wind_mean": 5, "radiation": 43.2, "radiation_noon": 500, "snow_depth_noon": 0.2, "rh_max": 41.15}
    assert day[list(expected)].to_dict() == pytest.approx(expected, rel=1e-3)


def test_a_missing_hour_blanks_its_day_only(project):
    spans = [("2020-01-01", "2020-01-02 09:00"), ("2020-01-02 11:00", "2020-01-04")]
    paths = [project.write_weather(*span, tp=0.001) for span in spans]
    days = at_one_node(read_weather(paths))[:3]
    assert days.precip.isna().tolist() == days.t2m_max.isna().tolist() == [False, True, False]


def test_final_hours_replace_preliminary_ones(project):
    final = project.write_weather("2020-01-01", "2020-01-02", name="a", t2m=283.15)
    preliminary = project.write_weather("2020-01-01", "2020-01-03", name="b", t2m=303.15, version="0005")
    assert at_one_node(read_weather([final, preliminary])).t2m_max[:2].tolist() == pytest.approx([10, 30], abs=1e-3)
