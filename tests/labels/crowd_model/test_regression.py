import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from crowdlib.labels.crowd_model.regression import predict, regress


def test_two_known_classes_give_logistic_regression():
    stream = np.random.default_rng(0)
    x = stream.normal(size=(300, 2))
    y = (x @ [1, -2] + stream.logistic(size=300) > 0).astype(int)
    features = np.stack([np.zeros_like(x), x], axis=1)
    found = regress(features, np.eye(2)[y], np.zeros(4), np.array([1, 1, 1e3, 1e3])).weights
    theirs = LogisticRegression(C=1, tol=1e-10).fit(x, y)
    np.testing.assert_allclose(found[:2], theirs.coef_[0], atol=1e-3)
    assert found[3] - found[2] == pytest.approx(theirs.intercept_[0], abs=1e-3)


def test_uncertain_classes_reach_the_peak_that_a_general_optimiser_finds():
    stream = np.random.default_rng(1)
    features, likelihood = stream.normal(size=(80, 3, 2)), stream.dirichlet([0.3] * 3, 80)
    mean, sd = np.array([1.0, 0, 0, 0, 0]), np.full(5, 0.7)

    def loss(weights):
        fit = np.log((predict(features, weights) * likelihood).sum(axis=1)).sum()
        return np.sum(((weights - mean) / sd) ** 2) / 2 - fit

    found = regress(features, likelihood, mean, sd).weights
    np.testing.assert_allclose(found, minimize(loss, mean).x, atol=2e-3)
