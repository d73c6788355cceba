"""Errors that a task's workers share, and what they do to the posterior.

A task's look is its class plus a normal offset, and every worker sees the same look. Summing the
offset out divides the log-odds of independent workers by 1 + d * exposure. The *exposure* is the
sum of the workers' squared skills, less one typical label's. The *damping* d is the offset's
variance. A few tasks are also misleading: their look says nothing of their class.

Workers are measured against one another, so where they share errors, some of what passes for skill
or habit is only agreement with the look. The evidence then leans toward the plain vote.

One number, the *severity*, scales all this. It is 0 for independent workers and 1 for a typical
real crowd. The votes show whether it is 0, and only an audit shows how large it is.
"""

from typing import NamedTuple

import numpy as np

from crowdlib._jit import kernel
from crowdlib._types import Floats, Ints
from crowdlib.labels.crowd_model.confusions import Confusions
from crowdlib.labels.tally import softmax

SEVERITIES = np.array([0, 0.25, 0.5, 1, 2, 4])
SEVERITY_PRIOR = np.array([0.5, 0.05, 0.17, 0.19, 0.07, 0.02])

# These were chosen on real crowds. benchmarks/aggregation.py chooses again with each set left out.
DAMPING = 0.8
MISLEADING = 0.15  # The share of tasks, for a crowd of no skill.
_CORRELATION = 0.1  # Of two workers' errors on one task.
# The weights of the prevalence, the confusion matrices, the weighted vote and the plain vote.
INDEPENDENT, SHARED = np.array([1.0, 1, 0, 0]), np.array([0.15, 0.15, 0.45, 0.4])

_MODEL_ERROR = 0.01  # How far the measured correlation strays from 0 on large independent crowds.
_DEEP = 20  # A task with more labels than this tells no more about the other tasks.


class Sharing(NamedTuple):
    """The `damping`, the share of `misleading` tasks, and the `typical` label's exposure."""

    damping: float
    misleading: float
    typical: float

    @classmethod
    def at(cls, severity: float, typical: float) -> "Sharing":
        """Return the sharing at this severity, where a typical label has this squared skill."""
        misleading = MISLEADING * (1 - np.sqrt(typical)) * 2 * severity / (1 + severity)
        return cls(DAMPING * severity, float(misleading), typical)

    def power(self, exposure: Floats) -> Floats:
        """Return the factor on the log-odds of tasks with these sums of squared skills."""
        return 1 / (1 + self.damping * np.maximum(exposure - self.typical, 0))

    def blur(self, probabilities: Floats, prevalence: Floats) -> Floats:
        """Allow for misleading tasks, in place."""
        probabilities *= 1 - self.misleading
        probabilities += self.misleading * prevalence
        return probabilities


def skills(recalls: Floats) -> Floats:
    """Return mean recall over the last axis, scaled so that chance is 0 and perfection is 1."""
    return np.asarray((recalls.sum(axis=-1) - 1) / (recalls.shape[-1] - 1))


def severity_chances(fit: Confusions) -> Floats:
    """Return the probability of each of `SEVERITIES`, given how far errors go together.

    A fit explains much of a small task's agreement away as its class, so a crowd that shares
    errors shows less of it at few labels per task, and nothing at two or three.
    """
    tally, votes = fit.tally, fit.tally.votes
    sizes = np.diff(tally.starts)
    if sizes.max() < 4:
        return SEVERITY_PRIOR
    skill, recalls = skills(fit.recalls), fit.recalls
    spread = np.abs(skill[:, None]) * np.sqrt(recalls * (1 - recalls))
    sums = _pair_sums(tally.starts, votes.worker, votes.label, skill, recalls, spread, fit.belief)
    together, most = sums * (sizes > 3) * (_DEEP / np.maximum(sizes, _DEEP)) ** 2
    total = most.sum() + 1e-9
    noise = np.sum(together**2 + (_CORRELATION * most) ** 2) / total**2 + _MODEL_ERROR**2
    visible = np.sum(most * (1 - 3 / np.maximum(sizes, 3))) / total
    means = _CORRELATION * visible * (SEVERITIES > 0)
    noise += (means / 2) ** 2  # Real crowds differ.
    fits = -((together.sum() / total - means) ** 2 / noise + np.log(noise)) / 2
    return softmax(np.log(SEVERITY_PRIOR) + fits)


@kernel
def _pair_sums(
    starts: Ints,
    worker: Ints,
    label: Ints,
    skill: Floats,
    recalls: Floats,
    spread: Floats,
    belief: Floats,
) -> Floats:
    """Return two sums over each task's pairs of labels, averaged over its classes.

    The first is of the products of residuals, skill * (right - chance of right), and is 0 on
    average if workers err independently. The second is that if they always erred together.
    """
    sums = np.zeros((2, len(belief)))
    for task in range(len(belief)):
        for k in range(belief.shape[1]):
            if belief[task, k] > 1e-9:
                residuals = spreads = 0.0
                for n in range(starts[task], starts[task + 1]):
                    j = worker[n]
                    residual = skill[j] * ((label[n] == k) - recalls[j, k])
                    sums[0, task] += belief[task, k] * residual * residuals
                    sums[1, task] += belief[task, k] * spread[j, k] * spreads
                    residuals, spreads = residuals + residual, spreads + spread[j, k]
    return sums
