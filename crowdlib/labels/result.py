"""What `aggregate` gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from crowdlib._types import Floats
from crowdlib.labels.coding.coded import Coded
from crowdlib.labels.fit import Fit
from crowdlib.labels.intervals import Accuracy, Audited
from crowdlib.tables.ids import Names


@dataclass(frozen=True, eq=False, repr=False)
class Aggregation:
    """The result of `aggregate`. Every Series is by task, in sorted order.

    Attributes
    ----------
    kind : "class", "rating" or "multiple" (ticked boxes). See docs/kinds.md for the last two.
    labels : The likeliest class, or under `miss_cost` the least costly. Of tied ones, the first.
    scores : For ratings, by task: `score`, with its 90% interval from `low` to `high`.
    probabilities : P(class | labels), task by class, grade or option.
    confidence : The probability that `labels` is right.
    accuracy : The share of right answers among tasks with no known answer, with its interval.
    tied : Whether another class is just as likely.
    counts : The number of labels used.
    is_gold, is_audit : Whether the task has a known answer of that kind.
    workers : By worker: `labels` given, `accuracy` with its 90% interval from `low` to `high`,
        and `flag`: "random", "inverted", "one-sided" or "none".
    models : By model, with "content" for the classifier: `labels`, `accuracy`, `low`, `high`.
    labels_saved : How many more of people's labels would do as well as the models and content.
    agreement : The chance that two labels of a task agree. NaN if no task has two.
    alpha : Krippendorff's alpha: agreement rescaled so that chance is 0 and perfection is 1.
    dropped : task, worker, label, reason; each label or known answer that was not used.
    unlabelled : The tasks left with no label, which appear in none of the Series.
    notes : What was noticed or decided on the way, in sentences.
    method, iterations, converged : The method, its sweeps, and whether they met the tolerance.
    coded : The votes and known answers that were used, as arrays.
    right : For each of those votes, the chance that it is right.
    fit : The fitted model of the crowd, under the default method.
    audited : For each audited task, its confidence without the audit, and whether it was right.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> result = cl.aggregate(pd.DataFrame({"task": 1, "worker": ["p", "q"], "label": ["a", "b"]}))
    >>> result.tasks.round(2).loc[1].to_dict()
    {'label': 'a', 'confidence': 0.5, 'tied': True, 'labels': 2, 'is_gold': False}
    """

    kind: str
    labels: "pd.Series[Any]"
    scores: pd.DataFrame | None
    probabilities: pd.DataFrame
    confidence: "pd.Series[float]"
    accuracy: Accuracy
    tied: "pd.Series[bool]"
    counts: "pd.Series[int]"
    is_gold: "pd.Series[bool]"
    is_audit: "pd.Series[bool]"
    workers: pd.DataFrame
    models: pd.DataFrame
    labels_saved: float
    agreement: float
    alpha: float
    dropped: pd.DataFrame
    unlabelled: Names
    notes: tuple[str, ...]
    method: str
    iterations: int
    converged: bool
    coded: Coded
    right: Floats
    fit: Fit | None
    audited: Audited
    _classes: Callable[[], pd.DataFrame]
    _confusion: Callable[[], Floats]

    def __repr__(self) -> str:
        return (
            f"Aggregation({len(self.labels):,} tasks, {len(self.workers):,} workers, "
            f"{self.counts.sum():,} labels, {len(self.dropped):,} dropped, "
            f"{self.accuracy}"
            f"{'' if self.converged else ', not converged'})"
        )

    @property
    def tasks(self) -> pd.DataFrame:
        """A row per task: label, confidence, tied, labels (their number) and is_gold."""
        columns = self.labels, self.confidence, self.tied, self.counts, self.is_gold
        return pd.DataFrame({column.name: column for column in columns})

    @cached_property
    def classes(self) -> pd.DataFrame:
        """A row per class: `share`, `precision` and `recall`, each with a 90% interval.

        The share is of all tasks. The other two are those of `labels` where no answer is known.
        """
        return self._classes().set_axis(self.probabilities.columns)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The share of workers' labels that name each class (columns), by the truth (rows)."""
        names = self.probabilities.columns
        return pd.DataFrame(self._confusion(), names.rename("truth"), names)
