"""The tables on one question: its answers, the tasks to check, the workers and the rest."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdlib.labels.audit import audit_sample
from crowdlib.labels.coding.classes import OTHER
from crowdlib.labels.export import Labels
from crowdlib.labels.result import Aggregation
from crowdlib.labels.scoring import steady
from crowdlib.labels.tally import vote_counts
from crowdlib.tables.ids import natural_order

DISPUTED, TIE, UNSURE, UNLABELLED = "doubtful gold", "tie", "low confidence", "no usable label"
_WITNESSES = 3  # Fewer unflagged workers than this are no reason to doubt a gold answer.
_AUDIT = 100


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """What the report says about one question. docs/report.md describes the tables."""

    export: Labels
    aggregation: Aggregation
    confidence: float
    labels: pd.DataFrame
    review: pd.DataFrame
    workers: pd.DataFrame
    models: pd.DataFrame
    classes: pd.DataFrame
    expert: pd.DataFrame
    audit: pd.DataFrame
    dropped: pd.DataFrame


def examine(
    export: Labels,
    result: Aggregation,
    confidence: float,
    audit_size: int | None,
    to_buy: "pd.Series[int]",
    set_aside: "pd.Series[str]",
) -> Findings:
    """Return the findings, given by task the labels to buy and any reason for buying none."""
    labels = _labels(result, confidence)
    review = _review(result, labels, unlabelled(export, result))
    review = review.assign(to_buy=to_buy.reindex(review["task"], fill_value=0).array)
    expert = review[review["reason"] != DISPUTED].rename(columns={"label": "suggestion"})
    expert = expert.assign(gold="", reason=expert["task"].map(set_aside)).dropna(subset="reason")
    if audit_size is None:  # To audit most of a small job would be to do it again.
        audit_size = 0 if result.accuracy.audited else min(_AUDIT, (len(labels) + 1) // 2)
    return Findings(
        export,
        result,
        confidence,
        labels.iloc[natural_order(labels["task"])].reset_index(drop=True),
        review,
        _workers(result),
        result.models.rename_axis("model").reset_index(),
        _classes(result, labels),
        expert[["task", "gold", "reason", "suggestion", "confidence", "labels"]],
        audit_sample(result, audit_size).assign(label=""),
        _dropped(export, result),
    )


def unlabelled(export: Labels, result: Aggregation) -> "pd.Index[str]":
    """Return the tasks that have neither an answer from the labels nor a known one."""
    tasks = export.inputs.index.append(result.unlabelled).difference(result.labels.index)
    known = result.dropped["task"][result.dropped["reason"].str.startswith(("gold", "audit"))]
    tasks = tasks.difference(pd.Index(known)).astype(str)
    return tasks[natural_order(tasks.to_series())]


def _labels(result: Aggregation, confidence: float) -> pd.DataFrame:
    votes, table = result.coded.votes, result.tasks[["label", "confidence", "labels"]]
    chosen = result.coded.classes.get_indexer(pd.Index(result.labels))
    agreeing = np.bincount(votes.task[votes.label == chosen[votes.task]], minlength=len(table))
    doubtful = (result.confidence < confidence) | result.tied
    place = np.select([result.is_audit, result.is_gold, doubtful], [0, 1, 2], 3)
    status = pd.Index(["audit", "gold", "review", "settled"])[place]
    table = pd.concat([table.assign(agreeing=agreeing, status=status), result.scores], axis=1)
    return table.reset_index()


def _review(result: Aggregation, labels: pd.DataFrame, unlabelled: "pd.Index[str]") -> pd.DataFrame:
    votes, names = result.coded.votes, result.probabilities.columns
    witness = (result.workers["flag"] == "none").to_numpy()[votes.worker]
    witness &= result.is_gold.to_numpy()[votes.task]
    against = witness & (result.right <= 0.5)
    given, contrary = (np.bincount(votes.task, each, len(labels)) for each in (witness, against))
    disputed = (given >= _WITNESSES) & (2 * contrary > given)
    rows = np.flatnonzero(disputed | (labels["status"] == "review").to_numpy())
    kind = np.select([disputed[rows], result.tied.to_numpy()[rows]], [0, 1], 2)
    table = labels.iloc[rows].assign(reason=pd.Index([DISPUTED, TIE, UNSURE])[kind], runner_up="")
    if not result.coded.wide:
        objections = vote_counts(votes.take(np.flatnonzero(against)))[rows]
        support = np.where(kind[:, None] == 0, objections, result.probabilities.to_numpy()[rows])
        support[np.arange(len(rows)), names.get_indexer(pd.Index(table["label"]))] = -1
        table["runner_up"] = names.where(names != OTHER, "")[steady(support).argmax(axis=1)]
    place = np.argsort(natural_order(table["task"]))
    table = table.iloc[np.lexsort((place, steady(table["confidence"]), kind > 0))]
    blank = {"reason": UNLABELLED, "label": "", "confidence": np.nan, "runner_up": "", "labels": 0}
    missing = pd.DataFrame({"task": unlabelled, **blank})
    table = table[missing.columns].round({"label": 2}).astype({"label": str})  # A score, too.
    return pd.concat([table, missing], ignore_index=True)


def _workers(result: Aggregation) -> pd.DataFrame:
    """Order workers by the top of their interval, which is low only for those known to be poor."""
    votes, first = result.coded.votes, ["flag", "accuracy", "low", "high", "labels"]
    tested = (result.is_gold | result.is_audit).to_numpy()[votes.task]
    table = result.workers[list(dict.fromkeys([*first, *result.workers.columns]))].assign(
        gold_answered=np.bincount(votes.worker[tested], minlength=votes.n_workers),
        gold_right=np.bincount(votes.worker[tested & (result.right > 0.5)], None, votes.n_workers),
    )
    return table.iloc[np.lexsort((steady(table["high"]), table["flag"] == "none"))].reset_index()


def _classes(result: Aggregation, labels: pd.DataFrame) -> pd.DataFrame:
    mistakes = steady(result.confusion).mask(np.eye(len(result.confusion), dtype=bool), 0)
    mistaken_for = mistakes.idxmax(axis=1).where(mistakes.max(axis=1) > 0, "").astype(str)
    table = result.classes.assign(mistaken_for=mistaken_for, mistaken=mistakes.max(axis=1))
    if not result.coded.wide:
        votes, others = vote_counts(result.coded.votes), result.counts.to_numpy() - 1
        weight = np.divide(1, others, out=np.zeros(len(others)), where=others > 0)
        echoed = np.einsum("t,tk,tk->k", weight, votes, votes) - weight @ votes
        by_class = labels.assign(settled=labels["status"] != "review").groupby("label")
        counts = by_class.agg(tasks=("task", "size"), settled=("settled", "sum"))
        table = counts.reindex(table.index, fill_value=0).assign(
            confidence=by_class["confidence"].mean(),
            agreement=echoed / pd.Series(votes[others > 0].sum(axis=0), table.index),
            **table,
        )
    table = table[table.index != OTHER].rename_axis("label").reset_index()
    if result.kind == "rating":
        return table
    return table.iloc[np.argsort(-steady(table["share"]), kind="stable")].reset_index(drop=True)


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
