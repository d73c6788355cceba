"""Simulated logs, for trying the fit on a crowd whose truth is known."""

from functools import partial

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Seed
from crowdlib.replication import replicate
from crowdlib.teaching.actions import LEAVE, NONE, TEACH, TEST, WORK
from crowdlib.teaching.fit import fit_teaching
from crowdlib.teaching.log import ACTIONS
from crowdlib.teaching.model import TeachingModel


def simulate_log(
    model: TeachingModel, workers: int = 200, questions: int = 60, gold: float = 0.5, rng: Seed = 0
) -> pd.DataFrame:
    """Return a log of simulated workers, interleaved, who each stay for at most `questions`.

    A question is a test of a random rule with probability `gold`, and a lesson follows each miss.

    Examples
    --------
    >>> list(simulate_log(TeachingModel(), workers=3))
    ['worker', 'action', 'rule', 'correct']
    """
    workers, gold = _checks.count("workers", workers), _checks.probability("gold", gold)
    rates, draw = model.rates, _checks.generator(rng)
    who, k = np.arange(workers), draw.choice(len(rates.share), workers, p=rates.share)
    skills, blocks = draw.random((workers, model.rules)) < rates.know[k], []
    for _ in range(_checks.count("questions", questions)):
        leaves, tests, answers, learns = draw.random((4, len(who)))
        rule, row = draw.integers(model.rules, size=len(who)), np.arange(len(who))
        kind = np.select([leaves < rates.leave[k], tests < gold], [LEAVE, TEST], WORK)
        right = answers < np.where(skills[row, rule], 1 - rates.slip[k], rates.guess[k])
        skills &= draw.random(skills.shape) >= rates.lose[k]
        taught = (kind == TEST) & ~right
        skills[row, rule] |= taught & (learns < rates.learn[k, rule])
        blocks.append(np.array([who, kind, rule, right], np.int32))
        blocks.append(np.array([who, 0 * who + TEACH, rule, right], np.int32)[:, taught])
        who, k, skills = (array[kind != LEAVE] for array in (who, k, skills))
    who, kind, rule, right = np.hstack(blocks)
    ruled = (kind == TEST) | (kind == TEACH)
    return pd.DataFrame(
        {
            "worker": who,
            "action": pd.Categorical.from_codes(kind, pd.Index(ACTIONS)),
            "rule": pd.arrays.IntegerArray(np.where(ruled, rule, NONE), ~ruled),
            "correct": pd.arrays.BooleanArray(right > 0, kind != TEST),
        }
    )


def simulate_fits(
    model: TeachingModel, workers: int = 200, questions: int = 60, runs: int = 100, rng: Seed = 0
) -> pd.DataFrame:
    """Return the rows of `fit.parameters` for the ordinary workers of many simulated logs.

    Further columns are the `run`, the number of `classes` found, the `truth` for the model's first
    class (the mean over rules where the fit pooled them) and whether the interval `covered` it.

    Examples
    --------
    >>> fits = simulate_fits(TeachingModel(), workers=50, runs=2)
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
