"""A whole search of ccs-race's space on a warm cache, against Tune and against Optuna around the paper's loop.

`python -m benchmarks.search TRIALS` changes its size: the baselines take hours for 200. No side runs finals or a test.
"""

import sys
import tempfile
from contextlib import contextmanager

import torch

from benchmarks import processes
from benchmarks.common import load

VARIANTS = {
    "raysearch": {},
    "without pruning": {"prune": False},
    "without stopping early": {"params": {"tolerance": 0, "halve_tries": False}},
}


def race_search(**keys):
    return {"extends": "ccs-race", "data": {"test": 0}, "finals": False, **keys}


@contextmanager
def activations_file():
    """What a baseline would have extracted for itself."""
    activations = load("ccs-race", "data.test=0")
    tensors = {
        f"{split}/{layer}": activations.tensor(split, f"layer_{activations.depth + 1 + layer}")[:, 0, 0, 0].cpu()
        for split in ("train", "validation")
        for layer in range(-6, 0)
    }
    with tempfile.NamedTemporaryFile() as file:
        torch.save({**tensors, "labels": activations.labels("validation").cpu()}, file.name)
        yield file.name


def main(trials=10):
    print(f"\n{trials} trials, start to exit", flush=True)
    baselines = []

    def show(name, seconds, best):
        ratios = "".join(f" {theirs / seconds:6.1f}x" for theirs in baselines)
        print(f"  {name:<34} {seconds:7.1f} s, best validation accuracy {best:.3f}{ratios}", flush=True)
        return seconds

    with activations_file() as file:
        for kind, name in {"tune": "the stock stack", "optuna": "plain Optuna"}.items():
            baselines.append(show(name, *processes.stock(kind, race_search(trials=trials), file)))
    for name, keys in VARIANTS.items():
        show(name, *processes.ours(race_search(trials=trials, **keys)))
    baselines.clear()
    show("raysearch, 200 trials", *processes.ours(race_search(trials=200)))
    show("without pruning", *processes.ours(race_search(trials=200, prune=False)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
