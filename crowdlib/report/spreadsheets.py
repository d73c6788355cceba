"""Tables as CSV and as an Excel workbook, with users' text kept as text."""

from collections.abc import Mapping
from datetime import datetime
from io import BytesIO

import pandas as pd
import pyarrow as pa

from crowdlib.tables.formulas import guard

MAX_WORKBOOK_CELLS = 500_000  # Beyond this, the workbook would take longer than all the rest.
DIGITS = 6
_READ_BACK = ("question", "gold", "weight")  # No input may pose as one of these in a sheet.


def table_files(
    tables: Mapping[str, pd.DataFrame], names: Mapping[str, str], inputs: pd.DataFrame
) -> dict[str, bytes]:
    """Return the files for a report's tables, by file name. `names` has that of each table."""
    needless = {"models", "audit", *["expert"] * (names["expert"] != "expert.csv")}
    tables = {
        name: table if name == "dropped" or "task" not in table else _with_inputs(table, inputs)
        for name, table in tables.items()
        if len(table) or name not in needless
    }
    files = {names[name]: _as_csv(table) for name, table in tables.items()}
    tables.pop("audit", None)  # It would lie beside the crowd's answers.
    if sum(table.size for table in tables.values()) <= MAX_WORKBOOK_CELLS:
        files["tables.xlsx"] = _as_workbook(tables)
    return files


def _with_inputs(table: pd.DataFrame, inputs: pd.DataFrame) -> pd.DataFrame:
    """Return a table of tasks with each one's inputs, but for any that just repeats `task`."""
    shown = inputs.reindex(table["task"], fill_value="").set_axis(table.index)
    if "task" in shown and shown["task"].equals(table["task"]):
        shown = shown.drop(columns="task")
    taken = {*table.columns, *shown.columns}
    for name in shown.columns.intersection([*table.columns, *_READ_BACK]):
        other = f"input {name}"
        while other in taken:
            other = f"input {other}"
        shown = shown.rename(columns={name: other})
    return pd.concat([table, shown], axis=1)


def _as_csv(table: pd.DataFrame) -> bytes:
    """Return a table in UTF-8, marked as such for Excel if any character needs that."""
    from pyarrow import csv

    columns = [  # Adding 0 drops the sign of a number that rounds to -0.
        pa.array(cells.round(DIGITS) + 0 if cells.dtype.kind in "fi" else guard(cells.astype(str)))
        for _, cells in table.items()
    ]
    buffer = BytesIO()
    csv.write_csv(pa.table(columns, guard(table.columns.to_series()).tolist()), buffer)
    data = buffer.getvalue()
    return data if data.isascii() else b"\xef\xbb\xbf" + data


def _as_workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """Return a sheet per table. Cells have types here, so 007 and =1+1 stay as they are."""
    from xlsxwriter import Workbook

    buffer = BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # The same tables, the same bytes.
        bold, text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        styles = {"f": book.add_format({"num_format": "0.000"}), "i": None}
        for title, table in tables.items():
            sheet = book.add_worksheet(title)
            sheet.freeze_panes(1, 1)
            sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
            for place, (name, cells) in enumerate(table.items()):
                style = styles.get(cells.dtype.kind, text)
                write = sheet.write_string if style is text else sheet.write_number
                widest = max(map(len, [f"{name}   ", *(cells[:100] if style is text else [])]))
                sheet.set_column(place, place, min(widest + 2, 50), style)
                sheet.write_string(0, place, name, bold)
                for row, value in enumerate(cells.astype(object).where(cells.notna(), ""), 1):
                    if value != "":
                        write(row, place, value)
    return buffer.getvalue()
