"""A dense copy of a cube on the pixel grid, as Zarr or NetCDF."""

import shutil
import tempfile
import warnings
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import xarray as xr
from dask.callbacks import Callback
from zarr.codecs import BloscCodec

from wildfire_pipeline.cube.dataset import open_cube
from wildfire_pipeline.days import day_range, describe_days
from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.region import Region
from wildfire_pipeline.work import WORKERS, Progress, log

COMPRESSOR = BloscCodec(cname="lz4", clevel=5, shuffle="shuffle")
# Interpolated fields compress poorly, so an export is refused only where even this share would not fit.
LEAST_COMPRESSED_SHARE = 0.3


def export_cube(region: Region, first: date, last: date, out: Path, variables: Sequence[str] = ()) -> xr.Dataset:
    if out.suffix.lower() not in (".zarr", ".nc"):
        raise WildfireError(f"{out} must end in .zarr or .nc, to say which format to write.")
    if out.exists():
        raise WildfireError(f"{out} already exists. Delete it or choose another name.")
    cube = open_cube(region.name, region.config)
    if unknown := set(variables) - set(cube.data_vars):
        raise WildfireError(f"The cube has no {min(unknown)}. Choose from {', '.join(map(str, cube.data_vars))}.")
    dense = cube.sel(time=slice(str(first), str(last)))
    if not dense.sizes["time"]:
        built = describe_days(cube.indexes["time"].date)
        raise WildfireError(f"No day from {first} to {last} is built. {region.name} has {built}.")
    if missing := set(day_range(first, last)) - set(dense.indexes["time"].date):
        log.warning("Not built, so left out: %s", describe_days(missing))
    dense = dense[list(variables)] if variables else dense
    out.parent.mkdir(parents=True, exist_ok=True)
    if dense.nbytes * LEAST_COMPRESSED_SHARE > shutil.disk_usage(out.parent).free:
        raise WildfireError(
            f"These days are {dense.nbytes / 1e9:.0f} GB before compression, more than fits in {out.parent}. "
            "Export fewer days, or choose some with --variable."
        )
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as folder:
        draft = Path(folder) / out.name
        with _Reporter():
            _write(dense, draft).compute(scheduler="threads", num_workers=WORKERS)
        draft.rename(out)
    return dense


def _write(dense: xr.Dataset, path: Path) -> Any:
    dense = dense.chunk(time=1) if "time" in dense.dims else dense
    if path.suffix.lower() == ".nc":
        encoding = {
            name: {"zlib": True, "complevel": 1, "chunksizes": values.data.chunksize}
            for name, values in dense.data_vars.items()
        }
        return dense.to_netcdf(path, encoding=encoding, compute=False)
    with warnings.catch_warnings(action="ignore"):  # Consolidated metadata is an extension in Zarr v3.
        encoding = {name: {"compressors": [COMPRESSOR]} for name in dense.data_vars}
        # Spares Zarr a search of every chunk for values that are not fill.
        return dense.to_zarr(path, encoding=encoding, write_empty_chunks=True, compute=False)


class _Reporter(Callback):
    def _start_state(self, graph: Any, state: dict[str, Any]) -> None:
        self.progress = Progress("export", len(state["ready"]) + len(state["waiting"]))

    def _posttask(self, *details: Any) -> None:
        self.progress.advance()
