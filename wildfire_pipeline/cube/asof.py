"""The as-of view: all that features may read, in training and in forecasting alike.

Every array has one row for each forecast day D, holding only what was known when D began.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cached_property
from itertools import accumulate

import numpy as np

from wildfire_pipeline.cube.grids import nodes_to_cells, pixel_blocks
from wildfire_pipeline.cube.layout import Cube
from wildfire_pipeline.days import DAY, day_range
from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.store import digest
from wildfire_pipeline.variables import LAYER_SOURCES, VARIABLES

WEATHER_MEMORY_DAYS = 190
FIRE_MEMORY_DAYS = 365
CLIMATOLOGY_YEARS = 10
DAYS_PER_READ = 32


class Past:
    """A daily series seen from a run of forecast days. It offers no way to reach a forecast's own day.

    Values must be multiples of a power of two, as stored ones are. Their sums are then exact, and a day's
    features do not depend on which other days were computed with it.
    """

    def __init__(self, values: np.ndarray, depth: int) -> None:
        self._values, self.depth = values, depth
        self._days = len(values) - depth + 1

    def map(self, function: Callable[..., np.ndarray], *others: "Past") -> "Past":
        """Apply a function whose result for a day uses that day and earlier ones only."""
        return Past(function(self._values, *(other._values for other in others)), self.depth)

    def _shifted(self, series: np.ndarray, days: int) -> np.ndarray:
        if not 0 < days <= self.depth:
            raise ValueError(f"Only 1 to {self.depth} days back are known, not {days}.")
        return series[self.depth - days :][: self._days]

    def lag(self, days: int) -> np.ndarray:
        return self._shifted(self._values, days)

    @cached_property
    def _running(self) -> tuple[np.ndarray, np.ndarray]:
        known = np.isfinite(self._values)
        return running_total(np.where(known, self._values, 0), float), running_total(known, np.int16)

    def mean(self, days: int) -> np.ndarray:
        """Over the last days. It is NaN if fewer than half of them are known."""
        total, count = (running[self.depth :] - self._shifted(running, days) for running in self._running)
        return np.divide(total, count, out=np.full(total.shape, np.nan, np.float32), where=2 * count >= days)

    def days_since(self, threshold: float) -> np.ndarray:
        """Days since the value last reached a threshold, at most one more than the memory."""
        rows = np.arange(len(self._values), dtype=np.int16)[:, None]
        latest = np.maximum.accumulate(np.where(self._values >= threshold, rows, np.int16(-1)))
        return np.minimum(self._shifted(rows + 1 - latest, 1), self.depth + 1).astype(np.float32)


def running_total(values: np.ndarray, dtype: type) -> np.ndarray:
    """Row i is the sum of the rows before i. Adding whole rows is several times faster than `cumsum` down axis 0."""
    totals: np.ndarray = np.zeros((len(values) + 1, *values.shape[1:]), dtype)
    for row, value in enumerate(values):
        np.add(totals[row], value, out=totals[row + 1])
    return totals


class AsOf:
    def __init__(self, cube: Cube, days: Sequence[date], cells: np.ndarray) -> None:
        """`days` is an unbroken run within one year, and `cells` a mask of the cells to forecast."""
        if list(days) != day_range(days[0], days[-1]) or days[0].year != days[-1].year:
            raise ValueError("An as-of view covers an unbroken run of days within one year.")
        self._cube, self.region, self.days, self.cells = cube, cube.region, days, cells

    def _before(self, depth: int) -> list[date]:
        return day_range(self.days[0] - depth * DAY, self.days[-1] - DAY)

    def weather(self, name: str, depth: int) -> Past:
        """Cell means, as (day, cell)."""
        days = self._before(min(depth, WEATHER_MEMORY_DAYS))
        parts = [
            nodes_to_cells(self._cube["weather"].read([name], days[start : start + DAYS_PER_READ])[name])[:, self.cells]
            for start in range(0, len(days), DAYS_PER_READ)
        ]
        return Past(np.concatenate(parts), min(depth, WEATHER_MEMORY_DAYS))

    @cached_property
    def fires(self) -> Past:
        """Kept detections, as (day, lat, lon); NaN on unobserved days."""
        return Past(self._fire_counts(self._before(FIRE_MEMORY_DAYS)), FIRE_MEMORY_DAYS)

    def fires_of_earlier_years(self) -> Iterable[np.ndarray]:
        """Each recent whole year before the forecast's, as (day, lat, lon)."""
        first = max(self.days[0].year - CLIMATOLOGY_YEARS, self.region.settings.fires_start.year)
        for year in range(first, self.days[0].year):
            yield self._fire_counts(day_range(date(year, 1, 1), date(year, 12, 31)))

    def _fire_counts(self, days: list[date]) -> np.ndarray:
        return self._cube["fires"].read(["fire_count"], days)["fire_count"]

    def layer(self, name: str, summarize: Callable[[np.ndarray], Sequence[np.ndarray]]) -> list[np.ndarray]:
        """Summaries of the last published layer, each as (day, cell). `summarize` takes (lat, lon, pixel)."""
        published = self._cube.layer_days(name)
        positions = [_last_published(published, day, VARIABLES[name].source) for day in self.days]
        distinct, which = np.unique(positions, return_inverse=True)
        summaries = []
        for position in distinct:
            if position < 0:
                blocks = np.full((*self.cells.shape, 1), np.nan, np.float32)
            else:
                blocks = pixel_blocks(self._cube[VARIABLES[name].source].field(name, published[position]))
            summaries.append([summary[self.cells] for summary in summarize(blocks)])
        return [np.stack(parts)[which if len(distinct) > 1 else [0]] for parts in zip(*summaries, strict=True)]


def _last_published(published: Sequence[date], day: date, source: str) -> int:
    # Fire does not change a population map, so the first one also stands in for the years before it.
    return max(bisect_right(published, day) - 1, 0 if source == "population" and published else -1)


def layer_known_on(published: Sequence[date], day: date, source: str) -> date | None:
    position = _last_published(published, day, source)
    return published[position] if position >= 0 else None


def require_sources(cube: Cube) -> None:
    for source in cube.region.settings.sources.enabled():
        if not cube[source].days():
            raise WildfireError(
                f"{cube.region.name} has no {source} yet. Materialize {source}_cube, or use `wildfire run`."
            )


def forecastable_days(cube: Cube) -> list[date]:
    """Days whose eve has weather and a report on fires."""
    eves = set(cube["weather"].days()) & set(cube["fires"].days())
    return sorted(eve + DAY for eve in eves if cube.region.settings.start <= eve <= cube.region.last_day)


def knowledge(cube: Cube, days: Sequence[date]) -> dict[date, int]:
    """For each day, a fingerprint that changes whenever something in its as-of view does."""
    if not days:
        return {}
    enabled, totals = cube.region.settings.sources.enabled(), {}
    reach = {
        "weather": lambda day: day - WEATHER_MEMORY_DAYS * DAY,
        "fires": lambda day: date(day.year - CLIMATOLOGY_YEARS, 1, 1),
    }
    for source in (*reach, *(name for name in LAYER_SOURCES if name in enabled)):
        group, built = cube[source], cube[source].days()
        if source in reach:
            built = [day for day in built if reach[source](min(days)) <= day < max(days)]
        totals[source] = built, [0, *accumulate(digest(day, group.content(day)) for day in built)]

    def seen(source: str, day: date) -> int:
        built, total = totals[source]
        if source not in reach:
            return total[_last_published(built, day, source) + 1]
        return total[bisect_right(built, day - DAY)] - total[bisect_right(built, reach[source](day) - DAY)]

    shape = digest(cube.region.boundary.wkb, cube.region.settings.fires_start)
    return {day: digest(shape, [(source, seen(source, day)) for source in totals]) for day in days}
