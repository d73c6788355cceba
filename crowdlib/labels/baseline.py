"""What is learned of the crowd as a whole, against which each worker is measured."""

import numpy as np

from crowdlib._types import Floats
from crowdlib.labels.tally import Tally, add_rows, normalise
from crowdlib.labels.votes import Votes

_KNOWS = 0.6  # Before any label, a worker is taken to know this share of answers, and guess others.
_LABELS = 10.0  # The labels per class that this is worth.
_TASKS = 30.0  # The tasks per class that the plain vote's prevalence is worth.
_VOICE = 20.0  # No worker or task counts for more labels than this, so none sets the norm alone.


class Baseline:
    """The crowd's `confusion`, class by label, and its `accuracy`, by the plain vote `shares`.

    The confusion is never refitted. Left free it would drift, until a rare class came to mean "a
    hard task". A task with one label and no gold cannot tell a rare class from a mistake, so it
    counts toward the prevalence as labelled, and toward nothing else here. That is so unless
    the confusion is `known` from elsewhere.
    """

    def __init__(self, tally: Tally, shares: Floats, known: Floats | None = None) -> None:
        votes, self._tally = tally.votes, tally
        checked = tally.checked()
        if known is not None:
            checked[votes.task] = True
        self._checked = checked.astype(float)
        self._lone = votes.take(np.flatnonzero(~checked[votes.task]))
        self._voice = 1 / (1 + np.bincount(votes.worker, minlength=votes.n_workers) / _VOICE)
        self._lone_totals = _lone_totals(self._lone)
        self._voted = self._class_totals(shares)

        weights = checked * _VOICE / np.maximum(np.diff(tally.starts), _VOICE)
        counts = add_rows(votes.task, tally.answer, shares * weights[:, None], len(tally.worker))
        counts *= self._voice[tally.worker, None]
        guess = np.bincount(votes.label, minlength=votes.n_classes) + 1
        table = _LABELS * (_KNOWS * np.eye(votes.n_classes) + (1 - _KNOWS) * guess / guess.sum())
        table = table + tally.by_label(counts) if known is None else known.copy()
        self.accuracy = float(np.trace(table) / table.sum())
        self.confusion = normalise(table)

    def prevalence(self, belief: Floats) -> Floats:
        """Return the share of tasks in each class."""
        totals = self._class_totals(belief) + _TASKS * self._voted / self._voted.mean()
        return np.asarray(totals / totals.sum())

    def newcomer(self, belief: Floats, counts: Floats) -> float:
        """Return the accuracy to expect of a worker who has not been seen."""
        voice, lone = self._voice[self._tally.worker], self._lone
        right = np.sum(voice * counts[np.arange(len(counts)), self._tally.label])
        right -= np.sum(self._voice[lone.worker] * belief[lone.task, lone.label])
        given = np.einsum("a,ak->", voice, counts)
        given -= np.einsum("t,tk->", self._voice[lone.worker], belief[lone.task])
        prior = _LABELS * belief.shape[1]
        return float((right + prior * self.accuracy) / (given + prior))

    def pooled(self, counts: Floats) -> Floats:
        """Return the confusion of all labels taken together, class by label."""
        return normalise(self._tally.by_label(counts) + _LABELS * self.confusion)

    def _class_totals(self, belief: Floats) -> Floats:
        return np.asarray(np.einsum("t,tk->k", self._checked, belief) + self._lone_totals + 1)


def _lone_totals(lone: Votes) -> Floats:
    """Count unchecked labels by class, evened out the more they come from a single worker.

    One worker who always gives the same answer is no proof that it is the only one.
    """
    even = np.sum((np.bincount(lone.worker) / max(len(lone), 1)) ** 2) / 2
    totals = np.bincount(lone.label, minlength=lone.n_classes)
    return np.asarray((1 - even) * totals + even * totals.mean())
