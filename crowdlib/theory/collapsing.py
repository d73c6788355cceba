"""Uncertainty sampling when skills are unknown, as a walk between collapsing thresholds.

A worker's weight rises when they agree with a task's lean. So a label adds a step that comes
from the worker's other tasks, and an echo c that always favours the leading answer. If the steps
of n labels add up to h, a task is finished once |h| >= threshold - n c. Those finished tasks
are in turn what the workers are judged on, so the two are solved together. See notebook 24.
"""

import math
from functools import partial

import numpy as np

from crowdlib._types import Floats
from crowdlib.theory.crowd import Crowd
from crowdlib.theory.message_sums import spread, sum_quantiles
from crowdlib.theory.walk_solvers import spend
from crowdlib.theory.worker_kinds import SIDES, WorkerKinds

_CELLS = 255  # each side of zero
_LEANS = 16  # each side of zero
_MEMBERS = 32  # of each kind of worker
_ROUNDS = 20


def uncertainty_accuracy(crowd: Crowd, labels_per_task: float, labels_per_worker: int) -> float:
    """Return the estimated accuracy, for a crowd that has a prior and a mean other than 1/2."""
    workers = WorkerKinds.of(crowd, labels_per_worker)
    shares = np.repeat(workers.shares, _MEMBERS, axis=1) / _MEMBERS
    shares *= np.array([[crowd.mean], [1 - crowd.mean]])
    leans = np.tile(np.linspace(-1, 1, 2 * _LEANS + 1), (2, 1, 1))
    # To begin with, every worker agrees with the others as the average one does.
    agreement = np.full(shares.shape[1], (2 * crowd.mean - 1) * (labels_per_worker - 1))
    accuracy = math.inf
    for _ in range(_ROUNDS):
        one_step = float(shares.sum(axis=0) @ np.abs(workers.weight(agreement))) + 1e-9
        walk = partial(_walk, workers, agreement, shares)
        outcome = spend(walk, labels_per_task, one_step * labels_per_task, math.inf, 0.02)[1]
        accuracy, before = float(outcome[1]), accuracy
        if abs(accuracy - before) < 1e-4:
            break
        laws = outcome[2:].reshape(2, -1).clip(1e-300)
        laws /= laws.sum(axis=1, keepdims=True)
        agreement = sum_quantiles(leans, laws, workers.counts, _MEMBERS).ravel()
    return min(accuracy, 1.0)


def _walk(workers: WorkerKinds, agreement: Floats, shares: Floats, threshold: float) -> Floats:
    """Return the expected labels, the accuracy, and how right and wrong labels end up agreeing.

    The last two are histograms of s m, for a label s on a task whose final lean is m.
    """
    s, lean = SIDES[:, None], math.tanh(threshold / 2)
    up, down = s * workers.weight(agreement + s * lean), s * workers.weight(agreement - s * lean)
    steps, echo = (up + down) / 2, float((shares * (up - down)).sum()) / 2
    width, length = (threshold + np.abs(steps).max()) / _CELLS, 4 * (_CELLS + 1)
    moves = [spread(steps[side] / width, shares[side], _CELLS) for side in (0, 1)]
    right, wrong = np.fft.rfft(moves, length)
    h = width * np.arange(-_CELLS, _CELLS + 1)

    # Row 0 is the chance of being unfinished at h. Row 1 weights that by the right labels so far.
    going = np.array([h == 0, 0 * h])
    ends: list[Floats] = []
    while going[0].sum() > 1e-6:
        chance, tally = np.fft.rfft(going, length)
        spectra = np.array([chance * (right + wrong), tally * (right + wrong) + chance * right])
        after = np.fft.irfft(spectra, length)[:, _CELLS : 3 * _CELLS + 1]
        edge = threshold - (len(ends) + 1) * echo
        inside = np.minimum(h + width / 2, edge) - np.maximum(h - width / 2, -edge)
        going = after * inside.clip(0) / width
        ends.append(after - going)
    chance, tally = np.transpose(ends, (1, 0, 2))
    n = np.arange(1, len(ends) + 1)[:, None]
    m = _LEANS * np.tanh((h + np.sign(h) * n * echo) / 2).ravel()
    totals = [(n * chance).sum(), 0.5 + (chance @ np.sign(h)).sum() / 2]
    agreeing = spread(m, tally.ravel(), _LEANS), spread(-m, (n * chance - tally).ravel(), _LEANS)
    return np.concatenate([totals, *agreeing])
