"""Questions in SQuAD's formats, in three splits that share no article."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raysearch.errors import InputError
from raysearch.identity import digest
from trainables.hub import read_split

AUTHORS_FILES = {"train": "train-v2.0.json", "validation": "dev-v2.0.json"}
COLUMNS = ["id", "title", "context", "question", "answers"]


@dataclass(frozen=True)
class Question:
    id: str
    article: str
    context: str
    question: str
    answers: list[str]  # none if the passage has no answer
    start: int  # of the first answer, in characters


def squad_v2(split: str, folder: Path | None) -> list[Question]:
    for place in (folder / "squad_v2", folder) if folder else ():
        if (place / AUTHORS_FILES[split]).is_file() and not (place / f"{split}.parquet").is_file():
            return read_file(place / AUTHORS_FILES[split])
    table = read_split("squad_v2", ("rajpurkar/squad_v2",), split, folder, COLUMNS)
    contexts: dict[str, str] = {}  # one copy of each, not one per question
    rows = (row for batch in table.to_batches(1000) for row in batch.to_pylist())
    return _checked(({**row, "context": contexts.setdefault(row["context"], row["context"])} for row in rows), split)


def read_file(file: Path) -> list[Question]:
    return _checked(read_rows(file), str(file))


def read_rows(file: Path) -> Iterator[dict[str, Any]]:
    """The authors' nested layout, as the hub's flat rows."""
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{file} is not readable JSON: {error}") from error
    where = str(file)
    try:
        for index, article in enumerate(content["data"]):
            where = f"{file}, article {index + 1}"
            for paragraph in article["paragraphs"]:
                for entry in paragraph["qas"]:
                    found = [] if entry.get("is_impossible") else entry.get("answers", [])
                    answers = {key: [answer[key] for answer in found] for key in ("text", "answer_start")}
                    about = {"title": article.get("title") or where, "context": paragraph["context"]}
                    yield {"id": entry["id"], "question": entry["question"], "answers": answers, **about}
    except (KeyError, TypeError, AttributeError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else "something has the wrong type"
        layout = "{data: [{paragraphs: [{context, qas: [{id, question, answers: [{text, answer_start}]}]}]}]}"
        raise InputError(f"{where}: {problem}; SQuAD's format is {layout}") from error


def _checked(rows: Iterable[dict[str, Any]], source: str) -> list[Question]:
    questions = []
    for row in rows:
        where, texts, starts = f"{source}, question {row['id']}", row["answers"]["text"], row["answers"]["answer_start"]
        for key in ("context", "question"):
            if not isinstance(row[key], str) or not row[key].strip():
                raise InputError(f"{where}: its {key} is empty or is not text")
        for text, start in zip(texts, starts, strict=True):
            if not isinstance(text, str) or not text.strip() or not isinstance(start, int) or start < 0:
                raise InputError(f"{where}: an answer needs a text and an offset from 0, not {text!r} and {start!r}")
            if (found := row["context"][start : start + len(text)]) != text:
                raise InputError(f"{where}: the answer {text!r} is not at offset {start}, where there is {found!r}")
        asked = row["question"].strip()
        questions.append(Question(str(row["id"]), str(row["title"]), row["context"], asked, texts, (starts or [0])[0]))
    for repeated in (name for name, count in Counter(q.id for q in questions).items() if count > 1):
        raise InputError(f"{source}: more than one question has the id {repeated}")
    return questions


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
