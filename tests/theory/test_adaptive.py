import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import expit, roots_legendre

from crowdlib import Crowd, adaptive_accuracy, adaptive_threshold, adaptive_walk, uniform_accuracy
from crowdlib.theory.homogeneous import homogeneous_labels, printed_adaptive_accuracy
from crowdlib.theory.steps import step_below, step_density
from tests.theory.plain_walks import (
    beta_crowds,
    crowds,
    enumerated_walk,
    few_workers,
    simulated_walk,
)


@pytest.mark.parametrize(
    ("labels", "accuracy", "threshold"),
    [
        (2, 0.829213, 0.90835),
        (3, 0.891804, 1.46295),
        (5, 0.958209, 2.48581),
        (10, 0.997414, 5.30814),
        (20, 0.999994, 11.38848),
    ],
)
def test_independent_values_for_the_papers_crowd(labels, accuracy, threshold):
    crowd = Crowd.beta(4, 2)
    assert adaptive_accuracy(crowd, labels) == pytest.approx(accuracy, abs=2e-6)
    assert adaptive_threshold(crowd, labels) == pytest.approx(threshold, abs=1e-5)
    walk = adaptive_walk(crowd, threshold)
    assert (walk.labels_per_task, walk.accuracy) == pytest.approx((labels, accuracy), abs=1e-5)


@given(beta_crowds, st.floats(0.01, 8))
def test_a_beta_crowd_matches_gaussian_quadrature(crowd, threshold):
    z, widths = threshold * np.array(roots_legendre(301))
    moves = step_density(crowd, z[None, :] - z[:, None]) * widths
    gains = np.column_stack([np.ones(len(z)), 1 - step_below(crowd, threshold - z)])
    expected = np.linalg.solve(np.eye(len(z)) - moves, gains)[len(z) // 2]
    walk = adaptive_walk(crowd, threshold)
    assert (walk.labels_per_task, walk.accuracy) == pytest.approx(expected, abs=1e-5)


@settings(max_examples=15)
@given(few_workers, st.floats(0.05, 2))
def test_atoms_match_enumeration(crowd, threshold):
    assume(all(abs(p - 0.5) > 0.08 for p in crowd.accuracies))  # or enumeration takes too long
    walk, expected = adaptive_walk(crowd, threshold), enumerated_walk(crowd, threshold)
    assert (walk.labels_per_task, walk.accuracy) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("nudge", [-1e-7, 0, 1e-7])
@pytest.mark.parametrize("accuracies", [[0.8], [0.6, 0.8], [0.5, 0.8, 1]])
def test_an_atom_on_the_threshold_stops_and_one_just_inside_goes_on(accuracies, nudge):
    crowd, threshold = Crowd.empirical(accuracies), 2 * math.log(4) + nudge
    walk, expected = adaptive_walk(crowd, threshold), enumerated_walk(crowd, threshold)
    assert (walk.labels_per_task, walk.accuracy) == pytest.approx(expected, abs=1e-5)


def test_many_workers_match_simulation():
    rng = np.random.default_rng(0)
    crowd = Crowd.empirical(rng.beta(3, 2, 200))
    labels, z = simulated_walk(crowd, 2.5, 400_000, rng)
    walk = adaptive_walk(crowd, 2.5)
    assert walk.labels_per_task == pytest.approx(labels.mean(), abs=4 * labels.std() / 630)
    assert walk.accuracy == pytest.approx(expit(np.abs(z)).mean(), abs=2e-4)


@pytest.mark.parametrize(
    ("accuracies", "threshold", "labels", "accuracy"),
    [
        ([0.8], 0, 0, 0.5),
        ([0.6, 0.9], 0, 0, 0.5),
        ([0.5], 1, math.inf, 0.5),
        ([0], 9, 1, 1),
        ([1], 9, 1, 1),
        ([0.2], 1, 1, 0.8),
        ([0.5, 1], 9, 2, 1),
        ([0.5, 0.8], 1e-12, 2, 0.8),
    ],
)
def test_edges_of_the_walk(accuracies, threshold, labels, accuracy):
    walk = adaptive_walk(Crowd.empirical(accuracies), threshold)
    assert (walk.labels_per_task, walk.accuracy) == pytest.approx((labels, accuracy))
    assert labels <= walk.label_bound <= 1.5 * labels


@pytest.mark.parametrize(
    ("accuracies", "labels", "accuracy"),
    [
        ([0.8], 0, 0.5),
        ([0.8], 0.5, 0.65),
        ([0.2], 1, 0.8),
        ([0.8], 2 / 0.68, 0.64 / 0.68),
        ([0.5], 7, 0.5),
        ([1], 0.5, 0.75),
        ([0], 3, 1),
        ([0.5, 1], 1, 0.75),
        ([0.5, 1], 2, 1),
        ([0.6, 0.9], 1, 0.75),
        ([0.6, 0.9], 1000, 1),
    ],
)
def test_edges_of_the_budget(accuracies, labels, accuracy):
    found = adaptive_accuracy(Crowd.empirical(accuracies), labels)
    assert found == pytest.approx(accuracy, abs=1e-5)


@settings(max_examples=15)
@given(crowds, st.floats(0.05, 4))
def test_a_walks_own_cost_buys_its_accuracy_and_beats_uniform(crowd, threshold):
    walk = adaptive_walk(crowd, threshold)
    assume(walk.labels_per_task < 1000)
    assert adaptive_accuracy(crowd, walk.labels_per_task) == pytest.approx(walk.accuracy, abs=1e-5)
    assert walk.accuracy >= expit(threshold) - 1e-6
    assert walk.accuracy >= uniform_accuracy(crowd, walk.labels_per_task) - 1e-5


@pytest.mark.parametrize("labels", [1, 2, 3, 10, 20])
@pytest.mark.parametrize("accuracies", [[0.7], [0.6, 0.7, 0.9]])
def test_the_threshold_stays_below_a_jump_that_would_overspend(accuracies, labels):
    crowd = Crowd.empirical(accuracies)
    threshold = adaptive_threshold(crowd, labels)
    assert adaptive_walk(crowd, threshold).labels_per_task <= labels + 1e-5
    assert adaptive_walk(crowd, 1.005 * threshold).labels_per_task > labels


def test_the_printed_closed_form_holds_only_at_whole_steps():
    crowd, step = Crowd.homogeneous(0.7), math.log(7 / 3)
    whole, between = enumerated_walk(crowd, 3 * step)[0], enumerated_walk(crowd, 2.5 * step)[0]
    assert homogeneous_labels(0.7, 3 * step, as_printed=True) == pytest.approx(whole)
    assert printed_adaptive_accuracy(0.7, whole) == pytest.approx(expit(3 * step))
    assert printed_adaptive_accuracy(0.7, 2) > adaptive_accuracy(crowd, 2) + 0.005
    assert homogeneous_labels(0.7, 2.5 * step) == pytest.approx(between)
    assert homogeneous_labels(0.7, 2.5 * step, as_printed=True) < 0.8 * between


@pytest.mark.parametrize("threshold", [-1, float("inf"), 101, None])
def test_an_impossible_threshold_is_named(threshold):
    with pytest.raises((TypeError, ValueError), match="threshold"):
        adaptive_walk(Crowd.beta(4, 2), threshold)
