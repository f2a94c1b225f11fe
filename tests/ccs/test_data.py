import csv
import json
import socket

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raysearch import InputError
from raysearch.cache import Cache
from raysearch.storage import Location
from tests.support.running import command
from trainables.ccs.data.questions import Question
from trainables.ccs.data.sources import read_dataset
from trainables.ccs.data.splits import make_splits

CLEAN = 'passage,question,a,b,c,answer\n"Tea, then cake.",First?,tea,cake,,A\n,Größer?,1,20,300,C\n'
EXPECTED = [
    Question("1", "Tea, then cake.", "First?", ["tea", "cake"], 0),
    Question("2", "", "Größer?", ["1", "20", "300"], 2),
]
ROWS = [{"context": q.passage, "question": q.question, "choices": q.options, "label": q.answer} for q in EXPECTED]


def read(folder, content, name="mine.csv", columns=None, answers="auto"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_dataset(str(folder / name), columns or {}, answers, Cache(Location(""), None))["file"]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Quiz, week 3\n\n" + CLEAN.replace("A\n", "A\n,,,,,\n\n"),
        "sep=;\nPassage;QUESTION ;Option A;Option B;Option C;Correct Answer;\n"
        "Tea, then cake.;First?;tea;cake;;a;\n;Größer?;1;20;300;(c);\n",
        "passage\tquestion\tchoice1\tchoice2\tchoice3\tanswer\n"
        "Tea, then cake.\tFirst?\ttea\tcake\t\tTEA\n\tGrößer?\t1\t20\t300\t300\n",
        CLEAN.replace(",A\n", ",1\n").replace(",C\n", ",3.0\n"),
    ],
)
def test_files_as_people_save_them_read_as_the_clean_one(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


def test_json_json_lines_parquet_and_a_column_mapping(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "made.parquet")
    assert read(tmp_path, (tmp_path / "made.parquet").read_bytes(), "mine.PARQUET") == EXPECTED
    assert read(tmp_path, json.dumps({"data": ROWS}), "mine.json") == EXPECTED
    assert read(tmp_path, "\n\n".join(map(json.dumps, ROWS)), "mine.jsonl") == EXPECTED
    columns = {"passage": "Story", "question": "Ask", "options": ["x", "y", "z"], "answer": "key"}
    assert read(tmp_path, "story,ask,x,y,z,key\n" + CLEAN.partition("\n")[2], columns=columns) == EXPECTED


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN.replace(",C\n", ",D\n"), "row 3, column answer: 'D' names none of the 3 options"),
        (CLEAN.replace("First?", ""), "row 2, column question: it is empty"),
        (CLEAN.replace("1,20", "1,"), "row 3, column b: an option is empty"),
        (CLEAN.replace("tea,cake", "tea,"), "row 2, column a to c: a question needs 2 to 10 options"),
        (CLEAN.replace('"', "").replace(",A\n", ",A,x\n"), "row 2 has more cells than the header"),
        (CLEAN.replace('cake."', "cake."), "a quotation mark is out of place"),
        ("question,a,b,c,answer\nWhich?,x,y,z,1\nWhich now?,x,y,z,2\n", "could be read as `from_0` or as `from_1`"),
        (CLEAN.replace("question", "ask"), "no header with a column named question"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_row_is_named(tmp_path, content, said):
    with pytest.raises(InputError) as error:
        read(tmp_path, content)
    assert "mine.csv" in str(error.value) and said in str(error.value)


def test_the_index_base_can_be_given_and_labels_left_out(tmp_path):
    content = "question,a,b,c,answer\nWhich?,x,y,z,1\nWhich now?,x,y,z,\n"
    assert [question.answer for question in read(tmp_path, content, answers="from_1")] == [0, None]


texts = st.text(st.sampled_from('ab ,;"\n\té='), min_size=1, max_size=8).map(str.strip).filter(bool)


@given(st.lists(st.tuples(texts, texts, texts), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_any_text_survives_any_separator(tmp_path_factory, rows, separator):
    file = tmp_path_factory.mktemp("csv") / "any.csv"
    with file.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=separator).writerows([("question", "a", "b"), *rows])
    assert [(q.question, *q.options) for q in read(file.parent, file.read_bytes())] == rows


@given(
    st.sampled_from(
        [["file"], ["validation"], ["validation", "test"], ["train", "validation"], ["train", "validation", "test"]]
    ),
    st.lists(st.sampled_from([5, 30, 500, "all"]), min_size=3, max_size=3),
)
def test_splits_share_no_passage_and_say_when_they_were_carved(names, sizes):
    pools = {
        name: [Question("", f"passage {n // 2 + 290 * i}", f"{n}?", ["a", "b"], 0) for n in range(600)]
        for i, name in enumerate(names)
    }
    wanted = dict(zip(("train", "validation", "test"), sizes, strict=True))
    splits, notes = make_splits(pools, wanted)
    groups = [{question.group for question in split} for split in splits.values()]
    assert len(set.union(*groups)) == sum(map(len, groups))
    assert all(2 <= len(splits[name]) <= (600 if size == "all" else size) for name, size in wanted.items())
    assert bool(notes) == (len(names) < 3)


@pytest.mark.parametrize("name", ["race", "arc_easy", "arc_challenge", "swag", "cosmos_qa"])
def test_the_authors_formats_agree_with_the_hubs(shared_data, name):
    def questions(folder):
        pool = read_dataset(name, {}, "auto", Cache(Location(""), folder))["validation"]
        return {(q.group, q.question, tuple(q.options), q.answer) for q in pool}

    original = questions(shared_data / "originals")
    assert original and original <= questions(shared_data)


def test_an_unreachable_hub_says_how_to_supply_the_data(tiny, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path / "hub")}
        said = command(
            "prepare", "ccs-race", f"--set=data.model={tiny['t5']}", "--set=params.layer=1", env=variables, status=2
        ).stderr
    assert "ehovy/race" in said and "RAYSEARCH_DATA" in said


def test_a_hub_data_set_is_read_through_datasets(tmp_path, monkeypatch):
    """`datasets` takes a local folder where it takes a hub id."""
    monkeypatch.setattr("huggingface_hub.dataset_info", lambda *_, **__: None)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    (tmp_path / "set").mkdir()
    for split, rows in (("train", ROWS), ("test", [{**row, "label": -1} for row in ROWS])):
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / "set" / f"{split}.parquet")
    pools = read_dataset(f"hub:{tmp_path / 'set'}", {}, "auto", Cache(Location(""), None))
    assert pools["train"] == EXPECTED and [question.answer for question in pools["test"]] == [None, None]
