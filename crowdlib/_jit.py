"""The one way in which crowdlib compiles a loop."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
from numba.extending import is_jitted

P = ParamSpec("P")
R = TypeVar("R")

# A literal argument makes numba compile the kernel that it is passed to once more. These do not.
ZERO, ONE = cast(int, np.int64(0)), cast(int, np.int64(1))


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` at its first call, and keep the result on disk.

    Kernels release the GIL, so threads run them on all cores. They never use `prange` or
    `fastmath`, under which a sum depends on the machine.

    A kernel may call one of another file if it is imported by name. numba would not notice a
    change to that file, so its checksum joins the name under which the caller is cached.
    """
    return _compiled(function, allocates=True)


def light_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Return a `kernel` that may neither make nor return an array, and so counts no references.

    Counting them is most of the cost of calling a small kernel, and much of compiling it.
    """
    return _compiled(function, allocates=False)


def _compiled(function: Callable[P, R], allocates: bool) -> Callable[P, R]:
    if checksum := _imported_kernels(function):
        function.__qualname__ += f"_{checksum:08x}"
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates
    )
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled.enable_caching()
    return cast(Callable[P, R], compiled)


def _imported_kernels(function: Any) -> int:
    checksum = 0
    for value in function.__globals__.values():
        if is_jitted(value) and value.py_func.__module__ != function.__module__:
            source = Path(value.py_func.__code__.co_filename).read_bytes()
            checksum = crc32(value.py_func.__qualname__.encode() + source, checksum)
    return checksum
