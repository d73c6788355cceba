"""The tables of a report: the answers, what to check or buy next, the workers and the rest."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdlib._types import Ints
from crowdlib.allocation.batch import expert_tasks, next_batch
from crowdlib.labels.aggregation import aggregate
from crowdlib.labels.coding import OTHER
from crowdlib.labels.export import Labels
from crowdlib.labels.result import Aggregation
from crowdlib.labels.tally import vote_counts

DISPUTED, TIE, UNSURE, UNLABELLED = "doubtful gold", "tie", "low confidence", "no usable label"
_WITNESSES = 3  # Fewer unflagged workers than this are no reason to doubt a gold answer.


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """What a report is made from. `Report` describes the tables."""

    export: Labels
    aggregation: Aggregation
    confidence: float
    labels: pd.DataFrame
    review: pd.DataFrame
    workers: pd.DataFrame
    classes: pd.DataFrame
    next_batch: pd.DataFrame
    expert: pd.DataFrame
    dropped: pd.DataFrame


def examine(
    export: Labels, confidence: float, size: int | None, max_labels: int | None
) -> Findings:
    """Return the findings on an export, from a single fit."""
    if export.table.empty:
        reasons = export.dropped["reason"].value_counts()
        listed = ", ".join(f"{reason} ({n:,})" for reason, n in reasons.items())
        raise ValueError(f"No answer is left to report on. Left out: {listed or 'none'}.")
    with warnings.catch_warnings():  # The export's notes say the same, and are on the page.
        warnings.filterwarnings("ignore", "Gold ")
        result = aggregate(export)
    votes, tasks = vote_counts(result.coded.votes), result.coded.tasks
    unlabelled = export.inputs.index.append(result.unlabelled).difference(tasks)
    unlabelled = unlabelled.difference(pd.Index(export.gold["task"]))
    everything = tasks.append(unlabelled)
    orders = next_batch(result, size, everything, confidence=confidence, max_labels=max_labels)
    to_buy = orders.groupby("task", sort=False).size().rename("to_buy")
    expert = expert_tasks(result, confidence=confidence, max_labels=max_labels)
    expert = expert.assign(gold="", suggestion=result.labels.reindex(expert["task"]).array)
    labels = _labels(result, votes, confidence)
    review = _review(result, labels, unlabelled)
    return Findings(
        export,
        result,
        confidence,
        labels,
        review.assign(to_buy=to_buy.reindex(review["task"], fill_value=0).array),
        _workers(result),
        _classes(result, votes, labels),
        to_buy.reset_index(),
        expert[["task", "gold", "reason", "suggestion", "confidence", "labels"]],
        _dropped(export, result),
    )


def with_inputs(table: pd.DataFrame, inputs: pd.DataFrame) -> pd.DataFrame:
    """Return a table of tasks with each one's inputs, but for any that just repeats `task`."""
    shown = inputs.reindex(table["task"], fill_value="").set_axis(table.index)
    if "task" in shown and shown["task"].equals(table["task"]):
        shown = shown.drop(columns="task")
    taken = {*table.columns, *shown.columns}
    for name in shown.columns.intersection(table.columns):
        other = f"input {name}"
        while other in taken:
            other = f"input {other}"
        shown = shown.rename(columns={name: other})
    return pd.concat([table, shown], axis=1)


def _labels(result: Aggregation, votes: Ints, confidence: float) -> pd.DataFrame:
    chosen = result.coded.classes.get_indexer(pd.Index(result.labels))
    doubtful = (result.confidence < confidence) | result.tied
    status = pd.Index(["settled", "review", "gold"])[np.where(result.is_gold, 2, doubtful)]
    table = result.tasks[["label", "confidence", "labels"]].reset_index()
    return table.assign(agreeing=votes[np.arange(len(votes)), chosen].astype(int), status=status)


def _review(result: Aggregation, labels: pd.DataFrame, unlabelled: "pd.Index[str]") -> pd.DataFrame:
    classes, cast = result.coded.classes, result.coded.votes
    credible = (result.workers["flag"] == "none").to_numpy()[cast.worker]
    votes = vote_counts(cast.take(np.flatnonzero(credible & result.is_gold.to_numpy()[cast.task])))
    given, backing = votes.sum(axis=1), np.einsum("tk,tk->t", votes, result.coded.gold)
    disputed = (given >= _WITNESSES) & (2 * backing < given)
    rows = np.flatnonzero(disputed | (labels["status"] == "review").to_numpy())
    table = labels.iloc[rows]
    support = np.where(disputed[rows, None], votes[rows], result.probabilities.to_numpy()[rows])
    support[np.arange(len(rows)), classes.get_indexer(pd.Index(table["label"]))] = -1
    kind = np.select([disputed[rows], result.tied.to_numpy()[rows]], [0, 1], 2)
    table = table.assign(
        reason=pd.Index([DISPUTED, TIE, UNSURE])[kind],
        runner_up=classes.where(classes != OTHER, "")[support.argmax(axis=1)],
    ).iloc[np.lexsort((table["confidence"], kind > 0))]
    blank = {"reason": UNLABELLED, "label": "", "confidence": np.nan, "runner_up": "", "labels": 0}
    missing = pd.DataFrame({"task": unlabelled.astype(str), **blank})
    return pd.concat([table[missing.columns], missing], ignore_index=True)


def _workers(result: Aggregation) -> pd.DataFrame:
    votes = result.coded.votes
    tested = result.is_gold.to_numpy()[votes.task]
    passed = result.coded.gold[votes.task, votes.label]
    table = result.workers[["flag", "accuracy", "low", "high", "labels"]].assign(
        gold_answered=np.bincount(votes.worker[tested], minlength=votes.n_workers),
        gold_right=np.bincount(votes.worker[passed], minlength=votes.n_workers),
    )
    return table.iloc[np.lexsort((table["accuracy"], table["flag"] == "none"))].reset_index()


def _classes(result: Aggregation, votes: Ints, labels: pd.DataFrame) -> pd.DataFrame:
    others = result.counts.to_numpy() - 1
    weight = np.divide(1, others, out=np.zeros(len(others)), where=others > 0)
    compared = pd.Series(votes[others > 0].sum(axis=0), result.coded.classes)
    echoed = np.einsum("t,tk,tk->k", weight, votes, votes) - weight @ votes
    by_class = labels.assign(settled=labels["status"] != "review").groupby("label")
    table = by_class.agg(
        tasks=("task", "size"), settled=("settled", "sum"), confidence=("confidence", "mean")
    ).reindex(compared.index)
    table = table.fillna({"tasks": 0, "settled": 0}).astype({"tasks": int, "settled": int})
    table = table.assign(agreement=echoed / compared)
    table = table[table["tasks"] + votes.sum(axis=0) > 0]
    return pd.DataFrame(table.sort_values("tasks", ascending=False, kind="stable").reset_index())


def _dropped(export: Labels, result: Aggregation) -> pd.DataFrame:
    text = ["reason", "file", "task", "worker", "label"]
    parts = [
        part.reindex(columns=[*text[:2], "line", *text[2:]]).astype(
            dict.fromkeys(text, "string") | {"line": "Int64"}
        )
        for part in (export.dropped, result.dropped)
    ]
    table = pd.concat(parts, ignore_index=True)
    return table.fillna(dict.fromkeys(text, "")).astype(dict.fromkeys(text, str))
