"""Known answers, which are gold or an audit, in any of the forms that a caller may give."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib.tables.ids import factorize, listing, positions

Table: TypeAlias = "pd.DataFrame | pd.Series[Any] | Mapping[Any, Any]"
Known: TypeAlias = "Table | Sequence[Known | None]"


def known_table(
    known: "Known | None", name: str = "gold", extra: Sequence[str] = ("weight",)
) -> pd.DataFrame:
    """Return task, label and any of the `extra` columns given, with a row per accepted answer.

    The tables of a list add up, and where two answer one task the later stands. A row with an
    empty label is kept, and overrules nothing. Messages call the argument `name`.

    >>> known_table([{1: "cat", 2: "cat"}, {"2": ["dog", "fox"]}]).to_numpy().tolist()
    [[1, 'cat'], ['2', 'dog'], ['2', 'fox']]
    """
    if known is not None and not isinstance(known, list | tuple):
        return _one_table(known, name, extra)
    tables: list[pd.DataFrame] = []
    for each in known or ():
        newer = known_table(each, name, extra)
        answered = factorize(newer["task"][factorize(newer["label"])[1] >= 0])[0]
        tables = [*(old[positions(old["task"], answered) < 0] for old in tables), newer]
    if not (tables := [table for table in tables if len(table)]):
        return pd.DataFrame(columns=["task", "label"])
    return pd.concat(tables, ignore_index=True).fillna({"weight": 1.0})


def _one_table(known: object, name: str, extra: Sequence[str]) -> pd.DataFrame:
    if isinstance(known, Mapping | pd.Series):
        known = pd.DataFrame(list(known.items()), columns=["task", "label"])
    columns = ["task", "label"]
    if isinstance(known, pd.DataFrame):
        known = known.rename(columns=lambda column: str(column).strip().lower())
        columns += [column for column in extra if column in known]
        if known.empty:
            return pd.DataFrame(columns=columns)
    table = _checks.columns(name, known, columns, ", or a Series or dict by task")
    table = table.dropna(how="all").reset_index(drop=True)
    if table["label"].dtype == object:
        table = table.explode("label", ignore_index=True)
    if "weight" not in table:
        return table
    weight = pd.to_numeric(table["weight"], errors="coerce").astype(float)
    if (bad := ~(np.isfinite(weight) & (weight > 0)) & (factorize(table["label"])[1] >= 0)).any():
        raise ValueError(f"{name} needs a weight above 0 for tasks {listing(table['task'][bad])}")
    return table.assign(weight=weight)
