"""Which labels to buy next, and which tasks to hand to an expert, in the caller's own values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Bools, Ints, Seed
from crowdlib.allocation.orders import MAX_REPEATS, Staff, fill, track_record
from crowdlib.allocation.value import FAIR_TRIAL, SETTLED, Outlook, outlook, within_reach
from crowdlib.labels.coding import Coded, code_labels
from crowdlib.labels.crowd_model import CrowdFit, fit_crowd
from crowdlib.labels.export import Labels
from crowdlib.labels.result import Aggregation
from crowdlib.tables.ids import Names, positions
from crowdlib.tables.known import Known, known_table

Source: TypeAlias = Labels | pd.DataFrame | Aggregation | None


@dataclass(frozen=True, eq=False)
class _Project:
    """The open tasks and what is known of them. With no labels there is no fit."""

    names: Names
    outlook: Outlook
    coded: Coded | None
    fit: CrowdFit | None
    dropped: pd.DataFrame


def next_batch(
    labels: Source,
    size: int | None = None,
    tasks: Iterable[Any] | None = None,
    *,
    confidence: float | None = None,
    max_labels: int | None = None,
    workers: Iterable[Any] | Mapping[Any, int] | None = None,
    gold: "Known | None" = None,
    classes: Iterable[Any] | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Return a row per label to buy, the most valuable first: `task`, and `worker` if any given.

    Tasks with no label come first. A task may appear up to 20 times. Gold tasks and those in
    `expert_tasks` never appear, so a batch can be short; an empty one means that buying is over.

    Parameters
    ----------
    labels : The labels so far: a result of `read_labels` or `aggregate`, or a table of task,
        worker, label. None or an empty table starts a project.
    size : The budget: the most labels to buy.
    tasks : The open tasks, new ones too. By default, every task that `labels` mentions.
    confidence : Buy only for tasks below this, and only the fewest labels that could bring each
        there. Repeat until the batch is empty. Give this, `size` or both.
    max_labels : The most labels that a task may have, counting those it has.
    workers : Who is available: a list, or a dict of the most labels that each will give. A label
        goes to the most promising of those who have not met its task; newcomers get a trial.
    gold, classes : As in `aggregate`.
    rng : Breaks ties.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> table = pd.DataFrame({"task": ["agreed"] * 2 + ["split"] * 2, "worker": list("pqpq"),
    ...                       "label": ["cat", "cat", "cat", "dog"]})
    >>> cl.next_batch(table, size=1, tasks=["agreed", "split", "new"])
      task
    0  new
    >>> cl.next_batch(table, size=1, workers=["p", "r"])
        task worker
    0  split      r
    """
    if size is None and confidence is None:
        raise ValueError("Give a size, a target confidence, or both")
    limit = np.inf if size is None else _checks.count("size", size, 0)
    target, cap, stream = _target(confidence), _cap(max_labels), _checks.generator(rng)
    offers = None if workers is None else _offers(workers)
    project = _project(labels, tasks, gold, classes)

    room = np.clip(cap - project.outlook.labels, 0, MAX_REPEATS)
    if confidence is not None:
        room = np.minimum(room, project.outlook.short_of(target))
    room[_hopeless(project, confidence)] = 0
    staff = None if offers is None else _staff(project, *offers)
    total = int(min(limit, room.sum()))
    task, worker = fill(project.outlook, room.astype(np.int64), total, stream, staff)
    batch = pd.DataFrame({"task": project.names[task]})
    return batch if offers is None else batch.assign(worker=offers[0][worker])


def expert_tasks(
    labels: Source,
    tasks: Iterable[Any] | None = None,
    *,
    confidence: float | None = None,
    max_labels: int | None = None,
    gold: "Known | None" = None,
    classes: Iterable[Any] | None = None,
) -> pd.DataFrame:
    """Return the tasks that `next_batch`, given the same arguments, has set aside unsettled.

    The columns are `task`, `confidence`, `labels` (their number) and `reason`, and the least
    confident task is first. With no target `confidence`, 0.9 counts as settled. Pass the expert's
    answers back as gold. To fit only once, give both functions the result of `aggregate`.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> table = pd.DataFrame({"task": "t", "worker": ["p", "q"], "label": ["cat", "dog"]})
    >>> cl.expert_tasks(table, max_labels=2)
      task  confidence  labels              reason
    0    t         0.5       2  reached max_labels
    """
    target, cap = _target(confidence), _cap(max_labels)
    project = _project(labels, tasks, gold, classes)
    view = project.outlook
    hopeless = _hopeless(project, confidence)
    table = pd.DataFrame(
        {
            "task": project.names,
            "confidence": 1 / (1 + np.exp(-view.log_odds)),
            "labels": view.labels,
            "reason": np.where(hopeless, "more labels will not settle it", "reached max_labels"),
        }
    )
    table = table[hopeless | ((view.labels >= cap) & (view.short_of(target) > 0))]
    return table.sort_values("confidence", kind="stable", ignore_index=True)


def _hopeless(project: _Project, confidence: float | None) -> Bools:
    """Say which tasks to give up on. If the target is beyond this crowd, that is all tried ones."""
    view, target = project.outlook, _target(confidence)
    if confidence is None or project.fit is None or within_reach(project.fit, target):
        return view.hopeless(target)
    return (view.labels >= FAIR_TRIAL) & (view.short_of(target) > 0)


def _target(confidence: float | None) -> float:
    if confidence is None:
        return SETTLED
    target = _checks.number("confidence", confidence, 0, 1, above=True)
    if target == 1:
        raise ValueError("confidence must be below 1: no number of labels gives certainty")
    return target


def _cap(max_labels: int | None) -> float:
    return np.inf if max_labels is None else _checks.count("max_labels", max_labels)


def _ids(name: str, values: Any) -> Names:
    """Return the distinct ids in a list. The number 1 and the text "1" are one id."""
    if isinstance(values, str | bytes | pd.DataFrame) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list of ids, not a {type(values).__name__}")
    listed = values if isinstance(values, pd.Index | pd.Series | np.ndarray) else list(values)
    ids = pd.Index(listed, tupleize_cols=False)
    if ids.hasnans or (ids.dtype.kind == "O" and (ids.astype(str).str.strip() == "").any()):
        raise ValueError(f"{name} holds an empty id")
    if ids.dtype == object:
        return ids[~ids.astype(str).duplicated()].infer_objects()
    return pd.Index(np.asarray(ids.unique())) if ids.dtype == "category" else ids.unique()


def _sorted(ids: Names) -> Names:
    return ids[(ids.astype(str) if ids.dtype == object else ids).argsort()]


def _offers(workers: Iterable[Any] | Mapping[Any, int]) -> tuple[Names, Ints]:
    """Return the available workers in sorted order, and the most labels that each will give."""
    if isinstance(workers, pd.Series) and workers.dtype.kind + workers.index.dtype.kind == "iO":
        raise TypeError("workers could be ids or limits: pass its .tolist() or its .to_dict()")
    names = _sorted(_ids("workers", workers))
    if not len(names):
        raise ValueError("workers is empty. Leave it out to let anyone answer.")
    if not isinstance(workers, Mapping):
        return names, np.full(len(names), 2**40)
    limits = [_checks.count(f"The limit of worker {j!r}", workers[j], 0, 2**40) for j in names]
    return names, np.array(limits)


def _project(
    labels: Source, tasks: Iterable[Any] | None, gold: "Known | None", classes: Iterable[Any] | None
) -> _Project:
    names = None if tasks is None else _ids("tasks", tasks)
    coded, fit = _fit(labels, gold, classes)
    export = labels if isinstance(labels, Labels) else Labels(pd.DataFrame())
    dropped = pd.concat([export.dropped, *([coded.dropped] if coded else [])], ignore_index=True)
    if names is None:
        unused = export.inputs.index if coded is None else _unused(coded, export)
        names = _union(coded.tasks if coded else pd.Index([]), unused)
        if not len(names):
            raise ValueError("There are no labels yet, so list the tasks with tasks=")
    names = _sorted(names[~_is_gold(names, coded, [export.gold, gold])])
    if coded is None or fit is None:
        return _Project(names, Outlook.blank(len(names)), None, None, dropped)
    row = positions(names, coded.tasks)
    state, counts = fit.state[row], np.bincount(coded.votes.task)[row]
    state[row < 0], counts[row < 0] = 0, 0
    return _Project(names, outlook(fit, state, counts), coded, fit, dropped)


def _fit(
    labels: Source, gold: "Known | None", classes: Iterable[Any] | None
) -> tuple[Coded | None, CrowdFit | None]:
    if isinstance(labels, Aggregation):
        if gold is not None or classes is not None:
            raise ValueError("labels is already aggregated: give gold and classes to aggregate")
        return labels.coded, labels.fit or fit_crowd(labels.coded.votes, labels.coded.gold)
    table = labels.table if isinstance(labels, Labels) else labels
    if labels is None or (isinstance(table, pd.DataFrame) and not len(table)):
        return None, None
    coded = code_labels(labels, gold, classes=classes)
    return coded, fit_crowd(coded.votes, coded.gold)


def _unused(coded: Coded, export: Labels) -> Names:
    """Return the tasks in the export's inputs, and those whose labels were all dropped."""
    answered = coded.dropped[coded.dropped["reason"] != "no task"]
    return _union(export.inputs.index, pd.Index(answered["task"].dropna()).infer_objects())


def _union(known: Names, others: Names) -> Names:
    others = others.unique()
    new = others[positions(others, known) < 0]
    return known.append(new) if len(known) and len(new) else known if len(known) else new


def _is_gold(names: Names, coded: Coded | None, golds: "list[Known | None]") -> Bools:
    """Say which tasks have a known answer, whether or not they have labels."""
    if coded is None:
        lists = [pd.Index(known_table(gold)["task"]) for gold in golds if gold is not None]
    else:
        unlabelled = coded.dropped["task"][coded.dropped["reason"].str.startswith("gold")]
        lists = [coded.tasks[np.nonzero(coded.gold)[0]], pd.Index(unlabelled)]
    found = np.concatenate([positions(known, names) for known in lists])
    return np.bincount(found[found >= 0], minlength=len(names)) > 0


def _staff(project: _Project, names: Names, capacity: Ints) -> Staff:
    """Return what is known of these workers, and the open tasks that each has met."""
    coded, fit = project.coded, project.fit
    record = np.zeros(len(names)), np.zeros_like(capacity)
    lost = project.dropped[["task", "worker"]].dropna()  # A dropped answer was still a meeting.
    task, worker = positions(lost["task"], project.names), positions(lost["worker"], names)
    if coded is not None and fit is not None:
        record = track_record(fit, coded.votes, positions(names, coded.workers))
        task = np.append(task, positions(coded.tasks, project.names)[coded.votes.task])
        worker = np.append(worker, positions(coded.workers, names)[coded.votes.worker])
    both = (task >= 0) & (worker >= 0)
    return Staff(*record, capacity, task[both], worker[both])
