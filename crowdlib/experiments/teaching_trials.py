"""Trying the learner and the fit on simulated crowds, whose truth is known."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Seed
from crowdlib.replication import replicate
from crowdlib.teaching.actions import TEACH, TEST, WORK
from crowdlib.teaching.fitting.fit import fit_teaching
from crowdlib.teaching.learning.learner import Learner
from crowdlib.teaching.model import TeachingModel, checked
from crowdlib.teaching.planning.controller import COLUMNS, KIND, LESSON, NEXT, RULE, RUN, Controller
from crowdlib.teaching.planning.planner import Plan
from crowdlib.teaching.planning.tutorial import best_tutorial
from crowdlib.teaching.simulation import MAX_ROWS, MAX_STAY, RECORD, as_log, simulate_teaching
from crowdlib.teaching.tutor import Policy, Workforce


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
    >>> import crowdlib as cl
    >>> table = learner_trials([cl.plan(cl.TeachingModel())], runs=4)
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


def learner_for(model: TeachingModel, exploration: str = "hopeful") -> Learner:
    """Return a new learner that is told only the prices and `p_need` of `model`."""
    names = ("rules", "p_need", "cost", "teach_cost", "utility", "discount", "prior", "tell")
    return Learner(exploration=exploration, **{name: getattr(model, name) for name in names})


def _run_means(model: TeachingModel, policy: Policy, workers: int, runs: int, seed: int) -> Floats:
    rewards = simulate_teaching(model, policy, workers, runs, seed).reward.to_numpy()
    return np.asarray(rewards.reshape(runs, -1).mean(axis=1))


def simulate_log(
    model: TeachingModel, workers: int = 200, questions: int = 60, gold: float = 0.5, rng: Seed = 0
) -> pd.DataFrame:
    """Return a log of simulated workers, interleaved, who each stay for at most `questions`.

    A question is a test of a random rule with probability `gold`, and a lesson follows each miss.

    Examples
    --------
    >>> import crowdlib as cl
    >>> list(cl.simulate_log(cl.TeachingModel(), workers=3))
    ['worker', 'action', 'rule', 'correct']
    """
    workers, gold = _checks.count("workers", workers), _checks.probability("gold", gold)
    questions, draw = _checks.count("questions", questions, high=MAX_STAY), _checks.generator(rng)
    _checks.count("workers times questions", workers * questions, high=MAX_ROWS)
    skills = np.empty((2, checked(model).rules))
    workforce = Workforce(model.problem, float(questions), skills, *draw.spawn(2))
    routines = (_random_gold(model.rules, questions + 1, gold, draw) for _ in range(workers))
    stays = [routine.employ(workforce, np.zeros((1, RECORD)), True).copy() for routine in routines]
    turn = np.concatenate([np.cumsum(events[:, 0] != TEACH) for events in stays])
    order = np.argsort(turn, kind="stable")
    order = order[turn[order] <= questions]  # Those who were there to the end did not leave.
    log = as_log(np.concatenate(stays)).astype({"action": "category"})
    return log.take(order).reset_index(drop=True)


def _random_gold(rules: int, questions: int, gold: float, rng: np.random.Generator) -> Controller:
    """Return a routine with a node for each question, of which a share `gold` are tests."""
    nodes = np.zeros((questions, COLUMNS), np.int64)
    tests = rng.random(questions) < gold
    nodes[:, RUN], nodes[:, KIND] = ~tests, np.where(tests, TEST, WORK)
    nodes[:, RULE], nodes[:, LESSON] = rng.integers(rules, size=questions), 1
    nodes[:, NEXT:] = np.arange(1, questions + 1)[:, None] % questions
    return Controller(nodes, np.arange(2))


def simulate_fits(
    model: TeachingModel, workers: int = 200, questions: int = 60, runs: int = 100, rng: Seed = 0
) -> pd.DataFrame:
    """Return the rows of `fit.parameters` for the ordinary workers of many simulated logs.

    Further columns are the `run`, the number of `classes` found, the `truth` for the model's first
    class (the mean over rules where the fit pooled them) and whether the interval `covered` it.

    Examples
    --------
    >>> import crowdlib as cl
    >>> fits = cl.simulate_fits(cl.TeachingModel(), workers=50, runs=2)
    >>> fits.query("parameter == 'p_slip'").truth.tolist()
    [0.1, 0.1]
    """
    fits = replicate(partial(_fit_once, model, workers, questions), runs, rng, title="fits")
    return pd.concat([fit.assign(run=run) for run, fit in enumerate(fits)], ignore_index=True)


def _fit_once(
    model: TeachingModel, workers: int, questions: int, rng: np.random.Generator
) -> pd.DataFrame:
    fit = fit_teaching(simulate_log(model, workers, questions, rng=rng), rules=model.rules, rng=rng)
    rows = fit.parameters.query("`class` in ['all', 'ordinary'] and parameter != 'share'")
    truth = []
    for name, rule in zip(rows.parameter, rows.rule, strict=True):
        values = getattr(model.rates, name.removeprefix("p_"))[0]
        truth.append(values.mean() if rule == "all" else values[int(rule)])
    covered = (rows.low <= truth) & (rows.high >= truth)
    return rows.assign(classes=len(fit.model.class_names), truth=truth, covered=covered)
