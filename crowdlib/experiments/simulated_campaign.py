"""Simulated tasks and workers, and a labelling tool that brings them to a campaign."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Seed
from crowdlib.campaign.assignments import Step
from crowdlib.labels.result import Aggregation
from crowdlib.labels.scoring import share_right
from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.pomdp import coverage, p_correct


@dataclass(frozen=True)
class Scenario:
    """A labelling job and its crowd. The defaults are the first paper's.

    Attributes
    ----------
    model : How workers answer, learn, forget and leave, and their pay.
    tasks, classes : Their numbers. Classes are equally likely, and so are the wrong answers.
    gold : Gold questions per rule.
    fixed_needs : Whether a task needs the same rules whoever answers it, so that workers err
        together. If not, its needs are drawn afresh for each answer.
    hard : The share of tasks on which every worker guesses at random.
    at_once : The workers present at any time. Whoever goes is replaced.
    """

    model: TeachingModel = field(default_factory=TeachingModel)
    tasks: int = 1000
    classes: int = 2
    gold: int = 50
    fixed_needs: bool = True
    hard: float = 0.0
    at_once: int = 5


class Requester(Protocol):
    """The three calls of a `Campaign` that a labelling tool makes."""

    def next(self, worker: Any) -> Step: ...
    def record(self, worker: Any, answer: Any) -> Any: ...
    def leave(self, worker: Any) -> None: ...


class SimulatedCrowd:
    """One draw of a world. Tasks, classes, rules and workers are numbered from 0.

    Examples
    --------
    >>> from crowdlib import Campaign
    >>> crowd = SimulatedCrowd(Scenario(tasks=20), rng=0)
    >>> campaign = Campaign.create(None, **crowd.job, budget=5)
    >>> crowd.run(campaign)
    >>> campaign.spent, crowd.accuracy(campaign.results()) > 0.5
    (5.0, True)
    """

    def __init__(self, world: Scenario, rng: Seed) -> None:
        self.world, self._rng = world, _checks.generator(rng)
        _checks.count("tasks", world.tasks)
        model, gold = world.model, world.gold * world.model.rules
        self.truth = self._rng.integers(world.classes, size=world.tasks + gold)
        self.needs = self._rng.random((len(self.truth), model.rules)) < model.need
        self.needs[world.tasks :] = np.eye(model.rules, dtype=bool).repeat(world.gold, axis=0)
        self._hard = np.append(self._rng.random(world.tasks) < world.hard, np.zeros(gold, bool))
        self._present: dict[int, tuple[int, Any]] = {}
        self._worked: set[int] = set()
        self._arrived = 0
        self._hire()

    @property
    def job(self) -> dict[str, Any]:
        """The arguments of `Campaign.create`, but for the path and the budget."""
        world = self.world
        task = np.arange(world.tasks, len(self.truth))
        gold = {"task": task, "label": self.truth[task], "rule": self.needs[task].argmax(axis=1)}
        return {
            "tasks": range(world.tasks),
            "classes": range(world.classes),
            "gold": pd.DataFrame(gold),
            "cost": world.model.cost,
            "teach_cost": world.model.teach_cost,
        }

    def run(self, requester: Requester, rounds: int = 2**62) -> None:
        """Give each worker a turn, round after round, until no step is left to be had."""
        for _ in range(rounds):
            kinds = {self._turn(requester, worker) for worker in list(self._present)}
            self._hire()
            if kinds <= {"wait", "closed"}:
                return

    def accuracy(self, result: Aggregation) -> float:
        """Return the share of tasks labelled rightly. A tie, or no label, counts as a guess."""
        chances = result.probabilities.reindex(range(self.world.tasks), fill_value=0.0)
        return float(share_right(chances.to_numpy(), self.truth[: self.world.tasks]).mean())

    def _hire(self) -> None:
        rates = self.world.model.rates
        while len(self._present) < self.world.at_once:
            group = self._rng.choice(len(rates.share), p=rates.share)
            skills = self._rng.random(self.world.model.rules) < rates.know[group]
            self._present[self._arrived] = group, skills
            self._arrived += 1

    def _turn(self, requester: Requester, worker: int) -> str:
        step, rng, rates = requester.next(worker), self._rng, self.world.model.rates
        group, skills = self._present[worker]
        if step.kind in ("reject", "done"):
            del self._present[worker]
            # If even a newcomer has nothing to do, the job is over.
            return "closed" if step.kind == "done" and worker not in self._worked else step.kind
        self._worked.add(worker)
        if step.kind == "teach":
            skills[step.rule] |= rng.random() < rates.learn[group, step.rule]
            requester.record(worker, None)
        elif step.kind != "wait" and rng.random() < rates.leave[group]:
            requester.leave(worker)
            del self._present[worker]
        elif step.kind != "wait":
            requester.record(worker, self._answer(step.task, group, skills))
            skills &= rng.random(len(skills)) >= rates.lose[group]
        return step.kind

    def _answer(self, task: int, group: int, skills: Any) -> int:
        rates, classes = self.world.model.rates, self.world.classes
        fixed = self.world.fixed_needs or task >= self.world.tasks
        needs = self.needs[task] if fixed else self.world.model.need
        covered = coverage(needs.tolist(), skills.tolist())
        chance = p_correct(covered, rates.slip[group], rates.guess[group])
        if self._rng.random() < (1 / classes if self._hard[task] else chance):
            return int(self.truth[task])
        return int(self.truth[task] + self._rng.integers(1, classes)) % classes
