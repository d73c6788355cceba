"""Everything that a campaign estimates, as a function of its records alone.

Tests and lessons give a belief about each worker, and so an expectation of each vote. The model of
the crowd (`fit_crowd`) takes that as its prior, and decides the tasks. Agreement with the other
votes on a task then revises the beliefs, by which workers are taught and dismissed.
"""

from dataclasses import dataclass, replace

import numpy as np

from crowdlib._types import Floats, Ints
from crowdlib.campaign.evidence import smooth_beliefs, vote_odds
from crowdlib.campaign.records import KIND, LABEL, SPELL, TASK, WORKER, Records
from crowdlib.campaign.worker_model import fit_workers, learns, refit_shares
from crowdlib.labels.crowd_model import CrowdFit
from crowdlib.labels.tally import add_rows
from crowdlib.labels.votes import Votes
from crowdlib.teaching.actions import WORK
from crowdlib.teaching.belief import new_worker
from crowdlib.teaching.model import TeachingModel

_ROUNDS = 2  # Of beliefs weighing votes and votes revising beliefs.


@dataclass(frozen=True, eq=False)
class WorkerFit:
    """The `model` of the workers, and `beliefs[spell]` after their `events`; see `smooth_beliefs`.

    `expected` is the chance that each of the `votes` is right, going by its worker's other answers.
    """

    events: Ints
    starts: Ints
    votes: Votes
    wants_retests: bool
    model: TeachingModel
    beliefs: Floats
    expected: Floats


def fit_gold(records: Records) -> WorkerFit:
    """Return what tests and lessons alone show of the workers."""
    history, spells = records.history, max(records.spells, 1)
    history = history[np.argsort(history[:, SPELL], kind="stable")]
    starts = np.append(0, np.bincount(history[:, SPELL], minlength=spells).cumsum())
    events, work = history[:, :WORKER].copy(), history[history[:, KIND] == WORK]
    sizes = max(len(records.tasks), 1), max(len(records.roster), 1), len(records.settings.classes)
    votes = Votes(work[:, TASK], work[:, WORKER], work[:, LABEL], *sizes)
    model, wants_retests = fit_workers(records.settings, events, starts)
    found = _believe(model, events, starts, np.ones(len(events)))
    return WorkerFit(events, starts, votes, wants_retests, *found)


def with_agreement(fit: WorkerFit, crowd: CrowdFit) -> WorkerFit:
    """Return the fit once each vote has been scored by the other votes on its task."""
    votes, ratio, rows = fit.votes, np.ones(len(fit.events)), np.arange(len(fit.votes))
    alone = np.bincount(votes.task)[votes.task] == 1
    for _ in range(_ROUNDS):
        steps = crowd.step(votes.label, accuracy=fit.expected)
        others = add_rows(rows, votes.task, steps, votes.n_tasks)[votes.task] - steps
        support = crowd.posterior(others)[rows, votes.label]
        ratio[fit.events[:, KIND] == WORK] = np.where(alone, 1, vote_odds(support, votes.n_classes))
        model, beliefs, expected = _believe(fit.model, fit.events, fit.starts, ratio)
        fit = replace(fit, model=model, beliefs=beliefs, expected=expected)
    return fit


def _believe(
    model: TeachingModel, events: Ints, starts: Ints, ratio: Floats
) -> tuple[TeachingModel, Floats, Floats]:
    """Return the model, the beliefs, and the votes' accuracies. Steady workers get new shares."""
    for again in (False,) if learns(model) else (True, False):
        beliefs = np.repeat(new_worker(model.rates)[None], len(starts) - 1, axis=0)
        expected = smooth_beliefs(events, starts, ratio, model.rates, model.need, beliefs)
        model = refit_shares(model, beliefs) if again else model
    return model, beliefs, expected[events[:, KIND] == WORK]
