"""Usual practice, behind the same calls as a campaign, so that both meet the same crowd."""

from collections import defaultdict, deque
from typing import Any

import pandas as pd

from crowdlib.campaign.assignments import Step
from crowdlib.experiments.simulated_campaign import Requester, SimulatedCrowd
from crowdlib.labels.aggregation import aggregate
from crowdlib.teaching.planning.tutorial import Tutorial
from crowdlib.teaching.tutor import Tutor


class FixedRoutine:
    """Each rule taught twice, one question in ten gold, dismissal below 70%, and a fixed overlap.

    A worker is judged once they have answered `grace` gold questions after the tutorial, and
    their earlier labels are kept. With `refresh`, a missed one is followed by its lesson. Gold is
    used again when a worker has seen it all. An `allocator` takes the place of the fixed overlap.

    Examples
    --------
    >>> from crowdlib.experiments.simulated_campaign import Scenario
    >>> crowd = SimulatedCrowd(Scenario(tasks=20), rng=0)
    >>> usual = FixedRoutine(crowd, overlap=3)
    >>> crowd.run(usual)
    >>> len(usual.votes), usual.spent > 6
    (60, True)
    """

    def __init__(
        self,
        crowd: SimulatedCrowd,
        overlap: int,
        *,
        grace: int = 3,
        refresh: bool = False,
        allocator: Requester | None = None,
    ) -> None:
        self.votes: list[tuple[int, int, int]] = []
        self.spent, self._crowd, self._model = 0.0, crowd, crowd.world.model
        self._routine = Tutorial(
            self._model,
            repeats=2,
            gold_every=10,
            refresh="after a miss" if refresh else "never",
            dismiss_below=0.7,
            grace=grace,
        )
        self._allocator = allocator or _FixedOverlap(crowd.world.tasks, overlap)
        self._tutors: dict[int, Tutor] = defaultdict(self._routine.start)
        self._open: dict[int, Step] = {}
        self._tests: list[tuple[int, int, int]] = []

    def next(self, worker: int) -> Step:
        """Return the worker's step. Nobody is taught or tested unless a task awaits them."""
        step, world = self._allocator.next(worker), self._crowd.world
        if step.kind == "work" and (action := self._tutors[worker].next()).kind != "work":
            if action.rule is None:
                self._allocator.leave(worker)
                return Step("reject", reason="Under 70% of gold questions right")
            gold = world.tasks + action.rule * world.gold + len(self._tests) % world.gold
            step = Step(action.kind, gold, action.rule)
        self._open[worker] = step
        return step

    def record(self, worker: int, answer: Any) -> None:
        """Pay for the worker's step."""
        step, tutor = self._open.pop(worker), self._tutors[worker]
        self.spent += self._model.teach_cost if step.kind == "teach" else self._model.cost
        tutor.record(answer == self._crowd.truth[step.task] if step.kind == "test" else None)
        if step.kind == "work":
            self._allocator.record(worker, answer)
        if step.kind != "teach":
            (self.votes if step.kind == "work" else self._tests).append((step.task, worker, answer))

    def leave(self, worker: int) -> None:
        """Put the worker's task back."""
        self._allocator.leave(worker)

    def accuracy(self) -> float:
        """Return the better of Dawid-Skene, which also sees the gold, and majority vote."""
        table = pd.DataFrame(self.votes + self._tests, columns=["task", "worker", "label"])
        gold = {task: self._crowd.truth[task] for task, _, _ in self._tests}
        table = table.drop_duplicates(["task", "worker"])
        world = self._crowd.world
        results = (
            aggregate(table, gold, method=method, classes=range(world.classes)).labels
            for method in ("dawid-skene", "majority")
        )
        return max(self._crowd.accuracy(labels[labels.index < world.tasks]) for labels in results)


class _FixedOverlap:
    """Hands out the tasks in passes, so that each gets `overlap` different workers."""

    def __init__(self, tasks: int, overlap: int) -> None:
        self._queue = deque(list(range(tasks)) * overlap)
        self._seen: dict[int, set[int]] = defaultdict(set)
        self._held: dict[int, int] = {}

    def next(self, worker: int) -> Step:
        if worker not in self._held:
            task = next((task for task in self._queue if task not in self._seen[worker]), None)
            if task is None:
                return Step("done")
            self._queue.remove(task)
            self._held[worker] = task
        return Step("work", self._held[worker])

    def record(self, worker: int, answer: Any) -> None:
        self._seen[worker].add(self._held.pop(worker))

    def leave(self, worker: int) -> None:
        self._queue.appendleft(self._held.pop(worker))
