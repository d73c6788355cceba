"""When two ids, or two classes, are the same: 7, 7.0 and "7" are one, and "007" is another."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, time
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdlib._types import Ints

Names: TypeAlias = "pd.Index[Any]"


def as_text(value: Any) -> str:
    """Return the text by which a value is compared: "" if it is missing, and 7.0 as "7"."""
    if isinstance(value, str):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime | time):
        return value.isoformat()
    return str(value)


def as_texts(values: Iterable[Any]) -> "pd.Index[str]":
    """Return `as_text` of each value."""
    index = _index(values)
    if isinstance(index.dtype, pd.StringDtype) or index.dtype.kind in "iu":
        return index.astype(str).fillna("")
    return pd.Index([as_text(value) for value in index.tolist()], dtype=str)


def by_text(ids: Iterable[Any]) -> dict[str, Any]:
    """Return the first spelling of each id, by its text. So 7 may stand for "7" and 7.0 too."""
    found: dict[str, Any] = {}
    for each in ids:
        found.setdefault(as_text(each), each)
    return found


def positions(values: Iterable[Any], names: Iterable[Any]) -> Ints:
    """Return where each value stands among the distinct `names`, or -1.

    >>> positions([7, "007", "8"], ["007", "7"]).tolist()
    [1, 0, -1]
    """
    wanted, known = _index(values), _index(names)
    if not len(wanted):
        return np.zeros(0, np.intp)
    if wanted.dtype == known.dtype and known.dtype.kind != "O":
        return known.get_indexer(wanted)
    texts = (pa.array(as_texts(each), pa.large_string()) for each in (wanted, known))
    return np.array(pc.index_in(*texts).fill_null(-1), np.intp)  # Several times faster than pandas.


def factorize(column: "pd.Series[Any]") -> tuple[Names, Ints]:
    """Return the sorted distinct values, and each row's code; -1 if it is missing or blank."""
    try:
        codes, found = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"Each {column.name} must be a single value: {error}") from None
    names = pd.Index(found)
    if isinstance(names, pd.CategoricalIndex):
        names = names.astype(names.categories.dtype)
    names = names.infer_objects()
    if names.dtype == object:  # Of mixed types, perhaps. Of 1 and "1", the number is kept.
        names = names[order := np.argsort([isinstance(v, str) for v in names], kind="stable")]
        codes = np.append(np.argsort(order), -1)[codes]
    keys = as_texts(names) if names.dtype == object else names
    order = keys.argsort(kind="stable")
    if isinstance(keys.dtype, pd.StringDtype):
        order = order[np.asarray(keys.str.strip() != "")[order]]
    first = ~keys[order].duplicated() if names.dtype == object else np.ones(len(order), bool)
    rank = np.full(len(names) + 1, -1, np.int32)
    rank[order] = np.cumsum(first) - 1
    return names[order[first]].rename(column.name), rank[codes]


def id_key(text: str, points: str = ".") -> str:
    """Return "7.0" as "7", and a decomposed accent as a composed one. `points` mark decimals."""
    return re.sub(rf"^(-?\d+)[{points}]0+$", r"\1", unicodedata.normalize("NFC", text))


def class_key(text: str) -> str:
    """Return what "Yes" and "yes", or "1" and "1.0", share. Single letters keep their case."""
    key = id_key(text)
    return key.casefold() if len(key) > 1 else key


def natural_order(ids: Iterable[str]) -> Ints:
    """Return the order in which t2 comes before t10."""
    padded = pc.replace_substring_regex(pa.array(ids, pa.string()), r"(\d+)", "0" * 19 + r"\1")
    keys = pc.replace_substring_regex(padded, r"0*(\d{20,})", r"\1")
    return np.asarray(pc.sort_indices(keys), np.intp)


def union(names: Names, more: Names, what: str) -> Names:
    """Return `names` and those of `more` that are new, sorted, as an index called `what`."""
    new = more[positions(more, names) < 0]
    new = as_texts(new) if len(names) and isinstance(names.dtype, pd.StringDtype) else new
    return factorize(pd.Series([*names, *new], name=what))[0] if len(new) else names


def listing(values: Iterable[Any], limit: int = 5) -> str:
    """Return the first few distinct values, for a message."""
    distinct = _index(values).unique()
    shown = (repr(v[:60] if isinstance(v, str) else v) for v in distinct[:limit].tolist())
    more = f" and {len(distinct) - limit:,} more" if len(distinct) > limit else ""
    return ", ".join(shown) + more or "(none)"


def _index(values: Iterable[Any]) -> Names:
    listed = values if hasattr(values, "dtype") else list(values)
    index: Names = pd.Index(listed, tupleize_cols=False)
    return index
