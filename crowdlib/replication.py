"""Independent runs of an experiment, on all cores."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from tqdm import tqdm

from crowdlib import _checks
from crowdlib._types import Seed

T = TypeVar("T")

MAX_RUNS = 10_000_000
_BATCHES = 32


def replicate(
    run: Callable[[np.random.Generator], T], runs: int, rng: Seed, *, title: str = "runs"
) -> list[T]:
    """Return `run(stream)` for each of `runs` independent random streams, in order.

    Each run has a stream of its own, so the numbers do not depend on how the work is divided,
    and two experiments with the same seed share their draws. Runs share threads, which is
    enough because kernels release the GIL; `joblib.parallel_config` can choose another backend
    or number of jobs. A progress bar called `title` appears after a second.

    Examples
    --------
    >>> len(replicate(lambda stream: stream.random(), runs=3, rng=0))
    3
    """
    runs = _checks.count("runs", runs, high=MAX_RUNS)
    entropy = _checks.generator(rng).integers(2**63, size=2).tolist()
    size = -(-runs // _BATCHES)
    batches = [range(start, min(start + size, runs)) for start in range(0, runs, size)]
    results: list[T] = []
    with tqdm(total=runs, desc=title, delay=1, leave=False, unit="run") as progress:
        parallel = Parallel(n_jobs=_jobs(), prefer="threads", return_as="generator")
        for done in parallel(delayed(_run_batch)(run, entropy, batch) for batch in batches):
            results += done
            progress.update(len(done))
    return results


def _jobs() -> int:
    """Return the number of jobs that the caller configured, or -1 for all cores."""
    return int(get_active_backend(prefer="threads")[1] or -1)


def _run_batch(
    run: Callable[[np.random.Generator], T], entropy: list[int], batch: range
) -> list[T]:
    seeds = (np.random.SeedSequence(entropy, spawn_key=(index,)) for index in batch)
    return [run(np.random.default_rng(seed)) for seed in seeds]
