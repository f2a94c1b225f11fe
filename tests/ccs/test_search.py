import json
import random
from dataclasses import asdict

import pytest

from raysearch import InputError
from tests.support.running import search_here
from trainables.ccs.data.generated import generate


@pytest.fixture
def search(tiny):
    data = {"model": tiny["t5"], "train": 40, "validation": 30, "test": 30, "precision": "fp32"}
    params = {"layer": {"min": 1, "max": 3}, "epochs": 8}
    return {"extends": "ccs-demo", "data": data, "params": params, "trials": 6, "finals": {"top": 2, "seeds": 1}}


def own_folder(folder, relabel=lambda split, answer: answer, vary=False):
    folder.mkdir()
    for split in ("train", "validation", "test"):
        rows = [{**asdict(q), "answer": relabel(split, q.answer)} for q in generate(split, 40)]
        for row in rows[:: 3 if vary else 1000]:
            row["options"] += ["roof"] * (vary + (vary and split == "test"))
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return {"data.dataset": str(folder)}


def probes(result):
    return [(r.config, r.state, r.metrics, result.store.folder_of(r.key).read_all(r.files)) for r in result.records]


def test_no_probe_sees_a_training_label_and_no_choice_a_test_label(search, tmp_path):
    def run(shuffled):
        chance = random.Random(0)
        data = own_folder(
            tmp_path / shuffled, lambda split, answer: chance.randrange(4) if split == shuffled else answer
        )
        return search_here(search, shuffled, set=data)

    clean, train, test = map(run, ("nothing", "train", "test"))
    assert probes(clean) == probes(train) == probes(test)
    assert clean.outcome["run"] == train.outcome["run"] == test.outcome["run"]
    assert clean.test == train.test
    assert (
        len({result.store.attributes["prepared"].popitem()[1]["fingerprint"] for result in (clean, train, test)}) == 3
    )


@pytest.mark.parametrize("metric", ["val/zero_shot_agreement", "val/separation"])
def test_a_whole_search_runs_without_labels(search, tmp_path, metric):
    result = search_here(search, set={**own_folder(tmp_path / "data", lambda *_: None), "maximize": metric})
    assert (set(result.test), result.baselines) == ({"separation"}, {})


@pytest.mark.parametrize("data", [{"data.prompt": "both", "data.orders": 3}, {"data.method": "multifold"}])
def test_predict_reproduces_the_test_accuracy_with_options_that_vary(search, tmp_path, data):
    result = search_here(
        search, set={**own_folder(tmp_path / "data", vary=True), **data, "data.test": "all", "params.supervised": True}
    )
    rows = list(map(json.loads, (tmp_path / "data/test.jsonl").read_text().splitlines()))
    right = [
        "ABCDEF".index(said["answer"]) == row["answer"] for said, row in zip(result.predict(rows), rows, strict=True)
    ]
    assert sum(right) / len(right) == pytest.approx(result.test["accuracy"]["value"])
    assert result.baselines["chance"]["accuracy"]["value"] == pytest.approx(
        sum(1 / len(row["options"]) for row in rows) / 40
    )
    assert 0 <= result.best["metrics"]["val/supervised"] <= 1


def test_a_search_across_models_prepares_each_once_and_transfers(search, tiny, tmp_path, settings):
    other = own_folder(tmp_path / "data")["data.dataset"]
    changes = {
        "data.model": {"values": [tiny["gpt2"], tiny["bert"]]},
        "data.dataset": other,
        "data.test_dataset": "generated",
    }
    result = search_here(search, set={**changes, "sampler": "random"})
    assert {record.config["data.model"] for record in result.records} == {tiny["gpt2"], tiny["bert"]}
    assert len({name.partition("/")[0] for name in settings.cache.sizes()} - {"tables"}) == 2
    assert "The test questions are from generated." in result.notes


def test_a_search_without_test_questions_counts_no_look_at_them(search):
    assert search_here(search, set={"data.test": 0}).times_tested == 0


def test_changed_questions_are_not_mixed_with_old_trials(search, tmp_path):
    data = own_folder(tmp_path / "data")
    search_here(search, set=data)
    file = tmp_path / "data/validation.jsonl"
    file.write_text(file.read_text().replace("Where", "And where"))
    with pytest.raises(InputError, match="its data or model is not what its trials ran on"):
        search_here(search, set={**data, "trials": 7})


def test_more_activations_than_a_worker_holds_are_refused_before_extraction(search, tmp_path, settings):
    (tmp_path / "config.json").write_text(json.dumps({"num_layers": 3, "d_model": 2**24}))
    with pytest.raises(InputError, match=r"data\.train: .* 40 questions .* at most 32"):
        search_here(search, set={"data.model": str(tmp_path)})
    assert not settings.cache.sizes()


def test_a_layer_that_the_model_lacks_is_refused_at_once(search):
    with pytest.raises(InputError, match=r"params\.layer = 9: .* has layers 1 to 3"):
        search_here(search, set={"params.layer": 9})
