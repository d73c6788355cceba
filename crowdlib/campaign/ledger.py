"""The facts that follow from a campaign's events: who was asked what, and where the money is."""

import json
from array import array
from collections import OrderedDict
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from crowdlib._types import Ints
from crowdlib.campaign.setup import Id, Setup
from crowdlib.campaign.store import Event
from crowdlib.teaching.actions import KINDS, LEAVE, NONE, TEACH, TEST, WORK

# The columns of `Ledger.history`. The first three are an event of the teaching model.
KIND, RULE, CORRECT, WORKER, TASK, LABEL, COLUMNS = range(7)


@dataclass(slots=True)
class Assignment:
    """A step that was handed out. `task` is an index into the tasks for work, else into the gold.

    `outcome` is None until it is answered, and then says whether the answer was paid for.
    """

    number: int
    worker: int
    kind: int
    task: int
    rule: int
    time: int
    label: int = NONE
    outcome: bool | None = None


@dataclass(slots=True)
class Worker:
    """One worker's record. `last` is their latest assignment, and `seen` all the tasks so far."""

    name: Id
    index: int
    last: Assignment | None = None
    left: bool = False
    rejection: str | None = None
    seen: "array[int]" = field(default_factory=lambda: array("q"))
    seen_gold: set[Id] = field(default_factory=set)
    tests: int = 0
    right: int = 0


class Ledger:
    """A campaign's state, brought up to date by `apply`.

    Money is in decimals, so that 3,000 answers at 0.1 cost exactly 300. `open` holds the
    assignments that have money set aside, oldest first. `history` has a row for each paid answer
    and each departure.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.prices = [money(setup.cost), money(setup.cost), money(setup.teach_cost)]
        self.budget = self.spent = self.reserved = Decimal(0)
        self.tasks: list[Id] = []
        self.answers = {task: accepted for task, _, accepted in setup.gold}
        self.known: list[int] = []  # The tasks that are gold too, and so need no work.
        self.gold_by_rule: list[list[int]] = [[] for _ in setup.rules]
        for row, (_, rule, _) in enumerate(setup.gold):
            self.gold_by_rule[rule].append(row)
        self.workers: dict[Id, Worker] = {}
        self.roster: list[Worker] = []
        self.assignments: dict[int, Assignment] = {}
        self.open: OrderedDict[int, Assignment] = OrderedDict()
        self.present: set[int] = set()
        self.most_present = self.rejected = self.events = 0
        self.paid = [0, 0, 0]  # Work, tests and lessons.
        self._history = array("i")

    @property
    def free(self) -> Decimal:
        """The money that is neither spent nor set aside."""
        return self.budget - self.spent - self.reserved

    @property
    def history(self) -> Ints:
        """A copy of the rows so far, in order."""
        return np.array(self._history, np.int32).reshape(-1, COLUMNS)

    def apply(self, event: Event) -> None:
        """Take in the next event."""
        self.events, kind = event.number, event.kind
        if event.step is not None:
            self._move(self.assignments[event.step], event)
        elif event.worker is not None:
            self._meet(self._worker(json.loads(event.worker)), event)
        elif kind == "tasks":
            new = json.loads(event.data or "")
            self.known += [n for n, task in enumerate(new, len(self.tasks)) if task in self.answers]
            self.tasks += new
        elif kind == "budget":
            self.budget = money(json.loads(event.data or ""))

    def is_right(self, test: Assignment) -> bool:
        """Say whether a gold question's answer is an accepted one."""
        return test.label in self.setup.gold[test.task][2]

    def _worker(self, name: Id) -> Worker:
        if name not in self.workers:
            self.workers[name] = Worker(name, len(self.roster))
            self.roster.append(self.workers[name])
        return self.workers[name]

    def _meet(self, worker: Worker, event: Event) -> None:
        if event.kind == "leave":
            worker.left = True
            self.present.discard(worker.index)
            self._history.extend((LEAVE, NONE, NONE, worker.index, NONE, NONE))
        elif event.kind == "reject":
            worker.rejection = json.loads(event.data or "")
            self.present.discard(worker.index)
            self.rejected += 1
        else:
            kind, task = KINDS.index(event.kind), _code(event.task)
            step = Assignment(event.number, worker.index, kind, task, _code(event.rule), event.time)
            worker.last, worker.left, self.assignments[step.number] = step, False, step
            if kind == WORK:
                worker.seen.append(task)
            else:
                worker.seen_gold.add(self.setup.gold[task][0])
            self._reserve(step)

    def _move(self, step: Assignment, event: Event) -> None:
        if self.open.pop(step.number, None):
            self.reserved -= self.prices[step.kind]
        if event.kind == "renew":
            step.time = event.time
            self._reserve(step)
        elif event.kind == "release":
            self.present.discard(step.worker)
        else:
            step.label, step.outcome = _code(event.label), event.kind == "answer"
            if step.outcome:
                self._pay(step)

    def _reserve(self, step: Assignment) -> None:
        self.open[step.number] = step
        self.reserved += self.prices[step.kind]
        self.present.add(step.worker)
        self.most_present = max(self.most_present, len(self.present))

    def _pay(self, step: Assignment) -> None:
        self.spent += self.prices[step.kind]
        self.paid[step.kind] += 1
        correct, task = NONE, NONE if step.kind == TEACH else step.task
        if step.kind == TEST:
            correct, worker = self.is_right(step), self.roster[step.worker]
            worker.tests, worker.right = worker.tests + 1, worker.right + correct
        self._history.extend((step.kind, step.rule, correct, step.worker, task, step.label))


def money(amount: float) -> Decimal:
    """Return the decimal that the caller wrote."""
    return Decimal(repr(amount))


def _code(value: int | None) -> int:
    return NONE if value is None else value
