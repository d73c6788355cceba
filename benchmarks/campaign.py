"""Time a large simulated campaign through the calls that a labelling tool makes.

Times are the calling thread's CPU time, which leaves out waiting for the disk. The large campaign's
file is in memory-backed storage where there is any, since it syncs a million times.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, thread_time

import numpy as np
import pandas as pd

import crowdlib as cl
from benchmarks.timing import timed
from crowdlib.experiments.simulated_campaign import Scenario, SimulatedCrowd

LARGE = Scenario(tasks=100_000, at_once=1000, gold=200)
IN_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


class Timed:
    """A campaign that notes the milliseconds of each call."""

    def __init__(self, campaign, clock=thread_time):
        self.campaign, self.clock, self.times = campaign, clock, {"next": [], "record": []}
        self.leave = campaign.leave

    def next(self, worker):
        return self._timed("next", worker)

    def record(self, worker, answer):
        return self._timed("record", worker, answer)

    def _timed(self, name, *arguments):
        result, seconds = timed(getattr(self.campaign, name), *arguments, clock=self.clock)
        self.times[name].append(1000 * seconds)
        return result

    def table(self, parts=1):
        rows = [
            (name, n + 1, len(part), *np.percentile(part, [50, 99, 100]))
            for name, times in self.times.items()
            for n, part in enumerate(np.array_split(times, parts))
        ]
        columns = ["call", "part", "calls", "median ms", "p99 ms", "longest ms"]
        return pd.DataFrame(rows, columns=columns).round(2).to_string(index=False)


def play(world, path, money_per_task, clock=thread_time):
    crowd, budget = SimulatedCrowd(world, rng=0), money_per_task * world.tasks
    campaign, seconds = timed(
        cl.Campaign.create, path, **crowd.job, budget=budget, clock=thread_time
    )
    print(f"create: {seconds:.2f} s")
    crowd.run(watch := Timed(campaign, clock))
    return watch


def large(money_per_task=0.5):
    with TemporaryDirectory(dir=IN_MEMORY) as folder:
        path = Path(folder, "large.db")
        watch = play(LARGE, path, money_per_task)
        print(watch.table(parts=5))
        print(f"results: {timed(watch.campaign.results, clock=thread_time)[1]:.1f} s")
        campaign, seconds = timed(cl.Campaign.open, path, clock=thread_time)
        print(f"open: {seconds:.1f} s for {path.stat().st_size / 1e6:.0f} MB, {campaign}")


def small(clock=thread_time):
    with TemporaryDirectory(dir=".") as folder:
        print(play(Scenario(tasks=300), Path(folder, "small.db"), 0.3, clock).table())


def first_use():
    with TemporaryDirectory() as cache:
        command = [sys.executable, "-c", "from benchmarks.campaign import small; small()"]
        for state in ("empty", "filled"):
            print(f"\nA new process, with numba's cache {state}", flush=True)
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)


if __name__ == "__main__":
    first_use()
    print("\nA small campaign on this disk, by the wall clock, sync included")
    small(perf_counter)
    print("\n100,000 tasks and 1,000 workers at once, in five parts")
    large(*map(float, sys.argv[1:]))
