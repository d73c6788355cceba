"""Usual practice, behind the same calls as a campaign, so that both meet the same crowd."""

from collections import deque
from typing import Any

import numpy as np
import pandas as pd

from crowdlib.campaign.desk import Step
from crowdlib.campaign.world import Simulation
from crowdlib.labels.aggregation import aggregate
from crowdlib.teaching.tutor import Tutor
from crowdlib.teaching.tutorial import Tutorial


class UsualPractice:
    """Each rule taught twice, one question in ten gold, dismissal below 70%, and a fixed overlap.

    A worker is judged once they have answered `grace` gold questions after the tutorial, and
    their earlier labels are kept. With `refresh`, a missed one is followed by its lesson. Gold is
    used again when a worker has seen it all.

    Examples
    --------
    >>> from crowdlib.campaign.world import World
    >>> crowd = Simulation(World(tasks=20), rng=0)
    >>> usual = UsualPractice(crowd, overlap=3)
    >>> crowd.run(usual)
    >>> len(usual.votes), usual.spent > 6
    (60, True)
    """

    def __init__(
        self, crowd: Simulation, overlap: int, grace: int = 3, refresh: bool = True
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
        self._queue = deque(np.tile(np.arange(crowd.world.tasks), overlap).tolist())
        self._workers: dict[int, tuple[Tutor, set[int]]] = {}
        self._open: dict[int, Step] = {}
        self._tests: list[tuple[int, int, int]] = []

    def next(self, worker: int) -> Step:
        """Return the worker's step."""
        if worker not in self._workers:
            self._workers[worker] = self._routine.start(), set()
        (tutor, seen), world = self._workers[worker], self._crowd.world
        task = next((task for task in self._queue if task not in seen), None)
        if task is None:
            return Step("done")
        action = tutor.next()
        if action.kind == "work":
            self._queue.remove(task)
            seen.add(task)
        elif action.rule is not None:
            task = world.tasks + action.rule * world.gold + len(self._tests) % world.gold
        self._open[worker] = Step(action.kind, task, action.rule)
        return self._open[worker]

    def record(self, worker: int, answer: Any) -> None:
        """Pay for the worker's step."""
        step, tutor = self._open.pop(worker), self._workers[worker][0]
        self.spent += self._model.teach_cost if step.kind == "teach" else self._model.cost
        tutor.record(answer == self._crowd.truth[step.task] if step.kind == "test" else None)
        if step.kind != "teach":
            (self.votes if step.kind == "work" else self._tests).append((step.task, worker, answer))

    def leave(self, worker: int) -> None:
        """Put the worker's task back."""
        if (step := self._open.pop(worker)).kind == "work":
            self._queue.appendleft(step.task)

    def accuracy(self) -> float:
        """Return the better of Dawid-Skene, which also sees the gold, and majority vote."""
        table = pd.DataFrame(self.votes + self._tests, columns=["task", "worker", "label"])
        gold = {task: self._crowd.truth[task] for task, _, _ in self._tests}
        world = self._crowd.world
        results = (
            aggregate(table, gold, method=method, classes=range(world.classes)).labels
            for method in ("dawid-skene", "majority")
        )
        return max(self._crowd.accuracy(labels[labels.index < world.tasks]) for labels in results)
