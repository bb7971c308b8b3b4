"""Runs of calendar days."""

from collections.abc import Iterable
from datetime import date, timedelta

DAY = timedelta(days=1)
# Every cube shares this time axis, so nothing is ever appended or resized.
FIRST_DAY = date(1980, 1, 1)
LAST_DAY = date(2059, 12, 31)
# No weather forecast reaches further.
MOST_DAYS_AHEAD = 15


def day_range(first: date, last: date) -> list[date]:
    return [first + offset * DAY for offset in range((last - first).days + 1)]


def runs(days: Iterable[date], longest: int | None = None) -> list[list[date]]:
    """Sort days into unbroken runs. With `longest`, a run also stays within one year."""
    found: list[list[date]] = []
    for day in sorted(set(days)):
        continues = bool(found) and day - found[-1][-1] == DAY
        if continues and (longest is None or (len(found[-1]) < longest and day.year == found[-1][-1].year)):
            found[-1].append(day)
        else:
            found.append([day])
    return found


def spans(days: Iterable[date], bridge: int) -> list[tuple[date, date]]:
    """The first and last day of each run, joining runs that are at most `bridge` days apart."""
    found: list[tuple[date, date]] = []
    for run in runs(days):
        joined = bool(found) and (run[0] - found[-1][1]).days <= bridge
        found.append((found.pop()[0] if joined else run[0], run[-1]))
    return found


def describe_days(days: Iterable[date], most: int = 5) -> str:
    parts = [str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs(days)]
    more = f" and {len(parts) - most} more spans" if len(parts) > most else ""
    return ", ".join(parts[:most]) + more
