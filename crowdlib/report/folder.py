"""Writing a report's files into a folder without losing anyone else's.

A record stays in the folder. It lists the checksum of each file, and only a file that still matches
is replaced or removed. It also holds hashes of a few labels, which tell whether a sheet that was
filled in belongs to the export at hand.
"""

import re
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd

from crowdlib._files import replacing
from crowdlib.labels.export import Labels

_RECORD = ".crowdlib-report"
_MARKS = 50
_SAME = 0.9  # A later export of a project has lost or changed few of an earlier one's labels.


class Folder:
    """The folder of a report on `exports`, which were read from the files `inputs`."""

    def __init__(self, path: Path, exports: Iterable[Labels], inputs: Iterable[Path]) -> None:
        if path.exists() and not path.is_dir():
            raise NotADirectoryError(f"{path} is a file. The report needs a folder.")
        self.path, self.inputs = path, [each for each in inputs if each.exists()]
        record = path / _RECORD
        self.listed = record.read_text("utf-8", "replace").splitlines() if record.exists() else []
        rows = pd.concat([export.table[["task", "worker", "label"]] for export in exports])
        self.hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()
        marks = [int(line.split()[1]) for line in self.listed if re.fullmatch(r"label \d+", line)]
        found = sum(np.uint64(mark) in self.hashes for mark in marks)
        self.same_project = found >= _SAME * len(marks) > 0

    def edited(self, sheet: str) -> list[Path]:
        """Return those of sheet.csv, sheet-2.csv and so on that someone has edited or gives."""
        numbered = sorted(
            (int(match[1] or 1), path)
            for path in self.path.glob(f"{sheet}*.csv")
            if (match := re.fullmatch(rf"{sheet}(?:-(\d+))?\.csv", path.name))
        )
        paths = [path for _, path in numbered if not self._ours(path)]
        if not self.same_project and (
            foreign := [path for path in paths if not self.is_input(path)]
        ):
            raise FileExistsError(
                f"{foreign[0]} was filled in for other labels than these. Choose another output "
                f"folder, or if it belongs, give it as {'gold' if sheet == 'expert' else sheet}=."
            )
        return paths

    def free_name(self, sheet: str) -> str:
        """Return the name for a new sheet, beside those that were edited."""
        taken = {path.name for path in self.edited(sheet)}
        names = [f"{sheet}.csv", *(f"{sheet}-{n + 2}.csv" for n in range(len(taken)))]
        return next(name for name in names if name not in taken)

    def is_input(self, path: Path) -> bool:
        return any(map(path.samefile, self.inputs))

    def write(self, files: Mapping[str, bytes]) -> None:
        """Replace the last report by `files`, or raise before anything has changed."""
        names = {*files, *(line.partition("  ")[2] for line in self.listed)}
        present = [path for path in sorted(self.path.glob("*")) if path.name in names]
        present += [self.path / name for name in files if (self.path / name).exists()]  # Any case.
        ours = {path for path in present if self._ours(path)}
        if theirs := sorted({path.name for path in present if path not in ours} & files.keys()):
            raise FileExistsError(
                f"The report would overwrite {', '.join(theirs)} in {self.path}, which you use as "
                "input, have edited or put there. Rename that, or choose another output folder."
            )
        lines = [_line(name, data) for name, data in files.items()]
        lines += [f"label {value}" for value in np.sort(self.hashes)[:_MARKS]]
        self._write(_RECORD, "\n".join([*self.listed, *lines]).encode())  # Both, if interrupted.
        for name, data in files.items():
            self._write(name, data)
        for path in ours:
            if path.name not in files:
                path.unlink()
        self._write(_RECORD, "\n".join(lines).encode())

    def _ours(self, path: Path) -> bool:
        unchanged = path.is_file() and _line(path.name, path.read_bytes()) in self.listed
        return unchanged and not self.is_input(path)

    def _write(self, name: str, data: bytes) -> None:
        with replacing(self.path / name) as draft:
            draft.write_bytes(data)


def _line(name: str, data: bytes) -> str:
    return f"{sha256(data).hexdigest()}  {name}"
