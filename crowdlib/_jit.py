"""The one way in which crowdlib compiles a loop."""

import gc
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core import cgutils, event
from numba.extending import intrinsic, register_jitable
from platformdirs import user_cache_path

from crowdlib._sources import source_digest

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` at its first call, and keep the result on disk.

    Kernels release the GIL, so threads run them on all cores. They never use `prange` or
    `fastmath`, under which a sum depends on the machine.

    numba checks only a kernel's own file, though it also builds in the kernels and constants of
    others. So the cache's folder is named by a digest of every module that the kernel can see.
    """
    folder, usual = _cache_folder(function.__module__), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)  # numba reads it only while decorating.
    try:
        compiled = numba.njit(function, nogil=True, error_model="numpy", cache=bool(folder))
        return cast(Callable[P, R], compiled)
    finally:
        numba.config.CACHE_DIR = usual


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call `function`, inlined. Called from Python, it stays plain Python."""
    register_jitable(error_model="numpy", forceinline=True)(function)
    return function


@intrinsic  # type: ignore[untyped-decorator]
def borrowed(typing: Any, kind: Any) -> Any:
    """Return a kernel's arguments, alone or in tuples, as views whose references are not counted.

    Counting is most of the cost of handing arrays and generators to small kernels in a hot loop.
    The caller keeps arguments alive. Never borrow an array that the kernel made, which would be
    freed too early, and never return a borrowed one.
    """

    def view(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, numba.types.BaseTuple):
            for place, part in enumerate(kind):
                inner = view(context, builder, part, builder.extract_value(value, place))
                value = builder.insert_value(value, inner, place)
        elif isinstance(kind, numba.types.Array | numba.types.NumPyRandomGeneratorType):
            fields = cgutils.create_struct_proxy(kind)(context, builder, value=value)
            fields.meminfo = cgutils.get_null_value(fields.meminfo.type)
            value = fields._getvalue()  # As in numba's guide to extensions.
        else:
            context.nrt.incref(builder, kind, value)
        return value

    return kind(kind), lambda context, builder, _, given: view(context, builder, kind, given[0])


def _cache_folder(module: str) -> Path | None:
    """Return a writable folder for this version of a module's kernels, if there is one."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or not (digest := source_digest([module])):
        return None
    name, beside = Path(file).stem, Path(file).parent / "__pycache__"
    for root in Path(numba.config.CACHE_DIR or beside), user_cache_path("crowdlib"):
        with suppress(OSError):
            folder = root / f"{name}-{digest}"
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            for outdated in set(beside.glob(f"{name}-*")) - {folder}:
                shutil.rmtree(outdated, ignore_errors=True)
            return folder
    return None


class _FirstCall(event.Listener):  # type: ignore[misc]
    """Says once that crowdlib compiles, and saves a tenth of the time by pausing the collector."""

    said, paused_for = False, None

    def on_start(self, compiling: Any) -> None:
        if not (compiling.data["dispatcher"].py_func.__module__ or "").startswith("crowdlib."):
            return
        if not self.said and not os.environ.get("TQDM_DISABLE"):  # It hides progress bars too.
            self.said = True
            print("crowdlib is compiling. Later runs will skip this.", file=sys.stderr)
        if gc.isenabled():
            self.paused_for = compiling.data["dispatcher"]
            gc.disable()

    def on_end(self, compiling: Any) -> None:
        if compiling.data["dispatcher"] is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _FirstCall())
