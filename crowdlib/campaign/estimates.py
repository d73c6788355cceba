"""The last fit, kept up to date answer by answer until the next one."""

import math
from dataclasses import replace

import numpy as np

from crowdlib._types import Floats, Ints
from crowdlib.allocation.value import label_value, outlook
from crowdlib.campaign.evidence import leaning, take_in
from crowdlib.campaign.fitting import Fit, credible, fit_campaign
from crowdlib.campaign.ledger import Assignment, Ledger, Worker
from crowdlib.campaign.store import Event
from crowdlib.labels.one_coin import weighted_vote
from crowdlib.labels.votes import Votes
from crowdlib.teaching.actions import NONE, TEST, WORK
from crowdlib.teaching.belief import new_worker
from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.planning.index import fast_policy

_BAR = 0.5  # The tangent to (accuracy - chance)^2 meets zero halfway back to chance.
_CURIOSITY = 2.5  # Gold questions asked whatever the plan says, per root of all the answers.
_SWEEPS = 5  # Of the aggregator, in a refit.
_BATCH, _WAITING = 32, 0.025  # The most votes that wait to be counted: a number, and per task.
_MARGIN = 1.4  # How much dearer than the campaign's average a worker's gain may be.
_HORIZON = (5, 200)  # The least and most questions ahead that a plan looks.
_FIRST = 1e6  # The worth of a task's first label, above that of any other.
CLOSED = -1.0


class Picture:
    """Each worker's belief, each task's worth, and the plan that goes with them.

    `worth[task]` is the allocator's value of one more label, or CLOSED, and `untouched` counts the
    tasks with no label and none on order. A vote moves its worker's belief at once. Votes reach
    their tasks a few at a time, which is many times cheaper, and count as on order until then.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, setup = ledger, ledger.setup
        fit, self._classes = fit_campaign(ledger, _SWEEPS), len(setup.classes)
        self._beliefs: dict[int, Floats] = dict(enumerate(fit.beliefs))
        self._crowd, self._state = fit.crowd, fit.crowd.state
        self._chances = fit.crowd.probabilities
        self._votes: list[tuple[int, int, float]] = []

        size = fit.votes.n_tasks
        self.labels = np.bincount(fit.votes.task, minlength=size)
        held = [step.task for step in ledger.open.values() if step.kind == WORK]
        self._pending = np.bincount(np.array(held, int), minlength=size)
        self._ties = 1 + 1e-6 * np.random.default_rng(setup.seed).random(size)
        self._log_odds, self._step, self.worth = np.empty((3, size))
        self._settled, self._most = np.zeros(size, bool), setup.max_labels or math.inf
        self._assess(np.arange(size))
        self.worth[ledger.known] = self.worth[len(ledger.tasks) :] = CLOSED
        self.untouched = int(np.count_nonzero(self.worth >= _FIRST))

        self.model = _priced(fit, ledger)
        self.tests_wanted = _CURIOSITY * math.sqrt(sum(ledger.paid) + 10) if setup.rules else 0
        self.program = fast_policy(self.model.problem)

    def belief(self, worker: Worker | None) -> Floats:
        """Return the belief about a worker, or about a newcomer."""
        if worker is not None and worker.index in self._beliefs:
            return self._beliefs[worker.index]
        return new_worker(self.model.rates)

    def accuracy(self, worker: Worker | None) -> float:
        """Return the chance that the worker's next answer to a real task is right."""
        rates, need = self.model.rates, self.model.need
        return take_in(self.belief(worker).copy(), rates, need, WORK, NONE, NONE, 1.0)

    def rehearse(self) -> None:
        """Compile the kernels that no fit of an empty campaign reaches, before anyone waits."""
        self.accuracy(None)
        self.program.advice(self.belief(None), NONE)
        label_value(0.0, 1.0, 1.0, 0.0)
        one = np.zeros(1, np.int64)
        weighted_vote(Votes(one, one, one, 1, 1, 2), [0.5])

    def apply(self, event: Event, was_open: bool) -> None:
        """Take in an event that the ledger has just applied."""
        step = self.ledger.assignments.get(event.step or event.number)
        if step is None:
            return
        if step.kind == WORK:
            self._order(
                step.task, (step.number in self.ledger.open or bool(step.outcome)) - was_open
            )
        if event.kind == "answer":
            self._learn(step)

    def _order(self, task: int, change: int) -> None:
        """Change the number of labels on order for a task."""
        before = int(self.labels[task] + self._pending[task])
        self._pending[task] += change
        self.untouched += (before + change == 0) - (before == 0)
        if change:
            counts = float(self.labels[task]), float(self._pending[task])
            value = label_value(self._log_odds[task], self._step[task], *counts)
            closed = self._settled[task] or before + change >= self._most
            self.worth[task] = CLOSED if closed else min(value, _FIRST) * self._ties[task]

    def _learn(self, step: Assignment) -> None:
        belief = self._beliefs[step.worker] = self.belief(self.ledger.roster[step.worker])
        correct, lean = int(self.ledger.is_right(step)) if step.kind == TEST else NONE, 1.0
        if step.kind == WORK and self.labels[step.task]:
            lean = float(leaning(self._chances[step.task, step.label], self._classes))
        rates, need = self.model.rates, self.model.need
        accuracy = take_in(belief, rates, need, step.kind, step.rule, correct, lean)
        if step.kind == WORK:
            self._votes.append((step.task, step.label, accuracy))
            if len(self._votes) >= min(len(self.labels) * _WAITING, _BATCH):
                self._count_votes()

    def _count_votes(self) -> None:
        task, label, accuracy = map(np.array, zip(*self._votes, strict=True))
        self._votes = []
        steps = self._crowd.step(label, accuracy=credible(accuracy, self._classes))
        np.add.at(self._state, task, steps)
        np.add.at(self.labels, task, 1)
        np.add.at(self._pending, task, -1)
        self._chances[task] = self._crowd.posterior(self._state[task])
        self._assess(task)

    def _assess(self, tasks: Ints) -> None:
        view = outlook(self._crowd, self._state[tasks], self.labels[tasks])
        self._log_odds[tasks], self._step[tasks] = view.log_odds, view.step
        values = np.minimum(view.values(self._pending[tasks]), _FIRST) * self._ties[tasks]
        self._settled[tasks] = view.short_of(self.ledger.setup.confidence) == 0
        full = self.labels[tasks] + self._pending[tasks] >= self._most
        self.worth[tasks] = np.where(self._settled[tasks] | full, CLOSED, values)


def _priced(fit: Fit, ledger: Ledger) -> TeachingModel:
    """Return the fitted model with the value of work that the tasks and the money imply.

    Once every task can have a label, a vote is worth about the square of its lead over chance. The
    planner's reward is linear, so it gets the tangent at the typical vote: accuracy above a bar. A
    unit of that is worth what the campaign has been paying for one, and a margin. The plan looks no
    further ahead than each worker's share of the money lasts.
    """
    setup, chance = ledger.setup, 1 / len(ledger.setup.classes)
    spend = (float(ledger.spent) + 20 * setup.cost) / (len(fit.expected) + 10)  # Per vote.
    guess = chance + 0.4 * (1 - chance)  # Stands for ten votes, until there are real ones.
    typical = (fit.expected.sum() + 10 * guess) / (len(fit.expected) + 10)
    questions = float(ledger.free) / setup.cost
    overlap = float(ledger.budget) / spend / max(len(ledger.tasks), 1)
    bar = chance + (typical - chance) * _BAR * min(overlap, 1)
    rest = len(setup.classes) - 1
    ahead = np.clip(questions / max(len(ledger.present), 1), *_HORIZON)
    return replace(
        fit.model,
        prior=(bar, *[(1 - bar) / rest] * rest),
        utility=_MARGIN * spend / (typical - bar),
        discount=1 - 1 / ahead,
    )
