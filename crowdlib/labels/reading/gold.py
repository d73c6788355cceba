"""Known answers in files of their own: gold, or an audit."""

from collections.abc import Iterable, Sequence

import pandas as pd

from crowdlib.labels.export import Labels
from crowdlib.labels.reading.columns import Text, filled, first_rows, groups, joined, mapped, pick
from crowdlib.labels.reading.description import listing, matches
from crowdlib.labels.reading.files import as_sources, open_files
from crowdlib.labels.reading.names import GOLD, LABEL, TASK, best_named
from crowdlib.labels.reading.nested import EMPTY, choices
from crowdlib.tables import ticks
from crowdlib.tables.cells import Dialect, trimmed
from crowdlib.tables.formulas import unguard
from crowdlib.tables.ids import class_key, id_key, positions
from crowdlib.tables.known import known_table
from crowdlib.tables.sources import Source


def read_known(
    sources: Source | Iterable[Source],
    labels: Labels,
    encoding: str | None = None,
    task: Sequence[str] = (),
    notes: list[str] | None = None,
) -> pd.DataFrame:
    """Return task, label and any weight, from files of known answers, in the terms of `labels`.

    `task` names the task's columns. A column `question` says which question each row answers.
    """
    asked = [f.format(labels.question) for f in ("GOLDEN:{}", "{}_gold", "{}", "Answer.{}")]
    answers, ids = [["gold"], asked[:2], *GOLD, ["label"], asked[2:], *LABEL], [task, *TASK]
    expected = [*labels.inputs, *(name for tier in [*ids, *answers] for name in tier)]
    notes, tables = [] if notes is None else notes, []
    for file in open_files(as_sources(sources), expected, Dialect(encoding=encoding)):
        cells = trimmed(file.raw).apply(unguard) if len(file.raw) else file.raw
        if "question" in cells and "task" in cells and "question" not in labels.inputs:
            cells = cells[cells["question"].isin(["", labels.question])]
        tasks, shared, label = _columns(cells, file.name, labels.inputs, ids, answers)
        cells = cells.assign(**{label: _classes(cells[label], labels).array})
        if (cells := cells[filled(cells[label])]).empty:
            notes.append(f"There is no answer in {file.name}: its column {label!r} is empty.")
            continue
        known = pd.DataFrame({"task": joined([cells[name] for name in tasks or shared])})
        if len(lines := known.index[~filled(known["task"])]):
            raise ValueError(f"{file.name}, line {lines[0]}: a known answer has no task.")
        known = known.assign(label=cells[label]).join(cells.filter(["weight"]))
        keys = [(joined([cells[name] for name in shared]), [*shared.values()])] if shared else []
        tables.append(_matched(known, keys, labels, notes))
    return known_table(tables, "A file of known answers")


def _columns(
    cells: pd.DataFrame,
    file: str,
    inputs: pd.DataFrame,
    ids: Sequence[Sequence[str]],
    answers: Sequence[Sequence[str]],
) -> tuple[list[str], dict[str, str], str]:
    """Return the task's columns, the input that each other column stands for, and the answer's."""
    labels = best_named(cells.columns, answers)
    others = [name for name in cells.columns if name not in labels]
    bare = {name: name[6:] if name.lower()[:6] in ("input.", "input:") else name for name in others}
    shared = {name: found[0] for name in others if (found := matches(bare[name], inputs.columns))}
    tasks = best_named(others, ids)
    if len(cells.columns) == 2 and len(tasks or shared) + len(labels) == 1:
        tasks = tasks or (others if labels else [])
        labels = labels or [name for name in others if name not in (tasks or shared)]
    if len(tasks) > 1:  # Either the caller named them all, or it is unclear which is meant.
        tasks = [name for part in ids[0] for name in matches(part, tasks)]
    if len(labels) != 1 or not (tasks or shared):
        needs = "known answers need a header with the columns task and label"
        raise ValueError(f"{file}: {needs}, not {listing(cells.columns)}.")
    return tasks, shared, labels[0]


def _classes(given: Text, labels: Labels) -> Text:
    """Return known answers as the workers' labels spell them. NA is empty unless it is one."""
    used = labels.table["label"].unique().tolist()
    exact = getattr(labels.batches, "exact", False)
    spelt = {"NA": "", EMPTY: ""} | {name: name for name in used}
    alike = {} if exact else {class_key(name): name for name in used}
    given = choices(given)
    if labels.kind == "multiple":
        given = mapped(
            given, lambda c: c if c in ("", "NA") else ticks.join(ticks.split(c.replace(EMPTY, "")))
        )
    return mapped(given, lambda cell: spelt.get(cell, alike.get(class_key(cell), cell)))


def _matched(
    known: pd.DataFrame, keys: list[tuple[Text, list[str]]], labels: Labels, notes: list[str]
) -> pd.DataFrame:
    """Return known answers under the ids of the tasks, which an input may stand in for."""
    tasks, moved = labels.inputs.index, labels.aliases.get("task", {})
    ids = mapped(known["task"], lambda old: moved.get(old, old))
    plain = mapped(ids, id_key)
    ids = ids.mask((positions(ids, tasks) < 0) & (positions(plain, tasks) >= 0), plain)
    known = known.assign(task=ids.array)
    if (positions(ids, tasks) >= 0).any():
        return known
    # Gold is often written before the platform numbers the tasks, and names them by an input.
    inputs = trimmed(labels.inputs)
    for key, names in [*keys, *((known["task"], [name]) for name in inputs.columns)]:
        found = pd.Series(tasks, joined([inputs[name] for name in names]), name="found")
        if 2 * found.index.nunique() <= len(found):  # It names groups of tasks, such as batches.
            continue
        both = known.assign(key=key).join(found, on="key").reset_index(drop=True)
        if both["found"].notna().any():
            notes.append(f"Known answers were matched to tasks by the input {listing(names)}.")
            return both.assign(task=both["found"].fillna(both["task"]))[known.columns]
    return known


def gold_notes(gold: pd.DataFrame, table: pd.DataFrame) -> list[str]:
    """Return what a reader should know about gold that does not match the labels."""
    if gold.empty:
        return []
    seen = {c: pick(table[c], first_rows(groups(table[c]))) for c in ("task", "label")}
    task, label = (gold[c][positions(gold[c], seen[c]) < 0] for c in seen)
    found = {
        "Gold for tasks that have no labels": task,
        "Gold classes that no worker chose": label,
        "Tasks with several gold answers, all accepted": gold["task"][gold["task"].duplicated()],
    }
    return [f"{what}: {listing(values, 5)}." for what, values in found.items() if len(values)]
