"""Hourly ERA5-Land into Zarr, against xarray's resample and rioxarray's warp."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import rioxarray  # noqa: F401
import xarray as xr
from rasterio.enums import Resampling

from benchmarks.amur import UTC_OFFSET, amur_files, empty_amur
from benchmarks.measure import compare, folder_bytes, timed
from wildfire_pipeline.cube.builders import build_source
from wildfire_pipeline.cube.export import COMPRESSOR, export_cube
from wildfire_pipeline.cube.layout import Cube
from wildfire_pipeline.days import day_range
from wildfire_pipeline.region import Region
from wildfire_pipeline.variables import VARIABLES

DAYS = day_range(date(2022, 5, 3), date(2022, 5, 12))


def usual_daily(path: Path) -> xr.Dataset:
    hourly = xr.open_dataset(path).drop_vars(["expver", "number"]).rename(valid_time="time")
    hourly = hourly.sel(time=slice(pd.Timestamp(DAYS[0]) - pd.Timedelta("1D"), str(DAYS[-1]))).load()
    rain = (1000 * hourly.tp.where(hourly.time.dt.hour == 1, hourly.tp - hourly.tp.shift(time=1))).clip(0)
    t2m, d2m = hourly.t2m - 273.15, hourly.d2m - 273.15
    rh = (100 * np.exp(17.27 * d2m / (d2m + 237.3) - 17.27 * t2m / (t2m + 237.3))).clip(0, 100)
    wind = np.hypot(hourly.u10, hourly.v10)
    instant = xr.Dataset({"t2m": t2m, "d2m": d2m, "rh": rh, "wind": wind, "u10": hourly.u10, "v10": hourly.v10})

    def by_day(values: xr.DataArray, later_hours: int):
        return values.assign_coords(time=values.time + pd.Timedelta(hours=UTC_OFFSET + later_hours)).resample(time="1D")

    daily = {"precip": by_day(rain, -1).sum(), "precip_to_noon": by_day(rain, 11).sum()}
    daily["rain_hours_to_noon"] = by_day((rain >= 0.2499).astype("f4"), 11).sum()
    for name, values in instant.items():
        daily |= {f"{name}_{how}": getattr(by_day(values, 0), how)() for how in ("mean", "min", "max")}
    for name in ("t2m", "rh"):
        daily |= {f"{name}_{how}_to_noon": getattr(by_day(instant[name], 11), how)() for how in ("min", "max")}
    for name, values in {"t2m": t2m, "rh": rh, "wind": wind, "precip": rain}.items():
        daily[f"{name}_noon"] = by_day(values[values.time.dt.hour == 12 - UTC_OFFSET], 0).first()
    return xr.Dataset({name: values.sel(time=pd.to_datetime(DAYS)) for name, values in daily.items()})


def usual_recipe(path: Path, region: Region, out: Path) -> None:
    daily, grid = usual_daily(path).rio.write_crs(4326), region.grid("pixel")
    for position in range(len(DAYS)):
        dense = daily.isel(time=[position]).rio.reproject(
            4326, shape=tuple(grid.shape), transform=grid.affine, resampling=Resampling.bilinear
        )
        for values in dense.data_vars.values():
            values.attrs = {}
        if position:
            dense.to_zarr(out, append_dim="time", consolidated=False)
        else:
            encoding = {name: {"compressors": [COMPRESSOR], "chunks": (1, *grid.shape)} for name in dense}
            dense.to_zarr(out, encoding=encoding, consolidated=False)


def run(workspace: Path) -> dict[str, dict]:
    build_source(empty_amur(workspace, "warm-up"), "weather", DAYS[:1])  # Compiles the kernels.
    region, usual, ours = empty_amur(workspace, "weather"), workspace / "usual.zarr", workspace / "ours.zarr"
    backfill, _ = timed(lambda: build_source(region, "weather", DAYS).raise_problems())
    names = Cube(region)["weather"].variables()
    export, _ = timed(lambda: export_cube(region, DAYS[0], DAYS[-1], ours, names))
    baseline, _ = timed(lambda: usual_recipe(amur_files(workspace) / "era5" / "2022-05.nc", region, usual))

    expected, found = xr.open_zarr(usual, consolidated=False), xr.open_zarr(ours)
    assert set(expected.data_vars) - {"spatial_ref"} == set(names)
    for name in names:
        for day in (0, -1):
            assert np.abs(found[name][day].values - expected[name][day].values).max() <= VARIABLES[name].precision, name
    unit = f"s for {len(DAYS)} days of {len(names)} variables"
    return {
        "weather_backfill": compare(backfill, baseline, unit),
        "weather_bytes": compare(folder_bytes(region.store.path("cubes")), folder_bytes(usual), "bytes"),
        "dense_export": compare(backfill + export, baseline, unit),
    }
