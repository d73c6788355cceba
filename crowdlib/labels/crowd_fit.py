"""A fitted crowd as a generative model: what one more label would say, and simulated projects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from crowdlib import _checks
from crowdlib._types import Floats, Ints, Seed
from crowdlib.labels.damping import damp
from crowdlib.labels.profiles import odds
from crowdlib.labels.tally import vote_counts
from crowdlib.labels.votes import Votes

_UNSEEN = 30  # Further labels that stand for all that a crowd could say about a simulated task.


@dataclass(frozen=True, eq=False, repr=False)
class CrowdFit:
    """A fitted crowd, and what its labels say about each task. See `fit_crowd`.

    A task's `state` is a row of numbers whose layout is private. States add: a task with no
    label has zeros, and one more label adds `step(label, worker)`.

    Attributes
    ----------
    probabilities : P(class | labels, gold), task by class.
    accuracies : Each worker's chance of a right answer, shrunk toward the crowd's.
    prevalence : The share of tasks in each class.
    confusion : P(label | class) for a label from the crowd at large, class by label.
    correlation : How far errors on one task go together, from 0 (independent) to 1.
    damping, stray : How much that discounts the evidence; see `crowdlib.labels.damping`.
    dampings, damping_weights : The posterior of which `damping` is the mean.
    votes : The labels, sorted by task.
    evidence, exposure : By task, log P(labels | class) and the sum of squared skills.
    iterations, converged : The sweeps made, and whether the last met the tolerance.

    Examples
    --------
    >>> from crowdlib.labels.crowd_model import fit_crowd
    >>> fit = fit_crowd(Votes([0, 0, 1, 1], [0, 1, 0, 1], [0, 0, 1, 1], 2, 2, 2))
    >>> fit.posterior(fit.step(0) + fit.step(1)).round(2).tolist()
    [0.5, 0.5]
    """

    probabilities: Floats
    accuracies: Floats
    prevalence: Floats
    confusion: Floats
    correlation: float
    damping: float
    stray: float
    dampings: Floats
    damping_weights: Floats
    votes: Votes
    evidence: Floats
    exposure: Floats
    iterations: int
    converged: bool

    @cached_property
    def state(self) -> Floats:
        """A row per task. It leaves gold out."""
        return np.column_stack([self.evidence, vote_counts(self.votes), self.exposure])

    def posterior(self, state: Floats) -> Floats:
        """Return P(class | state). The last axis of `state` becomes the classes."""
        return self._damp(state, self.damping, self.stray)

    def next_label(self, state: Floats) -> Floats:
        """Return P(next label | state), for a worker drawn from the crowd.

        It is Polya's urn: the labels that a task already has make their like more probable.
        """
        counts = state[..., len(self.prevalence) : -1]
        consensus = self._damp(state, self.correlation, 0)
        weights = (1 - self.correlation) * (consensus @ self.confusion) + self.correlation * counts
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
        Only a worker's accuracy is used here; a refit also uses their own confusions.
        """
        if accuracy is None and worker is not None:
            accuracy = self.accuracies[np.asarray(worker)]
        tilt = np.ones(()) if accuracy is None else self._tilt(np.asarray(accuracy))
        label, tilt = np.broadcast_arrays(label, tilt)
        tilt, recall = tilt[..., None], np.diag(self.confusion)
        hit, scale = label[..., None] == np.arange(len(recall)), 1 + (tilt - 1) * recall
        chances = self.confusion.T[label] * np.where(hit, tilt, 1) / scale
        skill = (np.sum(tilt * recall / scale, axis=-1, keepdims=True) - 1) / (len(recall) - 1)
        return np.concatenate([np.log(chances), hit, skill**2], axis=-1)

    def draw(self, rng: Seed) -> "CrowdFit":
        """Return this crowd with a damping drawn from its posterior, for honest forecasts."""
        damping = _checks.generator(rng).choice(self.dampings, p=self.damping_weights)
        return replace(self, damping=float(damping), correlation=self.correlation * (damping > 0))

    def simulate(self, tasks: int, labels_per_task: int, rng: Seed) -> tuple[Votes, Ints]:
        """Return simulated votes by these workers, task after task, and the true classes.

        Each task looks to the crowd like some class, through a confusion row of its own. Its true
        class is drawn from the posterior after many more labels, so accuracy levels off as the
        damping says. Workers are drawn as often as they have worked, and may meet a task twice.
        """
        tasks = _checks.count("tasks", tasks)
        depth = _checks.count("labels_per_task", labels_per_task)
        stream, rows = _checks.generator(rng), np.arange(tasks)
        seeming = stream.choice(len(self.prevalence), tasks, p=self.prevalence)
        looks = stream.gamma(self.confusion[seeming] * (1 / max(self.correlation, 1e-6) - 1))
        pool = self.votes.worker if len(self.votes) else np.arange(len(self.accuracies))
        worker = stream.choice(pool, (depth + _UNSEEN, tasks))
        label, tilt = np.empty_like(worker), self._tilt(self.accuracies)
        state = np.zeros((tasks, 2 * len(self.prevalence) + 1))
        for n in range(len(worker)):
            weights = looks + 1e-300
            weights[rows, seeming] *= tilt[worker[n]]
            label[n] = _pick(weights, stream)
            state += self.step(label[n], worker[n])
        columns = np.repeat(rows, depth), worker[:depth].T.ravel(), label[:depth].T.ravel()
        votes = Votes(*columns, tasks, len(self.accuracies), len(self.prevalence))
        return votes, _pick(self.posterior(state), stream)

    def _damp(self, state: Floats, damping: float, stray: float) -> Floats:
        n_classes = len(self.prevalence)
        scores = state[..., :n_classes] + np.log(self.prevalence)
        return damp(scores, state[..., n_classes:-1] > 0, state[..., -1], damping, stray)

    def _tilt(self, accuracy: Floats) -> Floats:
        return odds(accuracy) / odds(self.prevalence @ np.diag(self.confusion))


def _pick(weights: Floats, stream: np.random.Generator) -> Ints:
    edges = weights.cumsum(axis=1)
    return np.asarray(np.sum(edges < stream.random((len(edges), 1)) * edges[:, -1:], axis=1))
