"""Forecasts beside outcomes, and their speed. Needs the real sets (see `load_dataset`).

    python -m benchmarks.forecast [deep] [others] [simulated] [speed]

With no argument it runs them all. Errors and widths are in points of accuracy.
"""

import sys

import numpy as np
import pandas as pd
from joblib import parallel_config

import crowdlib as cl
from benchmarks.sets import real_sets
from benchmarks.timing import seconds
from crowdlib.experiments.forecast_check import deep_part

DEEP = ["bluebird", "rte", "dog", "weather_amt", "polarity_amt"]
# The labels per task in the pilot and in the outcome.
OTHERS = {"web": (3, 6), "trec": (3, 5), "weather": (3, 5), "music": (3, 5), "product": (2, 3)}
OTHERS |= {"adult": (3, 8), "fact": (3, 5), "entities": (3, 5)}
OTHERS |= dict.fromkeys(["tweets", "medical_cause", "vaccines"], (3, 8))


def report(title, table, by):
    miss = 100 * (table.accuracy - table.outcome)
    scores = table[by].assign(
        outcome=100 * table.outcome,
        bias=miss,
        error=miss.abs(),
        covered=100 * table.outcome.between(table.low, table.high),
        width=100 * (table.high - table.low),
    )
    print(f"\n{title}\n{scores.groupby(by, sort=False).mean().round(1).to_string()}", flush=True)


def checks(datasets, budgets, **options):
    return pd.concat(
        cl.check_forecast(data, budgets, **options).assign(set=data.name) for data in datasets
    )


def deep():
    sets = [cl.load_dataset(name) for name in DEEP]
    table = pd.concat(
        checks(sets, 8, audit=audit, runs=runs, rng=1).assign(audit=audit)
        for audit, runs in ((50, 12), (0, 2))
    )
    report("From 3 labels per task", table, ["audit", "policy"])
    headline = table.query("audit == 50 and labels_per_task == 8")
    report("With an audit of 50, at 8", headline, ["policy", "set"])


def others():
    tables = []
    for data in (data for data in real_sets() if data.name in OTHERS):
        pilot, budget = OTHERS[data.name]
        table, truth = deep_part(data, budget)
        kept = truth.task.drop_duplicates().sample(frac=1, random_state=1)[:1000]
        part = cl.Dataset(data.name, table[table.task.isin(kept)], truth[truth.task.isin(kept)], "")
        tables.append(checks([part], budget, pilot=pilot, runs=4))
    report("Up to 1,000 tasks of the other sets, audit of 50", pd.concat(tables), ["policy", "set"])
    report("Their mean", pd.concat(tables), ["policy"])


def crowds(stream):
    """Yield simulated crowds: seven of independent workers, and three with hard tasks."""
    for name, accuracies, classes, hard in [
        ("all 0.75", np.full(50, 0.75), 2, 0),
        ("Beta(8, 2)", stream.beta(8, 2, 60), 2, 0),
        ("Beta(4, 2), 400 workers", stream.beta(4, 2, 400), 2, 0),
        ("half spam", np.tile([0.92, 0.5], 30), 2, 0),
        ("biased", stream.beta(6, 2, (40, 2)), 2, 0),
        ("4 classes", stream.beta(6, 4, 60), 4, 0),
        ("30 classes", stream.beta(4, 4, 60), 30, 0),
        ("hard", stream.beta(12, 2, 60), 2, 0.3),
        ("very hard", stream.beta(12, 2, 60), 2, 0.7),
        ("hard, 4 classes", stream.beta(8, 2, 60), 4, 0.4),
    ]:
        sizes = {"tasks": 600, "labels_per_task": 16, "classes": classes}
        yield hard, cl.simulate_labels(accuracies, **sizes, hard=hard, rng=stream, name=name)


def simulated():
    table = pd.concat(
        checks([data], 8, pilot=pilot, audit=audit, runs=1, rng=seed).assign(
            crowd="correlated" if hard else "independent", pilot=pilot, audit=audit
        )
        for pilot, audit in [(3, 0), (3, 50), (3, 200)]
        for seed in range(2)
        for hard, data in crowds(np.random.default_rng(100 + seed))
    )
    report("Simulated crowds, at 8", table, ["policy", "crowd", "pilot", "audit"])


def speed():
    print("\nCPU seconds")
    skills = np.random.default_rng(0).beta(8, 2, 2000)
    for tasks, depth, classes in [(300, 3, 2)] * 2 + [(1000, 3, 2), (1000, 3, 10), (200_000, 5, 5)]:
        sizes = {"tasks": tasks, "labels_per_task": depth, "classes": classes}
        data = cl.simulate_labels(skills[: max(tasks // 100, 60)], **sizes, hard=0.3)
        table, audit = data.table.sample(frac=1, random_state=0).astype(str), data.truth[:50]
        result = cl.aggregate(table, audit=audit)
        times = {
            "forecast": seconds(cl.forecast, result),
            "forecast_cost": seconds(cl.forecast_cost, result, 0.9, tasks=10_000),
            "aggregate": seconds(cl.aggregate, table, audit=audit),
        }
        print(sizes, *(f"{name} {spent:.2f}" for name, spent in times.items()), flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (deep, others, simulated, speed)}
    with parallel_config(n_jobs=1):
        for name in sys.argv[1:] or parts:
            parts[name]()
