"""Time every public call and every notebook, beside its peer: `make bench WHAT="..."`.

WHAT is any of `import`, `cores`, `calls`, `notebooks`, a call's name or a notebook's number.
Each subject also has a deeper benchmark of its own, such as `python -m benchmarks.planning`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import pandas as pd
import yaml
from joblib import parallel_config

from benchmarks.calls import CALLS, MEGABYTE
from benchmarks.notebooks import larger_sizes
from benchmarks.timing import timed

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/[1-9]*.ipynb"))
PARTS = ["import", "cores", "calls", "notebooks"]
CORES = {
    "simulate_allocation:uniform": 10_000,
    "simulate_allocation:adaptive": 10_000,
    "simulate_teaching:planned": 3000,
    "simulate_teaching:learner": 20,
}


def run(*arguments, **variables):
    """Return what Python prints with these arguments, its seconds and its peak megabytes."""
    start = perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"TQDM_DISABLE": "1"} | variables,
        stdout=subprocess.PIPE,
    )
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(map(str, arguments))}")
    return (
        printed,
        perf_counter() - start,
        usage.ru_maxrss / MEGABYTE,
    )


def time_imports():
    for module in "crowdlib", "numba, pandas", "hmmlearn.hmm", "crowdkit.aggregation":
        yield {"import": module, "s": min(run("-c", f"import {module}")[1] for _ in range(3))}


def time_cores():
    """Yield the wall time of some simulations on one core and on two, the best of three."""
    for name, size in CORES.items():
        call, seconds = CALLS[name], {}
        given = call.prepare(size)
        for cores in 1, 2:
            with parallel_config(n_jobs=cores):
                seconds[cores] = min(timed(call.run, given, clock=perf_counter)[1] for _ in "abc")
        row = {"call": name, "size": f"{size:,} {call.unit}", "1 core, s": seconds[1]}
        yield row | {"2 cores, s": seconds[2], "gain": seconds[1] / seconds[2]}


def time_call(name):
    """Yield a row for each size. Each side has a process of its own, and ours starts cold."""
    with tempfile.TemporaryDirectory() as cache:
        cold = json.loads(run("-m", "benchmarks.calls", name, "first", NUMBA_CACHE_DIR=cache)[0])
        ours = json.loads(run("-m", "benchmarks.calls", name, "ours", NUMBA_CACHE_DIR=cache)[0])
    call = CALLS[name]
    theirs = json.loads(run("-m", "benchmarks.calls", name, "peer")[0]) if call.peer else []
    for index, size in enumerate(call.sizes):
        row = {"call": name, "size": f"{size:,} {call.unit}", **ours[index + 1]}
        if index == 0:
            row |= {"first s, cold": cold[0]["s"], "first s, cached": ours[0]["s"]}
        if theirs:
            peer = theirs[index + 1]
            row |= {
                "peer": call.peer[0],
                "times faster": peer["s"] / row["s"],
                "peer MB": peer["MB"],
            }
        yield row


def time_notebook(path, limit):
    """Yield a row for each size, leaving out ten times the usual if it would pass `limit`."""
    seconds = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for size, parameters in [("small", {}), *larger_sizes(path, folder)]:
            if size == "ten times" and 10 * seconds > limit:
                yield {"notebook": path.stem, "size": "ten times: past --limit"}
                continue
            given = yaml.safe_dump(parameters | {"output": str(Path(folder, size))})
            command = ["-m", "papermill", "--log-level", "ERROR", "--no-progress-bar", "-y", given]
            _, seconds, memory = run(*command, path, Path(folder, "done.ipynb"))
            yield {"notebook": path.stem, "size": size, "s": seconds, "MB": memory}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("what", nargs="*", default=PARTS)
    parser.add_argument("--limit", type=float, default=300, help="seconds for a large notebook")
    given = parser.parse_args()
    what = set(given.what)
    if unknown := what - {*PARTS, *CALLS, *(p.stem[:2] for p in NOTEBOOKS)}:
        parser.error(f"nothing is called {', '.join(unknown)}. The calls are {', '.join(CALLS)}")
    tables = [
        [time_imports()] * ("import" in what),
        [time_cores()] * ("cores" in what),
        [time_call(name) for name in CALLS if what & {name, "calls"}],
        [time_notebook(p, given.limit) for p in NOTEBOOKS if what & {p.stem[:2], "notebooks"}],
    ]
    for parts in filter(None, tables):
        rows = []
        for part in parts:
            rows += part
            print("Timed", next(iter(rows[-1].values())), file=sys.stderr)
        three_digits = lambda value: f"{float(f'{value:.3g}'):g}"  # noqa: E731
        print(pd.DataFrame(rows).to_string(index=False, na_rep="", float_format=three_digits))


if __name__ == "__main__":
    main()
