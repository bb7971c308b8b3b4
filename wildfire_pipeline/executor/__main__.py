"""`python -m wildfire_pipeline.executor STORE JOB`: what a process, container or pod runs."""

import logging
import sys
from contextlib import ExitStack
from pathlib import Path

from dagster_pipes import PipesEnvVarParamsLoader, open_dagster_pipes

from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.executor.worker import run_job
from wildfire_pipeline.store import Store
from wildfire_pipeline.work import log

if __name__ == "__main__":
    root, folder = sys.argv[1:]
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    try:
        with ExitStack() as stack:
            if PipesEnvVarParamsLoader().is_dagster_pipes_process():
                log.handlers += stack.enter_context(open_dagster_pipes()).log.handlers
            run_job(Store(Path(root)), folder)
    except WildfireError as error:
        sys.exit(f"Error: {error}")
