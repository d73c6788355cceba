import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdlib.labels.one_coin import mean_field, weighted_vote
from crowdlib.labels.votes import Votes


def random_votes(seed, classes):
    rng = np.random.default_rng(seed)
    task, worker = np.nonzero(rng.random((8, 5)) < 0.6)
    return Votes(task, worker, rng.integers(classes, size=len(task)), 9, 6, classes)


def bayes(votes, accuracies):
    weights = np.ones((votes.n_tasks, votes.n_classes))
    for task, worker, label in zip(votes.task, votes.worker, votes.label, strict=True):
        p = accuracies[worker]
        for k in range(votes.n_classes):
            weights[task, k] *= p if k == label else (1 - p) / (votes.n_classes - 1)
    return weights / weights.sum(axis=1, keepdims=True)


@given(st.integers(0, 999), st.integers(2, 5), st.sampled_from([0, 0.5, 1]))
def test_weighted_vote_is_bayes_rule(seed, classes, edge):
    votes, accuracies = random_votes(seed, classes), [edge, 0.2, 0.6, 0.7, 0.99, 0.5]
    np.testing.assert_allclose(
        weighted_vote(votes, accuracies), bayes(votes, accuracies), atol=1e-12
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_thousands_of_votes_do_not_overflow(classes):
    votes = Votes(np.zeros(5000, int), np.arange(5000), np.zeros(5000, int), 1, 5000, classes)
    assert weighted_vote(votes, np.full(5000, 0.9))[0, 0] == 1


@given(st.integers(0, 999), st.integers(2, 4))
def test_mean_field_ends_at_a_fixed_point_of_both_equations(seed, classes):
    votes = random_votes(seed, classes)
    fit = mean_field(votes, (3, 1.5), tolerance=1e-12)
    assert fit.converged
    np.testing.assert_allclose(fit.probabilities, bayes(votes, fit.accuracies), atol=1e-9)
    for worker in range(votes.n_workers):
        own = fit.probabilities[votes.task, votes.label][votes.worker == worker]
        assert fit.accuracies[worker] == pytest.approx((own.sum() + 3) / (len(own) + 4.5))


def test_running_out_of_sweeps_is_not_convergence():
    fit = mean_field(random_votes(0, 2), max_iterations=1)
    assert (fit.iterations, fit.converged) == (1, False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Votes([0], [0], [2], 1, 1, 2), "label"),
        (lambda: Votes([-1], [0], [0], 1, 1, 2), "task"),
        (lambda: Votes([0], [0.5], [0], 1, 1, 2), "worker"),
        (lambda: Votes([0, 0], [0], [0], 1, 1, 2), "one length"),
        (lambda: weighted_vote(random_votes(0, 2), [0.5]), "accuracies"),
        (lambda: weighted_vote(random_votes(0, 2), [1.5] * 6), "accuracies"),
        (lambda: mean_field(random_votes(0, 2), (0, 1)), "prior"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
