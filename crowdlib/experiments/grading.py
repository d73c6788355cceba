"""How right, and how honest, is each method where the answers are known?"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Ints, Seed
from crowdlib.experiments.datasets import Dataset
from crowdlib.labels.coding.coded import Coded
from crowdlib.labels.coding.encode import code_labels
from crowdlib.labels.methods import METHODS, estimate
from crowdlib.labels.scoring import TIE, share_right
from crowdlib.labels.tally import row_maxima
from crowdlib.labels.votes import Votes
from crowdlib.tables.ids import positions

SURE = 0.99
_FLOOR = 1e-15  # The log loss of an answer that was given no chance at all.


def grade(probabilities: Floats, truth: Ints) -> pd.DataFrame:
    """Return a row per task: `confidence`, `right` (a tie of k counts 1/k) and `log_loss`.

    A truth of -1 is a class that has no column.

    Examples
    --------
    >>> grade(np.array([[0.2, 0.8], [0.5, 0.5]]), np.array([1, 0])).round(2)
       confidence  right  log_loss
    0         0.8    1.0      0.22
    1         0.5    0.5      0.69
    """
    top, rows = row_maxima(probabilities), np.arange(len(truth))
    known = truth >= 0
    return pd.DataFrame(
        {
            "confidence": top[:, 0],
            "right": share_right(probabilities, truth),
            "log_loss": -np.log(np.maximum(known * probabilities[rows, truth], _FLOOR)),
        }
    )


def grade_methods(
    datasets: Iterable[Dataset],
    methods: Sequence[str] = METHODS,
    *,
    labels_per_task: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Aggregate each set by each method, with no gold, and grade the tasks that have a truth.

    Returns set, method, confidence, right, log_loss. `labels_per_task` keeps a random sample of
    at most that many labels on each task, the same for every method.

    Examples
    --------
    >>> import crowdlib as cl
    >>> grades = cl.grade_methods([cl.simulate_labels([0.95, 0.9, 0.6, 0.5, 0.5])])
    >>> accuracy = grades.groupby("method")["right"].mean()
    >>> bool(accuracy["crowdlib"] > accuracy["majority"])
    True
    """
    stream, tables = _checks.generator(rng), []
    for data in datasets:
        coded = code_labels(data.table)
        votes, (tasks, truth) = coded.votes, coded_truth(coded, data.truth)
        if labels_per_task is not None:
            votes = thin(votes, _checks.count("labels_per_task", labels_per_task), stream)
        for method in methods:
            grades = grade(estimate(votes, coded.gold, method).probabilities[tasks], truth)
            tables.append(grades.assign(set=data.name, method=method))
    columns = ["set", "method", "confidence", "right", "log_loss"]
    return pd.concat(tables, ignore_index=True)[columns]


def score_grades(grades: pd.DataFrame, by: Sequence[str] = ("set", "method")) -> pd.DataFrame:
    """Summarise the result of `grade_methods`, a row per group.

    The columns are `accuracy`, `log_loss`, `calibration_error` (the mean gap between confidence
    and accuracy in ten bins), `sure` (answers given 99% or more) and `sure_wrong`.

    Examples
    --------
    >>> import crowdlib as cl
    >>> grades = cl.grade_methods([cl.simulate_labels([1.0] * 5, tasks=20)], ["majority"])
    >>> cl.score_grades(grades)[["method", "accuracy", "sure", "sure_wrong"]]
         method  accuracy  sure  sure_wrong
    0  majority       1.0    20         0.0
    """
    rows = []
    for names, group in grades.groupby(list(by), sort=False):
        confidence, right = group["confidence"].to_numpy(), group["right"].to_numpy()
        error, sure = calibration_error(confidence, right), confidence >= SURE
        scores = right.mean(), group["log_loss"].mean(), error, sure.sum(), (1 - right[sure]).sum()
        rows.append((*names, *scores))
    columns = ["accuracy", "log_loss", "calibration_error", "sure", "sure_wrong"]
    return pd.DataFrame(rows, columns=[*by, *columns])


def reliability(grades: pd.DataFrame) -> pd.DataFrame:
    """Return method, bin, confidence, accuracy, share: a calibration curve in ten bins.

    Each set has the same weight, and `share` is the weight in the bin.

    Examples
    --------
    >>> import crowdlib as cl
    >>> grades = cl.grade_methods([cl.simulate_labels([1.0] * 5, tasks=20)], ["majority"])
    >>> cl.reliability(grades)
         method  bin  confidence  accuracy  share
    0  majority    9         1.0       1.0    1.0
    """
    sizes = grades.groupby(["set", "method"])["right"].transform("size")
    share = 1 / (sizes * grades["set"].nunique())
    weighted = grades[["confidence", "right"]].mul(share, axis=0).assign(share=share)
    bins = pd.Series(_bins(grades["confidence"].to_numpy()), grades.index, name="bin")
    sums = weighted.groupby([grades["method"], bins]).sum()
    sums[["confidence", "right"]] = sums[["confidence", "right"]].div(sums["share"], axis=0)
    return sums.rename(columns={"right": "accuracy"}).reset_index()


def calibration_error(confidence: Floats, right: Floats) -> float:
    """Return the mean gap between confidence and accuracy, in ten bins of equal width."""
    return float(np.abs(np.bincount(_bins(confidence), right - confidence)).sum() / len(right))


def coded_truth(coded: Coded, truth: pd.DataFrame) -> tuple[Ints, Ints]:
    """Return the codes of the labelled tasks that have a truth, and of their classes."""
    tasks = positions(truth["task"], coded.tasks)
    return tasks[tasks >= 0], positions(truth["label"], coded.classes)[tasks >= 0]


def thin(votes: Votes, most: int, stream: np.random.Generator) -> Votes:
    """Keep a random `most` of each task's votes."""
    order = np.lexsort((stream.random(len(votes)), votes.task))
    task = votes.task[order]
    return votes.take(order[np.arange(len(task)) - np.searchsorted(task, task) < most])


def _bins(confidence: Floats) -> Ints:
    return np.minimum(confidence * 10 + TIE, 9).astype(np.int64)
