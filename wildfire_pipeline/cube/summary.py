"""What a group holds, read back from the store: ranges and coverage by variable."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from wildfire_pipeline.cube.land import land_cells
from wildfire_pipeline.cube.layout import Cube
from wildfire_pipeline.variables import SOURCE_GRIDS, VARIABLES, Variable

# Every day is checked as it is written, so reading back an even sample is enough.
MOST_DAYS_READ = {"weather": 40, "cell": 400, "pixel": 6}


@dataclass
class Summary:
    variable: Variable
    lowest: float
    highest: float
    # The share of the region's land that has a value.
    coverage: float

    @property
    def in_range(self) -> bool:
        margin = self.variable.step
        return not (self.lowest < self.variable.low - margin or self.highest > self.variable.high + margin)


def summarize(cube: Cube, source: str, days: Sequence[date]) -> list[Summary]:
    group, grid = cube[source], SOURCE_GRIDS[source]
    inside, summaries = cube.region.mask(grid, land_cells(cube)), []
    for name in group.variables():
        held = sorted(set(group.days(name)) & set(days)) if grid == "pixel" else list(days)
        sample = held[:: -max(1, -(-len(held) // MOST_DAYS_READ[grid]))]
        if sample:
            values = np.concatenate([group.field(name, day)[inside] for day in sample])
            lowest, highest = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
            summaries.append(Summary(VARIABLES[name], lowest, highest, float(np.isfinite(values).mean())))
    return summaries
