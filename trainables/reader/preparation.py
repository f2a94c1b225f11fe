"""From a search file's `data` to cached words and vectors."""

from itertools import batched
from operator import attrgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raysearch.cache import Cache
from raysearch.errors import InputError
from raysearch.identity import digest, file_digest
from raysearch.trainable import Prepared
from trainables.hub import find_model, hub_file
from trainables.reader import generated, squad
from trainables.reader.fields import Data
from trainables.reader.squad import Question
from trainables.sampling import SPLITS, describe_sizes, in_groups

FROZEN_DEFAULT = "FacebookAI/roberta-base"
TEXTS_PER_SHARD = {"words": 8192, "vectors": 512}
VECTOR_FILES = (".txt", ".gz", ".zip", ".vec")


def prepare(data: Data, cache: Cache) -> Prepared:
    splits, embeddings = _read(data, cache), _find_embeddings(data, cache)
    # A passage is one text, however many questions it has.
    distinct = dict.fromkeys(text for split in SPLITS for q in splits[split] for text in (q.context, q.question))
    texts, index_of = [{"text": text} for text in distinct], {text: index for index, text in enumerate(distinct)}

    def shards(kind: str) -> list[tuple[dict[str, str], ...]]:
        return list(batched(texts, TEXTS_PER_SHARD[kind], strict=False))

    files = {"words": cache.map("trainables.reader.text:Tokenizer", {}, shards("words"), "Splitting texts into words")}
    files |= {split: [cache.put(question_table(splits[split], index_of))] for split in SPLITS}
    precision = (
        cache.ask_worker("trainables.hardware:resolve_precision") if data.precision == "auto" else data.precision
    )
    if "file" in embeddings:
        words = pa.concat_tables(
            pq.read_table((cache.folder / name).open(), columns=["words"]) for name in files["words"]
        )
        vocabulary = [{"word": word} for word in pc.unique(pc.list_flatten(words["words"])).to_pylist()]
        files["glove"] = cache.map(
            "trainables.reader.glove:VocabularyReader", embeddings, [vocabulary], "Reading word vectors"
        )
    elif "model" in embeddings:
        options, label = {**embeddings, "precision": precision}, f"Extracting activations from {embeddings['model']}"
        files["vectors"] = cache.map("trainables.reader.frozen:WordEncoder", options, shards("vectors"), label)
    content = digest(
        files["words"], [files[split] for split in SPLITS], embeddings.get("content"), embeddings.get("revision")
    )
    return Prepared(
        files, {"embeddings": embeddings, "precision": precision}, content, _notes(data, splits, embeddings)
    )


def question_table(questions: list[Question], index_of: dict[str, int]) -> pa.Table:
    columns = {name: [getattr(question, name) for question in questions] for name in ("id", "article", "start")}
    columns |= {name: [index_of[getattr(question, name)] for question in questions] for name in ("context", "question")}
    return pa.table({**columns, "answers": pa.array([q.answers for q in questions], pa.list_(pa.string()))})


def _read(data: Data, cache: Cache) -> dict[str, list[Question]]:
    sizes = {split: getattr(data, split) for split in SPLITS}
    if data.dataset == "generated":
        if "all" in sizes.values():
            raise InputError("data: the generated task has no end, so train, validation and test must be numbers")
        return {split: generated.generate(split, sizes[split]) for split in SPLITS}
    if data.dataset == "squad_v2":
        train, dev = (squad.squad_v2(split, cache.data_folder) for split in ("train", "validation"))
    else:
        train = squad.read_file(cache.find("data.dataset", data.dataset))
        dev = squad.read_file(cache.find("data.dev", data.dev)) if data.dev else []
    pools = (
        {"train": train, **squad.divide(dev, {"test": 1, "validation": 1})}
        if dev
        else squad.divide(train, {"train": 8, "test": 1, "validation": 1})
    )
    splits, reserved = {}, set[str]()
    for split in SPLITS:  # a passage that is in two splits stays in the first
        free = [question for question in pools[split] if question.context not in reserved]
        reserved.update(question.context for question in free)
        ordered = [question for group in in_groups(free, attrgetter("context")).values() for question in group]
        splits[split] = ordered if sizes[split] == "all" else ordered[: sizes[split]]
        if not splits[split]:
            raise InputError(f"data.{split}: no question is left, since every passage is in another split too")
    return splits


def _find_embeddings(data: Data, cache: Cache) -> dict[str, Any]:
    if data.embeddings == "none":
        return {}
    if data.embeddings == "glove":
        found = sorted(cache.data_folder.glob("glove/glove*")) if cache.data_folder else []
        advice = "set data.embeddings to a local file in GloVe's format"
        file = (
            max(found, key=lambda f: f.stat().st_size)
            if found
            else hub_file("stanfordnlp/glove", "glove.6B.zip", None, advice)
        )
    elif data.embeddings.lower().endswith(VECTOR_FILES):
        file = cache.find("data.embeddings", data.embeddings)
    else:
        model = find_model(FROZEN_DEFAULT if data.embeddings == "frozen" else data.embeddings, None)
        return {"model": model.name, "revision": model.revision}
    return {"file": str(file), "content": file_digest(file)}


def _notes(data: Data, splits: dict[str, list[Question]], embeddings: dict[str, Any]) -> list[str]:
    source = Path(embeddings["file"]).name if "file" in embeddings else embeddings.get("model", "none")
    notes = [f"{describe_sizes(splits)} Word vectors: {source}."]
    if data.dataset == "generated":
        notes.append("The questions are generated, so the scores say nothing about real data.")
    elif data.dataset == "squad_v2" or data.dev:
        notes.append("Validation and test are halves of the dev set that share no article.")
    else:
        notes.append("Validation and test are each about a tenth of the file, and no two splits share an article.")
    return notes
