"""IMDAA weather and FSI fire points, as users export them. No genuine file was at hand: these follow the layouts."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from wildfire_pipeline.cube.fires import kept_detections
from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.sources.inspection import inspect_file

BOX = [85.0, 21.0, 85.4, 21.4]
DAYS = {"bbox": BOX, "start": date(2020, 3, 2), "end": date(2020, 3, 3), "utc_offset": 6}
CURRENT = """\ufeffFire_Date,Fire_Time,Source_Type,Lat,Lon,Division,Range,Beat,Compartment_No
2020-03-03,01:40:00,SNPP,21.1,85.1,KEONJHAR,A,North,1
2020-03-03,01:40:00,SNPP,21.1,85.1,KEONJHAR,A,South,2
2020-03-03,23:20:00,MODIS,21.3,85.3,KEONJHAR,B,East,7
"""
ARCHIVE = "Date,Sensor,Lon,Lat,State,Year,ACQTIME\n02-03-2020,SNPP,85.2,21.2,Odisha,2020,13:30:00\n"


def write_imdaa(project, code, value, units, name=None, axes=("latitude", "longitude"), every="h"):
    times = pd.date_range("2020-03-01", "2020-03-05", freq=every)
    latitude, longitude = np.arange(20.4, 22, 0.12), np.arange(84.4, 86, 0.12)
    values = np.broadcast_to(value(latitude[:, None]), (len(times), len(latitude), len(longitude)))
    field = xr.DataArray(values, dict(zip(("time", *axes), (times, latitude, longitude), strict=True)))
    path = project.folder / "weather" / f"ncum_imdaa_reanl_HR_{code}_2020030100-2020030500.nc"
    path.parent.mkdir(exist_ok=True)
    field.assign_attrs(units=units).rename(name or code.replace("-", "_")).to_netcdf(path)
    return path


def test_imdaa_becomes_daily_weather(project):
    project.configure({"weather": {"provider": "imdaa", "files": "weather/*"}}, **DAYS)
    path = write_imdaa(project, "TMP-2m", lambda lat: 303.15 + lat - 21, "K")
    write_imdaa(project, "RH-2m", lambda lat: 50.0, "%")
    write_imdaa(project, "APCP-sfc", lambda lat: 0.5, "kg/m^2")
    write_imdaa(project, "UGRD-10m", lambda lat: 3.0, "m/s", "u", ("lat", "lon"))
    write_imdaa(project, "VGRD-10m", lambda lat: 4.0, "m s-1", "v", ("lat", "lon"))
    project.build("weather")
    found = project.cube["weather"].read(["t2m_mean", "d2m_mean", "precip", "wind_max"], [date(2020, 3, 2)])
    np.testing.assert_allclose(found["t2m_mean"][0, :, 0], [30.4, 30.3, 30.2, 30.1, 30], atol=0.01)
    assert found["d2m_mean"][0, -1, 0] == pytest.approx(18.44, abs=0.03)
    assert (found["precip"].mean(), found["wind_max"].mean()) == (12, 5)
    assert inspect_file(path)[0] == "imdaa"


@pytest.mark.parametrize(("units", "every", "words"), [("degC", "h", "degC"), ("K", "D", "daily"), ("K", "3h", "hour")])
def test_other_imdaa_files_are_refused(project, units, every, words):
    with pytest.raises(WildfireError, match=words):
        inspect_file(write_imdaa(project, "TMP-2m", lambda lat: 300.0, units, every=every))


def test_both_fsi_exports_are_in_indian_time(project):
    (project.folder / "fires").mkdir()
    (project.folder / "fires/current.csv").write_text(CURRENT)
    (project.folder / "fires/archive.csv").write_text(ARCHIVE)
    (project.folder / "fires/off_season.csv").write_text(CURRENT.splitlines()[0])
    source = {"provider": "fsi", "files": "fires/*"}
    with pytest.raises(WildfireError, match="date_format"):
        project.configure({"fires": source}, **DAYS).build("fires")
    project.configure({"fires": source | {"date_format": "%d-%m-%Y"}}).build("fires")
    times = [kept_detections(project.cube["fires"], date(2020, 3, day))["time"] for day in (2, 3)]
    assert [[f"{time:%d %H:%M}" for time in day] for day in times] == [["02 08:00"], ["02 20:10", "03 17:50"]]
    assert inspect_file(project.folder / "fires/current.csv")[0] == "fsi"


def test_a_provider_that_cannot_be_downloaded_asks_for_files(project):
    with pytest.raises(WildfireError, match="cannot be downloaded"):
        project.configure({"fires": "fsi"}).build("fires")
