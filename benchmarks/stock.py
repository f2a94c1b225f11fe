"""The stock stack, as its own process: Ray Tune, OptunaSearch and the MLflow callback, with `reuse_actors`.

Arguments: a search file for its space, `nothing` or a file of activations, and a scratch folder.
"""

import sys
from pathlib import Path

from raysearch import launch
from raysearch.api import read_search
from raysearch.loading import Code
from raysearch.spec.space import Choice

_loaded = {}


def papers_trial(config, file):
    import torch
    from ray import tune

    from benchmarks import plain_ccs
    from trainables.ccs.fields import Params

    params = Params(**config)
    if not _loaded:
        _loaded.update(torch.load(file, mmap=True))
    train, validation = (_loaded[f"{split}/{params.layer}"].float() for split in ("train", "validation"))
    probe = plain_ccs.trial(plain_ccs.standardise(train, train), params)
    chosen = probe(plain_ccs.standardise(train, validation))[..., 0].argmax(1)
    tune.report({"score": (chosen == _loaded["labels"]).float().mean().item()})


def empty_trial(config, file):
    from ray import tune

    for step in range(10):
        tune.report({"score": config["x"] + step})


def main(search, file, scratch):
    spec = read_search(search, [])
    space, fixed = spec.space, spec.space.build(lambda dimension: dimension.domain.examples[0])

    def define(trial):
        def suggest(dimension):
            domain = dimension.domain
            if isinstance(domain, Choice):
                return trial.suggest_categorical(dimension.name, domain.values)
            return (trial.suggest_int if domain.whole else trial.suggest_float)(
                dimension.name, domain.min, domain.max, log=domain.log
            )

        space.build(suggest)
        return {name: value for name, value in fixed.items() if name not in space.searched}

    with (
        launch.connected(Code(None, [])),
        launch.environment(RAY_CHDIR_TO_TRIAL_DIR="0"),
    ):  # quietly, as raysearch starts it
        from ray import tune
        from ray.air.integrations.mlflow import MLflowLoggerCallback
        from ray.tune.search.optuna import OptunaSearch

        tracking = MLflowLoggerCallback(f"sqlite:///{scratch}/mlflow.db", experiment_name="stock")
        searcher = OptunaSearch(define, metric="score", mode="max", seed=0)
        results = tune.Tuner(
            tune.with_parameters(empty_trial if file == "nothing" else papers_trial, file=file),
            tune_config=tune.TuneConfig(search_alg=searcher, num_samples=spec.file.trials, reuse_actors=True),
            run_config=tune.RunConfig(storage_path=scratch, verbose=0, callbacks=[tracking]),
        ).fit()
        assert not results.errors, results.errors[0]
        Path(scratch, "best").write_text(str(results.get_best_result("score", "max").metrics["score"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
