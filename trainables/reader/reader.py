"""A model together with what turns questions into its batches, and its output into answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainables.batching import by_token_count
from trainables.hardware import DTYPES, best_device
from trainables.reader import metrics
from trainables.reader.bidaf import BiDAF
from trainables.reader.corpus import Batch, Corpus, Features, Questions, padded_width
from trainables.reader.embedding import Embedding, Reading
from trainables.reader.mnemonic import MnemonicReader
from trainables.weights import unprefixed

LONGEST_ANSWER = 15  # tokens
SCORING_TOKENS = {"cpu": 4096, "cuda": 65536}


@dataclass(frozen=True)
class Spans:
    """Each question's best span, whether or not it beats "no answer"."""

    texts: list[str]
    log_probability: np.ndarray
    null_log_probability: np.ndarray
    nll: float  # unweighted, of the true start and end

    @property
    def margins(self) -> np.ndarray:
        return self.log_probability - self.null_log_probability

    def answers(self, threshold: float) -> list[str]:
        return [text if margin > threshold else "" for text, margin in zip(self.texts, self.margins, strict=True)]

    def best_threshold(self, answers: list[list[str]]) -> float:
        answering, abstaining = (metrics.score_all(own, answers)["f1"] for own in (self.texts, [""] * len(answers)))
        return metrics.best_threshold(self.margins, answering - abstaining)


def build_model(params: Any, vector_width: int) -> nn.Module:
    embedding = Embedding(vector_width, params.characters, params.train_characters)
    if params.model == "bidaf":
        return BiDAF(embedding, params.hidden_size, params.dropout)
    return MnemonicReader(embedding, params.hidden_size, params.dropout, params.reattention)


def span_nll(reading: Reading, targets: Tensor) -> Tensor:
    """[batch, 2]: of the start and of the end."""
    return -torch.cat([reading.start.gather(1, targets[:, :1]), reading.end.gather(1, targets[:, 1:])], 1)


def best_spans(reading: Reading) -> tuple[Tensor, Tensor, Tensor]:
    """The log-probability, first token and last token of each row's likeliest span after the null token."""
    ends = nn.functional.pad(reading.end, (0, LONGEST_ANSWER - 1), value=-torch.inf).unfold(1, LONGEST_ANSWER, 1)
    log_probability, index = (reading.start[:, 1:, None] + ends[:, 1:]).flatten(1).max(1)
    first = index // LONGEST_ANSWER + 1
    return log_probability, first, first + index % LONGEST_ANSWER


class Reader:
    def __init__(self, corpus: Corpus, params: Any, precision: str, word_counts: Mapping[str, Tensor]) -> None:
        """`word_counts` is from the training set, and empty unless `params.term_frequency` is true."""
        self.corpus, self.device, self.dtype = corpus, best_device(), DTYPES[precision]
        frequency = corpus.frequency_in_text if params.term_frequency == "passage" else None
        if word_counts:
            frequency = corpus.frequency_from(*(word_counts[name].cpu().numpy() for name in ("words", "frequencies")))
        self.features = Features(params.exact_match, frequency)
        self.vector_width = corpus.vectors(np.zeros((1, 1), int), np.zeros((1, 1), int)).shape[2]

    def batch(self, questions: Questions, rows: np.ndarray) -> Batch:
        return self.corpus.batch(questions, rows, self.features, self.dtype, self.device)

    def read(self, model: nn.Module, batch: Batch) -> Reading:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            return model(batch)

    @torch.no_grad()
    def find_spans(self, model: nn.Module, questions: Questions) -> Spans:
        model.eval()
        found = np.zeros((5, len(questions.lengths)))
        for rows in by_token_count(padded_width(questions.lengths).tolist(), SCORING_TOKENS[self.device.type]):
            batch = self.batch(questions, np.array(rows))
            reading = self.read(model, batch)
            null, nll = reading.start[:, 0] + reading.end[:, 0], span_nll(reading, batch.targets).sum(1)
            found[:, rows] = torch.stack([*best_spans(reading), null, nll]).cpu().numpy()
        last = np.minimum(found[2], questions.lengths - 1)  # only a model that gives NaN points past the end
        spans = zip(questions.context, np.minimum(found[1], last).astype(int), last.astype(int), strict=True)
        return Spans([self.corpus.quote(*span) for span in spans], found[0], found[3], float(found[4].mean()))


def restore_model(reader: Reader, params: Any, tensors: Mapping[str, Tensor]) -> nn.Module:
    model = build_model(params, reader.vector_width).to(reader.device)
    model.load_state_dict(unprefixed("model", tensors))
    return model
