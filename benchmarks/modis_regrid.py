"""A composite's NDVI and EVI onto the pixel grid, against pyhdf, rioxarray's merge and reproject_match."""

import re
from pathlib import Path

import numpy as np
import xarray as xr
from odc.geo.xr import xr_zeros
from pyhdf.SD import SD
from rasterio.enums import Resampling
from rasterio.transform import from_bounds
from rioxarray.merge import merge_arrays

from benchmarks.amur import empty_amur
from benchmarks.measure import compare, timed
from wildfire_pipeline.cube.layers import LayerBuilder
from wildfire_pipeline.sources.modis_files import SINUSOIDAL


def usual_recipe(paths: list[Path], template: xr.DataArray) -> dict[str, np.ndarray]:
    tiles: dict[str, list[xr.DataArray]] = {"ndvi": [], "evi": []}
    for path in paths:
        file = SD(str(path))
        corners = re.findall(r"Mtrs=\((.*),(.*)\)", file.attributes()["StructMetadata.0"])
        (left, top), (right, bottom) = np.array(corners, float)
        grid = from_bounds(left, bottom, right, top, 2400, 2400)
        axes = {"y": top + (np.arange(2400) + 0.5) * grid.e, "x": left + (np.arange(2400) + 0.5) * grid.a}
        clear = file.select("500m 16 days pixel reliability")[:] < 3
        for name, found in tiles.items():
            raw = file.select(f"500m 16 days {name.upper()}")[:]
            values = np.where(clear & (raw >= -2000), raw * np.float32(1e-4), np.float32("nan"))
            found.append(xr.DataArray(values, axes).rio.write_crs(SINUSOIDAL).rio.write_nodata(np.nan))
        file.end()
    return {
        name: merge_arrays(found).rio.reproject_match(template, resampling=Resampling.bilinear).values
        for name, found in tiles.items()
    }


def run(workspace: Path) -> dict[str, dict]:
    region = empty_amur(workspace, "modis")
    builder, template = LayerBuilder(region, "vegetation"), xr_zeros(region.grid("pixel"), "float32")
    days = builder.all_days
    builder.regrid(days[0])  # Compiles the kernel.
    ours, found = timed(lambda: [builder.regrid(day) for day in days])
    baseline, expected = timed(lambda: [usual_recipe(builder.files[day], template) for day in days])
    for mine, theirs in zip(found, expected, strict=True):
        for name, values in theirs.items():
            # The kernels differ, so they smooth the pixel noise (0.01) differently.
            assert np.nanmean(np.abs(mine[name] - values)) < 0.005, name
            assert (np.isnan(mine[name]) != np.isnan(values)).mean() < 0.01, name
    unit = f"s for {len(days)} composites of {len(builder.files[days[0]])} tiles"
    return {"modis_regrid": compare(ours, baseline, unit)}
