import sys

import pytest

from raysearch import InputError
from raysearch.identity import seed_from
from raysearch.loading import Code
from raysearch.runtime import Runtime
from raysearch.search import proposer
from tests.support.running import search_here, toy


def configs(result):
    return [record.config for record in result.records]


def test_tpe_closes_in_on_the_optimum():
    distances = [abs(config["x"] - 0.3) for config in configs(search_here(toy("bowl", trials=50)))]
    assert min(distances) < 0.01
    assert sorted(distances[30:])[10] < sorted(distances[:10])[5] / 2


def test_tpe_keeps_its_aim_when_its_history_is_trimmed(monkeypatch):
    for name, value in {"BEST_KEPT": 3, "LATEST_KEPT": 10, "OTHERS_KEPT": 15, "TRIM_ABOVE": 40}.items():
        monkeypatch.setattr(proposer, name, value)
    distances = sorted(abs(config["x"] - 0.3) for config in configs(search_here(toy("bowl", trials=100)))[60:])
    assert distances[20] < 0.15  # random draws have a median of 0.25


@pytest.mark.parametrize("sampler", ["tpe", "random", "grid"])
def test_no_configuration_runs_twice_even_across_a_resume(sampler):
    params = {"x": {"min": 0, "max": 0.4, "step": 0.1}, "shape": {"values": [[1], [1, 2], True, 1]}}
    search_here(toy("bowl", params=params, sampler=sampler, trials=7, points=[{"x": 0.3, "shape": [1]}]))
    result = search_here(toy("bowl", params=params, sampler=sampler, trials=50))
    assert len({(float(config["x"]), repr(config["shape"])) for config in configs(result)}) == len(result.records) == 20
    assert "every configuration has been tried" in result.notes[0]


def test_an_interrupted_trial_resumes_with_its_number_params_and_seed():
    before = search_here(toy("bowl"), cohorts=3)
    assert (before.state, before.records[-1].state) == ("stopped", "running")
    after = search_here(toy("bowl"))
    assert [(r.config, r.seed) for r in after.records[: len(before.records)]] == [
        (r.config, r.seed) for r in before.records
    ]
    assert [record.state for record in after.records] == ["complete"] * 12
    assert [trial.params["x"] for trial in after.study.trials] == after.trials["params.x"].tolist()


def test_a_seed_fixes_the_search_and_the_trials_own_draws():
    first, second, other = (
        search_here(toy("bowl", trials=4, seed=seed), name) for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert (
        [r.metrics for r in first.records] == [r.metrics for r in second.records] != [r.metrics for r in other.records]
    )


def test_pruning_stops_the_worse_trials_and_remembers_its_rungs():
    search_here(toy("curve", trials=10, sampler="random"))
    result = search_here(toy("curve", trials=11, sampler="random", points=[{"x": 0.999}]))
    assert (result.records[10].state, len(result.records[10].curve)) == ("pruned", 1)
    assert len(result.records[result.best["number"]].curve) == 16
    assert {r.state for r in search_here(toy("curve", prune=False), "whole").records} == {"complete"}


def test_a_failure_fails_that_trial_alone_with_its_reason(monkeypatch):
    search = toy("moody", params={"mood": {"values": ["fine", "nan", "raises", "greedy"]}}, sampler="grid")
    fine, nan, raises, greedy = search_here(search).records
    assert [record.state for record in (fine, nan, raises, greedy)] == ["complete", "failed", "failed", "failed"]
    assert "loss is nan" in nan.reason
    assert "lower the batch size" in greedy.reason
    assert (
        "toys.py" in raises.reason
        and raises.reason.endswith("ValueError: no good")
        and "runner.py" not in raises.reason
    )

    monkeypatch.setenv("CHEERED_UP", "1")
    retried = search_here(search, retry_failed=True).records[4:]
    assert [(r.config["mood"], r.state, r.seed) for r in retried][1] == ("raises", "complete", raises.seed)


def test_a_fused_failure_is_traced_to_its_member():
    result = search_here(toy("Fusing", params={"x": {"values": [1, 0, 2, 4, 5, 6, 7, 8]}}, sampler="grid"))
    assert [record.state for record in result.records] == ["complete", "failed", *["complete"] * 6]
    assert result.records[-1].metrics["company"] == 4


def test_a_wrong_metric_name_stops_the_first_trial_and_can_be_corrected():
    with pytest.raises(InputError, match=r"the metric los, .* did you mean loss"):
        search_here(toy("bowl", minimize="los"))
    assert len(search_here(toy("bowl")).records) == 12


def test_finals_do_not_let_a_lucky_seed_win(monkeypatch):
    monkeypatch.setenv("LUCKY", str(seed_from(0, 0)))
    search = toy(
        "lucky",
        params={"wild": {"values": [True, False]}},
        sampler="grid",
        maximize="score",
        finals={"top": 2, "seeds": 8},
    )
    result = search_here(search)
    assert result.records[0].metrics["score"] > result.records[1].metrics["score"]
    assert result.best["params"] == {"wild": False}
    assert len({run.seed for finalist in result.finalists for run in [finalist.trial, *finalist.runs]}) == 18


def test_several_objectives_give_a_front_and_the_first_picks():
    result = search_here(toy("bowl", params={"x": {"values": [0.1, 0.2, 0.3, 0.4]}}, minimize=["loss", "size"]))
    assert [trial["params"]["x"] for trial in result.front] == [0.3, 0.2, 0.1]
    assert result.best["params"] == {"x": 0.3}


def test_points_come_first_and_may_lie_outside_the_space():
    assert configs(search_here(toy("bowl", points=[{"x": 7.0}, {"x": 0.5}])))[:2] == [{"x": 7.0}, {"x": 0.5}]


def test_a_warm_start_tries_the_other_searchs_best_first():
    best = search_here(toy("bowl"), "old").best["params"]
    assert configs(search_here(toy("bowl", warm_start="old", seed=5), "new"))[0] == best


def test_patience_and_time_end_a_search_with_a_winner():
    patient = search_here(toy("bowl", trials=500, points=[{"x": 0.3}], patience=5))
    assert (len(patient.records), patient.best["number"], patient.state) == (6, 0, "finished")
    timed = search_here(toy("bowl", trials=10**6), "timed", seconds=0.3)
    assert timed.state == "finished" and "the time was up" in timed.notes[0]


def test_a_wider_space_keeps_the_old_trials():
    search_here(toy("bowl", params={"x": {"values": [0.1, 0.2]}}))
    result = search_here(toy("bowl", params={"x": {"values": [0.3, 0.1, 0.2]}}))
    assert (len(result.records), result.best["number"]) == (3, 2)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"params": {"x": {"min": 2, "max": 3}}}, "trial 0 has x = "),
        ({"params": {"x": {"min": 0.0, "max": 1.0}, "y": 2}}, "trial 0 has y = null"),
        ({"minimize": "size"}, "the objective was to minimize loss"),
        ({"trainable": "tests.support.toys:curve"}, "the trainable was"),
    ],
)
def test_an_edit_that_changes_the_old_trials_meaning_is_refused(edit, said):
    search_here(toy("bowl", trials=2))
    with pytest.raises(InputError, match=f"(?s){said}.*--name"):
        search_here(toy("bowl", **edit))
    assert len(search_here(toy("bowl", trials=3)).records) == 3


def test_edited_code_is_noticed_and_a_comment_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "edited_model.py").write_text(
        "import edited_helper\ndef train(params): return {'loss': edited_helper.LOSS}"
    )
    (tmp_path / "s.yaml").write_text("{trainable: 'edited_model:train', minimize: loss, finals: false}")
    for text in ("LOSS = 1", "LOSS = 1  # the same"):
        (tmp_path / "edited_helper.py").write_text(text)
        assert search_here(tmp_path / "s.yaml").state == "finished"
    (tmp_path / "edited_helper.py").write_text("LOSS = 2")
    with pytest.raises(InputError, match="has been edited"):
        search_here(tmp_path / "s.yaml")


def test_workers_are_sized_from_the_nodes_that_are_or_may_be_there(settings, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "a cluster")
    runtime, alive = Runtime(settings, Code(None, [])), [{"CPU": 0}]
    monkeypatch.setattr(runtime, "nodes", lambda: alive)
    runtime._configured_nodes = [{"CPU": 4, "GPU": 2}]
    share = runtime.share(100, gpus_if_any=0.25)
    assert (share.cpus, share.gpus, runtime.demand(share)) == (0.5, 0.25, 1)
    alive.append({"CPU": 4, "GPU": 2})
    assert runtime.demand(share) == 16
    with pytest.raises(InputError, match="no node has"):
        runtime.share(1, 1, gpus=4)


def test_optuna_reads_what_was_written_to_its_tables():
    params = {"x": {"min": 0.01, "max": 1.0, "log": True}, "kind": {"values": ["a", 2]}, "n": {"min": 1, "max": 9}}
    result = search_here(toy("curve", params=params, trials=20))
    trials = result.study.trials
    assert {record.state for record in result.records} == {"complete", "pruned"}
    for trial, record in zip(trials, result.records, strict=True):
        assert (trial.number, trial.params, trial.state.name) == (record.number, record.config, record.state.upper())
        assert trial.value == (record.metrics["loss"] if record.state == "complete" else None)
        assert trial.datetime_complete.timestamp() == pytest.approx(record.ended, abs=1e-3)
