from dataclasses import replace

import numpy as np
import pytest

import crowdlib as cl
from crowdlib.teaching.planning.product_bound import product_bound
from crowdlib.teaching.planning.screening import Spammers, screening_cost
from tests.teaching.plain_teaching import (
    best_of_all_policies,
    point_based_value,
    random_model,
    read_pomdp,
)

PAPER = cl.TeachingModel()
UNEQUAL = {
    "p_learn": [0.7, 0.2],
    "p_know": [0.1, 0.5],
    "p_need": [0.8, 0.3],
    "p_lose": [0.02, 0.06],
}


def alike(rules):
    return cl.TeachingModel(rules, p_need=1 / rules, p_lose=0.1 / rules)


def earned(model, policy, workers=40_000):
    values = cl.simulate_teaching(model, policy, workers=workers // 10, runs=10).discounted
    return pytest.approx(values.mean(), abs=4 * values.sem() + 1e-6)


@pytest.mark.parametrize(
    ("model", "low", "high", "gap"),
    [  # Where other solvers put the optimum, to four places.
        (PAPER, 2.4445, 2.4456, 0.001),
        (cl.TeachingModel(1, p_need=1), 4.4636, 4.4637, 0.001),
        (cl.TeachingModel(p_lose=0), 9.3324, 9.3325, 0.005),
        (cl.TeachingModel(**UNEQUAL), 5.4852, 5.4856, 0.005),
        (alike(3), 2.5025, 2.5210, 0.0125),
        (alike(4), 2.5115, 2.5743, 0.03),
        (alike(6), 2.6388, 3.3689, 0.1),
    ],
)
def test_bounds_agree_with_other_solvers(model, low, high, gap):
    policy = cl.plan(model, gap)
    assert policy.reached and policy.gap <= gap and policy.confidence == 1
    assert policy.lower <= high + 5e-5 and policy.upper >= low - 5e-5


@pytest.mark.parametrize("seed", range(10))
def test_the_policy_earns_lower_and_a_flat_solver_cannot_beat_upper(seed, tmp_path):
    model = random_model(seed)
    policy = cl.plan(model, effort=0.05)
    assert policy.lower == earned(model, policy)
    assert policy.expected_reward(discounted=True) == pytest.approx(policy.lower, abs=1e-5)
    model.write_pomdp(tmp_path / "model.pomdp")
    rival = point_based_value(read_pomdp(tmp_path / "model.pomdp"), beliefs=100, sweeps=100)
    assert 0.75 * policy.lower <= rival <= policy.upper  # The rival is weak, but no straw man.
    assert rival <= 1.005 * policy.lower + 0.005


@pytest.mark.parametrize("tell", [False, True])
def test_bounds_enclose_the_best_of_all_policies(tell, tmp_path):
    prices = {"cost": 0.01, "teach_cost": 0.0, "discount": 0.5, "p_leave": 0.3, "tell": tell}
    model = cl.TeachingModel(1, p_need=1, p_know=0.05, p_learn=0.9, **prices)
    model.write_pomdp(tmp_path / "model.pomdp")
    flat = read_pomdp(tmp_path / "model.pomdp")
    best, policy = best_of_all_policies(flat, flat.start, 7), cl.plan(model, gap=1e-5)
    later = 0.5**7 * 0.7**4 * 0.4 / (1 - 0.35)  # The most that the actions after those could add.
    assert best <= policy.upper and policy.lower <= best + later
    assert policy.lower >= best - 1e-5 > 0.01


@pytest.mark.parametrize("seed", range(20, 32))
def test_the_product_bound_is_above_what_a_policy_earns(seed):
    model = random_model(seed, rules=1 + seed % 4)
    assert product_bound(model.problem, 40) >= cl.plan(model, effort=0.03).lower


@pytest.mark.parametrize("seed", range(40, 48))
def test_the_charge_for_spammers_leaves_the_bound_above_what_a_policy_earns(seed):
    stays = {"p_slip": 0.45, "p_guess": 0.55, "p_leave": [0.005, 0.03][seed % 2]}
    spammers = cl.WorkerClass("spammers", [0.1, 0.3][seed // 2 % 2], **stays)
    model = random_model(seed, 1 + seed % 3, classes=[spammers], cost=0.1, prior=(0.5, 0.5))
    assert product_bound(model.problem, 25) >= cl.plan(model, effort=0.03).lower


def test_spammers_who_are_seen_at_once_cost_one_test():
    problem = cl.TeachingModel(1, p_leave=0, discount=0.9).problem
    always_wrong, always_right = Spammers(0.25, 0.0, 1.0, 0.1), np.array([[0.0], [1.0]])
    found = screening_cost(problem, always_wrong, always_right, np.full((4, 1), 0.03), 5.0)
    assert found == pytest.approx(0.03 + 0.25 * 0.1)
    dear = screening_cost(problem, always_wrong, always_right, np.full((4, 1), 3.0), 5.0)
    assert dear == pytest.approx(0.25 * 0.1 / (1 - 0.9))  # Employing them for ever is cheaper.


def test_with_spammers_and_many_rules_the_class_is_not_granted():
    model = cl.TeachingModel(10, p_need=0.1, p_know=0.4, p_lose=0.01)
    policy = cl.plan(replace(model, classes=[cl.WorkerClass.spammers(0.2)]), effort=0.2)
    assert policy.lower == earned(policy.model, policy, 10_000)
    assert policy.upper < 0.8 * product_bound(model.problem, 40) - policy.gap / 2


def test_the_index_policy_employs_workers_who_are_reliably_wrong():
    model = cl.TeachingModel(3, p_need=0.7, p_know=0.35, p_learn=0.15, p_lose=0.08, p_guess=0.33)
    policy, untaught = cl.plan(model, method="index", effort=0.02), cl.Tutorial(model, 0)
    assert untaught.expected_reward(discounted=True) == earned(model, policy, 10_000)


@pytest.mark.parametrize("seed", [1, 5, 8])
def test_the_index_policy_earns_its_lower_bound_and_nearly_the_optimum(seed):
    model = random_model(seed, rules=4, classes=(), p_guess=0.5, prior=(0.5, 0.5))
    exact, index = cl.plan(model, effort=0.05), cl.plan(model, method="index", effort=0.1)
    assert index.confidence == 0.999
    assert 0.98 * exact.lower <= index.lower <= exact.upper
    assert index.lower == earned(model, index)


def test_many_rules_beat_every_tutorial():
    need = 0.3 / np.arange(1, 21)
    model = cl.TeachingModel(20, p_need=need, p_lose=0.005, p_learn=np.linspace(0.6, 0.2, 20))
    policy = cl.plan(model, effort=0.2)
    assert policy.method == "index" and policy.upper <= 1.25 * policy.lower
    assert policy.lower == earned(model, policy, 10_000)
    for repeats, every in np.ndindex(3, 3):
        tutorial = cl.Tutorial(model, repeats, gold_every=[None, 5, 20][every])
        assert cl.simulate_teaching(model, tutorial, runs=20).discounted.mean() < policy.lower


@pytest.mark.parametrize(
    ("settings", "value"),
    [
        ({"p_know": 1, "p_lose": 0}, 0.3 * 0.99 / (1 - 0.99**2)),
        ({"p_need": 0}, 0.3 * 0.99 / (1 - 0.99**2)),
        ({"p_need": 0, "p_leave": 0}, 30),
        ({"p_need": 0, "discount": 1}, 0.3 * 99),
        ({"p_know": 0, "p_learn": 0, "p_need": 1}, 0),
        ({"p_slip": 0.5}, 0),
        ({"p_leave": 1}, 0),
        ({"utility": 0, "cost": 0, "teach_cost": 0}, 0),
        ({"p_know": 1, "p_learn": 0, "p_lose": 1, "p_need": 1}, 0.3 * 0.99),
        ({"p_know": 0, "p_learn": 0, "p_guess": 0, "p_need": 1}, 0.4 * 0.99 / (1 - 0.99**2)),
    ],
)
@pytest.mark.parametrize("method", ["exact", "index"])
def test_edge_cases_have_their_closed_form(settings, value, method):
    policy = cl.plan(cl.TeachingModel(**settings), method=method, effort=0.05)
    assert policy.reached and value - 0.005 <= policy.lower <= value + 1e-9 <= policy.upper + 2e-9


def test_a_gap_out_of_reach_is_reported_and_the_result_repeats():
    first, second = (cl.plan(alike(3), gap=1e-6, effort=0.02) for _ in range(2))
    assert not first.reached and "not reached" in repr(first)
    assert first.history.equals(second.history)
    assert first.history.lower.is_monotonic_increasing
    assert first.history.upper.is_monotonic_decreasing


def test_acting_on_the_belief_earns_what_the_controller_does():
    policy = cl.plan(PAPER)
    rng, values = np.random.default_rng(0), []
    for _ in range(60):  # Only test results are drawn. Skills and leaving are averaged out.
        known, tested, weight, total = np.array([0.2, 0.2]), None, 1.0, 0.0
        while weight > 0.01:
            action, tested = policy.action(known, tested), None
            if action.kind == "teach":
                known[action.rule] += 0.4 * (1 - known[action.rule])
                total, weight = total - 0.1 * weight, 0.99 * weight
                continue
            total += (
                0.99 * weight * (0.4 * np.prod(0.5 + known / 2) * (action.kind == "work") - 0.1)
            )
            if action.kind == "test":
                tested, p = action.rule, known[action.rule]
                yes, no = (0.9, 0.5) if rng.random() < 0.5 + 0.4 * p else (0.1, 0.5)
                known[tested] = p * yes / (p * yes + (1 - p) * no)
            known, weight = 0.95 * known, 0.99**2 * weight
        values.append(total)
    assert policy.lower == pytest.approx(np.mean(values), abs=4 * np.std(values) / 60**0.5)
    assert policy.value([0.2, 0.2]) == pytest.approx(policy.lower, abs=1e-3)
    assert policy.action([0.9, 0.9]).kind == "work"
    assert policy.action([0.9, 0.05], tested=1) == cl.Action("teach", 1)


def test_bad_arguments_are_named():
    for name, value in ("gap", -1), ("effort", 0), ("method", "sarsop"), ("rng", None):
        with pytest.raises((ValueError, TypeError), match=name):
            cl.plan(PAPER, **{name: value})
    with pytest.raises(ValueError, match="limited"):
        cl.plan(alike(20), method="exact")
    with pytest.raises(ValueError, match="2 probabilities"):
        cl.plan(PAPER).action([0.5, 1.5])
