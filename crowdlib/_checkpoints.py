"""Finished runs on disk, under a name that changes with anything that could change them.

The name is a digest of the experiment and its seed, the source of crowdlib and of the caller's
own modules, and the version of every installed package. Functions and classes of a notebook or
script count by their code. Where that cannot be worked out, nothing is kept or reused.
"""

import io
import pickle
import sys
import sysconfig
import time
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from numba.extending import is_jitted

from crowdlib._files import replacing
from crowdlib._types import PathName

_PACKAGE = Path(__file__).parent
_IMPORTED = time.time()


def place(folder: PathName, experiment: object) -> Path | None:
    """Return the folder for this experiment's runs, or None if they cannot safely be kept."""
    own = _own_modules()
    if any(path.stat().st_mtime > _IMPORTED for path in [*own, *_PACKAGE.rglob("*.py")]):
        return None  # The code that is running may not be the code on disk.
    buffer = io.BytesIO()
    try:
        _Describer(buffer).dump(
            (library_digest(), _installed(), [*map(Path.read_bytes, own)], experiment)
        )
    except (pickle.PicklingError, AttributeError, RecursionError, TypeError, ValueError):
        return None
    return Path(folder, sha256(buffer.getvalue()).hexdigest()[:32])


def load(place: Path, batches: list[range]) -> dict[range, list[Any]]:
    """Return the batches that are finished. One whose file is damaged is not."""
    found = {}
    for batch in batches:
        with suppress(FileNotFoundError):
            content = _file(place, batch).read_bytes()
            if sha256(content[32:]).digest() == content[:32]:
                found[batch] = pickle.loads(content[32:])
    return found


def save(place: Path, batch: range, results: list[Any]) -> None:
    """Keep a finished batch."""
    content = pickle.dumps(results)
    with replacing(_file(place, batch)) as draft:
        draft.write_bytes(sha256(content).digest() + content)


@cache
def library_digest() -> str:
    """Return a digest of crowdlib's source and of the versions of what it computes with."""
    digest = sha256(
        f"{sys.modules['numpy'].__version__} {sys.modules['numba'].__version__}".encode()
    )
    for path in sorted(_PACKAGE.rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()


def _file(place: Path, batch: range) -> Path:
    return place / f"runs-{batch.start}-{batch.stop}"


@cache
def _installed() -> list[str]:
    from importlib.metadata import distributions

    return sorted({sys.version, *(f"{found.name} {found.version}" for found in distributions())})


def _own_modules() -> list[Path]:
    """Return the files of the imported modules that no package's version speaks for."""
    versioned = (str(_PACKAGE), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
    modules = [module for module in list(sys.modules.values()) if isinstance(module, ModuleType)]
    files = {vars(module).get("__file__") for module in modules if module.__name__ != "__main__"}
    own = sorted(Path(file) for file in files if file and not file.startswith(versioned))
    return [path for path in own if path.is_file()]


class _Describer(pickle.Pickler):
    """Writes the same bytes for the same experiment in any process. They are never read back."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.fast = True  # Equal values are written alike, whether or not they are one object.
        self._described: set[int] = set()

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, ModuleType):
            return str, (item.__name__,)
        if isinstance(item, CodeType):
            return tuple, ((item.co_code, item.co_consts, item.co_names, item.co_exceptiontable),)
        if isinstance(item, property | staticmethod | classmethod):
            return tuple, ((item.fget if isinstance(item, property) else item.__func__,),)
        if is_jitted(item):
            return tuple, ((item.py_func,),)
        if not isinstance(item, FunctionType | type) or _has_a_file(item):
            return NotImplemented
        if id(item) in self._described:
            return str, (item.__qualname__,)
        self._described.add(id(item))
        if isinstance(item, type):
            members = vars(item).items()
            body = [pair for pair in members if callable(pair[1]) or not pair[0].startswith("__")]
            return tuple, ((item.__qualname__, item.__bases__, body),)
        used = [
            (name, item.__globals__[name])
            for name in _names(item.__code__)
            if name in item.__globals__
        ]
        cells = [cell.cell_contents for cell in item.__closure__ or ()]
        return tuple, ((item.__code__, item.__defaults__, item.__kwdefaults__, used, cells),)


def _has_a_file(item: FunctionType | type) -> bool:
    return item.__module__ != "__main__" and "<" not in item.__qualname__


def _names(code: CodeType) -> list[str]:
    inner = (_names(part) for part in code.co_consts if isinstance(part, CodeType))
    return sorted({*code.co_names}.union(*inner))
