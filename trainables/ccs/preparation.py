"""From a search file's `data` to cached activations."""

from dataclasses import asdict
from typing import Any

import pyarrow as pa

from raysearch.cache import Cache
from raysearch.errors import InputError
from raysearch.identity import digest
from raysearch.trainable import Prepared
from trainables.ccs import generated, questions
from trainables.ccs.fields import Data
from trainables.ccs.questions import Question
from trainables.hub import find_model
from trainables.sampling import SPLITS

EXTRACTOR = "trainables.ccs.extraction.extractor:Extractor"
QUESTIONS_PER_SHARD = 32


def prepare(data: Data, cache: Cache) -> Prepared:
    splits = _read(data, cache)
    model = find_model(data.model, data.revision)
    auto = data.precision == "auto"
    options = {
        "model": model.name,
        "revision": model.revision,
        "precision": cache.ask_worker("trainables.hardware:resolve_precision") if auto else data.precision,
        "layers": list(range(1, model.depth + 1)),  # all of them, so that any later search finds its own
        "prompt": data.prompt,
        "max_tokens": data.max_tokens,
    }
    shards = {split: _shards(splits[split], zero_shot=split != "train") for split in SPLITS}
    every_shard = [shard for split in SPLITS for shard in shards[split]]
    names = iter(cache.map(EXTRACTOR, options, every_shard, f"Extracting activations from {data.model}"))
    files = {split: [next(names) for _ in shards[split]] for split in SPLITS}
    for split, rows in splits.items():
        labels = {"answer": [q.answer for q in rows], "passage": [digest(questions.passage_key(q)) for q in rows]}
        files[f"{split}_labels"] = [cache.put(pa.table(labels))]
    content = digest(model.revision, {split: [asdict(question) for question in splits[split]] for split in SPLITS})
    return Prepared(files, {**options, "train": len(splits["train"])}, content, _notes(data))


def _read(data: Data, cache: Cache) -> dict[str, list[Question]]:
    sizes = {split: getattr(data, split) for split in SPLITS}
    if data.dataset == "race":
        return questions.sample({split: questions.race(split, cache.data_folder) for split in SPLITS}, sizes)
    if "all" in sizes.values():
        raise InputError("data: the generated task has no end, so train, validation and test must be numbers")
    return questions.sample({split: generated.generate(split, sizes[split] + 10) for split in SPLITS}, sizes)


def _shards(rows: list[Question], zero_shot: bool) -> list[list[dict[str, Any]]]:
    """Labels stay out, so nothing that is extracted can depend on them."""
    unlabelled = [
        {"id": q.id, "passage": q.passage, "question": q.question, "options": q.options, "zero_shot": zero_shot}
        for q in rows
    ]
    return [unlabelled[start : start + QUESTIONS_PER_SHARD] for start in range(0, len(rows), QUESTIONS_PER_SHARD)]


def _notes(data: Data) -> list[str]:
    notes = ["Probes were fitted without labels; validation labels chose among them."]
    if data.dataset == "generated":
        notes.append("The questions are generated, so the scores say nothing about real data.")
    elif "flan-t5" in data.model.lower():
        notes.append("Flan-T5 was tuned on RACE's training split; the test questions are from its test split.")
    return notes
