"""From a path to bytes, and from bytes to text."""

import gzip
import json
import re
import zlib
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TypeAlias
from zipfile import BadZipFile, ZipFile

import pandas as pd

from crowdlib._types import PathName
from crowdlib.tables.asking import Unclear

Source: TypeAlias = PathName | pd.DataFrame

MAX_BYTES = 4 * 2**30
_ENCODINGS = [f"cp{n}" for n in (*range(1250, 1257), 932, 949)] + ["gb18030", "koi8-r", "mac_roman"]
_ODD_CELL = rb"(?<![^\n,;\t])[^\n,;\t\x80-\xff]*[\x80-\xff][^\n,;\t]*"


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
    """Return a file's text, in the encoding that its first bytes, `encoding` or chardet gives."""
    marked = json.detect_encoding(data)  # By a byte order mark, or else UTF-8.
    try:
        text = data.decode(encoding if encoding and marked == "utf-8" else marked)
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is not the name of an encoding") from None
    except UnicodeDecodeError as error:
        if encoding or marked != "utf-8" or b"\0" in data:
            raise ValueError(f"{name} is not text in {error.encoding}: {error.reason}") from None
        text = _detected(data, name)
    if "\0" in text:
        raise ValueError(f"{name} holds NUL bytes, so it is not text")
    return text


def _detected(data: bytes, name: str) -> str:
    """Return text as chardet reads it, or ask if it is unsure. It sees the cells beyond ASCII."""
    import chardet

    odd = b" ".join(dict.fromkeys(cell[0] for cell in islice(re.finditer(_ODD_CELL, data), 2000)))
    found = chardet.detect_all(odd, True, include_encodings=_ENCODINGS, compat_names=False)
    readings: dict[str, tuple[str, float]] = {}
    for encoding, score in [
        *((str(f["encoding"]), f["confidence"]) for f in found),
        ("latin-1", 0),
    ]:
        with suppress(UnicodeDecodeError, LookupError):
            data.decode(encoding)
            readings.setdefault(odd.decode(encoding), (encoding, score))
    (best, (encoding, score)), *others = readings.items()
    enough = len(odd) > 40 or encoding.startswith("cp125")  # A word or two may pass for Korean.
    if best == odd.decode("cp1252", "replace") or (
        enough and all(score > 1.5 * s for _, (_, s) in others)
    ):
        return data.decode(encoding)
    shown = ", ".join(f"{text[:30]!r} in {each}" for text, (each, _) in list(readings.items())[:4])
    tries = ({"encoding": each} for each, _ in readings.values())
    raise Unclear(f"{name} is not in UTF-8, and its encoding is unclear: {shown}.", *tries)
