import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from crowdlib import Crowd, uniform_accuracy
from crowdlib.theory.homogeneous import majority_accuracy
from tests.theory.plain_walks import beta_crowds, crowds, enumerated_uniform, few_workers


def test_independent_values_for_the_papers_crowd():
    expected = {2: 0.781385, 3: 0.829560, 5: 0.890787, 10: 0.959232, 20: 0.993137}
    found = {labels: uniform_accuracy(Crowd.beta(4, 2), labels) for labels in expected}
    assert found == pytest.approx(expected, abs=1e-6)


@given(few_workers, st.integers(0, 12))
def test_atoms_and_their_ties_match_enumeration(crowd, labels):
    expected = enumerated_uniform(crowd, labels)
    assert uniform_accuracy(crowd, labels) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("p", [0, 0.2, 0.5, 0.500001, 0.50002, 0.5003, 0.51, 0.8, 0.999999, 1])
@pytest.mark.parametrize("labels", [0, 1, 2, 3, 4, 11, 1000])
def test_equal_workers_vote_by_majority(p, labels):
    best = max(p, 1 - p)
    votes = stats.binom(labels, best)
    expected = votes.sf(labels / 2) + votes.pmf(labels / 2) / 2
    assert majority_accuracy(best, labels) == pytest.approx(expected, abs=1e-12)
    assert uniform_accuracy(Crowd.homogeneous(p), labels) == pytest.approx(expected, abs=1e-5)


@given(beta_crowds)
def test_one_label_is_believed_or_reversed(crowd):
    expected = stats.beta(*crowd.shape).expect(lambda p: max(p, 1 - p), points=[0.5])
    assert uniform_accuracy(crowd, 1) == pytest.approx(expected, abs=1e-5)


@given(crowds)
def test_more_labels_never_hurt(crowd):
    assert np.diff([uniform_accuracy(crowd, labels) for labels in range(8)]).min() > -1e-5


def test_a_fractional_budget_gives_some_tasks_one_more():
    assert uniform_accuracy(Crowd.homogeneous(0.8), 2.25) == pytest.approx(0.824, abs=1e-6)


@pytest.mark.parametrize("labels", [-1, float("nan"), 1e9, "5", True])
def test_an_impossible_budget_is_named(labels):
    with pytest.raises((TypeError, ValueError), match="labels_per_task"):
        uniform_accuracy(Crowd.beta(4, 2), labels)


def test_an_accuracy_is_not_a_crowd():
    with pytest.raises(TypeError, match="crowd must be a Crowd"):
        uniform_accuracy(0.8, 3)
