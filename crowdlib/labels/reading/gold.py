"""Gold answers, from a column of an export or from a file of their own."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from crowdlib.labels.export import Labels
from crowdlib.labels.reading.columns import filled, joined
from crowdlib.labels.reading.description import listing, matches
from crowdlib.labels.reading.names import GOLD, LABEL, TASK, best_named
from crowdlib.tables.cells import Source, read_table, source_name
from crowdlib.tables.formulas import unguard
from crowdlib.tables.known import known_table


def read_gold(
    source: Source, inputs: pd.DataFrame, task: Sequence[str], question: str, notes: list[str]
) -> pd.DataFrame:
    """Return task, label from a table of right answers. `task` may name its task columns."""
    asked = [form.format(question) for form in ("GOLDEN:{}", "{}_gold", "{}", "Answer.{}")]
    answers = [["gold"], asked[:2], *GOLD, ["label"], asked[2:], *LABEL]
    name, tiers = source_name(source), [list(task), *TASK]
    cells = read_table(source, [*inputs, *(n for tier in [*tiers, *answers] for n in tier)])
    cells = cells.apply(unguard) if len(cells) else cells
    labels = best_named(cells.columns, answers)
    others = [column for column in cells.columns if column not in labels]
    tasks, shared = best_named(others, tiers), _shared(others, inputs)
    if len(cells.columns) == 2 and len(tasks or shared) + len(labels) == 1:
        tasks = tasks or (others if labels else [])
        labels = labels or [column for column in others if column not in (tasks or shared)]
    if len(task) > 1 and len(tasks) == len(task):
        tasks = [best_named(tasks, [[part]])[0] for part in task]
    elif len(tasks) > 1:
        tasks = []
    if len(labels) != 1 or not (tasks or shared):
        raise ValueError(
            f"{name}: gold needs a header with the columns task and label, "
            f"not {listing(cells.columns)}."
        )
    cells = cells[filled(cells[labels[0]])]
    if cells.empty:
        notes.append(f"There is no gold in {name}: its column {labels[0]!r} is empty.")
    ids = joined([cells[column] for column in tasks or shared])
    if len(lines := ids.index[~filled(ids)]):
        raise ValueError(f"{name}, line {lines[0]}: a gold answer has no task.")
    gold = pd.DataFrame({"task": ids, "label": cells[labels[0]]})
    if "weight" in cells:
        gold["weight"] = cells["weight"]
    if not _absent(ids, inputs.index.to_series()).all():
        return gold
    # Gold is often written before the platform numbers the tasks, and names them by an input.
    keys = [(joined([cells[each] for each in shared]), [*shared.values()])] if shared else []
    for key, columns in [*keys, *((ids, [column]) for column in inputs.columns)]:
        found = pd.Series(inputs.index, joined([inputs[each] for each in columns]), name="found")
        if 2 * found.index.nunique() <= len(found):  # It names groups of tasks, such as batches.
            continue
        matched = gold.assign(key=key).join(found, on="key").reset_index(drop=True)
        if matched["found"].notna().any():
            notes.append(f"Gold was matched to tasks by the input {listing(columns)}.")
            return matched.assign(task=matched["found"].fillna(matched["task"]))[["task", "label"]]
    return gold


def _shared(columns: Sequence[str], inputs: pd.DataFrame) -> dict[str, str]:
    """Return the input that each column stands for, with or without a platform's prefix."""
    bare = {
        name: name[6:] if name.lower()[:6] in ("input.", "input:") else name for name in columns
    }
    return {name: found[0] for name in columns if (found := matches(bare[name], inputs.columns))}


def overruled(gold: pd.DataFrame, newer: pd.DataFrame) -> pd.DataFrame:
    """Return both tables of gold as one. Where both name a task, `newer` stands."""
    return pd.concat([gold[_absent(gold["task"], newer["task"])], newer], ignore_index=True)


def read_known(sources: Source | Sequence[Source], labels: Labels) -> pd.DataFrame:
    """Return task, label and any weight, from files of known answers about `labels`."""
    listed = sources if isinstance(sources, list | tuple) else [sources]
    return known_table([read_gold(each, labels.inputs, [], labels.question, []) for each in listed])


def with_gold(labels: Labels, source: Source) -> Labels:
    """Return labels that were read already, with the gold in a file or DataFrame added."""
    notes = list(labels.notes)
    gold = overruled(labels.gold, read_gold(source, labels.inputs, [], labels.question, notes))
    notes += gold_notes(gold, labels.table)
    return replace(labels, gold=gold, notes=tuple(dict.fromkeys(notes)))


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
