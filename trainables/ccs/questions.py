"""Multiple-choice questions in three splits that share no passage."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from raysearch.errors import InputError
from trainables.hub import read_split
from trainables.sampling import SPLITS, Size, take_groups

RACE_COLUMNS = ["example_id", "article", "question", "options", "answer"]


@dataclass(frozen=True)
class Question:
    id: str
    passage: str
    question: str
    options: list[str]
    answer: int


def race(split: str, folder: Path | None) -> list[Question]:
    rows = read_split("race", ("ehovy/race", "all"), split, folder, RACE_COLUMNS).to_pylist()
    return [_race_question(row, f"race/{split}, row {n}") for n, row in enumerate(rows, 1) if any(row.values())]


def _race_question(row: dict[str, Any], where: str) -> Question:
    for column in ("article", "question"):
        if not isinstance(row[column], str):
            raise InputError(f"{where}, column {column}: {row[column]!r} is not text")
    options, answer = row["options"], str(row["answer"]).strip().upper()
    if not isinstance(options, list) or len(options) != 4 or None in options:
        raise InputError(f"{where}, column options: {options!r:.80} is not a list of four options")
    if answer not in list(ascii_uppercase[:4]):
        raise InputError(f"{where}, column answer: {row['answer']!r} is not one of A, B, C and D")
    return Question(str(row["example_id"]), row["article"], row["question"], options, ascii_uppercase.index(answer))


def sample(pools: Mapping[str, Iterable[Question]], sizes: Mapping[str, Size]) -> dict[str, list[Question]]:
    """Whole passages, so that a causal model reads each once."""
    splits: dict[str, list[Question]] = {}
    reserved: set[str] = set()
    for split in SPLITS:
        free = [(key, question) for question in pools[split] if (key := passage_key(question)) not in reserved]
        reserved.update(key for key, _ in free)
        splits[split] = [question for _, question in take_groups(free, itemgetter(0), sizes[split], split)]
    return splits


def passage_key(question: Question) -> str:
    return _normalised(question.passage)


@lru_cache(16)  # a passage's questions come together
def _normalised(passage: str) -> str:
    return " ".join(passage.lower().split())
