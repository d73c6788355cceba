"""The last fit, kept up to date answer by answer until the next one."""

import math
from dataclasses import replace

import numpy as np

from crowdlib._types import Floats, Ints
from crowdlib.campaign.dismissal import Market, measure_market, staff_size
from crowdlib.campaign.evidence import update_belief, vote_odds
from crowdlib.campaign.fitting import fit_gold, with_agreement
from crowdlib.campaign.records import Assignment, Records, WorkerRecord
from crowdlib.campaign.store import Event
from crowdlib.campaign.worker_model import learns
from crowdlib.labels.crowd_model import Votes, fit_crowd
from crowdlib.labels.scoring import steady
from crowdlib.teaching.actions import NONE, TEST, WORK
from crowdlib.teaching.belief import new_worker, p_right
from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.planning.index import fast_policy

_BAR = 0.5  # The tangent to (accuracy - chance)^2 meets zero halfway back to chance.
_MARGIN = 1.4  # How much dearer than the campaign's average a worker's gain may be.
_HORIZON = (5, 200)  # The least and most questions ahead that a plan looks.
_EXPLORATION = 2.5  # Gold questions asked whatever the plan says, per root of all the answers.
_BATCH, _WAITING = 32, 0.025  # The most tasks that wait to be valued: a number, and a share.
_FIRST = 1e6  # Added to the worth of a label that comes before all others.
CLOSED = -1.0


class Estimates:
    """Each worker's belief, each task's worth, and the teaching `plan`, if there are learners.

    `worth[task]` is the crowd model's value of one more label, or CLOSED, and `confidence[task]`
    that of its answer. `untouched` counts the tasks with no label and none on order. A vote moves
    its worker's belief at once. Tasks are valued a few at a time, which is many times cheaper, and
    go to the back of the queue while they wait.
    """

    def __init__(self, records: Records) -> None:
        self.records, settings, fit = records, records.settings, fit_gold(records)
        self._crowd = fit_crowd(fit.votes, expected=fit.expected if settings.gold else None)
        fit = with_agreement(fit, self._crowd)
        self.market, self.model = measure_market(fit, records), fit.model
        self.plan = (
            fast_policy(_priced(self.market, records).problem) if learns(fit.model) else None
        )
        self.tests_wanted = (
            _EXPLORATION * math.sqrt(sum(records.paid) + 10) if settings.rules else 0
        )
        self._beliefs: dict[int, Floats] = dict(enumerate(fit.beliefs))
        self._state, self._chances = self._crowd.state, self._crowd.probabilities
        self._votes: list[tuple[int, int, float]] = []
        self._waiting: set[int] = set()

        size = fit.votes.n_tasks
        held = [step.task for step in records.open.values() if step.kind == WORK]
        self._labels = np.bincount(fit.votes.task, minlength=size)
        self._ordered = self._labels + np.bincount(np.array(held, int), minlength=size)
        self._most = np.full(size, settings.max_labels or math.inf)
        self._most[list(records.known)] = self._most[len(records.tasks) :] = 0
        self._weight = 1 + 1e-6 * np.random.default_rng(settings.seed).random(size)  # Breaks ties.
        self._weight[list(records.skips)] /= np.add(list(records.skips.values()), 1)
        # With money for two labels a task and for tie-breaks, pairs show early who is guessing.
        lacking = np.maximum(np.minimum(self._most, 2) - self._ordered, 0).sum()
        self.ample = float(records.free) / settings.cost >= 1.25 * lacking * self.market.spend
        self.worth, self.confidence = np.empty((2, size))
        self._assess(np.arange(size))
        self.untouched = int(np.count_nonzero((self._ordered == 0) & (self._most > 0)))

    def belief(self, worker: WorkerRecord | None) -> Floats:
        """Return the belief about a worker, or about a newcomer."""
        if worker is not None and worker.spell in self._beliefs:
            return self._beliefs[worker.spell]
        return new_worker(self.model.rates)

    def accuracy(self, worker: WorkerRecord | None) -> float:
        """Return the chance that the worker's next answer to a real task is right."""
        return float(p_right(self.belief(worker), self.model.rates, self.model.need))

    def compile_kernels(self) -> None:
        """Compile the kernels that no fit of an empty campaign reaches, before anyone waits."""
        update_belief(self.belief(None), self.model.rates, self.model.need, WORK, NONE, NONE, 1.0)
        fit_crowd(Votes(np.zeros(4, int), np.arange(4), np.arange(4) // 3, 1, 4, 2))
        if self.plan:
            self.plan.advice(self.belief(None), NONE)

    def apply(self, event: Event, was_open: bool) -> None:
        """Take in an event that the records have just applied."""
        step = self.records.assignments.get(event.step or event.number)
        if step is None:
            return
        if event.kind == "answer":
            self._learn(step)
        if step.kind != WORK:
            return
        task, before = step.task, self._ordered[step.task]
        change = (step.number in self.records.open or bool(step.outcome)) - was_open
        self._ordered[task] += change
        self.untouched += int(before + change == 0) - int(before == 0)
        if event.kind == "skip":
            self._weight[task] *= 1 - 1 / (self.records.skips[task] + 1)
        self.worth[task] = (
            CLOSED if before + change >= self._most[task] else min(self.worth[task], 0)
        )
        self._waiting.add(task)
        if change < 0 or len(self._waiting) >= min(len(self.worth) * _WAITING, _BATCH):
            self._count_votes()

    def _learn(self, step: Assignment) -> None:
        worker = self.records.roster[step.worker]
        belief = self._beliefs[worker.spell] = self.belief(worker)
        correct, ratio = int(self.records.is_right(step)) if step.kind == TEST else NONE, 1.0
        if step.kind == WORK and self._labels[step.task]:
            ratio = float(vote_odds(self._chances[step.task, step.label], self._chances.shape[1]))
        rates, need = self.model.rates, self.model.need
        accuracy = update_belief(belief, rates, need, step.kind, step.rule, correct, ratio)
        if step.kind == WORK:
            self._votes.append((step.task, step.label, accuracy))

    def _count_votes(self) -> None:
        if self._votes:
            task, label, accuracy = map(np.array, zip(*self._votes, strict=True))
            np.add.at(self._state, task, self._crowd.step(label, accuracy=accuracy))
            np.add.at(self._labels, task, 1)
            self._chances[task] = self._crowd.posterior(self._state[task])
        self._assess(np.fromiter(self._waiting, int))
        self._votes, self._waiting = [], set()

    def _assess(self, tasks: Ints) -> None:
        labels, ordered = self._labels[tasks], self._ordered[tasks]
        value = self._crowd.value(self._state[tasks], ordered - labels)
        value += _FIRST * ((ordered == 0) + 1.5 * self.ample * (labels * ordered == 1))
        confidence = self._chances[tasks].max(axis=1) * (labels > 0)
        self.confidence[tasks] = steady(confidence)
        closed = (confidence >= self.records.settings.confidence) | (ordered >= self._most[tasks])
        self.worth[tasks] = np.where(closed, CLOSED, value * self._weight[tasks])


def _priced(market: Market, records: Records) -> TeachingModel:
    """Return the learners with the value of work that the tasks and the money imply.

    Once every task can have a label, a vote is worth about the square of its lead over chance. The
    planner's reward is linear, so it gets the tangent at the typical vote: accuracy above a bar. A
    unit of that is worth what the campaign has been paying for one, and a margin. The plan looks no
    further ahead than each worker's share of the money lasts.
    """
    settings, rest = records.settings, len(records.settings.classes) - 1
    chance, spend = 1 / (rest + 1), settings.cost * market.spend
    overlap = float(records.budget) / spend / max(len(records.tasks), 1)
    lead = max(market.typical - chance, 0.01)
    bar = chance + lead * _BAR * min(overlap, 1)
    ahead = np.clip(float(records.free) / settings.cost / staff_size(market, records), *_HORIZON)
    return replace(
        market.fit.model,
        prior=(bar, *[(1 - bar) / rest] * rest),
        utility=_MARGIN * spend / (chance + lead - bar),
        p_leave=1 / (1 + market.stay),
        discount=1 - 1 / ahead,
    )
