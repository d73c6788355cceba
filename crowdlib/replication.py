"""Independent runs of an experiment: on all cores or on a cluster, and resumable."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

from crowdlib import _checkpoints, _checks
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
    from tqdm import tqdm

    runs = _checks.count("runs", runs, high=MAX_RUNS)
    entropy = _checks.generator(rng).integers(2**63, size=2).tolist()
    size = -(-runs // _BATCHES)
    batches = [range(start, min(start + size, runs)) for start in range(0, runs, size)]
    scheduler, folder = _SWEEP.get(
        (os.environ.get("CROWDLIB_SCHEDULER"), os.environ.get("CROWDLIB_CHECKPOINTS"))
    )
    place = _checkpoints.place(folder, (run, entropy)) if folder else None
    results: dict[range, list[T]] = _checkpoints.load(place, batches) if place else {}
    if due := [batch for batch in batches if batch not in results]:
        finished = (
            _on_cluster(scheduler, run, entropy, due)
            if scheduler
            else _here(run, entropy, due, processes)
        )
        done = runs - sum(map(len, due))
        with tqdm(
            total=runs, initial=done, desc=title, delay=1, leave=False, unit="run"
        ) as progress:
            for batch, values in finished:
                results[batch] = values
                if place:
                    _checkpoints.save(place, batch, values)
                progress.update(len(batch))
    return [value for batch in batches for value in results[batch]]


def _here(
    run: Callable[[np.random.Generator], T],
    entropy: list[int],
    batches: list[range],
    processes: bool,
) -> Iterator[tuple[range, list[T]]]:
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    prefer = "processes" if processes and len(batches) > 1 else "threads"
    jobs = get_active_backend(prefer=prefer)[1] or -1  # All cores, unless the caller chose.
    parallel = Parallel(n_jobs=jobs, prefer=prefer, return_as="generator")
    yield from parallel(delayed(_run_batch)(run, entropy, batch) for batch in batches)


def _on_cluster(
    address: str, run: Callable[[np.random.Generator], T], entropy: list[int], batches: list[range]
) -> Iterator[tuple[range, list[T]]]:
    """Yield each batch as it ends. The scheduler hands a lost worker's batches to another."""
    try:
        import cloudpickle
        from distributed import Client, as_completed
    except ImportError as error:
        raise ImportError("A scheduler needs crowdlib's `cluster` extra, which has dask") from error

    job, source = cloudpickle.dumps(run), _checkpoints.library_digest()
    with Client(address, set_as_default=False) as client:
        futures = [
            client.submit(_run_remotely, source, job, entropy, batch, pure=False)
            for batch in batches
        ]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()


def _run_remotely(
    source: str, job: bytes, entropy: list[int], batch: range
) -> tuple[range, list[T]]:
    import pickle

    if source != _checkpoints.library_digest():
        raise RuntimeError(
            "A worker has other versions of crowdlib, numpy or numba than this process, so its "
            "numbers could differ. Install the same ones there, and restart it."
        )
    return _run_batch(pickle.loads(job), entropy, batch)


def _run_batch(
    run: Callable[[np.random.Generator], T], entropy: list[int], batch: range
) -> tuple[range, list[T]]:
    seeds = (np.random.SeedSequence(entropy, spawn_key=(index,)) for index in batch)
    with sweep():  # A simulation inside a run stays where that run is.
        return batch, [run(np.random.default_rng(seed)) for seed in seeds]
