"""Independent runs of an experiment: on all cores or on a cluster, and resumable."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from types import CodeType
from typing import Any, TypeVar

import cloudpickle
import numpy as np
from numba.extending import is_jitted

from crowdlib import _checks
from crowdlib._sources import source_digest
from crowdlib._types import PathName, Seed

T = TypeVar("T")

MAX_RUNS = 10_000_000
_BATCHES = 32

# The scheduler and the folder of checkpoints, where `sweep` has set them.
_SWEEP: ContextVar[tuple[str | None, PathName | None]] = ContextVar("sweep")


@contextmanager
def sweep(scheduler: str | None = None, checkpoints: PathName | None = None) -> Iterator[None]:
    """Say where the simulations inside this block run, and where finished runs are kept.

    Neither changes any number. Outside such a block, the variables CROWDLIB_SCHEDULER and
    CROWDLIB_CHECKPOINTS give the same two settings.

    Parameters
    ----------
    scheduler
        The address of a dask.distributed scheduler, whose workers have this same crowdlib.
    checkpoints
        A folder of your own. A simulation that finds its runs there, made by the same code from
        the same parameters and seed, does not repeat them.

    Examples
    --------
    >>> import tempfile
    >>> import crowdlib as cl
    >>> with tempfile.TemporaryDirectory() as folder, cl.sweep(checkpoints=folder):
    ...     table = cl.simulate_allocation(cl.Crowd.beta(4, 2), tasks=20, runs=2)
    """
    token = _SWEEP.set((scheduler, checkpoints))
    try:
        yield
    finally:
        _SWEEP.reset(token)


def replicate(
    run: Callable[[np.random.Generator], T],
    runs: int,
    rng: Seed,
    *,
    title: str = "runs",
    processes: bool = False,
) -> list[T]:
    """Return `run(stream)` for each of `runs` independent random streams, in order.

    Each run has a stream of its own, so the numbers do not depend on how the work is divided,
    and two experiments with the same seed share their draws. Runs share threads, which suits
    kernels, since they release the GIL. `processes` take a second or two to start, and suit runs
    that are mostly Python. `joblib.parallel_config` can overrule either, and `sweep` can name a
    cluster. A progress bar called `title` appears after a second.

    Examples
    --------
    >>> import crowdlib as cl
    >>> len(cl.replicate(lambda stream: stream.random(), runs=3, rng=0))
    3
    """
    from joblib import Memory
    from tqdm import tqdm

    runs = _checks.count("runs", runs, high=MAX_RUNS)
    entropy = _checks.generator(rng).integers(2**63, size=2).tolist()
    size = -(-runs // _BATCHES)
    batches = [range(start, min(start + size, runs)) for start in range(0, runs, size)]
    scheduler, folder = _SWEEP.get(
        (os.environ.get("CROWDLIB_SCHEDULER"), os.environ.get("CROWDLIB_CHECKPOINTS"))
    )
    job = partial(_run_batch, run, entropy)
    key = _fingerprint(job) if folder else None
    kept = Memory(folder if key else None, compress=1, verbose=0).cache(_kept, ignore=["compute"])
    due = [batch for batch in batches if not kept.check_call_in_cache(key, batch, None)]
    finished = _on_cluster(scheduler, job, due) if scheduler and due else _here(job, due, processes)
    results, done = {}, runs - sum(map(len, due))
    with tqdm(total=runs, initial=done, desc=title, delay=1, leave=False, unit="run") as progress:
        for values, batch in zip(finished, due, strict=True):
            results[batch] = kept(key, batch, values.copy)
            progress.update(len(batch))
    # A checkpoint that turns out to be damaged is computed again.
    parts = (results.get(batch) or kept(key, batch, partial(job, batch)) for batch in batches)
    return [value for part in parts for value in part]


def _run_batch(
    run: Callable[[np.random.Generator], T], entropy: list[int], batch: range
) -> list[T]:
    from joblib import parallel_config

    seeds = (np.random.SeedSequence(entropy, spawn_key=(index,)) for index in batch)
    with sweep(), parallel_config(n_jobs=1):  # A simulation inside a run stays where that run is.
        return [run(np.random.default_rng(seed)) for seed in seeds]


def _here(job: Callable[[range], T], batches: list[range], processes: bool) -> Iterator[T]:
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    # All cores, unless the caller chose. Told to prefer threads, joblib would answer 1 here.
    jobs = (get_active_backend()[1] or -1) if len(batches) > 1 else 1
    parallel = Parallel(jobs, prefer="processes" if processes else "threads", return_as="generator")
    yield from parallel(map(delayed(job), batches))


def _on_cluster(address: str, job: Callable[[range], T], batches: list[range]) -> Iterator[T]:
    """Yield each batch's result. The scheduler hands a lost worker's batches to another."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("A scheduler needs crowdlib's `cluster` extra, which has dask") from error

    remote = partial(_run_remotely, _library(), cloudpickle.dumps(job))
    with Client(address, set_as_default=False) as client:
        for future in client.map(remote, batches, pure=False):
            yield future.result()


def _run_remotely(library: object, job: bytes, batch: range) -> Any:
    if library != _library():
        raise RuntimeError(
            "A worker has other versions of crowdlib, numpy or numba than this process, so its "
            "numbers could differ. Install the same ones there, and restart it."
        )
    return pickle.loads(job)(batch)


def _kept(key: str, batch: range, compute: Callable[[], T]) -> T:
    """What joblib caches. It would notice no change in the code behind a run, so `key` must."""
    return compute()


def _fingerprint(job: object) -> str | None:
    """Return a digest of all that could change a job's results, or None if that is unknown."""
    describer = _Describer(buffer := BytesIO())
    describer.names = {name for name in list(sys.modules) if name.partition(".")[0] != "crowdlib"}
    try:
        describer.dump(job)
    except (pickle.PicklingError, TypeError, ValueError):
        return None
    parts = [source_digest(describer.names - {"__main__", "__mp_main__"}), *_library()]
    if None in parts:
        return None
    return sha256(repr([parts, _installed()]).encode() + buffer.getvalue()).hexdigest()


def _library() -> list[str | None]:
    """Return a digest of crowdlib's source, and the versions of what it computes with."""
    root = Path(__file__).parents[1]
    files = (path.relative_to(root).with_suffix("") for path in root.glob("crowdlib/**/*.py"))
    modules = (".".join(file.parts).removesuffix(".__init__") for file in files)
    return [source_digest(modules), np.__version__, sys.modules["numba"].__version__]


@cache
def _installed() -> list[str]:
    from importlib.metadata import distributions

    return sorted({sys.version, *(f"{found.name} {found.version}" for found in distributions())})


class _Describer(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles a notebook's functions and classes by value, less what differs between processes."""

    names: set[str]  # Of the modules that the code may import.

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, CodeType):
            self.names.update(item.co_names)
            names = item.co_names, item.co_varnames, item.co_freevars
            return tuple, ((item.co_code, item.co_consts, names, item.co_exceptiontable),)
        if is_jitted(item):
            return tuple, ((item.py_func,),)
        recipe = super().reducer_override(item)
        if isinstance(item, type) and recipe is not NotImplemented and len(recipe) > 2:
            return recipe[0], recipe[1][:-2], *recipe[2:]  # The last arguments are a random id.
        return recipe
