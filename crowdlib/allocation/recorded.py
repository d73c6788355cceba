"""Replaying a policy on recorded labels: it names a task, and one of that task's is revealed."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Ints, Seed
from crowdlib.allocation.online import rank
from crowdlib.allocation.policies import AllocationPolicy, resolve
from crowdlib.allocation.simulation import TOLERANCE
from crowdlib.labels.one_coin import PRIOR, check_prior, mean_field, share_right
from crowdlib.labels.votes import Votes
from crowdlib.replication import replicate


def replay(
    table: pd.DataFrame,
    truth: pd.DataFrame,
    policy: str | AllocationPolicy = "uniform",
    *,
    labels_per_task: Sequence[float],
    batch: float = 0.05,
    prior: tuple[float, float] = PRIOR,
    runs: int = 100,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Return `accuracy` for each `run` and each `labels_per_task` bought from a recorded set.

    Each run shuffles every task's recorded labels. In each round the policy picks the tasks of
    lowest priority that have labels left, and gets one more for each; a mean-field sweep follows.
    At each budget, mean-field inference from scratch gives the answers. A tie of k counts 1/k.

    Parameters
    ----------
    table : task, worker, label. If a worker repeats a task, the first answer is kept.
    truth : task, label; for some or all tasks. It serves only to score the answers.
    policy : "uniform", "uncertainty" or an `AllocationPolicy`. The next worker is not known
        beforehand, so a policy that asks is shown the prior's mean worker.
    labels_per_task : The budgets to score, at most the recorded mean.
    batch : The share of the tasks bought in a round. 0 buys one label at a time.
    prior : Alpha and beta of the Beta prior on a worker's accuracy.

    Examples
    --------
    >>> import crowdlib as cl
    >>> data = cl.simulate_dataset(cl.Crowd.homogeneous(1.0))
    >>> replay(data.table, data.truth, "uncertainty", labels_per_task=[0.5, 1], runs=1)
       run  labels_per_task  accuracy
    0    0              0.5      0.75
    1    0              1.0      1.00
    """
    votes, scored, answers = _encode(table, truth)
    budgets = sorted(
        {
            _checks.number("labels_per_task", budget, 0, len(votes) / votes.n_tasks)
            for budget in np.ravel(labels_per_task).tolist()
        }
    )
    if not budgets:
        raise ValueError("labels_per_task must list at least one budget")
    size = max(1, round(_checks.probability("batch", batch) * votes.n_tasks))
    totals = [round(budget * votes.n_tasks) for budget in budgets]
    run = partial(_run, votes, scored, answers, resolve(policy), totals, size, check_prior(prior))
    accuracy = replicate(run, runs, rng, title="replay")
    rows = pd.MultiIndex.from_product([range(len(accuracy)), budgets])
    return rows.to_frame(False, ["run", "labels_per_task"]).assign(accuracy=np.ravel(accuracy))


def _encode(table: pd.DataFrame, truth: pd.DataFrame) -> tuple[Votes, Ints, Ints]:
    """Return the votes in order of task and worker, the tasks with a known answer, and those."""
    table = _columns("table", table, ["task", "worker", "label"])
    table = table.drop_duplicates(["task", "worker"])
    truth = _columns("truth", truth, ["task", "label"]).drop_duplicates()
    if truth.task.duplicated().any():
        raise ValueError(f"truth gives task {truth.task[truth.task.duplicated()].iloc[0]} twice")
    task, tasks = pd.factorize(table.task, sort=True)
    worker, workers = pd.factorize(table.worker, sort=True)
    label, classes = pd.factorize(table.label, sort=True)
    scored = tasks.get_indexer(pd.Index(truth.task))
    truth, scored = truth[scored >= 0], scored[scored >= 0]
    if truth.empty:
        raise ValueError("truth and table share no task; is one text and the other numbers?")
    answers = classes.get_indexer(pd.Index(truth.label))
    if (answers < 0).any():
        unknown = truth.label[answers < 0].tolist()[0]
        raise ValueError(f"truth has the label {unknown!r}, which no worker ever gave")
    votes = Votes(task, worker, label, len(tasks), len(workers), max(2, len(classes)))
    return votes.take(np.lexsort((worker, task))), scored, answers


def _columns(name: str, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns):
        raise ValueError(f"{name} must be a table with the columns {', '.join(columns)}")
    for column in columns:
        if table[column].isna().any():
            raise ValueError(f"{name} has a row with no {column}")
    return table[columns]


def _run(
    votes: Votes,
    scored: Ints,
    answers: Ints,
    policy: AllocationPolicy,
    totals: list[int],
    size: int,
    prior: tuple[float, float],
    rng: np.random.Generator,
) -> list[float]:
    recorded = np.bincount(votes.task)
    first = recorded.cumsum() - recorded
    shuffled = np.argsort(votes.task + rng.random(len(votes)) / 2)
    counts, odds = np.zeros(votes.n_tasks, dtype=np.int64), np.ones(votes.n_tasks)
    bought = np.empty(0, dtype=np.int64)
    accuracies, accuracy = None, []
    for total in totals:
        while len(bought) < total:
            if policy.inference:
                fit = mean_field(votes.take(bought), prior, start=accuracies, max_iterations=1)
                accuracies, odds = fit.accuracies, _odds(fit.probabilities)
            ties = rng.random(votes.n_tasks)
            keys = rank(policy, counts, odds, math.log(prior[0] / prior[1]), ties)
            left = np.flatnonzero(counts < recorded)
            chosen = left[np.argsort(keys[left])[: min(size, total - len(bought))]]
            bought = np.concatenate([bought, shuffled[first[chosen] + counts[chosen]]])
            counts[chosen] += 1
        final = mean_field(votes.take(np.sort(bought)), prior, tolerance=TOLERANCE)
        accuracy.append(share_right(final.probabilities[scored], answers))
    return accuracy


def _odds(probabilities: Floats) -> Floats:
    """Return the odds of each task's likeliest class against all the others."""
    best = np.ascontiguousarray(probabilities.T).max(axis=0)
    return np.asarray(best / np.maximum(1 - best, 1e-17))
