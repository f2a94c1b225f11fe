"""Ray Tune as the search's engine: each Tune trial is one cohort."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ray import tune
from ray.tune.search import ConcurrencyLimiter, Searcher

from raysearch.launch import environment
from raysearch.runtime import Runtime
from raysearch.search.coordinator import Coordinator
from raysearch.search.worker import Worker
from raysearch.signals import raise_if_stopped

MOST_WORKERS = 1000
TUNE_SETTINGS = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # the study is the record
    "TUNE_WARN_THRESHOLD_S": "1000",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a table even when told to be silent
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class StudySearcher(Searcher):
    def __init__(self, coordinator: Coordinator, workers: Callable[[], int]) -> None:
        super().__init__()
        self.coordinator, self.workers = coordinator, workers

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        with self._ending_on_error():
            workers = self.workers()
            has_room = self.coordinator.cohorts_out < workers  # a cohort that queued would rest on stale results
            if has_room and not self.coordinator.error and (cohort := self.coordinator.next_cohort(trial_id, workers)):
                return {"cohort": cohort}
        return Searcher.FINISHED if self.coordinator.error or self.coordinator.stage == "done" else None

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        with self._ending_on_error():
            for event in result["events"].take():
                self.coordinator.handle(event)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        if result:
            self.on_trial_result(trial_id, result)
        with self._ending_on_error():
            self.coordinator.end_cohort(trial_id)

    @contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        """Tune would blame a failure to record a result on the trial, and go on."""
        try:
            yield
        except Exception as error:
            self.coordinator.error = self.coordinator.error or error

    def save(self, checkpoint_path: str) -> None:
        """Nothing to keep: a new searcher starts from the study."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


def run_on_tune(coordinator: Coordinator, runtime: Runtime, on_step: Callable[[], None]) -> None:
    wanted = coordinator.spec.file.resources
    most = min(wanted.workers or MOST_WORKERS, coordinator.jobs_left)
    share = runtime.share(most, coordinator.spec.trainable.gpus, wanted.cpus, wanted.gpus)

    def workers() -> int:
        return max(1, min(most, runtime.demand(share)))

    def step() -> None:
        raise_if_stopped()
        if coordinator.error:
            raise coordinator.error
        on_step()

    searcher = StudySearcher(coordinator, workers)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as scratch, environment(**TUNE_SETTINGS), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tune.run(
            Worker,
            search_alg=ConcurrencyLimiter(searcher, most),  # without it, Tune lets one trial be pending
            num_samples=-1,
            resources_per_trial={"cpu": share.cpus, "gpu": share.gpus},
            reuse_actors=True,
            raise_on_failed_trial=False,
            callbacks=[_EachStep(step)],
            trial_dirname_creator=lambda trial: trial.trial_id,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            storage_path=scratch,
            verbose=0,
        )
    step()


class _EachStep(tune.Callback):
    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def on_step_end(self, **_: Any) -> None:
        self.action()

    def __getstate__(self) -> dict[str, Any]:
        return {}
