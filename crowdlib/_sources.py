"""A digest of the source that some code can see, to name what is cached from that code."""

import ast
import sys
import sysconfig
import time
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.util import resolve_name
from pathlib import Path

_STARTED = time.time()
_INSTALLED = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


def source_digest(modules: Iterable[str]) -> str | None:
    """Return a digest of these modules and of all that they import, directly or not.

    It covers crowdlib and the user's own modules, but no other installed package. It is None if
    a file was edited after this process began, since the code in memory may then differ from it.
    """
    digests: dict[str, bytes] = {}
    due = set(modules)
    while due:
        name = due.pop()
        if name in digests or not (path := _own_file(name)):
            continue
        if path.stat().st_mtime > _STARTED:
            return None
        digests[name], imported = _read(path, sys.modules[name].__package__)
        due |= imported
    return sha256(repr(sorted(digests.items())).encode()).hexdigest()[:24]


def _own_file(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or ""
    own = module.partition(".")[0] == "crowdlib" or not file.startswith(_INSTALLED)
    return Path(file) if own and file.endswith(".py") and Path(file).is_file() else None


@cache
def _read(path: Path, package: str | None) -> tuple[bytes, set[str]]:
    """Return the digest of a file, and the names of the modules that it imports."""
    source, names = path.read_bytes().replace(b"\r\n", b"\n"), set()
    statements: list[ast.AST] = [ast.parse(source)]
    for node in statements:
        statements += [
            part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr)
        ]
        if isinstance(node, ast.Import):
            for parts in (alias.name.split(".") for alias in node.names):
                names |= {".".join(parts[: end + 1]) for end in range(len(parts))}
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for inner in (f"{base}.{alias.name}" for alias in node.names):
                names |= {inner} if inner in sys.modules else {inner, base}
    return sha256(source).digest(), names
