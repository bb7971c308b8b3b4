import itertools

import numpy as np
import pandas as pd
import pytest
import shapely

from wildfire_pipeline.cli.fire_box import smallest_box
from wildfire_pipeline.region import load_region


@pytest.mark.parametrize("seed", range(5))
def test_no_smaller_box_holds_as_many(seed):
    counts = np.random.default_rng(seed).poisson(1, (6, 7)) ** 3
    spans = itertools.product(itertools.combinations(range(7), 2), itertools.combinations(range(8), 2))
    boxes = [counts[slice(*rows), slice(*columns)] for rows, columns in spans]
    top, bottom, left, right = smallest_box(counts)
    found = counts[top:bottom, left:right]
    assert found.sum() >= 0.7 * counts.sum()
    assert found.size == min(box.size for box in boxes if box.sum() >= 0.7 * counts.sum())


@pytest.mark.parametrize("place", [("--bbox", "20,38,24,42"), ("--boundary", "land.geojson")])
def test_init_narrows_a_region_to_its_fires(project, place):
    (project.folder / "land.geojson").write_text(shapely.to_geojson(shapely.box(20, 38, 24, 42)))
    months = pd.date_range("2020-01-01", periods=4, freq="MS")
    # Many detections of one fire count once, and those outside the region not at all.
    others = [("2020-05-01", 41.5, 23.5 + n / 1000) for n in range(30)] + [(month, 50, 20) for month in months]
    fires = project.write_fires([(month, 39.1, east) for month in months for east in (21.1, 21.5)] + others)
    done = project.command("init", "core", *place, "--start", "2020-01-01", "--around-fires", fires)
    assert "89% of 9 fires" in done.stdout and "wildfire run core" in done.stdout, done.stderr
    assert load_region("core", project.config).bounds == (21, 39, 21.6, 39.2)
