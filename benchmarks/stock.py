"""What users would wire up themselves around the paper's loop, as a process of its own.

Arguments: `tune`, `asha` or `optuna`; a search file, for its space; `nothing` or a file of activations; and the score
at which `asha` stops. It writes `outcome` beside the search file: the best score or, for `asha`, when it was reached.
"""

import os
import sys
import time
from functools import cache, partial
from pathlib import Path

from raysearch import launch
from raysearch.api import read_search
from raysearch.loading import Code
from raysearch.spec.space import Choice

ASHA_REPORTS = 10  # epochs between them


@cache
def layer_of(file, layer):
    import torch

    from benchmarks.plain_ccs import standardise

    tensors = torch.load(file, mmap=True)
    train, validation = (tensors[f"{split}/{layer}"].float() for split in ("train", "validation"))
    return standardise(train, train), standardise(train, validation), tensors["labels"]


def papers_scores(config, file, every=None):
    """Validation accuracy at the end, or every so many epochs."""
    from benchmarks import plain_ccs
    from benchmarks.stock import layer_of  # Ray would otherwise ship a new, empty cache with each trial
    from trainables.ccs.fields import Params

    params = Params(**config)
    train, validation, labels = layer_of(file, params.layer)
    for probe in plain_ccs.in_lockstep(train, params, every) if every else [plain_ccs.trial(train, params)]:
        yield (probe(validation)[..., 0].argmax(1) == labels).float().mean().item()


def tuned_trial(config, file, every):
    from ray import tune

    for score in (
        (config["x"] + step for step in range(10)) if file == "nothing" else papers_scores(config, file, every)
    ):
        tune.report({"score": score})


def draw(space, trial):
    def suggest(dimension):
        domain = dimension.domain
        if domain.size == 1:
            return domain.examples[0]
        if isinstance(domain, Choice):
            return trial.suggest_categorical(dimension.name, domain.values)
        number = trial.suggest_int if domain.whole else trial.suggest_float
        return number(dimension.name, domain.min, domain.max, log=domain.log)

    return space.build(suggest)


def fixed_values(space, trial):
    """OptunaSearch notes what is drawn, and wants only the rest returned."""
    return {name: value for name, value in draw(space, trial).items() if name not in trial.params}


def plain_optuna(spec, file):
    """A thread per core, and no tracking."""
    import optuna
    import torch

    def objective(trial):
        torch.set_num_threads(1)
        return next(papers_scores(draw(spec.space, trial), file))

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=spec.file.seed))
    study.optimize(objective, spec.file.trials, n_jobs=os.cpu_count())
    return study.best_value


def stock_stack(spec, file, scratch, goal=None):
    """Ray Tune, OptunaSearch and the MLflow callback, with `reuse_actors`; given a goal, ASHA too."""
    define, reached = partial(fixed_values, spec.space), []
    with launch.connected(Code(None, [])):  # quietly, as raysearch starts it
        from ray import tune
        from ray.air.integrations.mlflow import MLflowLoggerCallback
        from ray.tune.schedulers import ASHAScheduler
        from ray.tune.search.optuna import OptunaSearch

        class AtGoal(tune.Stopper):
            def __call__(self, _, result):
                if goal and result["score"] >= goal:
                    reached.append(time.time())
                return False

            def stop_all(self):
                return bool(reached)

        tracking = MLflowLoggerCallback(f"sqlite:///{scratch}/mlflow.db", experiment_name="stock")
        how = {"search_alg": OptunaSearch(define, "score", "max", seed=spec.file.seed), "reuse_actors": True}
        how["scheduler"] = ASHAScheduler(metric="score", mode="max") if goal else None
        results = tune.Tuner(
            tune.with_parameters(tuned_trial, file=file, every=ASHA_REPORTS if goal else None),
            tune_config=tune.TuneConfig(num_samples=spec.file.trials, **how),
            run_config=tune.RunConfig(storage_path=str(scratch), verbose=0, callbacks=[tracking], stop=AtGoal()),
        ).fit()
        assert not results.errors, results.errors[0]
        return min(reached, default=float("inf")) if goal else results.get_best_result("score", "max").metrics["score"]


def main(kind, search, file, *goal):
    spec, scratch = read_search(search, []), Path(search).parent
    outcome = plain_optuna(spec, file) if kind == "optuna" else stock_stack(spec, file, scratch, *map(float, goal))
    (scratch / "outcome").write_text(str(outcome))


if __name__ == "__main__":
    main(*sys.argv[1:])
