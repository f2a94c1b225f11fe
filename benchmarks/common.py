"""What the benchmarks share: real prepared data, and side-by-side timing."""

import statistics
import time
from functools import cache

import torch

from raysearch.api import read_search
from raysearch.cache import Cache
from raysearch.settings import Settings
from trainables.hardware import DTYPES, best_device, resolve_precision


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


@cache
def _peak():
    size = 8192 if torch.cuda.is_available() else 2048
    square = torch.randn(size, size, dtype=DTYPES[resolve_precision()], device=best_device())
    return 2 * size**3 / min(seconds(lambda: square @ square) for _ in range(10))


def show_share_of_peak(what, flops, duration):
    print(f"  {what}: {flops / duration / _peak():.0%} of the {_peak() / 1e9:.0f} GFLOPS of a large matrix product")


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
    return {name: statistics.median(own) for name, own in times.items()}
