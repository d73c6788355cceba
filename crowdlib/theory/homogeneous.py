"""Closed forms for a crowd in which everyone has accuracy p (Eq. 13 and 14 of Manino et al.)."""

import math

from scipy.special import expit

from crowdlib import _checks
from crowdlib.theory.crowd import Crowd
from crowdlib.theory.steps import TIE, confidence_at, evidence, weights
from crowdlib.theory.uniform import MAX_LABELS, budget


def majority_accuracy(p: float, labels: int, *, as_printed: bool = False) -> float:
    """Return the chance that most of `labels` votes are right, ties counting half.

    This is Eq. 14 with its binomial coefficient, which `as_printed` leaves out. Below p = 1/2,
    weighted voting does better, by following the minority.

    Examples
    --------
    >>> round(majority_accuracy(0.8, 3), 3)
    0.896
    >>> round(majority_accuracy(0.8, 3, as_printed=True), 3)
    0.64
    """
    p, labels = _checks.probability("p", p), _checks.count("labels", labels, 0, MAX_LABELS)
    return sum(
        (1 if as_printed else math.comb(labels, right))
        * p**right
        * (1 - p) ** (labels - right)
        / (1 + (2 * right == labels))
        for right in range((labels + 1) // 2, labels + 1)
    )


def homogeneous_labels(p: float, threshold: float, *, as_printed: bool = False) -> float:
    """Return the expected number of labels until |z| reaches `threshold`.

    This is Eq. 13 at the first whole number of steps that reaches the threshold. `as_printed`
    uses the threshold itself, and so gives too few labels in between.

    Examples
    --------
    >>> round(homogeneous_labels(0.8, 2.0), 3)
    2.941
    >>> round(homogeneous_labels(0.8, 2.0, as_printed=True), 3)
    1.831
    """
    size = float(weights(Crowd.homogeneous(p))[0][0])
    threshold = _checks.number("threshold", threshold, 0)
    if as_printed and 0 < size < math.inf:
        return float(evidence(threshold) / evidence(size))
    return equal_steps(size, threshold)[0]


def printed_adaptive_accuracy(p: float, labels_per_task: float) -> float:
    """Return the logistic of the threshold at which Eq. 13, as printed, spends this budget.

    No walk stops between two whole steps, so there this is above `adaptive_accuracy`.

    Examples
    --------
    >>> round(printed_adaptive_accuracy(0.8, 2), 3)  # the truth is 0.873
    0.893
    """
    size, labels = float(weights(Crowd.homogeneous(p))[0][0]), budget(labels_per_task)
    return confidence_at(labels and labels * float(evidence(size)))


def equal_steps(size: float, threshold: float) -> tuple[float, float]:
    """Return the expected labels and the accuracy of a bounded walk whose steps have one size."""
    if threshold == 0:
        return 0.0, 0.5
    if size == 0:
        return math.inf, 0.5
    if size >= threshold:
        return 1.0, float(expit(size))
    end = size * math.ceil(threshold * (1 - TIE) / size)
    return float(evidence(end) / evidence(size)), float(expit(end))
