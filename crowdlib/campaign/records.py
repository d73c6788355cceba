"""The facts that follow from a campaign's events: who was asked what, and where the money is."""

import json
from array import array
from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from crowdlib._types import Ints
from crowdlib.campaign.settings import Id, Settings
from crowdlib.campaign.store import Event, Store
from crowdlib.tables.ids import as_text
from crowdlib.teaching.actions import KINDS, LEAVE, NONE, TEACH, TEST, WORK

# The columns of `Records.history`. The first three are an event of the teaching model.
KIND, RULE, CORRECT, WORKER, TASK, LABEL, SPELL, COLUMNS = range(8)


@dataclass(slots=True)
class Assignment:
    """A step that was handed out. `task` is an index into the tasks for work, else into the gold.

    `outcome` is None until it is answered or skipped, and then says whether it was paid for.
    """

    number: int
    worker: int
    kind: int
    task: int
    rule: int
    time: int
    label: int = NONE
    outcome: bool | None = None
    skipped: bool = False


@dataclass(slots=True)
class WorkerRecord:
    """One worker's record. `last` is their latest assignment, and `seen` all the tasks so far.

    A `spell` is the stretch of work by which they are judged. Reinstatement starts a new one.
    """

    name: Id
    index: int
    spell: int
    last: Assignment | None = None
    left: bool = False
    rejection: str | None = None
    seen: "array[int]" = field(default_factory=lambda: array("q"))
    seen_gold: set[Id] = field(default_factory=set)
    steps: int = 0  # Paid for in this spell.
    tests: int = 0
    right: int = 0


class Records:
    """A campaign's state, brought up to date by `apply`.

    Money is in decimals, so that 3,000 answers at 0.1 cost exactly 300. `open` holds the
    assignments that have money set aside, oldest first. `history` has a row for each paid answer
    and each departure. Each departure or rejection leaves a seat `vacant`, until that worker comes
    back or a newcomer has `filled` it.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.prices = [money(settings.cost), money(settings.cost), money(settings.teach_cost)]
        self.budget = self.spent = self.reserved = Decimal(0)
        self.tasks: list[Id] = []
        self.answers = {task: accepted for task, _, accepted in settings.gold}
        self.known: dict[int, list[int]] = {}  # The answers of tasks that are gold too.
        self.skips: Counter[int] = Counter()  # By task.
        self.gold_by_rule: list[list[int]] = [[] for _ in settings.rules]
        for row, (_, rule, _) in enumerate(settings.gold):
            self.gold_by_rule[rule].append(row)
        self.workers: dict[Id, WorkerRecord] = {}
        self._by_text: dict[str, WorkerRecord] = {}
        self.roster: list[WorkerRecord] = []
        self.assignments: dict[int, Assignment] = {}
        self.open: OrderedDict[int, Assignment] = OrderedDict()
        self.present: set[int] = set()
        self.retests = self.spells = self.vacant = self.filled = self.events = 0
        self.paid = [0, 0, 0]  # Work, tests and lessons.
        self._history = array("i")

    @classmethod
    def start(cls, store: Store, events: list[Event]) -> "Records":
        """Return the records of the campaign that has these events, before any is applied."""
        if len(events) < 3:
            raise store.damaged("its settings are missing")
        return cls(Settings(**json.loads(events[0].data or "")))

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
            rows = enumerate(new, len(self.tasks))
            self.known |= {row: self.answers[task] for row, task in rows if task in self.answers}
            self.tasks += new
        elif kind == "budget":
            self.budget = money(json.loads(event.data or ""))

    def find(self, name: Id) -> WorkerRecord | None:
        """Return this worker's record. Format 1 could hold both 7 and "7", which stay apart."""
        return self.workers.get(name) or self._by_text.get(as_text(name))

    def is_right(self, test: Assignment) -> bool:
        """Say whether a gold question's answer is an accepted one."""
        return test.label in self.settings.gold[test.task][2]

    def _worker(self, name: Id) -> WorkerRecord:
        if name not in self.workers:
            worker = self.workers[name] = WorkerRecord(name, len(self.roster), self.spells)
            self._by_text.setdefault(as_text(name), worker)
            self.roster.append(worker)
            self.spells += 1
            if self.vacant:
                self.vacant, self.filled = self.vacant - 1, self.filled + 1
        return self.workers[name]

    def _meet(self, worker: WorkerRecord, event: Event) -> None:
        if worker.left or worker.rejection is not None:
            worker.left, self.vacant = False, max(self.vacant - 1, 0)
        if event.kind in ("leave", "reject"):
            self.present.discard(worker.index)
            self.vacant += 1
        if event.kind == "leave":
            worker.left = True
            self._history.extend((LEAVE, NONE, NONE, worker.index, NONE, NONE, worker.spell))
        elif event.kind == "reject":
            worker.rejection = json.loads(event.data or "")
        elif event.kind == "reinstate":
            worker.rejection, worker.spell, worker.steps = None, self.spells, 0
            self.spells += 1
        else:
            kind, task = KINDS.index(event.kind), _code(event.task)
            step = Assignment(event.number, worker.index, kind, task, _code(event.rule), event.time)
            last = worker.last
            if last and kind == last.kind == TEST and last.rule == step.rule:
                self.retests += 1
            worker.last = self.assignments[step.number] = step
            if kind == WORK:
                worker.seen.append(task)
            else:
                worker.seen_gold.add(self.settings.gold[task][0])
            self._reserve(step)

    def _move(self, step: Assignment, event: Event) -> None:
        if self.open.pop(step.number, None):
            self.reserved -= self.prices[step.kind]
        if event.kind == "renew":
            step.time = event.time
            self._reserve(step)
        elif event.kind == "release":
            self.present.discard(step.worker)
        elif event.kind == "skip":
            step.outcome, step.skipped = False, True
            if step.kind == WORK:
                self.skips[step.task] += 1
        else:
            step.label, step.outcome = _code(event.label), event.kind == "answer"
            if step.outcome:
                self._pay(step)

    def _reserve(self, step: Assignment) -> None:
        self.open[step.number] = step
        self.reserved += self.prices[step.kind]
        self.present.add(step.worker)

    def _pay(self, step: Assignment) -> None:
        self.spent += self.prices[step.kind]
        self.paid[step.kind] += 1
        correct, task = NONE, NONE if step.kind == TEACH else step.task
        worker = self.roster[step.worker]
        worker.steps += 1
        if step.kind == TEST:
            correct = self.is_right(step)
            worker.tests, worker.right = worker.tests + 1, worker.right + correct
        row = step.kind, step.rule, correct, step.worker, task, step.label, worker.spell
        self._history.extend(row)


def money(amount: float) -> Decimal:
    """Return the decimal that the caller wrote."""
    return Decimal(repr(amount))


def _code(value: int | None) -> int:
    return NONE if value is None else value
