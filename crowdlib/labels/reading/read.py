"""The path that every export takes: files, answers, an account of each, and `Labels`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Ints
from crowdlib.labels.export import Labels
from crowdlib.labels.reading import accounts, privacy, spelling
from crowdlib.labels.reading.batches import original_ids
from crowdlib.labels.reading.columns import Text, constant, filled, first_rows, groups, pick
from crowdlib.labels.reading.description import Answers, Export, Names, Request, as_list, listing
from crowdlib.labels.reading.files import File, open_files, stack
from crowdlib.labels.reading.gold import gold_notes, overruled, read_gold
from crowdlib.labels.reading.names import GOLD, best_named
from crowdlib.tables.cells import Source


def read_labels(
    path: Source | Iterable[Source],
    task: Names = None,
    worker: Names = None,
    label: str | None = None,
    *,
    gold: Source | None = None,
    rejected: bool = False,
    workflow: str | int | None = None,
    sheet: str | None = None,
    exact: bool = False,
) -> Labels:
    """Return the labels in a platform's export, or in a long or wide table.

    The format is recognised from the columns: Mechanical Turk, Toloka, Label Studio, Zooniverse,
    Appen, or a plain table. Where that leaves a choice open, a `ValueError` lists the candidates.

    Parameters
    ----------
    path
        A file or a DataFrame, or a list of them. An answer that is in several counts once.
    task, worker, label
        The columns, or for `label` the question. Several `task` columns together name a task.
        Several `worker` columns are the raters of a wide table.
    gold
        A file or DataFrame of task and label. An input column, such as an image's address, may
        stand in for the task. For its tasks it replaces the export's own gold.
    rejected
        Also count rejected and tainted work.
    workflow, sheet
        The Zooniverse workflow, by id or name, and the sheet of a workbook.
    exact
        Keep apart classes that differ only in letter case, and classes or ids such as 1 and 1.0.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> wide = pd.DataFrame({"item": ["007", "7"], "ann": ["a", "b"], "bo": ["a", None]})
    >>> labels = cl.read_labels(wide)
    >>> labels.table
      task worker label
    0  007    ann     a
    1  007     bo     a
    2    7    ann     b
    >>> labels.dropped[["task", "worker", "reason"]]
      task worker     reason
    0    7     bo  no answer
    """
    label, chosen, title = (
        None if name is None else str(name) for name in (label, workflow, sheet)
    )
    request = Request(task, worker, label, chosen)
    files = open_files(path, as_list(task) + as_list(worker) + as_list(label), title)
    names = [file.name for file in files]
    notes = [f"{file.name} has no rows." for file in files if file.cells.empty]
    formats = _by_format(file for file in files if not file.cells.empty)
    if not formats:
        raise ValueError(" ".join(notes))
    parts = [_read(group, names, request, notes) for group in formats]
    answers, tables, golds, inputs = zip(*parts, strict=True)
    rows, known = pd.concat(tables, ignore_index=True), pd.concat(golds, ignore_index=True)
    shown = inputs[0] if len(inputs) == 1 else pd.concat(inputs).groupby(level=0).first().fillna("")
    if gold is not None:
        known = overruled(known, read_gold(gold, shown, as_list(task), answers[0].question, notes))
    rows["worker"] = privacy.numbered(rows["worker"], "address", privacy.ADDRESS)
    shown = _respell(rows, known, shown, exact, notes)
    rows["reason"] = accounts.reasons(rows, rejected)

    left = filled(rows["reason"])
    table = rows.loc[~left, ["task", "worker", "label"]].reset_index(drop=True)
    dropped = rows.loc[left, ["file", "line", "task", "worker", "label", "reason"]]
    dropped = dropped.reset_index(drop=True).assign(file=pick(names, dropped["file"].to_numpy()))
    known = known.drop_duplicates(ignore_index=True)
    if (dropped["reason"] == accounts.REPEAT).sum() > len(table) / 4:
        notes.append("Many answers repeat a worker and task. Do more columns name the task?")
    log = accounts.teaching_log(rows, notes)
    return Labels(
        table,
        known,
        dropped,
        shown,
        log,
        platform=" and ".join(dict.fromkeys(group[0].platform.name for group in formats)),
        question=" and ".join(dict.fromkeys(each.question for each in answers)),
        notes=tuple(dict.fromkeys(notes + gold_notes(known, table))),
        slots=answers[0].slots,
    )


def _respell(
    rows: pd.DataFrame, gold: pd.DataFrame, inputs: pd.DataFrame, exact: bool, notes: list[str]
) -> pd.DataFrame:
    """Give each id and class one spelling in `rows` and `gold`, and return the inputs to match."""
    values = {role: pd.Index(rows[role].unique()) for role in ("worker", "label")}
    values["task"] = inputs.index.append(pd.Index(gold["task"])).unique()
    notes += [note for role in values for note in spelling.doubts(role, values[role])]
    if exact:
        return inputs
    changes = {role: spelling.id_spellings(values[role]) for role in ("task", "worker")}
    changes["label"] = spelling.class_spellings(rows["label"], gold["label"])
    for role, changed in changes.items():
        notes += spelling.merged(changed)
        for table in rows, gold:
            if changed and role in table:
                table[role] = table[role].map(changed).fillna(table[role]).astype(str)
    return inputs.rename(changes["task"]).groupby(level=0).first() if changes["task"] else inputs


def _by_format(files: Iterable[File]) -> list[list[File]]:
    """Group a platform's batches, which are read as one. Plain tables must share a header."""
    formats: dict[Any, list[File]] = {}
    for file in files:
        header = () if file.platform.header else frozenset(file.cells.columns)
        formats.setdefault((file.platform, header), []).append(file)
    return list(formats.values())


def _read(
    files: Sequence[File], names: Sequence[str], request: Request, notes: list[str]
) -> tuple[Answers, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the answers in files of one format, and then their rows, gold and inputs."""
    platform = files[0].platform
    origin = np.repeat([file.place for file in files], [len(file.cells) for file in files])
    lines = np.concatenate([file.cells.index for file in files])
    answers = platform.answers(Export(stack(files), origin, names, request, notes))
    if answers.row is not None:
        origin, lines = origin[answers.row], lines[answers.row]
    if (totals := accounts.totals(answers.task, answers.label, origin, lines)).any():
        answers = replace(answers, left_out={accounts.TOTALS: totals} | answers.left_out)
    if platform.renumbers and len(files) > 1 and request.task is None:
        task = original_ids(answers.task, answers.inputs, origin)
        if moved := answers.task[task != answers.task].nunique():
            notes.append(
                f"Tasks uploaded again, which keep the id of their first batch: {moved:,}."
            )
        answers = replace(answers, task=task)
    return answers, _rows(answers, origin, lines), _gold(answers, notes), _inputs(answers, notes)


def _rows(answers: Answers, origin: Ints, lines: Ints) -> pd.DataFrame:
    size = len(origin)
    reason = np.zeros(size, np.intp)
    for code, applies in enumerate(answers.left_out.values(), 1):
        reason[applies & (reason == 0)] = code
    blank, no = constant("", size), np.zeros(size, bool)
    defaults = {"record": blank, "time": blank, "test": no, "correct": no, "lesson": no}
    given = {name: getattr(answers, name) for name in ["task", "worker", "label", *defaults]}
    return pd.DataFrame(
        defaults
        | {name: column for name, column in given.items() if column is not None}
        | {"file": origin, "line": lines, "reason": pick(["", *answers.left_out], reason)}
        | {"rule": blank if answers.test is None else constant(answers.question, size)},
        copy=False,
    )


def _gold(answers: Answers, notes: list[str]) -> pd.DataFrame:
    column = answers.gold
    if column is None or not filled(column).any():
        column = _gold_input(answers, notes)
    gold = pd.DataFrame({"task": answers.task, "label": column}, copy=False)
    gold = gold[filled(column) & filled(answers.task)].drop_duplicates()
    if answers.gold_separator and len(gold):
        gold = gold.assign(label=gold["label"].str.split(answers.gold_separator)).explode("label")
        gold = gold.assign(label=gold["label"].astype(str).str.strip()).query("label != ''")
    return gold


def _gold_input(answers: Answers, notes: list[str]) -> Text:
    """Return an uploaded column that is named like gold and holds this question's classes."""
    for name in best_named(answers.inputs, GOLD):
        column = answers.inputs[name]
        given, classes = column[filled(column)].str.lower(), answers.label.unique().tolist()
        if given.isin([text.lower() for text in classes]).mean() > 0.5:
            notes.append(f"The input column {name!r} was read as gold.")
            return column
        if len(given):
            notes.append(f"The column {name!r} is not gold here: its values are not the classes.")
    return constant("", len(answers.task))


def _inputs(answers: Answers, notes: list[str]) -> pd.DataFrame:
    task = answers.task
    for reason in answers.left_out.keys() & {accounts.ELSEWHERE, accounts.TOTALS}:
        task = task.mask(answers.left_out[reason], "")
    rows = first_rows(groups(task))
    rows = rows[filled(task)[rows]]
    columns = {name: pick(column, rows) for name, column in answers.inputs.items()}
    personal = [
        name
        for name in columns
        if privacy.is_personal(name) or privacy.holds_addresses(columns[name])
    ]
    if personal:
        notes.append(f"Withheld as personal data, from a next batch too: {listing(personal)}.")
    inputs = pd.DataFrame(columns, index=range(len(rows))).drop(columns=personal)
    return inputs.set_axis(pd.Index(pick(answers.task, rows), name="task"))
