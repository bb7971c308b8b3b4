"""Any raster that GDAL reads, Copernicus DEM tiles included."""

import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from odc.geo.geobox import GeoBox
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from wildfire_pipeline.config import LayerSource
from wildfire_pipeline.days import DAY, FIRST_DAY
from wildfire_pipeline.errors import BadFile, reading
from wildfire_pipeline.region import CELL_DEGREES, EARTH_RADIUS_M, PIXELS_PER_CELL, Bounds
from wildfire_pipeline.sources.base import Survey, Tile
from wildfire_pipeline.variables import VARIABLES

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
METRES_PER_DEGREE = math.radians(EARTH_RADIUS_M)
# Finer rasters are averaged down to about 90 m as they are read, so that slope means the same for all.
FINEST_DEGREES = 0.00085
PIXELS_PER_STRIP = 4_000_000


@contextmanager
def open_geographic(path: Path, resampling: Resampling = Resampling.nearest) -> Iterator[DatasetReader]:
    """The raster in longitude and latitude, north up."""
    with reading(path, "a raster"), ExitStack() as stack:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            raster = stack.enter_context(rasterio.open(path))
        if raster.count != 1:
            raise BadFile(path, f"it has {raster.count} bands. Save the one that you want as its own file.")
        if raster.crs is None:
            raise BadFile(path, "it has no CRS. Assign one, for example with `gdal_edit -a_srs EPSG:4326`.")
        transform = raster.transform
        if raster.crs.to_epsg() != 4326 or transform.e > 0 or transform.b or transform.d:
            warped = WarpedVRT(raster, crs="EPSG:4326", resampling=resampling, dtype="float32", nodata=np.nan)
            raster = stack.enter_context(warped)
        yield raster


def survey(path: Path, source: LayerSource) -> Survey:
    with open_geographic(path) as raster:
        raster.read(1, window=Window(raster.width - 1, raster.height - 1, 1, 1))  # Fails if the file is cut short.
        west, south, east, north = raster.bounds
        details = {"rows": raster.height, "columns": raster.width, "step_degrees": round(raster.res[1], 7)}
    if west >= 179.9:
        west, east = west - 360, east - 360
    elif east > 181:
        west, east = -180, 180
    is_dem = path.name.startswith("Copernicus_DSM")
    return Survey(
        kind="Copernicus DEM tile" if is_dem else "raster",
        variables=[source.variable] if source.variable else ["elevation"] * is_dem,
        bounds=(west, south, east, north),
        known_from=[_known_from(path, source)],
        identity=f"{_known_from(path, source)} {np.round([west, south, east, north], 2)}",
        details=details,
    )


def _known_from(path: Path, source: LayerSource) -> date:
    """An undated raster has always been known. A dated one is known once its year, month or day is over."""
    if not source.date_format:
        return FIRST_DAY
    try:
        start = datetime.strptime(path.name, source.date_format).date()
    except ValueError as error:
        raise BadFile(path, f'its name does not match date_format = "{source.date_format}".') from error
    if "%d" in source.date_format or "%j" in source.date_format:
        end = start + DAY
    else:
        end = (start + 31 * DAY).replace(day=1) if "%m" in source.date_format else date(start.year + 1, 1, 1)
    return end + (source.delay_days or 0) * DAY


def read_tiles(path: Path, source: LayerSource, known_from: date, bounds: Bounds) -> Iterator[Tile]:
    variable = VARIABLES[str(source.variable)]
    for values, box, own_rows in read_strips(path, bounds, variable.categorical, counts=source.units == "count"):
        if variable.categorical:
            values[values == 0] = np.nan
        if ((values < variable.low) | (values > variable.high)).any():
            raise BadFile(
                path,
                f"it holds values from {np.nanmin(values):g} to {np.nanmax(values):g}, but {variable.name} lies "
                f"between {variable.low:g} and {variable.high:g}. Check its units, scale and nodata value.",
            )
        layers = {variable.name: values} | (slope_and_aspect(values, box) if variable.name == "elevation" else {})
        for name, layer in layers.items():
            yield Tile(name, layer[own_rows], box[own_rows, :])


def read_strips(
    path: Path, bounds: Bounds, categorical: bool = False, counts: bool = False
) -> Iterator[tuple[np.ndarray, GeoBox, slice]]:
    """The part within `bounds`, in strips. Each has a row of its neighbours, and a slice of its own rows."""
    with open_geographic(path, Resampling.nearest if categorical or counts else Resampling.bilinear) as raster:
        original = raster.src_dataset if isinstance(raster, WarpedVRT) else raster
        finest = CELL_DEGREES / PIXELS_PER_CELL if categorical else FINEST_DEGREES
        shrink = 1 if counts else max(1, int(finest / raster.res[1]))
        for turn in (0, -360):
            grid = Affine.translation(turn, 0) @ raster.transform
            left, top = np.floor(~grid @ (bounds[0], bounds[3])).astype(int) - 2 * shrink
            right, bottom = np.ceil(~grid @ (bounds[2], bounds[1])).astype(int) + 2 * shrink
            left, top, right, bottom = max(left, 0), max(top, 0), min(right, raster.width), min(bottom, raster.height)
            if left >= right:
                continue
            strip_rows = shrink * max(8, PIXELS_PER_STRIP * shrink // (right - left))
            for start in range(top, bottom, strip_rows):
                first, last = max(start - shrink, top), min(start + strip_rows + shrink, bottom)
                shape = (math.ceil((last - first) / shrink), math.ceil((right - left) / shrink))
                stored = raster.read(
                    1,
                    window=Window(left, first, right - left, last - first),
                    out_shape=shape,
                    resampling=Resampling.mode if categorical else Resampling.average,
                    masked=True,
                )
                values = stored.astype(np.float32).filled(np.nan) * original.scales[0] + original.offsets[0]
                scale = Affine.scale((right - left) / shape[1], (last - first) / shape[0])
                box = GeoBox(shape, grid @ Affine.translation(left, first) @ scale, 4326)
                if counts:
                    values /= _pixel_km2(original, box)
                yield values, box, slice(int(first < start), shape[0] - int(last > start + strip_rows))


def _pixel_km2(original: DatasetReader, box: GeoBox) -> np.ndarray | float:
    width, height = original.res
    if original.crs.is_projected:
        return float(width * height * original.crs.linear_units_factor[1] ** 2 / 1e6)
    return (width * height * _east_metres(box) * METRES_PER_DEGREE / 1e6).astype(np.float32)


def _east_metres(box: GeoBox) -> np.ndarray:
    """The length of a degree of longitude in each row."""
    latitude = box.affine.f + (np.arange(box.height) + 0.5) * box.affine.e
    return METRES_PER_DEGREE * np.cos(np.radians(latitude))[:, None]


def slope_and_aspect(elevation: np.ndarray, box: GeoBox) -> dict[str, np.ndarray]:
    """Aspect is the direction that a slope faces, as a sine and a cosine; both are 0 on flat ground."""
    if min(elevation.shape) < 2:
        return {}
    down_rows, along_columns = np.gradient(elevation)
    rise_east = along_columns / (box.affine.a * _east_metres(box)).astype(np.float32)
    rise_north = down_rows / np.float32(box.affine.e * METRES_PER_DEGREE)
    steepness = np.sqrt(rise_east**2 + rise_north**2)
    length = np.maximum(steepness, 1e-9)
    return {
        "slope": np.degrees(np.arctan(steepness)),
        "aspect_sin": -rise_east / length,
        "aspect_cos": -rise_north / length,
    }
