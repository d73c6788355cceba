"""Simulated workers under any policy.

A worker's class, first skills and length of stay come from a stream of their own, so policies
that are compared on one seed meet the same people. The question after which a rule will be
forgotten is drawn when it is learnt, so that a run of work costs no more than one action.
"""

import copy
import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._jit import kernel, light_kernel
from crowdlib._types import Floats, Ints, Seed
from crowdlib.replication import replicate
from crowdlib.teaching.actions import KINDS, LEAVE, NONE, REJECT, TEACH, TEST, WORK, Action
from crowdlib.teaching.belief import new_worker, update
from crowdlib.teaching.learning.learner import Learner
from crowdlib.teaching.model import Rates, TeachingModel, checked
from crowdlib.teaching.planning.backup import Lookahead
from crowdlib.teaching.planning.controller import Controller
from crowdlib.teaching.planning.index import Index
from crowdlib.teaching.planning.planner import Plan
from crowdlib.teaching.tutor import CURSOR, Policy, Program, advance, begin, decide
from crowdlib.teaching.tutorial import Tutorial

MAX_ROWS = 20_000_000
MAX_STAY = 1_000_000
_WORTH_PROCESSES = 2000  # Workers. A learner's refit is largely Python, which threads share poorly.

# A worker's record. Its first four entries count the actions of each kind.
_REWARD, _DISCOUNTED, _ACCURACY, _CLASS, _STAY, _WEIGHT, _RECORD = range(4, 11)
_NEVER = 1e18


class _World(NamedTuple):
    rates: Rates
    need: Floats
    gain_lines: Floats
    cost: float
    teach_cost: float
    utility: float
    discount: float
    tell: bool
    max_stay: float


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
    for crowd, _ in crowds:
        _check_policy(policy, crowd)
    spells = [(_world(crowd, max_questions), size) for crowd, size in crowds]
    run = partial(_run, spells, policy, False)
    long = isinstance(policy, Learner) and workers * runs >= _WORTH_PROCESSES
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
    _check_policy(policy, checked(model))
    world, workers = _world(model, max_questions), _checks.count("workers", workers)
    stay = min(world.max_stay, 1 / max(model.rates.leave.min(), 1 / MAX_STAY))
    _checks.number("workers times their mean stay", round(workers * stay), high=MAX_ROWS)
    return as_log(_run([(world, workers)], policy, True, _checks.generator(rng))[1])


def simulate_events(
    model: TeachingModel, programs: Iterable[Program], max_questions: int, rng: np.random.Generator
) -> list[Ints]:
    """Return the rows of (kind, rule, correct) of one simulated worker under each program."""
    world, until = _world(model, max_questions), np.empty(model.rules)
    start, (people, chance) = new_worker(model.rates), rng.spawn(2)
    return [
        _employ(world, *program, start, np.zeros((1, _RECORD)), until, True, people, chance).copy()
        for program in programs
    ]


def as_log(histories: list[Ints]) -> pd.DataFrame:
    """Return each worker's events, one worker after another, as `fit_teaching` reads them."""
    kind, rule, correct = np.concatenate(histories).T
    columns = {
        "worker": np.repeat(np.arange(len(histories)), list(map(len, histories))),
        "action": np.array([*KINDS, "leave"], dtype=object)[kind],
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


def _check_policy(policy: Policy, model: TeachingModel) -> None:
    if not callable(getattr(policy, "start", None)):
        raise TypeError(f"policy must have a start() method, as a Plan has, unlike {policy!r}")
    if isinstance(policy, Plan | Tutorial | Learner):
        if policy.model.rules != model.rules:
            raise ValueError(
                f"The policy has {policy.model.rules} rules and the model {model.rules}"
            )
        if policy.model.tell and not model.tell and not isinstance(policy, Tutorial):
            raise ValueError("The policy may teach without a test, so the model needs tell=True")


def _world(model: TeachingModel, max_questions: int | None) -> _World:
    rates = model.rates
    if max_questions is not None:
        max_stay = float(_checks.count("max_questions", max_questions, high=MAX_STAY))
    elif rates.leave.min() < 1 / MAX_STAY:
        raise ValueError(f"With p_leave below {1 / MAX_STAY:g}, give max_questions to end a stay")
    else:
        max_stay = _NEVER
    prices = (model.cost, model.teach_cost, model.utility, model.discount)
    return _World(rates, model.need, model.gain_lines, *prices, bool(model.tell), max_stay)


def _run(
    spells: list[tuple[_World, int]], policy: Policy, logged: bool, stream: np.random.Generator
) -> tuple[Floats, list[Ints]]:
    """Return the record and, if `logged`, the events of so many workers from each world."""
    people, chance, own = stream.spawn(3)
    if isinstance(policy, Learner):
        policy = policy.copy(own)
    elif not isinstance(policy, Plan | Tutorial):
        policy = copy.deepcopy(policy)
    until, parts, histories = np.empty(len(spells[0][0].need)), [], []

    def employ(world: _World, program: Program, records: Floats, logged: bool) -> Ints:
        start = new_worker(program.rates)
        return _employ(world, *program, start, records, until, logged, people, chance)

    def one_worker(world: _World, record: Floats) -> Ints:
        if isinstance(policy, Plan | Tutorial):
            return employ(world, policy.program, record[None], True)
        if isinstance(policy, Learner) and policy.settled:
            events = employ(world, policy.next_program(), record[None], True)
            policy.remember(events)
            return events
        _hire(world, record, until, people)
        return _follow(world, policy, record, until, chance)

    for world, workers in spells:
        parts.append(np.zeros((workers, _RECORD)))
        if isinstance(policy, Plan | Tutorial) and not logged:
            employ(world, policy.program, parts[-1], False)
            continue
        for record in parts[-1]:
            events = one_worker(world, record)
            if logged:
                histories.append(events)
    return np.concatenate(parts), histories


def _follow(
    world: _World, policy: Policy, record: Floats, until: Floats, rng: np.random.Generator
) -> Ints:
    """Take one worker through a policy that is written in Python, and return the events."""
    tutor = policy.start()
    events: list[tuple[int, int, int]] = []
    while record[TEACH] < MAX_STAY:
        kind, rule = _codes(tutor.next(), len(until))
        if kind == TEACH and not world.tell and (not events or events[-1][:2] != (TEST, rule)):
            raise ValueError(
                "A lesson must follow a test of its rule, unless the model has tell=True"
            )
        done, correct = _act(world, record, until, kind, rule, 1, rng)
        events.append((kind, rule, correct) if done else (LEAVE, NONE, NONE))
        if not done:
            tutor.leave()
        if kind == REJECT or not done:
            return np.array(events)
        tutor.record(bool(correct) if kind == TEST else None)
    raise ValueError(f"The policy gave one worker {MAX_STAY:,} lessons")


def _codes(action: Action, rules: int) -> tuple[int, int]:
    kind = KINDS.index(_checks.choice("An action's kind", action.kind, KINDS))
    if kind in (WORK, REJECT):
        return kind, NONE
    return kind, _checks.count(f"The rule to {action.kind}", action.rule, 0, rules - 1)


@kernel
def _employ(
    world: _World,
    rates: Rates,
    controller: Controller | None,
    ahead: Lookahead | None,
    index: Index | None,
    explore: float,
    start: Floats,
    records: Floats,
    until: Floats,
    logged: bool,
    people: np.random.Generator,
    rng: np.random.Generator,
) -> Ints:
    """Fill a record for each worker under one program. Return the events if they are `logged`."""
    cursor, events, size = np.empty(CURSOR, np.int64), np.empty((64, 3), np.int64), 0
    for worker in range(len(records)):
        record, belief = records[worker], start.copy()
        _hire(world, record, until, people)
        begin(controller, cursor)
        while True:
            kind, rule, times = decide(
                rates, controller, ahead, index, explore, cursor, belief, rng
            )
            done, correct = _act(world, record, until, kind, rule, times, rng)
            for step in range(min(done + 1, times) if logged else 0):
                if size == len(events):
                    events = _doubled(events)
                event = (kind, rule, correct) if step < done else (LEAVE, NONE, NONE)
                events[size, 0], events[size, 1], events[size, 2] = event
                size += 1
            if kind == REJECT or done < times:
                break
            advance(controller, cursor, kind, rule, correct, times)
            if controller is None:
                update(belief, rates, kind, rule, correct)
    return events[:size]


@kernel
def _doubled(events: Ints) -> Ints:
    larger = np.empty((2 * len(events), 3), np.int64)
    for row in range(len(events)):
        for column in range(3):
            larger[row, column] = events[row, column]
    return larger


@light_kernel
def _trials(chance: float, uniform: float) -> float:
    """Return the number of failures before the first success."""
    return np.floor(math.log1p(-uniform) / math.log1p(-chance)) if chance > 1e-16 else _NEVER


@light_kernel
def _hire(world: _World, record: Floats, until: Floats, rng: np.random.Generator) -> None:
    """Draw a worker, who knows rule r while they have answered fewer than `until[r]` questions."""
    know, _, lose, _, _, leave, share = world.rates
    group, draw = 0, rng.random()
    while group < len(share) - 1 and draw >= share[group]:
        draw -= share[group]
        group += 1
    record[_CLASS], record[_WEIGHT] = group, 1.0
    record[_STAY] = min(_trials(leave[group], rng.random()), world.max_stay)
    for rule in range(len(until)):
        known = rng.random() < know[group, rule]
        until[rule] = known * (1 + _trials(lose[group, rule], rng.random()))


@light_kernel
def _act(
    world: _World,
    record: Floats,
    until: Floats,
    kind: int,
    rule: int,
    times: int,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """Offer an action `times` times. Return how often it was done, and a test's result."""
    _, learn, lose, slip, guess, _, _ = world.rates
    group, now = int(record[_CLASS]), record[WORK] + record[TEST]
    asks = kind in (WORK, TEST)
    done = int(min(times, record[_STAY] - now)) if asks else 1
    correct, paid = NONE, 0.0
    if kind == TEST and done:
        correct = int(rng.random() < (1 - slip[group] if now < until[rule] else guess[group]))
        paid = world.cost
    elif kind == TEACH:
        if now >= until[rule] and rng.random() < learn[group, rule]:
            until[rule] = now + 1 + _trials(lose[group, rule], rng.random())
        paid = world.teach_cost
    record[kind] += done
    if kind != WORK and kind != REJECT and done:
        record[_REWARD] -= paid
        record[_DISCOUNTED] -= record[_WEIGHT] * paid
        record[_WEIGHT] *= world.discount
        return done, correct
    # Work goes in stretches over which no rule is forgotten. The last, empty, sets the accuracy.
    end = now + (done if kind == WORK else 0)
    while True:
        covered, change = 1.0, end
        for other in range(len(until)):
            if now < until[other]:
                change = min(change, until[other])
            else:
                covered *= 1 - world.need[other]
        accuracy = guess[group] + (1 - slip[group] - guess[group]) * covered
        if now == end:
            record[_ACCURACY] = accuracy
            return done, correct
        gain = 0.0
        for line in range(len(world.gain_lines)):
            gain = max(gain, world.gain_lines[line, 0] + world.gain_lines[line, 1] * accuracy)
        reward, length = world.utility * gain - world.cost, change - now
        fade = world.discount ** int(length)
        steps = (1 - fade) / (1 - world.discount) if world.discount < 1 else length
        record[_REWARD] += reward * length
        record[_DISCOUNTED] += record[_WEIGHT] * reward * steps
        record[_WEIGHT] *= fade
        now = change
