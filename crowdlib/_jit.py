"""The one way in which crowdlib compiles a loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` at its first call, and keep the result on disk.

    Kernels release the GIL, so threads run them on all cores. They never use `prange` or
    `fastmath`, under which a sum depends on the machine. A kernel calls only kernels of its own
    file, because numba does not notice when another file changes.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled.enable_caching()
    return cast(Callable[P, R], compiled)
