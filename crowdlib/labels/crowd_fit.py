"""A fitted crowd: what its labels say about each task, and what one more label would."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from crowdlib._types import Floats
from crowdlib.labels.damping import damp
from crowdlib.labels.profiles import odds
from crowdlib.labels.tally import vote_counts
from crowdlib.labels.votes import Votes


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
        n_classes = len(self.prevalence)
        scores = state[..., :n_classes] + np.log(self.prevalence)
        return damp(scores, state[..., n_classes:-1] > 0, state[..., -1], self.damping, self.stray)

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

    def _tilt(self, accuracy: Floats) -> Floats:
        return odds(accuracy) / odds(self.prevalence @ np.diag(self.confusion))
