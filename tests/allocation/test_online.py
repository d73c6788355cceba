import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import entropy

import crowdlib as cl
from crowdlib.allocation.online import Draws, allocate
from crowdlib.allocation.policies import POLICIES
from crowdlib.allocation.weights import SkillPrior, quadrature_prior


def buy(policy, tasks, labels, per_worker, seed, prior=None):
    rng = np.random.default_rng(seed)
    accuracies = rng.beta(4, 2, -(-labels // per_worker))
    right = np.where(rng.random(labels) < accuracies.repeat(per_worker)[:labels], 1.0, -1.0)
    draws = Draws(rng.choice([-1.0, 1.0], tasks), right, rng.random(tasks + labels))
    return allocate(POLICIES[policy], draws, per_worker, accuracies, prior), accuracies


projects = st.integers(1, 40).flatmap(
    lambda n: st.tuples(st.just(n), st.integers(1, 200), st.integers(1, n), st.integers(0, 99))
)


@given(projects, st.sampled_from(list(POLICIES)))
def test_nobody_answers_a_task_twice(project, policy):
    bought, _ = buy(policy, *project, SkillPrior(4.0, 2.0))
    pairs = {(task, n // bought.per_worker) for n, task in enumerate(bought.task)}
    assert len(pairs) == len(bought.task)


def test_belief_propagation_avoids_short_loops():
    def loops(policy, prior):
        by_worker = buy(policy, 500, 5000, 10, 0, prior)[0].task.reshape(-1, 10)
        shared = [len(set(one) & set(other)) for one, other in pairwise(by_worker)]
        return np.mean(np.greater(shared, 1))

    prior = quadrature_prior(cl.Crowd.beta(4, 2), 10)
    assert loops("adaptive", prior) < loops("uncertainty", prior) / 2


@given(projects)
def test_uniform_keeps_counts_level(project):
    bought, _ = buy("uniform", *project)
    assert np.ptp(np.bincount(bought.task, minlength=project[0])) <= 1


@given(projects)
def test_uncertainty_takes_the_least_confident_task_that_the_worker_has_not_seen(project):
    bought, accuracies = buy("uncertainty", *project)
    z = np.zeros(project[0])
    for n, task in enumerate(bought.task):
        seen = bought.task[n - n % bought.per_worker : n]
        assert abs(z[task]) == pytest.approx(np.delete(abs(z), seen).min(), abs=1e-7)
        z[task] += bought.vote[n] * logit(accuracies[n // bought.per_worker])


@pytest.mark.parametrize("seed", range(10))
def test_information_gain_and_uncertainty_make_the_same_choices(seed):
    greedy, unsure = (buy(p, 25, 250, 1, seed)[0] for p in ["information-gain", "uncertainty"])
    np.testing.assert_array_equal(greedy.task, unsure.task)


@given(st.floats(-8, 8), st.floats(0.01, 0.99))
def test_information_gain_is_the_mutual_information_of_label_and_class(z, p):
    yes = expit(z) * p + expit(-z) * (1 - p)
    expected = entropy([yes, 1 - yes]) - entropy([p, 1 - p])
    assert cl.information_gain(z, p) == pytest.approx(expected, abs=1e-12)


def test_information_gain_at_the_edges():
    assert cl.information_gain(1.0, 0.5) == 0
    assert cl.information_gain(0.0, 0.0) == pytest.approx(math.log(2))
    assert 0 < cl.information_gain(60.0, 0.8) < cl.information_gain(59.0, 0.8)
