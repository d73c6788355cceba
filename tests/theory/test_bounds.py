import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from crowdlib import Crowd, adaptive_threshold, adaptive_walk, uniform_accuracy
from crowdlib.theory.bounds import (
    cantelli_bound,
    chernoff_bound,
    printed_rho,
    ruin_bound,
    wald_bound,
)
from tests.theory.plain_walks import crowds


@given(crowds, st.floats(0.01, 8))
def test_the_label_bounds_hold_and_ours_is_tight(crowd, threshold):
    walk = adaptive_walk(crowd, threshold)
    assert walk.labels_per_task <= walk.label_bound <= 1.5 * walk.labels_per_task
    assert walk.labels_per_task <= wald_bound(crowd, threshold)
    if crowd.shape is None:  # Eq. 15 needs bounded steps.
        assert walk.labels_per_task <= ruin_bound(crowd, threshold)


@given(crowds, st.floats(0, 30))
def test_the_error_bounds_hold(crowd, labels):
    assume(crowd.accuracies != (0.5,))
    error = 1 - uniform_accuracy(crowd, labels)
    assert error <= min(chernoff_bound(crowd, labels), cantelli_bound(crowd, labels)) + 1e-6


def test_independent_values_of_the_ruin_bound():
    expected = {0.90835: 10.62, 1.46295: 11.53, 2.48581: 13.21, 5.30814: 17.83, 11.38848: 27.78}
    found = {threshold: ruin_bound(Crowd.beta(4, 2), threshold) for threshold in expected}
    assert found == pytest.approx(expected, abs=0.005)


def test_the_ruin_bound_as_printed_is_no_bound():
    crowd = Crowd.beta(16, 8)
    printed = ruin_bound(crowd, adaptive_threshold(crowd, 20), rho=printed_rho(crowd))
    assert printed == pytest.approx(7.3, abs=0.05)
