"""What every provider module gives.

All have `survey(path, source)`. Weather providers add `read_daily`, fire providers `read_points`,
and layer providers `read_tiles`.
"""

import glob
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import numpy as np
from odc.geo.geobox import GeoBox
from pydantic import BaseModel

from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.region import Bounds

Paths = str | Path | Iterable[str | Path]

SIDECARS = {".xml", ".idx", ".ovr", ".tfw", ".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".part"}
# The netCDF and HDF libraries crash when two threads enter them.
HDF_LOCK = threading.RLock()


class Survey(BaseModel):
    """What one file holds."""

    kind: str
    variables: list[str]
    bounds: Bounds | None = None
    first: datetime | None = None
    last: datetime | None = None
    # For layers: the day from which each one in the file was known.
    known_from: list[date] = []
    # Files with the same identity are versions of one thing.
    identity: str | None = None
    details: dict[str, bool | int | float | str] = {}


@dataclass(frozen=True)
class Tile:
    """One variable of a layer on its file's own grid, geographic or sinusoidal."""

    variable: str
    values: np.ndarray
    box: GeoBox
    # Files of neighbouring countries each hold their own part of the people in a border pixel.
    additive: bool = False


def find_files(paths: Paths, folder: Path = Path()) -> list[Path]:
    """Expand paths, folders and glob patterns, leaving out the sidecar files that they pick up."""
    found: list[Path] = []
    for given in [paths] if isinstance(paths, str | Path) else paths:
        pattern = Path(given).expanduser()
        if (folder / pattern).is_file():
            found.append(folder / pattern)
            continue
        wanted = f"{glob.escape(str(pattern))}/**" if (folder / pattern).is_dir() else str(pattern)
        matches = [folder / match for match in sorted(glob.glob(wanted, root_dir=folder, recursive=True))]  # noqa: PTH207
        matches = [path for path in matches if path.is_file() and not _is_sidecar(path)]
        if not matches:
            raise WildfireError(f"No file matches {folder / pattern}. Correct the path or put the files there.")
        found += matches
    if not found:
        raise WildfireError("No files were given.")
    return list(dict.fromkeys(found))


def _is_sidecar(path: Path) -> bool:
    return path.suffix.lower() in SIDECARS or path.name.startswith("~$")


def first_bytes(path: Path, count: int = 8) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


def point_bounds(latitude: np.ndarray, longitude: np.ndarray) -> Bounds:
    return float(longitude.min()), float(latitude.min()), float(longitude.max()), float(latitude.max())


def wrap_longitude(longitude: np.ndarray) -> np.ndarray:
    return np.where(longitude > 180, longitude - 360, longitude)
