"""A campaign against usual practice in a simulated crowd, and each of its halves alone."""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Seed
from crowdlib.campaign.assignments import Step
from crowdlib.campaign.campaign import Campaign
from crowdlib.experiments.simulated_campaign import Requester, Scenario, SimulatedCrowd
from crowdlib.labels.aggregation import aggregate
from crowdlib.replication import replicate
from crowdlib.teaching.planning.tutorial import Tutorial

_ROUTINES: dict[str, dict[str, Any]] = {
    "usual practice": {},
    "usual + refreshers": {"refresh": "after a miss"},
    "usual, strict": {"grace": 1},
}
METHODS = (*_ROUTINES, "allocation only", "teaching only", "campaign")
_RESAMPLES = 200


def simulate_campaign(
    world: Scenario, method: str, sizes: Sequence[float], runs: int, rng: Seed
) -> pd.DataFrame:
    """Return a row per run and size: method, run, size, money (per task) and accuracy.

    For "campaign" a size is the budget per task. For the others it is the labels per task:

    - "usual practice": see `FixedRoutine`. "usual + refreshers" adds a lesson after each miss.
      "usual, strict" judges a worker from their first gold question on, and not their third.
    - "allocation only": that routine for the workers; a campaign with no gold picks the tasks.
    - "teaching only": a campaign that gives every task the same number of labels.

    With the same seed, methods share their tasks and first workers.
    """
    run = partial(_run, world, _checks.choice("method", method, METHODS), tuple(sizes))
    found = replicate(run, runs, rng, title=method, processes=world.tasks * runs > 2000)
    rows = [(method, number, *row) for number, rows in enumerate(found) for row in rows]
    return pd.DataFrame(rows, columns=["method", "run", "size", "money", "accuracy"])


def savings(baseline: pd.DataFrame, rival: pd.DataFrame) -> pd.DataFrame:
    """Return, for each size of `baseline`, how many times less `rival` pays for its accuracy.

    Both are tables from `simulate_campaign`, with the same runs. The rival's mean accuracy is
    interpolated in log money, and never extrapolated: outside its range the ratio is NaN.
    `error` is the standard error, from resampling the runs.
    """
    theirs, ours = _by_run(baseline), _by_run(rival)

    def ratios(runs: Sequence[int]) -> Floats:
        (money, accuracy), (cheaper, reached) = theirs[runs].mean(axis=0), ours[runs].mean(axis=0)
        curve = np.maximum.accumulate(reached), np.log(cheaper)
        return np.asarray(money / np.exp(np.interp(accuracy, *curve, np.nan, np.nan)))

    draws = np.random.default_rng(0).integers(len(ours), size=(_RESAMPLES, len(ours)))
    table = baseline.groupby("size", as_index=False)[["money", "accuracy"]].mean()
    ratio, spread = ratios(range(len(ours))), pd.DataFrame(list(map(ratios, draws))).std()
    return table.assign(ratio=ratio, error=spread.where(~np.isnan(ratio)))


class FixedRoutine:
    """Usual practice: each rule taught twice, one question in ten gold, and dismissal below 70%.

    A worker is judged from their third gold question after the tutorial, and their earlier labels
    are kept. Gold is used again once a worker has seen it all. The `allocator` picks the tasks.
    """

    def __init__(self, crowd: SimulatedCrowd, allocator: Requester, **changes: Any) -> None:
        self.spent, self._crowd, self._allocator = 0.0, crowd, allocator
        options: dict[str, Any] = {"refresh": "never", "grace": 3} | changes
        tutorial = Tutorial(crowd.world.model, 2, gold_every=10, dismiss_below=0.7, **options)
        self._tutors: dict[int, Any] = defaultdict(tutorial.start)
        self._open: dict[int, Step] = {}
        self._answers: list[tuple[int, int, int]] = []
        self._tests = 0

    def next(self, worker: int) -> Step:
        """Return the worker's step. Nobody is taught or tested unless a task awaits them."""
        step, world = self._allocator.next(worker), self._crowd.world
        if step.kind == "work" and (action := self._tutors[worker].next()).kind != "work":
            if action.rule is None:
                self._allocator.leave(worker)
                return Step("reject", reason="Under 70% of gold questions right")
            gold = world.tasks + action.rule * world.gold + self._tests % world.gold
            step = Step(action.kind, gold, action.rule)
        self._open[worker] = step
        return step

    def record(self, worker: int, answer: Any) -> None:
        """Pay for the worker's step."""
        step, model = self._open.pop(worker), self._crowd.world.model
        self.spent += model.teach_cost if step.kind == "teach" else model.cost
        self._tests += (tested := step.kind == "test")
        self._tutors[worker].record(answer == self._crowd.truth[step.task] if tested else None)
        if step.kind == "work":
            self._allocator.record(worker, answer)
        if step.kind != "teach":
            self._answers.append((step.task, worker, answer))

    def leave(self, worker: int) -> None:
        """Put the worker's task back."""
        self._allocator.leave(worker)

    def accuracy(self) -> float:
        """Return the better of Dawid-Skene, which also sees the gold, and majority vote."""
        crowd, table = self._crowd, pd.DataFrame(self._answers, columns=["task", "worker", "label"])
        gold = {task: crowd.truth[task] for task in set(table["task"]) if task >= crowd.world.tasks}
        fit = partial(aggregate, table, gold, classes=range(crowd.world.classes))
        return max(crowd.accuracy(fit(method=method)) for method in ("dawid-skene", "majority"))


class FixedOverlap:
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


def _by_run(table: pd.DataFrame) -> Floats:
    """Return [run, money or accuracy, size]."""
    wide = table.pivot(index="run", columns="size", values=["money", "accuracy"])
    return wide.to_numpy(float).reshape(len(wide), 2, -1)


def _run(
    world: Scenario, method: str, sizes: Sequence[float], rng: np.random.Generator
) -> list[tuple[float, float, float]]:
    seed = int(rng.integers(2**53))
    return [(size, *_outcome(SimulatedCrowd(world, seed), method, size, seed)) for size in sizes]


def _outcome(crowd: SimulatedCrowd, method: str, size: float, seed: int) -> tuple[float, float]:
    """Return the money spent on a task, and the accuracy."""
    tasks, cost = crowd.world.tasks, crowd.world.model.cost
    if method in _ROUTINES:
        routine = FixedRoutine(crowd, FixedOverlap(tasks, int(size)), **_ROUTINES[method])
        crowd.run(routine)
        return routine.spent / tasks, routine.accuracy()
    job = crowd.job
    job.update(rng=seed, expires=None, budget=round(size * tasks, 9))
    if method == "allocation only":
        job |= {"gold": None, "budget": round(size * tasks * cost, 9)}
    if method == "teaching only":
        job |= {"max_labels": int(size), "budget": 10 * size * tasks * cost}
    campaign = Campaign.create(None, **job)
    payer = FixedRoutine(crowd, campaign) if method == "allocation only" else campaign
    crowd.run(payer)
    return payer.spent / tasks, crowd.accuracy(campaign.results())
