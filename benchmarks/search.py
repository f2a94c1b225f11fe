"""A whole search of ccs-race's space on a warm cache, against the stock stack around the paper's loop.

`python -m benchmarks.search TRIALS EPOCHS` changes its size. Neither side runs finals or a test.
"""

import sys
import tempfile

import torch

from benchmarks import processes
from benchmarks.common import load

ABLATIONS = {
    "fusing alone": ({"prune": False}, {"tolerance": 0, "halve_tries": False}),
    "and pruning": ({}, {"tolerance": 0, "halve_tries": False}),
    "and stopping early: the default": ({}, {}),
}


def main(trials=30, epochs=300):
    def search(keys, params):
        return {
            "extends": "ccs-race",
            "data": {"test": 0},
            "params": {"epochs": epochs, **params},
            "trials": trials,
            "finals": False,
            **keys,
        }

    activations = load("ccs-race")
    tensors = {
        f"{split}/{layer}": activations.tensor(split, f"layer_{activations.depth + 1 + layer}")[:, 0, 0, 0].cpu()
        for split in ("train", "validation")
        for layer in range(-6, 0)
    }
    print(f"\n{trials} trials of at most {epochs} epochs, start to exit")
    with tempfile.NamedTemporaryFile() as file:
        torch.save({**tensors, "labels": activations.labels("validation").cpu()}, file.name)
        baseline, best = processes.stock(search({}, {}), file.name)
    print(f"  {'the stock stack':<34} {baseline:7.1f} s          best validation accuracy {best:.3f}", flush=True)
    for name, changes in ABLATIONS.items():
        seconds, best = processes.ours(search(*changes))
        print(
            f"  {name:<34} {seconds:7.1f} s {baseline / seconds:6.1f}x  best validation accuracy {best:.3f}", flush=True
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
