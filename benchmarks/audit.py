"""What an audit of 100 buys, and whether the intervals cover. Needs the `bench` extra and the sets.

python -m benchmarks.audit [gain] [intervals] [unaudited]
"""

import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import crowdlib as cl
from benchmarks.sets import real_sets, show
from crowdlib.experiments.grading import coded_truth
from crowdlib.labels import intervals as claims
from crowdlib.labels.coding.encode import code_labels
from crowdlib.labels.crowd_model import calibration, fit_crowd
from crowdlib.labels.scoring import share_right

SIZE, RUNS = 100, 20


def larger_sets():
    return [data for data in real_sets() if len(data.truth) >= 290]


def with_truth(data):
    """Return the set without its tasks that have no truth, so that its accuracy is known."""
    return replace(data, table=data.table[data.table["task"].isin(data.truth["task"])])


def gain():
    """Score simple random audits, with the prior as shipped and as the other sets choose it."""
    rows = []
    for data in larger_sets():
        coded, stream = code_labels(data.table), np.random.default_rng(0)
        tasks, truth = coded_truth(coded, data.truth)
        before = fit_crowd(coded.votes).probabilities
        for _ in range(RUNS):
            drawn, rest = np.split(stream.permutation(np.flatnonzero(truth >= 0)), [SIZE])
            audit = np.zeros_like(coded.gold)
            audit[tasks[drawn], truth[drawn]] = True
            found = {"none": before}
            for factor in 0.5, 1, 2:
                with patch.object(calibration, "WIDTHS", factor * calibration.WIDTHS):
                    found[factor] = fit_crowd(coded.votes, audit=audit).probabilities
            scores = {k: share_right(p[tasks[rest]], truth[rest]).mean() for k, p in found.items()}
            rows.append({"set": data.name, **scores})
    table = 100 * pd.DataFrame(rows).groupby("set").mean()
    chosen = [table.drop(index=name, columns="none").mean().idxmax() for name in table.index]
    table["left out"] = [table.loc[pair] for pair in zip(table.index, chosen, strict=True)]
    table["gain"] = table[1] - table["none"]
    show("Accuracy on the other tasks", pd.concat([table, table.mean().to_frame("mean").T]))


def real_classes(result, truth):
    rest = ~result.is_audit
    found = pd.crosstab(truth[rest], result.labels[rest])
    found = found.reindex(result.classes.index, columns=result.classes.index, fill_value=0)
    right = pd.Series(np.diag(found), found.index)
    shares = truth.value_counts(normalize=True).reindex(found.index, fill_value=0)
    return {"share": shares, "precision": right / found.sum(), "recall": right / found.sum(axis=1)}


def intervals():
    from ppi_py import ppi_mean_ci

    rows = []
    for data in map(with_truth, larger_sets()):
        options = {"classes": sorted({*data.table["label"], *data.truth["label"]}), "kind": "class"}
        before, stream = cl.aggregate(data.table, **options), np.random.default_rng(1)
        truth = data.truth.set_index("task")["label"][before.labels.index]
        for draw in ["audit_sample", "simple"] * RUNS:
            sample = truth.sample(SIZE, random_state=stream).reset_index()
            if draw == "audit_sample":
                sample = cl.audit_sample(before, SIZE, stream)
                sample["label"] = sample["task"].map(truth)
            result = cl.aggregate(data.table, audit=sample, **options)
            real, claim = (result.labels == truth)[~result.is_audit].mean(), result.accuracy
            plain = binomtest(round(SIZE * real), SIZE).proportion_ci(0.9, "wilson")
            row = {"set": data.name, "draw": draw, "accuracy": claim.low <= real <= claim.high}
            row["error"] = abs(claim.estimate - real)
            row["width / binomial"] = (claim.high - claim.low) / (plain.high - plain.low)
            for name, values in real_classes(result, truth).items():
                low, high = (result.classes[f"{name}_{end}"] for end in ("low", "high"))
                row[name] = values.between(low - 1e-9, high + 1e-9)[values.notna()].mean()
            if draw == "simple":
                known, theirs = result.is_audit, 0.0
                for name, chance in before.probabilities.items():
                    columns = (truth == name)[known], chance[known], chance[~known]
                    theirs += np.ptp(ppi_mean_ci(*(x.to_numpy(float) for x in columns), alpha=0.1))
                row["ppi"] = theirs
            row["ours"] = (result.classes["share_high"] - result.classes["share_low"]).sum()
            rows.append(row)
    table = pd.DataFrame(rows)
    ppi = table.groupby("set")["ppi"].transform("mean")
    table["share width / ppi"] = table.pop("ours") / ppi
    show("By set", table.drop(columns=["draw", "ppi"]).groupby("set").mean())
    show("Coverage and width", table.drop(columns=["set", "ppi"]).groupby("draw").mean())


def unaudited():
    """Count the sets covered at each scale of the prior, and at the one that the others choose."""
    rows = {}
    for data in real_sets():
        result = cl.aggregate(data.table, kind="class")
        truth = data.truth.set_index("task")["label"]
        truth = truth[truth.index.isin(result.labels.index)]
        real, confidence = (
            (result.labels[truth.index] == truth).mean(),
            result.confidence[truth.index],
        )
        rows[data.name] = {"real": real, "error": abs(confidence.mean() - real)}
        for scale in sorted({0.2, 0.3, 0.4, 0.5, 0.6, 0.8, claims.ACCURACY_SHIFT}):
            with patch.object(claims, "ACCURACY_SHIFT", scale):
                claim = claims.accuracy(confidence.to_numpy(), claims.Audited(*np.zeros((3, 0))))
            rows[data.name][scale] = float(claim.low <= real <= claim.high)
            if scale == claims.ACCURACY_SHIFT:
                rows[data.name]["width"] = claim.high - claim.low
    table = pd.DataFrame(rows).T
    covered = table.drop(columns=["real", "error", "width"])
    chosen = [(covered.drop(name).mean() >= 0.85).idxmax() for name in table.index]
    table["left out"] = [covered.loc[pair] for pair in zip(table.index, chosen, strict=True)]
    show("No audit", pd.concat([table, table.mean().to_frame("mean").T]))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (gain, intervals, unaudited)}
    for name in sys.argv[1:] or parts:
        parts[name]()
