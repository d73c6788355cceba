"""Plain tables with a row per answer."""

from itertools import groupby

import numpy as np

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import Text, filled, sample
from crowdlib.labels.reading.description import (
    REJECTED,
    Answers,
    Export,
    Question,
    listing,
)
from crowdlib.labels.reading.layouts.wide import (
    gold_column,
)
from crowdlib.labels.reading.names import (
    GOLD,
    LABEL,
    PERSONAL,
    TASK,
    best_named,
    words,
)
from crowdlib.labels.reading.nested import ticked
from crowdlib.labels.reading.questions import choose_question, read_question, task_inputs

_FLAGS = ("0", "1", "0.0", "1.0", "", "true", "false", "x")


def long(export: Export, worker: Text, names: list[str]) -> Answers:
    """Return the answers of these workers. `names` are the other columns."""
    cells, request = export.cells, export.request
    tasks = _tasks(export, names, worker)
    task = columns.joined([cells[name] for name in tasks])
    rest = {name: cells[name] for name in names if name not in tasks}
    differ = columns.varying(rest, columns.groups(task)) if len(rest) > 1 else []
    question, used = _question(export, rest, differ, worker)
    names = [name for name in rest if name not in used]
    if not request.task and (names or list(cells.columns) != ["task", "worker", "label"]):
        _check_repeats(export, tasks, task, worker, [name for name in names if name in differ])
    gold = gold_column(export, names, question.label)
    # A "status" that is the same for all of a task's workers describes the task, not their work.
    status = best_named(names, [["assignmentstatus"]]) or best_named(
        {*differ} & {*names}, [["status"]]
    )
    same = [name for name in names if name not in differ]
    inputs, doubtful = task_inputs(export, same, task, worker, question.label)
    return Answers(
        question,
        task,
        worker,
        inputs={name: export.raw[name] for name in tasks} | inputs,
        doubtful=doubtful,
        left_out={REJECTED: columns.among(cells[status[0]], "rejected")} if status else {},
        gold=gold,
    )


def _tasks(export: Export, names: list[str], worker: Text) -> list[str]:
    """Return the columns, among `names`, that name the task."""
    if export.request.task:
        return export.named("task")
    answers = [*map(export.find, export.request.label)] or best_named(names, LABEL)
    free = [name for name in names if name not in answers]
    found = free if len(free) == 1 else best_named(free, TASK)
    found = found or [
        name for name in free if "id" in words(name) and not export.cells[name].is_unique
    ]
    if found == best_named(free, [["id"]]) != [] and export.cells[found[0]].is_unique:  # A row's?
        found += [name for name in free if _could_be_task(name, export.cells[name], worker)]
    if len(found) != 1:
        problem = f"the task could be any of {listing(found)}." if found else "found no task."
        sizes = export.cells[found or free].nunique()
        ranked = (sizes % len(export.cells)).sort_values(ascending=False, kind="stable").index
        raise export.error(problem, *({"task": name} for name in ranked))
    return found


def _could_be_task(name: str, column: Text, worker: Text) -> bool:
    """Return whether a column's values recur, but seldom for one worker."""
    if best_named([name], TASK):
        return not column.is_unique
    recur = 5 <= column.nunique() < 0.7 * len(column) and filled(column).all()
    return bool(recur and len(columns.repeated(column, worker)) < 0.02 * len(column))


def _question(
    export: Export, rest: dict[str, Text], differ: list[str], worker: Text
) -> tuple[Question, list[str]]:
    """Return the question, and the columns that it is read from."""
    named = export.named("label", rest) if export.request.label[1:] else []
    likely = best_named(rest, [["label"], *LABEL])
    if named or (not export.request.label and not likely and (named := _one_hot(export, rest))):
        label = ticked({name: columns.is_true(rest[name]) for name in named})
        return read_question(export, "label", label), named
    # Potato has a column for each option, called question:::option, which is filled if ticked.
    boxes = {name: name.split(":::", 1) for name in rest if ":::" in name}
    for stem in {stem for stem, _ in boxes.values()}:
        options = {option: filled(rest[name]) for name, (s, option) in boxes.items() if s == stem}
        if len(options) > 1:
            rest, differ = rest | {stem: ticked(options)}, [*differ, stem]
    by_row = (
        columns.varying({n: rest[n] for n in differ}, columns.groups(worker))
        if differ[1:]
        else differ
    )
    asked = [
        n
        for n in by_row or differ
        if n not in boxes and not words(n) & (PERSONAL | {"id", "ids", "status"})
    ]
    if not {*likely} & {*differ}:  # "label" may be what was known of the task beforehand.
        likely += best_named(differ, LABEL)
    sure = not likely and bool(asked)
    likely = likely or asked or [name for name in rest if not best_named([name], GOLD)]
    if not export.request.label and not any(filled(rest[name]).any() for name in likely):
        raise export.error(f"there is no answer in {listing(likely)}.")
    question = choose_question(
        export, rest, "", rest.keys() - likely, answered=filled(worker), sure=sure
    )
    return question, [question.name, *boxes]


def _one_hot(export: Export, rest: dict[str, Text]) -> list[str]:
    """Return a run of columns of 0 and 1, of which each row has one set."""

    flags = {name: columns.among(rest[name], *_FLAGS) for name in rest if ":::" not in name}
    runs = groupby(rest, lambda name: name in flags and flags[name].mean() > 0.8)
    run = max((list(names) for is_flag, names in runs if is_flag), key=len, default=[])
    if sum(filled(rest[name]).any() for name in run) < 2:
        return []
    set_in_row = np.sum([columns.is_true(rest[name]) for name in run], axis=0)
    if set_in_row.max() > 1 or set_in_row.mean() < 0.8 or not all(flags[n].all() for n in run):
        problem = f"{listing(run)} could be tick boxes, or separate questions."
        raise export.error(problem, {"label": run}, *({"label": name} for name in run))
    return run


def _check_repeats(
    export: Export, tasks: list[str], task: Text, worker: Text, others: list[str]
) -> None:
    """Refuse a task's column under which most rows would be dropped as repeats."""
    pairs = columns.groups(task, worker, export.file)
    repeats = len(pairs) - pairs.max() - 1
    parts = [name for name in others if sample(export.cells[name]).nunique() <= len(pairs) / 2]
    parts = [
        n
        for n in parts
        if repeats and columns.groups(pairs, export.cells[n]).max() == len(pairs) - 1
    ]
    if repeats >= 5 and repeats > len(pairs) / (4 if parts else 2):
        problem = f"by {listing(tasks)}, {repeats:,} of {len(pairs):,} rows repeat a worker's task."
        raise export.error(problem, *({"task": [*tasks, n]} for n in parts), {"task": tasks})
