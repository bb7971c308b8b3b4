"""A folder of files that each hold an unbroken run of UTC hours. Their names say which, so none is opened to know."""

import calendar
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path

from wildfire_pipeline.days import day_range
from wildfire_pipeline.store import Store


def month_of(day: date) -> date:
    return day.replace(day=1)


def days_of(month: date) -> list[date]:
    return day_range(month, month.replace(day=calendar.monthrange(month.year, month.month)[1]))


def midnight(day: date) -> datetime:
    return datetime.combine(day, time())


@dataclass(frozen=True)
class Span:
    """From a midnight to the hour `last`, within one month."""

    first: datetime
    last: datetime
    final: bool

    @property
    def hours(self) -> dict[date, int]:
        return dict.fromkeys(day_range(self.first.date(), self.last.date()), 24) | {
            self.last.date(): self.last.hour + 1
        }


class Spans:
    def __init__(self, store: Store, folder: str, suffix: str) -> None:
        self.store, self.folder, self.suffix = store, folder, suffix

    def key(self, span: Span) -> str:
        status = "final" if span.final else "provisional"
        return f"{self.folder}/{span.first:%Y-%m-%dT%H}_{span.last:%Y-%m-%dT%H}.{status}{self.suffix}"

    def path(self, span: Span) -> Path:
        return self.store.path(self.key(span))

    def listed(self, months: Iterable[date] | None = None) -> list[Span]:
        wanted = None if months is None else {f"{month:%Y-%m}" for month in months}
        return [
            Span(datetime.fromisoformat(name[:13]), datetime.fromisoformat(name[14:27]), ".final" in name)
            for name in self.store.names(self.folder)
            if name.endswith((f".final{self.suffix}", f".provisional{self.suffix}"))
            and (wanted is None or name[:7] in wanted)
        ]

    def hours(self, months: Iterable[date], final_only: bool = False) -> dict[date, int]:
        """How many of each UTC day's hours are held."""
        return hours_held(span for span in self.listed(months) if span.final or not final_only)

    def drop_replaced(self, new: Span) -> None:
        """Delete the provisional files that add nothing now."""
        listed = self.listed([new.first.date()])
        better = hours_held(span for span in listed if span.final or span == new)
        for span in listed:
            if not span.final and span != new and all(better.get(day, 0) >= n for day, n in span.hours.items()):
                self.store.delete(self.key(span))


def hours_held(spans: Iterable[Span]) -> dict[date, int]:
    held: dict[date, int] = {}
    for span in spans:
        for day, count in span.hours.items():
            held[day] = max(held.get(day, 0), count)
    return held
