"""Writers of provider-format files, for the demo, the tests and the benchmarks."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import xarray as xr
from affine import Affine
from odc.geo.geobox import GeoBox
from pyhdf.SD import SD, SDC

from wildfire_pipeline.region import EARTH_RADIUS_M, Bounds, is_geographic
from wildfire_pipeline.sources.modis_files import SINUSOIDAL

NOTICE = "Simulated data"
ERA5_UNITS = {
    **dict.fromkeys(["t2m", "d2m", "skt"], "K"),
    **dict.fromkeys(["u10", "v10"], "m s**-1"),
    **{"tp": "m", "sde": "m", "ssrd": "J m**-2", "swvl1": "m**3 m**-3"},
}
MODIS_TILE_METRES = 1111950.51977
HDF_TYPES = {"int16": SDC.INT16, "int8": SDC.INT8, "uint8": SDC.UINT8}


def running_totals(hourly: np.ndarray, times: pd.DatetimeIndex) -> np.ndarray:
    """Hourly amounts as ERA5-Land sums them: from 00 UTC, whose own stamp holds the whole day before."""
    totals = hourly.copy()
    for position in np.flatnonzero(times.hour[1:] != 1) + 1:
        totals[position] += totals[position - 1]
    return totals


def write_era5(
    path: Path,
    times: pd.DatetimeIndex,
    latitude: np.ndarray,
    longitude: np.ndarray,
    fields: Mapping[str, np.ndarray],
    version: str = "0001",
    compress: bool = False,
) -> Path:
    """The Climate Data Store's current NetCDF layout, with `fields` in ECMWF's names and units."""
    dims = ("valid_time", "latitude", "longitude")
    dataset = xr.Dataset(
        {name: (dims, np.asarray(values, np.float32), {"units": ERA5_UNITS[name]}) for name, values in fields.items()},
        {**dict(zip(dims, (times, latitude, longitude), strict=True)), "number": 0},
        {"title": NOTICE},
    ).assign_coords(expver=("valid_time", np.full(len(times), version, object)))
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.to_netcdf(path, encoding={name: {"zlib": compress, "complevel": 1} for name in fields})
    return path


def write_geotiff(path: Path, values: np.ndarray, box: GeoBox, nodata: float | None = None) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    layout = {"width": box.width, "height": box.height, "transform": box.affine, "crs": str(box.crs), "count": 1}
    with rasterio.open(path, "w", "GTiff", dtype=values.dtype, nodata=nodata, compress="deflate", **layout) as file:
        file.write(values, 1)
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION=NOTICE)
    return path


def dem_tile(west: int, south: int) -> tuple[str, GeoBox]:
    """The name and grid of a GLO-90 tile below 50°, whose pixels are centred on whole degrees."""
    corner = f"{'NS'[south < 0]}{abs(south):02d}_00_{'EW'[west < 0]}{abs(west):03d}_00"
    step = 1 / 1200
    grid = Affine(step, 0, west - step / 2, 0, -step, south + 1 + step / 2)
    return f"Copernicus_DSM_COG_30_{corner}_DEM.tif", GeoBox((1200, 1200), grid, 4326)


def modis_tiles(bounds: Bounds, whole: bool = False) -> dict[str, GeoBox]:
    """The 500 m tiles under a box; unless `whole`, each is cut down to the box."""
    west, south, east, north = np.radians(bounds)
    eastings = EARTH_RADIUS_M * np.outer([west, east], np.cos([south, north, np.clip(0, south, north)]))
    step = MODIS_TILE_METRES / 2400
    world = GeoBox((43200, 86400), Affine(step, 0, -43200 * step, 0, -step, 21600 * step), SINUSOIDAL)
    left, top = map(int, ~world.affine @ (eastings.min(), EARTH_RADIUS_M * north))
    right, bottom = (int(edge) + 1 for edge in ~world.affine @ (eastings.max(), EARTH_RADIUS_M * south))

    def span(tile: int, first: int, last: int) -> slice:
        start, stop = tile * 2400, (tile + 1) * 2400
        return slice(start, stop) if whole else slice(max(start, first), min(stop, last))

    return {
        f"h{h:02d}v{v:02d}": world[span(v, top, bottom), span(h, left, right)]
        for v in range(top // 2400, (bottom - 1) // 2400 + 1)
        for h in range(left // 2400, (right - 1) // 2400 + 1)
    }


def centres(box: GeoBox) -> tuple[np.ndarray, np.ndarray]:
    """The latitude and longitude of each pixel of a geographic or sinusoidal grid."""
    y, x = np.meshgrid(*(axis.values for axis in box.coordinates.values()), indexing="ij")
    if is_geographic(box):
        return y, x
    return np.degrees(y / EARTH_RADIUS_M), np.degrees(x / EARTH_RADIUS_M / np.cos(y / EARTH_RADIUS_M))


def write_modis(
    folder: Path, product: str, start: date, tile: str, box: GeoBox, layers: Mapping[str, np.ndarray]
) -> Path:
    """An HDF4 granule of raw integer layers."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{product}.A{start:%Y%j}.{tile}.061.{start.year + 1}001000000.hdf"
    left, bottom, right, top = box.boundingbox
    file = SD(str(path), SDC.WRITE | SDC.CREATE | SDC.TRUNC)
    file.attr("title").set(SDC.CHAR, NOTICE)
    file.attr("StructMetadata.0").set(
        SDC.CHAR,
        f"GROUP=GridStructure\n\tXDim={box.width}\n\tYDim={box.height}\n\tUpperLeftPointMtrs=({left:f},{top:f})\n"
        f"\tLowerRightMtrs=({right:f},{bottom:f})\n\tProjection=GCTP_SNSOID\nEND_GROUP=GridStructure\n",
    )
    for name, values in layers.items():
        layer = file.create(name, HDF_TYPES[values.dtype.name], values.shape)
        layer.setcompress(SDC.COMP_DEFLATE, 1)
        layer[:] = values
        layer.endaccess()
    file.end()
    return path


def write_firms(path: Path, points: pd.DataFrame) -> Path:
    """A NOAA-20 archive file. `points` has `time` (UTC), `latitude`, `longitude` and any columns to override."""
    rows = pd.DataFrame(
        {
            "latitude": points["latitude"].round(5),
            "longitude": points["longitude"].round(5),
            **{"bright_ti4": 335.0, "scan": 0.45, "track": 0.4},
            "acq_date": points["time"].dt.strftime("%Y-%m-%d"),
            "acq_time": points["time"].dt.strftime("%H%M"),
            **{"satellite": "N20", "instrument": "VIIRS", "confidence": "n", "version": "simulated"},
            **{"bright_ti5": 298.0, "frp": 5.0, "daynight": "D", "type": 0},
        }
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    rows.assign(**points.drop(columns=["time", "latitude", "longitude"])).to_csv(path, index=False)
    return path
