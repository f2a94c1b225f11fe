import csv
import io
import json
import subprocess
import sys
import time

import pytest
from typer.testing import CliRunner

import raysearch
from raysearch.cli import app
from raysearch.search.database import Database
from raysearch.tracking.store import open_client
from tests.support.running import child_runs, search_here, staged, toy

HOSTILE = "=1+1 </pre><script>alert(1)</script> [red]{{7*7}}[/red] $x_$ \x1b]0;title\x07"


def run(*arguments, status=0, typed=None):
    outcome = CliRunner().invoke(app, list(map(str, arguments)), input=typed, catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome


def test_importing_loads_no_heavy_library():
    code = "import sys, raysearch.cli, trainables.ccs, trainables.reader; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "ray", "optuna", "mlflow", "pydantic", "numpy", "pyarrow"} & set(loaded)


def test_show_trials_and_list(tmp_path):
    result = search_here(staged(tmp_path), "mine", tracked=True)
    shown, trials = (json.loads(run(name, "mine", "--json").stdout) for name in ("show", "trials"))
    assert (shown["name"], shown["state"], shown["trials"]["complete"]) == ("mine", "finished", 8)
    assert shown["best"]["params"]["x"] == min(trial["params"]["x"] for trial in trials)
    assert shown["test"] == {"steps": {"value": 3, "low": 3, "high": 3, "n": 2}}
    assert set(shown["seconds"]) == {"prepare", "search", "finals", "test"}
    runs = {each.info.run_id: each for each in child_runs(result)[1]}
    assert [float(runs[trial["mlflow_run_id"]].data.params["x"]) for trial in trials] == [
        trial["params"]["x"] for trial in trials
    ]
    assert all(word in run("list").stdout for word in ("ccs-race", "mine", "8 complete"))
    assert "did you mean mine?" in run("show", "mien", status=2).stderr


def test_the_result_counts_how_often_the_test_split_was_scored(tmp_path):
    file = staged(tmp_path)
    assert [search_here(file).times_tested for _ in range(2)] == [1, 1]
    assert "scored 2 times" in search_here(file, set={"trials": 9, "points": [{"x": 0.0}]}).notes[-1]


def test_dry_run_and_debug_store_nothing(tmp_path, home):
    (tmp_path / "s.yaml").write_text(json.dumps(toy("bowl", points=[{"x": 0.3}])))
    assert "trials: 3" in run("tune", tmp_path / "s.yaml", "--dry-run", "--trials", 3).stdout
    assert json.loads(run("tune", tmp_path / "s.yaml", "--debug").stdout)["loss"] == 0
    assert not home.exists()


def test_rerun_repeats_a_trial_exactly():
    assert search_here(toy("bowl")).records[5].metrics == json.loads(run("rerun", "search", 5).stdout)


def test_hostile_text_stays_text():
    params = {
        "mood": {"values": ["fine", "raises"]},
        "words": HOSTILE,
        HOSTILE.replace(".", ""): {"values": [HOSTILE, "b"]},
    }
    result = search_here(toy("moody", params=params), tracked=True)
    for name in ("show", "trials"):
        assert "\x1b" not in (shown := run(name, "search").stdout) and "[red]" in shown
    assert not [
        cell
        for row in csv.reader(io.StringIO(run("trials", "search", "--csv").stdout))
        for cell in row
        if cell.startswith("=")
    ]
    page = raysearch.report("search").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and "{{7*7}}" in page
    assert sorted(each.data.tags["state"] for each in child_runs(result)[1]) == [
        "complete",
        "complete",
        "failed",
        "failed",
    ]
    assert "cannot be a search's name" in run("show", "../<b>", status=2).stderr


def test_the_report_suggests_a_setting_that_works_and_is_attached():
    search = toy(
        "bowl",
        params={"x": {"min": 0.5, "max": 0.9}, "y": {"values": ["a", "b"]}},
        trials=30,
        finals={"top": 2, "seeds": 2},
    )
    result = search_here(search, tracked=True)
    page = raysearch.report("search").read_text()
    assert "--set params.x.min=0.3<" in page and "Parameter importance" in page and "Welch" in page
    assert 'src="http' not in page
    assert "report.html" in [
        file.path
        for file in open_client(result.store.settings).list_artifacts(result.store.attributes["mlflow"]["run"])
    ]
    assert search_here(search, set=["params.x.min=0.3", "trials=45"]).best["params"]["x"] < 0.5


def test_nothing_is_removed_without_a_yes(tmp_path, settings):
    result = search_here(staged(tmp_path), tracked=True)
    assert "Squaring" in run("cache").stdout
    run("delete", "search", typed="n\n", status=1)
    run("cache", "clear", status=1)
    with Database(settings, "search").locked(0):
        assert "another process" in run("cache", "clear", "--yes", status=1).stderr
    assert settings.cache.sizes() and result.store.folder.sizes()

    run("cache", "clear", typed="y\n")
    assert not settings.cache.sizes() and raysearch.load("search").best
    run("delete", "search", "--yes")
    run("show", "search", status=2)
    assert not result.store.folder.sizes()
    assert not open_client(settings).search_runs([result.store.attributes["mlflow"]["experiment"]])


def test_init_writes_examples_that_work(tmp_path, monkeypatch):
    import mlflow.pyfunc
    from sklearn.datasets import load_digits

    monkeypatch.setattr(sys, "path", list(sys.path))
    run("init", tmp_path / "mine")
    run("init", tmp_path / "mine", status=2)
    assert (
        search_here(tmp_path / "mine/search.yaml", set={"trials": 3, "finals": False}).best["metrics"]["val/accuracy"]
        > 0.8
    )
    result = search_here(tmp_path / "mine/pytorch.yaml", "torch", set={"trials": 3}, tracked=True)
    assert result.test["accuracy"]["low"] > 0.7
    rows = [{"pixels": image} for image in load_digits().data[:2].tolist()]
    model = mlflow.pyfunc.load_model(
        child_runs(result)[0].download_artifacts(result.store.attributes["mlflow"]["run"], "model")
    )
    assert result.predict(rows) == model.predict(rows).to_dict("records") == [{"digit": digit} for digit in range(2)]


@pytest.mark.parametrize("stored", ["study", "winner"])
def test_a_newer_format_is_refused_with_advice(stored):
    from raysearch.winner import Recipe, Winner

    study = search_here(toy("bowl", trials=1)).store
    study.set("search", {**study.definition, "format": 99, "created": time.time()})
    with pytest.raises(raysearch.RaysearchError, match="upgrade"):
        raysearch.load("search") if stored == "study" else Winner(Recipe("", "", "", {}, {}, 99), {})
