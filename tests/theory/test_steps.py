import numpy as np
import pytest
from hypothesis import given
from scipy.integrate import quad
from scipy.special import digamma, polygamma

from crowdlib import Crowd
from crowdlib.theory.steps import step_below, step_density, step_distribution, step_moments
from tests.theory.plain_walks import beta_crowds


@pytest.mark.parametrize("shape", [(4, 2), (0.01, 0.01), (0.05, 900), (1e6, 1e6), (1e6, 3), (1, 1)])
def test_moments_match_the_digamma_forms(shape):
    a, b = shape
    mean = ((a - b) * (digamma(a) - digamma(b)) + 2) / (a + b)
    square = (digamma(a) - digamma(b)) ** 2 + polygamma(1, a) + polygamma(1, b)
    assert step_moments(Crowd.beta(a, b)) == pytest.approx((mean, square - mean**2), rel=1e-6)


@given(beta_crowds)
def test_the_density_integrates_to_the_distribution_function(crowd):
    area = quad(lambda z: step_density(crowd, z), -1, 2.5, points=[0, 1])[0]
    assert area == pytest.approx(np.diff(step_below(crowd, [-1, 2.5]))[0], abs=1e-7)


@given(beta_crowds)
def test_rho_is_one_over_e_for_every_crowd(crowd):
    steps, masses = step_distribution(crowd)
    assert masses.sum() == pytest.approx(1)
    assert masses @ np.exp(-steps) == pytest.approx(1)


def test_a_liar_steps_like_an_expert():
    steps, masses = step_distribution(Crowd.empirical([0.2, 0.8]))
    assert steps == pytest.approx([-np.log(4), np.log(4)])
    assert masses == pytest.approx([0.2, 0.8])


def test_atoms_have_no_density():
    with pytest.raises(ValueError, match="step_distribution"):
        step_density(Crowd.homogeneous(0.8), 0)
