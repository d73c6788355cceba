from itertools import product

import numpy as np
import pytest
from scipy.special import betaln
from scipy.stats import beta

import crowdlib as cl
from crowdlib.allocation.weights import Purchases, SkillPrior, quadrature_prior, revise
from crowdlib.labels.one_coin import mean_field
from crowdlib.labels.votes import Votes


def settle(task, vote, per_worker, prior):
    ones = np.ones(len(task)), np.ones(max(task) + 1)
    bought = Purchases(np.array(task, np.uint32), np.array(vote, float), *ones, per_worker)
    revise(np.tile(np.arange(-(-len(task) // per_worker)), 300), bought, prior)
    return bought.odds / (1 + bought.odds)


@pytest.mark.parametrize("seed", range(5))
def test_belief_propagation_is_exact_where_there_is_no_loop(seed):
    task, worker = np.array([0, 1, 2, 2, 3, 4, 2, 5, 6, 4, 7]), np.arange(11) // 3
    vote = np.random.default_rng(seed).choice([-1, 1], 11)
    truths = np.array(list(product([-1, 1], repeat=8)))
    right = np.array([np.bincount(worker, truth[task] == vote) for truth in truths])
    weights = np.exp(betaln(4 + right, 2 + np.bincount(worker) - right).sum(axis=1))
    exact = weights @ (truths > 0) / weights.sum()
    prior = quadrature_prior(cl.Crowd.beta(4, 2), 3)
    np.testing.assert_allclose(settle(task, vote, 3, prior), exact, atol=1e-4)


def test_online_mean_field_settles_where_the_batch_does():
    rng = np.random.default_rng(0)
    task = np.concatenate([rng.permutation(30)[:4] for _ in range(40)])
    label = (rng.random(160) < 0.9).astype(int) ^ (task % 2)
    batch = mean_field(Votes(task, np.arange(160) // 4, label, 30, 40, 2), (8, 4), tolerance=1e-12)
    online = settle(task, 2 * label - 1, 4, SkillPrior(8.0, 4.0))
    np.testing.assert_allclose(online, batch.probabilities[:, 1], atol=1e-8)


@pytest.mark.parametrize("shape", [(4, 2), (0.5, 0.2), (9e5, 1e5)])
def test_quadrature_has_the_crowds_moments(shape):
    prior = quadrature_prior(cl.Crowd.beta(*shape), 10)
    for power in range(11):
        moment = prior.chances @ ((prior.skills + 1) / 2) ** power
        assert moment == pytest.approx(beta(*shape).moment(power), abs=1e-4)


def test_quadrature_of_a_few_accuracies_is_those_accuracies():
    prior = quadrature_prior(cl.Crowd.empirical([0.5, 0.5, 0.5, 0.9]), 10)
    np.testing.assert_allclose(prior.skills, [0, 0.8], atol=1e-12)
    np.testing.assert_allclose(prior.chances, [0.75, 0.25])


def test_a_worker_with_thousands_of_labels_neither_overflows_nor_underflows():
    labels, prior = 3000, quadrature_prior(cl.Crowd.empirical([0.6, 0.9]), 3000)
    for share, accuracy in (0.95, 0.9), (0.1, 0.6):
        vote = np.where(np.arange(labels) < share * labels, 1.0, -1.0)
        sure = np.ones(labels), np.full(labels, 1e6)
        bought = Purchases(np.arange(labels, dtype=np.uint32), vote, *sure, labels)
        revise(np.array([0]), bought, prior)
        np.testing.assert_allclose(bought.factor, (accuracy / (1 - accuracy)) ** vote)
