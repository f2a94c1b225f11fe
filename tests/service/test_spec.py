import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raysearch import InputError
from raysearch.api import read_search, read_seconds
from raysearch.spec.document import built_in_searches, dump, read_document
from raysearch.spec.space import Choice, Range
from tests.support.running import toy


def write(folder, text, name="mine.yaml"):
    (folder / name).write_text(text)
    return folder / name


def domains(spec):
    return {dimension.label: dimension.domain for dimension in spec.space.dimensions}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("trails: 5", "trails is not a known key; did you mean trials?"),
        ("params: {dropuot: 0.1}", "params.dropuot is not a known key; did you mean dropout?"),
        ("data: {train: 1}", "data.train = 1: it must be greater than or equal to 2"),
        ("params: {dropout: {min: 0, max: 2}}", "params.dropout.max = 2: it must be less than 1"),
        ("params: {tries: {values: [1, 2.5]}}", "params.tries.values = 2.5: it must be a valid integer"),
        ("params: {tries: true}", "params.tries = true"),
        ("params: {tries: [1, 2]}", "write {values: [...]}"),
        ("params: {tries: {values: [1, 1]}}", "1 is listed twice"),
        ("params: {dropout: {min: 0.3, max: 0.1}}", "`min` must not be above `max`"),
        ("params: {dropout: {log: true}}", "a log range must start above 0"),
        ("params: {dropout: {min: 0, max: 0.5, step: 0.2}}", "whole number of steps"),
        ("params: {dropout: {maxx: 0.2}}", "did you mean max?"),
        ("params: {dropout: {when: {optimiser: adam}}}", "did you mean optimizer?"),
        ("params: {dropout: {when: {optimizer: sgd}}}", "optimizer never has such a value"),
        ("params: {optimizer: {when: {learning_rate: 0.005}}}", "depends on itself"),
        ("points: [{tries: 0}]", "points.0.tries = 0"),
        ("sampler: grid", "a grid needs `values`"),
        ("finals: {seed: 3}", "did you mean seeds?"),
        ("resources: {gpus: 1.5}", "must be a whole number"),
        ("trainable: nowhere:train", "No module named 'nowhere'"),
        ("trials: 1\ntrials: 2", "line 3: not valid YAML"),
    ],
)
def test_an_error_names_file_key_value_and_rule(tmp_path, change, said):
    with pytest.raises(InputError) as error:
        read_search(write(tmp_path, f"extends: reader-demo\n{change}\n"), [])
    assert said in str(error.value)
    assert "mine.yaml" in str(error.value)


def test_an_error_in_a_setting_blames_the_setting():
    with pytest.raises(InputError, match=r"^--set: params\.tries = 0"):
        read_search("reader-demo", ["params.tries=0"])


def test_a_file_states_only_its_differences(tmp_path):
    write(tmp_path, "extends: reader-demo\nparams: {dropout: {max: 0.5}, tries: 3}\nminimize: val/nll", "base.yaml")
    spec = read_search(
        write(tmp_path, "extends: base.yaml\nparams: {hidden_size: {min: 8, max: 12}}"), ["params.epochs=1e-1"], 7
    )
    assert domains(spec)["dropout"] == Range(0, 0.5, whole=False)
    assert domains(spec)["hidden_size"] == Range(8, 12, whole=True)
    assert (domains(spec)["tries"], domains(spec)["epochs"]) == (Choice([3]), Choice([0.1]))
    assert ([objective.metric for objective in spec.objectives], spec.file.trials) == (["val/nll"], 7)


def test_a_circle_of_extends_is_refused(tmp_path):
    with pytest.raises(InputError, match="leads back"):
        read_search(write(tmp_path, "extends: mine.yaml"), [])


@pytest.mark.parametrize("name", built_in_searches())
def test_built_in_searches_are_valid(name, monkeypatch):
    monkeypatch.setattr("trainables.ccs.trainable.CCS.check", lambda *_: None)  # which would ask the hub for each model
    assert read_search(name, []).file.description


def test_a_grid_follows_conditions():
    params = {"b": {"min": 0, "max": 0.3, "step": 0.1, "when": {"a": "on"}}, "a": {"values": ["on", "off"]}}
    grid = list(read_search(toy("bowl", params=params), []).space.grid())
    assert grid == [*({"a": "on", "b": b} for b in (0, 0.1, 0.2, 0.3)), {"a": "off"}]


leaves = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5)
)
keys = st.sampled_from(["values", "min", "max", "log", "step", "when", "x", "y"])
anything = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4))


@given(st.sampled_from(["params.x", "params.y", "params", "data", "prune", "finals", "points", "minimize"]), anything)
def test_any_value_is_accepted_or_refused_with_a_message(key, value):
    try:
        spec = read_search(toy("bowl"), {key: value})
    except InputError as error:
        assert key.partition(".")[0] in str(error) or "maximize" in str(error)
    else:
        assert all(dimension.domain.size >= 1 for dimension in spec.space.dimensions)


@given(st.dictionaries(st.sampled_from("abc"), st.sampled_from(["no", "1e-3", 1e-3, "010", None, "a: b"])))
def test_a_dumped_file_reads_back_the_same(tmp_path_factory, params):
    file = write(tmp_path_factory.mktemp("dump"), dump({"params": params}))
    assert json.dumps(read_document(file, []).content) == json.dumps({"params": params})


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("30m", 1800), ("1h 30M", 5400), (2.5, 2.5)])
def test_durations(text, seconds):
    assert math.isclose(read_seconds(text), seconds)


@pytest.mark.parametrize("text", ["soon", "0", "-3m", "5 weeks"])
def test_bad_durations(text):
    with pytest.raises(InputError, match="--time"):
        read_seconds(text)
