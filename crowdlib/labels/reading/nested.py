"""Lists and nested records: unfolding them into rows, and reading a list as a choice."""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Ints
from crowdlib.labels.reading.columns import Text, first_rows, from_json, groups, pick, spread
from crowdlib.labels.reading.description import Export, listing
from crowdlib.labels.reading.names import LABEL, TASK, WORKER, best_named
from crowdlib.tables import ticks
from crowdlib.tables.cells import from_records
from crowdlib.tables.ids import as_text

# No cell can hold these. They stand for an empty list, and for a span, box or ranking.
EMPTY, NO_CLASS = "\1empty", "\1no class"
_BOX = r"\[(?:[-\d.]+, ?){3}[-\d.]+\]"


def unfold(export: Export, lists: Mapping[str, Text]) -> tuple[Ints, pd.DataFrame]:
    """Return raw cells for each entry of these lists, side by side, and the row behind each.

    A record's fields become columns such as "list.field". A row with no entries gives one row.
    """
    rows, records = [], []
    for row, cells in enumerate(zip(*(column.tolist() for column in lists.values()), strict=True)):
        entries = [_entries(cell) for cell in cells]
        if len({len(each) for each in entries if each}) > 1:
            raise export.error(f"in row {row + 1}, the lists {listing(lists)} differ in length.")
        for entry in list(zip_longest(*entries)) or [()]:
            rows.append(row)
            records.append(flat(dict(zip(lists, entry, strict=False))))
    return np.array(rows), from_records(records, range(len(rows)))


def _entries(cell: str) -> Sequence[Any]:
    value = from_json(cell)
    if isinstance(value, dict) and best_named(value, LABEL):  # A list for each field.
        fields = (each if isinstance(each, list) else [each] for each in value.values())
        return [dict(zip(value, entry, strict=True)) for entry in zip_longest(*fields)]
    if isinstance(value, dict):  # By worker.
        pairs = ((key, v if isinstance(v, dict) else {"label": v}) for key, v in value.items())
        return [{"worker": key} | fields for key, fields in pairs]
    return value if isinstance(value, list) else cell.split(",") if cell else []


def flattened(export: Export) -> Export:
    """Return a plain table with a column for each field of a record that holds a task or answer."""
    raw, names = export.prefixed("", raw=True), list(export.cells.columns)
    if best_named(names, LABEL):  # Other records are then inputs, which must stay whole.
        names = best_named(names, TASK[:-1]) + best_named(names, WORKER)
    for name in names:
        listed = name.endswith("s") or name in export.request.label
        if not listed and export.cells[name].str.startswith("{").all():
            fields = spread(export.cells[name], lambda cell: flat({"": from_json(cell) or cell}))
            del raw[name]
            raw |= {name + key: column for key, column in fields.items()}
    return export if list(raw) == list(export.raw) else export.with_rows(pd.DataFrame(raw))


def flat(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return a record with the fields of records within it brought up, as "outer.inner"."""
    fields: dict[str, Any] = {}
    for key, value in record.items():
        name = f"{prefix}{key}"
        fields |= flat(value, name + ".") if isinstance(value, dict) else {name: value}
    return fields


def choice(value: Any) -> str:
    """Return the label for a JSON value: itself, or for a list its one entry or its ticks."""
    if isinstance(value, dict):
        return choice(*value.values()) if len(value) == 1 else NO_CLASS
    if not isinstance(value, list):
        return str(value).lower() if isinstance(value, bool) else as_text(value).strip()
    options = [NO_CLASS if isinstance(each, list) else choice(each) for each in value]
    if NO_CLASS in options:
        return NO_CLASS
    return ticks.join(options) if len(options) > 1 else "".join(options or EMPTY)


def choices(column: Text) -> Text:
    """Return a column in which `choice` has read each cell that holds a list or a record."""
    if not column.str.startswith(("[", "{")).any():
        return column
    codes, cells = pd.factorize(column)
    pairs = [(cell, from_json(cell)) for cell in cells.tolist()]
    labels = [cell if value is None else choice(value) for cell, value in pairs]
    # Lists that all hold the same options, in different orders, rank them. Four numbers are a box.
    given = [label for label in labels if label]
    ranks = len(given) > 1 and len(set(given)) == 1 and "|" in given[0]
    if ranks or (len(given) > 5 and all(re.fullmatch(_BOX, cell) for cell in cells if cell)):
        labels = [label and NO_CLASS for label in labels]
    return pick(labels, codes)


def ticked(options: Mapping[str, Any]) -> Text:
    """Return the labels, given for each option the rows that tick it."""
    codes = groups(*options.values())
    return pick((choice([o for o in options if options[o][r]]) for r in first_rows(codes)), codes)
