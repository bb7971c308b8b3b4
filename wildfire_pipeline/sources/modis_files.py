"""MODIS containers (HDF4 granules, VIIRS's HDF5 granules and AppEEARS NetCDF), opened as raw integer layers."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import netCDF4
import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox
from pyhdf.SD import SD

from wildfire_pipeline.errors import BadFile, reading
from wildfire_pipeline.region import EARTH_RADIUS_M
from wildfire_pipeline.sources.base import HDF_LOCK, first_bytes

SINUSOIDAL = f"+proj=sinu +lon_0=0 +x_0=0 +y_0=0 +R={EARTH_RADIUS_M} +units=m +no_defs"
HDF4_SIGNATURE = b"\x0e\x03\x13\x01"
HDF5_SIGNATURE = b"\x89HDF"
GRANULE = re.compile(r"((?:M[OYC]D|VNP|VJ[12])\d\d[A-Z]\d\w*)\.A(\d{7})(?:\.(h\d\dv\d\d))?")
PRODUCT = re.compile(r"M[OYC]D\d\d[A-Z]\d[A-Z]*")


@dataclass
class Granule:
    product: str
    tile: str
    # The first day of each period in the file.
    starts: list[date]
    box: GeoBox
    layers: list[str]
    # Takes a layer, a position in `starts`, a slice of rows and a slice of columns.
    read: Callable[[str, int, slice, slice], np.ndarray]


@contextmanager
def open_granule(path: Path) -> Iterator[Granule]:
    with HDF_LOCK, reading(path, "MODIS HDF4, VIIRS HDF5 or AppEEARS NetCDF"):
        if first_bytes(path).startswith(HDF4_SIGNATURE):
            file = SD(str(path))
            try:
                yield _hdf_granule(file, path)
            finally:
                file.end()
        else:
            with netCDF4.Dataset(path) as dataset:
                yield (_viirs_granule if "HDFEOS" in dataset.groups else _appeears_granule)(dataset, path)


def _text_attribute(file: SD, name: str) -> str:
    attribute = file.attr(name)
    attribute.index()
    return str(attribute.get())


def _identify(name: re.Match[str] | None, structure: str, path: Path) -> tuple[str, str, list[date], GeoBox]:
    if not name:
        raise BadFile(path, "its product and date are unknown. Keep the granule's own name (MOD13A1.A2022017…).")
    if "GCTP_SNSOID" not in structure:
        raise BadFile(path, f"{name[1]} is not on the sinusoidal grid. Use a tiled land product.")

    def numbers(key: str) -> list[float]:
        return [float(part) for part in re.findall(rf"\b{key}=\(?([-\d.,e+]+)", structure)[0].split(",")]

    (left, top), (right, bottom) = numbers("UpperLeftPointMtrs"), numbers("LowerRightMtrs")
    height, width = int(numbers("YDim")[0]), int(numbers("XDim")[0])
    grid = Affine((right - left) / width, 0, left, 0, (bottom - top) / height, top)
    start = datetime.strptime(name[2], "%Y%j").date()
    return name[1], name[3] or "", [start], GeoBox((height, width), grid, SINUSOIDAL)


def _hdf_granule(file: SD, path: Path) -> Granule:
    name = GRANULE.search(path.name) or GRANULE.search(_text_attribute(file, "CoreMetadata.0"))
    product, tile, starts, box = _identify(name, _text_attribute(file, "StructMetadata.0"), path)
    height, width = box.shape

    def read(layer: str, position: int, rows: slice, columns: slice) -> np.ndarray:
        # Whole rows are contiguous in the compressed stream, and a window of them is not.
        first, last, _ = rows.indices(height)
        return np.asarray(file.select(layer).get((first, 0), (last - first, width)))[:, columns]

    return Granule(product, tile, starts, box, list(file.datasets()), read)


def _viirs_granule(dataset: netCDF4.Dataset, path: Path) -> Granule:
    dataset.set_auto_maskandscale(False)
    structure = str(dataset["HDFEOS INFORMATION/StructMetadata.0"][...])
    # The grid's name has changed between versions.
    (grid,) = dataset["HDFEOS/GRIDS"].groups.values()
    fields = grid["Data Fields"].variables
    return Granule(
        *_identify(GRANULE.search(path.name), structure, path),
        list(fields),
        lambda layer, position, rows, columns: fields[layer][rows, columns],
    )


def _appeears_granule(dataset: netCDF4.Dataset, path: Path) -> Granule:
    product = PRODUCT.search(f"{getattr(dataset, 'title', '')} {path.name}")
    if not product:
        raise BadFile(path, "it names no MODIS product. Use HDF4 granules, or NetCDF from AppEEARS.")
    dataset.set_auto_maskandscale(False)
    geographic = "lat" in dataset.variables
    y, x = (dataset[name][:] for name in (("lat", "lon") if geographic else ("ydim", "xdim")))
    x_step = (x[-1] - x[0]) / (len(x) - 1)
    y_step = (y[-1] - y[0]) / (len(y) - 1)
    grid = Affine(x_step, 0, x[0] - x_step / 2, 0, y_step, y[0] - y_step / 2)
    time = dataset["time"]
    stamps = netCDF4.num2date(time[:], time.units, getattr(time, "calendar", "standard"))
    return Granule(
        product[0],
        "",
        [date(stamp.year, stamp.month, stamp.day) for stamp in np.asarray(stamps)],
        GeoBox((len(y), len(x)), grid, 4326 if geographic else SINUSOIDAL),
        list(dataset.variables),
        lambda layer, position, rows, columns: dataset[layer][position, rows, columns],
    )
