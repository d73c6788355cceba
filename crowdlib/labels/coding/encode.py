"""From tables in the caller's own values to `Votes`, accounting for every row left out.

Ids and classes are numbered in sorted order and the votes are sorted, so that the order of the
rows matters only where a worker answered a task twice.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Ints
from crowdlib.labels.coding.classes import (
    OTHER,
    ClassSources,
    all_classes,
    as_grades,
    listed_classes,
    scale_levels,
    tick_options,
    with_predicted,
)
from crowdlib.labels.coding.coded import Coded
from crowdlib.labels.coding.kind import choose_kind
from crowdlib.labels.coding.predictions import (
    ByTask,
    Models,
    all_tasks,
    check_ids,
    read_content,
    read_models,
)
from crowdlib.labels.export import Labels
from crowdlib.labels.tally import MAX_CELLS
from crowdlib.labels.votes import COLUMNS, REPEAT, Votes, last_answers
from crowdlib.tables.ids import Names, as_text, factorize, listing, positions
from crowdlib.tables.known import Known, known_table
from crowdlib.tables.ticks import NOTHING

LOST_LABELS = ["no worker", "empty label"]  # These may leave a named task with no label.
MAX_CLASSES = 2_000


def code_labels(
    labels: Labels | pd.DataFrame | None,
    gold: "Known | None" = None,
    *,
    audit: "Known | None" = None,
    models: "Models | None" = None,
    content: "ByTask | None" = None,
    classes: Iterable[Any] | None = None,
    earlier: Any = None,
    kind: str | None = "class",
) -> Coded:
    """Return the arguments of `aggregate` as arrays, pooled with those of `earlier` results.

    A `kind` of None is that of the export or of the last batch, or else what the labels show.
    """
    before: list[Any] = [getattr(result, "coded", None) for result in _checks.listed(earlier)]
    if not all(isinstance(coded, Coded) for coded in before):
        raise TypeError("earlier must be a result of aggregate, or a list of them")
    export, table = (labels, labels.table) if isinstance(labels, Labels) else (None, labels)
    golds = [*(coded.gold_table() for coded in before), export.gold if export else None, gold]
    export, table = _pooled(before, export, table)
    predicted = read_models(
        [*(c.models for c in before), export.models if export else None, models]
    )
    shown = read_content([*(coded.content for coded in before), content])
    said = [export.kind if export else None, *(coded.choice.said for coded in before[::-1])]

    others, listed = [*predicted.values(), shown], listed_classes(classes)
    (tasks, workers, voted), (task, worker, label), dropped = _numbered(table, others)
    if not len(task) and not predicted and shown is None:
        raise ValueError("There are no labels to aggregate: no row has a task, worker and label")
    choice = choose_kind(task, label, voted, listed, kind, next(filter(None, said), None))
    if choice.kind == "multiple" and (dropped["reason"] == "empty label").any():
        blank = factorize(table["label"])[1] < 0  # These workers ticked no box.
        table = table.assign(label=table["label"].astype(object).mask(blank, NOTHING))
        (tasks, workers, voted), (task, worker, label), dropped = _numbered(table, others)
    labelled, notes = tasks[np.bincount(task, minlength=len(tasks)) > 0], list[str]()
    check_ids("models", () if models is None else predicted.values(), labelled)  # Not an export's.
    check_ids("content", [] if models is None and content is None else [shown], labelled)
    audits = [*(coded.audit_table() for coded in before), audit]
    gold, unused_gold = _match(golds, "gold", export, tasks, notes)
    audit, unused_audit = _match(audits, "audit", export, tasks, notes)

    named = ClassSources(voted, _stack([gold, audit])["label"], listed)
    columns = scale_levels(named) if choice.kind == "rating" else None
    columns = tick_options(named, notes) if choice.kind == "multiple" else columns
    names, places = voted, np.zeros(len(named.answers), int)
    if columns is None:
        rated = choice.kind == "rating"
        named = as_grades(named) if rated else with_predicted(named, predicted, labelled)
        if len(names := all_classes(named, notes)) == 1:
            names = pd.Index([*names, OTHER if names[0] != OTHER else f"({OTHER})"], name="label")
        label, places = positions(voted, names)[label], positions(named.answers, names)
    _check_size(len(tasks), len(workers), len(names if columns is None else columns))
    for note in notes:
        warnings.warn(note, stacklevel=3)

    accepted = np.zeros((2, len(tasks), len(names) if columns is None else 1), bool)
    accepted[0, gold["task"], places[: len(gold)]] = True
    accepted[1, audit["task"], places[len(gold) :]] = True
    weight = np.zeros(len(tasks))
    weight[audit["task"]] = audit.get("weight", 1)
    votes = Votes(task, worker, label, len(tasks), len(workers), max(len(names), 2))
    known = accepted[0], _report([dropped, unused_gold, unused_audit]), accepted[1], weight
    sources = export, predicted, shown
    return Coded(votes, tasks, workers, names, *known, *sources, choice, columns, (gold, audit))


def _pooled(
    before: Sequence[Coded], export: Labels | None, table: pd.DataFrame | None
) -> tuple[Labels | None, pd.DataFrame]:
    """Return one export and one table for all the batches, oldest first.

    Exports that nobody has edited are pooled just as `read_labels` pools files.
    """
    if table is None or (isinstance(table, pd.DataFrame) and table.empty):
        table = pd.DataFrame(columns=COLUMNS)
    table = _checks.columns("labels", table, COLUMNS, ", or what `read_labels` makes of a file")
    if not before:
        return export, table
    exports = [*(coded.export for coded in before), export]
    read = [each.batches for each in exports if each and each.batches and each.batches.gave(each)]
    if len(read) < len(exports):
        latest = next((replace(each, batches=None) for each in exports[::-1] if each), None)
        return latest, _stack([*(coded.table() for coded in before), table])
    pooled = reduce(lambda older, newer: older.followed_by(newer), read).labels()
    return pooled, pooled.table


def _numbered(
    table: pd.DataFrame, others: "Sequence[ByTask | None]"
) -> tuple[list[Names], list[Ints], pd.DataFrame]:
    """Return the names and codes of each column, and the rows left out, each with its reason.

    A worker's last answer to a task counts. Tasks that only the `others` mention get codes too.
    """
    found, codes = zip(*(factorize(table[column]) for column in COLUMNS), strict=True)
    reason = np.select([code < 0 for code in codes], [1, 2, 3], 4).astype(np.int8)
    rows = np.flatnonzero(reason == 4)
    reason[rows := rows[last_answers(codes[0][rows], codes[1][rows])]] = 0
    used = (_used(each, code[rows]) for each, code in zip(found, codes, strict=True))
    (labelled, *names), (task, *kept) = zip(*used, strict=True)
    tasks = all_tasks(labelled, others)
    task = task if tasks is labelled else positions(labelled, tasks)[task]
    reasons = np.array(["", "no task", *LOST_LABELS, REPEAT])[reason[reason > 0]]
    return [tasks, *names], [task, *kept], table[reason > 0].assign(reason=reasons)


def _stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    tables = [table for table in tables if len(table)] or tables[:1]
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)


def _check_size(n_tasks: int, n_workers: int, n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"There are {n_classes:,} different labels, and the limit is {MAX_CLASSES:,} classes. "
            "Is the label column an id, or free text, which is out of scope?"
        )
    if max(n_tasks, n_workers) * n_classes > MAX_CELLS:
        raise ValueError(
            f"{n_tasks:,} tasks and {n_workers:,} workers in {n_classes:,} classes is too many: "
            f"the limit for either, times the classes, is {MAX_CELLS:,}"
        )


def _used(names: Names, codes: Ints) -> tuple[Names, Ints]:
    used = np.bincount(codes, minlength=len(names)) > 0
    return (names, codes) if used.all() else (names[used], (np.cumsum(used) - 1)[codes])


def _match(
    given: Sequence[Any], name: str, export: Labels | None, tasks: Names, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the usable known answers, with their tasks coded, and the rest with a reason."""
    tables = [known_table(each, name, ["weight"] if name == "audit" else []) for each in given]
    for role, new in export.aliases.items() if export else ():  # The spellings that reading chose.
        if new:
            tables = [t.assign(**{role: [new.get(as_text(v), v) for v in t[role]]}) for t in tables]
    table = known_table(tables, name)
    task, empty = positions(table["task"], tasks), factorize(table["label"])[1] < 0
    if (lost := (task < 0) & ~empty).any():
        unknown = listing(table["task"][lost])
        notes.append(f"{name.title()} was not used for tasks that have no labels: {unknown}")
    reason = np.where(empty, "empty gold answer", f"{name} for a task with no labels")
    unused = lost | (empty & (name == "gold"))  # An audit's empty row is not filled in yet.
    return table.assign(task=task)[~lost & ~empty], table.assign(reason=reason)[unused]


def _report(parts: list[pd.DataFrame]) -> pd.DataFrame:
    columns = [*COLUMNS, "reason"]
    table = _stack([part.astype(object) for part in parts]).reindex(columns=columns)
    return table.sort_values(columns, key=lambda column: column.astype(str), ignore_index=True)
