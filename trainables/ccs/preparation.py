"""From a search file's `data` to cached activations."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import batched
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from raysearch.cache import Cache
from raysearch.errors import InputError
from raysearch.identity import digest
from raysearch.trainable import Prepared
from trainables.ccs.data import generated
from trainables.ccs.data.questions import Question
from trainables.ccs.data.sources import content_of, read_dataset
from trainables.ccs.data.splits import make_splits
from trainables.hub import find_model
from trainables.sampling import SPLITS, describe_sizes

if TYPE_CHECKING:
    from trainables.ccs.fields import Data

EXTRACTOR = "trainables.ccs.extraction.extractor:Extractor"
QUESTIONS_PER_SHARD = 32
SAMPLING_VERSION = 1  # raise it when files are read or split differently
MOST_NUMBERS = 2**31  # in one layer of one split, which a worker holds whole
FLAN_WAS_TUNED_ON = ("race", "arc_easy", "arc_challenge", "cosmos_qa")


def prepare(data: Data, cache: Cache) -> Prepared:
    splits, notes = read_splits(data, cache)
    model = find_model(data.model, data.revision)
    _check_size(data, splits, model.width or 1)
    options = {
        "model": model.name,
        "revision": model.revision,
        "precision": cache.ask_worker("trainables.hardware:resolve_precision")
        if data.precision == "auto"
        else data.precision,
        "layers": list(range(1, model.depth + 1)),  # all of them, so that any later search finds its own
        "wording": asdict(data.wording),
        "max_tokens": data.max_tokens,
    }
    shards = {
        split: [
            extractor_rows(shard, data.orders, split != "train")
            for shard in batched(rows, QUESTIONS_PER_SHARD, strict=False)
        ]
        for split, rows in splits.items()
    }
    every_shard = [shard for split in SPLITS for shard in shards[split]]
    names = iter(cache.map(EXTRACTOR, options, every_shard, f"Extracting activations from {data.model}"))
    files = {split: [next(names) for _ in shards[split]] for split in SPLITS}
    for split, rows in splits.items():
        about = {
            "id": [q.id for q in rows],
            "options": [len(q.options) for q in rows],
            "group": [digest(q.group) for q in rows],
        }
        files[f"{split}_questions"] = [
            cache.put(pa.table({**about, "answer": [-1 if q.answer is None else q.answer for q in rows]}))
        ]
    content = digest(
        model.revision,
        {split: [digest(q.passage, q.question, q.options, q.answer) for q in rows] for split, rows in splits.items()},
    )
    return Prepared(
        files, {"extractor": options, "orders": data.orders}, content, [describe_sizes(splits), *notes, *_notes(data)]
    )


def extractor_rows(questions: Sequence[Question], orders: int, zero_shot: bool) -> list[dict[str, Any]]:
    """Each question in each order. Labels stay out, so nothing that is extracted can depend on them."""
    return [
        {
            "passage": q.passage,
            "question": q.question,
            "options": q.options[shift:] + q.options[:shift],
            "zero_shot": zero_shot,
        }
        for q in questions
        for shift in (order * len(q.options) // orders for order in range(orders))
    ]


def read_splits(data: Data, cache: Cache) -> tuple[dict[str, list[Question]], list[str]]:
    """Reading all of a large data set to sample from it takes longer than many a search, so the sample is kept."""
    names = [name for name in (data.dataset, data.test_dataset) if name]
    contents = [None if name == "generated" else content_of(name, cache) for name in names]
    if None in contents:
        return _sample(data, cache)

    def as_json() -> Any:
        splits, notes = _sample(data, cache)
        return {split: [vars(question) for question in rows] for split, rows in splits.items()}, notes

    key = [SAMPLING_VERSION, names, contents, data.model_dump(include={"columns", "answers", *SPLITS})]
    splits, notes = cache.remember(key, as_json)
    return {split: [Question(**fields) for fields in rows] for split, rows in splits.items()}, notes


def _sample(data: Data, cache: Cache) -> tuple[dict[str, list[Question]], list[str]]:
    sizes = {split: getattr(data, split) for split in SPLITS}

    def pools(name: str) -> dict[str, list[Question]]:
        if name != "generated":
            return read_dataset(name, dict(data.columns.items()), data.answers, cache)
        if "all" in sizes.values():
            raise InputError("data: the generated task has no end, so train, validation and test must be numbers")
        return {split: generated.generate(split, sizes[split] + 10) for split in SPLITS}

    if data.test_dataset in (None, data.dataset):
        return make_splits(pools(data.dataset), sizes)
    splits, notes = make_splits(pools(data.dataset), {**sizes, "test": 0})
    used = {question.group for rows in splits.values() for question in rows}
    others = {name: [q for q in pool if q.group not in used] for name, pool in pools(str(data.test_dataset)).items()}
    tested, test_notes = make_splits(others, {"train": 0, "validation": 0, "test": data.test})
    return {**splits, "test": tested["test"]}, [
        *notes,
        f"The test questions are from {data.test_dataset}.",
        *test_notes,
    ]


def _check_size(data: Data, splits: dict[str, list[Question]], width: int) -> None:
    views = data.orders * len(data.wording.endings) * (1 + data.wording.negations)
    for split, rows in splits.items():
        each = views * width * max((len(question.options) for question in rows), default=0)
        if len(rows) * each > MOST_NUMBERS:
            raise InputError(
                f"data.{split}: one layer's activations for {len(rows):,} questions are too many for a worker to hold; "
                f"with this model and these prompts, take at most {MOST_NUMBERS // each:,}"
            )


def _notes(data: Data) -> list[str]:
    notes = ["Probes were fitted without labels. If the objective is val/accuracy, validation labels chose among them."]
    if data.dataset == "generated":
        notes.append("The questions are generated, so the scores say nothing about real data.")
    elif "flan-t5" in data.model.lower() and (data.test_dataset or data.dataset) in FLAN_WAS_TUNED_ON:
        notes.append("Flan-T5 was tuned on this data set's training split, but not on its dev or test split.")
    return notes
