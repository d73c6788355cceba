"""What choosing labels gains, and its speed. The replays need the real sets.

    python -m benchmarks.allocation [simulation] [accuracies] [batches] [replays] [other_crowds]

Times are CPU times on one thread. The baseline is crowd-kit's Dawid-Skene if it is installed.
"""

import sys
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from joblib import parallel_config

import crowdlib as cl
from benchmarks.sets import real_sets
from benchmarks.timing import seconds
from tests.allocation.plain_allocation import plain_run

CROWD = cl.Crowd.beta(4, 2)
POLICIES = ["uniform", "uncertainty", "adaptive"]
DEEP = ["bluebird", "rte", "dog", "weather_amt", "polarity_amt"]
OTHERS = {"web": 4, "weather": 4, "music": 3, "product": 2.5, "trec": 3, "adult": 3}  # Top budgets.
OTHERS |= {"fact": 3, "entities": 3.5, "tweets": 6, "medical_cause": 6, "vaccines": 6}
RUNS = 20
# Uncertainty sampling with a full sweep after each label, from a separate program.
FULL_SWEEPS = {
    (2, 10): 0.735,
    (3, 10): 0.792,
    (5, 10): 0.883,
    (10, 10): 0.980,
    (20, 10): 0.999,
    (10, 2): 0.918,
    (10, 20): 0.991,
}


def per_label(policy, tasks):
    runs = max(1, 50_000 // tasks)
    call = partial(cl.simulate_allocation, CROWD, policy, tasks=tasks, runs=runs)
    return seconds(call, repeats=2) / (runs * tasks * 10)


def simulation():
    first = seconds(lambda: cl.simulate_allocation(CROWD, tasks=10, runs=1))
    print(f"First call: {first:.1f} s\nMicroseconds per label, by tasks in the project")
    sizes = [100, 1000, 10_000, 100_000]
    costs = pd.DataFrame({p: [1e6 * per_label(p, n) for n in sizes] for p in POLICIES}, sizes)
    print(costs.round(2).T)
    for policy, tasks in ("uniform", 1000), ("uncertainty", 100):
        plain = seconds(partial(plain_run, (4, 2), policy, tasks, 10, 10, np.random.default_rng(0)))
        ratio = 1e6 * plain / (10 * tasks) / costs[policy][tasks]
        print(f"{policy}, {tasks} tasks: {ratio:,.0f} times faster than plain Python")


def accuracies():
    print("\nOnline rule less full sweeps (standard error), by labels per task and per worker")
    for (per_task, per_worker), expected in FULL_SWEEPS.items():
        sizes = {"labels_per_task": per_task, "labels_per_worker": per_worker}
        runs = cl.simulate_allocation(CROWD, "uncertainty", **sizes, runs=3000 // per_task).accuracy
        print(f"  {per_task}, {per_worker}: {runs.mean() - expected:+.4f} ({runs.sem():.4f})")
    errors = 100 * (1 - cl.simulate_allocation(CROWD, "adaptive", runs=3000).accuracy)
    print(f"adaptive at 10 and 10 errs on {errors.mean():.3f}% ({errors.sem():.3f})")


def batches():
    rng, labels = np.random.default_rng(0), 1_000_000
    task = np.arange(labels) // 5
    worker = (rng.integers(2000, size=labels // 5)[task] + 7 * (np.arange(labels) % 5)) % 2000
    wrong = rng.random(labels) > rng.beta(6, 2, 2000)[worker]
    label = (task + wrong * rng.integers(1, 5, labels)) % 5
    table = pd.DataFrame({"task": task, "worker": worker, "label": label}).astype(str)
    cl.next_batch(table[:1000], 10, workers=["1"])
    base, result = seconds(cl.aggregate, table, repeats=3), cl.aggregate(table)
    print(f"\nA million simulated labels in 5 classes: aggregate takes {base:.2f} s")
    staff = table.worker.unique()
    for size, workers in (500, None), (500, staff[:4]), (50_000, None), (50_000, staff):
        cost = seconds(cl.next_batch, result, size, workers=workers, repeats=3)
        who = "" if workers is None else f" from {len(workers):,} workers"
        print(f"next_batch of {size:,}{who}: {cost / base:.2f} times that")


def crowd_kit(data, labels_per_task):
    from crowdkit.aggregation import DawidSkene

    table, truth = (
        data.table.drop_duplicates(["task", "worker"]),
        data.truth.set_index("task").label,
    )
    for run in range(RUNS):
        sample = table.sample(frac=1, random_state=run).groupby("task").head(labels_per_task)
        with warnings.catch_warnings(action="ignore"):
            yield (DawidSkene().fit_predict(sample)[truth.index] == truth).mean()


def replay_one(data):
    def replay(budgets, policy, **options):
        table = cl.replay(
            data.table, data.truth, policy, labels_per_task=budgets, runs=RUNS, **options
        )
        return table.pivot(index="run", columns="labels_per_task", values="accuracy")

    if find_spec("crowdkit"):
        baseline = pd.DataFrame({6: crowd_kit(data, 6)})
    else:
        baseline = replay([6], "uniform", method="dawid-skene")
    ways = {
        "Dawid-Skene": baseline,
        "uniform": replay([2, 3, 3.5, 6], "uniform"),
        "next_batch": replay([2, 3, 3.5, 4, 5, 6], "adaptive"),
        "with workers": replay([3.5], "adaptive", choose_workers=True),
    }
    return pd.concat(ways, axis=1)


def replays():
    runs = {name: 100 * pd.DataFrame(replay_one(cl.load_dataset(name))) for name in DEEP}
    overall = sum(runs.values()) / len(runs)
    table = pd.DataFrame({name: rows.mean() for name, rows in runs.items()})
    print(f"\nAccuracy in % at so many labels per task, over {RUNS} random orders")
    print(table.assign(mean=overall.mean(), se=overall.sem()).round(1).to_string())


def gains(data, budgets, runs):
    uniform, adaptive = (
        cl.replay(data.table, data.truth, policy, labels_per_task=budgets, runs=runs)
        for policy in ["uniform", "adaptive"]
    )
    gain = (100 * (adaptive.accuracy - uniform.accuracy)).groupby(uniform.labels_per_task)
    return ", ".join(f"{n:g}: {runs.mean():+.1f} ({runs.sem():.1f})" for n, runs in gain)


def other_crowds():
    print("\nnext_batch less uniform, in points (standard error), by labels per task")
    for data in (data for data in real_sets() if data.name in OTHERS):
        kept = data.truth.task[data.truth.task.isin(data.table.task)].drop_duplicates()
        kept = kept.sample(frac=1, random_state=1)[:1500]
        table, truth = (part[part.task.isin(kept)] for part in (data.table, data.truth))
        part = cl.Dataset(data.name, table, truth, "")
        print(f"  {data.name}: {gains(part, [1.5, 2, OTHERS[data.name]], 8)}", flush=True)
    weak = cl.simulate_labels([0.57] * 40, tasks=300, labels_per_task=30)
    print(f"  simulated, all 57% right: {gains(weak, [3, 5, 10], 10)}")


if __name__ == "__main__":
    parts = {f.__name__: f for f in (simulation, accuracies, batches, replays, other_crowds)}
    with parallel_config(n_jobs=1):
        for name in sys.argv[1:] or parts:
            parts[name]()
