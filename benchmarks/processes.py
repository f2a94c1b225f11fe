"""Whole searches as commands, timed from start to exit, each with a new study and MLflow store."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import raysearch
from raysearch.settings import Settings


@contextmanager
def scratch_search(search):
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "search.yaml")
        file.write_text(json.dumps(search))
        yield file


def timed(*arguments):
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started


def start_search(file):
    """Only the cache is warm."""
    command = [sys.executable, "-m", "raysearch", "tune", file, "--home", file.parent]
    env = os.environ | {"RAYSEARCH_STORAGE": str(Settings.from_environment().storage)}
    with file.with_name("log").open("w") as log:
        return subprocess.Popen(command, env=env, stdout=log, stderr=log)


def ours(search):
    """Seconds, and the best score."""
    with scratch_search(search) as file:
        started = time.perf_counter()
        assert start_search(file).wait() == 0, file.with_name("log").read_text()
        seconds, result = time.perf_counter() - started, raysearch.load("search", home=file.parent)
        assert all(row["mlflow_run_id"] for row in result.trial_rows())
        return seconds, result.best["metrics"][result.objectives[0].metric]


def stock(kind, search, *arguments):
    with scratch_search(search) as file:
        return timed("benchmarks.stock", kind, file, *arguments), float(file.with_name("outcome").read_text())


def nothing(params):
    """A trainable that reports ten times."""
    for step in range(10):
        yield {"score": params["x"] + step}


def empty_search(trials):
    params = {"x": {"min": 0.0, "max": 1.0}, "rate": {"min": 1e-4, "max": 0.1, "log": True}}
    return {
        "trainable": "benchmarks.processes:nothing",
        "params": params,
        "maximize": "score",
        "trials": trials,
        "prune": False,
        "finals": False,
    }
