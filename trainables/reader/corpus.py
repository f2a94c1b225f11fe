"""Tokenised texts as flat arrays, and the batches that the models read."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from trainables.hardware import send

LONGEST_WORD = 16  # characters
ALPHABET = 256
FEATURES = 4  # is the null token, matches as written, matches but for case and ending, term frequency
STEM = 5  # characters
GPU_WIDTH_STEP = 32  # tokens; padding is cheap there, and each new shape needs a new CUDA graph
Vectors = Callable[[np.ndarray, np.ndarray], Tensor]  # from tokens' places in the corpus and their words


class Texts(NamedTuple):
    vectors: Tensor  # [batch, tokens, width], frozen
    features: Tensor  # [batch, tokens, FEATURES]
    words: Tensor  # [batch, tokens], rows of `Batch.spellings`
    lengths: Tensor  # [batch]


class Batch(NamedTuple):
    context: Texts  # each starts with the null token, which stands for "no answer"
    question: Texts
    spellings: Tensor  # [distinct words, LONGEST_WORD], longest first, padded with 0
    targets: Tensor  # [batch, 2]: the answer's first and last token, or the null token


@dataclass(frozen=True)
class Questions:
    table: pa.Table  # id, article and answers
    context: np.ndarray  # numbers of texts
    question: np.ndarray
    targets: np.ndarray  # [questions, 2]
    lengths: np.ndarray  # of the contexts, with the null token


@dataclass(frozen=True)
class Features:
    exact_match: bool
    frequency: np.ndarray | None  # per token of the corpus


class Corpus:
    def __init__(self, texts: pa.Table) -> None:
        """From the Tokenizer's table. `vectors` is for the caller to set."""
        self.texts = texts["text"].combine_chunks()
        self.lengths = pc.list_value_length(texts["words"]).to_numpy().astype(np.int64)
        self.first = np.cumsum(self.lengths) - self.lengths
        self.starts, self.ends = (pc.list_flatten(texts[name]).to_numpy() for name in ("starts", "ends"))
        words = pc.list_flatten(texts["words"]).combine_chunks().dictionary_encode()
        self.word_at, self.vocabulary = words.indices.to_numpy(), words.dictionary.to_pylist()
        self._stem = pa.array([word.lower()[:STEM] for word in self.vocabulary]).dictionary_encode().indices.to_numpy()
        # One more row, of one character, stands for the null token and for padding.
        codes = np.array([*self.vocabulary, " "], f"U{LONGEST_WORD}").view(np.uint32).reshape(-1, LONGEST_WORD)
        self._spellings = np.where(codes < 128, codes, 128 + codes % 128).astype(np.uint8)
        self._spellings[:, 0] |= self._spellings[:, 0] == 0
        self._word_lengths = np.cumprod(self._spellings > 0, 1).sum(1)
        self.vectors: Vectors = lambda places, words: torch.zeros(*places.shape, 0)

    def questions(self, table: pa.Table) -> Questions:
        context, question = table["context"].to_numpy(), table["question"].to_numpy()
        targets = np.zeros((len(table), 2), np.int64)
        for row, (text, start, answers) in enumerate(
            zip(context, *(table[n].to_pylist() for n in ("start", "answers")), strict=True)
        ):
            if answers:
                tokens = self._tokens(text)
                first = self.ends[tokens].searchsorted(start, "right") + 1
                targets[row] = first, self.starts[tokens].searchsorted(start + len(answers[0]))
        return Questions(table, context, question, targets, self.lengths[context] + 1)

    def quote(self, text: int, first: int, last: int) -> str:
        """The original characters of a span of tokens, counted from 1."""
        offset = self.first[text] - 1
        return str(self.texts[text].as_py()[self.starts[offset + first] : self.ends[offset + last]])

    def words(self, text: int) -> list[str]:
        return [self.vocabulary[word] for word in self.word_at[self._tokens(text)]]

    def batch(
        self, questions: Questions, rows: np.ndarray, features: Features, dtype: torch.dtype, device: torch.device
    ) -> Batch:
        on_gpu = device.type == "cuda"
        step = GPU_WIDTH_STEP if on_gpu else 1
        places = [self._places(questions.context[rows], 1, step), self._places(questions.question[rows], 0, step)]
        words = [np.where(own >= 0, self.word_at[own], -1) for own in places]
        distinct, inverse = np.unique(np.concatenate(words, 1), return_inverse=True)
        order = np.argsort(-self._word_lengths[distinct], kind="stable")
        spelled = np.split(np.argsort(order)[inverse].reshape(len(rows), -1), [words[0].shape[1]], 1)
        sides = []
        for side, (own, is_real) in enumerate((own, own >= 0) for own in places):
            flags = np.zeros((*own.shape, FEATURES), np.float32)
            if features.exact_match:
                flags[..., 1] = _is_among(words[side], words[1 - side])
                flags[..., 2] = _is_among(
                    *(np.where(w >= 0, self._stem[w], -1) for w in (words[side], words[1 - side]))
                )
            if features.frequency is not None:
                flags[..., 3] = features.frequency[own]
            flags *= is_real[..., None]
            flags[:, 0, 0] = side == 0
            arrays = is_real[..., None], flags, spelled[side], is_real.sum(1) + (side == 0)
            mask, sent_flags, *rest = (send(torch.from_numpy(array), device) for array in arrays)
            vectors = send(self.vectors(own, words[side]), device).to(dtype) * mask
            sides.append(Texts(vectors, sent_flags.to(dtype), *rest))
        in_order = distinct[order]
        if on_gpu:
            in_order = np.pad(in_order, (0, (1 << (len(in_order) - 1).bit_length()) - len(in_order)), "edge")
        spellings = self._spellings[in_order] * (np.arange(LONGEST_WORD) < self._word_lengths[in_order, None])
        sent_spellings, targets = (send(torch.from_numpy(own), device) for own in (spellings, questions.targets[rows]))
        return Batch(sides[0], sides[1], sent_spellings.long(), targets)

    @cached_property
    def frequency_in_text(self) -> np.ndarray:
        text_at = np.repeat(np.arange(len(self.lengths)), self.lengths)
        _, inverse, counts = np.unique(text_at * len(self.vocabulary) + self._stem[self.word_at], False, True, True)
        return (counts[inverse] / self.lengths[text_at]).astype(np.float32)

    def count_words(self, texts: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Digests of the words in these texts, sorted, and their log frequencies scaled to end at 1."""
        chosen = np.repeat(np.isin(np.arange(len(self.lengths)), texts), self.lengths)
        digests, counts = np.unique(self._digests[self.word_at[chosen]], return_counts=True)
        return digests, (np.log1p(counts) / np.log1p(counts.max())).astype(np.float32)

    def frequency_from(self, digests: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        rows = digests.searchsorted(self._digests).clip(max=len(digests) - 1)
        return np.where(digests[rows] == self._digests, frequencies[rows], 0)[self.word_at]

    @cached_property
    def _digests(self) -> np.ndarray:
        short = (hashlib.blake2b(word.lower().encode(), digest_size=8).digest() for word in self.vocabulary)
        return np.frombuffer(b"".join(short), "<i8")

    def _tokens(self, text: int) -> slice:
        return slice(self.first[text], self.first[text] + self.lengths[text])

    def _places(self, texts: np.ndarray, null: int, step: int) -> np.ndarray:
        """Each token's place in the corpus, or -1 for the null token and padding: [texts, width]."""
        lengths = self.lengths[texts, None]
        steps = np.arange(-(-int(padded_width(lengths.max() + null)) // step) * step) - null
        return np.where((steps >= 0) & (steps < lengths), self.first[texts, None] + steps, -1)


def padded_width(lengths: np.ndarray) -> np.ndarray:
    """Rounds up to one of a few widths, since the kernels for each new shape take longer to build than to run."""
    step = np.maximum(8, 2 ** np.floor(np.log2(lengths)).astype(int) // 4 // np.where(lengths < 256, 2, 1))
    return np.asarray(-(-lengths // step) * step)


def _is_among(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.asarray((own[:, :, None] == other[:, None]).any(2))


def length_buckets(lengths: np.ndarray, rows: np.ndarray, batch_size: int, seed: int) -> list[np.ndarray]:
    """One epoch's batches: contexts of a length together, and otherwise at random."""
    chance = np.random.default_rng(seed)
    order = rows[np.lexsort((chance.random(len(rows)), padded_width(lengths[rows])))]
    batches = np.split(order, range(batch_size, len(order), batch_size))
    return [batches[index] for index in chance.permutation(len(batches))]
