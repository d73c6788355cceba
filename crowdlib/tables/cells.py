"""The one place where a file or a DataFrame becomes a table of text cells."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from io import BytesIO, StringIO
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdlib._types import Ints, PathName
from crowdlib.tables.ids import as_text

Source: TypeAlias = PathName | pd.DataFrame
Rows: TypeAlias = Sequence[Sequence[str]]

MAX_BYTES = 4 * 2**30
_SAMPLE_ROWS, _SAMPLE_BYTES = 100, 2**20
_TEXT = pa.large_string()


def read_table(
    source: Source, known: Collection[str] = (), sheet: str | None = None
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
        return _from_frame(source)
    return parse_table(read_bytes(source), source_name(source), known, sheet)


def source_name(source: Source) -> str:
    """Return what a message calls `source`."""
    return "the table" if isinstance(source, pd.DataFrame) else Path(source).name


def name_key(name: str) -> str:
    """Return a column name without case, spaces or punctuation, for comparing names.

    >>> name_key("Worker ID") == name_key("worker_id")
    True
    """
    return re.sub(r"[\W_]+", "", name.casefold())


def read_bytes(path: PathName) -> bytes:
    """Return a file's bytes, unpacked if its name ends in .gz or .zip."""
    if not isinstance(path, str) and not hasattr(path, "__fspath__"):
        raise TypeError(f"Expected a path or a DataFrame, not {type(path).__name__}")
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, not a file")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path.name} is larger than the limit of {MAX_BYTES // 2**30} GB")
    if path.suffix.lower() not in (".gz", ".zip"):
        return path.read_bytes()
    try:
        return _unpack(path)
    except (BadZipFile, gzip.BadGzipFile, EOFError, RuntimeError, zlib.error) as error:
        raise ValueError(f"{path.name} cannot be unpacked: it is damaged or locked") from error


def _unpack(path: Path) -> bytes:
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as stream:
            data = b"".join(islice(iter(lambda: stream.read(2**24), b""), MAX_BYTES // 2**24))
            if not stream.read(1):
                return data
    else:
        with ZipFile(path) as archive:
            files = [f for f in archive.infolist() if f.file_size and "__MACOSX" not in f.filename]
            if len(files) != 1:
                raise ValueError(f"{path.name} holds {len(files)} files. Unpack it first.")
            if files[0].file_size <= MAX_BYTES:
                return archive.read(files[0])
    raise ValueError(f"{path.name} unpacks to more than the limit of {MAX_BYTES // 2**30} GB")


def decode(data: bytes, name: str) -> str:
    """Return the text of a file in UTF-8, UTF-16 or Windows-1252."""
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", "cp1252"]
    fits = from_bytes(data, cp_isolation=encodings, threshold=100, preemptive_behaviour=False)
    text = str(min(fits, key=lambda fit: encodings.index(fit.encoding), default="\0"))
    if "\0" in text:
        raise ValueError(f"{name} holds NUL bytes or is not text. Save it as CSV in UTF-8.")
    return text


def parse_table(
    data: bytes, name: str, known: Collection[str] = (), sheet: str | None = None
) -> pd.DataFrame:
    """Return what `read_table` does, from the bytes of the file called `name`."""
    keys = {name_key(column) for column in known}
    if data.startswith(b"PAR1"):
        try:
            return _from_frame(pd.read_parquet(BytesIO(data), dtype_backend="pyarrow"))
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{name} is a damaged Parquet file") from error
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _from_workbook(data, name, keys, sheet)
    data = decode(data, name).encode()
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if data.startswith(b"```"):  # Pasted with its Markdown fence. The first line reads as a title.
        data = data.rstrip().removesuffix(b"```")
    return _from_text(data, name, keys)


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    columns = [_column_text(column) for _, column in frame.items()]
    return _tidy([str(name) for name in frame.columns], columns, np.arange(1, len(frame) + 1))


def _column_text(column: "pd.Series[Any]") -> Any:
    if pd.api.types.infer_dtype(column) == "string":
        return pc.fill_null(pa.array(column, _TEXT, from_pandas=True), "")
    if pd.api.types.is_integer_dtype(column):
        return pc.fill_null(pa.array(column).cast(_TEXT), "")
    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype):
        return pa.array([as_text(value) for value in column], _TEXT)
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return pa.array([as_text(value) for value in values], _TEXT).take(codes)


def _from_workbook(data: bytes, name: str, keys: set[str], sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"{name} has no sheet {sheet!r}. It has {book.sheet_names}.")
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(False)
            for title in (book.sheet_names if sheet is None else [sheet])
        }
    except CalamineError as error:
        raise ValueError(f"{name} is not a workbook that can be read: {error}") from error
    headers, scores = {}, {}
    for title, rows in sheets.items():
        sample = [[as_text(value) for value in row] for row in rows[:_SAMPLE_ROWS]]
        if any(map(any, sample)):
            headers[title] = _find_header(sample, keys)
            header = sample[headers[title]]
            scores[title] = (_filled(header) > 1, _count_known(header, keys))
    best = [title for title in scores if scores[title] == max(scores.values())]
    if not best:
        raise ValueError(f"{name} is empty")
    if len(best) > 1:
        raise ValueError(f"{name} has a table on each of the sheets {best}. Name one with sheet=.")
    rows, top = sheets[best[0]], headers[best[0]]
    header = [as_text(value) for value in rows[top]]
    body = rows[top + 1 :]
    columns = [pa.array([as_text(row[i]) for row in body], _TEXT) for i in range(len(header))]
    return _tidy(header, columns, np.arange(len(body)) + top + 2)


def _from_text(data: bytes, name: str, keys: set[str]) -> pd.DataFrame:
    start = data[:_SAMPLE_BYTES].decode(errors="ignore")
    if not start.strip():
        raise ValueError(f"{name} is empty")
    samples = {separator: _sample(start, separator) for separator in ",\t;|"}
    separator = max(samples, key=lambda separator: _fit(samples[separator][0], keys))
    rows, ends = samples[separator]
    top = _find_header(rows, keys)
    offset = 0
    for _ in range(ends[top]):
        offset = data.find(b"\n", offset) + 1 or len(data)
    width = _usual([len(row) for row in rows[top + 1 :] if row] or [len(rows[top])])
    try:
        columns = _even_rows(pa.py_buffer(data)[offset:], separator, width)
    except pa.ArrowInvalid:
        columns = _uneven_rows(data[offset:].decode(), separator)
    lines = _line_numbers(columns, ends[top] + 1, data.count(b"\n", offset, -1) + 1)
    last = [cell for column in columns for cell in column[-1:].to_pylist() if cell] or [""]
    if "\n" in last[-1] and not data[-1000:].rstrip(b"\n ,;|\t").endswith(b'"'):
        raise ValueError(f"{name}, line {lines[-1]}: a quotation mark is never closed")
    for column in columns[len(rows[top]) :]:
        if len(extra := lines[np.asarray(pc.not_equal(pc.utf8_trim_whitespace(column), ""))]):
            raise ValueError(
                f"{name}, line {extra[0]}: more cells than the header on line {ends[top]} names. "
                f"A cell that holds {separator!r} needs quotation marks."
            )
    return _tidy(rows[top], columns, lines)


def _reader(text: str, separator: str) -> Any:
    csv.field_size_limit(2**31 - 1)
    return csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True)


def _sample(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the first rows, and the line on which each ends."""
    reader = _reader(text, separator)
    pairs = [(row, reader.line_num) for row in islice(reader, _SAMPLE_ROWS)]
    return [row for row, _ in pairs], [end for _, end in pairs]


def _fit(rows: Rows, keys: set[str]) -> tuple[int, float, int]:
    """Return how well a separator splits the sample: known names, even rows, then more columns."""
    header = rows[_find_header(rows, keys)]
    widths = [len(row) for row in rows if row]
    width = _usual(widths)
    even = widths.count(width) / len(widths) if width > 1 else 0
    return _count_known(header, keys), even, width


def _find_header(rows: Rows, keys: set[str]) -> int:
    """Return the first row with the most known names, or else the first as wide as the data."""
    counts = [_count_known(row, keys) for row in rows]
    if max(counts) > 1:
        return counts.index(max(counts))
    reach = [max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0) for row in rows]
    usual = _usual([end for end in reach if end] or [0])
    wide = (i for i, row in enumerate(rows) if reach[i] >= usual and _filled(row) >= min(usual, 2))
    return next(wide, 0)


def _usual(widths: list[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _count_known(row: Sequence[str], keys: set[str]) -> int:
    return len(keys & {name_key(cell) for cell in row if len(cell) < 200})


def _even_rows(body: Any, separator: str, width: int) -> list[Any]:
    from pyarrow import csv as arrow_csv

    names = [str(i) for i in range(width)]
    table = arrow_csv.read_csv(
        body,
        arrow_csv.ReadOptions(column_names=names, block_size=2**23),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, _TEXT), check_utf8=False),
    )
    if any(pc.any(pc.starts_with(column, ' "')).as_py() for column in table.columns):
        raise pa.ArrowInvalid("Arrow does not see a quotation mark that follows a space")
    return list(table.columns)


def _uneven_rows(body: str, separator: str) -> list[Any]:
    """Return the columns of rows that differ in length, which Arrow refuses."""
    reader, blocks = _reader(body, separator), []
    while rows := list(islice(reader, 500)):
        cells = zip_longest(*(row or [""] for row in rows), fillvalue="")
        blocks.append([pa.array(column, _TEXT) for column in cells])
    return [
        pa.chunked_array(
            [block[i] if i < len(block) else _blank(len(block[0])) for block in blocks]
        )
        for i in range(max(map(len, blocks), default=0))
    ]


def _blank(rows: int) -> Any:
    return pa.repeat(pa.scalar("", _TEXT), rows)


def _line_numbers(columns: list[Any], first: int, n_lines: int) -> Ints:
    lines = np.arange(len(columns[0]) if columns else 0) + first
    if len(lines) != n_lines:  # Some cells span lines.
        for column in columns:
            lines[1:] += np.cumsum(pc.count_substring(column, "\n"))[:-1]
    return lines


def _trim(column: Any) -> Any:
    trimmed = pc.utf8_trim_whitespace(column)
    return column if trimmed.equals(column) else trimmed  # Saves keeping a second copy.


def _tidy(header: Sequence[str], columns: list[Any], lines: Ints) -> pd.DataFrame:
    """Trim cells, name columns, and pass over empty rows and repeats of the header."""
    cells: dict[str, Any] = {}
    used, repeat = np.zeros(len(lines), bool), np.ones(len(lines), bool)
    for place, title in enumerate(title.strip() for title in header):
        column = _trim(columns[place] if place < len(columns) else _blank(len(lines)))
        filled = np.asarray(pc.not_equal(column, ""))
        if not title and not filled.any():
            continue
        used |= filled
        if repeat.any():
            repeat &= np.asarray(pc.equal(pc.utf8_ltrim(column, "\ufeff"), title)) | (
                ~filled if place > 1 else False
            )
        name, copy = title or f"column {place + 1}", 1
        while name in cells:
            copy += 1
            name = f"{title} ({copy})"
        cells[name] = column
    frame: pd.DataFrame = pa.table(cells).to_pandas() if cells else pd.DataFrame(index=lines)
    frame.index = pd.Index(lines, name="line")
    keep = used & ~repeat
    return frame if keep.all() else frame[keep]
