"""Long work: spread over Dask, with progress in the log."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

log = logging.getLogger("wildfire_pipeline")

Item = TypeVar("Item")
Result = TypeVar("Result")

SECONDS_BETWEEN_REPORTS = 5
# Each worker holds a block of data, so this bounds memory on large machines.
WORKERS = min(os.cpu_count() or 1, 4)


class Progress:
    def __init__(self, task: str, total: int) -> None:
        self.task, self.total, self.done = task, total, 0
        self._reported = time.monotonic()
        self._lock = threading.Lock()

    def advance(self, steps: int = 1) -> None:
        with self._lock:
            self.done += steps
            if time.monotonic() - self._reported > SECONDS_BETWEEN_REPORTS and self.done < self.total:
                self._reported = time.monotonic()
                log.info("%s: %d%%", self.task, 100 * self.done / self.total)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], task: str) -> list[Result]:
    from dask.threaded import get

    progress = Progress(task, len(items))

    def run(index: int) -> Result:
        result = function(items[index])
        progress.advance()
        return result

    graph = {("item", index): (partial(run, index),) for index in range(len(items))}
    return list(get(graph, list(graph), num_workers=WORKERS))
