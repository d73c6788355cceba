"""Operations on whole columns of text. They loop over distinct values, never over rows."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Ints
from crowdlib.tables.ids import as_text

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


def spread(column: Text, function: Callable[[str], Mapping[str, str]]) -> dict[str, Text]:
    """Return a column for each key that `function` finds in any cell."""
    codes, values = pd.factorize(column)
    records = [function(value) for value in values.tolist()]
    keys = dict.fromkeys(key for record in records for key in record)
    return {key: pick((record.get(key, "") for record in records), codes) for key in keys}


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
    codes: Ints = pd.factorize(columns[0])[0]
    for column in columns[1:]:
        more, values = pd.factorize(column)
        codes = pd.factorize(codes * len(values) + more)[0]
    return codes


def first_rows(codes: Ints) -> Ints:
    """Return the row at which each of the numbers from `groups` first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def varying(columns: Mapping[str, Text], codes: Ints) -> list[str]:
    """Return the names of the columns that differ within some group."""
    first = first_rows(codes)[codes]
    return [
        name
        for name, column in columns.items()
        if any(_differs(column[:rows], first[:rows]) for rows in (10_000, len(codes)))
    ]


def _differs(column: Text, places: Ints) -> bool:
    """Return whether any cell differs from the one at its row's entry in `places`."""
    return not pick(column, places).equals(column)


def from_json(cell: str) -> Any:
    """Return the list or object in a cell, or None if it holds neither."""
    try:
        return json.loads(cell) if cell.startswith(("[", "{")) else None
    except (ValueError, RecursionError):
        return None


def json_text(value: Any) -> str:
    """Return a JSON value as a cell."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    return as_text(value)


def several(choices: Iterable[str]) -> str:
    """Return the one class that stands for ticking all these choices, in any order."""
    return "|".join(sorted(set(choices) - {""}))


def words(name: str) -> set[str]:
    """Return the words of a column's name.

    >>> sorted(words("workerIP_2"))
    ['ip', 'worker']
    """
    return set(re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold()))
