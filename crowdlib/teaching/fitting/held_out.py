"""How well a fit predicts workers that it has not seen, beside three simpler models."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Ints, Seed
from crowdlib.tables.sources import Source
from crowdlib.teaching import baum_welch
from crowdlib.teaching.actions import TEST
from crowdlib.teaching.chains import arrange
from crowdlib.teaching.fitting.fit import fit_log
from crowdlib.teaching.fitting.log import Log, read_log
from crowdlib.teaching.fitting.tracing import predictions


def held_out_loss(log: Source, folds: int = 5, rng: Seed = 0) -> pd.DataFrame:
    """Return each model's log loss on the next gold answer, cross-validated over workers.

    `excess` is a model's loss less that of `fit_teaching`, and `error` is the standard error of
    that difference over workers. The action-blind model needs hmmlearn.

    Examples
    --------
    >>> import crowdlib as cl
    >>> cl.held_out_loss(cl.simulate_log(cl.TeachingModel(), 10, 10), folds=2).model.tolist()
    ['fit_teaching', 'Beta-Bernoulli', 'one class', 'action-blind HMM']
    """
    read = read_log(log)
    tested = np.flatnonzero(read.tests)
    folds = _checks.count("folds", folds, 2, max(len(tested), 2))
    if len(tested) < 2:
        raise ValueError("Holding workers out needs at least two who took a test")
    fold = np.full(len(read.workers), -1)
    fold[tested] = _checks.generator(rng).permutation(len(tested)) % folds
    losses = np.zeros((len(MODELS), len(fold)))
    for held in fold == np.arange(folds)[:, None]:
        train, test = read.select(~held), read.select(held)
        owner = np.flatnonzero(held).repeat(test.tests)
        for row, model in zip(losses, MODELS.values(), strict=True):
            chance = model(train, test).clip(1e-6, 1 - 1e-6)
            np.add.at(row, owner, -np.log(np.where(_results(test), chance, 1 - chance)))
    loss = losses.sum(axis=1) / read.tests.sum()
    residual = losses - losses[0] - np.outer(loss - loss[0], read.tests)
    error = np.linalg.norm(residual, axis=1) / read.tests.sum()
    columns = {"model": list(MODELS), "log_loss": loss, "excess": loss - loss[0], "error": error}
    return pd.DataFrame(columns)


def _results(log: Log) -> Ints:
    return np.asarray(log.events[log.events[:, 0] == TEST, 2])


def _ours(train: Log, test: Log) -> Floats:
    return predictions(test, fit_log(train).model.rates)


def _beta_bernoulli(train: Log, test: Log) -> Floats:
    """Each worker has one accuracy, drawn from the Beta distribution of highest likelihood."""
    from scipy.optimize import minimize

    # The likelihood is a product of terms a + n, b + n and 1 / (a + b + n): one for each worker
    # with more than n right answers, wrong answers and tests.
    counts = np.sort([train.right, train.tests - train.right, train.tests])
    n = np.arange(counts.max())
    powers = np.array([len(row) - row.searchsorted(n, "right") for row in counts])
    powers[:2] *= -1

    def loss(logs: Any) -> tuple[float, Any]:
        """The gradient is exact. One by differences would magnify the processor's rounding."""
        terms = np.append(shape := np.exp(logs), shape.sum())[:, None] + n
        slopes = (powers / terms).sum(axis=1)
        return float(np.sum(powers * np.log(terms))), shape * (slopes[:2] + slopes[2])

    exact: Any = {"ftol": 0, "gtol": 1e-9}
    a, b = np.exp(minimize(loss, np.zeros(2), jac=True, bounds=[(-5, 10)] * 2, options=exact).x)
    results, first = _results(test), (test.tests.cumsum() - test.tests).repeat(test.tests)
    right = results.cumsum() - results
    return np.asarray((a + right - right[first]) / (a + b + np.arange(len(results)) - first))


def _one_class(train: Log, test: Log) -> Floats:
    """The paper's model and priors, by Baum-Welch: every worker and rule has the same rates."""
    rules = len(train.rules)
    structure = baum_welch.paper_structure(1, rules, tied=True)
    start = baum_welch.to_table(baum_welch.prior_rates(rules))
    chains = arrange(train.events, train.starts, train.links)
    table = baum_welch.climb(chains, start, structure, 1000, 1e-5).table
    return predictions(test, baum_welch.to_rates(table))


def _action_blind(train: Log, test: Log) -> Floats:
    """A two-state hidden Markov model of test results alone, started from a skilled and a poor."""
    from hmmlearn.hmm import CategoricalHMM

    hmm = CategoricalHMM(2, n_features=2, n_iter=100, init_params="", implementation="scaling")
    hmm.startprob_, hmm.transmat_ = np.full(2, 0.5), np.array([[0.9, 0.1], [0.1, 0.9]])
    hmm.emissionprob_ = np.array([[0.6, 0.4], [0.1, 0.9]])
    hmm.fit(_results(train)[:, None], train.tests[train.tests > 0])
    chances = []
    for results in np.split(_results(test), test.tests.cumsum()[:-1]):
        state = hmm.startprob_
        for result in results:
            chances.append(state @ hmm.emissionprob_[:, 1])
            state = state * hmm.emissionprob_[:, result] + 1e-300
            state = state / state.sum() @ hmm.transmat_
    return np.array(chances)


MODELS: dict[str, Callable[[Log, Log], Floats]] = {
    "fit_teaching": _ours,
    "Beta-Bernoulli": _beta_bernoulli,
    "one class": _one_class,
    "action-blind HMM": _action_blind,
}
