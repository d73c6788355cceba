"""Ratings and ticked boxes, beside the plain mean and a majority for each option.

    python -m benchmarks.kinds [choice] [ratings] [grades] [ticks] [simulated] [speed] --data FOLDER

FOLDER holds the real sets, each as GROUP/NAME/label.csv and truth.csv. With no part named, all run.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import crowdlib as cl
from benchmarks.timing import seconds
from crowdlib.experiments.simulated_labels import simulate_ratings, simulate_ticks
from crowdlib.labels.coding.encode import code_labels

CAUSES = ["CAUSES", "SYMPTOM", "MANIFESTATION", "SIDE_EFFECT"]


def labels_of(folder):
    table = pd.read_csv(folder / "label.csv", keep_default_na=False)
    return table.set_axis(["task", "worker", "label"], axis=1).drop_duplicates(["task", "worker"])


def truth_of(folder):
    return pd.read_csv(folder / "truth.csv", index_col=0).iloc[:, 0]


def thinned(table, depth, draws):
    """Yield tables with at most `depth` random labels a task."""
    for seed in range(draws if table["task"].value_counts().max() > depth else 1):
        yield table.sample(frac=1, random_state=seed).groupby("task").head(depth)


def audited(table, truth, size):
    sample = cl.audit_sample(cl.aggregate(table), size)
    return cl.aggregate(table, audit=sample.assign(label=sample["task"].map(truth)))


def scored(result, table, truth):
    """Return the error as a share of the plain mean's, and the intervals' coverage."""
    scores = result.scores[~result.is_audit]
    truth, mean = truth.reindex(scores.index).dropna(), table.groupby("task")["label"].mean()
    errors = [((each - truth) ** 2).mean() ** 0.5 for each in (scores["score"], mean)]
    covered = truth.between(scores["low"][truth.index], scores["high"][truth.index])
    return {"error / mean's": errors[0] / errors[1], "covered": covered.mean()}


def choice(data):
    for folder in sorted(path.parent for path in data.glob("*/*/label.csv")):
        row, table = {"set": folder.name}, labels_of(folder)
        for depth in 1, 2, 3, 5, 100:
            kinds = {code_labels(each, kind=None).kind for each in thinned(table, depth, 5)}
            row[depth] = "/".join(sorted(kinds))
        yield row


def ratings(data):
    for folder in sorted(data.glob("ratings/*")):
        truth = truth_of(folder)
        for depth, size in (3, 0), (10, 0), (3, 30), (10, 30):
            tables = thinned(labels_of(folder), depth, 30)
            rows = [scored(audited(each, truth, size), each, truth) for each in tables]
            yield {"set": folder.name, "ratings": depth, "audit": size, **pd.DataFrame(rows).mean()}


def grades(data):
    for name in "web", "adult":
        truth = truth_of(data / "labels" / name)
        for depth in 2, 3, 100:
            table = next(thinned(labels_of(data / "labels" / name), depth, 1))
            row = {"set": name, "ratings": depth}
            for kind in "class", None:
                result = cl.aggregate(table, kind=kind)
                row[f"exact, as {result.kind}"] = (result.labels[truth.index] == truth).mean()
            yield row | scored(result, table, truth)
    table = labels_of(data / "judges/cebab_stars").sample(frac=1, random_state=0)
    held = table.groupby("task").cumcount() == 0
    rest, person = table[~held], table[held].set_index("task")["label"]
    error = scored(cl.aggregate(rest), rest, person)["error / mean's"]
    yield {"set": "cebab_stars, a held-out person", "ratings": 2, "error / mean's": error}


def ticks(data):
    truth = truth_of(data / "more/medical_cause") == "yes"
    for depth in 3, 5, 100:
        rows = [
            {
                method: (
                    (cl.aggregate(each, method=method).probabilities[CAUSES] > 0.5).any(axis=1)
                    == truth
                ).mean()
                for method in ("majority", "crowdlib")
            }
            for each in thinned(labels_of(data / "ticks/medical"), depth, 5)
        ]
        yield {"labels": depth, **pd.DataFrame(rows).mean()}


def simulated(_):
    for top in 100, 4, None:
        for depth in 3, 10:
            rows = []
            for seed in range(20):
                size = {"labels_per_task": depth, "rng": seed}
                data = simulate_ratings(top=top, **size) if top else simulate_ticks(**size)
                truth, result = data.truth.set_index("task")["label"], cl.aggregate(data.table)
                row = scored(result, data.table, truth) if top else {}
                for name, found in (
                    ("", result),
                    ("majority ", cl.aggregate(data.table, method="majority")),
                ):
                    right = (
                        (found.labels - truth).abs() <= max(top / 10, 0.5)
                        if top
                        else found.labels == truth
                    )
                    row[f"{name}right"] = right.mean()
                rows.append(row | {"claimed": result.accuracy.estimate})
            kind = f"0 to {top}" if top else "ticks"
            yield {"kind": kind, "labels": depth, **pd.DataFrame(rows).mean()}


def speed(_):
    size = {"tasks": 200_000, "labels_per_task": 5}
    skills = np.random.default_rng(0).beta(7, 3, 2000)
    long = simulate_ratings(workers=2000, **size).table
    classes = cl.simulate_labels(skills, classes=5, **size).table
    tables = {
        "5 classes": classes,
        "2 classes": cl.simulate_labels(skills, **size).table,
        "5 grades": simulate_ratings(workers=2000, top=4, **size).table,
        "0 to 100": long,
        "all different": long.assign(
            label=long["label"] + np.random.default_rng(0).random(len(long))
        ),
        "6 boxes": simulate_ticks(workers=2000, **size).table,
        "14 boxes": simulate_ticks(workers=2000, options=14, **size).table,
    }
    base = seconds(cl.aggregate, classes, kind="class", repeats=3)
    for name, table in tables.items():
        taken = seconds(cl.aggregate, table, repeats=2)
        yield {"a million": name, "s": taken, 'times 5 classes with kind="class"': taken / base}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (choice, ratings, grades, ticks, simulated, speed)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kinds", description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=Path("data"))
    given = parser.parse_args()
    for name in given.parts:
        print(pd.DataFrame(parts[name](given.data)).round(3).to_string(index=False, na_rep=""))
