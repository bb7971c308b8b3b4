"""Writes the arrays that occurrence patches are cut from: one folder a year, through the as-of view."""

import shutil
from collections.abc import Iterable
from datetime import date
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from wildfire_pipeline.cube.asof import WEATHER_MEMORY_DAYS, AsOf
from wildfire_pipeline.cube.layout import Cube
from wildfire_pipeline.danger.nesterov import nesterov
from wildfire_pipeline.days import day_range
from wildfire_pipeline.product_settings import TensorSettings
from wildfire_pipeline.region import PIXELS_PER_CELL
from wildfire_pipeline.samples.archive import INDEX, Index
from wildfire_pipeline.samples.features import CONTINUOUS_LAYERS, STUDY_WEATHER, feature_blocks
from wildfire_pipeline.samples.table import SampleTable
from wildfire_pipeline.store import Store, digest
from wildfire_pipeline.work import Progress

CHANNELS = [*STUDY_WEATHER, "nesterov"]
LARGEST_HALF_FLOAT = np.finfo(np.float16).max


def write_run(cube: Cube, days: list[date], settings: TensorSettings, folder: Path) -> None:
    """For an unbroken run of days within a year. Memory holds one layer, or one block of days, at a time."""
    folder.mkdir(parents=True, exist_ok=True)
    region, history = cube.region, settings.history_days
    cells = np.ones(tuple(region.grid("cell").shape), bool)
    index = Index(
        first_day=days[0],
        days=len(days),
        history_days=history,
        patch_size=settings.patch_size,
        cell_pixels=PIXELS_PER_CELL,
        weather=CHANNELS,
        layers={},
    )
    height, width = (side + 2 * index.margin for side in cells.shape)
    shape = len(days) + history - 1, 2 * height + 1, 2 * width + 1, len(CHANNELS)
    weather = open_memmap(folder / "weather.npy", "w+", np.float32, shape)
    for block in feature_blocks(days, cells):
        nodes, start = _weather(AsOf(cube, block, cells), history), (block[0] - days[0]).days
        weather[start : start + len(nodes)] = np.pad(nodes, [(0, 0), *[(2 * index.margin,) * 2] * 2, (0, 0)], "edge")
    weather.flush()
    for name in filter(cube.layer_days, [*CONTINUOUS_LAYERS, "land_cover"]):
        which, fields = AsOf(cube, days, cells).layer_pixels(name)
        stack = int(which.max()) + 1, height * PIXELS_PER_CELL, width * PIXELS_PER_CELL
        layers = open_memmap(folder / f"{name}.npy", "w+", np.float16, stack)
        for position, field in enumerate(fields):
            if field is None:
                layers[position] = np.nan
            else:
                bounded = np.minimum(field, LARGEST_HALF_FLOAT)
                layers[position] = np.pad(bounded, index.margin * PIXELS_PER_CELL, constant_values=np.nan)
        layers.flush()
        index.layers[name] = which.tolist()
    Store(folder).write(INDEX, index.model_dump_json().encode())  # Last, so that a killed write is made again.


def _weather(view: AsOf, history: int) -> np.ndarray:
    drying = {name: view.weather_nodes(name, WEATHER_MEMORY_DAYS) for name in ("t2m_max", "d2m_mean", "precip")}
    series = [drying.get(name) or view.weather_nodes(name, history) for name in STUDY_WEATHER]
    series.append(drying["t2m_max"].map(nesterov, drying["d2m_mean"], drying["precip"]))
    return np.stack([past.recent(history) for past in series], axis=-1)


class Tensors:
    def __init__(self, table: SampleTable) -> None:
        self.table, self.settings = table, table.region.settings.occurrence.tensors
        self.root = table.region.store.path(f"tensors/{table.region.name}/occurrence")

    def _folder(self, year: int) -> Path:
        stamp = digest(self.table.stamp(self.table.days_of(year)), self.settings.patch_size, self.settings.history_days)
        return self.root / f"{year}-{stamp:016x}"

    def folders(self, days: Iterable[date]) -> list[Path]:
        return [self._folder(year) for year in sorted({day.year for day in days})]

    def pending(self) -> list[int]:
        return [year for year in self.table.years if not (self._folder(year) / INDEX).exists()]

    def build(self) -> list[int]:
        region = self.table.region
        with region.store.lock(f"tensors/{region.name}"):
            pending = self.pending()
            progress = Progress(f"{region.name}: tensors", len(pending))
            for year in pending:
                days = self.table.days_of(year)
                write_run(self.table.cube, day_range(days[0], days[-1]), self.settings, self._folder(year))
                progress.advance()
            for folder in set(self.root.glob("*-*")) - set(self.folders(self.table.stamps)):
                shutil.rmtree(folder)
        return pending
