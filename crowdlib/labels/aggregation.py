"""From a table of labels to an answer for each task, and a view of each worker."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Bools, Floats
from crowdlib.labels import intervals
from crowdlib.labels.coding import LOST_LABELS, Coded, code_labels
from crowdlib.labels.confusion import Estimate, dawid_skene, majority_vote
from crowdlib.labels.crowd_model import CrowdFit, fit_crowd
from crowdlib.labels.crowd_model.fitting import known_answers
from crowdlib.labels.export import Labels
from crowdlib.labels.models import describe_models, model_notes, sources
from crowdlib.labels.one_coin import mean_field
from crowdlib.labels.predictions import ByTask, Models
from crowdlib.labels.result import Aggregation
from crowdlib.labels.scoring import leaders
from crowdlib.labels.tally import gold_tasks, normalise
from crowdlib.labels.votes import Votes
from crowdlib.labels.workers import agreement, describe_workers
from crowdlib.tables.ids import Names, listing, positions
from crowdlib.tables.known import Known

METHODS = ("crowdlib", "majority", "mean-field", "dawid-skene")
_DOUBT = 0.1  # The other methods can be certain, which no shift in log-odds would correct.


def aggregate(
    labels: Labels | pd.DataFrame | None,
    gold: "Known | None" = None,
    *,
    audit: "Known | None" = None,
    models: "Models | None" = None,
    content: "ByTask | None" = None,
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
    miss_cost : By class, the cost of giving another answer when it is the truth; 1 if not named.
    method : "crowdlib" (see `fit_crowd`), "majority", "mean-field" or "dawid-skene".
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
    coded = code_labels(
        labels, gold, audit=audit, models=models, content=content, classes=classes, earlier=earlier
    )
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
    votes, costs = coded.votes, _costs(miss_cost, coded.classes)
    is_gold, is_audit = np.zeros((2, votes.n_tasks), bool)
    is_gold[gold_tasks(coded.gold)] = is_audit[gold_tasks(coded.audit)] = True
    found: Estimate | CrowdFit
    if method == "crowdlib":
        found = fit_crowd(
            votes, coded.gold, audit=coded.audit, miss_cost=costs, **sources(coded), **options
        )
        probabilities, claimed, held_out = found.probabilities, found.probabilities, found.held_out
    else:
        found = estimate(votes, coded.gold, method, **options)
        claimed = found.probabilities * (1 - _DOUBT) + _DOUBT / len(costs)
        held_out = claimed[is_audit]
        probabilities = normalise(found.probabilities, known_answers(coded.gold, coded.audit))

    best, known = leaders(probabilities * costs), is_gold | is_audit
    answer, tied = best.argmax(axis=1), (np.count_nonzero(best, axis=1) > 1) & ~known
    chosen = np.arange(len(answer)), answer
    audit = intervals.Audited(held_out, coded.audit[is_audit], coded.audit_weight[is_audit])
    guess = leaders(held_out * costs).argmax(axis=1)
    no_label = coded.dropped["reason"].isin(LOST_LABELS)
    lost = pd.Index(coded.dropped["task"][no_label].unique())
    observed, alpha = agreement(votes)
    fit = found if isinstance(found, CrowdFit) else None

    def by_task(values: Any, name: str) -> "pd.Series[Any]":
        return pd.Series(values, index=coded.tasks, name=name)

    return Aggregation(
        labels=by_task(coded.classes[answer].infer_objects(), "label"),
        probabilities=pd.DataFrame(probabilities, coded.tasks, coded.classes, copy=False),
        confidence=by_task(np.where(known, 1.0, probabilities[chosen]), "confidence"),
        accuracy=intervals.accuracy(claimed[chosen][~known], audit.of(guess)),
        tied=by_task(tied, "tied"),
        counts=by_task(np.bincount(votes.task, minlength=votes.n_tasks), "labels"),
        is_gold=by_task(is_gold, "is_gold"),
        is_audit=by_task(is_audit, "is_audit"),
        workers=describe_workers(votes, probabilities, known).set_axis(coded.workers),
        models=describe_models(coded, fit),
        labels_saved=fit.labels_saved() if fit else 0.0,
        agreement=observed,
        alpha=alpha,
        dropped=coded.dropped,
        unlabelled=lost[positions(lost, coded.tasks) < 0].infer_objects().rename("task"),
        notes=_copy_notes(found, coded.workers) + model_notes(coded, fit),
        method=method,
        iterations=found.iterations,
        converged=found.converged,
        coded=coded,
        fit=fit,
        _classes=partial(intervals.class_table, claimed, answer, known, audit, guess),
    )


def estimate(votes: Votes, gold: Bools, method: str, **options: Any) -> Estimate | CrowdFit:
    """Run the method of this name on coded votes."""
    if _checks.choice("method", method, METHODS) == "majority":
        return Estimate(majority_vote(votes, gold), 0, True)
    if method == "dawid-skene":
        return dawid_skene(votes, gold, **options)
    if method == "mean-field":
        fit = mean_field(votes, gold=gold, **options)
        return Estimate(fit.probabilities, fit.iterations, fit.converged)
    return fit_crowd(votes, gold, **options)


def _costs(miss_cost: Mapping[Any, float] | None, classes: Names) -> Floats:
    costs = np.ones(len(classes))
    if miss_cost is None:
        return costs
    if not isinstance(miss_cost, Mapping):
        raise TypeError(f"miss_cost must be a dict by class, such as {{{classes[-1]!r}: 10}}")
    for (name, cost), place in zip(miss_cost.items(), positions(miss_cost, classes), strict=True):
        if place < 0:
            raise ValueError(f"miss_cost names {name!r}, but the classes are {listing(classes)}")
        costs[place] = _checks.number(f"miss_cost of {name!r}", cost, 0, 1e6, above=True)
    return costs


def _copy_notes(found: Estimate | CrowdFit, workers: Names) -> tuple[str, ...]:
    if not isinstance(found, CrowdFit):
        return ()
    groups = np.flatnonzero(np.bincount(found.copied) > 1)
    return tuple(
        f"Workers {listing(workers[found.copied == first])} give nearly identical answers, "
        "so they count as one worker."
        for first in groups
    )
