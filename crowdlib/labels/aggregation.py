"""From a table of labels to an answer for each task, and a view of each worker."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib.labels import intervals
from crowdlib.labels.coding.coded import Coded
from crowdlib.labels.coding.encode import LOST_LABELS, code_labels
from crowdlib.labels.coding.predictions import ByTask, Models
from crowdlib.labels.export import Labels
from crowdlib.labels.kinds.classes import answer_classes
from crowdlib.labels.kinds.ratings import answer_ratings
from crowdlib.labels.kinds.solution import Solution
from crowdlib.labels.kinds.ticks import answer_ticks
from crowdlib.labels.methods import METHODS
from crowdlib.labels.result import Aggregation
from crowdlib.tables.ids import positions
from crowdlib.tables.known import Known

_KINDS: dict[str, Callable[..., Solution]] = {
    "class": answer_classes,
    "rating": answer_ratings,
    "multiple": answer_ticks,
}


def aggregate(
    labels: Labels | pd.DataFrame | None,
    gold: "Known | None" = None,
    *,
    audit: "Known | None" = None,
    models: "Models | None" = None,
    content: "ByTask | None" = None,
    kind: str | None = None,
    miss_cost: Mapping[Any, float] | None = None,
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
    gold : Known answers, chosen in any way: test questions, an expert's rulings, corrections. A
        table of task, label, a Series or dict by task, or a list of those. A task may have several
        accepted answers. They add to the export's own gold, and overrule it.
    audit : Known answers of tasks drawn at random, by `audit_sample` or as a simple random sample.
        They measure the accuracy, and correct the other tasks' answers and confidence.
    models : Predictions: a table of task, worker (the model), label; or a dict by model of labels
        by task, or of task-by-class tables of probabilities. They add to the export's own.
    content : By task, a Series of text or a table of numbers, on which a classifier is trained.
        With `models` or `content`, tasks that have no label get answers too.
    kind : "class", "rating" or "multiple". By default, what the export says or the labels show.
    miss_cost : By class, the cost of giving another answer when it is the truth; 1 if not named.
    method : "crowdlib" (see `fit_crowd`), "majority", "mean-field" or "dawid-skene". The last
        three take ratings as classes, and each ticked box as a question of its own.
    classes : All the classes, in the order wanted. By default, those in the labels and the gold.
    earlier : Results of earlier batches, oldest first. Their labels and known answers are pooled
        with the new ones, and the result covers all tasks.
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
    if method != "crowdlib" and (models is not None or content is not None):
        raise ValueError(f"models and content need the default method, not {method!r}")
    if method != "crowdlib" and isinstance(labels, Labels):
        labels = replace(labels, models=labels.models[:0])
    if kind is not None:
        _checks.choice("kind", kind, _KINDS)
    code = partial(code_labels, labels, gold, audit=audit, classes=classes, earlier=earlier)
    coded = code(models=models, content=content, kind=kind)
    if coded.kind == "rating" and method != "crowdlib":
        coded = code(kind="class")
    limit = {} if max_iterations is None else {"max_iterations": max_iterations}
    return summarise(coded, method, miss_cost, **limit)


def summarise(
    coded: Coded,
    method: str = "crowdlib",
    miss_cost: Mapping[Any, float] | None = None,
    **options: Any,
) -> Aggregation:
    """Fit coded votes, and return the result in the caller's own values.

    `options` go to the method, such as `expected` to `fit_crowd`.
    """
    found, known = _KINDS[coded.kind](coded, method, miss_cost, **options), coded.is_known
    no_label = coded.dropped["reason"].isin(LOST_LABELS)
    lost = pd.Index(coded.dropped["task"][no_label].unique())

    def by_task(values: Any, name: str) -> "pd.Series[Any]":
        return pd.Series(values, index=coded.tasks, name=name)

    return Aggregation(
        kind=coded.kind,
        labels=by_task(found.labels, "label"),
        scores=None if found.scores is None else found.scores.set_axis(coded.tasks),
        probabilities=found.probabilities.set_axis(coded.tasks),
        confidence=by_task(np.where(known, 1.0, found.confidence), "confidence"),
        accuracy=intervals.accuracy(found.claimed[~known], found.audited),
        tied=by_task(found.tied & ~known, "tied"),
        counts=by_task(np.bincount(coded.votes.task, minlength=len(known)), "labels"),
        is_gold=by_task(coded.is_gold, "is_gold"),
        is_audit=by_task(coded.is_audit, "is_audit"),
        workers=found.workers.set_axis(coded.workers),
        models=found.models.copy(),
        labels_saved=found.labels_saved,
        agreement=found.agreement[0],
        alpha=found.agreement[1],
        dropped=coded.dropped,
        unlabelled=lost[positions(lost, coded.tasks) < 0].infer_objects().rename("task"),
        notes=tuple(filter(None, (coded.choice.why, *found.notes))),
        method=method,
        iterations=found.sweeps[0],
        converged=found.sweeps[1],
        coded=coded,
        right=found.right,
        fit=found.fit,
        audited=found.audited,
        _classes=found.classes,
        _confusion=found.confusion,
    )
