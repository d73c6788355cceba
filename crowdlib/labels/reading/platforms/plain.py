"""Plain tables: long, with a row per answer, or wide, with a column per rater."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.accounts import REJECTED
from crowdlib.labels.reading.columns import Text, filled, pick, words
from crowdlib.labels.reading.description import Answers, Export, Platform, Upload, as_list, listing
from crowdlib.labels.reading.names import GOLD, LABEL, PEOPLE, TASK, WORKER, best_named
from crowdlib.labels.reading.privacy import is_personal
from crowdlib.labels.reading.questions import CONTENT, REMARKS, choose_question

# Columns of a wide table that hold classes or numbers, but nobody's own answers.
_DERIVED = {
    *("majority", "consensus", "final", "agreement", "adjudicated", "resolved", "confidence"),
    *("total", "count", "mean", "average", "sum", "prediction", "predicted", "batch", "round"),
}
_HELP = "Name the columns with task=, worker= and label=, or the raters' columns with worker=[...]."


def _answers(export: Export) -> Answers:
    request, names = export.request, list(export.cells.columns)
    named = as_list(request.worker)
    taken = {export.find(name) for name in as_list(request.task) + as_list(request.label)}
    free = [name for name in names if name not in taken]
    workers = [export.resolve("worker", name, names) for name in named] or best_named(free, WORKER)
    if len(named) > 1 or not (workers or request.label):
        return _wide(export, workers)
    return _long(export, _only(export, "worker", workers))


def _only(export: Export, role: str, names: Sequence[str]) -> str:
    if len(names) > 1:
        raise export.error(f"the {role} could be any of {listing(names)}. Name one with {role}=.")
    if not names:
        raise export.error(f"found no {role} among {listing(export.cells.columns)}. {_HELP}")
    return names[0]


def _long_tasks(export: Export, names: list[str]) -> list[str]:
    """Return the columns, among `names`, that name the task in a long table."""
    cells, request = export.cells, export.request
    if request.task:
        return [export.resolve("task", name, cells.columns) for name in as_list(request.task)]
    answers = [export.find(request.label)] if request.label else best_named(names, LABEL)
    free = [name for name in names if name not in answers]
    found = free if len(free) == 1 else best_named(free, TASK)
    if found == best_named(free, [["id"]]) != [] and cells[found[0]].is_unique:  # A row's own id?
        found += [name for name in best_named(free, TASK[-1:]) if not cells[name].is_unique]
    return [_only(export, "task", found)]


def _long(export: Export, worker: str) -> Answers:
    names = [name for name in export.cells.columns if name != worker]
    tasks = _long_tasks(export, names)
    task = columns.joined([export.cells[name] for name in tasks])
    rest = {name: export.cells[name] for name in names if name not in tasks}
    differ = columns.varying(rest, columns.groups(task)) if len(rest) > 1 else []
    likely = best_named(rest, [["label"], *LABEL])
    if not {*likely} & {*differ}:  # "label" may be what was known of the task beforehand.
        likely += best_named(differ, LABEL)
    likely = likely or [name for name in differ or rest if name not in best_named(rest, GOLD)]
    question = choose_question(export, rest, unlikely=rest.keys() - likely)
    label = rest.pop(question)
    gold = _gold(export, rest, label)
    # A "status" that is the same for all of a task's workers describes the task, not their work.
    status = best_named(rest, [["assignmentstatus"]]) or best_named(
        {*differ} & {*rest}, [["status"]]
    )
    return Answers(
        question,
        task,
        export.cells[worker],
        label,
        inputs={name: export.cells[name] for name in tasks}
        | {name: column for name, column in rest.items() if name not in differ},
        left_out={REJECTED: columns.among(rest[status[0]], "rejected")} if status else {},
        gold=gold,
    )


def _wide(export: Export, raters: list[str]) -> Answers:
    cells = export.cells
    tasks = [export.resolve("task", name, cells.columns) for name in as_list(export.request.task)]
    free = [name for name in cells.columns if name not in raters]
    tasks = tasks or best_named(free, TASK)
    if not tasks and free and _names_rows(cells, free[0]):
        tasks = free[:1]
    if not export.request.task and len(tasks) > 1:
        _only(export, "task", tasks)
    rest = {name: cells[name] for name in free if name not in tasks}
    raters = raters or _raters(export, rest)
    if tasks:
        task = columns.joined([cells[name] for name in tasks])
    elif all(words(name) & {*PEOPLE} for name in raters) or export.request.worker:
        export.notes.append("No column names the tasks, so they are numbered from 1 by row.")
        task = pd.Series(np.arange(1, len(cells) + 1)).astype(str)
    else:
        raise export.error(f"found no task among {listing(cells.columns)}. {_HELP}")
    rest = {name: column for name, column in rest.items() if name not in raters}
    row, rater = np.divmod(np.arange(len(cells) * len(raters)), len(raters))
    label = pick(pd.concat([cells[name] for name in raters]), rater * len(cells) + row)
    gold = _gold(export, rest, label)
    inputs = {name: cells[name] for name in tasks} | rest
    return Answers(
        "label",
        pick(task, row),
        pick(raters, rater),
        label,
        row=row,
        inputs={name: pick(column, row) for name, column in inputs.items()},
        gold=None if gold is None else pick(gold, row),
    )


def _names_rows(cells: pd.DataFrame, name: str) -> bool:
    """Return whether a column can name the rows: no value twice, and no rater's name above."""
    given = cells[name][filled(cells[name])]
    return given.is_unique and not words(name) & {*PEOPLE} and not name.isdigit()


def _raters(export: Export, cells: dict[str, Text]) -> list[str]:
    """Return the columns that are named like raters, or hold classes that others also hold."""
    other = REMARKS | _DERIVED
    names = [
        name
        for name in cells
        if not (words(name) & other or is_personal(name) or best_named([name], GOLD))
        and not (words(name) and words(name) <= CONTENT)
    ]
    counts = {name: cells[name][filled(cells[name])].value_counts() for name in names}
    if any(name.removesuffix(" (2)") in counts[name].index for name in names if not name.isdigit()):
        raise export.error("its first row holds data. Add a header, such as task,worker,label.")
    users = pd.Series([value for each in counts.values() for value in each.index]).value_counts()
    shared = users.index[users > 1]
    raters = [
        name
        for name, each in counts.items()
        if words(name) & {*PEOPLE} or 2 * each[each.index.isin(shared)].sum() >= each.sum()
    ]
    if len(names) == 1 and not best_named(names, LABEL):
        raters = names
    if not any(len(counts[name]) for name in raters) or best_named(raters, LABEL):
        raise export.error(f"found no worker among {listing(export.cells.columns)}. {_HELP}")
    if twice := [name for name in raters if re.search(r" \(2\)$", name)]:
        raise export.error(f"two raters' columns are both called {twice[0][:-4]!r}. Rename one.")
    if aside := [name for name in cells if name not in raters and not best_named([name], GOLD)]:
        export.notes.append(f"Not read as raters, unless named with worker=: {listing(aside, 10)}.")
    return raters


def _gold(export: Export, cells: dict[str, Text], label: Text) -> Text | None:
    """Take the gold column out of `cells`. One that only flags the gold rows holds no answers."""
    names = best_named(cells, GOLD)
    flags = ("true", "false", "yes", "no", "0", "1")
    if not names:
        return None
    found = {name: cells.pop(name) for name in names}
    for name in [] if columns.among(label, *flags).any() else names:
        if columns.among(found[name], "", *flags).all() and filled(found.pop(name)).any():
            export.notes.append(f"The column {name!r} is not gold: it holds flags, not classes.")
    if len(found) > 1:
        raise export.error(f"gold could be any of {listing(found)}. Rename all but one.")
    return next(iter(found.values()), None)


PLATFORM = Platform(
    "plain table",
    "",
    tuple(name for tiers in (TASK[:-1], WORKER, LABEL, GOLD) for tier in tiers for name in tier),
    _answers,
    Upload("It has a row per label. Give each to someone who has not seen that task."),
)
