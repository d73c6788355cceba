"""Tables as CSV and as an Excel workbook, with users' text kept as text."""

from collections.abc import Mapping
from datetime import datetime
from io import BytesIO

import pandas as pd
import pyarrow as pa

from crowdlib.tables.formulas import guard

MAX_WORKBOOK_CELLS = 500_000  # Beyond this, the workbook would take longer than all the rest.
_DIGITS = 6


def as_csv(table: pd.DataFrame) -> bytes:
    """Return a table in UTF-8, marked as such for Excel if any character needs that."""
    from pyarrow import csv

    columns = [
        pa.array(cells.round(_DIGITS) if cells.dtype.kind in "fi" else guard(cells.astype(str)))
        for _, cells in table.items()
    ]
    buffer = BytesIO()
    csv.write_csv(pa.table(columns, guard(table.columns.to_series()).tolist()), buffer)
    data = buffer.getvalue()
    return data if data.isascii() else b"\xef\xbb\xbf" + data


def as_workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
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
