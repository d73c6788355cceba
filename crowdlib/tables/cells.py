"""The one place where a file or a DataFrame becomes a table of text cells.

A raw cell is text exactly as it came. A JSON value of another type, such as a number or a list,
is `TYPED` followed by its JSON, and `TYPED` alone is a field that the record does not have.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdlib._types import Ints
from crowdlib.tables import delimited
from crowdlib.tables.asking import Unclear
from crowdlib.tables.delimited import TEXT, name_key
from crowdlib.tables.ids import as_text
from crowdlib.tables.sources import Source, decode, read_files, source_name

TYPED = "\0"
_JSON = json.JSONEncoder(ensure_ascii=False, default=lambda v: getattr(v, "tolist", v.__str__)())


@dataclass(frozen=True)
class Dialect:
    """How a file is written, as far as the caller says. See `read_labels`."""

    sheet: str | None = None
    encoding: str | None = None
    header: bool = True
    quotes: str | None = None


def read_table(
    source: Source, known: Collection[str] = (), sheet: str | None = None, **dialect: Any
) -> pd.DataFrame:
    """Return the cells of a CSV, TSV, Excel or Parquet file, or of a DataFrame, as text.

    Cells are trimmed, and a missing one is "". The index holds the line on which each row starts;
    a DataFrame or Parquet file counts its rows from 1. Titles above the header, empty rows and
    repeats of the header are passed over. A repeated column name becomes "name (2)".

    `known` lists column names that the caller expects, in any letter case. They help to find the
    separator, the header and, unless `sheet` names it, the sheet.

    >>> read_table(pd.DataFrame({"task": ["007", " 7"], "label": [1, None]})).to_dict("list")
    {'task': ['007', '7'], 'label': ['1', '']}
    """
    if isinstance(source, pd.DataFrame):
        return trimmed(from_frame(source))
    (name, data), *others = read_files(source)
    if others:
        raise ValueError(f"{source_name(source)} holds several files. Give one of them.")
    tables = parse_tables(data, name, known, Dialect(sheet, **dialect))
    return trimmed(likeliest_sheet(name, tables, known))


def likeliest_sheet(
    name: str, sheets: Mapping[str, pd.DataFrame], known: Collection[str]
) -> pd.DataFrame:
    """Return the sheet that has the most known columns."""
    keys = set(map(name_key, known))
    scores = {title: delimited.count_known(list(sheets[title].columns), keys) for title in sheets}
    if len(best := [title for title in scores if scores[title] == max(scores.values())]) > 1:
        problem = f"{name} has a table on each of the sheets {best}."
        raise Unclear(problem, *({"sheet": title} for title in best))
    return sheets[best[0]]


def parse_tables(
    data: bytes, name: str, known: Collection[str], dialect: Dialect
) -> dict[str, pd.DataFrame]:
    """Return the raw cells of a file by its name, or of a workbook's likeliest sheets by theirs."""
    keys = {name_key(column) for column in known}
    if data.startswith(b"PAR1"):
        try:
            return {name: from_frame(pd.read_parquet(BytesIO(data), dtype_backend="pyarrow"))}
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{name} is a damaged Parquet file") from error
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _from_workbook(data, name, keys, dialect)
    text = decode(data, name, dialect.encoding)
    cells = delimited.split_text(text, name, keys, dialect.header, dialect.quotes)
    table = _tidy(*cells, dialect.header)
    if text.startswith('"') and "NA" in text:  # R quotes all text, so a bare NA is not text.
        bare = re.search(r"NA(?<![^\n,;\t]NA)(?![^\r\n,;\t])", text) is not None
        if bare != ('"NA"' in text):
            table.attrs["missing"] = "NA" if bare else ""
    return {name: table}


def raw_cell(value: Any) -> str:
    """Return a JSON value as a raw cell."""
    if isinstance(value, str) and not value.startswith(TYPED):
        return value
    return TYPED + (str(value) if type(value) is int else _JSON.encode(value))


def raw_value(cell: str) -> Any:
    """Return the JSON value in a raw cell."""
    return json.loads(cell[1:] or "null") if cell.startswith(TYPED) else cell


def from_records(records: Sequence[Mapping[str, Any]], lines: Iterable[int]) -> pd.DataFrame:
    """Return JSON records as raw cells."""
    keys = dict.fromkeys(key for record in records for key in record)
    cells = {key: [raw_cell(r[key]) if key in r else TYPED for r in records] for key in keys}
    return pd.DataFrame(cells, index=list(lines), dtype=str)


def trimmed(raw: pd.DataFrame, trim: bool = True) -> pd.DataFrame:
    """Return raw cells as plain text: null as "", 1.0 as "1", and trimmed unless told not to."""
    cells = raw.copy(deep=False)
    for name, column in raw.items():
        if not _has_plain_ends(text := pa.table({"": column})[0].cast(TEXT)):
            if pc.any(pc.starts_with(text, TYPED)).as_py():
                text = pc.replace_substring_regex(text, r"^\x00(?:null$|NaN$|(-?\d+)\.0$)?", r"\1")
            cells[name] = pd.array(pc.utf8_trim_whitespace(text) if trim else text, dtype=str)
    return cells


def _has_plain_ends(text: Any) -> bool:
    """Return whether each cell starts and ends in visible ASCII, which saves copying most."""
    for chunk in text.chunks:
        _, offsets, data = chunk.buffers()
        if data is not None and data.size:
            edges = np.frombuffer(offsets, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
            ends = np.frombuffer(data, np.int8).take(np.append(edges, edges - 1), mode="clip")
            if ends.min() <= ord(" "):
                return False
    return True


def from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a DataFrame as raw cells. A named index counts as columns."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    columns = [_column_text(column) for _, column in frame.items()]
    return _tidy([str(name) for name in frame.columns], columns, np.arange(1, len(frame) + 1))


def _column_text(column: "pd.Series[Any]") -> Any:
    if pd.api.types.infer_dtype(column) == "string":
        return pc.fill_null(pa.array(column, TEXT, from_pandas=True), "")
    if pd.api.types.is_integer_dtype(column):
        return pc.fill_null(pa.array(column).cast(TEXT), "")
    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype):
        nested = list, tuple, dict, np.ndarray
        return pa.array([(raw_cell if isinstance(v, nested) else as_text)(v) for v in column], TEXT)
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return pa.array([as_text(value) for value in values], TEXT).take(codes)


def _from_workbook(
    data: bytes, name: str, keys: set[str], dialect: Dialect
) -> dict[str, pd.DataFrame]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        if dialect.sheet not in (None, *book.sheet_names):
            raise ValueError(f"{name} has no sheet {dialect.sheet!r}. It has {book.sheet_names}.")
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(False)
            for title in (book.sheet_names if dialect.sheet is None else [dialect.sheet])
        }
    except CalamineError as error:
        raise ValueError(f"{name} is not a workbook that can be read: {error}") from error
    tables, scores = {}, {}
    for title, values in sheets.items():
        rows = [[as_text(value) for value in row] for row in values]
        if any(map(any, rows)):
            top = delimited.find_header(rows[: delimited.SAMPLE_ROWS], keys)
            top = top if dialect.header else -1
            header = rows[top] if dialect.header else [str(i + 1) for i in range(len(rows[0]))]
            columns = [pa.array(column, TEXT) for column in zip(*rows[top + 1 :], strict=True)]
            lines = np.arange(top + 1, len(rows)) + 1
            tables[title] = _tidy(header, columns, lines, dialect.header)
            scores[title] = tables[title].shape[1] > 1, delimited.count_known(header, keys) > 1
    if not tables:
        raise ValueError(f"{name} is empty")
    best = {title: tables[title] for title in tables if scores[title] == max(scores.values())}
    return best if len(best) > 1 else {name: next(iter(best.values()))}


def _tidy(
    header: Sequence[str], columns: list[Any], lines: Ints, titled: bool = True
) -> pd.DataFrame:
    """Name columns, and pass over empty rows and repeats of the header."""
    cells: dict[str, Any] = {}
    used, repeat = np.zeros(len(lines), bool), np.full(len(lines), titled)
    for place, title in enumerate(title.strip() for title in header):
        column = columns[place] if place < len(columns) else delimited.blank(len(lines))
        if not (title and used.all() and not repeat.any()):
            text = pc.utf8_trim_whitespace(column)
            filled = np.asarray(pc.not_equal(text, ""))
            if not title and not filled.any():
                continue
            used |= filled
            same = np.asarray(pc.equal(pc.utf8_ltrim(text, "\ufeff"), title))
            repeat &= same | (~filled & (place > 1))
        name, copy = title or f"column {place + 1}", 1
        while name in cells:
            copy += 1
            name = f"{title} ({copy})"
        cells[name] = column
    frame: pd.DataFrame = pa.table(cells).to_pandas() if cells else pd.DataFrame(index=lines)
    frame.index = pd.Index(lines, name="line")
    keep = used & ~repeat
    return frame if keep.all() else frame[keep]
