"""Writing a report's files into a folder without losing anyone else's.

A list of checksums stays in the folder. Only a file that still matches it is replaced or removed.
"""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path

from crowdlib._files import replacing

_LIST = ".crowdlib-report"


def write_files(folder: Path, files: Mapping[str, bytes], inputs: Iterable[Path]) -> None:
    """Replace the last report in `folder` by `files`, or raise before anything has changed."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. The report needs a folder.")
    record = folder / _LIST
    listed = set(record.read_text("utf-8", "replace").splitlines()) if record.exists() else set()
    names = {*files, *(line.partition("  ")[2] for line in listed)}
    present = [path for path in sorted(folder.glob("*")) if path.name in names]
    present += [folder / name for name in files if (folder / name).exists()]  # In any letter case.
    sources = [path for path in inputs if path.exists()]
    ours = {
        path: line
        for path in present
        if path.is_file()
        and not any(map(path.samefile, sources))
        and (line := _line(path.name, path.read_bytes())) in listed
    }
    if theirs := sorted({path.name for path in present if path not in ours} & files.keys()):
        raise FileExistsError(
            f"The report would overwrite {', '.join(theirs)} in {folder}, which you are using as "
            "input, have edited or put there. Rename that, or choose another output folder."
        )
    lines = [_line(name, data) for name, data in files.items()]
    _write(record, "\n".join([*ours.values(), *lines]).encode())  # Both, in case of interruption.
    for name, data in files.items():
        _write(folder / name, data)
    for path in ours:
        if path.name not in files:
            path.unlink()
    _write(record, "\n".join(lines).encode())


def _line(name: str, data: bytes) -> str:
    return f"{sha256(data).hexdigest()}  {name}"


def _write(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)
