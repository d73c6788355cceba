"""Simulated workers under any policy.

A worker's class, first skills and length of stay come from a stream of their own, so policies
that are compared on one seed meet the same people. The question after which a rule will be
forgotten is drawn when it is learnt, so that a run of work costs no more than one action.
"""

import copy
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._jit import borrowed, helper
from crowdlib._types import Floats, Ints, Seed
from crowdlib.replication import replicate
from crowdlib.teaching.actions import (
    ACTIONS,
    KINDS,
    LEAVE,
    NONE,
    REJECT,
    TEACH,
    TEST,
    UNTESTED,
    WORK,
)
from crowdlib.teaching.model import TeachingModel, checked
from crowdlib.teaching.pomdp import Problem, coverage, p_correct, work_reward
from crowdlib.teaching.tutor import BuiltInPolicy, Policy, Workforce

MAX_ROWS = 20_000_000
MAX_STAY = 1_000_000
_WORTH_PROCESSES = 5000  # Workers. A learner's refit is partly Python, which threads share poorly.

# A worker's record. Its first four entries count the actions of each kind.
_REWARD, _DISCOUNTED, _ACCURACY, _CLASS, _STAY, _WEIGHT, RECORD = range(4, 11)
_NEVER = 1e18


def simulate_teaching(
    model: TeachingModel,
    policy: Policy,
    workers: int = 100,
    runs: int = 1000,
    rng: Seed = 0,
    *,
    max_questions: int | None = None,
    changes: Mapping[int, TeachingModel] | None = None,
) -> pd.DataFrame:
    """Return what `policy` earns from simulated workers who follow `model`, hired one by one.

    The policy may have been made for another model. Each run has its own copy of it, so a
    learner starts every run as it is now, and is itself left unchanged.

    Parameters
    ----------
    max_questions
        Every worker leaves after this many questions. Needed only if `p_leave` is 0.
    changes
        A crowd that changes without notice: `{50: other}` draws workers from `other` from number
        50 on, counting from 0.

    Returns
    -------
    A row per `run` and `worker`, with the undiscounted `reward` and the `discounted` one; the
    counts of `work`, `tests` and `lessons`; whether the worker was `rejected`; and what only a
    simulation knows: the `worker_class`, and the `accuracy` at the end.

    Examples
    --------
    >>> import crowdlib as cl
    >>> model = cl.TeachingModel()
    >>> table = cl.simulate_teaching(model, cl.Tutorial(model, repeats=2), workers=100, runs=100)
    >>> len(table), int(table.lessons.max())
    (10000, 4)
    """
    workers, runs = _checks.count("workers", workers), _checks.count("runs", runs)
    _checks.count("workers times runs", workers * runs, high=MAX_ROWS)
    crowds = _crowds(model, changes or {}, workers)
    spells = [(*_prepared(crowd, policy, max_questions), size) for crowd, size in crowds]
    learns = isinstance(policy, BuiltInPolicy) and policy.learns
    long = learns and workers * runs >= _WORTH_PROCESSES
    run = partial(_run, spells, policy, False)
    results = replicate(run, runs, rng, title="teaching", processes=long)
    records = np.concatenate([result[0] for result in results])
    names = pd.Categorical([name for crowd, _ in crowds for name in crowd.class_names])
    firsts = np.cumsum([0] + [len(crowd.class_names) for crowd, _ in crowds[:-1]])
    first = np.tile(firsts.repeat([size for _, size in crowds]), runs)
    columns = {
        "run": np.repeat(np.arange(runs), workers),
        "worker": np.tile(np.arange(workers), runs),
        "reward": records[:, _REWARD],
        "discounted": records[:, _DISCOUNTED],
        "work": records[:, WORK].astype(int),
        "tests": records[:, TEST].astype(int),
        "lessons": records[:, TEACH].astype(int),
        "rejected": records[:, REJECT] > 0,
        "worker_class": names.take(first + records[:, _CLASS].astype(int)),
        "accuracy": records[:, _ACCURACY],
    }
    return pd.DataFrame(columns)


def simulate_trace(
    model: TeachingModel,
    policy: Policy,
    workers: int = 100,
    rng: Seed = 0,
    *,
    max_questions: int | None = None,
) -> pd.DataFrame:
    """Return the log of one simulated run, as `fit_teaching` reads it.

    Each row has a `worker`, an `action`, a `rule` and `correct`. A worker's last action is
    "leave" or "reject".

    Examples
    --------
    >>> import crowdlib as cl
    >>> model = cl.TeachingModel()
    >>> cl.simulate_trace(model, cl.Tutorial(model, repeats=1), workers=1).action[:5].tolist()
    ['test', 'teach', 'test', 'teach', 'work']
    """
    problem, max_stay = _prepared(checked(model), policy, max_questions)
    workers = _checks.count("workers", workers)
    stay = min(max_stay, 1 / max(model.rates.leave.min(), 1 / MAX_STAY))
    _checks.number("workers times their mean stay", round(workers * stay), high=MAX_ROWS)
    return as_log(_run([(problem, max_stay, workers)], policy, True, _checks.generator(rng))[1])


def as_log(events: Ints) -> pd.DataFrame:
    """Return rows of (kind, rule, correct), one whole stay after another, as a log."""
    kind, rule, correct = events.T
    last = (kind == LEAVE) | (kind == REJECT)
    columns = {
        "worker": last.cumsum() - last,
        "action": np.array(ACTIONS, dtype=object)[kind],
        "rule": pd.arrays.IntegerArray(rule, rule == NONE),
        "correct": pd.arrays.BooleanArray(correct == 1, correct == NONE),
    }
    return pd.DataFrame(columns)


def _crowds(
    model: TeachingModel, changes: Mapping[int, TeachingModel], workers: int
) -> list[tuple[TeachingModel, int]]:
    """Return each crowd in turn, with the number of workers that it supplies."""
    if not isinstance(changes, Mapping):
        raise TypeError(f"changes must be like {{50: other_model}}, not {changes!r}")
    firsts = sorted(_checks.count("A change's worker", at, 1, workers - 1) for at in changes)
    crowds = [checked(model), *(checked(changes[at]) for at in firsts)]
    if any(crowd.rules != model.rules for crowd in crowds):
        raise ValueError(f"Every crowd in changes must have the model's {model.rules} rules")
    return list(zip(crowds, np.diff([0, *firsts, workers]).tolist(), strict=True))


def _prepared(model: TeachingModel, policy: Policy, questions: int | None) -> tuple[Problem, float]:
    """Return the problem and the longest stay, if the policy suits the model."""
    if not callable(getattr(policy, "start", None)):
        raise TypeError(f"policy must have a start() method, as a Plan has, unlike {policy!r}")
    if isinstance(policy, BuiltInPolicy):
        if (rules := policy.model.rules) != model.rules:
            raise ValueError(f"The policy has {rules} rules and the model {model.rules}")
        if policy.tells and not model.tell:
            raise ValueError("The policy may teach without a test, so the model needs tell=True")
    if questions is not None:
        return model.problem, float(_checks.count("max_questions", questions, high=MAX_STAY))
    if model.rates.leave.min() < 1 / MAX_STAY:
        raise ValueError(f"With p_leave below {1 / MAX_STAY:g}, give max_questions to end a stay")
    return model.problem, _NEVER


def _run(
    spells: list[tuple[Problem, float, int]], policy: Policy, logged: bool, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Return the records and, if `logged`, the events of so many workers from each crowd."""
    people, luck, own = rng.spawn(3)
    policy = policy.copy(own) if isinstance(policy, BuiltInPolicy) else copy.deepcopy(policy)
    parts, events = [], [np.empty((0, 3), np.int64)]
    for problem, max_stay, workers in spells:
        workforce = Workforce(problem, max_stay, np.empty((2, len(problem.need))), people, luck)
        records = np.zeros((workers, RECORD))
        if isinstance(policy, BuiltInPolicy):
            events.append(policy.employ(workforce, records, logged))
        else:
            stays = (follow(policy, workforce, record) for record in records)
            events += [stay for stay in stays if logged]
        parts.append(records)
    return np.concatenate(parts), np.concatenate(events)


def follow(policy: Policy, workforce: Workforce, record: Floats) -> Ints:
    """Take one worker through any policy, step by step in Python, and return the events."""
    problem, max_stay, skills, people, luck = workforce
    _hire(problem, max_stay, record, skills, people)
    tutor = policy.start()
    events: list[tuple[int, int, int]] = []
    while record[TEACH] < MAX_STAY:
        action, rule = tutor.next(), NONE
        kind = KINDS.index(_checks.choice("An action's kind", action.kind, KINDS))
        if kind in (TEST, TEACH):
            rule = _checks.count(f"The rule to {action.kind}", action.rule, 0, skills.shape[1] - 1)
        if kind == TEACH and not problem.tell and (not events or events[-1][:2] != (TEST, rule)):
            raise ValueError("A lesson must follow a test of its rule, unless tell=True")
        done, correct = _act(problem, record, skills, kind, rule, 1, luck)
        events.append((kind, rule, correct) if done else (LEAVE, NONE, NONE))
        if not done:
            tutor.leave()
        if kind == REJECT or not done:
            return np.array(events)
        tutor.record(bool(correct) if kind == TEST else None)
    raise ValueError(f"The policy gave one worker {MAX_STAY:,} lessons")


@helper
def employ(
    decide: Any,
    advance: Any,
    program: Any,
    start: Any,
    state: Any,
    job: Any,
    people: Any,
    luck: Any,
) -> Ints:
    """Take each worker of a `Workforce.job` through a compiled `program`, from the state `start`.

    `decide(program, state, tested, rng)` gives an action's kind, its rule, and how many times in a
    row it is due. `advance(program, state, kind, rule, correct, times)` moves the state past it.
    """
    program, state, job, people, luck = borrowed((program, state, job, people, luck))
    problem, max_stay, skills, records, logged = job
    events, size = np.empty((0, 3), np.int64), 0
    for worker in range(len(records)):
        _hire(problem, max_stay, records[worker], skills, people)
        for entry in range(state.size):
            state.flat[entry] = start.flat[entry]
        tested = UNTESTED
        while True:
            kind, rule, times = decide(program, state, tested, luck)
            done, correct = _act(problem, records[worker], skills, kind, rule, times, luck)
            if logged:
                events, size = _write_events(events, size, kind, rule, correct, done, times)
            if kind == REJECT or done < times:
                break
            advance(program, state, kind, rule, correct, times)
            tested = rule if kind == TEST else NONE
    return events[:size]


@helper
def _failures(chance: float, uniform: float) -> float:
    """Return the number of failures before the first success."""
    return np.floor(math.log1p(-uniform) / math.log1p(-chance)) if chance > 1e-16 else _NEVER


@helper
def _hire(
    problem: Problem, max_stay: float, record: Floats, skills: Floats, rng: np.random.Generator
) -> None:
    """Draw a worker: their class, stay and skills."""
    know, _, lose, _, _, leave, share = problem.rates
    group, draw = 0, rng.random()
    while group < len(share) - 1 and draw >= share[group]:
        draw -= share[group]
        group += 1
    record[_CLASS], record[_WEIGHT] = group, 1.0
    record[_STAY] = min(_failures(leave[group], rng.random()), max_stay)
    for rule in range(skills.shape[1]):
        known = rng.random() < know[group, rule]
        skills[0, rule] = known * (1 + _failures(lose[group, rule], rng.random()))


@helper
def _act(
    problem: Problem,
    record: Floats,
    skills: Floats,
    kind: int,
    rule: int,
    times: int,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """Offer an action `times` times. Return how often it was done, and a test's result."""
    _, learn, lose, slip, guess, _, _ = problem.rates
    until, known, discount = skills[0], skills[1], problem.discount
    group, now = int(record[_CLASS]), record[WORK] + record[TEST]
    done = 1 if kind == TEACH or kind == REJECT else int(min(times, record[_STAY] - now))  # noqa: SIM109
    correct, paid = NONE, 0.0
    if kind == TEST and done:
        right = p_correct(1.0 * (now < until[rule]), slip[group], guess[group])
        correct, paid = int(rng.random() < right), problem.cost
    elif kind == TEACH:
        if now >= until[rule] and rng.random() < learn[group, rule]:
            until[rule] = now + 1 + _failures(lose[group, rule], rng.random())
        paid = problem.teach_cost
    record[kind] += done
    if kind != WORK and kind != REJECT and done:
        record[_REWARD] -= paid
        record[_DISCOUNTED] -= record[_WEIGHT] * paid
        record[_WEIGHT] *= discount
        return done, correct
    # Work goes in stretches over which no rule is forgotten. The last, empty, sets the accuracy.
    end = now + (done if kind == WORK else 0)
    while True:
        change = end
        for each in range(len(until)):
            known[each] = now < until[each]
            change = min(change, until[each]) if known[each] else change
        record[_ACCURACY] = p_correct(coverage(problem.need, known), slip[group], guess[group])
        if now == end:
            return done, correct
        reward, length = work_reward(problem.reward_lines, record[_ACCURACY]), change - now
        fade = discount ** int(length)
        steps = (1 - fade) / (1 - discount) if discount < 1 else length
        record[_REWARD] += reward * length
        record[_DISCOUNTED] += record[_WEIGHT] * reward * steps
        record[_WEIGHT] *= fade
        now = change


@helper
def _write_events(
    events: Ints, size: int, kind: int, rule: int, correct: int, done: int, times: int
) -> tuple[Ints, int]:
    """Append an action to the first `size` events. Return the array, perhaps new, and its size."""
    end = size + min(done + 1, times)
    if end > len(events):
        old, events = events, np.empty((2 * end + 200, 3), np.int64)
        for row in range(size):
            events[row, 0], events[row, 1], events[row, 2] = old[row, 0], old[row, 1], old[row, 2]
    for row in range(size, end):
        event = (kind, rule, correct) if row < size + done else (LEAVE, NONE, NONE)
        events[row, 0], events[row, 1], events[row, 2] = event
    return events, end
