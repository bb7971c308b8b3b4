"""WorldPop's yearly counts (release R2025A), for every country that a region touches."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property, partial
from importlib.resources import files

import numpy as np
import shapely

from wildfire_pipeline.days import DAY
from wildfire_pipeline.downloads.feed import LONGEST_REST, Estimate, LayerFeed, Mosaicked, Probes
from wildfire_pipeline.downloads.transfer import Absent, Link, ProviderError, fetch_each
from wildfire_pipeline.region import CELL_DEGREES
from wildfire_pipeline.sources.raster import TIFF_SIGNATURES

NAME = "WorldPop"
FOLDER = "raw/worldpop"
# One series only: the earlier one, which ends in 2020, was made by another method.
YEARS = range(2015, 2031)
GRACE = 60 * DAY
BYTES_PER_SQUARE_DEGREE = 45_000

# A country's code and a year.
Sheet = tuple[str, int]


def countries_near(shape: shapely.Geometry) -> dict[str, float]:
    """Each country within a cell of the shape, with its size in square degrees.

    The table holds Natural Earth's outlines, rounded outward to boxes of whole degrees.
    """
    table = json.loads(files(__package__).joinpath("countries.json").read_text())
    boxes = {code: shapely.box(*np.array(own).T) for code, own in table.items()}
    return {
        code: float(shapely.area(own).sum())
        for code, own in boxes.items()
        if shapely.dwithin(shape, own, CELL_DEGREES).any()
    }


def _file_name(country: str, year: int) -> str:
    return f"{country.lower()}_pop_{year}_CN_1km_R2025A_UA_v1.tif"


class PopulationFeed(LayerFeed):
    @cached_property
    def countries(self) -> dict[str, float]:
        return countries_near(self.region.boundary)

    def _known(self, year: int) -> date:
        return date(year + 1, 1, 1) + (self.source.delay_days or 0) * DAY

    def _years(self) -> list[int]:
        earlier = [year for year in YEARS if self._known(year) <= self.region.settings.start]
        later = [year for year in YEARS if self.region.settings.start < self._known(year) <= self.last_day]
        return earlier[-1:] + later or [YEARS[0]]

    def _url(self, country: str, year: int) -> str:
        folder = f"Population/Global_2015_2030/R2025A/{year}/{country}/v1/1km_ua/constrained"
        return f"{self.settings.worldpop_url}/{folder}/{_file_name(country, year)}"

    def _held(self) -> set[Sheet]:
        names = set(self.store.names(FOLDER))
        return {(country, year) for country in self.countries for year in YEARS if _file_name(country, year) in names}

    def _lacking(self) -> list[Sheet]:
        """A territory that has answered 404 and has no year at all is one that WorldPop does not map."""
        held, absent = self._held(), set(self.store.names(f"{FOLDER}/absent"))
        mapped = {country for country, _ in held}
        return [
            (country, year)
            for year in reversed(self._years())
            for country in self.countries
            if (country, year) not in held and (country in mapped or not held or f"{country}_{year}" not in absent)
        ]

    def _to_fetch(self) -> list[Sheet]:
        nothing = not self._held()
        return [sheet for sheet in self._lacking() if nothing or str(sheet) not in self.rests]

    def due(self, days: Sequence[date]) -> list[date]:
        return sorted({self._known(year) for _, year in self._to_fetch()})

    def fetch(self, days: Sequence[date]) -> list[str]:
        problems = fetch_each(partial(self._download, Link(NAME, self.settings)), self._to_fetch(), self.task, 2)
        return problems or ([] if self._held() else [str(self._nothing_there())])

    def _nothing_there(self) -> ProviderError:
        return ProviderError(
            f"{NAME} has no file for the countries near {self.region.name} ({', '.join(self.countries) or 'none'}). "
            'List rasters under `files`, or turn population off with "none".'
        )

    def _download(self, link: Link, sheet: Sheet) -> None:
        try:
            self.download(link, self._url(*sheet), f"{FOLDER}/{_file_name(*sheet)}")
        except Absent:
            self.store.write(f"{FOLDER}/absent/{sheet[0]}_{sheet[1]}", b"")
            self.rests.add(str(sheet), LONGEST_REST)

    def layers(self) -> list[Mosaicked]:
        held, unfinished = sorted(self._held()), {year for _, year in self._lacking()}
        paths = {
            year: tuple(self.store.path(f"{FOLDER}/{_file_name(*sheet)}") for sheet in held if sheet[1] == year)
            for year in self._years()
        }
        return [Mosaicked(self._known(year), own) for year, own in paths.items() if own and year not in unfinished]

    def expected_through(self) -> date | None:
        return max((day for day in map(self._known, self._years()) if day <= self.last_day - GRACE), default=None)

    def estimate(self, days: Sequence[date]) -> Estimate:
        sheets = self._to_fetch()
        return Estimate(len(sheets), sum(self.countries[country] for country, _ in sheets) * BYTES_PER_SQUARE_DEGREE)

    def probes(self) -> Probes:
        def probe() -> str:
            for country in self.countries:
                with suppress(Absent):
                    Link(NAME, self.settings).peek(self._url(country, YEARS[0]), TIFF_SIGNATURES)
                    return f"read the first bytes of {_file_name(country, YEARS[0])}"
            raise self._nothing_there()

        return {NAME: probe}

    def notes(self) -> list[str]:
        return ["Population is WorldPop's release R2025A, which was made in 2025; its latest years are projections."]
