"""Plain tables: long, with a row per answer, or wide, with a column per rater."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.accounts import REJECTED
from crowdlib.labels.reading.columns import Text, filled, pick, words
from crowdlib.labels.reading.description import Answers, Export, Platform, Upload, as_list, listing
from crowdlib.labels.reading.names import GOLD, LABEL, PEOPLE, TASK, WORKER, best_named
from crowdlib.labels.reading.platforms.raters import HELP, find_raters
from crowdlib.labels.reading.questions import choose_question


def _answers(export: Export) -> Answers:
    request, names = export.request, list(export.cells.columns)
    named = as_list(request.worker)
    taken = {export.find(name) for name in as_list(request.task) + as_list(request.label)}
    free = [name for name in names if name not in taken]
    workers = [export.resolve("worker", name, names) for name in named] or best_named(free, WORKER)
    if not workers and (request.label or best_named(free, LABEL)) and np.ptp(export.file):
        export.notes.append("No column names the workers, so each file counts as one.")
        cells = export.cells.assign(worker=pick(export.names, export.file))
        return _long(replace(export, cells=cells), "worker")
    if len(named) > 1 or not (workers or request.label):
        return _wide(export, workers)
    return _long(export, _only(export, "worker", workers))


def _only(export: Export, role: str, names: Sequence[str]) -> str:
    if len(names) > 1:
        raise export.error(f"the {role} could be any of {listing(names)}. Name one with {role}=.")
    if not names:
        raise export.error(f"found no {role} among {listing(export.cells.columns)}. {HELP}")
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
    if likely and not export.request.label and not any(filled(rest[name]).any() for name in likely):
        raise export.error(f"there is no answer in {listing(likely)}. {HELP}")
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
    raters = raters or find_raters(export, rest)
    if tasks:
        task = columns.joined([cells[name] for name in tasks])
    elif (raters[1:] and all(words(name) & {*PEOPLE} for name in raters)) or export.request.worker:
        export.notes.append("No column names the tasks, so they are numbered from 1 by row.")
        task = pd.Series(np.arange(1, len(cells) + 1)).astype(str)
    else:
        raise export.error(f"found no task among {listing(cells.columns)}. {HELP}")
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
