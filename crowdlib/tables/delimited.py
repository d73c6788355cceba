"""Splitting delimited text into a header and columns, whatever its separator."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from io import StringIO
from itertools import islice, zip_longest
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdlib._types import Ints
from crowdlib.tables.asking import Unclear

Rows: TypeAlias = Sequence[Sequence[str]]

TEXT = pa.large_string()
SAMPLE_ROWS = 100


@lru_cache(2**12)
def name_key(name: str) -> str:
    """Return a column name without case, spaces or punctuation, for comparing names.

    >>> name_key("Worker ID") == name_key("worker_id")
    True
    """
    return re.sub(r"[\W_]+", "", name.casefold())


def split_text(
    text: str, name: str, keys: set[str], header: bool, quotes: str | None
) -> tuple[list[str], list[Any], Ints]:
    """Return the header, the columns, and the line on which each row starts."""
    if "\r" in text:  # Old Macs end lines with it, and Python on Windows may write it twice.
        bare = re.search(r"[\r\n]+", text)[0].endswith("\r")  # type: ignore[index]
        text = text.replace("\r", "\n") if bare else text.replace("\r\r\n", "\r\n")
    if text.startswith("```"):  # Pasted with its Markdown fence. The first line reads as a title.
        text = text.rstrip().removesuffix("```")
    if not (start := text[: 2**20]).strip():
        raise ValueError(f"{name} is empty")
    samples = {separator: _sample(start, separator, quotes) for separator in ",\t;|"}
    separator = max(samples, key=lambda separator: _fit(samples[separator][0], keys))
    rows, ends = samples[separator]
    top = find_header(rows, keys) if header else -1
    data, offset, first = text.encode(), 0, ends[top] + 1 if header else 1
    for _ in range(first - 1):
        offset = data.find(b"\n", offset) + 1 or len(data)
    width = _usual([len(row) for row in rows[top + 1 :] if row] or [len(rows[top])])
    # In a file of tabs, a cell such as "Hi" she said shows that quotation marks are only text.
    if not quotes and separator == "\t" and b'"' in data and re.search(_QUOTED_WORD, data):
        quotes = "text"
    try:
        columns = _even_rows(pa.py_buffer(data)[offset:], separator, width, quotes)
    except pa.ArrowInvalid:
        columns = _uneven_rows(data[offset:].decode(), separator, quotes)
    lines = np.arange(len(columns[0]) if columns else 0) + first
    if len(lines) != data.count(b"\n", offset, -1) + 1:  # Some cells span lines.
        breaks = [np.asarray(pc.count_substring(column, "\n")) for column in columns]
        lines[1:] += np.cumsum(sum(breaks))[:-1]
        if not quotes and (row := _swallower(columns, breaks, separator, data)) is not None:
            problem = f"{name}, line {lines[row]}: a quotation mark swallows the rows after it."
            raise Unclear(problem, {"quotes": "text"}, {"quotes": "csv"})
    names = rows[top] if header else [str(place + 1) for place in range(len(columns))]
    for column in columns[len(names) :]:
        if len(extra := lines[np.asarray(pc.not_equal(pc.utf8_trim_whitespace(column), ""))]):
            raise ValueError(
                f"{name}, line {extra[0]}: more cells than the header on line {first - 1} names. "
                f"A cell that holds {separator!r} needs quotation marks."
            )
    return names, columns, lines


_QUOTED_WORD = rb'"(?<![^\t\n]")[^"\t\n]+"[^"\t\r\n]'


def find_header(rows: Rows, keys: set[str]) -> int:
    """Return the first row with the most known names, or else the first as wide as the data."""
    counts = [count_known(row, keys) for row in rows]
    if counts[0] < max(counts) > 1 and not _holds_a_table(rows[: counts.index(max(counts)) + 1]):
        return counts.index(max(counts))
    if counts[0] > 1:
        return 0
    filled = [[i + 1 for i, cell in enumerate(row) if cell.strip()] or [0] for row in rows]
    usual = _usual([each[-1] for each in filled if each[-1]] or [0])
    wide = (i for i, each in enumerate(filled) if each[-1] >= usual and len(each) >= min(usual, 2))
    return next(wide, 0)


def _holds_a_table(rows: Rows) -> bool:
    """Return whether the rows above the last are as full as it is, and so are no titles."""
    sizes = [sum(bool(cell.strip()) for cell in row) for row in rows]
    return sum(size >= sizes[-1] for size in sizes[:-1]) > 1 or sizes[0] >= sizes[-1] > 2


def count_known(row: Sequence[str], keys: set[str]) -> int:
    """Return how many of the expected names a row holds."""
    return len(keys & {name_key(cell) for cell in row if len(cell) < 200})


def _reader(text: str, separator: str, quotes: str | None) -> Any:
    csv.field_size_limit(2**31 - 1)
    spaced = quotes != "text" and f'{separator} "' in text  # As in: a, "b, c"
    quoting: Any = csv.QUOTE_NONE if quotes == "text" else csv.QUOTE_MINIMAL
    lines = StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=spaced, quoting=quoting)


def _sample(text: str, separator: str, quotes: str | None) -> tuple[list[list[str]], list[int]]:
    """Return the first rows, and the line on which each ends."""
    reader = _reader(text, separator, quotes)
    pairs = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
    return [row for row, _ in pairs], [end for _, end in pairs]


def _fit(rows: Rows, keys: set[str]) -> tuple[int, float, int]:
    """Return how well a separator splits the sample: known names, even rows, then more columns."""
    widths = [len(row) for row in rows if row]
    width = _usual(widths)
    even = widths.count(width) / len(widths) if width > 1 else 0
    return count_known(rows[find_header(rows, keys)], keys), even, width


def _usual(widths: list[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))


def _even_rows(body: Any, separator: str, width: int, quotes: str | None) -> list[Any]:
    from pyarrow import csv as arrow_csv

    names = [str(i) for i in range(width)]
    mark = quotes != "text" and '"'
    table = arrow_csv.read_csv(
        body,
        arrow_csv.ReadOptions(column_names=names, block_size=2**23),
        arrow_csv.ParseOptions(
            delimiter=separator, quote_char=mark, newlines_in_values=True, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
    )
    if mark and any(pc.any(pc.starts_with(column, ' "')).as_py() for column in table.columns):
        raise pa.ArrowInvalid("Arrow does not see a quotation mark that follows a space")
    return list(table.columns)


def _uneven_rows(body: str, separator: str, quotes: str | None) -> list[Any]:
    """Return the columns of rows that differ in length, which Arrow refuses."""
    reader, blocks = _reader(body, separator, quotes), []
    while rows := list(islice(reader, 500)):
        cells = zip_longest(*(row or [""] for row in rows), fillvalue="")
        blocks.append([pa.array(column, TEXT) for column in cells])
    return [
        pa.chunked_array([block[i] if i < len(block) else blank(len(block[0])) for block in blocks])
        for i in range(max(map(len, blocks), default=0))
    ]


def blank(rows: int) -> Any:
    """Return a column of empty cells."""
    return pa.repeat(pa.scalar("", TEXT), rows)


def _swallower(columns: list[Any], breaks: list[Ints], separator: str, data: bytes) -> int | None:
    """Return a row in which a cell of several lines seems to be rows of the table itself."""
    rows = np.flatnonzero(sum(breaks))
    if not len(rows):
        return None
    last = [cell for column in columns if (cell := column[-1].as_py())] or [""]
    if "\n" in last[-1] and not data[-1000:].rstrip(b"\r\n ,;|\t").endswith(b'"'):
        return len(columns[0]) - 1  # It is never closed.
    # Swallowed lines each hold a row's separators. Prose does so by chance, and not for long.
    parts = (column.take(rows) for column in columns)
    texts = pc.binary_join_element_wise(*parts, pa.scalar(separator, TEXT)).to_pylist()
    for row, text in zip(rows.tolist(), texts, strict=True):
        counts = [line.count(separator) for line in text.split("\n") if line.strip()]
        even = counts.count(len(columns) - 1) >= max(2, 0.9 * len(counts))
        if even and (len(counts) > 4 or len(rows) < 4 or separator == "\t"):
            return int(row)
    return None
