"""From paths to tables of cells, each with its platform."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdlib.labels.reading.columns import json_text
from crowdlib.labels.reading.description import Platform
from crowdlib.labels.reading.platforms import PLATFORMS, label_studio
from crowdlib.tables.cells import (
    Source,
    decode,
    name_key,
    parse_table,
    read_bytes,
    read_table,
    source_name,
)

_KNOWN = [column for platform in PLATFORMS for column in platform.columns]


@dataclass(frozen=True)
class File:
    """One file's cells, and its place among the files given."""

    place: int
    name: str
    cells: pd.DataFrame
    platform: Platform


def as_sources(sources: Source | Iterable[Source]) -> list[Source]:
    """Return one source, or several, as a list."""
    one = isinstance(sources, str | PathLike | pd.DataFrame) or not isinstance(sources, Iterable)
    listed: list[Any] = [sources] if one else list(sources)  # type: ignore[arg-type]
    if not listed:
        raise ValueError("No file was given")
    return listed


def open_files(
    sources: Source | Iterable[Source], named: Sequence[str], sheet: str | None
) -> list[File]:
    """Return each source as a `File`. `named` are columns that the caller expects."""
    listed = as_sources(sources)
    tables = [_cells(source, [*_KNOWN, *named], sheet) for source in listed]
    return [
        File(place, name, cells, next(each for each in PLATFORMS if each.recognises(cells.columns)))
        for place, (name, cells) in enumerate(zip(_names(listed), tables, strict=True))
    ]


def stack(files: Sequence[File]) -> pd.DataFrame:
    """Return the rows of several files as one table, matching columns in any letter case."""
    spellings: dict[str, str] = {}
    tables = []
    for file in files:
        renamed = [spellings.get(name_key(name), name) for name in file.cells.columns]
        distinct = len(set(renamed)) == len(renamed)
        tables.append(file.cells.set_axis(renamed, axis=1) if distinct else file.cells)
        spellings = {name_key(name): name for name in tables[-1].columns} | spellings
    if len(tables) == 1:
        return tables[0].reset_index(drop=True)
    return pd.concat(tables, ignore_index=True).fillna("")


def _names(sources: Sequence[Source]) -> list[str]:
    """Return short names that tell the files apart."""
    names = [source_name(source) for source in sources]
    return [
        name if names.count(name) == 1 else f"{name} ({place + 1})"
        for place, name in enumerate(names)
    ]


def _cells(source: Source, known: Sequence[str], sheet: str | None) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return read_table(source)
    data, name = read_bytes(source), source_name(source)
    if {".json", ".jsonl"} & {*Path(name.lower()).suffixes[-1:]} or re.match(
        rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', data
    ):
        return _json_cells(decode(data, name), name)
    return parse_table(data, name, known, sheet)


def _json_cells(text: str, name: str) -> pd.DataFrame:
    """Return JSON records as cells. A record's line is its place in the list, from 1."""
    if not text.strip():
        raise ValueError(f"{name} is empty")
    try:
        if re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text):
            records = [json.loads(line) for line in text.split("\n") if line.strip()]
        else:
            records = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{name} is not valid JSON: {error}") from error
    records = [records] if isinstance(records, dict) else records
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise ValueError(f"{name} is JSON, but not a list of tasks or of answers")
    lines: Any = np.arange(1, len(records) + 1)
    if any(map(label_studio.is_task, records)):
        lines, records = label_studio.flatten(records, name)
    keys = dict.fromkeys(key for record in records for key in record)
    cells = {key: [json_text(record.get(key, "")) for record in records] for key in keys}
    return pd.DataFrame(cells, index=lines, dtype=str)
