"""Gold answers, from a column of an export or from a file of their own."""

from collections.abc import Iterable

import pandas as pd

from crowdlib.labels.reading.columns import filled
from crowdlib.labels.reading.description import listing
from crowdlib.labels.reading.names import GOLD, LABEL, TASK, best_named
from crowdlib.tables import Source, read_table, source_name


def read_gold(source: Source, task: Iterable[str] = ()) -> pd.DataFrame:
    """Return task, label from a table of right answers. `task` may name its task column."""
    tiers = [list(task), *TASK]
    cells = read_table(source, [name for tier in [*tiers, *GOLD, *LABEL] for name in tier])
    tasks, labels = best_named(cells.columns, tiers), best_named(cells.columns, [*GOLD, *LABEL])
    if len(cells.columns) == 2 and len(tasks) + len(labels) == 1:
        other = list(cells.columns.difference(tasks + labels))
        tasks, labels = tasks or other, labels or other
    if len(tasks) != 1 or len(labels) != 1:
        raise ValueError(
            f"{source_name(source)}: gold needs a header with the columns task and label, "
            f"not {listing(cells.columns)}."
        )
    gold = pd.DataFrame({"task": cells[tasks[0]], "label": cells[labels[0]]})
    gold = gold[filled(gold["label"])]
    if len(lines := gold.index[~filled(gold["task"])]):
        raise ValueError(f"{source_name(source)}, line {lines[0]}: a gold answer has no task.")
    return gold


def gold_notes(gold: pd.DataFrame, table: pd.DataFrame) -> list[str]:
    """Return what a reader should know about gold that does not match the labels."""
    notes = []
    if gold.empty:
        return []
    if len(unseen := gold["task"][_absent(gold["task"], table["task"])].unique()):
        notes.append(f"Gold for tasks that have no labels: {listing(unseen, 5)}.")
    if len(unused := gold["label"][_absent(gold["label"], table["label"])].unique()):
        notes.append(f"Gold classes that no worker chose: {listing(unused, 5)}.")
    if len(open_ended := gold["task"][gold["task"].duplicated()].unique()):
        notes.append(f"Tasks with several gold answers, all accepted: {listing(open_ended, 5)}.")
    return notes


def _absent(values: "pd.Series[str]", others: "pd.Series[str]") -> "pd.Series[bool]":
    return pd.Series(pd.Index(others.unique()).get_indexer(pd.Index(values)) < 0, values.index)
