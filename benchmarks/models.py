"""Language models and content as a head start: python -m benchmarks.models [section ...]

The sections are judges, vaccines, text, useless, buying and speed. All but the last need the real
sets, in the folder that CROWDLIB_DATA names.
"""

import os
import resource
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import crowdlib as cl
from benchmarks.sets import real_sets, show
from benchmarks.timing import timed
from crowdlib.experiments.judges import SETS, agreement, buy_recorded, load_judges
from crowdlib.labels.tally import softmax


def real(name):
    return next(data for data in real_sets() if data.name == name)


def texts(name):
    path = Path(os.environ["CROWDLIB_DATA"], "more", name, "text.csv")
    return pd.read_csv(path, dtype=str, index_col="item")["text"]


def split(table, depth, seed):
    """Return `depth` random labels of each task, and the others."""
    table = table.sample(frac=1, random_state=seed)
    first = table.groupby("task").cumcount() < depth
    return table[first], table[~first]


def majority(table, judges):
    """Return the agreement of a majority vote, whose ties are shared."""
    votes = pd.crosstab(table["task"], table["label"])
    best = votes.eq(votes.max(axis=1), axis=0)
    shares = best.div(best.sum(axis=1), axis=0).stack().rename("share").reset_index()
    return judges.merge(shares, how="left").fillna(0).groupby("task")["share"].mean().mean()


def means(title, rows, *by):
    show(title, 100 * pd.DataFrame(rows).groupby(list(by), sort=False).mean())


def crowdlab(table, probabilities):
    from cleanlab.multiannotator import get_label_quality_multiannotator

    codes = table.assign(label=probabilities.columns.get_indexer(table["label"]))
    wide = codes.pivot(index="task", columns="worker", values="label").loc[probabilities.index]
    found = get_label_quality_multiannotator(
        wide,
        probabilities.to_numpy(),
        return_detailed_quality=False,
        return_annotator_stats=False,
        verbose=False,
    )
    return found["label_quality"]["consensus_label"].map(dict(enumerate(probabilities.columns)))


def judges():
    rows = []
    for name in SETS:
        people, models = load_judges(name)
        for seed in range(10):
            one, others = split(people, 1, seed)
            row = {"person": majority(one, others), "models": majority(models, others)}
            both = agreement(cl.aggregate(one, models=models, kind="class").labels, others)
            rows.append({"set": name, **row, "both": both, "ahead": both - max(row.values())})
    means("One person and six models: agreement with the other people, %", rows, "set")


def vaccines():
    data, rows = real("vaccines"), []
    truth, blind = data.truth.set_index("task")["label"], cl.aggregate(None, models=data.table)
    for size in 0, 25, 100:
        for seed in range(10 if size else 1):
            audit = truth.sample(size, random_state=seed)
            result = cl.aggregate(None, models=data.table, audit=audit) if size else blind
            right = agreement(result.labels, data.truth[~data.truth["task"].isin(audit.index)])
            rows.append({"audit": size, "accuracy": right, "claimed": result.accuracy.estimate})
    means("vaccines: 48 models and no people, %", rows, "audit")


def text():
    rows = []
    for name in "tweets", "medical_cause":
        data = real(name)
        for depth, seed in np.ndindex(3, 4):
            table = split(data.table, depth + 1, seed)[0]
            result = cl.aggregate(table, content=texts(name))
            found = {"votes": cl.aggregate(table).labels, "with text": result.labels}
            if depth:  # CROWDLAB refuses one label a task.
                chances = result.fit.posterior(result.fit.head_start)
                same = pd.DataFrame(chances, result.labels.index, result.probabilities.columns)
                found["CROWDLAB"] = crowdlab(table, same)
            scores = {key: agreement(answers, data.truth) for key, answers in found.items()}
            claim = result.accuracy.estimate
            rows.append({"set": name, "labels": depth + 1, **scores, "claimed": claim})
    means("Text: accuracy, %", rows, "set", "labels")


def useless():
    rows = []
    for number, data in enumerate(real_sets()):
        truth = data.truth[data.truth["task"].isin(data.table["task"])][:2000]
        answers, rng = truth.set_index("task")["label"], np.random.default_rng(number)
        tasks, classes = answers.index, answers.unique()
        wrong = answers.map(dict(zip(classes, np.roll(classes, 1), strict=True)))
        random = [pd.Series(rng.choice(classes, len(tasks)), tasks) for _ in range(6)]
        extras = {
            "a random model": {"models": {0: random[0]}},
            "six random models": {"models": dict(enumerate(random))},
            "random content": {"content": pd.DataFrame(rng.normal(size=(len(tasks), 50)), tasks)},
            "an inverted model": {
                "models": {0: wrong.where(rng.random(len(tasks)) < 0.7, random[0])}
            },
        }
        for depth in 1, 3:
            table = split(data.table[data.table["task"].isin(tasks)], depth, number)[0]
            alone = cl.aggregate(table, classes=sorted({*classes, *table["label"]}), kind="class")
            for name, extra in extras.items():
                result = cl.aggregate(
                    table, classes=alone.probabilities.columns, kind="class", **extra
                )
                gain = agreement(result.labels, truth) - agreement(alone.labels, truth)
                surer = (result.confidence - alone.confidence).mean()
                rows.append(
                    {"added": name, "set": data.name, "accuracy": gain, "confidence": surer}
                )
    table = pd.DataFrame(rows).set_index(["added", "set"]) * 100
    show("Change in points", table.groupby("added").agg(["mean", "min", "max"]))
    show("Losses over 0.3 points", table[table["accuracy"] < -0.3])


def buying():
    rows = []
    for name in SETS:
        people, models = load_judges(name)
        for seed in range(5):
            judge, recorded = split(people, 1, seed)
            budgets = np.arange(1, 6) / 10
            *_, half = buy_recorded(recorded, budgets, seed, models=models, kind="class")
            person = np.mean([majority(split(recorded, 1, n)[0], judge) for n in range(5)])
            rows.append({"set": name, "one person": person, "half": agreement(half.labels, judge)})
    means("Models and next_batch at half a label a task: agreement, %", rows, "set")
    rows = []
    for name in "tweets", "medical_cause":
        data = real(name)
        for seed in range(4):
            six = cl.aggregate(split(data.table, 6, seed)[0], method="dawid-skene")
            options = {"content": texts(name), "classes": six.probabilities.columns}
            recorded = data.table.sample(frac=1, random_state=seed)
            *_, three = buy_recorded(recorded, np.arange(1, 7) / 2, seed, **options)
            found = {"6 uniform, Dawid-Skene": six, "3, text and next_batch": three}
            scores = {key: agreement(each.labels, data.truth) for key, each in found.items()}
            rows.append({"set": name, **scores})
    means("Text and next_batch: accuracy, %", rows, "set")


def speed():
    size, rng = 100_000, np.random.default_rng(0)
    data = cl.simulate_labels([0.7] * 50, tasks=size, labels_per_task=3, classes=5)
    truth = data.truth.set_index("task")["label"]
    codes, classes = pd.factorize(truth, sort=True)
    letters = rng.choice(list("etaoinshrdlucmfwypvbg"), (50_000, 9))
    words = np.array(["".join(row[: rng.integers(2, 10)]) for row in letters], object)
    drawn = rng.zipf(1.2, (size, 20)) % len(words)
    drawn[:, :2] = 1000 + 5 * rng.integers(200, size=(size, 2)) + codes[:, None]
    content = pd.Series(map(" ".join, words[drawn]), truth.index)
    chances = softmax(1.5 * np.eye(5)[codes] + rng.normal(size=(size, 5)))
    chances = pd.DataFrame(chances, truth.index, classes)
    cl.aggregate(data.table[:300], models={"m": chances[:100]}, kind="class")  # Compile.
    seconds = {"text": timed(cl.aggregate, data.table, content=content, kind="class")[1]}
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")
    seconds["probabilities"] = timed(cl.aggregate, data.table, models={"m": chances}, kind="class")[
        1
    ]
    seconds["CROWDLAB"] = timed(crowdlab, data.table, chances)[1]
    show("100,000 simulated texts of 20 words, 3 labels each: CPU seconds", pd.Series(seconds))


if __name__ == "__main__":
    for section in speed, judges, vaccines, text, useless, buying:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
