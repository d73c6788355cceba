"""Keeping a spreadsheet from running a CSV cell such as =1+1, by an apostrophe in front of it."""

import pandas as pd

_START = "'*[ \t\r\n]*[-=+@]"  # Apostrophes that are there already get one more: none is lost.
_NUMBER = r"-[0-9]+(?:\.[0-9]+)?"


def is_formula(cells: "pd.Series[str]") -> "pd.Series[bool]":
    """Return which cells start as a formula does. A negative number is only a number."""
    starts = cells.str.match(_START)
    return starts & ~cells.str.fullmatch(_NUMBER) if starts.any() else starts


def guard(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Return cells that a spreadsheet shows as text.

    >>> guard(pd.Series(["=1+1", "-1", "a=b"])).tolist()
    ["'=1+1", '-1', 'a=b']
    """
    risky = is_formula(cells)
    return cells.mask(risky, "'" + cells) if risky.any() else cells


def unguard(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Return the cells that `guard` was given."""
    return cells.str.replace(f"^'({_START})", r"\1", regex=True)
