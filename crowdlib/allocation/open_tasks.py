"""The open tasks of a project, and what one more label on each would be worth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Bools, Floats, Ints
from crowdlib.allocation.orders import FIRST, MAX_REPEATS, Value
from crowdlib.labels.aggregation import aggregate, summarise
from crowdlib.labels.export import Labels
from crowdlib.labels.fit import Fit
from crowdlib.labels.result import Aggregation
from crowdlib.labels.votes import Votes
from crowdlib.tables.ids import Names, factorize, positions
from crowdlib.tables.known import known_table

LabelsOrResult: TypeAlias = Labels | pd.DataFrame | Aggregation
_DOUBT = 3.0  # The factor by which the fit may misjudge a second opinion's value.


@dataclass(frozen=True, eq=False)
class OpenQuestion:
    """One question's tasks: their `state`, and a `weight` on their values, 0 where closed."""

    fit: Fit
    state: Floats
    weight: Floats

    def value(self, tasks: Ints, pending: int) -> Floats:
        """Return what a typical label on each of these tasks is worth."""
        return self.fit.value(self.state[tasks], pending) * self.weight[tasks]

    def short_of(self, confidence: float) -> Ints:
        """Return the fewest labels that could bring each task there; 1 if no number could."""
        needed, rows = np.zeros(len(self.state), int), np.flatnonzero(self.weight)
        rows = rows[self.fit.confidence(self.state[rows]) < confidence]
        needed[rows] = 1
        rows = rows[self.fit.confidence(self.state[rows], MAX_REPEATS) >= confidence]
        for agreeing in range(1, MAX_REPEATS):
            rows = rows[self.fit.confidence(self.state[rows], agreeing) < confidence]
            needed[rows] += 1
        return needed


@dataclass(frozen=True, eq=False)
class OpenTasks:
    """A project's tasks, by sorted `names`, and the state of each of its `questions`.

    `labels` is the number that each has. An `open` one lacks a known answer, and of a `blank` one
    nothing is known, even from a model. `met` is task, worker: the answers that were dropped.
    """

    names: Names
    results: Sequence[Aggregation]
    questions: Sequence[OpenQuestion]
    labels: Ints
    open: Bools
    blank: Bools
    met: pd.DataFrame

    @property
    def guessing(self) -> bool:
        """Whether the workers are guessing, on every question."""
        return {question.fit.guessing for question in self.questions} == {True}

    def value(self, tasks: Ints, pending: int) -> Floats:
        """Return what a label is worth, over all questions. A blank task's first comes first."""
        unfitted = np.full(len(tasks), 0 if self.questions else 1 / (1 + pending))
        total = sum((question.value(tasks, pending) for question in self.questions), unfitted)
        return np.where(self.blank[tasks] & (pending == 0), FIRST, total)

    def short_of(self, confidence: float) -> Ints:
        """Return the fewest labels that could bring every answer of each task to `confidence`.

        A task's labels little more than double at once, since the next fit may change the need.
        """
        needed = [question.short_of(confidence) for question in self.questions]
        return np.asarray(np.max([self.blank, *needed], axis=0).clip(max=self.labels + 3))


def valuation(question: OpenQuestion) -> Value:
    """Return the values by which `next_batch` buys, where there is one question."""
    blank = ~np.asarray(question.state.any(axis=1))
    return lambda rows, pending: np.where(
        blank[rows] & (pending == 0), FIRST, question.value(rows, pending)
    )


def even_weights(fit: Fit, votes: Votes) -> Floats:
    """Return factors on each task's value that even out second opinions over the first answers.

    The fit learns each class's errors from second opinions, so until it has some for every class,
    small differences between classes are its own error. Large ones, as for a rare class, remain.
    """
    weight = np.ones(votes.n_tasks)
    lone = np.bincount(votes.task, minlength=votes.n_tasks)[votes.task] == 1
    if lone.any():
        task, label = votes.task[lone], votes.label[lone]
        value = fit.value(fit.state[task]) + 1e-12
        by_class = np.bincount(label, value)[label] / np.bincount(label)[label]
        weight[task] = np.clip(value.mean() / by_class, 1 / _DOUBT, _DOUBT)
    return weight


def fitted(labels: LabelsOrResult, **options: Any) -> tuple[Aggregation, Fit]:
    """Return a result as it is, or aggregate labels with these options; and the fitted crowd."""
    if not isinstance(labels, Aggregation):
        result = aggregate(labels, **options)
    elif given := [name for name, value in options.items() if value is not None]:
        raise ValueError(f"labels is already aggregated: give {' and '.join(given)} to aggregate")
    else:  # The other methods have no model of what a label adds.
        result = summarise(labels.coded) if labels.fit is None else labels
    assert result.fit is not None
    return result, result.fit


def open_tasks(
    labels: LabelsOrResult | Sequence[LabelsOrResult] | None,
    tasks: Iterable[Any] | None,
    **options: Any,
) -> OpenTasks:
    """Return what is known of `tasks`, by default all that `labels` mention."""
    sources = _checks.listed(labels)
    fits = [fitted(source, **options) for source in sources if _has_labels(source)]
    results = [result for result, _ in fits]
    found = [*(result.coded.export for result in results), *sources]
    exports = list(dict.fromkeys(export for export in found if isinstance(export, Labels)))
    if tasks is None:
        listed = [result.coded.tasks for result in results]
        listed += [result.unlabelled for result in results] + [e.inputs.index for e in exports]
        if not (listed := [names for names in listed if len(names)]):
            raise ValueError("There are no labels yet, so list the tasks with tasks=")
        names = listed[0]
        if len(listed) > 1:
            names = distinct_ids("tasks", names.append(listed[1:]))
    else:
        names = distinct_ids("tasks", tasks)

    # A known answer closes its task even where the task has no label.
    dropped = [result.dropped for result in results] + [export.dropped for export in exports]
    lost = pd.concat([table for table in dropped if len(table)] or [Labels(pd.DataFrame()).dropped])
    known = [lost["task"][lost["reason"].str.endswith("for a task with no labels")]]
    if not results:
        known.append(known_table([*(e.gold for e in exports), options.get("gold")])["task"])
    closed = np.isin(np.arange(len(names)), np.concatenate([positions(k, names) for k in known]))

    rows = [positions(names, result.coded.tasks) for result in results]
    new = np.all([np.ones(len(names), bool), *(row < 0 for row in rows)], axis=0) & ~closed
    questions = [_question(*fit, row, new) for fit, row in zip(fits, rows, strict=True)]
    counts = np.zeros(len(names), int)
    for result, row in zip(results, rows, strict=True):
        counts = np.maximum(counts, np.append(result.counts, 0)[row])
    is_open = np.any([new, *(question.weight > 0 for question in questions)], axis=0)
    blank = np.all(
        [is_open, counts == 0, *(~question.state.any(axis=1) for question in questions)], axis=0
    )
    met = lost[["task", "worker"]].dropna()
    return OpenTasks(names, results, questions, counts, is_open, blank, met)


def distinct_ids(name: str, values: Any) -> Names:
    """Return the distinct ids in a list, sorted."""
    _checks.items(name, values)
    listed = values if isinstance(values, pd.Index | pd.Series | np.ndarray) else list(values)
    ids, codes = factorize(pd.Series(listed, name=f"of {name}"))
    if np.any(codes < 0):
        raise ValueError(f"{name} holds an empty id")
    return ids


def _has_labels(source: LabelsOrResult | None) -> bool:
    table = source.table if isinstance(source, Labels) else source
    return len(table) > 0 if isinstance(table, pd.DataFrame) else table is not None


def _question(result: Aggregation, fit: Fit, row: Ints, new: Bools) -> OpenQuestion:
    """A task that has answers to other questions only was not shown this one."""
    state, coded = fit.state[row], result.coded
    state[row < 0] = 0
    weight = even_weights(fit, coded.votes) * ~coded.is_known
    return OpenQuestion(fit, state, np.where(row < 0, new, weight[row]))
