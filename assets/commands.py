"""Runs that `wildfire run` makes in its own process. The command holds its region's lock while it lives."""

from contextlib import suppress

import dagster as dg
from filelock import Timeout

from wildfire_pipeline.store import Store

COMMAND_TAG = "wildfire/command_line_region"
UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]


def fail_runs_of_command(instance: dg.DagsterInstance, region: str) -> None:
    """For a caller that holds the region's lock, so that any unfinished run is one that was killed."""
    for run in instance.get_runs(dg.RunsFilter(tags={COMMAND_TAG: region}, statuses=UNFINISHED)):
        instance.report_run_failed(run, "The `wildfire run` that started this run was stopped.")


def fail_abandoned_runs(instance: dg.DagsterInstance, store: Store) -> None:
    """They would otherwise hold their places in the pools for ever."""
    runs = instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))
    for region in {run.tags[COMMAND_TAG] for run in runs if COMMAND_TAG in run.tags}:
        with suppress(Timeout), store.lock(f"run/{region}").acquire(blocking=False):
            fail_runs_of_command(instance, region)
