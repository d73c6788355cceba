"""Trying a learner on crowds that it has never met, beside the policies that know them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Seed
from crowdlib.teaching.learning.learner import Learner
from crowdlib.teaching.model import TeachingModel, WorkerClass
from crowdlib.teaching.planning.planner import Plan, plan
from crowdlib.teaching.simulation import simulate_teaching
from crowdlib.teaching.tutor import Policy
from crowdlib.teaching.tutorial import Tutorial

_LEAST_REWARD = 2.0


def random_cases(count: int, rng: Seed = 0) -> list[Plan]:
    """Return the plans for random crowds in which a worker, planned for, earns at least 2.

    There are one to four rules, each with rates of its own, and half of the crowds have spammers.

    Examples
    --------
    >>> [case.expected_reward() >= 2 for case in random_cases(2)]
    [True, True]
    """
    count, draw = _checks.count("count", count, high=10_000), _checks.generator(rng)
    cases: list[Plan] = []
    while len(cases) < count:
        model = _random_model(draw)
        if plan(model, effort=0.002).expected_reward() >= _LEAST_REWARD:
            cases.append(plan(model, relative_gap=0.01, effort=0.05))
    return cases


def learner_trials(
    cases: Sequence[Plan], exploration: str = "hopeful", workers: int = 100, runs: int = 100
) -> pd.DataFrame:
    """Return a row per case on how a new learner does there. All policies meet the same workers.

    Returns
    -------
    The `rules` and the share of `spammers`; the mean reward of a worker under the plan, the best
    tutorial and the learner; the learner's `share` of the planned reward, with its standard
    `error`; and the shares of runs in which the learner, and the plan, end below the tutorial.

    Examples
    --------
    >>> table = learner_trials([plan(TeachingModel())], runs=4)
    >>> bool(table.learner[0] > table.tutorial[0])
    True
    """
    _checks.count("runs", runs, low=2)
    rows = []
    for number, case in enumerate(cases):
        model = case.model
        policies: list[Policy] = [case, best_tutorial(model), learner_for(model, exploration)]
        planned, tutorial, learnt = (
            _run_means(model, policy, workers, runs, number) for policy in policies
        )
        share = learnt.mean() / planned.mean()
        row = {
            "case": number,
            "rules": model.rules,
            "spammers": sum(group.share for group in model.classes if group.name == "spammers"),
            "planned": planned.mean(),
            "tutorial": tutorial.mean(),
            "learner": learnt.mean(),
            "share": share,
            "error": (learnt - share * planned).std(ddof=1) / np.sqrt(runs) / planned.mean(),
            "learner_below": np.mean(learnt < tutorial),
            "plan_below": np.mean(planned < tutorial),
        }
        rows.append(row)
    return pd.DataFrame(rows)


def reward_curve(table: pd.DataFrame) -> pd.DataFrame:
    """Return, from a table of `simulate_teaching`, the means over runs after each worker.

    The columns are the `workers` hired, the last one's `reward`, the `total` so far, and half the
    width of its 95% interval.

    Examples
    --------
    >>> runs = pd.DataFrame({"run": [0, 0, 1, 1], "worker": [0, 1, 0, 1], "reward": [1, 2, 3, 4]})
    >>> reward_curve(runs).total.tolist()
    [2.0, 5.0]
    """
    rewards = table.pivot(index="worker", columns="run", values="reward")
    totals = rewards.cumsum()
    columns = {
        "workers": rewards.index + 1,
        "reward": rewards.mean(axis=1),
        "total": totals.mean(axis=1),
        "total_margin": 1.96 * totals.sem(axis=1),
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def best_tutorial(model: TeachingModel, most: int = 10, *, discounted: bool = False) -> Tutorial:
    """Return the tutorial, of up to `most` repeats, that earns the most.

    Examples
    --------
    >>> best_tutorial(TeachingModel()).repeats
    2
    """
    tutorials = (Tutorial(model, repeats) for repeats in range(most + 1))
    return max(tutorials, key=lambda tutorial: tutorial.expected_reward(discounted=discounted))


def learner_for(model: TeachingModel, exploration: str = "hopeful") -> Learner:
    """Return a new learner that is told only the prices and `p_need` of `model`.

    Examples
    --------
    >>> learner_for(TeachingModel(cost=0.05)).model.cost
    0.05
    """
    names = ("rules", "p_need", "cost", "teach_cost", "utility", "discount", "prior", "tell")
    return Learner(exploration=exploration, **{name: getattr(model, name) for name in names})


def _run_means(model: TeachingModel, policy: Policy, workers: int, runs: int, seed: int) -> Floats:
    rewards = simulate_teaching(model, policy, workers, runs, seed).reward.to_numpy()
    return np.asarray(rewards.reshape(runs, -1).mean(axis=1))


def _random_model(draw: np.random.Generator) -> TeachingModel:
    rules, spammers = int(draw.integers(1, 5)), draw.uniform(0.05, 0.3) * draw.integers(2)
    return TeachingModel(
        rules,
        p_need=np.minimum(draw.uniform(0.5, 1.5, rules) / rules, 1).tolist(),
        p_know=draw.uniform(0, 0.6, rules).tolist(),
        p_learn=draw.uniform(0.15, 0.8, rules).tolist(),
        p_lose=(np.exp(draw.uniform(np.log(0.01), np.log(0.16), rules)) / max(rules, 2)).tolist(),
        p_slip=draw.uniform(0.02, 0.18),
        p_guess=draw.uniform(0.4, 0.6),
        p_leave=np.exp(draw.uniform(np.log(0.005), np.log(0.025))),
        cost=draw.uniform(0.05, 0.15),
        teach_cost=draw.uniform(0.03, 0.2),
        classes=[WorkerClass.spammers(spammers)] if spammers else [],
    )
