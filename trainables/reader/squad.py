"""Questions in SQuAD's formats, in three splits that share no article."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from raysearch.errors import InputError
from raysearch.identity import digest
from trainables.hub_data import hub_splits
from trainables.tabular import Row, read_rows, table_rows

AUTHORS_FILES = {"train": "train-v2.0.json", "validation": "dev-v2.0.json"}


@dataclass(frozen=True)
class Question:
    id: str
    article: str
    context: str
    question: str
    answers: list[str]  # none if the passage has no answer
    start: int  # of the first answer, in characters


def squad_v2(split: str, folder: Path | None) -> list[Question]:
    if folder is None:
        return _checked(table_rows(hub_splits("squad_v2", ("rajpurkar/squad_v2",))[split], split))
    names = (f"{split}.parquet", AUTHORS_FILES[split])
    for file in (place / name for place in (folder / "squad_v2", folder) for name in names):
        if file.is_file():
            return read_file(file)
    raise InputError(f"--data or RAYSEARCH_DATA: {folder / 'squad_v2'} has neither {' nor '.join(names)}")


def read_file(file: Path) -> list[Question]:
    return _checked(read_any(file))


def read_any(file: Path) -> Iterator[Row]:
    """The hub's flat rows, from a table of those or from the authors' nested JSON."""
    for where, row in read_rows(file, ["question"]):
        yield from _unnested(where, row) if "paragraphs" in row else [(where, row)]


def read_question(where: str, row: dict[str, Any]) -> Question:
    """Without its answers."""
    for key in ("context", "question"):
        if not isinstance(row.get(key), str) or not row[key].strip():
            raise InputError(f"{where}: its {key} is missing, empty or not text")
    article = str(row.get("title") or digest(row["context"]))
    return Question(str(row.get("id", where)), article, row["context"], row["question"].strip(), [], 0)


def _unnested(where: str, article: dict[str, Any]) -> Iterator[Row]:
    try:
        for paragraph in article["paragraphs"]:
            for entry in paragraph["qas"]:
                found = [] if entry.get("is_impossible") else entry.get("answers", [])
                answers = {key: [answer[key] for answer in found] for key in ("text", "answer_start")}
                about = {"title": article.get("title"), "context": paragraph["context"], "answers": answers}
                yield f"{where}, question {entry['id']}", {"id": entry["id"], "question": entry["question"], **about}
    except (KeyError, TypeError, AttributeError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else "something has the wrong type"
        layout = "{data: [{paragraphs: [{context, qas: [{id, question, answers: [{text, answer_start}]}]}]}]}"
        raise InputError(f"{where}: {problem}; SQuAD's format is {layout}") from error


def _checked(rows: Iterable[Row]) -> list[Question]:
    questions: dict[str, Question] = {}
    contexts: dict[str, str] = {}  # one copy of each, not one per question
    for place, row in rows:
        question = read_question(place, row)
        where = place if question.id in place else f"{place}, question {question.id}"
        try:
            answers = list(zip(row["answers"]["text"], map(_offset, row["answers"]["answer_start"]), strict=True))
        except KeyError, TypeError, ValueError:
            raise InputError(f"{where}: answers must hold two lists of one length, text and answer_start") from None
        for text, start in answers:
            if not isinstance(text, str) or not text.strip() or not isinstance(start, int) or start < 0:
                raise InputError(f"{where}: an answer needs a text and an offset from 0, not {text!r} and {start!r}")
            if (found := question.context[start : start + len(text)]) != text:
                raise InputError(f"{where}: the answer {text!r} is not at offset {start}, where there is {found!r}")
        if question.id in questions:
            raise InputError(f"{where}: an earlier question has the same id")
        context, texts = contexts.setdefault(question.context, question.context), [text for text, _ in answers]
        questions[question.id] = replace(
            question, context=context, answers=texts, start=answers[0][1] if answers else 0
        )
    return list(questions.values())


def _offset(value: Any) -> Any:
    """Exports turn 10 into 10.0 or "10"."""
    digits = str(value).strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() else value


def divide(questions: list[Question], shares: dict[str, float]) -> dict[str, list[Question]]:
    """Whole articles, each to the split that is furthest below its share."""
    sizes = Counter(question.article for question in questions)
    if len(sizes) < len(shares):
        raise InputError(f"data: {len(sizes)} articles cannot make the splits {', '.join(shares)}, which share none")
    filled, split_of = dict.fromkeys(shares, 0), {}
    for article in sorted(sizes, key=lambda article: (-sizes[article], digest(article))):
        split_of[article] = min(shares, key=lambda split: (filled[split] / shares[split], -shares[split]))
        filled[split_of[article]] += sizes[article]
    return {split: [question for question in questions if split_of[question.article] == split] for split in shares}
