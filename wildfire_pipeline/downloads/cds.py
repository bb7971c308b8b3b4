"""The Climate Data Store's queue, through cdsapi. Jobs are noted in the store, so a restart resumes them."""

import re
import threading
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from wildfire_pipeline.config import ProviderSettings
from wildfire_pipeline.downloads.keys import CDS_CURE, cds_key, cds_setting
from wildfire_pipeline.downloads.transfer import Absent, Link, ProviderError, Refused, Transient, excerpt
from wildfire_pipeline.store import Store

Result = TypeVar("Result")

NAME = "The Climate Data Store"
DEFAULT_URL = "https://cds.climate.copernicus.eu/api"
DATASET = "reanalysis-era5-land"
LICENCE_PAGE = f"https://cds.climate.copernicus.eu/datasets/{DATASET}"
JOBS = "raw/era5_land/jobs"
IN_FLIGHT = ("accepted", "running")
LONGEST_POLL_SECONDS = 30


class TooLarge(ProviderError):
    pass


class QueueFull(ProviderError):
    pass


class NotYet(ProviderError):
    pass


class JobLost(ProviderError):
    pass


class StillQueued(ProviderError):
    pass


def explain(status: int, text: str) -> ProviderError | None:
    lower = text.lower()
    if status == 401:
        return Refused(f"{NAME} refused the key. {CDS_CURE}")
    if status == 403 and "licence" in lower:
        page = re.search(r'https?://[^\s"]+/datasets/[\w-]+', text)
        where = page[0] if page else LICENCE_PAGE
        return Refused(f"ERA5-Land's licence has not been accepted. Accept it on the Download tab of {where}")
    for words, kind in [
        ("cost limits exceeded", TooLarge),
        ("queued requests", QueueFull),
        ("available yet", NotYet),
        ("mars returned no data", NotYet),
        ("mars has returned an error", JobLost),
    ]:
        if status < 500 and words in lower:
            return kind(f"{NAME} answered: {excerpt(text)}")
    return None


class Queue:
    def __init__(self, store: Store, settings: ProviderSettings, stop: threading.Event) -> None:
        import cdsapi

        self.store, self.settings, self.stop = store, settings, stop
        self.link = Link(NAME, settings, explain)
        with warnings.catch_warnings(action="ignore"):  # It warns if it cannot fetch the service's news.
            self.client = cdsapi.Client(
                url=settings.cds_url or cds_setting("url") or DEFAULT_URL,
                key=cds_key(),
                session=self.link.session,
                wait_until_complete=False,
                retry_max=1,
                delete=False,
                quiet=True,
                # Its debug output holds the key.
                debug_callback=lambda *_, **__: None,
            )

    def holds(self, name: str) -> bool:
        return self.store.read(f"{JOBS}/{name}") is not None

    def retrieve(
        self, name: str, request: dict[str, Any], target: Path, check: Callable[[Path], Result], patience: float
    ) -> Result:
        """Download the result of the job noted under `name`, or else of a new one for `request`."""
        deadline, wait, losses = time.monotonic() + patience, self.settings.first_wait_seconds, 0
        while True:
            try:
                job = self._job(name, request)
                if job and self._status(job) not in IN_FLIGHT:
                    results = self.link.call(partial(self._results, job))
                    found = self.link.download(results.location, target, check, results.content_length)
                    self.store.delete(f"{JOBS}/{name}")
                    return found
            except (Transient, Refused):
                raise  # The job stays noted, for the next run.
            except ProviderError as error:
                self.store.delete(f"{JOBS}/{name}")
                losses += not isinstance(error, QueueFull)
                if not isinstance(error, QueueFull | JobLost | Absent) or losses >= self.settings.tries:
                    raise
            if time.monotonic() > deadline or self.stop.wait(wait):
                raise StillQueued(f"{NAME}'s queue has not reached the request yet. Run again to take it up.")
            wait = min(2 * wait, self.settings.longest_wait_seconds, LONGEST_POLL_SECONDS)

    def _job(self, name: str, request: dict[str, Any]) -> str | None:
        """None while the jobs of all processes, living or dead, fill the limit."""
        if noted := self.store.read(f"{JOBS}/{name}"):
            return noted.decode()
        with self.store.lock(JOBS):
            others = self.store.names(JOBS)
            if len(others) >= self.settings.cds_jobs and sum(map(self._in_flight, others)) >= self.settings.cds_jobs:
                return None
            job: str = self.link.call(lambda: self.client.retrieve(DATASET, request).request_id)
            self.store.write(f"{JOBS}/{name}", job.encode())
            return job

    def _in_flight(self, name: str) -> bool:
        job = self.store.read(f"{JOBS}/{name}")
        try:
            return job is not None and self._status(job.decode()) in IN_FLIGHT
        except (Transient, Refused):
            raise
        except ProviderError:
            self.store.delete(f"{JOBS}/{name}")
            return False

    def _status(self, job: str) -> str:
        return str(self.link.call(lambda: self.client.client.get_remote(job).status))

    def _results(self, job: str) -> Any:
        from ecmwf.datastores.processing import ProcessingFailedError

        try:
            return self.client.client.get_remote(job).get_results()
        except ProcessingFailedError as error:
            raise JobLost(f"{NAME} dropped a job ({error}).") from None
