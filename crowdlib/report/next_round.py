"""The next round: one batch for all questions, and the tasks on which more labels are wasted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from crowdlib.allocation.batch import expert_tasks, next_batch
from crowdlib.labels.export import Labels
from crowdlib.labels.result import Aggregation
from crowdlib.report.findings import unlabelled
from crowdlib.report.upload import UploadFile, upload_file


@dataclass(frozen=True, eq=False)
class NextRound:
    """`batch` has task and to_buy, and for a team a row per label with its worker.

    `to_buy` is by task. `set_aside` has, by question and then by task, why no label is bought.
    """

    batch: pd.DataFrame
    to_buy: "pd.Series[int]"
    set_aside: "dict[str, pd.Series[str]]"
    upload: UploadFile | None


def plan_round(
    exports: Mapping[str, Labels],
    results: Mapping[str, Aggregation],
    confidence: float,
    **buying: Any,
) -> NextRound:
    """Return the round that `next_batch` chooses, given its options in `buying`."""
    export, result = next(zip(exports.values(), results.values(), strict=True))
    tasks = result.labels.index.append(unlabelled(export, result))
    orders = next_batch(result, tasks=tasks, confidence=confidence, **buying)
    team = buying["workers"]
    set_aside = {}
    for name, result in results.items():
        aside = expert_tasks(result, confidence=confidence, max_labels=buying["max_labels"])
        set_aside[name] = aside.set_index("task")["reason"]
    if team:  # A skipped or rejected answer is no vote, but that worker cannot be asked again.
        seen = pd.concat([table for each in exports.values() for table in _answers(each)])
        seen = seen[seen["worker"].isin(list(team))].drop_duplicates()
        pairs = pd.MultiIndex.from_frame(orders[["task", "worker"]])
        orders = orders[~pairs.isin(pd.MultiIndex.from_frame(seen))]
        met = seen["task"].value_counts()
        done = pd.Series("the whole team has seen it", met.index[met == len(set(team))])
        set_aside = {name: done.combine_first(aside) for name, aside in set_aside.items()}
    to_buy = orders.groupby("task", sort=False).size().rename("to_buy")
    batch = orders.assign(to_buy=1).reset_index(drop=True) if team else to_buy.reset_index()
    copies_repeat = team and export.platform == "Label Studio"
    upload = None if copies_repeat else upload_file(export, to_buy.reset_index())
    return NextRound(batch, to_buy, set_aside, upload)


def _answers(export: Labels) -> list[pd.DataFrame]:
    given = export.dropped[~export.dropped["reason"].isin(["no answer", "draft", "prediction"])]
    return [table[["task", "worker"]] for table in (export.table, given)]
