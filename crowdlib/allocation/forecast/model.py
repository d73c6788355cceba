"""The crowds that could have given a pilot's labels, and how probable each is.

A task is *clear*, and looks like its class to everyone, or *hard*: torn between two classes, so
that a share u of its workers see the one and the rest the other. Each worker then reports what they
saw through a confusion of their own (`workers`). More labels average out the workers'
slips, but on a hard task they only find the majority's view, which may be wrong.

A pilot seldom settles how much of its disagreement is due to hard tasks. So the workers are fitted
at each of several shares, none included, and each such *world* is weighed by its evidence, in the
Bethe approximation. How often the majority's view is wrong, the *severity*, leaves no trace in the
labels, and only gold moves it from its prior.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from crowdlib._types import Bools, Floats
from crowdlib.allocation.forecast.pilot import Pilot
from crowdlib.allocation.forecast.workers import Workers
from crowdlib.labels.crowd_model import fit_crowd
from crowdlib.labels.tally import add_rows, gold_tasks, normalise, row_maxima, softmax
from crowdlib.labels.votes import Votes

# Dissent on hard tasks, as a share of the error of the crowd's useful workers.
_SHARES = np.array([0, 0.12, 0.25, 0.4, 0.55, 0.72, 0.9, 1.15])
_USUAL_ERROR, _VAGUE = 0.15, 0.2  # That error is shrunk halfway to this, at this noise.
_SPLITS = np.array([0.2, 0.4, 0.6, 0.8])  # The values of u.
_DISSENT, _MOST_HARD = float(np.minimum(_SPLITS, 1 - _SPLITS).mean()), 0.95
_USUAL_HARD = 0.25
# A severity is the power of a split's odds that gives the odds of the truth, and the number of
# clear tasks on which everyone is wrong, per hard task. That holds at the usual share of hard
# tasks, and grows as its root, since even workers who always agree can be wrong.
_POWERS, _STRAYS = np.array(
    list(product([4, 2, 1.2, 0.7, 0.3], [0.01, 0.06, 0.13, 0.27, 0.55, 1.1, 2.2]))
).T
_POWER_SPREAD, _STRAY_SPREAD = 0.6, 0.8  # Of their logarithms.
_SURPRISE = 0.1  # The prior chance that a crowd is unlike the real sets, and any value as likely.
_WRONG_GOLD = 1e-3  # No one gold answer can rule a world out.
_SWEEPS, _TOLERANCE = 40, 3e-4
_HOPELESS = 25.0  # A world this far behind in log-evidence ends the search.


@dataclass(frozen=True)
class Prior:
    """What to expect of a crowd before its pilot. `benchmarks/forecast.py` tests the choice.

    Attributes
    ----------
    independent : The chance that it has no hard task.
    share, stray : Their typical values if it has some.
    spread : The standard deviation of the share's logarithm.
    """

    independent: float = 0.15
    share: float = 0.5
    stray: float = 0.25
    spread: float = 0.15


@dataclass(frozen=True, eq=False)
class World:
    """One account of a pilot.

    Attributes
    ----------
    looks : P(class seen), kind of task by class.
    kinds : The share of tasks of each kind.
    truths : P(true class), severity by kind by class.
    confusions, workers : P(label | class seen) for each type of worker, and P(type) by worker.
    label_score : log P(labels), up to a constant that all worlds share.
    gold_scores : log P(gold | labels) at each severity.
    """

    looks: Floats
    kinds: Floats
    truths: Floats
    confusions: Floats
    workers: Floats
    label_score: float
    gold_scores: Floats


def fit_worlds(pilot: Pilot, independent: float) -> list[World]:
    """Return the best account of the pilot at rising shares of hard tasks, while any is credible.

    `independent` is the prior chance of the first, which has none.
    """
    votes, gold = pilot.votes.take(np.argsort(pilot.votes.label, kind="stable")), pilot.gold
    fit = fit_crowd(pilot.votes, gold)
    carried = Workers(votes, fit.confusion), fit.confusion.T[votes.label], fit.prevalence.copy()
    worlds = [_fit(votes, gold, 0, fit.prevalence[:, None] * fit.confusion, *carried)]
    joint, error = _mistakes(worlds[0], votes)
    error *= (_USUAL_ERROR / error) ** (pilot.noise**2 / (pilot.noise**2 + _VAGUE**2))
    for share in _SHARES[1:] if independent < 1 else []:
        worlds.append(_fit(votes, gold, min(share * error / _DISSENT, _MOST_HARD), joint, *carried))
        scores = [world.label_score + world.gold_scores.max() for world in worlds]
        if scores[-1] < max(scores) - _HOPELESS:
            break
    return worlds


def weigh_worlds(worlds: list[World], votes: Votes, prior: Prior) -> Floats:
    """Return the posterior, world by severity.

    A task's first two labels only show how well workers agree. Evidence from little more than
    that reflects the model's approximations as much as the crowd, so it is discounted.
    """
    widths = np.gradient(np.log(_SHARES[1:]))
    shares = _bell(_SHARES[1:], prior.share, prior.spread, widths) * (1 - prior.independent)
    severities = _bell(_POWERS, 1, _POWER_SPREAD) * _bell(_STRAYS, prior.stray, _STRAY_SPREAD)
    chances = np.outer(np.append(prior.independent, shares)[: len(worlds)], severities)
    trust = (np.maximum(np.bincount(votes.task) - 2, 0).sum() / len(votes)) ** 2
    scores = np.array([trust * world.label_score + world.gold_scores for world in worlds])
    scores += np.log(chances, out=np.full(chances.shape, -np.inf), where=chances > 0)
    return softmax(scores.ravel()).reshape(scores.shape)


def _bell(values: Floats, centre: float, spread: float, widths: Floats | float = 1) -> Floats:
    """Return a log-normal prior over the values, with room for surprise."""
    density = widths * np.exp(-((np.log(values / centre) / spread) ** 2) / 2)
    return np.asarray((1 - _SURPRISE) * density / density.sum() + _SURPRISE / len(values))


def _mistakes(world: World, votes: Votes) -> tuple[Floats, float]:
    """Return P(class, label) in a world with no hard task, and the error of its useful workers.

    Those count by their squared skill: a spammer's errors say nothing about the tasks.
    """
    n, types = votes.n_classes, world.workers[votes.worker].mean(axis=0)
    joints = world.kinds[:n, None] * world.confusions
    skills = np.maximum(np.einsum("tkk->t", world.confusions) - 1, 1e-3)
    error = np.average(1 - np.einsum("tkk->t", joints), weights=types * skills**2)
    return np.tensordot(types, joints, 1), float(error)


def _fit(
    votes: Votes,
    gold: Bools,
    hard: float,
    joint: Floats,
    workers: Workers,
    chances: Floats,
    prevalence: Floats,
) -> World:
    """Fit a world with this share of `hard` tasks. The last three arguments carry on, in place.

    `chances` is P(label | class seen) for each vote, and `prevalence` that of the clear tasks.
    """
    looks, kinds, truths = _kinds(hard, joint)
    n, known, rows = votes.n_classes, gold_tasks(gold), np.arange(len(votes))
    accepted = gold[known] @ truths.transpose(0, 2, 1) + _WRONG_GOLD
    for _ in range(_SWEEPS):
        kinds[:n] = (1 - hard) * prevalence
        fits = chances @ looks.T
        scores = add_rows(rows, votes.task, np.log(fits), votes.n_tasks)
        top = row_maxima(scores)
        belief = np.exp(scores - top) * kinds
        score = float(np.log(belief.sum(axis=1)).sum() + top.sum())
        gold_scores = np.log(np.einsum("tk,stk->st", normalise(belief)[known], accepted)).sum(
            axis=1
        )
        belief[known] = normalise(belief[known] * np.tensordot(softmax(gold_scores), accepted, 1))
        totals = belief[:, :n].sum(axis=0) + 1
        prevalence[:] = totals / totals.sum()
        change = workers.update(belief[votes.task] / fits @ looks) - chances
        chances += change
        if abs(change).mean() < _TOLERANCE:
            break
    crowd = workers.confusions, workers.belief
    return World(looks, kinds, truths, *crowd, score + workers.score, gold_scores)


def _kinds(hard: float, joint: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a world's `looks`, `kinds` and `truths`. The clear kinds come first, with no share.

    Hard tasks confuse the classes that workers do, by `joint`. So do half of the strays, and the
    other half may be of any class, even one that no worker names.
    """
    n = len(joint)
    eye, u, (first, second) = np.eye(n), _SPLITS[:, None, None], np.triu_indices(n, 1)
    mistakes = joint * (1 - eye) / np.sum(joint * (1 - eye))
    torn = ((1 - u) * eye[first] + u * eye[second]).reshape(-1, n)
    shares = np.tile((mistakes + mistakes.T)[first, second], len(_SPLITS)) / len(_SPLITS)
    astray = ((mistakes / joint.sum(axis=0)).T + (1 - eye) / (n - 1)) / 2
    clear = eye + np.sqrt(hard * _USUAL_HARD) * _STRAYS[:, None, None] * astray
    truths = np.concatenate([clear, torn ** _POWERS[:, None, None]], axis=1)
    kinds = np.append(np.zeros(n), hard * shares)
    return np.vstack([eye, torn]), kinds, truths / truths.sum(axis=2, keepdims=True)
