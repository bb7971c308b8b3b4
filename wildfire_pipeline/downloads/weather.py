"""Weather: ERA5-Land as far as it goes, and ECMWF's forecasts from there on."""

from collections.abc import Sequence
from datetime import date, datetime

from wildfire_pipeline.days import DAY, day_range
from wildfire_pipeline.downloads import ecmwf
from wildfire_pipeline.downloads.era5_land import LONGEST_GAP, QueuedReanalysis, Reanalysis
from wildfire_pipeline.downloads.feed import HOUR, Estimate, Feed, Probes, now
from wildfire_pipeline.downloads.keys import cds_key
from wildfire_pipeline.downloads.spans import midnight, month_of
from wildfire_pipeline.providers import PROVIDERS
from wildfire_pipeline.region import Region
from wildfire_pipeline.sources.hourly import LEAD_HOURS

OVERLAP_DAYS = 7
DAYS_AHEAD = 4


class WeatherFeed(Feed):
    route: type[Reanalysis] = QueuedReanalysis

    def __init__(self, region: Region, name: str) -> None:
        super().__init__(region, name)
        self.reanalysis = self.route(region, self.rests)
        self.forecasts = ecmwf.Forecasts(region, self.rests)

    def _utc_days(self, day: date) -> list[date]:
        start = midnight(day) - self.region.utc_offset * HOUR
        return day_range((start - LEAD_HOURS * HOUR).date(), (start + DAY).date())

    def _needs(self, days: Sequence[date]) -> dict[date, set[date]]:
        """The UTC days of reanalysis behind each local day. Those past its end need the overlap too."""
        newest = self.reanalysis.newest_day
        overlap = set(day_range(newest - (OVERLAP_DAYS + 2) * DAY, newest))
        spanned = {day: self._utc_days(day) for day in days}
        return {day: set(own) | overlap if own[-1] >= newest else set(own) for day, own in spanned.items()}

    def _months(self, days: Sequence[date]) -> set[date]:
        return {month_of(day) for day in set().union(*self._needs(days).values())}

    def _due_from_reanalysis(self, days: Sequence[date]) -> dict[date, set[date]]:
        months = self._months(days)
        due = {*self.reanalysis.lacking(months), *self.reanalysis.revisable(months)}
        return {day: needed & due for day, needed in self._needs(days).items() if needed & due}

    def overlap(self) -> list[date]:
        """The UTC days on which the forecasts are compared with the reanalysis."""
        edge = self.reanalysis.edge
        if edge is None or edge.date() < now().date() - LONGEST_GAP:
            return []
        return day_range(edge.date() - OVERLAP_DAYS * DAY, edge.date() - DAY)

    def _gap(self, days: Sequence[date]) -> list[date]:
        """The recent days that reach past the reanalysis."""
        edge, oldest = self.reanalysis.edge, self.region.today - LONGEST_GAP
        ends = {day: midnight(day + DAY) - self.region.utc_offset * HOUR for day in days if day >= oldest}
        return sorted(day for day, end in ends.items() if edge is None or end > edge)

    def _first_run(self, gap: list[date]) -> date:
        return min([*self.overlap(), self._utc_days(gap[0])[0] - DAY * (not self.overlap())])

    def due(self, days: Sequence[date]) -> list[date]:
        gap = self._gap(days)
        new_runs = bool(gap and self.forecasts.lacking(self._first_run(gap)))
        return sorted({*self._due_from_reanalysis(days), *(gap if new_runs else ())})

    def require_key(self, days: Sequence[date]) -> None:
        if self._due_from_reanalysis(days):
            cds_key()

    def fetch(self, days: Sequence[date]) -> list[str]:
        months = {month_of(day) for due in self._due_from_reanalysis(days).values() for day in due}
        problems = self.reanalysis.fetch(sorted(months, reverse=True)) if months else []
        # A first backfill that is refused says so at once.
        if (gap := self._gap(days)) and not (problems and self.reanalysis.edge is None):
            problems += self.forecasts.fetch(self._first_run(gap))
        if overlap := self.overlap():
            self.forecasts.prune(overlap[0])
        return problems

    def expected_through(self) -> date:
        return self.region.last_day

    def informed_through(self) -> date:
        """The last day that more than an old forecast speaks for."""
        newest_run = max(self.forecasts.held(), default=None)
        return max((self.reanalysis.edge or datetime.min).date(), newest_run[0] + DAY) if newest_run else date.max

    def estimate(self, days: Sequence[date]) -> Estimate:
        parts = [self.reanalysis.estimate(self._months(days))]
        if self._gap(days):
            parts.append(self.forecasts.estimate(self.reanalysis.newest_day - OVERLAP_DAYS * DAY))
        return Estimate(sum(part.requests for part in parts), sum(part.stored_bytes for part in parts))

    def probes(self) -> Probes:
        return {"ERA5-Land": self.reanalysis.probe, ecmwf.NAME: self.forecasts.probe}

    def notes(self) -> list[str]:
        if not self.forecasts.held() or not self._gap([self.region.settings.end or self.region.today]):
            return []
        edge, overlap = self.reanalysis.edge, set(self.overlap()) & set(self.forecasts.by_day())
        how = f"corrected by their offset from it over {len(overlap)} days" if overlap else "with no correction"
        return [
            f"ERA5-Land reaches {edge.date() if edge else 'no day yet'}. Later weather is provisional: it comes from "
            f"ECMWF's forecasts, {how}. {PROVIDERS['ecmwf_open_data'].credit}."
        ]
