"""MODIS composites, and the products that stand in for the periods that one lacks."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property, lru_cache, partial

import numpy as np

from wildfire_pipeline.config import LayerSource
from wildfire_pipeline.days import DAY
from wildfire_pipeline.downloads import earthdata
from wildfire_pipeline.downloads.feed import HOUR, Estimate, LayerFeed, Mosaicked, Probes, area_name
from wildfire_pipeline.downloads.keys import earthdata_strategy
from wildfire_pipeline.downloads.transfer import Absent, ProviderError, fetch_each
from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.region import Bounds, Region, describe_bounds
from wildfire_pipeline.sources import modis
from wildfire_pipeline.sources.modis_files import GRANULE, HDF4_SIGNATURE, HDF5_SIGNATURE

YEAR = 365 * DAY
OVERLAP_PERIODS = 6
# A region that starts after Terra's end still needs Terra's last year, for the overlap.
TERRA_FLEW = date(2026, 1, 1)
SEARCHED_AGAIN = 32 * DAY


@dataclass(frozen=True)
class Series:
    product: str
    period_days: int
    first: date
    granule_megabytes: int
    grace_days: int
    substitute: str = ""

    @property
    def adjusted(self) -> bool:
        return modis.is_viirs(self.substitute)

    def starts(self, last: date) -> list[date]:
        years = range(self.first.year, last.year + 1)
        starts = (date(year, 1, 1) + day * DAY for year in years for day in range(0, 365, self.period_days))
        return [start for start in starts if self.first <= start <= last]


SERIES = {
    "land_cover": [Series("MCD12Q1", 366, date(2001, 1, 1), 8, 180)],
    "vegetation": [
        Series("MOD13A1", 16, date(2000, 2, 18), 70, 10, "VJ113A1"),
        Series("MOD15A2H", 8, date(2000, 2, 18), 7, 10, "VJ115A2H"),
    ],
    "evapotranspiration": [Series("MOD16A2", 8, date(2000, 1, 1), 15, 14, "MOD16A2GF")],
}
# A product and the first day of one of its periods.
Period = tuple[str, date]


@lru_cache(maxsize=64)
def _starts_between(series: Series, source: LayerSource, first: date, last: date) -> list[date]:
    """The periods known from `first` to `last`, after the one known on `first` and, for composites, one to spare."""
    known = {start: modis.known_from(series.product, start, source) for start in series.starts(last)}
    earlier = [start for start, day in known.items() if day <= first]
    later = [start for start, day in known.items() if first < day <= last]
    return earlier[-1 if series.period_days > 16 else -2 :] + later or [series.first]


def tiles_under(bounds: Bounds) -> set[str]:
    west, south, east, north = bounds
    tiles = set()
    for v in range(math.floor((90 - north) / 10), math.ceil((90 - south) / 10)):
        parallels = np.radians([max(south, 80 - 10 * v), min(north, 90 - 10 * v)])
        columns = (np.outer([west, east], np.cos(parallels)) + 180) / 10
        tiles |= {f"h{h:02d}v{v:02d}" for h in range(math.floor(columns.min()), math.ceil(columns.max()))}
    return tiles


def _file_name(url: str) -> str:
    return url.rpartition("/")[2]


class Listing:
    """What the search has found of a product over a region: by period and tile, the newest granule's address."""

    def __init__(self, region: Region, product: str) -> None:
        self.region, self.product = region, product
        self.key = f"raw/modis/listings/{area_name(region.bounds)}/{product}.json"
        stored = json.loads(region.store.read(self.key) or "{}")
        self.since = date.fromisoformat(stored["since"]) if stored else date.max
        self.granules: dict[str, dict[str, str]] = stored.get("granules", {})

    @cached_property
    def whole(self) -> dict[date, list[str]]:
        """The periods that have all the usual tiles. Tiles come out one by one, and the ocean's never do."""
        counts = Counter(tile for tiles in self.granules.values() for tile in tiles)
        usual = {tile for tile, count in counts.items() if 2 * count >= len(self.granules)}
        return {
            date.fromisoformat(start): sorted(tiles.values())
            for start, tiles in sorted(self.granules.items())
            if usual <= tiles.keys()
        }

    def update(self, client: earthdata.Earthdata, first: date, last: date) -> None:
        since = max(self.whole) - SEARCHED_AGAIN if self.whole and self.since <= first else first
        version, tiles = "002" if modis.is_viirs(self.product) else "061", tiles_under(self.region.bounds)
        # Names end with the production time, so a reprocessed granule comes last.
        for url in sorted(client.search(self.product, version, self.region.bounds, since, last), key=_file_name):
            if (name := GRANULE.match(_file_name(url))) and name[3] in tiles:
                self.granules.setdefault(str(datetime.strptime(name[2], "%Y%j").date()), {})[name[3]] = url
        self.save(min(self.since, first))

    def save(self, since: date) -> None:
        content = {"since": str(since), "granules": self.granules}
        self.region.store.write_if_changed(self.key, json.dumps(content, sort_keys=True).encode())


class ModisFeed(LayerFeed):
    def __init__(self, region: Region, name: str) -> None:
        super().__init__(region, name)
        self.series = SERIES[name]
        self._listings: dict[str, Listing] = {}

    def _listing(self, product: str) -> Listing:
        if product not in self._listings:
            self._listings[product] = Listing(self.region, product)
        return self._listings[product]

    def _known(self, product: str, start: date) -> date:
        return modis.known_from(product, start, self.source)

    def _starts(self, series: Series) -> list[date]:
        first = self.region.settings.fires_start if self.name == "land_cover" else self.region.settings.start
        return _starts_between(series, self.source, first, self.last_day)

    def _plan(self, series: Series) -> dict[Period, list[date]]:
        """The periods that the listings offer, each with the earlier ones that adjust it."""
        own, plan = self._listing(series.product).whole, dict[Period, list[date]]()
        for start in self._starts(series):
            if start in own:
                plan[series.product, start] = []
            elif series.substitute and self._known(series.substitute, start) <= self.last_day:
                other = self._listing(series.substitute).whole
                shared = [day for day in own if day < start and day in other] if series.adjusted else []
                # Spread over a year, so that the adjustment holds in every season.
                year = [day for day in shared if day > shared[-1] - YEAR]
                if start in other and (shared or not series.adjusted):
                    plan[series.substitute, start] = year[:: -math.ceil(len(year) / OVERLAP_PERIODS) or 1]
        return plan

    def _parts(self, series: Series, period: Period, overlap: list[date]) -> list[Period]:
        return [period, *((product, start) for start in overlap for product in (series.product, series.substitute))]

    def _unfetched(self) -> dict[tuple[Period, date], list[str]]:
        """For each planned period and the day from which it is known, the addresses of the files that it lacks."""
        products = [product for series in self.series for product in (series.product, series.substitute) if product]
        held = {name for product in products for name in self.store.names(f"raw/modis/{product}")}
        return {
            (period, self._known(*period)): [
                url
                for product, start in self._parts(series, period, overlap)
                for url in self._listing(product).whole[start]
                if _file_name(url) not in held
            ]
            for series in self.series
            for period, overlap in self._plan(series).items()
        }

    def _searched_from(self, series: Series) -> date:
        first = self._starts(series)[0]
        return min(first, TERRA_FLEW) - YEAR if series.adjusted else first

    def _awaited(self, series: Series) -> list[date]:
        """The days from which periods not listed yet should be known."""
        starts, plan = self._starts(series), self._plan(series)
        if self._listing(series.product).since > self._searched_from(series):
            return [self._known(series.product, start) for start in starts]
        product, newest = max(plan, key=lambda period: period[1], default=(series.product, date.min))
        days = [self._known(product, start) for start in starts if start > newest]
        return [day for day in days if day <= self.last_day]

    def _rest_name(self, series: Series) -> str:
        """It changes with every period that falls due, which ends the rest."""
        products = [series.product, *[series.substitute] * series.adjusted]
        starts = self._starts(series)
        days = (self._known(product, start) for product in products for start in starts[-3:])
        return f"{series.product} {starts[0]} {max((day for day in days if day <= self.last_day), default='')}"

    def _to_search(self) -> list[Series]:
        return [series for series in self.series if self._awaited(series) and self._rest_name(series) not in self.rests]

    def due(self, days: Sequence[date]) -> list[date]:
        awaited = {day for series in self._to_search() for day in self._awaited(series)}
        return sorted(awaited | {day for (_, day), urls in self._unfetched().items() if urls})

    def require_key(self, days: Sequence[date]) -> None:
        if self.due(days):
            earthdata_strategy()

    def fetch(self, days: Sequence[date]) -> list[str]:
        if not self.due(days):
            return []
        try:
            client = earthdata.Earthdata(self.settings)
        except WildfireError as error:
            return [str(error)]
        problems = fetch_each(partial(self._search, client), self._to_search(), self.task, workers=1)
        newest_first = sorted(self._unfetched().items(), key=lambda item: item[0][1], reverse=True)
        urls = list(dict.fromkeys(url for _, own in newest_first for url in own))
        return problems + fetch_each(partial(self._download, client), urls, self.task)

    def _update(self, client: earthdata.Earthdata, product: str, first: date) -> None:
        with self.store.lock(self._listing(product).key):
            Listing(self.region, product).update(client, first, max(self.last_day, first + 2 * YEAR))
        del self._listings[product]

    def _search(self, client: earthdata.Earthdata, series: Series) -> None:
        first = self._searched_from(series)
        was_new = self._listing(series.product).since > first
        try:
            self._update(client, series.product, first)
            if series.substitute and set(self._starts(series)) - set(self._listing(series.product).whole):
                self._update(client, series.substitute, first)
            if not self._plan(series):
                where = describe_bounds(self.region.bounds)
                raise ProviderError(
                    f"{earthdata.NAME} has no {series.product} for {where} in the region's dates. Check the box, "
                    f'or turn {self.name} off with "none".'
                )
        except ProviderError:
            if was_new:  # Or else the gaps in its history would never be looked into again.
                self._search_afresh(series.product)
            raise
        if awaited := self._awaited(series):
            self.rests.add(self._rest_name(series), max(6 * HOUR, (self.region.today - awaited[0]) / 8))

    def _download(self, client: earthdata.Earthdata, url: str) -> None:
        try:
            self.download(client.link, url, self._key(url))
        except Absent:  # It may have been reprocessed since it was listed.
            for series in self.series:
                self._search_afresh(series.product)
                if _file_name(url).startswith(f"{series.substitute}."):
                    self._search_afresh(series.substitute)
            raise

    def _search_afresh(self, product: str) -> None:
        with self.store.lock(self._listing(product).key):
            Listing(self.region, product).save(date.max)

    def _key(self, url: str) -> str:
        return f"raw/modis/{_file_name(url).partition('.')[0]}/{_file_name(url)}"

    def _mosaicked(self, product: str, start: date, series: Series, overlap: Sequence[date] = ()) -> Mosaicked:
        paths = tuple(self.store.path(self._key(url)) for url in self._listing(product).whole[start])
        pairs = (
            (self._mosaicked(series.product, day, series), self._mosaicked(product, day, series)) for day in overlap
        )
        return Mosaicked(self._known(product, start), paths, tuple(pairs))

    def layers(self) -> list[Mosaicked]:
        ready = {period for (period, _), urls in self._unfetched().items() if not urls}
        return [
            self._mosaicked(*period, series, overlap)
            for series in self.series
            for period, overlap in self._plan(series).items()
            if period in ready
        ]

    def withdrawn(self) -> set[date]:
        adjusted = (series for series in self.series if series.adjusted)
        return {self._known(s.substitute, start) for s in adjusted for start in self._listing(s.product).whole}

    def expected_through(self) -> date | None:
        days = (
            day
            for series in self.series
            for start in self._starts(series)
            if (day := self._known(series.product, start)) <= self.last_day - series.grace_days * DAY
        )
        return max(days, default=None)

    def estimate(self, days: Sequence[date]) -> Estimate:
        tiles, unfetched = len(tiles_under(self.region.bounds)), self._unfetched()
        requests = size = 0
        for series in self.series:
            listed = {url for period in self._plan(series) for url in unfetched[period, self._known(*period)]}
            granules = len(listed) + tiles * len(self._awaited(series))
            requests, size = requests + granules, size + granules * series.granule_megabytes * 10**6
        return Estimate(requests, size)

    def probes(self) -> Probes:
        def probe() -> str:
            client, day = earthdata.Earthdata(self.settings), date(2020, 1, 1)
            urls = client.search("MCD12Q1", "061", self.region.bounds, day, day)
            if not urls:
                raise ProviderError(f"{earthdata.NAME} lists no land cover for the region. Check its box.")
            client.link.peek(urls[0], (HDF4_SIGNATURE, HDF5_SIGNATURE))
            return f"read the first bytes of {_file_name(urls[0])}"

        return {earthdata.NAME: probe}

    def notes(self) -> list[str]:
        notes = []
        for series in self.series:
            plan = self._plan(series)
            if not (starts := [start for product, start in plan if product == series.substitute]):
                continue
            which = f"{len(starts)} of {len(plan)} periods, starting from {starts[0]} to {starts[-1]}"
            if series.adjusted:
                notes.append(
                    f"Vegetation is NOAA-20's {series.substitute} (VIIRS), adjusted to {series.product} (MODIS) on "
                    f"their earlier overlap, for {which}."
                )
            else:
                notes.append(
                    f"{series.substitute} stands in for {series.product} for {which}. Its gaps were filled with later "
                    "observations, which a live forecast would not have had."
                )
        return notes
