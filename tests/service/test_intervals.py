import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from raysearch.intervals import interval, paired
from raysearch.objectives import pareto_front

UNBOUNDED = (-np.inf, np.inf)
samples = st.lists(st.integers(-50, 50), min_size=3, max_size=30).filter(lambda values: len(set(values)) > 1)


@given(samples)
def test_without_groups_it_is_students_interval(values):
    ours, test = interval(values, None, UNBOUNDED), stats.ttest_1samp(values, 0)
    assert (ours["low"], ours["high"]) == pytest.approx(tuple(test.confidence_interval()))
    assert paired(values, [0] * len(values), None)["p"] == pytest.approx(test.pvalue)


@given(samples, st.integers(2, 5))
def test_copies_within_a_group_add_no_confidence(values, copies):
    repeated = interval(np.repeat(values, copies), np.repeat(range(len(values)), copies).tolist(), UNBOUNDED)
    assert repeated == pytest.approx({**interval(values, None, UNBOUNDED), "n": copies * len(values)})


def test_it_covers_the_truth_when_passages_differ_in_difficulty():
    chance, groups = np.random.default_rng(0), np.repeat(range(100), 5).tolist()
    found = [interval(chance.random(500) < chance.beta(2, 1, 100)[groups], groups, (0, 1)) for _ in range(600)]
    assert 0.925 < np.mean([each["low"] < 2 / 3 < each["high"] for each in found]) < 0.975


def test_a_perfect_score_still_has_an_interval_and_nan_is_left_out():
    assert interval([1] * 20 + [np.nan], None, (0, 1)) == pytest.approx(
        {"value": 1, "low": 0.8316, "high": 1, "n": 20}, abs=1e-4
    )


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), max_size=20))
def test_the_front_is_what_nothing_dominates(points):
    beaten = [
        any(other != point and all(map(int.__le__, other, point, strict=True)) for other in points) for point in points
    ]
    assert sorted(pareto_front(points)) == [index for index, lost in enumerate(beaten) if not lost]
