"""A pilot cut down to a size that can be simulated many times, and how much it can tell.

A sample of tasks leaves each worker fewer labels than they gave, so they would seem harder to get
to know than they are. Busy workers are therefore pooled with those who look like them on the other
tasks. Occasional workers cannot be, so fewer of them, with more work each, are simulated.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from crowdlib._types import Bools, Floats, Ints
from crowdlib.experiments.grading import thin
from crowdlib.labels.tally import gold_tasks, vote_counts
from crowdlib.labels.votes import Votes

MOST_TASKS, MOST_CLASSES = 1500, 10
_MOST_DEPTH, _MOST_LABELS, _MOST_CELLS = 30, 10_000, 50_000  # The last is labels times classes.
_BUSY, _LEAST_STAND_INS = 150, 60  # After so many labels a worker is well known.
_RUN = 10  # Tasks that share a worker are sampled this many at a time, to show how workers differ.
_SKILL_GROUPS, _HABIT_GROUPS, _PRIOR_LABELS = 12, 4, 5
_VAGUEST = 0.7


@dataclass(frozen=True, eq=False)
class Pilot:
    """What a forecast needs of a pilot.

    Attributes
    ----------
    votes, gold : The pilot, or a sample of it.
    tasks, gold_share : The number of tasks in the whole pilot, and the share that have gold.
    noise : The relative standard error of the crowd's skill.
    visible : The share of errors that still show after classes were folded together.
    stand_ins : How many workers to simulate in place of the sample's, or 0 to keep those.
    """

    votes: Votes
    gold: Bools
    tasks: int
    gold_share: float
    noise: float
    visible: float
    stand_ins: int


def condense(votes: Votes, gold: Bools, stream: np.random.Generator) -> Pilot:
    """Return the pilot, sampled if it is large, or refuse one that shows nothing of its crowd."""
    tasks, known, depths = votes.n_tasks, gold_tasks(gold), np.bincount(votes.task)
    if depths.max() == 1 and not len(known):
        raise ValueError(
            "No task has labels from two workers, and none has gold, so nothing shows how often "
            "workers are right. Have some tasks labelled three times, or give gold."
        )
    if np.ptp(votes.label) == 0:
        raise ValueError(
            "Every label is the same, so nothing shows that workers can tell classes apart. "
            "A pilot needs tasks of at least two classes."
        )
    votes, gold, visible = _fold(votes, gold)
    labels, stand_ins = min(_MOST_LABELS, _MOST_CELLS / votes.n_classes), 0
    size = int(min(MOST_TASKS, labels / np.minimum(depths, _MOST_DEPTH).mean()))
    if size < tasks:
        chosen = _choose(votes, known, size, stream)
        load = float(np.median(np.bincount(votes.worker)[votes.worker]))
        pool = (
            load >= _BUSY and size < tasks / 3 and votes.n_workers > _SKILL_GROUPS * _HABIT_GROUPS
        )
        votes, gold = _sample(votes, chosen, pool), gold[chosen]
        if load < _BUSY:
            stand_ins = max(round(min(len(votes), labels) / load), _LEAST_STAND_INS)
    if depths.max() > _MOST_DEPTH:
        votes = thin(votes, _MOST_DEPTH, stream)
    return Pilot(votes, gold, tasks, len(known) / tasks, _noise(votes, gold), visible, stand_ins)


def _fold(votes: Votes, gold: Bools) -> tuple[Votes, Bools, float]:
    """Deal the classes in use into at most `MOST_CLASSES` heaps, the commonest first.

    Also return the share of errors, if they fall at random, that land in another heap.
    """
    task, answer = np.nonzero(gold)
    uses = np.bincount(np.append(votes.label, answer), minlength=votes.n_classes)
    used = int(np.count_nonzero(uses))
    heaps = min(used, MOST_CLASSES)
    heap = np.argsort(np.argsort(-uses, kind="stable")) % heaps
    folded = np.zeros((len(gold), heaps), bool)
    folded[task, heap[answer]] = True
    votes = replace(votes, label=heap[votes.label], n_classes=heaps)
    return votes, folded, (1 - 1 / heaps) / (1 - 1 / used)


def _choose(votes: Votes, known: Ints, size: int, stream: np.random.Generator) -> Bools:
    """Choose `size` tasks at random, making sure of some with gold and some with several labels."""
    depths = np.bincount(votes.task)
    owner = np.minimum.reduceat(
        stream.random(votes.n_workers)[votes.worker], depths.cumsum() - depths
    )
    order = np.argsort(owner + stream.random(len(owner)) * 1e-9)
    keys = np.empty(len(order))
    keys[order] = stream.random(len(order) // _RUN + 1).repeat(_RUN)[: len(order)]
    keys[stream.permutation(known)[: size // 2]] = -1
    keys[stream.permutation(np.flatnonzero(depths > 1))[: size // 8]] = -1
    return np.asarray(keys < np.partition(keys, size)[size])


def _sample(votes: Votes, chosen: Bools, pool: bool) -> Votes:
    """Keep the chosen tasks, and `pool` the workers who look alike on the others."""
    kept = chosen[votes.task]
    worker = votes.worker[kept]
    if pool:
        rest = votes.take(np.flatnonzero(~kept))
        others = np.bincount(rest.task)[rest.task] - 1
        agreed = vote_counts(rest)[rest.task, rest.label] - 1
        usual = rest.label == np.bincount(rest.label).argmax()
        skill = _groups(_rates(rest, agreed, others)[worker], _SKILL_GROUPS)
        habit = _groups(_rates(rest, usual, np.ones(len(rest), int))[worker], _HABIT_GROUPS)
        worker = skill * _HABIT_GROUPS + habit
    workers, worker = np.unique(worker, return_inverse=True)
    task, sizes = (chosen.cumsum() - 1)[votes.task[kept]], (int(chosen.sum()), len(workers))
    return Votes(task, worker, votes.label[kept], *sizes, votes.n_classes)


def _rates(votes: Votes, hits: Ints | Bools, tries: Ints) -> Floats:
    """Return each worker's hits per try, shrunk toward the crowd's."""
    hit, tried = (np.bincount(votes.worker, column, votes.n_workers) for column in (hits, tries))
    mean = hit.sum() / max(tried.sum(), 1)
    return np.asarray((hit + _PRIOR_LABELS * mean) / (tried + _PRIOR_LABELS))


def _groups(values: Floats, count: int) -> Ints:
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)


def _noise(votes: Votes, gold: Bools) -> float:
    """Pool two measures: beyond chance, gold accuracy grows as skill, agreement as its square."""
    counts = vote_counts(votes)
    depths, known = counts.sum(axis=1), gold_tasks(gold)
    shares, paired = counts.sum(axis=0) / len(votes), depths > 1
    agreement = np.sum(counts * (counts - 1), axis=1)[paired] / (depths * (depths - 1))[paired]
    accuracy = np.sum(counts * gold, axis=1)[known] / depths[known]
    precision = 4 * _signal(agreement, shares @ shares) + _signal(accuracy, gold[known] @ shares)
    return 1 / math.sqrt(precision + _VAGUEST**-2)


def _signal(rates: Floats, chance: Floats | float) -> float:
    """Return the squared t-statistic of rates against chance, with a floor on their spread."""
    if not len(rates):
        return 0.0
    excess = rates - chance
    return float(excess.sum() ** 2 / (len(rates) * excess.var() + 1))
