"""ECMWF's open forecasts: each day's 00 UTC run, cut to the region, in a file for each day that it reaches."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from wildfire_pipeline.days import DAY
from wildfire_pipeline.downloads.feed import HOUR, Estimate, Rests, area_around, area_name, now
from wildfire_pipeline.downloads.transfer import CONNECTIONS, Absent, Link, ProviderError
from wildfire_pipeline.region import Region
from wildfire_pipeline.sources import ifs

NAME = "ECMWF open data"
DELAY = timedelta(hours=7, minutes=40)
LEAD_DAYS = 7
# An earlier run covers for those that are absent, up to this many in a row.
MOST_ABSENT = 3
# The index's `param` and `levelist`, and ERA5-Land's name for the same field.
PARAMETERS: dict[tuple[str, str | None], str] = {
    **{(name, None): name for name in ("skt", "tp", "ssrd", "lsm")},
    **{("2t", None): "t2m", ("2d", None): "d2m", ("10u", None): "u10", ("10v", None): "v10", ("vsw", "1"): "swvl1"},
}


def steps_of(lead: int) -> list[int]:
    """The hours from a run's start at which it has fields during its day number `lead`."""
    interval = 3 if lead < 6 else 6
    return list(range(24 * lead + interval * (lead > 0), 24 * lead + 25, interval))


class Forecasts:
    def __init__(self, region: Region, rests: Rests) -> None:
        self.store, self.rests, self.settings = region.store, rests, region.config.settings.providers
        self.area = area_around(region, region.settings.sources.weather.margin_degrees + 0.4)
        self.folder = f"raw/ecmwf/{area_name(self.area)}"

    def _key(self, run: date, lead: int) -> str:
        return f"{self.folder}/{run}.{lead}.npz"

    def held(self) -> set[tuple[date, int]]:
        names = (name.split(".") for name in self.store.names(self.folder) if name.endswith(".npz"))
        return {(date.fromisoformat(run), int(lead)) for run, lead, _ in names}

    def by_day(self) -> dict[date, list[Path]]:
        """For each UTC day, the newest run's file for it, after those that hold the land mask and the step before."""
        held = self.held()
        return {
            run + lead * DAY: [self.store.path(self._key(run, part)) for part in sorted({0, max(lead - 1, 0), lead})]
            for run, lead in sorted(held)
            if {(run, 0), (run, max(lead - 1, 0))} <= held
        }

    def lacking(self, first: date, failed: frozenset[date] = frozenset()) -> list[tuple[date, int]]:
        """Newest first. Each run is needed up to the next one, and the newest as far as it goes."""
        run = (now() - DELAY).date()
        reach, wanted, held = run + LEAD_DAYS * DAY, [], self.held()
        while reach > first and run >= first - MOST_ABSENT * DAY:
            if run not in failed and f"run {run}" not in self.rests:
                wanted += [(run, lead) for lead in range(min((reach - run).days, LEAD_DAYS))]
                reach = run
            run -= DAY
        return [part for part in wanted if part not in held]

    def fetch(self, first: date) -> list[str]:
        link, failed = Link(NAME, self.settings), dict[date, str]()
        with self.store.lock(self.folder):
            while len(failed) < 2 and (lacking := self.lacking(first, frozenset(failed))):
                run, lead = lacking[0]
                try:
                    with ThreadPoolExecutor(CONNECTIONS) as pool:
                        steps = list(pool.map(partial(self._step, link, run), steps_of(lead)))
                    self.store.write(self._key(run, lead), ifs.pack(steps_of(lead), steps))
                except Absent:
                    self.rests.add(f"run {run}", HOUR / 2 if run >= now().date() - DAY else DAY)
                except ProviderError as error:
                    failed[run] = str(error)
        return list(failed.values())

    def prune(self, before: date) -> None:
        for run, lead in self.held():
            if run < before - MOST_ABSENT * DAY:
                self.store.delete(self._key(run, lead))

    def _step(self, link: Link, run: date, step: int, names: tuple[str, ...] = ()) -> dict[str, ifs.Field]:
        errors = []
        for root in self.settings.ecmwf_urls:
            address = f"{root}/{run:%Y%m%d}/00z/ifs/0p25/oper/{run:%Y%m%d}000000-{step}h-oper-fc"
            try:
                return self._fields(link, address, names or tuple(PARAMETERS.values()))
            except ProviderError as error:
                errors.append(error)
        raise min(errors, key=lambda error: isinstance(error, Absent))

    def _fields(self, link: Link, address: str, names: tuple[str, ...]) -> dict[str, ifs.Field]:
        places = {name: part for name, part in link.read(f"{address}.index", _parse_index).items() if name in names}
        # Nothing has accumulated at the start, and only the start is sure to have the land mask.
        optional = {"tp", "ssrd"} if "-0h-" in address else {"lsm"}
        if absent := set(names) - optional - set(places):
            raise ProviderError(f"{NAME} lists no {', '.join(sorted(absent))} in {address}.index.")
        batches: list[dict[str, range]] = []
        for name in sorted(set(places) - optional, key=lambda name: places[name].start):
            if not batches or list(batches[-1].values())[-1].stop != places[name].start:
                batches.append({})
            batches[-1][name] = places[name]
        fields: dict[str, ifs.Field] = {}
        for batch in batches:
            parts = list(batch.values())
            whole = range(parts[0].start, parts[-1].stop)
            fields |= link.read(f"{address}.grib2", partial(self._decode, batch, whole.start), whole)
        return fields

    def _decode(self, batch: dict[str, range], start: int, content: bytes) -> dict[str, ifs.Field]:
        return {name: ifs.cut(content[p.start - start : p.stop - start], self.area) for name, p in batch.items()}

    def estimate(self, first: date) -> Estimate:
        steps = sum(len(steps_of(lead)) for _, lead in self.lacking(first))
        west, south, east, north = self.area
        return Estimate(steps * len(PARAMETERS), steps * len(PARAMETERS) * 4 * 16 * (east - west) * (north - south))

    def probe(self) -> str:
        run = (now() - DELAY).date() - DAY
        field = self._step(Link(NAME, self.settings), run, 0, ("t2m",))["t2m"]
        return f"read the temperature at the start of the run of {run}: {field.values.mean() - 273.15:.1f} °C"


def _parse_index(content: bytes) -> dict[str, range]:
    entries = [json.loads(line) for line in content.splitlines() if line.strip()]
    return {
        PARAMETERS[key]: range(entry["_offset"], entry["_offset"] + entry["_length"])
        for entry in entries
        if (key := (entry["param"], entry.get("levelist"))) in PARAMETERS
    }
