"""Seconds from the command's start until any trial reports a given validation accuracy, against Tune with ASHA."""

import math
import statistics
import time
from contextlib import suppress

import raysearch
from benchmarks import processes
from benchmarks.search import activations_file, race_search

GOAL, SEEDS = 0.69, 10


def reached_at(home):
    with suppress(raysearch.InputError):
        curves = (record.curve for record in raysearch.load("search", home=home).records)
        return min((p.time for curve in curves for p in curve if p.metrics["val/accuracy"] >= GOAL), default=math.inf)
    return math.inf


def ours(search):
    with processes.scratch_search(search) as file:
        started, driver = time.time(), processes.start_search(file)
        while driver.poll() is None and reached_at(file.parent) == math.inf:
            time.sleep(2)
        driver.terminate()
        driver.wait()
        return reached_at(file.parent) - started


def theirs(search, activations):
    started = time.time()
    return processes.stock("asha", search, activations, GOAL)[1] - started


def main():
    print(f"\nSeconds to a validation accuracy of {GOAL}: the stock stack with ASHA, and raysearch")
    pairs = []
    with activations_file() as file:
        for search in (race_search(seed=seed) for seed in range(SEEDS)):
            pairs.append((theirs(search, file), ours(search)))
            print("  {:6.1f} {:6.1f}".format(*pairs[-1]), flush=True)
    stock, own = map(statistics.median, zip(*pairs, strict=True))
    print(f"  medians {stock:.1f} and {own:.1f}: {stock / own:.1f}x")
