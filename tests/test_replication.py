import numpy as np
import pytest
from joblib import parallel_config

import crowdlib as cl


def draw(stream):
    return stream.random()


def test_numbers_do_not_depend_on_how_the_work_is_divided():
    expected = cl.replicate(draw, 70, rng=3)
    with parallel_config(n_jobs=1):
        assert cl.replicate(draw, 70, rng=3) == expected
    with parallel_config("loky", n_jobs=3):
        assert cl.replicate(lambda stream: stream.random(), 70, rng=3) == expected
    assert cl.replicate(draw, 5, rng=3) == expected[:5]
    assert len(set(expected)) == 70


def test_a_generator_moves_on_between_calls():
    rng = np.random.default_rng(3)
    assert cl.replicate(draw, 2, rng) == cl.replicate(draw, 2, 3) != cl.replicate(draw, 2, rng)


@pytest.mark.parametrize(
    ("runs", "rng", "name"), [(0, 0, "runs"), (2.5, 0, "runs"), (1, -1, "rng")]
)
def test_a_bad_argument_is_named(runs, rng, name):
    with pytest.raises(ValueError, match=name):
        cl.replicate(draw, runs, rng)
