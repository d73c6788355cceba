"""The classic methods against slow, obvious versions."""

import numpy as np
import pytest

import crowdlib as cl
from crowdlib.labels.coding.encode import code_labels
from crowdlib.labels.methods import dawid_skene
from crowdlib.labels.one_coin import mean_field


@pytest.fixture
def coded():
    data = cl.simulate_labels([0.9, 0.8, 0.7, 0.6, 0.4], tasks=80, labels_per_task=3, classes=3)
    return code_labels(data.table, data.truth[:8])


def one_hot(votes):
    said = np.zeros((votes.n_tasks, votes.n_workers, votes.n_classes))
    said[votes.task, votes.worker, votes.label] = 1
    return said


def clamp(weights, gold):
    weights = np.where(gold.any(axis=1, keepdims=True), gold, weights)
    return weights / weights.sum(axis=1, keepdims=True)


def test_dawid_skene_is_the_textbook_em(coded):
    said = one_hot(coded.votes)
    belief = clamp(said.sum(axis=1), coded.gold)
    for _ in range(5):
        confusion = np.einsum("tk,tjl->jkl", belief, said)
        confusion /= confusion.sum(axis=2, keepdims=True)
        chances = np.prod(confusion[None] ** said[:, :, None], axis=(1, 3))
        belief = clamp(belief.mean(axis=0) * chances, coded.gold)
    shuffled = coded.votes.take(np.random.default_rng(0).permutation(len(coded.votes)))
    found = dawid_skene(shuffled, coded.gold, tolerance=0, max_iterations=5)
    np.testing.assert_allclose(found.probabilities, belief, atol=1e-6)


def test_mean_field_with_gold_reaches_the_papers_fixed_point(coded):
    belief, said = mean_field(coded.votes, gold=coded.gold).probabilities, one_hot(coded.votes)
    p = (np.einsum("tk,tjk->j", belief, said) + 4) / (said.sum(axis=(0, 2)) + 6)
    weights = np.exp(np.einsum("tjk,j->tk", said, np.log(2 * p / (1 - p))))
    np.testing.assert_allclose(belief, clamp(weights, coded.gold), atol=1e-4)
