import numpy as np
import pytest
from scipy import stats

from crowdlib import Crowd, adaptive_accuracy, simulate_allocation, uniform_accuracy
from crowdlib.theory.evolution import accuracy_by_sweep
from crowdlib.theory.message_sums import sum_quantiles

PAPER = Crowd.beta(4, 2)
BOTH = pytest.mark.parametrize("accuracy", [uniform_accuracy, adaptive_accuracy])


def random_setting(seed, least_strength):
    rng = np.random.default_rng(seed)
    mean, strength = rng.uniform(0.6, 0.8), least_strength * 8 ** rng.random()
    crowd = Crowd.beta(mean * strength, (1 - mean) * strength)
    if seed % 3 == 2:
        crowd = Crowd.empirical(crowd.sample(30, rng))
    return crowd, rng.integers(3, 16) / 2, int(2 * 20 ** rng.random())


def simulated(crowd, policy, per_task, per_worker, runs):
    sizes = {"tasks": 4000, "labels_per_task": per_task, "labels_per_worker": per_worker}
    return simulate_allocation(crowd, policy, runs=runs, **sizes).accuracy


@pytest.mark.parametrize(
    ("per_task", "per_worker", "uniform", "uncertainty"),
    [
        (2, 10, 0.703, 0.735),
        (3, 10, 0.755, 0.792),
        (5, 10, 0.829, 0.883),
        (10, 10, 0.923, 0.980),
        (20, 10, 0.981, 0.999),
        (10, 2, 0.875, 0.918),
        (10, 20, 0.940, 0.991),
    ],
)
def test_independent_simulations_of_the_papers_crowd(per_task, per_worker, uniform, uncertainty):
    assert uniform_accuracy(PAPER, per_task, per_worker) == pytest.approx(uniform, abs=0.003)
    assert adaptive_accuracy(PAPER, per_task, per_worker) == pytest.approx(uncertainty, abs=0.015)


@pytest.mark.parametrize("seed", range(6))
def test_uniform_matches_simulation_on_random_crowds(seed):
    crowd, *sizes = random_setting(seed, least_strength=2)
    runs = simulated(crowd, "uniform", *sizes, runs=60)
    tolerance = max(0.005, 3 * runs.sem())  # Few labels per task make a simulation noisy.
    assert uniform_accuracy(crowd, *sizes) == pytest.approx(runs.mean(), abs=tolerance)


@pytest.mark.parametrize("seed", range(4))
def test_adaptive_is_near_simulation_on_random_crowds(seed):
    crowd, *sizes = random_setting(seed, least_strength=6)
    runs = simulated(crowd, "uncertainty", *sizes, runs=12)
    assert adaptive_accuracy(crowd, *sizes) == pytest.approx(runs.mean(), abs=0.015)


@BOTH
def test_busy_workers_are_as_good_as_known(accuracy):
    assert accuracy(PAPER, 8, 10_000) == pytest.approx(accuracy(PAPER, 8), abs=0.002)


@BOTH
def test_a_crowd_of_liars_mirrors_an_honest_one(accuracy):
    assert accuracy(Crowd.beta(2, 4), 5, 8) == pytest.approx(accuracy(PAPER, 5, 8), abs=0.002)


@BOTH
@pytest.mark.parametrize("p", [0, 0.3, 0.5, 0.8, 1])
def test_equal_workers_leave_nothing_to_learn(accuracy, p):
    crowd = Crowd.homogeneous(p)
    assert accuracy(crowd, 4.5, 10) == pytest.approx(accuracy(crowd, 4.5), abs=1e-5)


@BOTH
def test_edges(accuracy):
    assert accuracy(PAPER, 0, 10) == 0.5
    assert accuracy(PAPER, 0.6, 10) == pytest.approx(0.6)
    assert accuracy(PAPER, 1, 10) == pytest.approx(2 / 3)
    assert accuracy(Crowd.beta(1, 1), 9, 10) == pytest.approx(0.5)  # Who are the liars?


def test_one_label_each_is_a_majority_vote_and_so_is_the_first_sweep():
    assert uniform_accuracy(PAPER, 4, 1) == pytest.approx(20 / 27)
    assert accuracy_by_sweep(PAPER, 4, 10)[0] == pytest.approx(20 / 27)


@BOTH
def test_the_estimate_is_the_same_every_time(accuracy):
    assert accuracy(PAPER, 3, 5) == accuracy(PAPER, 3, 5)


@BOTH
@pytest.mark.parametrize("labels", [0, 2.5, 10**9, "10"])
def test_an_impossible_workload_is_named(accuracy, labels):
    with pytest.raises((TypeError, ValueError), match="labels_per_worker"):
        accuracy(PAPER, 5, labels)


def test_sums_of_exponentials_have_gamma_quantiles():
    messages = np.tile(stats.expon.ppf((np.arange(4000) + 0.5) / 4000), (2, 1, 1))
    found = sum_quantiles(messages, np.full((2, 4000), 1 / 4000), np.array([[3, 2]]), 200)
    expected = stats.gamma(5).ppf((np.arange(200) + 0.5) / 200)
    assert found[0, 0, 5:-5] == pytest.approx(expected[5:-5], abs=0.06)
