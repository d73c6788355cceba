"""Which columns of a wide table are raters."""

import re

import pandas as pd

from crowdlib.labels.reading.columns import Text, filled, words
from crowdlib.labels.reading.description import Export, listing
from crowdlib.labels.reading.names import GOLD, LABEL, PEOPLE, best_named
from crowdlib.labels.reading.privacy import is_personal
from crowdlib.labels.reading.questions import CONTENT, REMARKS

# Columns of a wide table that hold classes or numbers, but nobody's own answers.
_DERIVED = {
    *("majority", "consensus", "final", "agreement", "adjudicated", "resolved", "confidence"),
    *("total", "count", "mean", "average", "sum", "prediction", "predicted", "batch", "round"),
}
HELP = "Name the columns with task=, worker= and label=, or the raters' columns with worker=[...]."


def find_raters(export: Export, cells: dict[str, Text]) -> list[str]:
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
        raise export.error(f"found no worker among {listing(export.cells.columns)}. {HELP}")
    raters = _one_question(export, {name: set(counts[name].index) for name in raters})
    if twice := [name for name in raters if re.search(r" \(2\)$", name)]:
        raise export.error(f"two raters' columns are both called {twice[0][:-4]!r}. Rename one.")
    if aside := [name for name in cells if name not in raters and not best_named([name], GOLD)]:
        export.notes.append(f"Not read as raters, unless named with worker=: {listing(aside, 10)}.")
    return raters


def _one_question(export: Export, values: dict[str, set[str]]) -> list[str]:
    """Return the columns that answer one question, where others hold, say, each rater's time.

    Columns go together if they share a value, or a name up to its number or letter.
    """
    sets: list[tuple[list[str], set[object]]] = []
    for name in filter(values.get, values):
        marks = {*values[name], frozenset(word for word in words(name) if len(word) > 1)}
        linked = [each for each in sets if each[1] & marks]
        names = [other for each in linked for other in each[0]] + [name]
        sets = [each for each in sets if each not in linked]
        sets.append((names, marks.union(*(each[1] for each in linked))))
    teams = [names for names, _ in sets if len(names) > 1]
    named = [names for names in teams if words(" ".join(names)) & {*PEOPLE, *LABEL[0]}]
    if len(teams) > 1 and len(named) != 1:
        options = " or ".join(f"[{listing(names, 6)}]" for names in teams[:5])
        raise export.error(f"the raters could be {options}. Name them with worker=[...].")
    chosen = (named or teams or [list(values)])[0]
    return [name for name in values if name in chosen or not values[name]]
