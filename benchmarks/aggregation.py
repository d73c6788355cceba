"""Aggregation beside crowd-kit. Needs the `bench` extra, and the real sets (see `load_dataset`).

    python -m benchmarks.aggregation [accuracy] [depth] [constants] [simulated] [speed] [scale]

With no argument it runs them all.
"""

import sys
import tracemalloc
import warnings
from functools import cache
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd

import crowdlib as cl
from benchmarks.sets import real_sets, show
from benchmarks.timing import seconds
from crowdlib.experiments.grading import coded_truth, grade, thin
from crowdlib.labels.coding.encode import code_labels
from crowdlib.labels.crowd_model import calibration, fit_crowd, shared_errors
from crowdlib.labels.methods import dawid_skene


@cache
def coded_set(data):
    coded = code_labels(data.table)
    return coded.votes, *coded_truth(coded, data.truth)


def peer(table, **options):
    from crowdkit.aggregation import DawidSkene

    with warnings.catch_warnings(action="ignore"):
        return DawidSkene(**options).fit(table)


def peer_grades(data, votes):
    table = pd.DataFrame({"task": votes.task, "worker": votes.worker, "label": votes.label})
    found = peer(table).probas_.sort_index().reindex(columns=range(votes.n_classes), fill_value=0)
    _, tasks, truth = coded_set(data)
    return grade(found.to_numpy()[tasks], truth).assign(set=data.name, method="crowd-kit")


def headline(scores):
    """Return the figures that sum up each method, from a row per set and method."""
    accuracy = scores.pivot(index="set", columns="method", values="accuracy") * 100
    by_method = scores.groupby("method")
    return pd.DataFrame(
        {
            "accuracy": accuracy.mean(),
            "worst loss": accuracy.rsub(accuracy["majority"], axis=0).max(),
            "log loss": by_method["log_loss"].mean(),
            "calibration error": by_method["calibration_error"].mean(),
            "sure": by_method["sure"].sum(),
            "% of sure wrong": 100 * by_method["sure_wrong"].sum() / by_method["sure"].sum(),
        }
    )


def accuracy():
    theirs = [peer_grades(data, coded_set(data)[0]) for data in real_sets()]
    scores = cl.score_grades(pd.concat([cl.grade_methods(real_sets()), *theirs]))
    show("Accuracy", scores.pivot(index="set", columns="method", values="accuracy") * 100)
    show("Real sets, no gold", headline(scores))


def depth():
    rows = {}
    for most in 2, 3, 5:
        stream = np.random.default_rng(0)  # The same draws as `grade_methods` makes.
        theirs = [peer_grades(data, thin(coded_set(data)[0], most, stream)) for data in real_sets()]
        grades = pd.concat([cl.grade_methods(real_sets(), labels_per_task=most), *theirs])
        figures = headline(cl.score_grades(grades))
        rows[most] = {**figures["accuracy"], "our error": figures["calibration error"]["crowdlib"]}
    show("Mean accuracy, and calibration error, by labels per task", pd.DataFrame(rows).T)


@cache
def scores_with(weights, damping, misleading):
    grades = []
    with (
        patch.object(calibration, "SHARED", np.array(weights)),
        patch.multiple(shared_errors, DAMPING=damping, MISLEADING=misleading),
    ):
        for data in real_sets():
            votes, tasks, truth = coded_set(data)
            found = fit_crowd(votes).probabilities[tasks]
            grades.append(grade(found, truth).assign(set=data.name, method="left out"))
    return cl.score_grades(pd.concat(grades))


def constants():
    """Score each set with the constants that the others choose."""
    shares = [(a, a, 1 - a - b, b) for a, b in product([0, 0.25, 0.5], [0, 0.15, 0.3, 0.5])]
    rows = []
    for index in range(len(real_sets())):
        weights = max(
            shares, key=lambda w: scores_with(w, 0.8, 0.15)["accuracy"].drop(index).mean()
        )
        choices = product([weights], [0.5, 0.8, 1.1], [0.05, 0.15, 0.25])
        chosen = min(choices, key=lambda c: scores_with(*c)["log_loss"].drop(index).mean())
        rows.append(scores_with(*chosen).iloc[[index]])
        print(real_sets()[index].name, chosen)
    others = cl.score_grades(cl.grade_methods(real_sets(), ["majority", "crowdlib"]))
    show("Constants chosen with each set left out", headline(pd.concat([others, *rows])))


def simulated():
    stream, sets = np.random.default_rng(0), []
    crowds = {"weak": (4, 2), "strong": (16, 4)}
    for crowd, classes, most, workers in product(crowds, [2, 5], [3, 5, 10], [50, 2000]):
        skills = stream.beta(*crowds[crowd], workers)
        sizes = {"tasks": 4000, "labels_per_task": most, "classes": classes}
        name = f"{crowd}, {classes} classes, {most} labels, {workers} workers"
        sets.append(cl.simulate_labels(skills, **sizes, rng=stream, name=name))
    scores = cl.score_grades(cl.grade_methods(sets))
    show("Simulated independent crowds", headline(scores))
    ours = scores[scores["method"] == "crowdlib"].set_index("set")
    show("The worst calibrated", ours["calibration_error"].nlargest(3))


def export(labels, workers=2000, classes=5):
    """Return simulated labels as an export has them: five a task, as text, in no order."""
    skills = np.random.default_rng(0).beta(4, 2, workers)
    table = cl.simulate_labels(skills, tasks=labels // 5, classes=classes).table
    return table.sample(frac=1, random_state=0, ignore_index=True).astype(str)


def megabytes(function, *arguments, **options):
    tracemalloc.start()
    function(*arguments, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def speed():
    small, table = export(1000, 20), export(1_000_000)
    print(f"\nFirst call, loading or compiling the kernels: {seconds(cl.aggregate, small):.2f} s")
    peer(small)
    votes, numbers = code_labels(table).votes, table.astype(int)
    sweeps = [seconds(dawid_skene, votes, tolerance=-1, max_iterations=n) for n in (1, 21)]
    theirs = [seconds(peer, numbers, n_iter=n, tol=-np.inf) for n in (1, 5)]
    rows = {
        f"seconds, {name}": (seconds(cl.aggregate, labels), seconds(peer, labels))
        for name, labels in [("1,000 labels", small), ("text ids", table), ("number ids", numbers)]
    }
    rows["seconds per Dawid-Skene sweep"] = np.ptp(sweeps) / 20, np.ptp(theirs) / 4
    rows["peak MB allocated"] = megabytes(cl.aggregate, numbers), megabytes(peer, numbers, n_iter=2)
    figures = pd.DataFrame(rows, index=["crowdlib", "crowd-kit"]).T
    show("A million labels", figures.assign(ratio=figures["crowd-kit"] / figures["crowdlib"]))


def scale():
    cl.aggregate(export(1000, 20))
    small, large = export(1_000_000), export(10_000_000)
    for name, kind in ("text", str), ("number", int):
        one, ten = (
            min(seconds(cl.aggregate, table) for _ in range(2))
            for table in (small.astype(kind), large.astype(kind))
        )
        print(f"{name} ids: a million {one:.2f} s, ten million {ten:.2f} s, ratio {ten / one:.1f}")
    wide = export(100_000, classes=500)
    cost = seconds(cl.aggregate, wide), megabytes(cl.aggregate, wide)
    print("100,000 labels, 2,000 workers, 500 classes: {:.1f} s, {:.0f} MB".format(*cost))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, scale, accuracy, depth, constants, simulated)}
    for name in sys.argv[1:] or parts:
        parts[name]()
