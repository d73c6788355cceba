import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdlib as cl
from tests.teaching.plain_teaching import gain


@given(st.lists(st.integers(0, 9), min_size=2, max_size=5).filter(any), st.floats(0, 1))
def test_gain_and_its_lines_match_the_sum_over_answers(weights, accuracy):
    prior = np.array(weights) / sum(weights)
    model = cl.TeachingModel(prior=prior)
    assert model.gain(accuracy) == pytest.approx(gain(prior, accuracy), abs=1e-12)
    assert (model.gain_lines @ [1, accuracy]).max() == pytest.approx(
        gain(prior, accuracy), abs=1e-9
    )


def test_accuracy_is_equation_1():
    model = cl.TeachingModel(p_need=[0.8, 0.3], p_slip=0.2, p_guess=0.25)
    assert model.accuracy([0, 1]) == pytest.approx(0.25 * 0.8 + 0.8 * 0.2)
    assert model.accuracy([0, 0]) == pytest.approx(0.25 * 0.86 + 0.8 * 0.14)


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": 0},
        {"rules": 2.5},
        {"p_learn": 1.1},
        {"p_know": [0.1, 0.2, 0.3]},
        {"p_slip": float("nan")},
        {"p_slip": [0.1, 0.2]},
        {"cost": -1},
        {"utility": "1"},
        {"prior": [0.5, 0.6]},
        {"discount": 1, "p_leave": 0},
        {"discount": 1, "tell": True},
        {"classes": [cl.WorkerClass.spammers(0.7)] * 2},
    ],
)
def test_an_impossible_parameter_is_named(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        cl.TeachingModel(**settings)
