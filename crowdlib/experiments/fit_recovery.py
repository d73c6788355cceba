"""Simulated logs, for trying the fit on a crowd whose truth is known."""

from functools import partial

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Seed
from crowdlib.replication import replicate
from crowdlib.teaching.actions import TEACH, TEST, WORK
from crowdlib.teaching.fitting.fit import fit_teaching
from crowdlib.teaching.model import TeachingModel, checked
from crowdlib.teaching.planning.controller import COLUMNS, KIND, LESSON, NEXT, RULE, RUN, Controller
from crowdlib.teaching.simulation import MAX_ROWS, MAX_STAY, as_log, simulate_events
from crowdlib.teaching.tutor import Program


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
    programs = (_random_gold(model, questions + 1, gold, draw) for _ in range(workers))
    histories = simulate_events(checked(model), programs, questions, draw)
    turns = []
    for worker, events in enumerate(histories):
        turn = np.cumsum(events[:, 0] != TEACH)
        if turn[-1] > questions:  # They were still there when the log ended, so they did not leave.
            histories[worker], turn = events[:-1], turn[:-1]
        turns.append(turn)
    order = np.argsort(np.concatenate(turns), kind="stable")
    return as_log(histories).astype({"action": "category"}).take(order).reset_index(drop=True)


def _random_gold(
    model: TeachingModel, questions: int, gold: float, rng: np.random.Generator
) -> Program:
    """Return a routine with a node for each question, of which a share `gold` are tests."""
    nodes = np.zeros((questions, COLUMNS), np.int64)
    tests = rng.random(questions) < gold
    nodes[:, RUN], nodes[:, KIND] = ~tests, np.where(tests, TEST, WORK)
    nodes[:, RULE], nodes[:, LESSON] = rng.integers(model.rules, size=questions), 1
    nodes[:, NEXT:] = np.arange(1, questions + 1)[:, None] % questions
    return Program(model.rates, Controller(nodes, np.arange(2)))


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
