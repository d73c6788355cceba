"""Plain tables with a row per task and a column per rater."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from crowdlib.labels.reading import columns
from crowdlib.labels.reading import names as usual
from crowdlib.labels.reading.columns import Text, filled, pick, sample
from crowdlib.labels.reading.description import Answers, Export, listing
from crowdlib.labels.reading.names import CONTENT, GOLD, PEOPLE, REMARKS, TASK, best_named, words
from crowdlib.labels.reading.questions import is_free_text, read_question

_NO_RATER = REMARKS | usual.DERIVED | {"batch", "round", "count", "id"}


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
    return 2 if parts & PEOPLE else bool(parts & usual.ANSWERS)


def find_raters(export: Export) -> list[str]:
    """Return the raters' columns, or none if the table has no such columns."""
    cells, tasks = export.cells, export.named("task") or best_named(export.cells.columns, TASK)
    names = [name for name in cells.columns if name not in tasks and not words(name) & _NO_RATER]
    names = [name for name in names if not set() < words(name) <= CONTENT]
    raters, *rivals = teams(export, names) or [[name for name in names if words(name) & PEOPLE][:1]]
    # Beside columns of labels, annotator_1 may hold names. Beside responses to judge, it does not.
    rivals = [team for team in rivals if _named(team) >= min(_named(raters), 1)]
    if rivals := [team for team in rivals if sample(cells[team[0]]).str.count(" ").median() < 2]:
        likeliest = sorted([raters, *rivals], key=lambda team: _named(team) != 1)
        problem = f"the raters could be {' or '.join(f'[{listing(t, 6)}]' for t in likeliest)}."
        raise export.error(problem, *({"worker": team} for team in likeliest))
    if twice := [name[:-4] for name in raters if name.endswith(" (2)")]:
        raise export.error(f"two raters are both called {twice[0]!r}.", {"worker": raters})
    if raters and not _named(raters) and len(cells) > 4:
        numbers = cells[raters][:1000].apply(pd.to_numeric, errors="coerce")
        if numbers.sum(axis=1, skipna=False).nunique() == 1 and numbers.notna().all(axis=None):
            raise export.error("each row has one sum, as counts of votes do, not single answers.")
    return raters


def wide(export: Export, raters: list[str]) -> Answers:
    """Return the answers in these raters' columns."""
    cells = export.cells
    tasks = export.named("task") or _tasks(export, raters)
    row, rater = np.divmod(np.arange(len(cells) * len(raters)), len(raters))
    question = read_question(export, "label", columns.in_turn([cells[name] for name in raters]))
    if not export.request.worker:
        aside = [n for n in cells.columns if n not in tasks + raters and not best_named([n], GOLD)]
        export.set_aside("read as raters", "worker", aside)
    task, inputs, unsure = by_row(export, tasks, raters)
    return Answers(question, pick(task, row), pick(raters, rater), row, inputs, unsure)


def _tasks(export: Export, raters: list[str]) -> list[str]:
    cells, told = export.cells, export.request.worker or export.request.layout
    free = [name for name in cells.columns if name not in raters and filled(cells[name]).any()]
    unique = [name for name in free if sample(cells[name]).is_unique]
    ids = [name for name in unique if "id" in words(name)]
    found = best_named(free, TASK[:-1]) or ids[:1] or best_named(free, TASK)
    if len(found) > 1:
        raise export.either("task", found)
    first = [name for name in unique if name == cells.columns[0]]
    unclear = not first or len(raters) > len(cells) or words(first[0]) & usual.PERSONAL
    if unclear and not (found or told or _named(raters) > bool(first)):
        tries = [{"layout": "form", "worker": first}] * len(first)
        raise export.error("its rows could be workers, or tasks.", *tries, {"layout": "wide"})
    return found or first


def by_row(
    export: Export, tasks: list[str], answers: list[str]
) -> tuple[Text, dict[str, Text], dict[str, bool]]:
    """Return the ids in a table with a row per task, and its `inputs` and `unsure` columns.

    What stands before the answers was there before them. Later columns may be anybody's remarks.
    """
    cells, order = export.cells, list(export.cells.columns)
    before = order[: min(map(order.index, answers))]
    theirs = PEOPLE | REMARKS | {word for name in answers for word in words(name) if len(word) > 1}
    signs = {n: (n in before) + bool(words(n) & CONTENT) - bool(words(n) & theirs) for n in order}
    unsure = {name: signs[name] > 0 for name in order if name not in tasks + answers}
    if not tasks:
        export.notes.append("No column names the tasks, so they are numbered from 1 by row.")
    ids = [cells[name] for name in tasks] or [pd.Series(np.arange(len(cells)) + 1).astype(str)]
    return columns.joined(ids), {name: export.raw[name] for name in tasks}, unsure
