"""Finds a data set's splits: on the hub, in a local folder, in its authors' own format, or in a user's file."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from raysearch.cache import Cache
from raysearch.errors import InputError
from raysearch.identity import file_digest
from trainables.ccs.data.questions import Columns, Question, landmarks, read_questions
from trainables.hub_data import hub_splits
from trainables.tabular import Row, read_rows, table_rows

SPLIT_NAMES = {"train": ("train",), "validation": ("validation", "valid", "val", "dev"), "test": ("test",)}
TABLES = (".parquet", ".csv", ".tsv", ".jsonl", ".json")


def _arc(row: dict[str, Any]) -> dict[str, Any]:
    """Its options are keyed A to E or 1 to 4."""
    if isinstance(row["question"], dict):  # the authors' layout
        choices = {key: [choice[key] for choice in row["question"]["choices"]] for key in ("text", "label")}
        row = {**row, "question": row["question"]["stem"], "choices": choices}
    keys, key = row["choices"]["label"], row.get("answerkey")
    return {**row, "answerkey": ascii_uppercase[keys.index(key)] if key in keys else key}


def _swag(row: dict[str, Any]) -> dict[str, Any]:
    options = [f"{row['sent2']} {row[f'ending{index}']}" for index in range(4)]
    return {"passage": row["sent1"], "question": "What happens next?", "options": options, "label": row.get("label")}


@dataclass(frozen=True)
class Public:
    hub: tuple[str, ...]
    answers: str
    authors_folders: tuple[str, ...] = ()
    adapt: Callable[[dict[str, Any]], dict[str, Any]] = dict


PUBLIC = {
    "race": Public(("ehovy/race", "all"), "letter", ("race/RACE", "RACE")),
    "arc_easy": Public(("allenai/ai2_arc", "ARC-Easy"), "letter", ("arc/ARC-Easy", "ARC-Easy"), _arc),
    "arc_challenge": Public(
        ("allenai/ai2_arc", "ARC-Challenge"), "letter", ("arc/ARC-Challenge", "ARC-Challenge"), _arc
    ),
    "swag": Public(("allenai/swag", "regular"), "from_0", (), _swag),
    "cosmos_qa": Public(("allenai/cosmos_qa@refs/convert/parquet",), "from_0"),  # its main branch is a script
}


def read_dataset(name: str, columns: Columns, answers: str, cache: Cache) -> dict[str, list[Question]]:
    """By split, or under "file" if there is just one file."""
    public, paths = PUBLIC.get(name), _locate(name, cache)
    if paths:
        marks = ["question", "sent1"] if public else landmarks(columns)
        found = {
            split: _race_folder(path) if path.is_dir() else read_rows(path, marks) for split, path in paths.items()
        }
    else:
        found = _from_hub(name, public.hub) if public else _from_hub("NAME", tuple(name.split(":")[1:]))
    if public:
        pools = {split: read_questions(_adapted(rows, name), {}, public.answers) for split, rows in found.items()}
    else:
        pools = {split: read_questions(rows, columns, answers) for split, rows in found.items()}
    if not any(pools.values()):
        raise InputError(f"data.dataset: {name} has no questions")
    if not public and "answer" in columns and all(q.answer is None for pool in pools.values() for q in pool):
        raise InputError(f"data.columns.answer: {name} has no column {columns['answer']}, or it is empty")
    return pools


def content_of(name: str, cache: Cache) -> dict[str, str] | None:
    """Digests of a data set's files, if each split is one local file."""
    paths = _locate(name, cache)
    if not paths or any(path.is_dir() for path in paths.values()):
        return None
    return {split: path.suffix + file_digest(path) for split, path in paths.items()}


def read_new(file: Path, columns: Columns) -> Iterator[Row]:
    """Rows to predict for, which may be in ARC's or SWAG's own layout."""
    for where, row in read_rows(file, [*landmarks(columns), "sent1"]):
        layout = "swag" if "sent2" in row else "arc_easy" if isinstance(row.get("question"), dict) else None
        yield from _adapted(iter([(where, row)]), layout) if layout else [(where, row)]


def _from_hub(name: str, path: tuple[str, ...]) -> dict[str, Iterator[Row]]:
    tables = hub_splits(name, path)
    named = {split: next((own for own in names if own in tables), None) for split, names in SPLIT_NAMES.items()}
    return {split: table_rows(tables[own], f"{path[0]}, {own}") for split, own in named.items() if own}


def _locate(name: str, cache: Cache) -> dict[str, Path]:
    """Empty if it is to come from the hub."""
    root = cache.data_folder
    if name.startswith("hub:") or (name in PUBLIC and root is None):
        return {}
    if name in PUBLIC and root is not None:
        # The folder itself counts only under the data set's name, or another data set's files would pass for it.
        folders = [root / name, *(root / own for own in PUBLIC[name].authors_folders)]
        folders += [root] * (root.name.lower() in {folder.name.lower() for folder in folders})
    else:
        hint = f"; the built-in ones are {', '.join(PUBLIC)}, and hub:OWNER/NAME names one on the hub"
        folders = [cache.find("data.dataset", name, hint)]
        if folders[0].is_file():
            return {"file": folders[0]}
    for found in (_in_folder(folder) for folder in folders if folder.is_dir()):
        if found:
            return found
    setting = "--data or RAYSEARCH_DATA" if name in PUBLIC else "data.dataset"
    raise InputError(f"{setting}: there is no train, validation or test file in {folders[0]}")


def _in_folder(folder: Path) -> dict[str, Path]:
    found = {}
    for split, names in SPLIT_NAMES.items():
        entries = [entry for entry in sorted(folder.iterdir()) if entry.stem.lower().rpartition("-")[2] in names]
        files = [entry for suffix in TABLES for entry in entries if entry.suffix.lower() == suffix]
        if candidates := files + [entry for entry in entries if entry.is_dir()]:
            found[split] = candidates[0]
    return found


def _race_folder(folder: Path) -> Iterator[Row]:
    """RACE's authors keep each passage, with its questions, as JSON in a .txt file."""
    for file in sorted(folder.rglob("*.txt")):
        try:
            content = json.loads(file.read_bytes())
            rows = list(zip(content["questions"], content["options"], content["answers"], strict=True))
            about = {"example_id": file.parent.name + file.name, "article": content["article"]}
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{file} is not a RACE passage with its questions, options and answers: {error}"
            ) from error
        for number, (question, options, answer) in enumerate(rows, 1):
            yield f"{file}, question {number}", {**about, "question": question, "options": options, "answer": answer}


def _adapted(rows: Iterator[Row], name: str) -> Iterator[Row]:
    for where, row in rows:
        try:
            yield where, PUBLIC[name].adapt(row)
        except (KeyError, TypeError) as error:
            raise InputError(f"{where} is not laid out as {name} is: {error} is missing or wrong") from error
