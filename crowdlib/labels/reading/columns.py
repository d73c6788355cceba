"""Operations on whole columns of text. They loop over distinct values, never over rows."""

import ast
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Ints
from crowdlib.tables.cells import from_records, trimmed

if TYPE_CHECKING:
    Text: TypeAlias = pd.Series[str]
else:
    Text = pd.Series


def pick(values: Iterable[str], places: Ints) -> Text:
    """Return the column whose row n holds `values[places[n]]`."""
    values = values if isinstance(values, pd.Series | pd.Index) else list(values)
    return pd.Series(pd.Series(values, dtype=str).array.take(places))


def constant(value: str, rows: int) -> Text:
    """Return a column that holds one value."""
    return pick([value], np.zeros(rows, np.intp))


def filled(column: Text) -> Bools:
    """Return which cells are not empty."""
    return (column != "").to_numpy(bool)


def mapped(column: Text, function: Callable[[str], str]) -> Text:
    """Return `function` of each cell."""
    codes, values = pd.factorize(column)
    return pick(map(function, values.tolist()), codes)


def among(column: Text, *values: str) -> Bools:
    """Return which cells hold one of these lower-case values, in any letter case."""
    codes, found = pd.factorize(column)
    return np.asarray(found.str.lower().isin(values))[codes]


def is_true(column: Text) -> Bools:
    """Return which cells of a flag are set, however a spreadsheet respelt them."""
    return among(column, "true", "t", "1", "1.0", "yes", "y", "x", "wahr", "vrai", "verdadero")


def spread(column: Text, function: Callable[[str], Mapping[str, Any]]) -> dict[str, Text]:
    """Return a column of raw cells for each key that `function` finds in any cell."""
    codes, values = pd.factorize(column)
    cells = from_records([function(value) for value in values.tolist()], range(len(values)))
    return {name: pick(cells[name], codes) for name in cells.columns}


def plain(cells: Mapping[str, Text]) -> dict[str, Text]:
    """Return columns of raw cells as trimmed text."""
    return {name: trimmed(column.to_frame(name))[name] for name, column in cells.items()}


def in_turn(columns: Sequence[Text]) -> Text:
    """Return the first row's cells in these columns, then the second row's, and so on."""
    order = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1).T.ravel()
    return pick(pd.concat(columns), order)


def sample(column: Text) -> Text:
    """Return filled cells from all over a column, and not too many."""
    rows = np.flatnonzero(filled(column))
    return pick(column, rows[:: len(rows) // 20_000 + 1])


def joined(columns: Sequence[Text]) -> Text:
    """Return the cells of each row joined with "|", or "" where all are empty."""
    if len(columns) == 1:
        return columns[0]
    if any(column.str.contains("|", regex=False).any() for column in columns):
        plain = sum((("|" + column) for column in columns[1:]), columns[0])
        if plain.nunique() < len(first_rows(groups(*columns))):  # "a|b", "c" is not "a", "b|c".
            columns = [column.str.replace(r"([|\\])", r"\\\1", regex=True) for column in columns]
    result: Text = sum((("|" + column) for column in columns[1:]), columns[0])
    return result.where(np.logical_or.reduce([filled(column) for column in columns]), "")


def groups(*columns: Any) -> Ints:
    """Number the distinct rows of `columns` from 0, in order of first appearance."""
    codes = _codes(columns[0])
    for column in columns[1:]:
        codes = pd.factorize(_pairs(codes, column))[0]
    return codes


def repeated(first: Text, second: Text) -> Ints:
    """Return the rows whose pair of values is in another row too."""
    pairs = _pairs(_codes(first), second)
    ordered = np.sort(pairs)  # Faster than hashing, as few pairs repeat.
    return np.flatnonzero(np.isin(pairs, ordered[1:][np.diff(ordered) == 0]))


def _pairs(codes: Ints, column: Any) -> Ints:
    more = _codes(column)
    return np.asarray(codes * (more.max(initial=0) + 1) + more)


def _codes(column: Any) -> Ints:
    if isinstance(column, pd.Series) and len(column) > 10_000:
        # A task's rows tend to stand together, and comparing neighbours is faster than hashing.
        starts = np.append(True, np.asarray(column.array[1:] != column.array[:-1], bool))
        if starts.mean() < 0.5:
            return np.asarray(pd.factorize(column[starts])[0][np.cumsum(starts) - 1])
    return np.asarray(pd.factorize(column)[0])


def first_rows(codes: Ints) -> Ints:
    """Return the row at which each of the numbers from `groups` first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def varying(columns: Mapping[str, Text], codes: Ints) -> list[str]:
    """Return the names of the columns that differ within some group."""
    order = None if (np.diff(codes) >= 0).all() else np.argsort(codes, kind="stable")
    together = np.diff(codes if order is None else codes[order]) == 0
    cells = {name: c.array if order is None else c.array.take(order) for name, c in columns.items()}
    return [name for name, c in cells.items() if (np.asarray(c[1:] != c[:-1]) & together).any()]


def from_json(cell: str) -> Any:
    """Return the list or record in a cell, as JSON or Python writes it, or else None."""
    try:
        if cell.startswith(("['", "[{'", "{'")):
            return ast.literal_eval(cell)
        return json.loads(cell) if cell.startswith(("[", "{")) else None
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
