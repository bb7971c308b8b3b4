"""`wildfire run`: launch each asset that has something to do, then forecast."""

from datetime import date

import filelock
from rich import box
from rich.console import Console
from rich.table import Table

from wildfire_pipeline.cli.instance import Launcher
from wildfire_pipeline.cli.train import train_occurrence
from wildfire_pipeline.cube.asof import forecastable_days
from wildfire_pipeline.cube.builder import raise_problems
from wildfire_pipeline.cube.builders import builder_for, check_access, days_to_build
from wildfire_pipeline.cube.layout import Cube
from wildfire_pipeline.days import DAY, day_range, describe_days
from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.products.occurrence import Forecaster, read_scores
from wildfire_pipeline.publish.rasters import forecast_key, pending_forecasts
from wildfire_pipeline.publish.report import picture_path, report_path, score_table
from wildfire_pipeline.region import Region
from wildfire_pipeline.variables import LAYER_SOURCES
from wildfire_pipeline.work import log


def run_region(region: Region, first: date | None, last: date | None) -> None:
    _check_range(region, first, last)
    check_access(region)
    lock = region.store.lock(f"run/{region.name}")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        log.info("%s: waiting for another `wildfire run` to finish", region.name)
        lock.acquire()
    with Launcher(region.config, region.name) as launcher:
        launcher.callback(lock.release)
        late_layers = _build_layers(region, launcher)
        _build_days(region, launcher)
        if "occurrence" in region.settings.products:
            train_occurrence(region, lambda asset: _launch(launcher, asset))
            _print_results(region, _forecast(region, launcher, first, last))
    if not launcher.launched:
        log.info("%s: everything was up to date", region.name)
    raise_problems(late_layers)


def _check_range(region: Region, first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise WildfireError(f"--from {first} is after --to {last}. Swap them.")
    earliest, latest = region.settings.start + DAY, region.last_day + DAY
    if (first or last or earliest) > latest or (last or latest) < earliest:
        raise WildfireError(f"{region.name} can be forecast from {earliest} to {latest}. Choose days in that range.")


def _launch_days(region: Region, launcher: Launcher, asset: str, days: list[date]) -> None:
    if not days:
        return
    from wildfire_assets.partitions import run_ranges

    for first, last in run_ranges(region, days):
        log.info("%s: building %s, %s", region.name, asset, describe_days(day_range(first, last)))
        launcher.materialize(asset, first, last)


def _launch(launcher: Launcher, asset: str) -> None:
    log.info("%s: building %s", launcher.region, asset)
    launcher.materialize(asset)


def _build_layers(region: Region, launcher: Launcher) -> list[str]:
    """Returns the failures that the forecast can outlast: downloads of layers newer than some that are built."""
    problems = []
    for name, source in region.settings.sources.enabled().items():
        if name in LAYER_SOURCES and (due := days_to_build(region, name)):
            built = Cube(region)[name].days()
            try:
                _launch(launcher, f"{name}_cube")
            except WildfireError as error:
                if source.files or not built or due[0] <= built[0]:
                    raise
                problems.append(f"{error} The forecast used the last good {name}.")
    return problems


def _build_days(region: Region, launcher: Launcher) -> None:
    """Weather comes last, as it may queue for days: a refusal by any other provider shows before that."""
    for source, first in (("fires", region.settings.fires_start), ("weather", region.settings.start)):
        due = [day for day in days_to_build(region, source) if day >= first]
        _launch_days(region, launcher, f"{source}_cube", due)
        builder = builder_for(region, source)
        raise_problems(builder.problems)
        if missing := set(day_range(first, region.last_day)) - set(builder.group.days()):
            log.warning("%s: the %s source does not give %s", region.name, source, describe_days(missing))


def _forecast(region: Region, launcher: Launcher, first: date | None, last: date | None) -> list[date]:
    possible = forecastable_days(Cube(region))
    last = last or max(possible[-1], first or date.min)
    asked = day_range(max(first or last, region.settings.start + DAY), min(last, region.last_day + DAY))
    days = sorted(set(asked) & set(possible))
    if not days:
        raise WildfireError(
            f"{describe_days(asked)} cannot be forecast: a forecast needs the weather and fires of the day before. "
            f"The cubes allow {describe_days(possible)}."
        )
    _launch_days(region, launcher, "occurrence_forecast", pending_forecasts(Forecaster(region), days))
    if skipped := set(asked) - set(days):
        log.warning("%s: no forecast for %s: the day before is missing", region.name, describe_days(skipped))
    return days


def _print_results(region: Region, days: list[date]) -> None:
    if scores := read_scores(region):
        header, *rows = score_table(scores)
        years = ", ".join(map(str, scores["test_years"]))
        table = Table(title=f"{region.title}: every cell and day of {years}", box=box.SIMPLE, pad_edge=False)
        for position, heading in enumerate(header):
            table.add_column(heading, no_wrap=position == 0, min_width=max(map(len, heading.split())))
        for row in rows:
            table.add_row(*row)
        Console(markup=False).print(table)
    earlier = f" (and {len(days) - 1} earlier days)" if len(days) > 1 else ""
    print(f"Forecast: {region.store.path(forecast_key(region, days[-1]))}{earlier}")
    print(f"Map:      {picture_path(region)}")
    print(f"Scores:   {report_path(region).with_name('occurrence.json')}")
    print(f"Report:   {report_path(region)}")
