"""Everything that a campaign estimates, as a function of its ledger alone.

Gold teaches it the crowd. The crowd gives a belief about each worker, the beliefs weigh the votes,
and the votes' agreement revises the beliefs. The aggregator has the last word on each task.
"""

from dataclasses import dataclass, replace

import numpy as np

from crowdlib._types import Floats, Ints
from crowdlib.campaign.evidence import leaning, look_back
from crowdlib.campaign.ledger import KIND, LABEL, TASK, WORKER, Ledger
from crowdlib.campaign.setup import Setup
from crowdlib.labels.crowd_model import CrowdFit, fit_crowd
from crowdlib.labels.one_coin import weighted_vote
from crowdlib.labels.votes import Votes
from crowdlib.teaching.actions import WORK
from crowdlib.teaching.belief import new_worker
from crowdlib.teaching.learning.estimation import likely_model
from crowdlib.teaching.model import TeachingModel, WorkerClass

_ROUNDS = 2  # Of beliefs weighing votes and votes revising beliefs.
_ENOUGH = 50_000  # Events of the latest workers, from which the crowd is learned.
_FEWEST_SPAMMERS = 0.05  # Agreement can expose a spammer whom gold has not, if they are thought of.
_SUREST = 0.98


@dataclass(frozen=True, eq=False)
class Fit:
    """The `model` of the crowd, `beliefs[worker]`, the `votes`, and the `crowd` fitted to them.

    `expected` is each vote's chance of being right, going by its worker's other answers.
    """

    model: TeachingModel
    beliefs: Floats
    votes: Votes
    expected: Floats
    crowd: CrowdFit


def fit_campaign(ledger: Ledger, sweeps: int) -> Fit:
    """Return the estimates, with at most this many sweeps of the aggregator."""
    history, classes = ledger.history, len(ledger.setup.classes)
    history = history[np.argsort(history[:, WORKER], kind="stable")]
    workers = max(len(ledger.roster), 1)
    starts = np.append(0, np.bincount(history[:, WORKER], minlength=workers).cumsum())
    events, work = history[:, :WORKER].copy(), history[:, KIND] == WORK
    model = _crowd_model(ledger.setup, events, starts)
    task, worker, label = (history[work, column] for column in (TASK, WORKER, LABEL))
    votes = Votes(task, worker, label, max(len(ledger.tasks), 1), workers, classes)

    lean = np.ones(len(events))
    for remaining in range(_ROUNDS, -1, -1):
        beliefs = np.repeat(new_worker(model.rates)[None], workers, axis=0)
        accuracy = look_back(events, starts, lean, model.rates, model.need, beliefs)
        expected = credible(accuracy[work], classes)
        if remaining:
            lean[work] = leaning(_support(votes, expected), classes)
    crowd = fit_crowd(
        votes,
        expected=expected,
        max_iterations=sweeps,
    )
    return Fit(model, beliefs, votes, expected, crowd)


def credible(accuracy: Floats | float, classes: int) -> Floats:
    """Return accuracies kept above chance and below certainty, so that every vote counts a bit."""
    return np.asarray(np.minimum(np.maximum(accuracy, 1.02 / classes), _SUREST))


def _crowd_model(setup: Setup, events: Ints, starts: Ints) -> TeachingModel:
    """Return the learner's crowd of ordinary workers and spammers. With no gold, a broad guess."""
    chance = 1 / len(setup.classes)
    prices = TeachingModel(
        max(len(setup.rules), 1),
        p_need=setup.p_need or 1.0,
        cost=setup.cost,
        teach_cost=setup.teach_cost,
        prior=(chance,) * len(setup.classes),
    )
    if not setup.rules:
        mixed = [WorkerClass.spammers(0.15, chance)]
        weak = chance + 0.35 * (1 - chance)
        return replace(prices, p_know=0.5, p_learn=0, p_lose=0, p_guess=weak, classes=mixed)
    first = max(int(np.searchsorted(starts, len(events) - _ENOUGH, side="right")) - 1, 0)
    model = likely_model(prices, events[starts[first] :], starts[first:] - starts[first])
    spammers = WorkerClass.spammers(max(1 - model.rates.share[0], _FEWEST_SPAMMERS), chance)
    taught = [setup.teaches(rule) for rule in range(model.rules)]
    return replace(model, p_learn=tuple(model.rates.learn[0] * taught), classes=[spammers])


def _support(votes: Votes, accuracy: Floats) -> Floats:
    """Return the probability of each vote's answer, according to the task's other votes."""
    if not len(votes):
        return accuracy
    apart = replace(votes, worker=np.arange(len(votes)), n_workers=len(votes))
    with_it = weighted_vote(apart, accuracy)[votes.task, votes.label]
    own = accuracy * (votes.n_classes - 1) / (1 - accuracy)
    return np.asarray(with_it / (with_it + (1 - with_it) * own))
