"""Ways to run a search in a test, and to check what it left."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import raysearch
from raysearch.api import read_search
from raysearch.search.agenda import Agenda
from raysearch.search.coordinator import Coordinator
from raysearch.search.definition import open_study
from raysearch.search.driver import prepare_for
from raysearch.search.runner import Runner
from raysearch.settings import Settings
from raysearch.tracking.mirror import Mirror
from raysearch.tracking.store import open_client

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "raysearch"]


def toy(name, **keys):
    defaults = {"params": {"x": {"min": 0.0, "max": 1.0}}, "trials": 12, "finals": False}
    return {
        "trainable": f"tests.support.toys:{name}",
        **defaults,
        **({} if "maximize" in keys else {"minimize": "loss"}),
        **keys,
    }


def staged(folder):
    """Writes the search file of the `Staged` toy."""
    (folder / "gates").mkdir()
    search = toy("Staged", data={"gates": str(folder / "gates")}, trials=8, finals={"top": 2, "seeds": 2}, prune=False)
    (folder / "staged.yaml").write_text(json.dumps(search))
    return folder / "staged.yaml"


def search_here(search, name="search", *, set=(), cohorts=None, tracked=False, **options):
    """The real study, coordinator and runner, with a plain loop in Tune's place. It stops after `cohorts`, if given."""
    spec, runner = read_search(search, set), Runner()
    study = open_study(Settings.from_environment(), name, spec)
    mirror = Mirror(study)
    coordinator = Coordinator(spec, study, Agenda(spec, study, **options), mirror.notice)
    if not coordinator.is_done():
        study.set("outcome", None)
        prepare_for(coordinator, None)
    while cohort := coordinator.next_cohort("only", 1):
        if cohorts is not None and (cohorts := cohorts - 1) < 0:
            break
        runner.run(cohort, coordinator.handle)
        coordinator.end_cohort("only")
        if coordinator.error:
            raise coordinator.error
    if tracked:
        mirror.__exit__(None, None, None)
    return raysearch.load(name)


def start(*arguments, env=None, cwd=ROOT, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL, "text": True, **options}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], env=os.environ | (env or {}), cwd=cwd, **pipes)


def finish(process, status=0):
    try:
        output, errors = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == status, errors or output
    return subprocess.CompletedProcess(process.args, status, output, errors)


def command(*arguments, status=0, **options):
    return finish(start(*arguments, **options), status)


def wait_for(condition, process=None, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


def child_runs(result):
    client, ids = open_client(result.store.settings), result.store.attributes["mlflow"]
    runs = client.search_runs([ids["experiment"]], max_results=20000)
    assert [run.info.status for run in runs if run.info.run_id == ids["run"]] == ["FINISHED"]
    assert all(run.data.tags.get("mlflow.parentRunId", run.info.run_id) == ids["run"] for run in runs)
    return client, [run for run in runs if run.info.run_id != ids["run"]]


def assert_each_trial_once(name, trials):
    """For the `Staged` toy: in the study and in MLflow, whole, and with nothing left running."""
    result = raysearch.load(name)
    assert result.state == "finished"
    assert [(r.number, r.state) for r in result.records] == [(number, "complete") for number in range(trials)]
    assert len({record.config["x"] for record in result.records}) == trials
    assert all(record.metrics["total"] == sum(n * n for n in range(12)) for record in result.records)
    assert all([point.metrics["steps"] for point in record.curve] == [1, 2, 3] for record in result.records)
    assert all(run.state == "complete" for run in result.store.records("finals"))
    assert result.test["steps"]["value"] == 3
    client, runs = child_runs(result)
    assert Counter(run.info.run_id for run in runs) == Counter(row["mlflow_run_id"] for row in result.trial_rows())
    assert {run.info.status for run in runs} == {"FINISHED"}
    for run in runs:
        assert sorted(point.step for point in client.get_metric_history(run.info.run_id, "steps")) == [1, 2, 3]
        assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["weights.safetensors"]
    return result


def small_search(kind, tiny):
    """A tracked search of a built-in trainable that takes a few seconds."""
    sizes = {"train": 48, "validation": 24, "test": 24, "precision": "fp32"}
    changes = {
        "ccs": {"data": {**sizes, "model": tiny["t5"]}, "params.layer": {"min": 1, "max": 3}, "trials": 12},
        "reader": {"data": sizes, "params.hidden_size": 4, "params.epochs": 2, "trials": 3},
    }
    return search_here(f"{kind}-demo", kind, set={**changes[kind], "finals": {"top": 2, "seeds": 1}}, tracked=True)


def assert_readable_weights(client, run_id):
    from safetensors.numpy import load_file

    assert load_file(client.download_artifacts(run_id, "weights.safetensors"))["format"] == 1
