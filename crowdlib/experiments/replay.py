"""Replaying a policy on recorded labels: it names a task, and one of that task's is revealed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Bools, Floats, Ints, Seed
from crowdlib.allocation.online import rank
from crowdlib.allocation.open_tasks import OpenQuestion, even_weights, valuation
from crowdlib.allocation.orders import Staff, buy
from crowdlib.allocation.policies import POLICIES, AllocationPolicy, resolve
from crowdlib.allocation.staff import track_record
from crowdlib.experiments.grading import calibration_error
from crowdlib.labels.coding.encode import code_labels
from crowdlib.labels.crowd_model import fit_crowd
from crowdlib.labels.methods import METHODS, estimate
from crowdlib.labels.one_coin import PRIOR, mean_field
from crowdlib.labels.scoring import answer_shares
from crowdlib.labels.votes import Votes
from crowdlib.replication import replicate
from crowdlib.tables.known import Known

MAX_PAIRS = 20_000_000  # Tasks times workers, when the policy chooses both.
SCORES = ["spent", "accuracy", "confidence", "calibration_error"]


@dataclass(frozen=True, eq=False)
class _Recording:
    votes: Votes  # In order of task and worker.
    truth: Bools
    audit: Bools
    policy: AllocationPolicy
    size: int
    method: str
    choose_workers: bool


def replay(
    table: pd.DataFrame,
    truth: Known,
    policy: str | AllocationPolicy = "uniform",
    *,
    labels_per_task: Sequence[float],
    batch: float = 0.25,
    method: str = "crowdlib",
    choose_workers: bool = False,
    audit: "Known | None" = None,
    runs: int = 100,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Return how well a policy does on recorded labels, a row per `run` and `labels_per_task`.

    In each round the policy picks a batch of tasks that have labels left, and a random one of each
    task's is revealed. The other columns are the labels per task really `spent`; the `accuracy`,
    in which a tie of k counts 1/k; the mean `confidence`; and its `calibration_error` over 10 bins.

    Parameters
    ----------
    table : task, worker, label.
    truth : task, label; for some or all tasks. It serves only to score the answers.
    policy : "adaptive" is `next_batch`. "uniform", "uncertainty" or an `AllocationPolicy` buys one
        label for each task of lowest priority, after a mean-field sweep with the paper's prior.
    labels_per_task : The budgets to score, at most the recorded mean.
    batch : The labels bought in a round, as a share of the tasks. 0 buys one at a time.
    method : What gives the answers at each budget, as in `aggregate`.
    choose_workers : Let "adaptive" name the worker too, of those recorded on the task.
    audit : Known answers that correct the default method's answers. Their tasks are not scored.

    Examples
    --------
    >>> import crowdlib as cl
    >>> data = cl.simulate_labels([1.0] * 5, tasks=200)
    >>> options = {"labels_per_task": [0.5, 1], "method": "majority", "runs": 1}
    >>> cl.replay(data.table, data.truth, **options).accuracy.tolist()
    [0.75, 1.0]
    """
    coded = code_labels(table, truth, audit=audit)
    votes, policy = coded.votes, resolve(policy)
    if not (scored := coded.gold & ~coded.is_audit[:, None]).any():
        raise ValueError("truth and table share no task, apart from any audit")
    if policy is not POLICIES["adaptive"]:
        if choose_workers:
            raise ValueError('choose_workers needs the policy "adaptive"')
        if policy.inference == "belief-propagation":
            raise ValueError("A replay cannot use belief propagation, which needs a known crowd")
    if choose_workers:
        _checks.count("tasks times workers", votes.n_tasks * votes.n_workers, high=MAX_PAIRS)
    depth, listed = len(votes) / votes.n_tasks, np.ravel(labels_per_task).tolist()
    budgets = sorted({_checks.number("labels_per_task", n, 0, depth, above=True) for n in listed})
    if not budgets:
        raise ValueError("labels_per_task must list at least one budget")
    size = max(1, round(_checks.probability("batch", batch) * votes.n_tasks))
    method = _checks.choice("method", method, METHODS)
    setup = _Recording(votes, scored, coded.audit, policy, size, method, choose_workers)
    run = partial(_run, setup, [round(budget * votes.n_tasks) for budget in budgets])
    scores = np.array(replicate(run, runs, rng, title="replay"))
    rows = pd.MultiIndex.from_product(
        [range(len(scores)), budgets], names=["run", "labels_per_task"]
    )
    return pd.DataFrame(scores.reshape(len(rows), -1), rows, SCORES).reset_index()


def _run(setup: _Recording, totals: list[int], rng: np.random.Generator) -> list[list[float]]:
    votes = setup.votes
    shuffled = np.argsort(votes.task + rng.random(len(votes)) / 2)
    recorded = np.bincount(votes.task)
    first, bought = recorded.cumsum() - recorded, np.zeros(len(votes), bool)
    accuracies, scores = np.full(votes.n_workers, PRIOR[0] / sum(PRIOR)), []
    for total in totals:
        while size := min(setup.size, total - int(bought.sum())):
            counts = np.bincount(votes.task[bought], minlength=votes.n_tasks)
            if setup.policy is POLICIES["adaptive"]:
                task, worker = _next_batch(setup, bought, recorded - counts, size, rng)
            else:
                keys = _priorities(setup, bought, counts, accuracies, rng)
                left = np.flatnonzero(counts < recorded)
                task = left[np.argsort(keys[left])[:size]]
            if not len(task):
                break
            if setup.choose_workers:
                pairs = votes.task * votes.n_workers + votes.worker
                bought[np.searchsorted(pairs, task * votes.n_workers + worker)] = True
            else:
                task = np.sort(task)
                repeat = np.arange(len(task)) - np.searchsorted(task, task)
                bought[shuffled[first[task] + counts[task] + repeat]] = True
        seen = votes.take(np.flatnonzero(bought))
        known = {"audit": setup.audit} if setup.method == "crowdlib" else {}
        probabilities = estimate(seen, None, setup.method, **known).probabilities
        scores.append([bought.sum() / votes.n_tasks, *_score(probabilities, setup.truth)])
    return scores


def _priorities(
    setup: _Recording, bought: Bools, counts: Ints, accuracies: Floats, rng: np.random.Generator
) -> Floats:
    """Return the policy's key for each task, after one sweep that updates `accuracies`."""
    odds = np.ones(len(counts))
    if setup.policy.inference:
        fit = mean_field(
            setup.votes.take(np.flatnonzero(bought)), start=accuracies, max_iterations=1
        )
        accuracies[:] = fit.accuracies
        best = fit.probabilities.max(axis=1)
        odds = np.maximum(best / np.maximum(1 - best, 1e-17), 1)
    weight = math.log(PRIOR[0] / PRIOR[1])  # The next worker is not known beforehand.
    return rank(setup.policy, counts, odds, weight, rng.random(len(counts)))


def _next_batch(
    setup: _Recording, bought: Bools, left: Ints, size: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Do what `next_batch` does, on arrays."""
    votes, staff = setup.votes, None
    seen = votes.take(np.flatnonzero(bought))
    fit = fit_crowd(seen)
    if setup.choose_workers:
        barred = np.ones((votes.n_tasks, votes.n_workers), bool)
        barred[votes.task, votes.worker] = bought
        ones, workers = np.ones(votes.n_workers, int), np.arange(votes.n_workers)
        (worth, labels), (task, worker) = track_record(fit, seen), np.nonzero(barred)
        staff = Staff(worth, labels, size * ones, 1.0 * ones, workers, False, task, worker)
    value = valuation(OpenQuestion(fit, fit.state, even_weights(fit, seen)))
    return buy(value, left, size, rng, staff=staff)[:2]


def _score(probabilities: Floats, truth: Bools) -> tuple[float, float, float]:
    known = truth.any(axis=1)
    confidence = probabilities[known].max(axis=1)
    right = (answer_shares(probabilities) * truth)[known].sum(axis=1)
    return right.mean(), confidence.mean(), calibration_error(confidence, right)
