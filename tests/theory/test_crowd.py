import numpy as np
import pytest
from scipy import stats

from crowdlib import Crowd


def test_moments_and_samples_are_the_distributions():
    crowd = Crowd.beta(4, 2)
    assert (crowd.mean, crowd.variance) == pytest.approx(stats.beta(4, 2).stats())
    assert stats.kstest(crowd.sample(5000, rng=0), stats.beta(4, 2).cdf).pvalue > 0.01
    assert set(Crowd.empirical(np.array([0.9, 0.6])).sample(50, rng=0)) == {0.6, 0.9}


@pytest.mark.parametrize(
    ("build", "arguments", "named"),
    [
        (Crowd.beta, (0, 2), "alpha"),
        (Crowd.beta, (4, float("nan")), "beta"),
        (Crowd.homogeneous, (80,), "p must"),
        (Crowd.empirical, ([],), "accuracies"),
        (Crowd.empirical, ([0.5, 1.2],), "accuracies"),
        (Crowd.empirical, (0.8,), "accuracies"),
        (Crowd, (), "Crowd.beta"),
    ],
)
def test_an_impossible_crowd_is_refused_by_name(build, arguments, named):
    with pytest.raises((TypeError, ValueError), match=named):
        build(*arguments)
