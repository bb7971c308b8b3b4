"""Runs of calendar days."""

from collections.abc import Iterable
from datetime import date, timedelta

DAY = timedelta(days=1)
# Every cube shares this time axis, so nothing is ever appended or resized.
FIRST_DAY = date(1980, 1, 1)
LAST_DAY = date(2059, 12, 31)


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


def describe_days(days: Iterable[date], most: int = 5) -> str:
    spans = [str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs(days)]
    more = f" and {len(spans) - most} more spans" if len(spans) > most else ""
    return ", ".join(spans[:most]) + more
