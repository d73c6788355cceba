"""What one more label on a task is worth. Batches, replays and simulations all rank by this.

Treat the log-odds z of a task's likeliest answer as a random walk whose steps have size s. If a
label costs c errors, the best rule stops where 4 c (z + sinh z) = s^2 (Wald's sequential test, in
its Brownian limit). Solved for c, that gives the highest price at which the task is still worth a
label. A task that is hard for everyone has small steps, so it yields to easier ones.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from crowdlib._jit import kernel
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.crowd_model import CrowdFit

SETTLED = 0.9  # The confidence that counts as settled when no target is given.
FAIR_TRIAL = 5  # No task is given up on with fewer labels.
PATIENCE = 12.0  # Further labels that a task may be expected to need, per unit of target log-odds.
_LONG_RUN = 100  # Labels.
_SHRUNK = 0.75  # A step below this share of the first shows that labels are saying less and less.
_UNCHECKED = 0.75  # The log-odds at which a task with one label is ranked.
_OVERSHOOT = 0.58  # A walk of discrete steps passes a threshold by about this share of a step.


@dataclass(frozen=True, eq=False)
class Outlook:
    """For each task: `log_odds` of its likeliest answer, the `step` of a label, `labels` so far.

    `first_step` is the step on a task that has no label yet.
    """

    log_odds: Floats
    step: Floats
    labels: Ints
    first_step: float = math.inf

    @classmethod
    def blank(cls, tasks: int) -> "Outlook":
        """Return the outlook of a project that has no labels yet."""
        return cls(np.zeros(tasks), np.ones(tasks), np.zeros(tasks, np.int64))

    def unbiased(self) -> "Outlook":
        """Return this outlook with all tasks of one label ranked alike, whatever it says.

        The fit learns the crowd's confusion from second opinions. Buying them only for answers
        that it already doubts would confirm its doubts, until a whole class was given up.
        """
        lone = self.labels == 1
        step = np.where(lone, self.step[lone].mean() if lone.any() else 0, self.step)
        return replace(self, log_odds=np.where(lone, _UNCHECKED, self.log_odds), step=step)

    def values(self, pending: Ints | int = 0) -> Floats:
        """Return the worth of one more label on each task, after `pending` that are on order."""
        columns = np.broadcast_arrays(self.log_odds, self.step, self.labels, pending)
        return _values(*(np.array(column, dtype=float) for column in columns))

    def short_of(self, confidence: float) -> Floats:
        """Return the fewest labels that could bring each task to `confidence`; 0 if it is there."""
        needed = np.ceil((_logit(confidence) - self.log_odds) / self.step - 1e-9)
        return np.asarray(np.maximum(needed, self.labels == 0))

    def hopeless(self, confidence: float = SETTLED) -> Bools:
        """Say which tasks have had a fair trial and would still take too many labels to settle.

        Their steps must also have shrunk. Weak workers who err independently get there in the end.
        """
        goal, now = max(float(_logit(confidence)), 0), self.log_odds.clip(0)
        expected = 2 * (goal * np.tanh(goal / 2) - now * np.tanh(now / 2)) / self.step**2  # Wald
        stalled = (expected > PATIENCE * goal) & (self.step < _SHRUNK * self.first_step)
        return np.asarray((self.labels >= FAIR_TRIAL) & stalled)


def outlook(fit: CrowdFit, state: Floats, labels: Ints) -> Outlook:
    """Return the outlook of the tasks with these rows of `state` and these numbers of `labels`.

    A step is half the gap between the log-odds after a label for the likeliest class and after
    one for the runner-up.

    Examples
    --------
    A split task is worth more than one on which two workers agree.

    >>> from crowdlib.labels.crowd_model import Votes, fit_crowd
    >>> fit = fit_crowd(Votes([0, 0, 1, 1], [0, 1, 0, 1], [0, 0, 0, 1], 2, 2, 2))
    >>> int(outlook(fit, fit.state, np.array([2, 2])).values().argmax())
    1
    """
    state = np.vstack([state, np.zeros(state.shape[1])])
    rows, probabilities = np.arange(len(state)), fit.posterior(state)
    leader = probabilities.argmax(axis=1)
    now = _logit(probabilities[rows, leader])
    probabilities[rows, leader] = -1
    steps = fit.step(np.arange(probabilities.shape[1]))
    backed, opposed = (
        _logit(fit.posterior(state + steps[label])[rows, leader])
        for label in (leader, probabilities.argmax(axis=1))
    )
    step = np.maximum(abs(backed - opposed) / 2, 1e-3)
    return Outlook(now[:-1], step[:-1], labels, float(step[-1]))


def within_reach(fit: CrowdFit, confidence: float) -> bool:
    """Say whether a long run of agreeing labels from this crowd would give that confidence."""
    runs = _LONG_RUN * fit.step(np.arange(len(fit.prevalence)))
    return bool(fit.posterior(runs).max() >= confidence)


@kernel
def label_value(log_odds: float, step: float, labels: float, pending: float) -> float:
    """Return the errors that a label is worth. A task's very first label comes before all others.

    Pending labels are taken to agree, so a second is ordered only if it is needed whatever the
    first one says.
    """
    if labels + pending == 0:
        return math.inf
    z = min(max(log_odds, 0.0) + (pending + _OVERSHOOT) * step, 700.0)
    growth = math.exp(z)
    return step**2 / (4 * z + 2 * (growth - 1 / growth))


@kernel
def _values(log_odds: Floats, step: Floats, labels: Floats, pending: Floats) -> Floats:
    values = np.empty(len(step))
    for i in range(len(step)):
        values[i] = label_value(log_odds[i], step[i], labels[i], pending[i])
    return values


def _logit(p: Floats | float) -> Floats:
    p = np.clip(p, 1e-15, 1 - 1e-15)
    return np.asarray(np.log(p / (1 - p)))
