import gzip
import json
import zipfile

import numpy as np
import pytest
import torch

from raysearch import InputError, Trial
from raysearch.cache import Cache
from raysearch.storage import Location
from tests.support.running import search_here
from trainables.reader import squad
from trainables.reader.fields import Data, Params
from trainables.reader.frozen import WordEncoder
from trainables.reader.generated import generate
from trainables.reader.glove import Glove
from trainables.reader.trainable import Reader
from trainables.weights import WEIGHTS

SMALL = {"hidden_size": 4, "characters": 2, "epochs": 1.5, "batch_size": 16, "evaluations": 3, "tries": 2}
VECTORS = b"the 0.1 0.2\n. . . 9 9\nKitchen 1 2\nkitchen 3 4\nkey -1 1e-1\n"


def squad_file(file, questions):
    def entry(q):
        return {
            "id": q.id,
            "question": q.question,
            "answers": [{"text": text, "answer_start": q.start} for text in q.answers],
        }

    articles = [{"title": q.article, "paragraphs": [{"context": q.context, "qas": [entry(q)]}]} for q in questions]
    file.write_text(json.dumps({"version": "mine", "data": articles}))
    return file


@pytest.fixture
def loaded(settings):
    data = Data(dataset="generated", embeddings="none", train=64, validation=20, test=20)
    return Reader().load(data, Reader().prepare(data, Cache(settings.cache, None)), settings.cache)


@pytest.mark.parametrize(("optimizer", "reports"), [("adam", 2), ("adadelta", 4), ("adam", 5)])
def test_a_resumed_trial_equals_an_unbroken_one(loaded, tmp_path, optimizer, reports):
    def train(folder, on_report=lambda *_: None):
        trial = Trial(Params(optimizer=optimizer, **SMALL), 7, Location(str(tmp_path / folder)), on_report)
        Reader().train(loaded, trial)
        return [(point.step, point.metrics) for point in trial.curve], trial.metrics, (trial.folder / WEIGHTS).read()

    def die(trial, _):
        if len(trial.curve) == reports:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("broken", die)
    assert train("broken") == train("whole")


def test_the_try_with_the_lowest_nll_is_kept(loaded, tmp_path):
    trial = Trial(Params(**{**SMALL, "evaluations": 1, "tries": 3}), 0, Location(str(tmp_path)))
    Reader().train(loaded, trial)
    nlls = [point.metrics["val/nll"] for point in trial.curve]
    assert len(set(nlls)) == 3 and trial.metrics["val/nll"] == min(nlls)


def test_the_reader_learns_the_generated_task():
    params = {"tries": 1, "epochs": 3, "hidden_size": 32, "optimizer": "adadelta", "learning_rate": 1.4, "dropout": 0}
    result = search_here("reader-demo", set={"trials": 1, "params": params, "finals": False, "data.test": 200})
    assert result.test["f1"]["low"] > result.baselines["abstain"]["f1"]["high"] + 20
    assert set(result.test) == set(result.baselines["abstain"]) == {"em", "f1", "answerable_f1", "avna"}


@pytest.mark.parametrize("embeddings", ["glove", "frozen"])
def test_a_users_own_file_with_each_kind_of_vectors(tmp_path, tiny, embeddings):
    from dataclasses import replace

    questions = [
        replace(q, context=q.context + " And so on." * (150 * (n % 10 == 0)))
        for n, q in enumerate(generate("own", 100))
    ]
    (tmp_path / "vectors.txt").write_bytes(VECTORS)
    source = tiny["bert"] if embeddings == "frozen" else str(tmp_path / "vectors.txt")
    data = {"dataset": str(squad_file(tmp_path / "own.json", questions)), "embeddings": source, "precision": "fp32"}
    params = {**SMALL, "term_frequency": True, "tries": 1}
    result = search_here(
        {"trainable": "trainables.reader:Reader", "data": data, "params": params, "maximize": "val/f1", "finals": False}
    )
    files = result.winner_files()
    official = json.loads(files["test/predictions.json"])
    assert len(official) == result.test["f1"]["n"] == 10  # the long passage too
    assert files["test/attention.png"].startswith(b"\x89PNG")
    predicted = dict(zip((q.id for q in questions), result.predict(tmp_path / "own.json"), strict=True))
    assert official == {name: predicted[name]["answer"] for name in official}


@pytest.mark.parametrize("offset", [4, 4.0, "4"])
def test_an_offset_may_be_written_as_exports_write_it(tmp_path, offset):
    question = squad.Question("q17", "Cats", "The cat sat.", "Who?", ["cat"], offset)
    assert [repr(q.start) for q in squad.read_file(squad_file(tmp_path / "own.json", [question]))] == ["4"]


def test_an_answer_that_is_not_at_its_offset_names_its_question(tmp_path):
    question = squad.Question("q17", "Cats", "The cat sat.", "Who?", ["cat"], 5)
    with pytest.raises(InputError, match=r"own\.json.*question q17: the answer 'cat' is not at offset 5"):
        squad.read_file(squad_file(tmp_path / "own.json", [question]))


def test_the_dev_set_is_halved_by_article(shared_data):
    dev = squad.squad_v2("validation", shared_data)
    validation, test = ({q.article for q in half} for half in squad.divide(dev, {"validation": 1, "test": 1}).values())
    assert not validation & test and 0.45 < sum(q.article in test for q in dev) / len(dev) < 0.55
    assert {(q.id, q.question) for q in squad.squad_v2("validation", shared_data / "originals")} <= {
        (q.id, q.question) for q in dev
    }


def test_word_vectors_plain_gzipped_or_zipped(tmp_path):
    (tmp_path / "v.txt").write_bytes(b"5 2\r\n" + VECTORS.replace(b"\n", b"\r\n"))
    (tmp_path / "v.gz").write_bytes(gzip.compress(VECTORS))
    with zipfile.ZipFile(tmp_path / "v.zip", "w") as archive:
        archive.writestr("narrow.txt", "the 5")
        archive.writestr("wide.txt", VECTORS)
    for name in ("v.txt", "v.gz", "v.zip"):
        words = ["The", "Kitchen", "kitchen", ".", "key"]
        np.testing.assert_allclose(
            Glove(tmp_path / name, words).vectors(words), [[0.1, 0.2], [1, 2], [3, 4], [0, 0], [-1, 0.1]]
        )


def test_frozen_vectors_are_each_words_mean_piece(tiny):
    encoder, text = WordEncoder(tiny["bert"], None, "fp32"), "The keyladder is in the attic"
    pieces = encoder.tokenizer(text, return_tensors="pt").to(encoder.net.device)
    states, words = encoder.net(input_ids=pieces.input_ids).last_hidden_state[0].cpu(), torch.tensor(pieces.word_ids())
    expected = torch.nn.functional.layer_norm(torch.stack([states[words == word].mean(0) for word in range(6)]), [32])
    torch.testing.assert_close(encoder.encode(["A longer text, " * 9, text])[1].float(), expected, atol=5e-3, rtol=0)


def test_frozen_vectors_of_a_long_text_are_averaged_over_its_windows(tiny):
    encoder, text = WordEncoder(tiny["bert"], None, "fp32"), "The keyladder is in the attic " * 8
    encoder.window = 20
    windows = encoder.tokenizer(text, truncation=True, max_length=20, stride=5, return_overflowing_tokens=True)
    pieces = [[] for _ in text.split()]
    for index, ids in enumerate(windows.input_ids):
        states = encoder.net(input_ids=torch.tensor([ids], device=encoder.net.device)).last_hidden_state[0].cpu()
        for word, state in zip(windows.word_ids(index), states, strict=True):
            if word is not None:
                pieces[word].append(state)
    expected = torch.nn.functional.layer_norm(torch.stack([torch.stack(own).mean(0) for own in pieces]), [32])
    assert len(windows.input_ids) > 2
    torch.testing.assert_close(encoder.encode(["attic", text])[1].float(), expected, atol=5e-3, rtol=0)
