import pickle

import numpy as np
import pytest
from joblib import parallel_config
from scipy.stats import binom

import crowdlib as cl
from tests.allocation.plain_allocation import plain_run

CROWD = cl.Crowd.beta(4, 2)
POLICIES = ["uniform", "uncertainty", "information-gain", "adaptive"]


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
def test_the_papers_policies_match_a_full_sweep_per_label(
    per_task, per_worker, uniform, uncertainty
):
    """The values come from a separate program, with standard errors of up to 0.0017."""
    sizes = {"labels_per_task": per_task, "labels_per_worker": per_worker}
    for policy, expected in ("uniform", uniform), ("uncertainty", uncertainty):
        runs = cl.simulate_allocation(CROWD, policy, runs=3000 // per_task**2, **sizes)
        assert runs.accuracy.mean() == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("policy", ["uniform", "uncertainty"])
def test_agrees_with_plain_python(policy):
    rng = np.random.default_rng(0)
    plain = [plain_run((6, 2), policy, 30, 4, 5, rng) for _ in range(150)]
    sizes = {"tasks": 30, "labels_per_task": 4, "labels_per_worker": 5}
    fast = cl.simulate_allocation(cl.Crowd.beta(6, 2), policy, runs=600, **sizes).accuracy
    assert abs(fast.mean() - np.mean(plain)) < 3 * fast.std() * np.sqrt(1 / 150 + 1 / 600)


def test_adaptive_beats_the_paper_on_the_same_workers():
    paper, ours = (cl.simulate_allocation(CROWD, p, runs=80) for p in ["uncertainty", "adaptive"])
    assert 1 - ours.accuracy.mean() < 0.015 + 2 * ours.accuracy.sem()
    gain = ours.accuracy - paper.accuracy
    assert gain.mean() > 4 * gain.sem()


def test_no_run_settles_on_the_mirror_image_when_workers_give_many_labels():
    uniform, *others = (
        cl.simulate_allocation(CROWD, policy, labels_per_worker=200, runs=200).accuracy.min()
        for policy in ["uniform", "uncertainty", "adaptive"]
    )
    assert min(others) > uniform > 0.85


def test_adaptive_is_no_worse_than_the_paper_on_a_small_budget():
    paper, ours = (
        cl.simulate_allocation(CROWD, policy, tasks=200, labels_per_task=2, runs=200).accuracy
        for policy in ["uncertainty", "adaptive"]
    )
    assert ours.min() > 0.5 and (ours - paper).mean() > -2 * (ours - paper).sem()


def test_a_crowd_of_mean_one_half_is_told_from_its_mirror_image_by_its_skew():
    crowd = cl.Crowd.empirical([0.4, 0.4, 0.4, 0.4, 0.95])
    assert cl.simulate_allocation(crowd, labels_per_worker=200, runs=20).accuracy.min() > 0.8


@pytest.mark.parametrize(("policy", "exact"), [("uniform", 0.890787), ("uncertainty", 0.958209)])
def test_known_skills_follow_the_exact_walks(policy, exact):
    sizes = {"tasks": 5000, "labels_per_task": 5, "labels_per_worker": 1}
    runs = cl.simulate_allocation(CROWD, policy, known_skills=True, runs=20, **sizes)
    assert runs.accuracy.mean() == pytest.approx(exact, abs=0.003)


def test_a_homogeneous_crowd_is_a_majority_vote_with_ties_counting_half():
    runs = cl.simulate_allocation(cl.Crowd.homogeneous(0.7), labels_per_task=4, runs=100)
    exact = binom.sf(2, 4, 0.7) + binom.pmf(2, 4, 0.7) / 2
    assert runs.accuracy.mean() == pytest.approx(exact, abs=4 * runs.accuracy.sem())


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    ("p", "budget", "expected"),
    [(1, 1, 1), (0, 1, 1), (1, 40, 1), (0.5, 3, 0.5), (1, 0.5, 0.75), (0.8, 0, 0.5)],
)
def test_extreme_crowds_and_budgets(policy, p, budget, expected):
    crowd = cl.Crowd.homogeneous(p)
    runs = cl.simulate_allocation(crowd, policy, tasks=20, labels_per_task=budget, runs=2)
    assert runs.accuracy.tolist() == pytest.approx([expected] * 2)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("crowd", [CROWD, cl.Crowd.empirical([0, 1, 1, 1]), cl.Crowd.beta(2, 4)])
def test_workers_who_have_seen_every_task_leave(policy, crowd):
    few, many = (
        cl.simulate_allocation(crowd, policy, tasks=5, labels_per_worker=each, runs=30)
        for each in (5, 1000)
    )
    assert few.equals(many)
    assert few.accuracy.mean() > 0.7


@pytest.mark.parametrize("policy", POLICIES)
def test_no_budget_and_a_single_task(policy):
    assert cl.simulate_allocation(CROWD, policy, labels_per_task=0, runs=1).accuracy[0] == 0.5
    lone = cl.simulate_allocation(CROWD, policy, tasks=1, labels_per_task=3000, runs=2)
    assert (lone.accuracy == 1).all()


def test_a_worker_with_thousands_of_labels():
    runs = cl.simulate_allocation(
        cl.Crowd.beta(20, 2), "adaptive", tasks=4000, labels_per_worker=4000, runs=1
    )
    assert runs.accuracy[0] > 0.999


def test_numbers_do_not_depend_on_the_number_of_jobs():
    tables = []
    for jobs in 1, 3:
        with parallel_config(n_jobs=jobs):
            tables.append(cl.simulate_allocation(CROWD, "adaptive", tasks=50, runs=9, rng=4))
    assert tables[0].equals(tables[1])
    assert list(tables[0].columns) == ["run", "accuracy"]


def _unsure(labels, log_odds, weight):
    return log_odds


def test_a_researchers_policy_runs_and_can_be_sent_to_another_process():
    own = cl.AllocationPolicy(_unsure)
    built_in = cl.simulate_allocation(CROWD, "uncertainty", tasks=100, runs=5)
    assert cl.simulate_allocation(CROWD, own, tasks=100, runs=5).equals(built_in)
    assert pickle.loads(pickle.dumps(own)) == own


def test_a_faulty_policy_is_explained():
    with pytest.raises(ValueError, match="needs an inference"):
        cl.simulate_allocation(CROWD, cl.AllocationPolicy(_unsure, inference=None), runs=1)
    with pytest.raises(TypeError, match="priority must be"):
        cl.simulate_allocation(CROWD, cl.AllocationPolicy(lambda labels: labels), runs=1)
    with pytest.raises(ValueError, match="inference"):
        cl.AllocationPolicy(_unsure, inference="guess")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("crowd", 0.7),
        ("policy", "greedy"),
        ("tasks", 0),
        ("tasks", 10**7),
        ("labels_per_task", -1),
        ("labels_per_task", float("nan")),
        ("labels_per_worker", 0.5),
        ("known_skills", "yes"),
        ("runs", 0),
        ("rng", None),
    ],
)
def test_an_impossible_argument_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        cl.simulate_allocation(**{"crowd": CROWD, name: value})
