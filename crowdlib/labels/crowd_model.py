"""The default model of a crowd: confusion shrunk toward the crowd's, and errors that correlate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from crowdlib import _checks
from crowdlib._jit import kernel
from crowdlib._types import Bools, Floats, Ints, Seed
from crowdlib.labels.confusion import (
    answers,
    class_totals,
    task_order,
    task_starts,
    vote_counts,
    with_gold,
)
from crowdlib.labels.votes import Votes

_SKILL, _HABIT, _CROWD, _CORRELATION = 6.0, 6.0, 10.0, 0.2


@dataclass(frozen=True, eq=False, repr=False)
class CrowdFit:
    """A fitted crowd, and what its labels say about each task.

    A task's `state` is a row of numbers whose layout is private. States add: a task with no
    label has zeros, and one more label adds `step(label, worker)`.

    Attributes
    ----------
    probabilities : P(class | labels, gold), task by class.
    state : A row per task. It leaves gold out.
    accuracies : Each worker's chance of a right answer.
    prevalence : The share of tasks in each class.
    confusion : P(label | class) for a label from the crowd at large, class by label.
    correlation : How far errors on one task go together, from 0 (independent) to 1.
    iterations, converged : The sweeps made, and whether the last met the tolerance.
    """

    probabilities: Floats
    state: Floats
    accuracies: Floats
    prevalence: Floats
    confusion: Floats
    correlation: float
    iterations: int
    converged: bool

    def posterior(self, state: Floats) -> Floats:
        """Return P(class | state). The last axis of `state` becomes the classes."""
        evidence, counts = np.split(state, 2, axis=-1)
        others = np.maximum(counts.sum(axis=-1, keepdims=True) - 1, 0)
        scores = evidence / (1 + self.correlation * others) + np.log(self.prevalence)
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))

    def next_label(self, state: Floats) -> Floats:
        """Return P(next label | state), for a worker drawn from the crowd."""
        counts = np.split(state, 2, axis=-1)[1]
        fresh = (1 - self.correlation) * (self.posterior(state) @ self.confusion)
        weights = fresh + self.correlation * counts
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))

    def step(
        self,
        label: ArrayLike,
        worker: ArrayLike | None = None,
        *,
        accuracy: ArrayLike | None = None,
    ) -> Floats:
        """Return what each label adds to a state.

        It comes from `worker`, or from someone of this `accuracy`, or from the crowd at large.
        """
        label = np.asarray(label)
        if accuracy is None and worker is not None:
            accuracy = self.accuracies[np.asarray(worker)]
        hit = label[..., None] == np.arange(len(self.prevalence))
        chances = self.confusion.T[label]
        if accuracy is not None:
            right = np.diag(self.confusion)
            tilt = _odds(np.asarray(accuracy))[..., None] / _odds(self.prevalence @ right)
            chances = chances * np.where(hit, tilt, 1) / (1 + (tilt - 1) * right)
        return np.concatenate(np.broadcast_arrays(np.log(chances), hit), axis=-1)

    def simulate(self, tasks: int, labels_per_task: int, rng: Seed) -> tuple[Votes, Ints]:
        """Return simulated votes by these workers, task after task, and the true classes.

        Workers are drawn independently for each label, so one may meet a task twice.
        """
        stream, n_classes = _checks.generator(rng), len(self.prevalence)
        truth = stream.choice(n_classes, tasks, p=self.prevalence)
        worker = stream.integers(len(self.accuracies), size=(tasks, labels_per_task))
        shape = self.confusion[truth] * (1 / max(self.correlation, 1e-6) - 1)
        looks = stream.gamma(shape) + 1e-300
        tilt = _odds(self.accuracies) / _odds(self.prevalence @ np.diag(self.confusion))
        label = np.empty_like(worker)
        for n in range(labels_per_task):
            weights = looks.copy()
            weights[np.arange(tasks), truth] *= tilt[worker[:, n]]
            edges = weights.cumsum(axis=1)
            label[:, n] = (edges < stream.random((tasks, 1)) * edges[:, -1:]).sum(axis=1)
        task = np.repeat(np.arange(tasks), labels_per_task)
        sizes = tasks, len(self.accuracies), n_classes
        return Votes(task, worker.ravel(), label.ravel(), *sizes), truth


def fit_crowd(
    votes: Votes,
    gold: Bools | None = None,
    *,
    start: CrowdFit | None = None,
    expected: ArrayLike | None = None,
    tolerance: float = 1e-4,
    max_iterations: int = 200,
) -> CrowdFit:
    """Fit the default model.

    Parameters
    ----------
    votes : At most one per task and worker, in any order. Tasks and workers may have none.
    gold : Task by class: which answers are accepted. A row of False means no gold.
    start : An earlier fit with the same codes, to begin from. Tasks and workers may be added.
    expected : For each vote, an outside estimate of the chance that it is right. It takes the
        place of the crowd's mean as the prior. For one per worker, pass `values[votes.worker]`.
    tolerance : Stop once a sweep moves less than this much probability per task.
    max_iterations : Stop after this many sweeps in any case.
    """
    outside = None if expected is None else np.asarray(expected, float)
    if (order := task_order(votes)) is not None:
        votes, outside = votes.take(order), None if outside is None else outside[order]
    n_classes = votes.n_classes
    gold = np.zeros((votes.n_tasks, n_classes), bool) if gold is None else gold
    starts, (answer, owner, said) = task_starts(votes), answers(votes)
    belief = gold / np.maximum(gold.sum(axis=1, keepdims=True), 1)
    if start is not None:
        belief[: len(start.probabilities)] = start.probabilities
    evidence, rows = np.zeros_like(belief), np.arange(len(owner))
    usual = (0.6 * np.eye(n_classes) + 0.4 / n_classes) * _CROWD
    iterations, moved = 0, np.inf
    while iterations < max_iterations and moved > tolerance * votes.n_tasks:
        counts = class_totals(votes.task, answer, belief, len(owner))
        seen = class_totals(rows, owner, counts, votes.n_workers)
        confusion = with_gold(class_totals(rows, said, counts, n_classes).T + usual, None)
        prevalence = (belief.sum(axis=0) + _CROWD) / (belief.sum() + _CROWD * n_classes)
        right = np.diag(confusion).copy()
        mean = float(prevalence @ right)
        prior = np.full(len(votes), mean) if outside is None else outside
        surplus = np.bincount(owner, counts[rows, said], votes.n_workers).astype(float)
        surplus -= np.bincount(votes.worker, prior * belief.sum(axis=1)[votes.task], len(seen))
        given = seen.sum(axis=1) + _SKILL
        moved = _sweep(
            starts, votes.worker, votes.label, answer, prior, counts, seen, surplus, given,
            confusion.T.copy(), right, mean, prevalence, gold, belief, evidence,
        )  # fmt: skip
        iterations += 1
    state = np.hstack([evidence, vote_counts(votes)])
    accuracies = np.clip(mean + surplus / given, 0.01, 0.99)
    converged = bool(moved <= tolerance * votes.n_tasks)
    fit = CrowdFit(
        belief, state, accuracies, prevalence, confusion, _CORRELATION, iterations, converged
    )
    belief[:] = with_gold(fit.posterior(state), gold)
    return fit


def _odds(p: ArrayLike) -> Floats:
    p = np.clip(p, 1e-6, 1 - 1e-6)
    return np.asarray(p / (1 - p))


@kernel
def _sweep(
    starts: Ints, worker: Ints, label: Ints, answer: Ints, prior: Floats, counts: Floats,
    seen: Floats, surplus: Floats, given: Floats, crowd: Floats, right: Floats, mean: float,
    prevalence: Floats, gold: Bools, belief: Floats, evidence: Floats,
) -> float:  # fmt: skip
    n_tasks, n_classes = belief.shape
    moved, like = 0.0, np.empty(n_classes)
    for t in range(n_tasks):
        own, known = 0.0, False
        for k in range(n_classes):
            like[k] = 1.0
            own += belief[t, k]
            known |= gold[t, k]
        for n in range(starts[t], starts[t + 1]):
            j, said, row, total = worker[n], label[n], answer[n], 0.0
            a = prior[n] + (surplus[j] - belief[t, said] + own * prior[n]) / (given[j] - own)
            a = min(max(a, 0.001), 0.999)
            tilt = a * (1 - mean) / ((1 - a) * mean)
            for k in range(n_classes):
                usual = crowd[said, k] * (tilt if k == said else 1.0) / (1 + (tilt - 1) * right[k])
                like[k] *= (_HABIT * usual + max(counts[row, k] - belief[t, k], 0.0)) / (
                    _HABIT + seen[j, k] - belief[t, k]
                )
                total += like[k]
            for k in range(n_classes):
                like[k] = max(like[k] / total, 1e-300)
        total = 0.0
        for k in range(n_classes):
            evidence[t, k] = np.log(like[k])
            like[k] *= prevalence[k] if gold[t, k] or not known else 0.0
            total += like[k]
        for k in range(n_classes):
            moved += abs(like[k] / total - belief[t, k]) / 2
            belief[t, k] = like[k] / total
    return moved
