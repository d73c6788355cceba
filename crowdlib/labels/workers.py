"""How reliable is each worker, given the probabilities of the answers?"""

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Floats
from crowdlib.labels.tally import add_rows, vote_counts
from crowdlib.labels.votes import Votes

Z90 = 1.645  # Normal quantiles: a central 90% interval, and a one-sided test at 1%.
_Z99 = 2.326
_USEFUL = 0.4  # A random worker's skill is surely below this.
_LEAST_VARIANCE = 0.1  # Louis's formula is quadratic, and overstates doubt near accuracy 0 or 1.
_MOSTLY = 0.9  # A one-sided worker has no skill, or gives one answer this often.
FLAGS = ("one-sided", "inverted", "random", "none")


def describe_workers(votes: Votes, probabilities: Floats, is_gold: Bools) -> pd.DataFrame:
    """Return a row per worker: labels, accuracy, low, high and flag."""
    table, checked = accuracy_table(votes, probabilities[votes.task, votes.label], is_gold)
    return table.assign(flag=_flags(votes, probabilities, table["accuracy"].to_numpy(), checked))


def accuracy_table(votes: Votes, right: Floats, is_gold: Bools) -> tuple[pd.DataFrame, Floats]:
    """Return each worker's accuracy from each vote's chance of being `right`, and its sample size.

    Accuracy is the mean probability of the worker's answers. The 90% interval is Wilson's, on
    the labels that are left once doubt about the answers is taken off (Louis's missing
    information), so a worker whom nobody checks has a wide one.
    """

    def total(values: Floats | Bools) -> Floats:
        return np.bincount(votes.worker, values, votes.n_workers).astype(float)

    given = np.bincount(votes.worker, minlength=votes.n_workers)
    accuracy = total(right) / np.maximum(given, 1)
    compared = ((np.bincount(votes.task, minlength=votes.n_tasks) > 1) & ~is_gold)[votes.task]
    variance = np.maximum(accuracy * (1 - accuracy), _LEAST_VARIANCE)
    doubted = total(right * (1 - right) * compared) / variance
    checked = total(is_gold[votes.task]) + np.maximum(total(compared) - doubted, 0)
    low, high = _wilson(accuracy, checked, Z90)
    return pd.DataFrame({"labels": given, "accuracy": accuracy, "low": low, "high": high}), checked


def skill_flags(skill: Floats, error: Floats) -> list[str]:
    """Flag workers by the slope of their labels on the truth, and its standard error."""
    highest = skill + _Z99 * error
    useless = (highest < _USEFUL) & (skill < _USEFUL / 2)
    return list(np.select([highest < 0, useless], FLAGS[1:3], FLAGS[3]).tolist())


def distance_agreement(votes: Votes, points: Floats) -> tuple[float, float]:
    """Return `agreement`, where labels differ by the squared distance between their `points`."""
    sizes = np.bincount(votes.task, minlength=votes.n_tasks)
    paired, others = (sizes > 1)[votes.task], np.maximum(sizes - 1, 1)
    if not (total := paired.sum()):
        return np.nan, np.nan
    distinct = np.unique(points, axis=0, return_inverse=True)[1] if points.shape[1] > 1 else None
    label = votes.label if distinct is None else distinct[votes.label]
    cells, same = np.unique(votes.task * votes.n_classes + label, return_counts=True)
    observed = np.sum(same * (same - 1) / others[cells // votes.n_classes]) / total
    points = points - np.bincount(votes.label, paired, len(points)) @ points / total
    sums = add_rows(votes.label, votes.task, points, votes.n_tasks)
    squares = np.bincount(votes.task, np.sum(points**2, axis=1)[votes.label] * paired, len(sizes))
    within = (sizes > 1) @ ((sizes * squares - np.einsum("tk,tk->t", sums, sums)) / others)
    overall = squares.sum() * total / (total - 1)
    return float(observed), float(1 - within / overall) if overall > 1e-12 else np.nan


def agreement(votes: Votes) -> tuple[float, float]:
    """Return the chance that two labels of a task agree, and Krippendorff's alpha.

    Both are NaN if no task has two labels, and alpha is if all labels are the same.
    """
    counts = vote_counts(votes)
    sizes = np.bincount(votes.task, minlength=votes.n_tasks)
    paired = sizes > 1
    if not paired.any():
        return np.nan, np.nan
    same = np.einsum("tk,tk->t", counts, counts) - sizes
    total = sizes[paired].sum()
    observed = (same[paired] / (sizes[paired] - 1)).sum() / total
    by_class = np.bincount(votes.label, paired[votes.task])
    chance = (by_class * (by_class - 1)).sum() / (total * (total - 1.0))
    return float(observed), float((observed - chance) / (1 - chance)) if chance < 1 else np.nan


def _wilson(share: Floats, n: Floats, z: float) -> tuple[Floats, Floats]:
    centre = (n * share + z * z / 2) / (n + z * z)
    half = z * np.sqrt(np.maximum(n * share * (1 - share), 0) + z * z / 4) / (n + z * z)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


def _flags(votes: Votes, probabilities: Floats, accuracy: Floats, checked: Floats) -> list[str]:
    """Compare each worker with one who gives the same answers without looking at the tasks.

    Skill is the slope of their labels on the truth: 0 for such a worker, and 1 for a perfect one.
    Unlike accuracy, it does not depend on how rare a class is, though its error does.
    """
    shape = votes.n_workers, votes.n_classes
    said = np.bincount(votes.worker * shape[1] + votes.label, minlength=shape[0] * shape[1])
    given = np.maximum(said.reshape(shape).sum(axis=1, keepdims=True), 1)
    habit = said.reshape(shape) / given
    truth = add_rows(votes.task, votes.worker, probabilities, shape[0]) / given
    variety, room = (1 - np.einsum("jk,jk->j", x, x) + 1e-9 for x in (habit, truth))
    skill = (accuracy - np.einsum("jk,jk->j", habit, truth)) / room
    error = np.sqrt(np.maximum(variety / room, 1) / ((shape[1] - 1) * checked + 1e-9))
    highest = skill + _Z99 * error
    favourite = np.arange(shape[0]), habit.argmax(axis=1)
    surely = _wilson(habit[favourite], given[:, 0].astype(float), _Z99)[0]
    useless = (highest < _USEFUL) & (skill < _USEFUL / 2)
    one_sided = (surely > (1 + truth[favourite]) / 2) & (useless | (habit[favourite] >= _MOSTLY))
    flags = np.select([one_sided, highest < 0, useless], FLAGS[:3], FLAGS[3])
    return list(flags.tolist())
