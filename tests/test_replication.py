import os
import threading
import time

import numpy as np
import pytest
from joblib import cpu_count, parallel_config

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


@pytest.mark.skipif(cpu_count() < 2, reason="needs two cores")
@pytest.mark.parametrize("processes", [False, True])
def test_two_runs_are_under_way_at_once(processes, tmp_path):
    def meets_another(stream):
        (tmp_path / f"{os.getpid()}-{threading.get_ident()}").touch()
        deadline = time.monotonic() + 60
        while len(list(tmp_path.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return os.getpid(), threading.get_ident()

    places = set(cl.replicate(meets_another, 2, 0, processes=processes))
    assert len(places) == 2
    assert len({process for process, _ in places}) == 1 + processes


def test_a_callers_limit_on_jobs_holds():
    with parallel_config(n_jobs=1):
        assert set(cl.replicate(lambda _: threading.get_ident(), 9, 0)) == {threading.get_ident()}


def test_a_generator_moves_on_between_calls():
    rng = np.random.default_rng(3)
    assert cl.replicate(draw, 2, rng) == cl.replicate(draw, 2, 3) != cl.replicate(draw, 2, rng)


@pytest.mark.parametrize(
    ("runs", "rng", "name"), [(0, 0, "runs"), (2.5, 0, "runs"), (1, -1, "rng")]
)
def test_a_bad_argument_is_named(runs, rng, name):
    with pytest.raises(ValueError, match=name):
        cl.replicate(draw, runs, rng)
