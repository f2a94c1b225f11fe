"""The winner's answers to new questions. It needs the word vectors' source, but not the cache."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from raysearch.errors import RaysearchError
from raysearch.identity import file_digest
from trainables.reader.corpus import Corpus
from trainables.reader.dataset import by_place, by_word
from trainables.reader.glove import Glove
from trainables.reader.preparation import question_table
from trainables.reader.reader import Reader, restore_model
from trainables.reader.squad import read_question
from trainables.reader.text import Tokenizer
from trainables.tabular import Row, tidy_rows
from trainables.weights import WEIGHTS, unpack, unprefixed


class Predictor:
    def __init__(self, details: dict[str, Any], params: Any, files: Mapping[str, bytes]) -> None:
        self.params, self.precision, self.tensors = params, details["precision"], unpack(files[WEIGHTS])
        source = details["embeddings"]
        self.glove, self.encoder = None, None
        self.model: torch.nn.Module | None = None
        if "file" in source:
            file = Path(source["file"])
            if not file.is_file() or file_digest(file) != source["content"]:
                raise RaysearchError(
                    f"the winner was trained with the word vectors in {file}, which is gone or has changed"
                )
            self.glove = Glove(file)
        elif source:
            from trainables.reader.frozen import WordEncoder

            self.encoder = WordEncoder(source["model"], source["revision"], self.precision)

    def __call__(self, rows: Sequence[Row]) -> list[dict[str, Any]]:
        """An empty answer says that the passage has none."""
        asked = [read_question(where, row) for where, row in tidy_rows(iter(rows), keep_empty=True)]
        texts = list(dict.fromkeys(text for question in asked for text in (question.context, question.question)))
        corpus = Corpus(Tokenizer()([{"text": text} for text in texts]))
        if self.glove:
            corpus.vectors = by_word(torch.from_numpy(self.glove.vectors(corpus.vocabulary)))
        if self.encoder:
            corpus.vectors = by_place(torch.cat(self.encoder.encode(texts)).numpy())
        reader = Reader(corpus, self.params, self.precision, unprefixed("counts", self.tensors))
        self.model = self.model or restore_model(reader, self.params, self.tensors)
        questions = corpus.questions(question_table(asked, {text: index for index, text in enumerate(texts)}))
        spans = reader.find_spans(self.model, questions)
        answers = spans.answers(float(self.tensors["threshold"]))
        chances = np.exp(np.where(list(map(bool, answers)), spans.log_probability, spans.null_log_probability))
        return [{"answer": answer, "probability": float(p)} for answer, p in zip(answers, chances, strict=True)]
