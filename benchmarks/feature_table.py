"""The study's feature columns, against cutting and reducing one patch a sample from memory-mapped dense files."""

from datetime import date
from pathlib import Path

import numpy as np

from benchmarks.amur import FIRST, LAST, built_amur
from benchmarks.measure import compare, timed
from wildfire_pipeline import open_cube
from wildfire_pipeline.cube.asof import WEATHER_MEMORY_DAYS, AsOf
from wildfire_pipeline.cube.layout import Cube
from wildfire_pipeline.days import DAY, day_range
from wildfire_pipeline.region import PIXELS_PER_CELL, Region
from wildfire_pipeline.samples.features import STUDY_DAYS, STUDY_WEATHER, study_features

DAYS = day_range(FIRST + STUDY_DAYS * DAY, LAST)
# The baseline's cost is the same for every sample, so it is timed on every cell of the last few days.
BASELINE_DAYS = DAYS[-3:]
LAYERS = ("elevation", "slope", "aspect_sin", "aspect_cos", "ndvi", "evi", "population")


def our_table(region: Region) -> dict[str, np.ndarray]:
    cells = region.mask("cell")
    view = AsOf(Cube(region), DAYS, cells)
    weather = {name: view.weather(name, WEATHER_MEMORY_DAYS) for name in ("t2m_max", "d2m_mean", "precip")}
    shape = (len(DAYS), cells.sum())
    return {name: np.broadcast_to(values, shape).astype("f4") for name, values in study_features(view, weather)}


def write_dense(region: Region, folder: Path) -> dict[date | str, np.ndarray]:
    cube = open_cube(region.name, region.config)
    folder.mkdir()
    for day in day_range(BASELINE_DAYS[0] - STUDY_DAYS * DAY, LAST - DAY):
        np.save(folder / f"{day}.npy", cube[list(STUDY_WEATHER)].sel(time=str(day)).to_dataarray().values)
    np.save(folder / "layers.npy", cube[[*LAYERS, "land_cover"]].sel(time=str(LAST)).to_dataarray().values)
    return {path.stem: np.load(path, mmap_mode="r") for path in folder.iterdir()}


def usual_row(dense: dict, day: date, row: int, column: int) -> dict[str, float]:
    patch = np.s_[:, row : row + PIXELS_PER_CELL, column : column + PIXELS_PER_CELL]
    features = {}
    for lag in range(1, STUDY_DAYS + 1):
        means = dense[str(day - lag * DAY)][patch].mean(axis=(1, 2))
        features |= {f"{name}_lag{lag}": mean for name, mean in zip(STUDY_WEATHER, means, strict=True)}
    *layers, land_cover = np.asarray(dense["layers"][patch])
    for name, layer in zip(LAYERS, layers, strict=True):
        known = layer[~np.isnan(layer)]
        features[f"{name}_median"], features[f"{name}_max"] = (
            (np.median(known), known.max()) if known.size else (np.nan,) * 2
        )
    return features | {"land_cover": np.bincount(land_cover.astype(int).ravel()).argmax()}


def run(workspace: Path) -> dict[str, dict]:
    region = built_amur(workspace)
    dense, (height, width) = write_dense(region, workspace / "dense"), region.grid("pixel").shape
    corners = [(y, x) for y in range(0, height, PIXELS_PER_CELL) for x in range(0, width, PIXELS_PER_CELL)]
    ours, table = timed(lambda: our_table(region))
    baseline, rows = timed(lambda: [usual_row(dense, day, *corner) for day in BASELINE_DAYS for corner in corners])
    for name in rows[0]:
        found = table[name][-len(BASELINE_DAYS) :].ravel()
        np.testing.assert_allclose(found, [row[name] for row in rows], atol=1e-3, err_msg=name)
    per_million = 1e6 / len(corners)
    seconds = ours * per_million / len(DAYS), baseline * per_million / len(BASELINE_DAYS)
    return {"feature_table": compare(*seconds, "s a million samples")}
