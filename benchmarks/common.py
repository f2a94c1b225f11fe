"""What the benchmarks share: real prepared data, and side-by-side timing."""

import statistics
import time

import torch

from raysearch.api import read_search
from raysearch.cache import Cache
from raysearch.settings import Settings


def load(search, *overrides):
    """A built-in search's data as a worker sees it, prepared in this process. Reads RAYSEARCH_HOME and _DATA."""
    spec, settings = read_search(search, overrides), Settings.from_environment()
    data = spec.every_data()[0]
    return spec.trainable.load(data, spec.trainable.prepare(data, Cache(settings.cache, settings.data)), settings.cache)


def seconds(work):
    started = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def compare(title, unit, contenders, rounds=3):
    """Each contender does some work and returns its seconds per unit. They take turns; the first is the baseline."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            times[name].append(measure())
    baseline = next(iter(times.values()))
    print(f"\n{title}")
    for name, own in times.items():
        ratios = [theirs / ours for theirs, ours in zip(baseline, own, strict=True)]
        spread = f"{statistics.median(ratios):6.1f}x ({min(ratios):.1f} to {max(ratios):.1f})"
        print(f"  {name:<58} {statistics.median(own):9.4g} s per {unit} {spread}", flush=True)
