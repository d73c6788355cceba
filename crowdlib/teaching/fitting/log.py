"""A teaching log, read into the events that kernels use. docs/fitting.md gives the format."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Bools, Ints
from crowdlib.tables.cells import read_table
from crowdlib.tables.delimited import name_key
from crowdlib.tables.ids import as_text, id_key, natural_order
from crowdlib.tables.sources import Source, source_name
from crowdlib.teaching.actions import ACTIONS, LEAVE, NONE, TEACH, TEST, WORK
from crowdlib.teaching.chains import ALSO, Links, linked
from crowdlib.teaching.model import MAX_RULES

COLUMNS = ("worker", "action", "rule", "correct")
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n")
_RESULTS = (
    dict.fromkeys(["false", "0", "no", "f", "n", "wrong", "incorrect"], 0)
    | dict.fromkeys(["true", "1", "yes", "t", "y", "right", "correct"], 1)
    | dict.fromkeys(_MISSING, NONE)
)
_UNREADABLE = -2


@dataclass(frozen=True, eq=False)
class Log:
    """Events grouped by worker.

    Attributes
    ----------
    workers, rules
        Names, in the order of their indices. Workers come in order of first appearance.
    events, starts
        Rows of (kind, rule, correct). Worker w owns the rows `starts[w]:starts[w + 1]`.
    test_order
        For each test among the events, its place among the tests of the log as it was given.
    links
        The rules that some gold question needs together.
    """

    workers: Sequence[str]
    rules: tuple[str, ...]
    events: Ints
    starts: Ints
    test_order: Ints
    links: Links

    @cached_property
    def records_leaving(self) -> bool:
        """Whether any row says that a worker left."""
        return bool((self.events[:, 0] == LEAVE).any())

    @cached_property
    def tests(self) -> Ints:
        """The number of tests that each worker took."""
        return np.add.reduceat(self.events[:, 0] == TEST, self.starts[:-1], dtype=np.int64)

    @cached_property
    def right(self) -> Ints:
        """The number of tests that each worker passed."""
        return np.add.reduceat(self.events[:, 2] == 1, self.starts[:-1], dtype=np.int64)

    @cached_property
    def tests_lessons(self) -> bool:
        """Whether any worker was tested on a rule after a lesson on it."""
        kind, rule, _ = self.events.T
        pair = np.arange(len(self.workers)).repeat(np.diff(self.starts)) * len(self.rules) + rule
        lessons = np.flatnonzero(kind == TEACH)
        tests = np.flatnonzero((kind == TEST) | (kind == ALSO))
        first = pd.Series(lessons).groupby(pair[lessons]).min()
        return bool((first.reindex(pair[tests]).to_numpy() < tests).any())

    def select(self, chosen: Bools) -> "Log":
        """Return the log of the chosen workers, as if it were given one worker after another."""
        sizes = np.diff(self.starts)
        events, starts = self.events[chosen.repeat(sizes)], np.append(0, sizes[chosen].cumsum())
        workers, order = list(compress(self.workers, chosen)), np.arange(self.tests[chosen].sum())
        return Log(workers, self.rules, events, starts, order, self.links)


class _Column(NamedTuple):
    """Row i holds `texts[codes[i]]`, so that each distinct cell is parsed once."""

    codes: Ints
    texts: list[str]

    def spread(self, values: Any, dtype: type = np.int8) -> Any:
        return np.array(values, dtype)[self.codes]


class _Rows:
    """The four columns of a log's rows, and the means to name a bad row."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        given = isinstance(source, pd.DataFrame)
        frame: Any = source if given else read_table(source, COLUMNS, encoding=encoding)
        self.place = f"{source_name(source)}, {'row' if given else 'line'}"
        self.lines = pd.RangeIndex(1, len(frame) + 1) if given else frame.index
        self.worker, self.action, self.rule, self.correct = (
            _column(frame, name, source_name(source)) for name in COLUMNS
        )

    def refuse(self, bad: Bools, problem: str, column: _Column | None = None) -> None:
        if bad.any():
            row, others = int(bad.argmax()), int(bad.sum()) - 1
            found = f", not {column.texts[column.codes[row]][:80]!r}" if column else ""
            more = f" ({others + 1:,} rows have this fault)" if others else ""
            raise ValueError(f"{self.place} {self.lines[row]}: {problem}{found}{more}")


def read_log(
    source: Source, rules: int | Sequence[str | int] | None = None, encoding: str | None = None
) -> Log:
    """Return the events of a file or table with the columns worker, action, rule and correct.

    `rules` gives the rules' names in index order, or their number. By default they are the
    names in the log, sorted, with numbers in numerical order.

    Examples
    --------
    >>> table = pd.DataFrame({"worker": "ann", "action": ["test", "work"],
    ...                       "rule": ["units+dates", None], "correct": [True, None]})
    >>> read_log(table).rules
    ('dates', 'units')
    """
    rows = _Rows(source, encoding)
    kind, correct = _kinds_and_results(rows)
    names, needs = _rules(rows, (kind == TEST) | (kind == TEACH), rules)
    kept = np.flatnonzero(kind != NONE)
    merged, workers = pd.factorize(np.array(rows.worker.texts, object))
    worker, order = pd.factorize(rows.worker.spread(merged, np.int32)[kept])
    kept = kept[np.argsort(worker, kind="stable")]
    starts = np.append(0, np.bincount(worker).cumsum())
    test_order = (np.cumsum(kind == TEST, dtype=np.int32) - 1)[kept[kind[kept] == TEST]]
    events = np.empty((len(kept), 3), np.int32)
    events[:, 0], events[:, 1], events[:, 2] = kind[kept], rows.rule.codes[kept], correct[kept]
    tested = np.flatnonzero(np.bincount(events[events[:, 0] == TEST, 1]))
    links = linked(names, [needs[code] for code in tested])
    return Log(workers[order].tolist(), names, *_expand(events, starts, needs), test_order, links)


def _column(frame: pd.DataFrame, name: str, source: str) -> _Column:
    titles = [str(title) for title in (*frame.columns, *frame.index.names)]
    keys = [name_key(title.removesuffix(" (2)")) for title in titles]
    if name == "rule" and name not in keys and frame.shape[1] < len(COLUMNS):
        return _Column(np.zeros(len(frame), np.int32), [""])
    if keys[: frame.shape[1]].count(name) > 1:
        raise ValueError(f"{source} has more than one column called {name}")
    if name not in keys:
        raise ValueError(
            f"{source} has no column {name}. A teaching log has the columns {', '.join(COLUMNS)}; "
            f"this one has {', '.join(titles[: frame.shape[1]])}."
        )
    level = keys.index(name) - frame.shape[1]
    cells: Any = frame.iloc[:, level] if level < 0 else frame.index.get_level_values(level)
    try:
        codes, values = pd.factorize(cells)
    except TypeError:  # Lists of rules cannot be hashed.
        codes, values = pd.factorize(cells.map(_text))
    texts = [_text(value) for value in values.tolist()]
    return _Column(np.where(codes < 0, len(texts), codes).astype(np.int32), [*texts, ""])


def _text(value: Any) -> str:
    several = isinstance(value, list | tuple | set | frozenset | np.ndarray)
    text = "+".join(map(as_text, value)) if several else as_text(value).strip()
    return unicodedata.normalize("NFC", text)


def _kinds_and_results(rows: _Rows) -> tuple[Ints, Ints]:
    """Return each row's kind, NONE for an empty row, and its result."""
    codes = {name: code for code, name in enumerate(ACTIONS)}
    kind = rows.action.spread([codes.get(text.casefold(), NONE) for text in rows.action.texts])
    results = [_RESULTS.get(id_key(t, ".,").casefold(), _UNREADABLE) for t in rows.correct.texts]
    correct = rows.correct.spread(results)
    columns = (rows.worker, rows.action, rows.rule, rows.correct)
    filled = [column.spread(list(map(bool, column.texts)), bool) for column in columns]
    used = np.any(filled, axis=0)
    rows.refuse(used & (kind == NONE), f"action must be one of {', '.join(ACTIONS)}", rows.action)
    rows.refuse(used & ~filled[0], "the worker is missing")
    rows.refuse(
        (kind == TEST) & (correct < 0), "a test's result must be true or false", rows.correct
    )
    stray = (correct == _UNREADABLE) | ((kind == WORK) & (correct != NONE))
    rows.refuse(stray, "correct must be empty except on a test", rows.correct)
    correct[kind != TEST] = NONE  # A lesson or a removal may repeat the result that led to it.
    return kind, correct


def _rules(
    rows: _Rows, ruled: Bools, rules: int | Sequence[str | int] | None
) -> tuple[tuple[str, ...], list[list[int]]]:
    """Return the rules' names, and the indices that each distinct rule cell stands for."""
    used = np.bincount(rows.rule.codes[ruled], minlength=len(rows.rule.texts))
    given = [] if rules is None or np.ndim(rules) == 0 else _given_names(rules)
    whole = {name.casefold() for name in given}
    cells = [
        _split(text, whole) if n else [] for text, n in zip(rows.rule.texts, used, strict=True)
    ]
    spelt = {name.casefold(): name for name in sorted({name for cell in cells for name in cell})}
    found = np.array([*spelt.values()], object)[natural_order([*spelt])].tolist()
    names = given or _found_names(found, rules)
    index = {name.casefold(): i for i, name in enumerate(names)}
    if names == [""] and len(found) == 1:
        index[found[0].casefold()] = 0
    needs = [sorted({index.get(name.casefold(), NONE) for name in cell}) for cell in cells]
    if len(names) == 1:
        needs = [need or [0] for need in needs]
    bad = ruled & rows.rule.spread([not need or NONE in need for need in needs], bool)
    listed = ", ".join(map(repr, names[:10])) + ", ..." * (len(names) > 10)
    rows.refuse(bad, f"the rule must be one of {listed}", rows.rule)
    return tuple(names), needs


def _split(text: str, whole: set[str]) -> list[str]:
    parts = [id_key(part.strip(), ".,") for part in re.split(r"[+|;]", text)]
    if all(parts) and text.casefold() not in whole:
        return parts
    return [text] if text else []  # Such as "18+" or "C++".


def _given_names(rules: Any) -> list[str]:
    names = [_text(name) for name in rules]
    _checks.count("the number of rules", len(names), high=MAX_RULES)
    if len({name.casefold() for name in names}) < len(names):
        raise ValueError(f"rules must have different names, not {names}")
    return names


def _found_names(found: list[str], rules: Any) -> list[str]:
    if rules is None:
        _checks.count("the number of rules in the log", len(found), 0, MAX_RULES)
        return found or [""]
    indices = [str(i) for i in range(_checks.count("rules", rules, high=MAX_RULES))]
    if len(found) == len(indices):
        return found
    if not set(found) <= set(indices):
        raise ValueError(
            f"The log names {len(found)} rules and the model has {rules}. Pass their names in "
            f"the model's order as rules=, or number them from 0 in the log."
        )
    return indices


def _expand(events: Ints, starts: Ints, needs: list[list[int]]) -> tuple[Ints, Ints]:
    """Turn rule cells into indices, with one event for each rule of a row that has several."""
    ruled = (events[:, 0] == TEST) | (events[:, 0] == TEACH)
    sizes = np.array([len(need) for need in needs], np.int32)
    flat = np.array([rule for need in needs for rule in need] + [NONE], np.int32)
    first = sizes.cumsum(dtype=np.int32) - sizes
    copies = np.where(ruled, sizes[events[:, 1]], 1)
    events[:, 1] = np.where(ruled, first[events[:, 1]], -1)
    if (copies > 1).any():
        bounds = np.append(0, copies.cumsum())
        events, starts = events.repeat(copies, axis=0), bounds[starts]
        within = np.arange(len(events)) - bounds[:-1].repeat(copies)
        events[:, 1] += within
        before = (within < copies.repeat(copies) - 1) & (events[:, 0] == TEST)
        events[before, 0], events[before, 2] = ALSO, NONE
    events[:, 1] = flat[events[:, 1]]
    return events, starts
