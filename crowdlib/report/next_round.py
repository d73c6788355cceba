"""The next round: one batch for all questions, and the tasks on which more labels are wasted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from crowdlib.allocation.batch import NOT_WORTH_IT, expert_tasks, next_batch
from crowdlib.allocation.forecast.curves import MAX_BUDGET, forecast
from crowdlib.labels.export import Labels
from crowdlib.labels.result import Aggregation
from crowdlib.report.findings import unlabelled
from crowdlib.report.upload import UploadFile, upload_file
from crowdlib.tables.ids import as_texts

_HELPS = 0.1  # Buying cannot help if many more labels would mend less than this share of errors.
_NOT_SEEN = ["no answer", "draft", "prediction"]  # After any other dropped answer, they have met.


@dataclass(frozen=True, eq=False)
class NextRound:
    """`batch` has task and to_buy, and for a team a row per label with its worker.

    `to_buy` is by task. `set_aside` has, by question and then by task, why an expert is needed.
    `reason` says why the batch is no longer. If the forecast advises against it, `futile` has the
    accuracy now, a much larger number of labels a task, and the accuracy with those.
    """

    batch: pd.DataFrame
    to_buy: "pd.Series[int]"
    set_aside: "dict[str, pd.Series[str]]"
    upload: UploadFile | None
    reason: str
    errors_prevented: float
    futile: tuple[float, int, float] | None


def plan_round(
    exports: Mapping[str, Labels], results: Mapping[str, Aggregation], **buying: Any
) -> NextRound:
    """Return the round that `next_batch` chooses, given its options in `buying`."""
    export, confidence = next(iter(exports.values())), buying["confidence"]
    new = [unlabelled(exports[question], result) for question, result in results.items()]
    tasks = new[0].append([*new[1:], *(result.labels.index for result in results.values())])
    seen = pd.concat(
        table[["task", "worker"]]
        for each in exports.values()
        for table in (each.table, each.dropped[~each.dropped["reason"].isin(_NOT_SEEN)])
    )
    orders = next_batch(list(results.values()), tasks=tasks.unique(), seen=seen, **buying)
    to_buy = orders.groupby("task", sort=False).size().rename("to_buy")
    team = "worker" in orders
    batch = orders.assign(to_buy=1) if team else to_buy.reset_index()
    if "price" in orders and not team:
        batch["price"] = orders.groupby("task", sort=False)["price"].sum().array

    why, prevented = orders.attrs["reason"], orders.attrs["errors_prevented"]
    errors = sum((1 - result.confidence).sum() for result in results.values())
    surely_helps = any(map(len, new)) or prevented >= _HELPS * errors
    futile = None if surely_helps or batch.empty else _futile(results)
    reasons = pd.Series(NOT_WORTH_IT, to_buy.index if futile else [], dtype=str)
    if team:
        members = set(as_texts(list(buying["workers"] or buying["prices"])))
        met = seen[seen["worker"].isin(members)].drop_duplicates()["task"].value_counts()
        done = pd.Series("the whole team has seen it", met.index[met == len(members)])
        reasons = reasons.combine_first(done)
    set_aside = {
        question: expert_tasks(result, confidence=confidence, max_labels=buying["max_labels"])
        .set_index("task")["reason"]
        .combine_first(reasons)
        for question, result in results.items()
    }
    copies_repeat = team and export.platform == "Label Studio"
    upload = None if copies_repeat else upload_file(export, to_buy.reset_index())
    return NextRound(batch, to_buy, set_aside, upload, why, prevented, futile)


def _futile(results: Mapping[str, Aggregation]) -> tuple[float, int, float] | None:
    """Return the first question's forecast, if more labels can help no question."""
    prospects = []
    for result in results.values():
        now, labels = result.accuracy.estimate, min(round(2 * result.counts.mean()) + 5, MAX_BUDGET)
        try:
            then = forecast(result, labels)["accuracy"][0]
        except ValueError:  # There is too little to forecast from, so more labels will tell.
            return None
        if not then - now < _HELPS * (1 - now):
            return None
        prospects.append((now, labels, then))
    return prospects[0]
