"""From a path to bytes, and from bytes to text."""

import gzip
import json
import re
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TypeAlias
from zipfile import BadZipFile, ZipFile

import pandas as pd

from crowdlib._types import PathName
from crowdlib.tables.asking import Unclear

Source: TypeAlias = PathName | pd.DataFrame

MAX_BYTES = 4 * 2**30
_LATIN, _OTHER = ["cp1252", "latin-1"], ["cp1251", "shift_jis", "gbk"]


def source_name(source: Source) -> str:
    """Return what a message calls `source`."""
    return "the table" if isinstance(source, pd.DataFrame) else Path(source).name


def read_files(path: PathName) -> list[tuple[str, bytes]]:
    """Return the name and bytes of a file, or of each file in a folder or a .zip."""
    if not isinstance(path, str) and not hasattr(path, "__fspath__"):
        raise TypeError(f"Expected a path or a DataFrame, not {type(path).__name__}")
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}")
    try:
        files = _members(path)
    except (BadZipFile, gzip.BadGzipFile, EOFError, RuntimeError, zlib.error) as error:
        raise ValueError(f"{path.name} cannot be unpacked: it is damaged or locked") from error
    except MemoryError:
        raise ValueError(f"{path.name} is too large for the memory that is free") from None
    if not files:
        raise ValueError(f"{path.name} is empty")
    return files


def _members(path: Path) -> list[tuple[str, bytes]]:
    if path.is_dir():
        paths = [each for each in sorted(path.iterdir()) if each.is_file() and _shown(each.name)]
        _check_size(path, sum(each.stat().st_size for each in paths))
        return [file for each in paths for file in _members(each)]
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as stream:
            _check_size(path, stream.seek(MAX_BYTES + 1))  # Measures it without keeping it.
            stream.seek(0)
            return [(path.name, stream.read())]
    if path.suffix.lower() == ".zip":
        with ZipFile(path) as archive:
            files = [(PurePosixPath(each.filename).name, each) for each in archive.infolist()]
            files = [(name, each) for name, each in files if each.file_size and _shown(name)]
            _check_size(path, sum(each.file_size for _, each in files))
            return [(name, archive.read(each)) for name, each in files]
    return [(path.name, path.read_bytes())]


def _shown(name: str) -> bool:
    return not name.startswith((".", "~$"))


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{path.name} holds more than the limit of {MAX_BYTES // 2**30} GB")


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """Return a file's text. A byte order mark decides, or else `encoding`, or else UTF-8."""
    marked = json.detect_encoding(data)
    used = encoding if encoding and marked == "utf-8" else marked
    try:
        text = data.decode(used)
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is not the name of an encoding") from None
    except UnicodeDecodeError as error:
        raise _undecodable(data, name, used, error.start) from None
    if "\0" in text:
        raise ValueError(f"{name} holds NUL bytes, so it is not text")
    return text


def _odd(word: bytes) -> int:
    return sum(byte > 127 for byte in word)


def _undecodable(data: bytes, name: str, used: str, start: int) -> ValueError:
    """Return an error that shows the first odd word in several encodings, to choose by eye."""
    if b"\0" in data:
        return ValueError(f"{name} is not text, or is damaged")
    word = max(
        re.findall(rb"[A-Za-z\x80-\xff]+", data[max(start - 8, 0) : start + 20]),
        key=_odd,
        default=b"",
    )
    latin = _odd(word) < max(2, len(word) / 2)  # It has a few accents, and is not all of them.
    readings: dict[str, str] = {}
    for encoding in _LATIN + _OTHER if latin else _OTHER + _LATIN:
        with suppress(UnicodeDecodeError):
            data.decode(encoding)
            readings.setdefault(word.decode(encoding, "ignore"), encoding)
    line = data.count(b"\n", 0, start) + 1
    shown = ", ".join(f"{text!r} in {encoding}" for text, encoding in readings.items())
    problem = f"{name}, line {line}: the encoding is not {used}. The text there reads {shown}."
    tries = ({"encoding": encoding} for encoding in readings.values())
    return Unclear(f"{problem} Name the encoding in which the file was saved.", *tries)
