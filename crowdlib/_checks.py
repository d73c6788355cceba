"""Argument checks. Each returns the value in a plain form, or raises an error naming it."""

import math
from collections.abc import Collection, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd


def number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """Return a finite number from `low` to `high`; `above` rules out `low` itself."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    result = float(value)
    if not math.isfinite(result):
        raise ValueError(f"{name} must be a finite number, not {value}")
    if result < low or result > high or (above and result == low):
        limits = []
        if low > -math.inf:
            limits.append(f"{'above' if above else 'at least'} {low:,}")
        if high < math.inf:
            limits.append(f"at most {high:,}")
        raise ValueError(f"{name} must be {' and '.join(limits)}, not {value}")
    return result


def probability(name: str, value: object) -> float:
    """Return a number from 0 to 1."""
    return number(name, value, 0, 1)


def count(name: str, value: object, low: int = 1, high: float = math.inf) -> int:
    """Return a whole number from `low` to `high`."""
    result = number(name, value, low, high)
    if not result.is_integer():
        raise ValueError(f"{name} must be a whole number, not {value}")
    return int(result)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """Return one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def confidence(value: object) -> float:
    """Return a confidence to aim for, above 0 and below 1."""
    if (result := number("confidence", value, 0, 1, above=True)) == 1:
        raise ValueError("confidence must be below 1: no number of labels gives certainty")
    return result


def items(name: str, values: Any) -> Any:
    """Return a list, or another iterable. Text and tables would be taken apart, so are refused."""
    if isinstance(values, str | bytes | pd.DataFrame) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, not a {type(values).__name__}")
    return values


def listed(value: Any) -> list[Any]:
    """Return an argument that may be absent, single or several as a list."""
    if isinstance(value, list | tuple | pd.Index):
        return list(value)
    return [] if value is None else [value]


def columns(name: str, table: object, names: Sequence[str], other: str = "") -> pd.DataFrame:
    """Return these columns of a table. A message names the `other` forms that are accepted."""
    needs = f"{name} must be a table with the columns {', '.join(names)}"
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"{needs}{other}, not a {type(table).__name__}")
    if any(list(table.columns).count(column) != 1 for column in names):
        raise ValueError(f"{needs}, once each; it has {', '.join(map(str, table.columns))}")
    return table[list(names)]


def generator(rng: object) -> np.random.Generator:
    """Return the generator for a seed, or the generator that was given."""
    if isinstance(rng, np.random.Generator):
        return rng
    if isinstance(rng, bool) or not isinstance(rng, int | np.integer):
        raise TypeError(f"rng must be a whole-number seed or a numpy Generator, not {rng!r}")
    if rng < 0:
        raise ValueError(f"rng must be a seed of at least 0, not {rng}")
    return np.random.default_rng(rng)
