"""The best few configurations run again on fresh seeds, so that a lucky seed does not win."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from raysearch.identity import seed_from
from raysearch.objectives import Objective, losses
from raysearch.search.record import Record
from raysearch.trial import Metrics


@dataclass(frozen=True)
class Finalist:
    trial: Record
    runs: list[Record]  # on fresh seeds

    @property
    def completed(self) -> list[Record]:
        return [run for run in self.runs if run.state == "complete"]

    @property
    def mean(self) -> Metrics:
        """Without the trial's own score, which was selected for being high."""
        runs = self.completed or [self.trial]
        shared = [name for name in runs[0].metrics if all(name in run.metrics for run in runs)]
        return {name: fmean(run.metrics[name] for run in runs) for name in shared}

    def best_run(self, objectives: Sequence[Objective]) -> Record:
        return ranked(self.completed or [self.trial], objectives)[0]


def ranked(records: Iterable[Record], objectives: Sequence[Objective]) -> list[Record]:
    complete = (record for record in records if record.state == "complete")
    return sorted(complete, key=lambda record: (losses(objectives, record.metrics), record.number))


def finalists(best: Sequence[Record], runs: Sequence[Record], objectives: Sequence[Objective]) -> list[Finalist]:
    """The winner first. One that failed on some seed ranks below those that failed on fewer."""
    found = [Finalist(trial, [run for run in runs if run.origin["repeats"] == trial.number]) for trial in best]
    return sorted(found, key=lambda f: (len(f.runs) - len(f.completed), losses(objectives, f.mean)))


def missing_runs(best: Sequence[Record], runs: Sequence[Record], seeds: int) -> list[Record]:
    had = {(run.origin["repeats"], run.seed) for run in runs}
    wanted = ((trial, seed_from(trial.seed, "finals", index)) for trial in best for index in range(seeds))
    return [
        Record("finals", t.config, seed, {"repeats": t.number}) for t, seed in wanted if (t.number, seed) not in had
    ]
