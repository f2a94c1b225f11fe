"""Reads questions from rows, whatever their columns are called and however they give the answer."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from string import ascii_uppercase
from typing import Any

from raysearch.errors import InputError
from trainables.tabular import Row, is_blank, tidy

USUAL_NAMES = {
    "id": ("id", "example_id"),
    "passage": ("passage", "article", "context"),
    "question": ("question",),
    "options": ("options", "choices"),
    "answer": ("answer", "label", "answerkey", "answer_key", "correct", "correct_answer"),
}
OPTION_COLUMN = re.compile(r"(?:(option|choice|answer|ending)_?)?([a-j]|\d{1,2})")
FEWEST_OPTIONS, MOST_OPTIONS = 2, 10
Columns = Mapping[str, str | list[str]]


@dataclass(frozen=True)
class Question:
    id: str
    passage: str
    question: str
    options: list[str]
    answer: int | None = None

    @property
    def group(self) -> str:
        """Questions of one group stay in one split, and count as one draw in an interval."""
        return _plain(self.passage or self.question)


@lru_cache(16)  # a passage's questions come together
def _plain(text: str) -> str:
    return " ".join(text.lower().split())


def landmarks(columns: Columns) -> list[str]:
    return list(dict.fromkeys([tidy(columns.get("question", "question")), "question"]))


def read_question(where: str, row: dict[str, Any], columns: Columns) -> Question:
    """Without its answer."""
    question, passage, given_id = (_find(where, row, columns, role) for role in ("question", "passage", "id"))
    if question is None or is_blank(row[question]):
        problem = (
            f", column {question}: it is empty"
            if question
            else f": there is no column question among {', '.join(row)}; see data.columns"
        )
        raise InputError(where + problem)
    texts = [_text(where, name, row[name]) if name else "" for name in (given_id, passage, question)]
    return Question(texts[0], texts[1], texts[2], _options(where, row, columns))


def read_questions(rows: Iterable[Row], columns: Columns, answer_format: str) -> list[Question]:
    questions, labels, passages = list[Question](), {}, dict[str, str]()
    for where, row in rows:
        question, column = read_question(where, row, columns), _find(where, row, columns, "answer")
        if column and not is_blank(row[column]) and row[column] != -1:  # the hub marks a missing label as -1
            labels[len(questions)] = f"{where}, column {column}", _text(where, column, row[column])
        passage = passages.setdefault(question.passage, question.passage)  # one copy of each
        questions.append(replace(question, id=question.id or str(len(questions) + 1), passage=passage))
    answers = _answers(questions, labels, answer_format)
    return [replace(question, answer=answers.get(index)) for index, question in enumerate(questions)]


def _find(where: str, row: dict[str, Any], columns: Columns, role: str) -> str | None:
    if role in columns and tidy(columns[role]) in row:
        return tidy(columns[role])
    found = [name for name in USUAL_NAMES[role] if name in row]
    if role in columns and not found and role not in ("answer", "id"):
        raise InputError(f"{where}: there is no column {columns[role]} (data.columns.{role}) among {', '.join(row)}")
    if len(found) > 1 and role != "id":
        raise InputError(f"{where}: {' and '.join(found)} could each be the {role}; set data.columns.{role}")
    return found[0] if found else None


def _text(where: str, column: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise InputError(f"{where}, column {column}: {value!r:.60} is not text")
    if isinstance(value, float) and value.is_integer():  # a column of whole numbers with gaps
        value = int(value)
    return "" if is_blank(value) else str(value).replace("\r\n", "\n").strip()


def _options(where: str, row: dict[str, Any], columns: Columns) -> list[str]:
    named = columns.get("options")
    single = _find(where, row, {} if isinstance(named, list) else columns, "options")
    if single and not (isinstance(named, list) and tidy(named[0]) in row):
        options, place = [_text(where, single, option) for option in _listed(where, single, row[single])], single
    else:
        names = list(map(tidy, named)) if isinstance(named, list) else _option_columns(where, row)
        for missing in (name for name in names[:FEWEST_OPTIONS] if name not in row):
            raise InputError(f"{where}: there is no column {missing} (data.columns.options) among {', '.join(row)}")
        options, place = [_text(where, name, row.get(name)) for name in names], f"{names[0]} to {names[-1]}"
        while options and not options[-1]:
            options.pop()
        if "" in options:
            raise InputError(f"{where}, column {names[options.index('')]}: an option is empty, but a later one is not")
    if not FEWEST_OPTIONS <= len(options) <= MOST_OPTIONS:
        raise InputError(f"{where}, column {place}: a question needs 2 to 10 options, and this has {len(options)}")
    return options


def _listed(where: str, column: str, value: Any) -> list[Any]:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        value = None
    value = value.get("text", list(value.values())) if isinstance(value, dict) else value
    if not isinstance(value, list):
        raise InputError(f'{where}, column {column}: it must be a list, such as ["yes", "no"]')
    return value


def _option_columns(where: str, row: dict[str, Any]) -> list[str]:
    found = [match for match in map(OPTION_COLUMN.fullmatch, row) if match]
    if len({(match[1], match[2].isdigit()) for match in found}) != 1:
        raise InputError(f"{where}: cannot tell which of {', '.join(row)} hold the options; set data.columns.options")
    return [match[0] for match in sorted(found, key=lambda match: match[2].zfill(2))]


def _as_letter(label: str, options: list[str]) -> int | None:
    found = re.fullmatch(r"\(?([A-J])[.)]?", label.upper())
    return ascii_uppercase.index(found[1]) if found else None


def _as_text(label: str, options: list[str]) -> int | None:
    matches = [i for i, o in enumerate(options) if o == label] or [
        i for i, o in enumerate(options) if _plain(o) == _plain(label)
    ]
    return matches[0] if matches else None


def _as_index(base: int) -> Callable[[str, list[str]], int | None]:
    return lambda label, options: (
        int(found[1]) - base if (found := re.fullmatch(r"(\d{1,4})([.,]0+)?", label)) else None
    )


READINGS = {"letter": _as_letter, "text": _as_text, "from_0": _as_index(0), "from_1": _as_index(1)}


def _answers(questions: list[Question], labels: dict[int, tuple[str, str]], answer_format: str) -> dict[int, int]:
    """A whole column is read in one way, and only if no other way that fits it would give other answers."""
    readings: dict[str, dict[int, int]] = {}
    for name in READINGS if answer_format == "auto" else [answer_format]:
        read = {index: READINGS[name](label, questions[index].options) for index, (_, label) in labels.items()}
        readings[name] = {i: n for i, n in read.items() if n is not None and 0 <= n < len(questions[i].options)}
    best = max(readings, key=lambda name: len(readings[name]))
    for index in (index for index in labels if index not in readings[best]):
        (where, label), count = labels[index], len(questions[index].options)
        raise InputError(
            f"{where}: {label!r:.60} names none of the {count} options (answers are read as `{best}`; see data.answers)"
        )
    for rival in (name for name, own in readings.items() if len(own) == len(labels) and own != readings[best]):
        where = next(iter(labels.values()))[0]
        raise InputError(f"{where}: the answers could be read as `{best}` or as `{rival}`; say which with data.answers")
    return readings[best]
