"""Argument checks. Each returns the value as a plain Python one, or raises an error naming it."""

import math
from collections.abc import Collection
from numbers import Real

import numpy as np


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


def generator(rng: object) -> np.random.Generator:
    """Return the generator for a seed, or the generator that was given."""
    if isinstance(rng, np.random.Generator):
        return rng
    if isinstance(rng, bool) or not isinstance(rng, int | np.integer):
        raise TypeError(f"rng must be a whole-number seed or a numpy Generator, not {rng!r}")
    if rng < 0:
        raise ValueError(f"rng must be a seed of at least 0, not {rng}")
    return np.random.default_rng(rng)
