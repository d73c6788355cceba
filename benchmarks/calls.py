"""The public calls at a small size, the usual size and ten times that, and their peers.

`python -m benchmarks` runs this once per call and side, so that each has its own peak memory.
"""

import json
import random
import resource
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd

import crowdlib as cl
from benchmarks.aggregation import export
from benchmarks.aggregation import peer as crowd_kit
from benchmarks.planning import guidelines
from crowdlib.experiments.simulated_labels import simulate_ratings, simulate_ticks
from tests.allocation.plain_allocation import plain_run
from tests.teaching.plain_teaching import tutorial_reward

MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3  # In the units of `ru_maxrss`.
CROWD, MODEL = cl.Crowd.beta(4, 2), cl.TeachingModel()
LABELS = (1000, 100_000, 1_000_000)
SCRATCH = tempfile.TemporaryDirectory()


class Peer(NamedTuple):
    name: str
    run: Callable
    times: int = 1  # It does one part in this many of the work, and its time is scaled up.


class Call(NamedTuple):
    unit: str
    sizes: tuple
    run: Callable
    prepare: Callable = lambda size: size
    peer: Peer | None = None


def labels(size):
    return export(size, workers=max(10, size // 500))


def known(size):
    return cl.simulate_labels(CROWD.sample(50, 0), tasks=size, labels_per_task=10)


def saved(size):
    labels(size).to_csv(path := Path(SCRATCH.name, "export.csv"), index=False)
    return path


def of_kind(simulate):
    return Call("labels", LABELS, cl.aggregate, lambda size: simulate(tasks=size // 3).table)


def with_option(name, make):
    """Time `aggregate` with one more argument, which `make` derives from the true classes."""

    def prepare(size):
        data = known(size // 10)
        return data.table, make(data.truth.set_index("task")["label"], np.random.default_rng(0))

    return Call("labels", LABELS, lambda given: cl.aggregate(given[0], **{name: given[1]}), prepare)


def noisy_models(truth, rng):
    return {model: (truth + (rng.random(len(truth)) < 0.25)) % 2 for model in range(6)}


def noisy_texts(truth, rng):
    words = rng.integers(5000, size=(len(truth), 20)) + 1000 * truth.to_numpy()[:, None]
    return pd.Series([" ".join(map("w{}".format, row)) for row in words], truth.index)


def from_result(run):
    return Call("labels", LABELS, run, lambda size: cl.aggregate(labels(size)))


def priced_batch(result):
    prices = dict.fromkeys(result.workers.index, 0.05) | {"expert": 0.8}
    return cl.next_batch(result, budget=len(result.labels) / 100, prices=prices)


def two_questions(size):
    table = labels(size // 2).rename(columns={"label": "kind"})
    table = table.assign(colour=table["kind"].sample(frac=1, random_state=0).array)
    table.to_csv(path := Path(SCRATCH.name, "questions.csv"), index=False)
    return path


def pilot(size):
    data = cl.simulate_labels(CROWD.sample(50, 0), tasks=size // 3, labels_per_task=3)
    return data.table, data.truth[:50]


def log(workers):
    return cl.simulate_log(MODEL, workers)


def hmm(table):
    from hmmlearn.hmm import CategoricalHMM

    tests = table[table.action == "test"].sort_values("worker", kind="stable")
    model = CategoricalHMM(2, n_iter=50, tol=-np.inf, implementation="scaling", random_state=0)
    model.fit(
        tests[["correct"]].to_numpy(int), tests.groupby("worker", observed=True).size().values
    )


def plain_thresholds(budgets):
    from benchmarks.theory import plain_threshold

    return [plain_threshold(CROWD, budget) for budget in budgets]


def budgets(count):
    return np.linspace(2, 20, count)


def tutor(policy, workers):
    """Lead workers through 50 actions each, as a requester's own loop would."""
    luck = random.Random(0)
    for _ in range(workers):
        one = policy.start()
        for _ in range(50):
            one.record(luck.random() < 0.75 if one.next().kind == "test" else None)
        one.leave()


def campaign(tasks):
    """Serve 1,000 requests."""
    luck, path = random.Random(0), Path(tempfile.mkdtemp(dir=SCRATCH.name), "campaign.db")
    job = cl.Campaign.create(path, range(tasks), [0, 1], budget=tasks, cost=0.1)
    for _ in range(1000):
        if (step := job.next(worker := luck.randrange(50))).kind == "work":
            job.record(worker, (step.task + (luck.random() < 0.2)) % 2)
    job.results()


def allocation(policy, peer=None):
    def run(tasks):
        return cl.simulate_allocation(CROWD, policy, tasks=tasks, runs=20)

    return Call("tasks, 20 runs", (100, 1000, 10_000), run, peer=peer)


def teaching(policy, sizes, peer=None):
    def run(given):
        return cl.simulate_teaching(MODEL, given[0], runs=given[1])

    return Call("runs", sizes, run, lambda runs: (policy(), runs), peer)


def plain_tutorials(given):
    luck = random.Random(0)
    return [tutorial_reward(MODEL, 2, luck) for _ in range(10 * given[1])]


def plain_project(tasks):
    return plain_run((4, 2), "uniform", tasks, 10, 10, np.random.default_rng(0))


def curve(function, *settings, sizes=(2, 20, 200), peer=None):
    def run(points):
        return [function(CROWD, point, *settings) for point in points]

    return Call("points", sizes, run, budgets, peer)


WORKERS = (30, 1000, 10_000)
CALLS = {
    "uniform_accuracy": curve(cl.uniform_accuracy),
    "adaptive_accuracy": curve(cl.adaptive_accuracy, peer=Peer("plain", plain_thresholds)),
    "adaptive_threshold": curve(cl.adaptive_threshold, peer=Peer("plain", plain_thresholds)),
    "adaptive_walk": curve(cl.adaptive_walk),
    "uniform_accuracy:unknown": curve(cl.uniform_accuracy, 10, sizes=(1, 2, 20)),
    "adaptive_accuracy:unknown": curve(cl.adaptive_accuracy, 10, sizes=(1, 2, 20)),
    "accuracy_ceiling": curve(cl.accuracy_ceiling, 10),
    "simulate_allocation:uniform": allocation("uniform", Peer("plain", plain_project, 20)),
    "simulate_allocation:uncertainty": allocation("uncertainty"),
    "simulate_allocation:adaptive": allocation("adaptive"),
    "plan": Call("rules", (2, 5, 50), cl.plan, lambda rules: guidelines(rules, 0)),
    "write_pomdp": Call(
        "rules",
        (2, 4, 6),
        lambda rules: cl.TeachingModel(rules).write_pomdp(Path(SCRATCH.name, "m")),
    ),
    "Tutor": Call(
        "workers", (10, 100, 1000), lambda given: tutor(*given), lambda n: (cl.plan(MODEL), n)
    ),
    "Learner": Call("workers", (10, 100, 1000), lambda workers: tutor(cl.Learner(), workers)),
    "simulate_teaching:tutorial": teaching(
        lambda: cl.Tutorial(MODEL), (10, 1000, 10_000), Peer("plain", plain_tutorials, 10)
    ),
    "simulate_teaching:planned": teaching(lambda: cl.plan(MODEL), (10, 1000, 10_000)),
    "simulate_teaching:learner": teaching(cl.Learner, (2, 20, 200)),
    "simulate_log": Call("workers", WORKERS, log),
    "simulate_fits": Call(
        "workers", (30, 200, 2000), lambda size: cl.simulate_fits(MODEL, size, runs=10)
    ),
    "fit_teaching": Call("workers", WORKERS, cl.fit_teaching, log, Peer("hmmlearn", hmm)),
    "worker_beliefs": Call("workers", WORKERS, lambda table: cl.worker_beliefs(table, MODEL), log),
    "held_out_loss": Call("workers", (30, 100, 1000), cl.held_out_loss, log),
    "advise_teaching": Call("workers", WORKERS, cl.advise_teaching, log),
    "simulate_labels": Call("tasks", (100, 10_000, 100_000), known),
    "read_labels": Call("labels", LABELS, cl.read_labels, saved, Peer("read_csv", pd.read_csv)),
    "read_questions": Call("labels", LABELS, cl.read_questions, two_questions),
    "aggregate": Call("labels", LABELS, cl.aggregate, labels, Peer("crowd-kit", crowd_kit)),
    "aggregate:audit": with_option("audit", lambda truth, _: truth[:50]),
    "aggregate:models": with_option("models", noisy_models),
    "aggregate:content": with_option("content", noisy_texts),
    "aggregate:ratings": of_kind(simulate_ratings),
    "aggregate:ticks": of_kind(simulate_ticks),
    "audit_sample": from_result(cl.audit_sample),
    "grade_methods": Call(
        "tasks", (100, 1000, 10_000), lambda data: cl.grade_methods([data]), known
    ),
    "next_batch": Call(
        "labels", LABELS, lambda table: cl.next_batch(table, len(table) // 20), labels
    ),
    "next_batch:prices": from_result(priced_batch),
    "expert_tasks": Call("labels", LABELS, cl.expert_tasks, labels),
    "replay": Call(
        "tasks, 2 runs",
        (100, 1000, 10_000),
        lambda data: cl.replay(data.table, data.truth, "adaptive", labels_per_task=[3], runs=2),
        known,
    ),
    "forecast": Call(
        "labels", (300, 3000, 30_000), lambda given: cl.forecast(given[0], gold=given[1]), pilot
    ),
    "forecast_cost": Call(
        "labels",
        (300, 3000, 30_000),
        lambda given: cl.forecast_cost(given[0], 0.9, given[1], tasks=10_000),
        pilot,
    ),
    "check_forecast": Call(
        "tasks", (100, 500, 5000), lambda data: cl.check_forecast(data, runs=2), known
    ),
    "write_report": Call(
        "labels", LABELS, lambda path: cl.write_report(path, path.parent / "report"), saved
    ),
    "Campaign": Call("tasks, 1,000 requests", (1000, 10_000, 100_000), campaign),
}


def measure(call, side):
    """Yield seconds and the process's peak megabytes: for a first call, and then for each size."""
    run, times = (call.peer.run, call.peer.times) if side == "peer" else (call.run, 1)
    for size in call.sizes[:1] + call.sizes * (side != "first"):
        given, start = call.prepare(size), perf_counter()
        run(given)
        seconds, peak = perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        yield {"s": seconds * times, "MB": peak / MEGABYTE}


if __name__ == "__main__":
    with SCRATCH, warnings.catch_warnings(action="ignore"):
        print(json.dumps(list(measure(CALLS[sys.argv[1]], sys.argv[2]))))
