"""From tables in the caller's own values to `Votes`, accounting for every row left out.

Ids and classes are numbered in sorted order and the votes are sorted, so that the order of the
rows cannot reach any later sum.
"""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Ints
from crowdlib.labels.tally import MAX_CELLS
from crowdlib.labels.votes import Votes

Gold: TypeAlias = "pd.DataFrame | pd.Series[Any] | Mapping[Any, Any]"
Names: TypeAlias = "pd.Index[Any]"

COLUMNS = ["task", "worker", "label"]
_REASONS = [
    "",
    "no task",
    "no worker",
    "empty label",
    "repeat",
    "worker gave different answers equally often",
    "also in a later batch",
]
LOST_LABELS = _REASONS[2:]  # Those that may leave a named task with no label.
OTHER = "(other)"  # Stands for the classes not seen, when only one was.
MAX_CLASSES = 2_000


@dataclass(frozen=True, eq=False, repr=False)
class Coded:
    """Votes, and the names behind their codes.

    Attributes
    ----------
    votes : One per task and worker, sorted by both.
    tasks, workers, classes : The caller's value for each code.
    gold : Task by class: which answers are accepted. A row of False means no gold.
    dropped : task, worker, label, reason; a row for each label or gold answer not used.
    """

    votes: Votes
    tasks: Names
    workers: Names
    classes: Names
    gold: Bools
    dropped: pd.DataFrame

    def table(self) -> pd.DataFrame:
        """Return the votes as task, worker, label."""
        codes = self.votes.task, self.votes.worker, self.votes.label
        return _named((self.tasks, self.workers, self.classes), codes)

    def gold_table(self) -> pd.DataFrame:
        """Return the gold as task, label."""
        task, label = np.nonzero(self.gold)
        return pd.DataFrame({"task": self.tasks[task], "label": self.classes[label]})


def encode(
    batches: list[pd.DataFrame], gold: list[Gold], classes: Iterable[Any] | None = None
) -> Coded:
    """Pool tables of task, worker, label, oldest first, leaving each worker one vote on a task.

    That vote is the answer they gave most often in the last batch in which they answered. Of
    the gold, too, the last table that names a task stands.
    """
    table = _stack([_columns(batch, COLUMNS, "labels") for batch in batches])
    names, codes = zip(*(_factorize(table[column]) for column in COLUMNS), strict=True)
    reason = np.zeros(len(table), np.int8)
    for column in 2, 1, 0:
        reason[codes[column] < 0] = 1 + column
    dropped = [table[reason > 0].assign(reason=np.array(_REASONS)[reason[reason > 0]])]
    batch = np.repeat(np.arange(len(batches), dtype=np.int32), [len(rows) for rows in batches])
    if reason.any():
        codes, batch = tuple(code[reason == 0] for code in codes), batch[reason == 0]
    if not len(batch):
        raise ValueError("There are no labels to aggregate: no row has a task, worker and label")
    _check_size(*map(len, names))

    codes, reason = _one_vote_each(codes, batch, len(names[1]), len(names[2]))
    if reason.any():
        extra = _named(names, [code[reason > 0] for code in codes])
        dropped.append(extra.assign(reason=np.array(_REASONS)[reason[reason > 0]]))
        codes = tuple(code[reason == 0] for code in codes)
    if not len(codes[0]):
        raise ValueError("There are no labels to aggregate: each worker contradicts themselves")
    tasks, task = _used(names[0], codes[0])
    workers, worker = _used(names[1], codes[1])

    answers, unmatched = _match_gold(gold, tasks)
    known = _classes(names[2], answers["label"], classes)
    _check_size(len(tasks), len(workers), len(known))
    label = positions(names[2], known)[codes[2]]
    accepted = np.zeros((len(tasks), len(known)), bool)
    accepted[answers["task"].to_numpy(int), positions(answers["label"], known)] = True
    votes = Votes(task, worker, label, len(tasks), len(workers), len(known))
    return Coded(votes, tasks, workers, known, accepted, _report([*dropped, unmatched]))


def positions(values: Iterable[Any], names: Names) -> Ints:
    """Return where each value stands in `names`, or -1. The number 1 matches the text "1".

    Examples
    --------
    >>> positions([7, "007", "8"], pd.Index(["007", "7"])).tolist()
    [1, 0, -1]
    """
    wanted = pd.Index(values if isinstance(values, pd.Index | pd.Series) else list(values))
    if not len(wanted) or (wanted.dtype == names.dtype and names.dtype != object):
        return names.get_indexer(wanted)
    return _text(names).get_indexer(_text(wanted))


def _columns(table: object, columns: list[str], what: str) -> pd.DataFrame:
    needs = f"{what} must be a table with the columns {', '.join(columns)}"
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"{needs}, not a {type(table).__name__}. `read_labels` reads a file.")
    if any(list(table.columns).count(column) != 1 for column in columns):
        raise ValueError(f"{needs}, once each; it has {', '.join(map(str, table.columns))}")
    return table[columns]


def _stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    tables = [table for table in tables if len(table)] or tables[:1]
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)


def _text(values: Names) -> Names:
    """Return values as text. A column of whole numbers with a gap in it arrives as floats."""
    if isinstance(values.dtype, pd.StringDtype) or values.dtype.kind in "iu":
        return values.astype(str)
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in values.tolist())
    return pd.Index([str(value) for value in whole], dtype=str)


def _factorize(column: "pd.Series[Any]") -> tuple[Names, Ints]:
    """Return the sorted distinct values, and each row's code; -1 if it is missing or blank."""
    try:
        codes, found = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"Each {column.name} must be a single value: {error}") from None
    names = pd.Index(found)
    if isinstance(names, pd.CategoricalIndex):
        names = names.astype(names.categories.dtype)
    names = names.infer_objects()
    if names.dtype == object:  # Of mixed types, perhaps: 1 and "1" are then one value.
        names = names[order := np.argsort([isinstance(v, str) for v in names], kind="stable")]
        codes = np.append(np.argsort(order), -1)[codes]
    keys = _text(names) if names.dtype == object else names
    order = keys.argsort(kind="stable")
    if isinstance(keys.dtype, pd.StringDtype) or keys.dtype == object:
        order = order[np.asarray(keys.str.strip() != "")[order]]
    first = ~keys[order].duplicated() if names.dtype == object else np.ones(len(order), bool)
    rank = np.full(len(names) + 1, -1, np.int32)
    rank[order] = np.cumsum(first) - 1
    return names[order[first]].rename(column.name), rank[codes]


def _check_size(n_tasks: int, n_workers: int, n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"There are {n_classes:,} different labels, and the limit is {MAX_CLASSES:,} classes. "
            "Is the label column free text, or an id?"
        )
    if max(n_tasks, n_workers) * n_classes > MAX_CELLS:
        raise ValueError(
            f"{n_tasks:,} tasks and {n_workers:,} workers in {n_classes:,} classes is too many: "
            f"the limit for either, times the classes, is {MAX_CELLS:,}"
        )


def _one_vote_each(
    codes: tuple[Ints, ...], batch: Ints, n_workers: int, n_classes: int
) -> tuple[tuple[Ints, ...], Ints]:
    """Return the codes sorted, and for each row 0 or the number of the reason to leave it out."""
    sizes = int(batch[-1]) + 1, n_classes, n_workers
    key = codes[0].astype(np.int64)  # Sorting one packed number is far faster than an argsort.
    for code, size in zip((codes[1], codes[2], batch), sizes[::-1], strict=True):
        key *= size
        key += code
    key.sort()
    key, batch = _split(key, sizes[0])
    pair, label = _split(key, n_classes)
    reason = np.zeros(len(pair), np.int8)
    again = pair[1:] == pair[:-1]
    if again.any():
        rows = np.flatnonzero(np.append(again, False) | np.append(False, again))
        reason[rows] = _repeats(pair[rows], label[rows], batch[rows])
    return (*_split(pair, n_workers), label), reason


def _split(key: Ints, size: int) -> tuple[Ints, Ints]:
    high = key // size  # NumPy divides by a constant much faster than it takes a remainder.
    key -= high * size
    return high, key


def _repeats(pair: Ints, label: Ints, batch: Ints) -> Ints:
    rows = pd.DataFrame({"pair": pair, "label": label, "batch": batch})
    old = batch < rows.groupby("pair")["batch"].transform("max")
    times = rows.groupby(["pair", "label", "batch"])["pair"].transform("size").mask(old, 0)
    best = (times == times.groupby(pair).transform("max")) & ~rows.duplicated()
    torn = best.groupby(pair).transform("sum") > 1
    return np.select([old, torn, ~best], [6, 5, 4], 0)


def _used(names: Names, codes: Ints) -> tuple[Names, Ints]:
    used = np.bincount(codes, minlength=len(names)) > 0
    return (names, codes) if used.all() else (names[used], (np.cumsum(used) - 1)[codes])


def _named(names: Iterable[Names], codes: Iterable[Ints]) -> pd.DataFrame:
    columns = zip(COLUMNS, names, codes, strict=True)
    return pd.DataFrame({column: values[code] for column, values, code in columns})


def gold_table(gold: Gold) -> pd.DataFrame:
    """Return gold as a table of task and label, with a row for each accepted answer."""
    if isinstance(gold, Mapping | pd.Series):
        gold = pd.DataFrame(list(gold.items()), columns=["task", "label"])
    table = _columns(gold, ["task", "label"], "gold")
    return table.explode("label", ignore_index=True) if table["label"].dtype == object else table


def _match_gold(golds: list[Gold], tasks: Names) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the usable gold, with its tasks coded, and the rest with a reason."""
    answers, unused = pd.DataFrame({"task": [], "label": []}), []
    for table in map(gold_table, golds):
        task, empty = positions(table["task"], tasks), _factorize(table["label"])[1] < 0
        usable, lost = (task >= 0) & ~empty, (task < 0) & ~empty
        unused.append(table[empty].assign(reason="empty gold answer"))
        unused.append(table[lost].assign(reason="gold for a task with no labels"))
        if lost.any():
            _warn(f"Gold was not used for tasks that have no labels: {_some(table['task'][lost])}")
        newer = table.assign(task=task)[usable]
        answers = _stack([answers[~answers["task"].isin(newer["task"])], newer])
    return answers, _stack(unused or [pd.DataFrame()])


def _classes(voted: Names, gold: "pd.Series[Any]", listed: Iterable[Any] | None) -> Names:
    answers = _factorize(gold)[0]
    if listed is None:
        known, unvoted = voted, answers[positions(answers, voted) < 0]
        if len(unvoted):
            _check_spelling(unvoted, voted, len(answers))
            _warn(f"Gold names classes that no worker chose: {_some(unvoted)}")
            known = _factorize(pd.Series([*voted, *unvoted], name="label"))[0]
    else:
        if isinstance(listed, str) or not isinstance(listed, Iterable):
            raise TypeError(f"classes must be a list, not {listed!r}")
        known = pd.Index(list(listed), name="label", tupleize_cols=False)
        if len(_factorize(known.to_series())[0]) != len(known) or not len(known):
            raise ValueError("classes must name each class once, and none may be empty")
        for what, values in ("labels", voted), ("gold answers", answers):
            if len(unknown := values[positions(values, known) < 0]):
                raise ValueError(f"These {what} are not among the classes: {_some(unknown)}")
    if len(known) > 1:
        return known
    return pd.Index([*known, OTHER if known[0] != OTHER else f"({OTHER})"], name="label")


def _check_spelling(unvoted: Names, voted: Names, n_answers: int) -> None:
    """Refuse gold in other words than the labels: it would prove every worker wrong."""
    theirs, ours = (_text(names).str.strip().str.lower() for names in (unvoted, voted))
    if len(unvoted) == n_answers > 1 or theirs.isin(ours).any():
        raise ValueError(
            f"The gold has {_some(unvoted)}, but the labels are {_some(voted)}. Spell them alike, "
            "or list them all in `classes` if they really differ."
        )


def _report(parts: list[pd.DataFrame]) -> pd.DataFrame:
    columns = [*COLUMNS, "reason"]
    table = _stack([part.astype(object) for part in parts]).reindex(columns=columns)
    return table.sort_values(columns, key=lambda column: column.astype(str), ignore_index=True)


def _some(values: "Names | pd.Series[Any]") -> str:
    distinct = values.drop_duplicates().tolist()
    more = f" and {len(distinct) - 5:,} more" if len(distinct) > 5 else ""
    return ", ".join(map(repr, distinct[:5])) + more


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=6)
