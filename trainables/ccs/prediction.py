"""The winner's answers to new questions. It needs the language model, but not the cache."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

import torch

from trainables.ccs.activations import layer_number, layout_of
from trainables.ccs.answering import Answerer, answers
from trainables.ccs.data.questions import Columns, read_question
from trainables.ccs.extraction.extractor import Extractor
from trainables.ccs.preparation import extractor_rows
from trainables.columns import from_column
from trainables.hardware import DTYPES, best_device
from trainables.tabular import Row, tidy_rows
from trainables.weights import WEIGHTS, unpack


class Predictor:
    def __init__(self, columns: Columns, details: dict[str, Any], layer: int, files: Mapping[str, bytes]) -> None:
        self.columns, self.details, self.device = columns, details, best_device()
        options = details["extractor"]
        self.layer, self.dtype = layer_number(layer, len(options["layers"])), DTYPES[options["precision"]]
        self.extractor = Extractor(**{**options, "layers": [self.layer]})
        self.answerer = Answerer.from_tensors(unpack(files[WEIGHTS], self.device))

    def __call__(self, rows: Sequence[Row]) -> list[dict[str, Any]]:
        questions = [read_question(where, row, self.columns) for where, row in tidy_rows(iter(rows), keep_empty=True)]
        extracted = self.extractor(extractor_rows(questions, self.details["orders"], zero_shot=False))
        layout = layout_of([len(question.options) for question in questions], self.details, self.device)
        raw = layout.arrange(from_column(extracted[f"layer_{self.layer}"]).to(self.device))
        scores = self.answerer.scores(self.answerer.scaler(raw, layout, self.dtype), layout)
        chosen = answers(scores)
        probabilities = torch.nn.functional.logsigmoid(scores).softmax(0).gather(0, chosen[None])[0]  # p / sum p
        return [
            {"answer": ascii_uppercase[i], "probability": p}
            for i, p in zip(chosen.tolist(), probabilities.tolist(), strict=True)
        ]
