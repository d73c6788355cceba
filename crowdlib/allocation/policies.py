"""A policy gives each task a priority, and the next label goes to the lowest.

To add one by name, write its priority function and list it in `POLICIES`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numba

from crowdlib import _checks

Priority: TypeAlias = Callable[[int, float, float], float]

MAX_WEIGHT = 40.0  # Stands in for the infinite weight of a worker who is always right.


@dataclass(frozen=True)
class AllocationPolicy:
    """A rule for choosing the next task. Ties are broken at random.

    Attributes
    ----------
    priority : A function of `labels`, the task's count so far; `log_odds`, for its likeliest
        answer (the paper's |z|); and `weight`, the arriving worker's log(p / (1 - p)). The
        lowest value wins. numba compiles it, so keep to arithmetic and `math`.
    inference : What gives `log_odds` and the final answers: the paper's "mean-field", or
        "belief-propagation", under which a task may wait for a later worker to avoid a loop.
        None skips it while labels are bought, so `log_odds` is NaN, and answers by mean field.
    uses_worker : True ranks every task afresh for each worker, which takes time in proportion
        to the project. Otherwise `weight` is NaN.

    Examples
    --------
    >>> import crowdlib as cl
    >>> wary = cl.AllocationPolicy(lambda labels, log_odds, weight: log_odds + 0.1 * labels)
    >>> len(cl.simulate_allocation(cl.Crowd.beta(4, 2), wary, tasks=50, runs=3))
    3
    """

    priority: Priority
    inference: str | None = "mean-field"
    uses_worker: bool = False

    def __post_init__(self) -> None:
        if self.inference is not None:
            _checks.choice("inference", self.inference, ["mean-field", "belief-propagation"])
        if not isinstance(self.uses_worker, bool):
            raise TypeError(f"uses_worker must be True or False, not {self.uses_worker!r}")

    @cached_property
    def compiled(self) -> Any:
        """`priority` as machine code. Kernels call it by address, so none is compiled anew."""
        try:
            return numba.cfunc("f8(i8, f8, f8)", error_model="numpy")(self.priority)
        except (numba.NumbaError, TypeError) as error:
            raise TypeError(
                "priority must be a function of (labels, log_odds, weight) that returns a "
                "number and that numba can compile"
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the machine code behind when a policy goes to another process."""
        named = [name for name, policy in POLICIES.items() if policy is self]
        if named:
            return resolve, (named[0],)
        return AllocationPolicy, (self.priority, self.inference, self.uses_worker)


def information_gain(log_odds: float, accuracy: float) -> float:
    """Return the information, in nats, expected from one more label on a two-class task.

    It is the mean of Eq. 4 over the two answers that a worker of this accuracy may give.

    Examples
    --------
    A perfect worker on an untouched task gives one bit.

    >>> import math
    >>> import crowdlib as cl
    >>> round(cl.information_gain(0.0, 1.0) / math.log(2), 6)
    1.0
    """
    p = _checks.probability("accuracy", accuracy)
    weight = abs(math.log(p / (1 - p))) if 0 < p < 1 else MAX_WEIGHT
    return 0.0 - _most_informative(0, abs(_checks.number("log_odds", log_odds)), weight)


def resolve(policy: str | AllocationPolicy) -> AllocationPolicy:
    """Return the policy of this name, or the one given."""
    if isinstance(policy, AllocationPolicy):
        return policy
    return POLICIES[_checks.choice("policy", policy, POLICIES)]


def _fewest_labels(labels: int, log_odds: float, weight: float) -> float:
    """Eq. 18."""
    return labels


def _least_confident(labels: int, log_odds: float, weight: float) -> float:
    """Eq. 5 and 19."""
    return log_odds


def _most_informative(labels: int, log_odds: float, weight: float) -> float:
    """Minus the expectation of Eq. 4, rearranged to keep its digits on nearly settled tasks."""
    doubt = 1 / (1 + math.exp(min(log_odds, 700.0)))
    gain = 0.0
    for step in (weight, -weight):
        p = 1 / (1 + math.exp(-step))
        chance = (1 - doubt) * p + doubt / (1 + math.exp(step))
        doubt_after = doubt / (1 + math.exp(step)) / chance
        gain += chance * (-step * doubt_after - math.log1p(doubt * math.expm1(-step)))
    return -gain


POLICIES = {
    "uniform": AllocationPolicy(_fewest_labels, inference=None),
    "uncertainty": AllocationPolicy(_least_confident),
    "adaptive": AllocationPolicy(_least_confident, "belief-propagation"),
    "information-gain": AllocationPolicy(_most_informative, uses_worker=True),
}
