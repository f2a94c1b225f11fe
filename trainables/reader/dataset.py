"""A worker's view of the prepared questions and their word vectors."""

import tempfile
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from raysearch.identity import digest
from raysearch.storage import Location, create_once
from raysearch.trainable import Prepared
from trainables.columns import from_column, read_table
from trainables.hardware import DTYPES, keep_buffers_and_kernels
from trainables.reader.corpus import Corpus, Questions, Vectors


class Dataset:
    def __init__(self, prepared: Prepared, cache_folder: Location) -> None:
        keep_buffers_and_kernels()
        self._files = {kind: [cache_folder / name for name in names] for kind, names in prepared.files.items()}
        self.details, self.precision = prepared.details, prepared.details["precision"]
        self.corpus = Corpus(read_table(self._files["words"]))
        if "glove" in self._files:  # its rows are in the order in which words first appear, as the corpus's are
            table = from_column(read_table(self._files["glove"], ["vector"])["vector"])
            self.corpus.vectors = by_word(table.to(DTYPES[self.precision]))
        if "vectors" in self._files:
            self.corpus.vectors = by_place(
                _mapped(self._files["vectors"], cache_folder).reshape(len(self.corpus.word_at), -1)
            )
        self.split = cache(self._split)

    @cached_property
    def word_counts(self) -> dict[str, Tensor]:
        train = self.split("train")
        words, frequencies = self.corpus.count_words(np.concatenate([train.context, train.question]))
        return {"words": torch.tensor(words), "frequencies": torch.tensor(frequencies)}

    def _split(self, name: str) -> Questions:
        return self.corpus.questions(read_table(self._files[name]))


def by_word(table: Tensor) -> Vectors:
    return lambda places, words: torch.embedding(table, torch.from_numpy(words.clip(0)))


def by_place(vectors: np.ndarray) -> Vectors:
    return lambda places, words: torch.from_numpy(vectors[places])


def _mapped(shards: Sequence[Location], cache_folder: Location) -> np.ndarray:
    """Parquet cannot be mapped, so the shards are laid end to end once, for all workers to share."""
    folder = Path(tempfile.gettempdir(), "raysearch-cache") if cache_folder.is_remote else Path(cache_folder.uri)
    file = folder / "mapped" / f"{digest([shard.name for shard in shards])}.fp16"

    def build(draft: Path) -> None:
        with draft.open("wb") as stream:
            for shard in shards:
                stream.writelines(row.as_buffer() for row in read_table([shard])["vectors"])

    create_once(file, build)
    return np.memmap(file, np.float16, "r")
