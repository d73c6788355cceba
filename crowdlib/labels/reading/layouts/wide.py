"""Plain tables with a row per task and a column per rater."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import Text, filled, pick, sample
from crowdlib.labels.reading.description import Answers, Export, listing
from crowdlib.labels.reading.names import (
    ANSWERS,
    CONTENT,
    DERIVED,
    GOLD,
    PEOPLE,
    PERSONAL,
    REMARKS,
    TASK,
    best_named,
    words,
)
from crowdlib.labels.reading.questions import holds_answers, is_free_text, read_question


def teams(export: Export, names: Iterable[str]) -> list[list[str]]:
    """Return the sets of columns that may answer one question, the likeliest first.

    Columns go together if they share classes, or a name such as rater up to its number or letter.
    """
    given = {name: sample(export.cells[name]) for name in names if not best_named([name], GOLD)}
    given = {name: cells[cells != "NA"] for name, cells in given.items() if not is_free_text(cells)}
    uses = pd.Series([value for cells in given.values() for value in cells.unique()]).value_counts()
    shapes = {name: frozenset(word for word in words(name) if len(word) > 1) for name in given}
    sets: list[tuple[list[str], set[object]]] = []
    for name, cells in given.items():
        alike = shapes[name] and list(shapes.values()).count(shapes[name]) > 2
        if alike or words(name) & PEOPLE or cells.isin(uses.index[uses > 1]).mean() >= 0.5:
            marks = {*cells.unique(), shapes[name] or object()}
            linked = [each for each in sets if each[1] & marks]
            sets = [each for each in sets if not each[1] & marks]
            members = [name, *(other for each in linked for other in each[0])]
            sets.append((members, marks.union(*(each[1] for each in linked))))
    found = [[name for name in given if name in members] for members, _ in sets if members[1:]]
    return sorted(found, key=lambda team: (-_named(team), -len(team)))


def _named(team: list[str]) -> int:
    parts = words(" ".join(team))
    return 2 if parts & PEOPLE else bool(parts & ANSWERS)


def find_raters(export: Export) -> list[str]:
    """Return the raters' columns, or none if the table has no such columns."""
    tasks = export.named("task") or best_named(export.cells.columns, TASK)
    other = REMARKS | DERIVED | {"batch", "round", "count", "id"}
    names = [
        name
        for name in export.cells.columns
        if name not in tasks and not words(name) & other and not set() < words(name) <= CONTENT
    ]
    found = teams(export, names) or [[name for name in names if words(name) & PEOPLE][:1]]
    raters = found[0]
    # Beside columns of labels, annotator_1 may hold names. Beside responses to judge, it does not.
    rivals = [team for team in found[1:] if _named(team) >= min(_named(raters), 1)]
    if rivals := [t for t in rivals if sample(export.cells[t[0]]).str.count(" ").median() < 2]:
        likeliest = sorted([raters, *rivals], key=lambda team: _named(team) != 1)
        problem = f"the raters could be {' or '.join(f'[{listing(t, 6)}]' for t in likeliest)}."
        raise export.error(problem, *({"worker": team} for team in likeliest))
    if twice := [name for name in raters if name.endswith(" (2)")]:
        raise export.error(
            f"two raters' columns are both called {twice[0][:-4]!r}.", {"worker": raters}
        )
    if not _named(raters) and _are_counts(export.cells[raters][:1000]):
        problem = f"each row of {listing(raters)} has one sum, as counts of votes do."
        raise export.error(f"{problem} Single answers are needed.")
    return raters


def _are_counts(cells: pd.DataFrame) -> bool:
    if len(cells) < 5 or cells.empty or not cells.apply(lambda c: c.str.isdigit()).all(axis=None):
        return False
    return cells.astype(float).sum(axis=1).nunique() == 1 < cells.iloc[:, 0].nunique()


def wide(export: Export, raters: list[str]) -> Answers:
    """Return the answers in these raters' columns."""
    cells, request = export.cells, export.request
    free = [name for name in cells.columns if name not in raters]
    tasks = export.named("task") or _tasks(export, free, raters)
    task = row_ids(export, tasks)
    row, rater = np.divmod(np.arange(len(cells) * len(raters)), len(raters))
    question = read_question(export, "label", columns.in_turn([cells[name] for name in raters]))
    rest = [name for name in free if name not in tasks]
    gold = gold_column(export, rest, question.label)
    if not request.worker and (aside := [name for name in rest if filled(cells[name]).any()]):
        export.notes.append(f"Not read as raters, unless named with worker=: {listing(aside, 10)}.")
    inputs = export.named("inputs") or row_inputs(export, rest, raters, question.label)
    return Answers(
        question,
        pick(task, row),
        pick(raters, rater),
        row=row,
        inputs={name: export.raw[name] for name in tasks + inputs},
        gold=None if gold is None else pick(gold, row),
    )


def row_ids(export: Export, tasks: list[str]) -> Text:
    """Return the ids in these columns, or else the rows' numbers."""
    if tasks:
        return columns.joined([export.cells[name] for name in tasks])
    export.notes.append("No column names the tasks, so they are numbered from 1 by row.")
    return pd.Series(np.arange(1, len(export.cells) + 1)).astype(str)


def _tasks(export: Export, free: list[str], raters: list[str]) -> list[str]:
    named = best_named(free, TASK)
    unique = [
        name
        for name in free
        if sample(export.cells[name]).is_unique and filled(export.cells[name]).any()
    ]
    ids = [name for name in unique if "id" in words(name)]
    first = [name for name in unique if name == export.cells.columns[0]]
    told = named or ids or export.request.worker or export.request.layout or _named(raters) > 1
    if first and not told and (len(raters) > len(export.cells) or words(first[0]) & PERSONAL):
        problem = "its rows could be workers, or tasks."
        raise export.error(problem, {"layout": "form", "worker": first}, {"layout": "wide"})
    found = named if named == best_named(free, TASK[:-1]) else []
    found = found or ids[:1] or named or first
    if len(found) > 1:
        raise export.error(
            f"the task could be any of {listing(found)}.", *({"task": n} for n in found)
        )
    if not found and not (export.request.worker or export.request.layout or _named(raters)):
        raise export.error("no column names the tasks.", {"layout": "wide"})
    return found


def row_inputs(export: Export, names: list[str], answers: list[str], label: Text) -> list[str]:
    """Return the inputs of a table with a row per task: what stands before the answers.

    Later columns may be anybody's remarks, so they count only if they are named like content.
    """
    order = list(export.cells.columns)
    start = min(map(order.index, answers))
    theirs = PEOPLE | REMARKS | {w for name in answers for w in words(name) if len(w) > 1}
    own = [
        name
        for name in names
        if not holds_answers(name, export.cells[name], label)
        and (order.index(name) < start or words(name) & CONTENT)
        and (not words(name) & theirs or (order.index(name) < start and words(name) & CONTENT))
    ]
    if withheld := [name for name in names if name not in own and filled(export.cells[name]).any()]:
        export.notes.append(f"Not uploaded, unless named with inputs=: {listing(withheld, 10)}.")
    return own


def gold_column(export: Export, names: list[str], label: Text) -> Text | None:
    """Take the gold column out of `names`. One that only flags the gold rows holds no answers."""
    flags, found = ("true", "false", "yes", "no", "0", "1"), []
    for name in best_named(names, GOLD):
        names.remove(name)
        column = export.cells[name]
        if columns.among(label, *flags).any() or not columns.among(column, "", *flags).all():
            found.append(name)
        elif filled(column).any():
            export.notes.append(f"The column {name!r} is not gold: it holds flags, not classes.")
    if len(found) > 1:
        export.notes.append(f"Of {listing(found)}, the first was read as gold. See gold=.")
    return export.cells[found[0]] if found else None
