"""EM and F1 as SQuAD 2.0's official script defines them, and the no-answer threshold that maximises F1."""

import re
import string
from collections import Counter
from collections.abc import Sequence

import numpy as np

NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
NAMES = ("em", "f1", "answerable_f1", "avna")


def normalise(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(NO_PUNCTUATION)).split()


def score(guess: str, answers: Sequence[str]) -> tuple[float, float, float, float]:
    """One question's NAMES, out of 100. An empty guess abstains; answerable F1 is NaN without an answer."""
    words, golds = normalise(guess), [gold for gold in map(normalise, answers) if gold] or [[]]
    f1 = 100 * max(_f1(words, gold) for gold in golds)
    return 100.0 * (words in golds), f1, f1 if answers else np.nan, 100.0 * (bool(guess) == bool(answers))


def score_all(guesses: Sequence[str], answers: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
    rows = np.array([score(guess, golds) for guess, golds in zip(guesses, answers, strict=True)])
    return dict(zip(NAMES, rows.T, strict=True))


def best_threshold(margins: np.ndarray, gains: np.ndarray) -> float:
    """Answer where the margin is above the threshold; `gains` is what answering adds to each question's score."""
    values, inverse = np.unique(-margins, return_inverse=True)
    answered = int(np.concatenate([[0], np.bincount(inverse, gains).cumsum()]).argmax())
    edges = np.concatenate([[values[0] - 1], values, [values[-1] + 1]])
    return -float(edges[answered] + edges[answered + 1]) / 2


def _f1(guess: list[str], gold: list[str]) -> float:
    if not guess or not gold:
        return float(guess == gold)
    return 2 * (Counter(guess) & Counter(gold)).total() / (len(guess) + len(gold))
