"""Simulated crowds with known answers, which give classes, ratings or ticks."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from crowdlib import _checks
from crowdlib._types import Seed
from crowdlib.experiments.datasets import Dataset
from crowdlib.tables.ticks import join

MAX_LABELS = 100_000_000


def simulate_labels(
    accuracies: ArrayLike,
    *,
    tasks: int = 1000,
    labels_per_task: int = 5,
    classes: int = 2,
    hard: float = 0.0,
    rng: Seed = 0,
    name: str = "simulated",
) -> Dataset:
    """Return simulated labels and their truth. Tasks, workers and classes are numbered from 0.

    Parameters
    ----------
    accuracies : Each worker's chance of a right answer, or a table of worker by true class.
        Errors fall evenly on the other classes.
    tasks, labels_per_task, classes : The sizes. No worker meets a task twice.
    hard : The share of tasks that have a decoy: a wrong class, which each worker takes for the
        truth with a chance that the task draws from Beta(2, 3). Errors on
        such a task are correlated, and on some the whole crowd is wrong.

    Examples
    --------
    >>> import crowdlib as cl
    >>> cl.simulate_labels([0.9, 0.8, 0.7, 0.5], tasks=100, labels_per_task=3)
    Dataset(simulated: 300 labels, 100 tasks, 4 workers, 2 classes)
    """
    classes, stream = _checks.count("classes", classes, 2), _checks.generator(rng)
    skill = np.asarray(accuracies, float)
    shaped = skill.ndim and skill.shape[1:] in ((), (classes,))
    if not shaped or not skill.size or not np.all((skill >= 0) & (skill <= 1)):
        raise ValueError("accuracies must be numbers from 0 to 1, by worker or by worker and class")
    skill = np.broadcast_to(skill.reshape(len(skill), -1), (len(skill), classes))
    depth = _checks.count("labels_per_task", labels_per_task, high=len(skill))
    tasks = _checks.count("tasks", tasks, high=MAX_LABELS // depth)
    shape = tasks, depth

    # Distinct workers: a random start, then random gaps that add up to less than one round.
    gaps = np.sort(stream.integers(len(skill) - depth + 1, size=shape), axis=1) + np.arange(depth)
    worker = (gaps + stream.integers(len(skill), size=(tasks, 1))) % len(skill)
    truth = stream.integers(classes, size=(tasks, 1))
    decoy = (truth + stream.integers(1, classes, size=(tasks, 1))) % classes
    is_hard = stream.random((tasks, 1)) < _checks.probability("hard", hard)
    seen = np.where(stream.random(shape) < is_hard * stream.beta(2, 3, (tasks, 1)), decoy, truth)
    slips = (stream.random(shape) >= skill[worker, seen]) * stream.integers(1, classes, size=shape)
    columns = np.arange(tasks).repeat(depth), worker.ravel(), ((seen + slips) % classes).ravel()
    table = pd.DataFrame(dict(zip(["task", "worker", "label"], columns, strict=True)))
    answers = pd.DataFrame({"task": np.arange(tasks), "label": truth.ravel()})
    return Dataset(name, table, answers, "Simulated")


def simulate_ratings(
    *, tasks: int = 500, workers: int = 25, labels_per_task: int = 3, top: int = 100, rng: Seed = 0
) -> Dataset:
    """Return whole ratings from 0 to `top`, by workers who differ in leniency, scale and noise."""
    stream, top = _checks.generator(rng), _checks.count("top", top, 2)
    table = _pairs(tasks, workers, labels_per_task, stream)
    truth = stream.beta(2, 2, tasks)
    traits = stream.normal([0, 1, -2], [0.08, 0.15, 0.4], (workers, 3))
    leniency, scale, noise = traits[table["worker"]].T
    seen = stream.normal(0.5 + leniency + scale * (truth[table["task"]] - 0.5), np.exp(noise))
    table["label"] = (top * seen.clip(0, 1)).round().astype(int)
    answers = pd.DataFrame({"task": range(tasks), "label": top * truth})
    return Dataset("simulated ratings", table, answers, "Simulated")


def simulate_ticks(
    *,
    tasks: int = 500,
    workers: int = 25,
    labels_per_task: int = 3,
    options: int = 6,
    rng: Seed = 0,
) -> Dataset:
    """Return ticks of common and rare options, by workers who differ in skill and in habit."""
    stream, options = _checks.generator(rng), _checks.count("options", options, 2, 60)
    table = _pairs(tasks, workers, labels_per_task, stream)
    truth = stream.random((tasks, options)) < 0.5 / np.arange(1, options + 1)
    skill, habit = stream.normal([2, -0.8], [0.6, 0.6], (workers, 2))[table["worker"]].T[:, :, None]
    chances = expit(habit + np.where(truth[table["task"]], skill, -skill))

    def joined(ticks: "np.ndarray") -> "pd.Index[str]":
        code, sets = pd.factorize(ticks @ (1 << np.arange(options)))
        labels = [join(f"box {n}" for n in range(options) if each >> n & 1) for each in sets]
        return pd.Index(labels)[code]

    table["label"] = joined(stream.random(chances.shape) < chances)
    answers = pd.DataFrame({"task": range(tasks), "label": joined(truth)})
    return Dataset("simulated ticks", table, answers, "Simulated")


def _pairs(tasks: int, workers: int, depth: int, rng: np.random.Generator) -> pd.DataFrame:
    crowd = np.ones(_checks.count("workers", workers))
    return simulate_labels(crowd, tasks=tasks, labels_per_task=depth, rng=rng).table
