"""The fit's speed beside hmmlearn's, its memory, its intervals and its held-out loss."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from hmmlearn.hmm import CategoricalHMM

import crowdlib as cl
from benchmarks.timing import seconds
from crowdlib.teaching import baum_welch
from crowdlib.teaching.actions import TEST
from crowdlib.teaching.chains import arrange
from crowdlib.teaching.fitting.log import read_log

Model, Class = cl.TeachingModel, cl.WorkerClass
SPAMMERS = [Class.spammers(0.2)]
ACCURACIES = [Class.spammers(1 / 16, a) for a in np.random.default_rng(1).beta(5, 2, 16)]
FOLDER = os.environ.get("CROWDLIB_DATA")
REAL = sorted(Path(FOLDER, "teaching").glob("*.csv")) if FOLDER else []

# Name: model, workers, most questions, share of gold.
SIMULATED = {
    "the paper's, small": (Model(), 300, 100, 0.5),
    "the paper's": (Model(), 10_000, 100, 1),
    "spammers, rules differ": (Model(p_learn=[0.6, 0.25], classes=SPAMMERS), 5000, 100, 1),
    "slow learners": (Model(classes=[Class("slow", 0.3, p_learn=0.05, p_slip=0.3)]), 5000, 100, 1),
    "16 fixed accuracies": (Model(1, classes=ACCURACIES), 5000, 100, 1),
    "1,000 tests a worker": (Model(1, p_leave=0), 500, 1000, 1),
    **{
        f"{n} rules": (Model(n, p_know=np.linspace(0.1, 0.9, n), p_lose=0.1 / n), 2000, 200, 1)
        for n in (2, 20, 200)
    },
}


def speed(name, table):
    """Return CPU times. hmmlearn is given the test results alone, as one array."""
    log = read_log(table)
    results = log.events[log.events[:, 0] == TEST, 2:]
    hmm = CategoricalHMM(2, n_iter=3, tol=-np.inf, implementation="scaling", random_state=0)
    peer = seconds(lambda: hmm.fit(results, log.tests[log.tests > 0])) / 3
    chains = arrange(log.events, log.starts, log.links)
    rates = baum_welch.to_table(baum_welch.prior_rates(len(log.rules)))
    ours = seconds(lambda: baum_welch.expect(chains, rates), repeats=5)
    whole = seconds(lambda: cl.fit_teaching(table), repeats=2 if len(results) < 50_000 else 1)
    return {
        "log": name,
        "tests": len(results),
        "pass, ns a test": ours / len(results) * 1e9,
        "times hmmlearn": peer / ours,
        "fit, s": whole,
        "of 50 hmmlearn iterations": whole / (50 * peer),
    }


def random_crowd(rng, kind):
    rules = 3 if kind == "rules differ" else int(rng.integers(1, 4))
    size = rules if kind == "rules differ" else None
    return Model(
        rules,
        p_know=rng.uniform(0.1, 0.6, size),
        p_learn=rng.uniform(0.15, 0.7, size),
        p_lose=rng.uniform(0.01, 0.08),
        p_slip=rng.uniform(0.03, 0.2),
        p_guess=rng.uniform(0.25, 0.55),
        p_leave=rng.uniform(0.005, 0.03),
        classes=[Class.spammers(rng.uniform(0.1, 0.35))] * (kind == "spammers"),
    )


def coverage(kind, workers, crowds=80):
    rng = np.random.default_rng(workers)
    fits = [cl.simulate_fits(random_crowd(rng, kind), workers, 60, 1, rng) for _ in range(crowds)]
    several = np.mean([fit.classes.iloc[0] > 1 for fit in fits])
    covered = pd.concat(fits).covered.mean()
    return {"crowd": kind, "workers": workers, "covered": covered, "classes found": several}


def in_new_process(code, **variables):
    command, environment = [sys.executable, "-c", code], os.environ | variables
    return subprocess.check_output(command, env=environment, text=True).strip()


def ten_million_events(path):
    write = f"""if True:
        import crowdlib as cl
        log = cl.simulate_log(cl.TeachingModel(p_leave=0.001), 90_000, 100)[:10_000_000]
        names = log.worker.astype("category").cat.rename_categories("A{{:013d}}".format)
        log.assign(worker=names).to_csv({str(path)!r}, index=False)"""
    fit = f"""if True:
        import crowdlib as cl, resource, time
        cl.fit_teaching({str(path)!r})
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB.
        print(f"{{peak / 1e9:.2f}} GB, {{time.process_time():.0f}} s")"""
    in_new_process(write)
    return in_new_process(fit)


def first_call(cache):
    code = """if True:
        import crowdlib as cl, time
        log, start = cl.simulate_log(cl.TeachingModel()), time.process_time()
        cl.fit_teaching(log)
        print(f"{time.process_time() - start:.1f} s")"""
    return [in_new_process(code, NUMBA_CACHE_DIR=cache) for _ in range(2)]


def show(rows, digits=2):
    print(pd.DataFrame(rows).round(digits).to_string(index=False), end="\n\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print("First fit, compiling and then cached:", *first_call(scratch))
        print("Ten million events from a file:", ten_million_events(Path(scratch, "log.csv")))
    cl.fit_teaching(cl.simulate_log(Model()))
    rows = [speed(path.stem, pd.read_csv(path)) for path in REAL]
    show(rows + [speed(name, cl.simulate_log(*case)) for name, case in SIMULATED.items()])
    show([coverage(k, n) for k in ("one class", "rules differ", "spammers") for n in (100, 600)])
    for path in REAL:
        tables = [cl.held_out_loss(path, rng=seed).set_index("model") for seed in range(5)]
        print(path.stem)
        show((sum(tables) / len(tables)).reset_index(), 4)
