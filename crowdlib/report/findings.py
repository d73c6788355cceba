"""The tables on one question: its answers, the tasks to check, the workers and the rest."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.compute import replace_substring_regex

from crowdlib._types import Ints
from crowdlib.labels.coding import OTHER
from crowdlib.labels.export import Labels
from crowdlib.labels.result import Aggregation
from crowdlib.labels.tally import vote_counts

DISPUTED, TIE, UNSURE, UNLABELLED = "doubtful gold", "tie", "low confidence", "no usable label"
_WITNESSES = 3  # Fewer unflagged workers than this are no reason to doubt a gold answer.


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """What the report says about one question. `Report` describes the tables."""

    export: Labels
    aggregation: Aggregation
    confidence: float
    labels: pd.DataFrame
    review: pd.DataFrame
    workers: pd.DataFrame
    classes: pd.DataFrame
    expert: pd.DataFrame
    dropped: pd.DataFrame


def examine(
    export: Labels,
    result: Aggregation,
    confidence: float,
    to_buy: "pd.Series[int]",
    set_aside: "pd.Series[str]",
) -> Findings:
    """Return the findings, given by task the labels to buy and any reason for buying none."""
    votes = vote_counts(result.coded.votes)
    labels = _labels(result, votes, confidence)
    review = _review(result, labels, unlabelled(export, result))
    review = review.assign(to_buy=to_buy.reindex(review["task"], fill_value=0).array)
    expert = review[review["task"].isin(set_aside.index) & (review["reason"] != DISPUTED)]
    expert = expert.assign(
        gold="", reason=expert["task"].map(set_aside), suggestion=expert["label"]
    )
    return Findings(
        export,
        result,
        confidence,
        labels.iloc[_natural_order(labels["task"])].reset_index(drop=True),
        review,
        _workers(result),
        _classes(result, votes, labels),
        expert[["task", "gold", "reason", "suggestion", "confidence", "labels"]],
        _dropped(export, result),
    )


def unlabelled(export: Labels, result: Aggregation) -> "pd.Index[str]":
    """Return the tasks that have neither a usable label nor a known answer."""
    tasks = export.inputs.index.append(result.unlabelled).difference(result.labels.index)
    known = result.dropped["task"][result.dropped["reason"].str.startswith(("gold", "audit"))]
    tasks = tasks.difference(pd.Index(known))
    return tasks[_natural_order(tasks.to_series())]


def _natural_order(ids: "pd.Series[str]") -> Ints:
    """Return the order in which t2 comes before t10."""
    padded = replace_substring_regex(pa.array(ids.astype(str)), r"(\d+)", "0" * 19 + r"\1")
    keys = replace_substring_regex(padded, r"0*(\d{20,})", r"\1")
    return np.asarray(pa.compute.sort_indices(keys), np.intp)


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
    )
    place = np.argsort(_natural_order(table["task"]))
    table = table.iloc[np.lexsort((place, table["confidence"].round(9), kind > 0))]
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
    return table.iloc[np.lexsort((table["high"], table["flag"] == "none"))].reset_index()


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
