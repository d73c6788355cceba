"""Plain tables with a row per answer."""

from itertools import groupby

import numpy as np

from crowdlib._types import Ints
from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import Text, filled
from crowdlib.labels.reading.description import REJECTED, Answers, Export, Question, listing
from crowdlib.labels.reading.names import GOLD, LABEL, PERSONAL, TASK, best_named, words
from crowdlib.labels.reading.nested import ticked
from crowdlib.labels.reading.questions import choose_question, read_question

_FLAGS = ("0", "1", "0.0", "1.0", "", "true", "false", "x")


def long(export: Export, worker: Text, names: list[str]) -> Answers:
    """Return the answers of these workers. `names` are the other columns."""
    tasks = export.named("task") or _tasks(export, names, worker)
    task = columns.joined([export.cells[name] for name in tasks])
    rest = {name: export.cells[name] for name in names if name not in tasks}
    differ = columns.varying(rest, columns.groups(task)) if len(rest) > 1 else []
    question, used = _question(export, rest, differ, worker)
    others = [name for name in differ if name not in used]
    if not export.request.task and list(export.cells.columns) != ["task", "worker", "label"]:
        _check_repeats(export, tasks, columns.groups(task, worker, export.file), others)
    # A "status" that is the same for all of a task's workers describes the task, not their work.
    status = best_named(rest, [["assignmentstatus"]]) or best_named(others, [["status"]])
    return Answers(
        question,
        task,
        worker,
        inputs={name: export.raw[name] for name in tasks},
        unsure={name: False for name in rest if name not in used},
        left_out={REJECTED: columns.among(rest[status[0]], "rejected")} if status else {},
    )


def _tasks(export: Export, names: list[str], worker: Text) -> list[str]:
    answers = [*map(export.find, export.request.label)] or best_named(names, LABEL)
    free = {name: export.cells[name] for name in names if name not in answers}
    found = list(free) if len(free) == 1 else best_named(free, TASK)
    found = found or [name for name in free if "id" in words(name) and not free[name].is_unique]
    if best_named(found, [["id"]]) and free[found[0]].is_unique:  # It may only number the rows.
        found += [name for name in free if _could_be_task(name, free[name], worker)]
    if len(found) != 1:
        most_first = sorted(found or free, key=lambda name: -(free[name].nunique() % len(worker)))
        raise export.either("task", most_first)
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
    named, likely = export.request.label, best_named(rest, [["label"], *LABEL])
    hot = export.named("label", rest) if named[1:] else []
    if not (named or likely):
        hot = _one_hot(export, rest)
    if hot:
        label = ticked({name: columns.is_true(rest[name]) for name in hot})
        return read_question(export, "label", label), hot
    # Potato has a column for each option, called question:::option, which is filled if ticked.
    boxes = {name: name.split(":::", 1) for name in rest if ":::" in name}
    for stem in dict.fromkeys(stem for stem, _ in boxes.values()):
        options = {option: filled(rest[name]) for name, (s, option) in boxes.items() if s == stem}
        if len(options) > 1:
            rest, differ = rest | {stem: ticked(options)}, [*differ, stem]
    if not {*likely} & {*differ}:  # "label" may be what was known of the task beforehand.
        likely += best_named(differ, LABEL)
    # What is the same in all of a worker's rows describes the worker.
    asked = [n for n in differ if n not in boxes and not words(n) & {*PERSONAL, "id", "status"}]
    if asked[1:] and not likely:
        asked = columns.varying({n: rest[n] for n in asked}, columns.groups(worker)) or asked
    sure = bool(asked and not likely)
    likely = likely or asked or [name for name in rest if not best_named([name], GOLD)]
    if not named and not any(filled(rest[name]).any() for name in likely):
        raise export.error(f"there is no answer in {listing(likely)}.")
    unlikely = rest.keys() - likely
    question = choose_question(export, rest, "", unlikely, answered=filled(worker), sure=sure)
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


def _check_repeats(export: Export, tasks: list[str], pairs: Ints, others: list[str]) -> None:
    """Refuse a task's column under which many rows would be dropped as repeats."""
    rows = len(pairs)
    if (repeats := rows - pairs.max() - 1) < max(5, rows / 4):
        return
    parts = [name for name in others if export.cells[name].nunique() <= rows / 2]
    parts = [name for name in parts if columns.groups(pairs, export.cells[name]).max() == rows - 1]
    if parts or repeats > rows / 2:
        problem = f"by {listing(tasks)}, {repeats:,} of {rows:,} rows repeat a worker's task."
        raise export.error(problem, *({"task": [*tasks, n]} for n in parts), {"task": tasks})
