"""Each worker's confusion matrix, shrunk toward the crowd's, with a label's own part left out.

Worker j is expected to confuse classes as the crowd does, C, tilted by a skill r and a habit b:

    usual[k, l] is proportional to C[k, l] * b[l] * (r if l == k else 1)

Their own counts n then pull each row away from that: (c * usual[k, l] + n[k, l]) / (c + n[k]).
Skill and habit are ratios of what was seen to what was expected, and are shrunk in the same way.
A label is always weighed by an estimate made without it, so it never vouches for itself.
"""

import math
from typing import NamedTuple

import numpy as np

from crowdlib._jit import kernel
from crowdlib._types import Floats, Ints
from crowdlib.labels.baseline import Baseline
from crowdlib.labels.shrinkage import Shrinkage
from crowdlib.labels.tally import Tally

SUREST = 0.999  # No worker is taken to be right, or wrong, more often than this.


class Profiles(NamedTuple):
    """What is known of the workers. The tables are worker by class."""

    crowd: Floats  # C, label by class.
    recall: Floats  # Its diagonal.
    crowd_odds: float  # The odds of a right answer under C.
    concentration: float  # c.
    given: Floats  # Labels counted, with the skill prior's.
    surplus: Floats  # Right answers beyond those expected.
    seen: Floats  # Tasks of each class.
    habit: Floats  # b.
    habit_step: Floats  # What one label adds to b.
    scale: Floats  # The sum over l of C[k, l] * b[l].
    hits: Floats  # n[k, k].


def profile(
    tally: Tally, counts: Floats, baseline: Baseline, prior: Floats, shrinkage: Shrinkage
) -> Profiles:
    """Summarise `counts`, answer by class. `prior` is each worker's expected accuracy."""
    crowd, mean = baseline.confusion, baseline.accuracy
    seen, cells = tally.by_worker(counts), (tally.worker, tally.label)
    said, hits = np.zeros_like(seen), np.zeros_like(seen)
    said[cells] = np.einsum("ak->a", counts)
    hits[cells] = counts[np.arange(len(counts)), tally.label]
    n = np.einsum("jk->j", seen)
    given, surplus = n + shrinkage.skill, np.einsum("jk->j", hits) - n * prior
    recall = np.diag(crowd).copy()
    boost = (odds(prior + surplus / given) / odds(mean) - 1)[:, None] * recall
    scaled = seen / (1 + boost)
    others = (np.maximum(n - 1, 0) / np.maximum(n, 1))[:, None]
    step = 1 / ((scaled @ crowd + scaled * boost) * others + shrinkage.habit)
    habit = (said + shrinkage.habit) * step
    concentration = shrinkage.row * (len(crowd) - 1)
    tables = given, surplus, seen, habit, step, habit @ crowd.T, hits
    return Profiles(crowd.T.copy(), recall, float(odds(mean)), float(concentration), *tables)


def odds(p: Floats | float) -> Floats:
    """Return the odds of an accuracy, kept away from zero and infinity."""
    p = np.clip(p, 1 - SUREST, SUREST)
    return np.asarray(p / (1 - p))


def weigh_answers(tally: Tally, profiles: Profiles, counts: Floats, prior: Floats) -> None:
    """Turn `counts` into log P(answer | class), in place, leaving out an average label of each.

    That is one row per answer and not one per label, so sweeps are quick.
    """
    _weigh_answers(tally.worker, tally.label, prior, profiles, counts)
    np.log(counts, out=counts)


def weigh_tasks(
    tally: Tally,
    profiles: Profiles,
    counts: Floats,
    prior: Floats,
    prevalence: Floats,
    belief: Floats,
) -> Floats:
    """Turn `belief` into log P(labels | class), in place, leaving each label out exactly.

    `prior` is each vote's expected accuracy. Returns three rows of sums over each task's labels:

    0. The workers' squared skills. Skill is mean recall, scaled so that chance is 0 and perfect 1.
    1. Over pairs of labels, the product of their residuals: skill * (right - chance of right).
       Its expectation is zero if workers err independently.
    2. What that would be if they always erred together.
    """
    votes, sums = tally.votes, np.zeros((3, len(belief)))
    columns = votes.worker, votes.label, tally.answer, prior
    _weigh_tasks(tally.starts, *columns, profiles, counts, prevalence, belief, sums)
    return sums


@kernel
def _tilt(prior: float, surplus: float, given: float, crowd_odds: float) -> float:
    accuracy = prior + surplus / given
    accuracy = SUREST if accuracy > SUREST else 1 - SUREST if accuracy < 1 - SUREST else accuracy
    return accuracy / ((1 - accuracy) * crowd_odds)


@kernel
def _weigh_answers(worker: Ints, label: Ints, prior: Floats, p: Profiles, table: Floats) -> None:
    n_classes, c = table.shape[1], p.concentration
    for row in range(len(table)):
        j, said, total = np.uint64(worker[row]), np.uint64(label[row]), 0.0
        for k in range(n_classes):
            total += table[row, k]
        share = 1 / total if total > 1 else 1.0
        surplus = p.surplus[j] - share * (table[row, said] - total * prior[j])
        tilt = _tilt(prior[j], surplus, p.given[j] - share * total, p.crowd_odds)
        step = share * total * p.habit_step[j, said]
        habit = p.habit[j, said] - step
        for k in range(n_classes):
            own, hit = share * table[row, k], k == label[row]
            scale = p.scale[j, k] - p.crowd[said, k] * step
            scale += (tilt - 1) * p.recall[k] * (habit if hit else p.habit[j, k])
            usual = p.crowd[said, k] * habit * (tilt if hit else 1.0)
            table[row, k] = (c * usual + scale * (table[row, k] - own)) / (
                scale * (c + p.seen[j, k] - own)
            )


@kernel
def _weigh_tasks(
    starts: Ints,
    worker: Ints,
    label: Ints,
    answer: Ints,
    prior: Floats,
    p: Profiles,
    counts: Floats,
    prevalence: Floats,
    belief: Floats,
    sums: Floats,
) -> None:
    n_classes, c = belief.shape[1], p.concentration
    work = np.empty((7, n_classes))
    chance, evidence, right, residual, residual2, spread, spread2 = 0, 1, 2, 3, 4, 5, 6
    for task in range(len(belief)):
        for k in range(n_classes):
            work[chance, k], work[evidence, k] = 1.0, 0.0
            work[residual, k] = work[residual2, k] = work[spread, k] = work[spread2, k] = 0.0
        for n in range(starts[task], starts[task + 1]):
            j, said, row = np.uint64(worker[n]), np.uint64(label[n]), np.uint64(answer[n])
            surplus = p.surplus[j] - belief[task, said] + prior[n]
            tilt = _tilt(prior[n], surplus, p.given[j] - 1, p.crowd_odds)
            step, skill = p.habit_step[j, said], -1.0
            habit = p.habit[j, said] - step
            for k in range(n_classes):
                own, hit = belief[task, k], k == label[n]
                diagonal = p.recall[k] * (habit if hit else p.habit[j, k])
                scale = p.scale[j, k] - p.crowd[said, k] * step + (tilt - 1) * diagonal
                usual = p.crowd[said, k] * habit * (tilt if hit else 1.0)
                unit = 1 / (scale * (c + p.seen[j, k] - own))
                work[chance, k] *= (c * usual + scale * (counts[row, k] - own)) * unit
                hits = p.hits[j, k] - own if hit else p.hits[j, k]
                work[right, k] = (c * tilt * diagonal + scale * hits) * unit
                skill += work[right, k]
                if work[chance, k] < 1e-200:  # One logarithm per task, unless that would underflow.
                    work[evidence, k] += math.log(work[chance, k])
                    work[chance, k] = 1.0
            skill /= n_classes - 1
            sums[0, task] += skill * skill
            for k in range(n_classes):
                miss = skill * ((1.0 if k == label[n] else 0.0) - work[right, k])
                variance = abs(skill * skill * work[right, k] * (1 - work[right, k]))
                work[residual, k] += miss
                work[residual2, k] += miss * miss
                work[spread, k] += math.sqrt(variance)
                work[spread2, k] += variance
        top, total = -math.inf, 0.0
        for k in range(n_classes):
            belief[task, k] = work[evidence, k] + math.log(work[chance, k])
            top = belief[task, k] if belief[task, k] > top else top
        for k in range(n_classes):
            weight = prevalence[k] * math.exp(belief[task, k] - top)
            total += weight
            sums[1, task] += weight * (work[residual, k] * work[residual, k] - work[residual2, k])
            sums[2, task] += weight * (work[spread, k] * work[spread, k] - work[spread2, k])
        sums[1, task] /= total
        sums[2, task] /= total
