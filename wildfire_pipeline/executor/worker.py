"""Runs a job, wherever the executor has put it."""

import numpy as np

from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.executor.jobs import JOB, MODEL, PROBLEM, RESULT, SCORES, Job, Result, array_bytes, read_samples
from wildfire_pipeline.models.base import family_class
from wildfire_pipeline.store import Store


def run_job(store: Store, folder: str) -> None:
    if store.read(f"{folder}/{JOB}") is None:
        raise WildfireError(f"There is no job in {store.path(folder)}. Check that the project's store is mounted.")
    # A worker can outlive the run that started it. The next one waits for it, and takes its result.
    with store.lock(folder):
        try:
            if store.read(f"{folder}/{RESULT}") is None:
                _run(store, folder)
        except WildfireError as error:
            store.write(f"{folder}/{PROBLEM}", str(error).encode())
            raise


def _run(store: Store, folder: str) -> None:
    job = Job.model_validate_json(store.path(f"{folder}/{JOB}").read_bytes())
    family, plan, trials = family_class(job.family), job.plan, 0
    training, scored = (read_samples(store, folder, job, name) for name in ("training", "scored"))
    validation = read_samples(store, folder, job, "validation") if "validation.npz" in store.names(folder) else None
    if validation and job.tuning_trials:
        from wildfire_pipeline.executor.tuning import tune

        plan.settings, trials = tune(job, training, validation, scored, store.path(f"{folder}/trials.log"))
    plan.checkpoint = store.path(f"{folder}/checkpoint")
    model, course = family.fit(training, validation, plan)
    scores = model.log_odds(scored)
    if not np.isfinite(scores).all():
        store.delete(f"{folder}/checkpoint")
        raise WildfireError(f"{plan.name} diverged: some of its scores are not numbers. Lower its `learning_rate`.")
    store.write(f"{folder}/{MODEL}", model.to_bytes())
    store.write(f"{folder}/{SCORES}", array_bytes(scores))
    result = Result(settings=plan.settings, course=course, size=model.size(scored), trials=trials)
    store.write(f"{folder}/{RESULT}", result.model_dump_json().encode())
