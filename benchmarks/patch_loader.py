"""Batches of patches from the native grids, against cutting each from dense files, one memory-mapped file a day."""

import time
from collections.abc import Callable
from datetime import date
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset, default_collate

from benchmarks.amur import FIRST, LAST, built_amur
from benchmarks.measure import compare
from wildfire_pipeline import open_cube
from wildfire_pipeline.cube.asof import WEATHER_MEMORY_DAYS, AsOf
from wildfire_pipeline.cube.grids import nodes_to_pixels
from wildfire_pipeline.cube.layout import Cube
from wildfire_pipeline.danger.nesterov import nesterov
from wildfire_pipeline.days import DAY, day_range
from wildfire_pipeline.models.regnetx import RegNetX
from wildfire_pipeline.product_settings import NetworkSettings, TensorSettings
from wildfire_pipeline.region import Region
from wildfire_pipeline.samples.features import STUDY_WEATHER
from wildfire_pipeline.samples.patches import Layout, PatchDataset
from wildfire_pipeline.samples.rows import Samples
from wildfire_pipeline.samples.tensors import write_run

SETTINGS, BATCH = TensorSettings(), NetworkSettings().batch_size
SIZE, HISTORY = SETTINGS.patch_size, SETTINGS.history_days
# A dense day is 93 MB, so the samples come from a few days. Both sides read from the page cache.
DAYS = day_range(max(LAST - 3 * DAY, FIRST), LAST)
BATCHES, ROUNDS = 12, 5


def write_dense(region: Region, layout: Layout, folder: Path) -> None:
    cube, days = open_cube(region.name, region.config), day_range(DAYS[0] - (HISTORY - 1) * DAY, DAYS[-1])
    view = AsOf(Cube(region), days, region.mask("cell"))
    drying = [view.weather_nodes(name, WEATHER_MEMORY_DAYS) for name in ("t2m_max", "d2m_mean", "precip")]
    folder.mkdir()
    for day, index in zip(days, drying[0].map(nesterov, *drying[1:]).lag(1), strict=True):
        weather = cube[list(STUDY_WEATHER)].sel(time=str(day - DAY)).to_dataarray().values
        np.save(folder / f"{day - DAY}.npy", np.concatenate([weather, nodes_to_pixels(index)[None]]))
    np.save(folder / "layers.npy", cube[[*layout.static.names, "land_cover"]].sel(time=str(LAST)).to_dataarray().values)


class UsualPatches(Dataset):
    def __init__(self, folder: Path, places: np.ndarray, layout: Layout, keep_open: bool) -> None:
        self.folder, self.places = folder, places
        self.scalings = [scaling.coefficients()[..., None, None] for scaling in (layout.static, layout.dynamic)]
        self.files = {path.stem: np.load(path, mmap_mode="r") for path in folder.iterdir()} if keep_open else None

    def _cut(self, name: object, row: int, column: int) -> np.ndarray:
        dense = self.files[str(name)] if self.files else np.load(self.folder / f"{name}.npy", mmap_mode="r")
        return np.array(dense[:, row * SIZE : (row + 1) * SIZE, column * SIZE : (column + 1) * SIZE])

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        day, row, column = self.places[index]
        layers = self._cut("layers", row, column)
        weather = np.stack([self._cut(date.fromordinal(day - lag), row, column) for lag in range(HISTORY, 0, -1)])
        static, dynamic = (
            np.where(np.isnan(values), unknown, np.clip((values - low) * factor, 0, 1))
            for values, (low, factor, unknown) in zip((layers[:-1], weather), self.scalings, strict=True)
        )
        classes = layers[-1] == np.arange(1, 18)[:, None, None]
        return torch.from_numpy(np.concatenate([static, classes], dtype=np.float32)), torch.from_numpy(dynamic)


def seconds_each(works: dict[str, Callable[[np.ndarray], object]], batches: np.ndarray) -> dict[str, float]:
    """The best of some rounds, which take turns so that a busy machine slows all alike."""
    best = dict.fromkeys(works, np.inf)
    for _ in range(ROUNDS):
        for name, work in works.items():
            start = time.process_time()
            for rows in batches:
                work(rows)
            best[name] = min(best[name], (time.process_time() - start) / batches.size)
    return best


def run(workspace: Path) -> dict[str, dict]:
    region, rng, count = built_amur(workspace), np.random.default_rng(0), BATCH * BATCHES
    write_run(Cube(region), DAYS, SETTINGS, workspace / "tensors")
    cells = rng.integers(tuple(region.grid("cell").shape), size=(count, 2))
    places = np.column_stack([rng.choice([day.toordinal() for day in DAYS], count), cells])
    samples = Samples({}, places, rng.integers(2, size=count), np.ones(count), [workspace / "tensors"])
    layout, batches = Layout.fit(samples, SETTINGS), np.arange(count).reshape(BATCHES, BATCH)
    write_dense(region, layout, workspace / "dense-days")
    usual, held_open = (UsualPatches(workspace / "dense-days", places, layout, keep) for keep in (False, True))
    ours, network = PatchDataset(samples, layout), RegNetX(layout.model_dump_json(), 0.1, "cpu")
    batch, expected = ours[batches[0]], default_collate([usual[row] for row in batches[0]])
    torch.testing.assert_close(batch.static, expected[0], atol=2e-3, rtol=0)
    # We clip to the quantiles at the nodes and the baseline at the pixels, so they differ around an outlier.
    assert ((batch.dynamic - expected[1]).abs() > 1e-3).float().mean() < 0.01
    optimizer = torch.optim.AdamW(network.module.train().parameters(), fused=True)

    def step(rows: np.ndarray) -> None:
        optimizer.zero_grad()
        network.loss(batch).backward()
        optimizer.step()

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    works = {
        "ours": ours.__getitem__,
        "usual": lambda rows: default_collate([usual[row] for row in rows]),
        "held_open": lambda rows: default_collate([held_open[row] for row in rows]),
        "step": step,
    }
    seconds = {name: 1e6 * each for name, each in seconds_each(works, batches).items()}
    torch.set_num_threads(threads)
    details = {
        "ratio_to_files_held_open": seconds["held_open"] / seconds["ours"],
        "share_of_training_step": seconds["ours"] / seconds["step"],
    }
    return {"patch_loader": compare(seconds["ours"], seconds["usual"], "s a million patches, on one core") | details}
