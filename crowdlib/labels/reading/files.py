"""From paths and DataFrames to raw cells, each with the platform that wrote it."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import pandas as pd

from crowdlib.labels.reading.description import Platform
from crowdlib.labels.reading.names import LABEL, WORKER, best_named
from crowdlib.labels.reading.platforms import PLATFORMS, label_studio, plain
from crowdlib.tables import cells
from crowdlib.tables.cells import TYPED, Dialect
from crowdlib.tables.delimited import name_key
from crowdlib.tables.sources import Source, decode, read_files, source_name

_KNOWN = [column for platform in PLATFORMS for column in platform.columns]


@dataclass(frozen=True)
class File:
    """The raw cells of a file, or of one sheet of it."""

    name: str
    raw: pd.DataFrame
    platform: Platform


def as_sources(sources: Source | Iterable[Source]) -> list[Source]:
    """Return one source, or several, as a list."""
    one = isinstance(sources, str | PathLike | pd.DataFrame) or not isinstance(sources, Iterable)
    listed: list[Any] = [sources] if one else list(sources)  # type: ignore[arg-type]
    return listed


def open_files(sources: Sequence[Source], named: Sequence[str], dialect: Dialect) -> list[File]:
    """Return the tables in these sources. `named` are columns that the caller expects."""
    found = [_tables(source, named, dialect) for source in sources]
    # In two folders or workbooks, one name is one rater. Files given singly are told apart.
    own = distinct([tables[0][0] for tables in found])
    return [
        File(name if tables[1:] else single, raw, _platform(raw))
        for single, tables in zip(own, found, strict=True)
        for name, raw in tables
    ]


def _tables(
    source: Source, named: Sequence[str], dialect: Dialect
) -> list[tuple[str, pd.DataFrame]]:
    if isinstance(source, pd.DataFrame):
        return [(source_name(source), cells.from_frame(source))]
    tables, known = [], [*_KNOWN, *named]
    for name, data in read_files(source):
        if re.search(r"\.jsonl?(\.gz)?$", name, re.I) or re.match(_JSON_START, data):
            tables.append((name, _from_json(decode(data, name, dialect.encoding), name)))
            continue
        sheets = cells.parse_tables(data, name, known, dialect)
        raters = all(_by_one_rater(sheet, named) for sheet in sheets.values())
        tables += sheets.items() if raters else [(name, cells.likeliest_sheet(name, sheets, known))]
    return tables


_JSON_START = rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"'


def _platform(raw: pd.DataFrame) -> Platform:
    return next(each for each in PLATFORMS if each.recognises(raw.columns))


def _by_one_rater(sheet: pd.DataFrame, named: Sequence[str]) -> bool:
    answers = best_named(sheet.columns, [*LABEL, named]) or sheet.shape[1] == 2
    return (
        bool(answers)
        and _platform(sheet) is plain.PLATFORM
        and not best_named(sheet.columns, WORKER)
    )


def distinct(names: Sequence[str]) -> list[str]:
    """Return names that tell files apart."""
    return [n if names.count(n) == 1 else f"{n} ({place + 1})" for place, n in enumerate(names)]


def stack(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the rows of several tables as one, matching columns in any letter case."""
    spellings: dict[str, str] = {}
    renamed = []
    for table in tables:
        names = [spellings.get(name_key(name), name) for name in table.columns]
        renamed.append(table.set_axis(names, axis=1) if len(set(names)) == len(names) else table)
        spellings = {name_key(name): name for name in renamed[-1].columns} | spellings
    if len(tables) == 1:
        return tables[0].reset_index(drop=True)
    return pd.concat(renamed, ignore_index=True).fillna(TYPED)


def _from_json(text: str, name: str) -> pd.DataFrame:
    """Return JSON records as raw cells. A record's line is its place in the list, from 1."""
    if not text.strip():
        raise ValueError(f"{name} is empty")
    try:
        if re.match(r"\s*\{[^\r\n]*\}\s*[\r\n]\s*\{", text):
            records = [json.loads(line) for line in re.split(r"[\r\n]", text) if line.strip()]
        else:
            records = _records(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not valid JSON: {error}") from error
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise ValueError(f"{name} is JSON, but not a list of tasks or of answers")
    lines: Iterable[int] = range(1, len(records) + 1)
    if any(map(label_studio.is_task, records)):
        lines, records = label_studio.flatten(records, name)
    try:
        return cells.from_records(records, lines)
    except UnicodeEncodeError as error:
        raise ValueError(f"{name} holds half of a character: {error}") from error


def _records(whole: Any) -> Any:
    """Return the records of a JSON object: its values by task, its one list of them, or itself."""
    if not isinstance(whole, dict):
        return whole
    if all(isinstance(value, dict) for value in whole.values()):
        return [{"task": key} | value for key, value in whole.items()]
    lists = [value for value in whole.values() if isinstance(value, list) and value]
    if len(lists) == len(whole) > 1 and not best_named(whole, [*WORKER, *LABEL]):
        return [{"task": key, "annotations": value} for key, value in whole.items()]
    wrapped = len(lists) == 1 and isinstance(lists[0][0], dict) and "id" not in whole
    return lists[0] if wrapped and not label_studio.is_task(whole) else [whole]
