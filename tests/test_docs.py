"""The manual's examples run, and its tables list every key."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from raysearch.api import read_search
from raysearch.spec.schema import SearchFile
from tests.support.running import ROOT, search_here, toy
from trainables.ccs import fields as ccs
from trainables.reader import fields as reader


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_first_search(tmp_path):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    outputs = []
    for program, language in ((["bash", "-ec"], "bash"), ([sys.executable, "-c"], "python")):
        (example,) = examples("first-search.md", language)
        done = subprocess.run([*program, example], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        outputs.append(done.stdout.splitlines()[-1])
    assert "Learning curves" in Path(outputs[0]).read_text() and float(outputs[1]) > 0.9


@pytest.mark.parametrize(("index", "name"), [(0, "train"), (1, "Descent")])
def test_the_trainables(tmp_path, monkeypatch, index, name):
    (tmp_path / f"example_{index}.py").write_text(examples("own-trainable.md", "python")[index])
    monkeypatch.syspath_prepend(tmp_path)
    assert search_here(toy("", trainable=f"example_{index}:{name}", trials=16)).best["metrics"]["loss"] < 0.15


@pytest.mark.parametrize("page", ["search-file.md", "ccs.md", "reader.md"])
def test_the_search_files(tmp_path, page):
    assert examples(page, "yaml")
    for example in examples(page, "yaml"):
        (tmp_path / "example.yaml").write_text(example)
        assert read_search(tmp_path / "example.yaml", []).space.searched


@pytest.mark.parametrize(
    ("page", "models"),
    [("search-file.md", [SearchFile]), ("ccs.md", [ccs.Data, ccs.Params]), ("reader.md", [reader.Data, reader.Params])],
)
def test_every_key_is_documented(page, models):
    text = (ROOT / "docs" / page).read_text()
    assert not [name for model in models for name in model.model_fields if f"`{name}`" not in text]
