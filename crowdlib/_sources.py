"""A digest of the source that some code can see, to name what is cached from that code."""

import ast
import sys
import sysconfig
import time
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path

_STARTED = time.time()
_INSTALLED = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


def source_digest(modules: Iterable[str]) -> str | None:
    """Return a digest of the `source_files` of these modules.

    It is None if one was edited after this process began, since the code in memory may then differ.
    """
    files = sorted(source_files(modules).items())
    if any(path.stat().st_mtime > _STARTED for _, path in files):
        return None
    digests = [(name, _read(path, name)[0]) for name, path in files]
    return sha256(repr(digests).encode()).hexdigest()[:24]


def source_files(modules: Iterable[str]) -> dict[str, Path]:
    """Return the files of these modules and of all that they import, directly or not.

    It covers crowdlib and the user's own modules, but no other installed package.
    """
    files, due, seen = {}, set(modules), set()
    while due:
        seen.add(name := due.pop())
        if path := _own_file(name):
            files[name] = path
            due |= _read(path, name)[1] - seen
    return files


def _own_file(module: str) -> Path | None:
    """Return the source of a module of crowdlib or of the user, without importing it."""
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    if module not in sys.modules:
        parent = module.rpartition(".")[0]
        package = parent and _own_file(parent)
        if not parent or (package and package.stem == "__init__"):
            spec = PathFinder.find_spec(module, [str(package.parent)] if package else None)
            file = spec and spec.origin
    own = file and (module.partition(".")[0] == "crowdlib" or not file.startswith(_INSTALLED))
    return Path(str(file)) if own and Path(str(file)).is_file() else None


@cache
def _read(path: Path, module: str) -> tuple[bytes, set[str]]:
    """Return the digest of a module's file, and the names of the modules that it imports."""
    source, names = path.read_bytes().replace(b"\r\n", b"\n"), set()
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    nodes: list[ast.AST] = [ast.parse(source)] if path.suffix == ".py" else []
    for node in nodes:
        nodes += [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr)]
        if isinstance(node, ast.Import):
            for parts in (alias.name.split(".") for alias in node.names):
                names |= {".".join(parts[: end + 1]) for end in range(len(parts))}
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            inner = (f"{base}.{alias.name}" for alias in node.names)
            names |= {name if _own_file(name) else base for name in inner}
    return sha256(source).digest(), names
