"""What every built-in trainable promises the service and its users."""

import json
import shutil

import mlflow.pyfunc
import pandas as pd
import pytest

from raysearch.api import read_search
from raysearch.search.single import run_again
from tests.support.running import assert_readable_weights, child_runs, command, small_search

ASKED = {
    "ccs": [
        {"passage": "The key is in the shed.", "question": "Where is the key?", "options": ["attic", "shed"]},
        {"question": "Where?", "options": ["a", "b", "c"]},
    ],
    "reader": [
        {"context": "The key is in the shed.", "question": "Where is the key?"},
        {"context": "Nothing.", "question": "Where?"},
    ],
}


@pytest.mark.parametrize("kind", ASKED)
def test_the_contract(kind, tiny, tmp_path, settings):
    result = small_search(kind, tiny)
    trainable = read_search(result.document.content, []).trainable
    assert all(
        field.description for fields in (trainable.Data, trainable.Params) for field in fields.model_fields.values()
    )
    assert result.state == "finished" and "failed" not in set(result.trials.state)
    assert all(score["low"] <= score["value"] <= score["high"] for score in result.test.values())
    assert all(file.startswith(str(settings.cache)) for files in result.prepared.values() for file in files)

    best = result.records[result.best["number"]]
    assert run_again(result, best.number, settings) == pytest.approx(best.metrics, rel=1e-3)
    client, _ = child_runs(result)
    assert_readable_weights(client, result.trial_rows()[best.number]["mlflow_run_id"])

    shutil.rmtree(settings.cache.uri)
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, ASKED[kind])))
    folder = client.download_artifacts(result.store.attributes["mlflow"]["run"], "model", str(tmp_path))
    model = mlflow.pyfunc.load_model(folder)
    answers = result.predict(ASKED[kind])
    assert [set(answer) for answer in answers] == [{"answer", "probability"}] * 2
    assert answers == list(map(json.loads, command("predict", kind, tmp_path / "new.jsonl").stdout.splitlines()))
    assert answers == model.predict(pd.DataFrame(ASKED[kind])).to_dict("records")
    assert model.metadata.signature.inputs.input_names() == list(trainable.inputs)
    assert not list(tmp_path.glob("model/**/*.pkl"))
