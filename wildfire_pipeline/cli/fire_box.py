"""`wildfire init --around-fires`: narrow a large region to the smallest box that holds most of its fires."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from wildfire_pipeline.errors import BadFile
from wildfire_pipeline.region import CELL_DEGREES, Region
from wildfire_pipeline.samples.events import join_events
from wildfire_pipeline.sources.points import is_doubtful, is_static_heat, read_fires

PERCENT_OF_FIRES = 70


def smallest_box(counts: np.ndarray) -> tuple[int, int, int, int]:
    """The top, bottom, left and right of the fewest cells with enough of the total. Bottom and right are exclusive."""
    needed = -(-PERCENT_OF_FIRES * int(counts.sum()) // 100)
    totals = np.pad(counts.astype(int).cumsum(0).cumsum(1), [(1, 0), (1, 0)])
    best = (counts.size + 1, 0, 0, 0, 0)
    for top, bottom in combinations(range(len(totals)), 2):
        along = totals[bottom] - totals[top]
        if along[-1] >= needed:
            widths = np.searchsorted(along, along[along <= along[-1] - needed] + needed)
            widths -= np.arange(len(widths))
            left = int(widths.argmin())
            best = min(best, ((bottom - top) * widths[left], top, bottom, left, left + widths[left]))
    return best[1:]


def narrow_to_fires(region: Region, files: Sequence[Path]) -> dict[str, Any]:
    """The settings of the narrowed place. A boundary is cut to the box, and saved beside the settings."""
    points = read_fires(list(files))
    inside = shapely.intersects_xy(region.boundary, points["longitude"], points["latitude"])
    points = points[inside & ~is_doubtful(points) & ~is_static_heat(points)]
    if points.empty:
        raise BadFile(files[0], f"none of its fires lies in {region.name}. Use fire files for that place.")
    rows, columns = region.locate("cell", points["latitude"].to_numpy(), points["longitude"].to_numpy())
    day = (points["time"] + pd.Timedelta(hours=region.utc_offset)).dt.normalize()
    events = join_events(pd.DataFrame({"latitude": rows, "longitude": columns, "day": day, "detections": 1}))
    counts = np.zeros(tuple(region.grid("cell").shape), int)
    np.add.at(counts, (events["latitude"], events["longitude"]), 1)
    (top, bottom, left, right), (west, _, _, north) = smallest_box(counts), region.edges
    edges = [round(int(edge) * CELL_DEGREES, 6) for edge in (west + left, north - bottom, west + right, north - top)]
    narrowed = region.boundary.intersection(shapely.box(*edges))
    share = counts[top:bottom, left:right].sum() / counts.sum()
    print(f"The box {','.join(map(str, edges))} holds {share:.0%} of {counts.sum():,} fires.")
    if region.settings.bbox:
        return {"bbox": list(narrowed.bounds)}
    path = region.config.resolve(f"{region.name}-fire-box.geojson")
    with path.open("x") as file:
        file.write(shapely.to_geojson(narrowed))
    return {"boundary": path.name}
