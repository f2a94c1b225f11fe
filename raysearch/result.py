"""What a search has found so far, read from its study."""

import math
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from raysearch.errors import RaysearchError
from raysearch.objectives import losses, pareto_front
from raysearch.search.database import Database
from raysearch.search.finals import Finalist, ranked
from raysearch.search.record import Record
from raysearch.search.study import Study
from raysearch.spec.document import Document
from raysearch.trial import Metrics, State

if TYPE_CHECKING:
    import optuna
    import pandas as pd

    from raysearch.winner import Winner


class Result:
    def __init__(self, study: Study, is_running: bool | None = None) -> None:
        self.name, self.objectives, self.store = study.name, study.objectives, study
        self.records = list(study.records())
        self._is_running = Database(study.settings, study.name).is_locked() if is_running is None else is_running
        self.outcome = study.attributes.get("outcome") or {}
        tests = study.attributes.get("tests", [])
        self._test: dict[str, Any] = next((test for test in tests if test["run"] == self.outcome.get("run")), {})
        self.times_tested = sum("test" in test for test in tests)

    def __repr__(self) -> str:
        return f"<raysearch.Result {self.name!r}: {self.state}, {len(self.records)} trials>"

    @property
    def state(self) -> str:
        if self._is_running:
            return "running"
        if self.outcome:
            return "finished"
        return "failed" if self.records and all(record.state == "failed" for record in self.records) else "stopped"

    @cached_property
    def finalists(self) -> list[Finalist]:
        """The winner first; empty until the search has finished."""
        runs, numbers = list(self.store.records("finals")), self.outcome.get("finalists", [])
        return [Finalist(self.records[n], [run for run in runs if run.origin["repeats"] == n]) for n in numbers]

    @property
    def best(self) -> dict[str, Any] | None:
        """The winner of the finals or, until there is one, the best trial so far."""
        leaders = [finalist.trial for finalist in self.finalists] or ranked(self.records, self.objectives)
        return self._brief(leaders[0]) if leaders else None

    @property
    def front(self) -> list[dict[str, Any]]:
        """The trials that no other beats on every objective."""
        complete = ranked(self.records, self.objectives)
        return [self._brief(complete[i]) for i in pareto_front([losses(self.objectives, r.metrics) for r in complete])]

    @property
    def test(self) -> dict[str, Any]:
        return dict(self._test.get("test", {}))

    @property
    def baselines(self) -> dict[str, Any]:
        return dict(self._test.get("baselines", {}))

    @property
    def notes(self) -> list[str]:
        prepared = self.store.attributes.get("prepared", {}).values()
        notes = [
            *dict.fromkeys(note for variant in prepared for note in variant["notes"]),
            *self._test.get("notes", []),
        ]
        if self.outcome.get("because"):
            notes.append(f"The search ended after {len(self.records)} trials because {self.outcome['because']}.")
        if self.times_tested:
            notes.append(
                f"The test split has been scored {'once' if self.times_tested == 1 else f'{self.times_tested} times'}."
            )
        return notes

    @property
    def trials(self) -> pd.DataFrame:
        import pandas as pd

        return pd.json_normalize(self.trial_rows(), max_level=1)

    @property
    def study(self) -> optuna.Study:
        return self.store.as_optuna()

    @property
    def prepared(self) -> dict[str, list[str]]:
        """Where the winner's prepared data is: Parquet files, by the trainable's name for them."""
        variants, cache = self.store.attributes.get("prepared", {}), self.store.settings.cache
        variant: Any = variants.get(self.outcome.get("data")) or next(iter(variants.values()), {"files": {}})
        return {kind: [str(cache / name) for name in names] for kind, names in variant["files"].items()}

    @property
    def winning_run(self) -> Record | None:
        """The run whose weights were tested: the winner's best on validation."""
        return self.store.record(tuple(self.outcome["run"])) if self.outcome else None

    @property
    def document(self) -> Document:
        """The search file as it last ran. If its folder is not on this machine, its code may be in the current one."""
        definition = self.store.definition
        folder = definition["code_folder"]
        code_folder = folder and (folder if Path(folder).is_dir() else str(Path.cwd()))
        return Document(definition["origin"], definition["file"], code_folder=code_folder)

    @cached_property
    def winner(self) -> Winner:
        from raysearch.spec.spec import Spec
        from raysearch.winner import Recipe, Winner

        if (run := self.winning_run) is None:
            raise RaysearchError(f"{self.name} is {self.state} and has no winner yet; `raysearch tune` finishes it")
        definition, data = self.store.definition, self.outcome["data"]
        details = self.store.attributes["prepared"][data]["details"]
        recipe = Recipe(
            definition["file"]["trainable"], definition["fingerprint"], data, details, Spec.params_of(run.config)
        )
        return Winner(recipe, self.store.folder_of(run.key).read_all(run.files), self.document.code_folder)

    def predict(self, inputs: Any) -> list[dict[str, Any]]:
        """The winner's answers for a file, a DataFrame or dicts, in order."""
        return self.winner.predict(inputs)

    def winner_files(self) -> dict[str, bytes | None]:
        if (run := self.winning_run) is None:
            return {}
        names = [*run.files, *(f"test/{name}" for name in self._test.get("artifacts", []))]
        return {name: (self.store.folder_of(run.key) / name).read() for name in names}

    def trial_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "number": record.number,
                "state": record.state,
                **self._brief(record),
                "mlflow_run_id": self.store.attributes.get(f"mlflow/{record.number}"),
                "seed": record.seed,
                "seconds": record.seconds,
                "reason": record.reason,
            }
            for record in self.records
        ]

    def summary(self) -> dict[str, Any]:
        counts = Counter(record.state for record in self.records)
        return {
            "name": self.name,
            "state": self.state,
            "trials": {state: counts[state] for state in get_args(State)},
            "best": self.best,
            "finals": [
                {
                    "number": f.trial.number,
                    "mean": _finite(f.mean),
                    "runs": [_finite(run.metrics) for run in f.completed],
                }
                for f in self.finalists
                if f.runs
            ],
            "front": self.front if len(self.objectives) > 1 else [],
            "test": self.test,
            "baselines": self.baselines,
            "differences": self._test.get("differences", {}),
            "times_tested": self.times_tested,
            "seconds": self.store.attributes.get("seconds", {}),
            "notes": self.notes,
        }

    @staticmethod
    def _brief(record: Record) -> dict[str, Any]:
        return {"number": record.number, "params": record.config, "metrics": _finite(record.metrics)}


def _finite(metrics: Metrics) -> dict[str, float | None]:
    """JSON has no NaN."""
    return {name: value if math.isfinite(value) else None for name, value in metrics.items()}
