import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.running import ROOT
from trainables.reader.metrics import best_threshold, score

WORDS = [
    "the",
    "The",
    "a",
    "an",
    "cat",
    "cat's",
    "Cat.",
    "1,000",
    "U.S.",
    "—",
    "é",
    "-",
    "the-end",
    " ",
    "\u00a0",
    "theatre",
]
awkward = st.lists(st.sampled_from(WORDS), max_size=5).map(" ".join)


@pytest.fixture(scope="module")
def get_raw_scores():
    """transformers 5 has dropped its SQuAD metrics, so .ci/run unpacks version 4 for this one file."""
    file = ROOT / ".ci/tools/transformers4/transformers/data/metrics/squad_metrics.py"
    if not file.exists():
        pytest.skip("needs transformers 4, which .ci/run unpacks")
    module = {}
    exec(re.sub(r"(?m)^(from \.|logger =).*", "", file.read_text()), module)
    return module["get_raw_scores"]


@given(awkward, st.lists(awkward, max_size=3))
def test_em_and_f1_agree_with_transformers(get_raw_scores, guess, answers):
    em, f1 = get_raw_scores([SimpleNamespace(qas_id=0, answers=[{"text": text} for text in answers])], {0: guess})
    assert score(guess, answers)[:2] == pytest.approx((100 * em[0], 100 * f1[0]))


def test_answerable_f1_and_avna():
    assert score("cat", ["a black cat"]) == pytest.approx((0, 200 / 3, 200 / 3, 100))
    assert score("", []) == pytest.approx((100, 100, np.nan, 100), nan_ok=True)
    assert score("", ["cat"])[3] == score("cat", [])[3] == 0


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-100, 100)), min_size=1, max_size=20))
def test_no_threshold_does_better(pairs):
    margins, gains = np.array(pairs, float).T
    assert gains[margins > best_threshold(margins, gains)].sum() == max(gains[margins > t].sum() for t in range(-4, 4))
