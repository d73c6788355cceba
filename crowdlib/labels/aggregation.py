"""From a table of labels to an answer for each task, and a view of each worker."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.coding import LOST_LABELS, Coded, code_labels
from crowdlib.labels.confusion import Estimate, dawid_skene, majority_vote, mean_field_with_gold
from crowdlib.labels.crowd_model import CrowdFit, fit_crowd
from crowdlib.labels.export import Labels
from crowdlib.labels.tally import gold_tasks, row_maxima
from crowdlib.labels.votes import Votes
from crowdlib.labels.workers import agreement, describe_workers
from crowdlib.tables.ids import Names, positions
from crowdlib.tables.known import Known

METHODS = ("crowdlib", "majority", "mean-field", "dawid-skene")
TIE = 1e-9  # Probabilities this close differ only by the order of a sum.


@dataclass(frozen=True, eq=False, repr=False)
class Aggregation:
    """The result of `aggregate`. Every Series is by task, in sorted order.

    Attributes
    ----------
    labels : The likeliest class, in the caller's own values. Of tied classes, the first.
    probabilities : P(class | labels), task by class.
    confidence : The probability that `labels` is right.
    tied : Whether another class is just as likely.
    counts : The number of labels used.
    is_gold : Whether the task has a gold answer.
    workers : By worker: `labels` given, `accuracy` with its 90% interval from `low` to `high`,
        and `flag`: "random", "inverted", "one-sided" or "none".
    agreement : The chance that two labels of a task agree. NaN if no task has two.
    alpha : Krippendorff's alpha: agreement rescaled so that chance is 0 and perfection is 1.
    dropped : task, worker, label, reason; each label or gold answer that was not used.
    unlabelled : The tasks left with no label, which appear in none of the Series.
    method, iterations, converged : The method, its sweeps, and whether they met the tolerance.
    coded : The votes and gold that were used, as arrays.
    fit : The fitted model of the crowd, under the default method.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> result = cl.aggregate(pd.DataFrame({"task": 1, "worker": ["p", "q"], "label": ["a", "b"]}))
    >>> result.tasks.round(2).loc[1].to_dict()
    {'label': 'a', 'confidence': 0.5, 'tied': True, 'labels': 2, 'is_gold': False}
    """

    labels: "pd.Series[Any]"
    probabilities: pd.DataFrame
    confidence: "pd.Series[float]"
    tied: "pd.Series[bool]"
    counts: "pd.Series[int]"
    is_gold: "pd.Series[bool]"
    workers: pd.DataFrame
    agreement: float
    alpha: float
    dropped: pd.DataFrame
    unlabelled: Names
    method: str
    iterations: int
    converged: bool
    coded: Coded
    fit: CrowdFit | None

    def __repr__(self) -> str:
        return (
            f"Aggregation({len(self.labels):,} tasks, {len(self.workers):,} workers, "
            f"{self.counts.sum():,} labels, {len(self.dropped):,} dropped, "
            f"mean confidence {self.confidence.mean():.2f}"
            f"{'' if self.converged else ', not converged'})"
        )

    @property
    def tasks(self) -> pd.DataFrame:
        """A row per task: label, confidence, tied, labels (their number) and is_gold."""
        columns = self.labels, self.confidence, self.tied, self.counts, self.is_gold
        return pd.DataFrame({column.name: column for column in columns})


def aggregate(
    labels: Labels | pd.DataFrame,
    gold: "Known | None" = None,
    *,
    method: str = "crowdlib",
    classes: Iterable[Any] | None = None,
    earlier: Aggregation | Sequence[Aggregation] | None = None,
    max_iterations: int | None = None,
) -> Aggregation:
    """Return an answer and a confidence for each task, and each worker's accuracy.

    Parameters
    ----------
    labels : The result of `read_labels`, or a table of task, worker, label. A worker has one
        vote on a task: the last answer that they gave.
    gold : Known answers: a table of task, label, or a Series or dict by task. A task may have
        several accepted answers. They add to the export's own gold, and overrule it.
    method : "crowdlib" (see `fit_crowd`), "majority", "mean-field" or "dawid-skene".
    classes : All the classes, in the order wanted. By default, those in the labels and the gold.
    earlier : Results of earlier batches, oldest first. Their labels and gold are pooled with the
        new ones, and the result covers all tasks. A worker's answer to a task counts once, from
        the latest batch that has one.
    max_iterations : Stop after this many sweeps, converged or not.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> table = pd.DataFrame({"task": [1, 1, 1, 2, 2, 2], "worker": list("pqrpqr"),
    ...                       "label": ["cat", "cat", "dog", "dog", "dog", "dog"]})
    >>> cl.aggregate(table).labels.to_dict()
    {1: 'cat', 2: 'dog'}
    """
    _checks.choice("method", method, METHODS)
    coded = code_labels(labels, gold, classes=classes, earlier=earlier)
    return summarise(coded, estimate(coded.votes, coded.gold, method, max_iterations), method)


def summarise(coded: Coded, found: Estimate | CrowdFit, method: str = "crowdlib") -> Aggregation:
    """Return an estimate over `coded.votes` in the caller's own values."""
    votes, probabilities = coded.votes, found.probabilities
    best, confidence, tied = _winners(probabilities)
    is_gold = np.zeros(votes.n_tasks, bool)
    is_gold[gold_tasks(coded.gold)] = True
    confidence[is_gold], tied[is_gold] = 1, False  # Any accepted answer is right.
    no_label = coded.dropped["reason"].isin(LOST_LABELS)
    lost = pd.Index(coded.dropped["task"][no_label].unique())
    observed, alpha = agreement(votes)

    def by_task(values: Any, name: str) -> "pd.Series[Any]":
        return pd.Series(values, index=coded.tasks, name=name)

    return Aggregation(
        labels=by_task(coded.classes[best].infer_objects(), "label"),
        probabilities=pd.DataFrame(probabilities, coded.tasks, coded.classes, copy=False),
        confidence=by_task(confidence, "confidence"),
        tied=by_task(tied, "tied"),
        counts=by_task(np.bincount(votes.task, minlength=votes.n_tasks), "labels"),
        is_gold=by_task(is_gold, "is_gold"),
        workers=describe_workers(votes, probabilities, is_gold).set_axis(coded.workers),
        agreement=observed,
        alpha=alpha,
        dropped=coded.dropped,
        unlabelled=lost[positions(lost, coded.tasks) < 0].infer_objects().rename("task"),
        method=method,
        iterations=found.iterations,
        converged=found.converged,
        coded=coded,
        fit=found if isinstance(found, CrowdFit) else None,
    )


def estimate(
    votes: Votes, gold: Bools, method: str, max_iterations: int | None = None
) -> Estimate | CrowdFit:
    """Run the method of this name on coded votes."""
    limit: dict[str, Any] = {}
    if max_iterations is not None:
        limit["max_iterations"] = _checks.count("max_iterations", max_iterations)
    if _checks.choice("method", method, METHODS) == "majority":
        return Estimate(majority_vote(votes, gold), 0, True)
    if method == "dawid-skene":
        return dawid_skene(votes, gold, **limit)
    if method == "mean-field":
        return mean_field_with_gold(votes, gold, **limit)
    return fit_crowd(votes, gold, **limit)


def _winners(probabilities: Floats) -> tuple[Ints, Floats, Bools]:
    """Return each row's first likeliest class, its probability, and whether it has an equal."""
    top = row_maxima(probabilities)[:, 0]
    near = probabilities >= top[:, None] - TIE
    return near.argmax(axis=1), top, np.count_nonzero(near, axis=1) > 1
