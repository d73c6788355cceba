"""Simulated raters and box tickers, with known answers."""

import numpy as np
import pandas as pd
from scipy.special import expit

from crowdlib import _checks
from crowdlib._types import Seed
from crowdlib.experiments.datasets import Dataset
from crowdlib.experiments.simulated_labels import simulate_labels
from crowdlib.tables.ticks import join


def simulate_ratings(
    *, tasks: int = 500, workers: int = 25, labels_per_task: int = 3, top: int = 100, rng: Seed = 0
) -> Dataset:
    """Return whole ratings from 0 to `top`, by workers who differ in leniency, scale and noise."""
    stream, top = _checks.generator(rng), _checks.count("top", top, 2)
    table = _pairs(tasks, workers, labels_per_task, stream)
    truth = stream.beta(2, 2, tasks)
    leniency, scale, noise = stream.normal([0, 1, -2], [0.08, 0.15, 0.4], (workers, 3))[
        table["worker"]
    ].T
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
        return pd.Index([join(f"box {n}" for n in range(options) if x >> n & 1) for x in sets])[
            code
        ]

    table["label"] = joined(stream.random(chances.shape) < chances)
    answers = pd.DataFrame({"task": range(tasks), "label": joined(truth)})
    return Dataset("simulated ticks", table, answers, "Simulated")


def _pairs(tasks: int, workers: int, depth: int, rng: np.random.Generator) -> pd.DataFrame:
    crowd = np.ones(_checks.count("workers", workers))
    return simulate_labels(crowd, tasks=tasks, labels_per_task=depth, rng=rng).table
