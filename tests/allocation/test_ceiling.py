import numpy as np
import pytest
from scipy.special import expit, logit

import crowdlib as cl


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_homogeneous_walk_has_no_overshoot_and_meets_the_ceiling(steps):
    accuracy = expit(steps * logit(0.7))
    labels = steps * (2 * accuracy - 1) / (2 * 0.7 - 1)  # Gambler's ruin.
    assert cl.accuracy_ceiling(cl.Crowd.homogeneous(0.7), labels, 7) == pytest.approx(accuracy)


def test_one_label_per_worker_hides_all_but_the_mean():
    alike = cl.accuracy_ceiling(cl.Crowd.homogeneous(2 / 3), 5, 1)
    assert cl.accuracy_ceiling(cl.Crowd.beta(4, 2), 5, 1) == pytest.approx(alike)


def test_many_labels_per_worker_reveal_the_skill():
    skills = np.array([0.3, 0.6, 0.9])
    z = logit(cl.accuracy_ceiling(cl.Crowd.empirical(skills), 4, 5000))
    assert z * np.tanh(z / 2) == pytest.approx(4 * np.mean((2 * skills - 1) * logit(skills)))


@pytest.mark.parametrize("crowd", [cl.Crowd.beta(4, 2), cl.Crowd.empirical([0.5, 0.6, 0.85])])
def test_the_adaptive_policy_comes_close_from_below(crowd):
    runs = cl.simulate_allocation(crowd, "adaptive", labels_per_worker=5, runs=40).accuracy
    floor = 1 - cl.accuracy_ceiling(crowd, 10, 5)
    assert floor - 2 * runs.sem() < 1 - runs.mean() < 1.35 * floor


@pytest.mark.parametrize(
    ("p", "budget", "best"), [(0, 1, 1), (1, 1, 1), (0.5, 9, 0.5), (1, 0, 0.5)]
)
def test_edges(p, budget, best):
    assert cl.accuracy_ceiling(cl.Crowd.homogeneous(p), budget, 4) == pytest.approx(best)
