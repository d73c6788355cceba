"""Whether what was read makes sense, and what NA means in it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Ints
from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import Text, filled, pick, sample
from crowdlib.labels.reading.description import Answers, Export
from crowdlib.labels.reading.names import LABEL, best_named
from crowdlib.labels.reading.questions import NUMBER, OUT_OF_SCOPE, is_free_text
from crowdlib.tables.ids import listing


def check_labels(export: Export, answers: Answers) -> None:
    """Refuse labels that are free text, ids or an input, saying what was seen."""
    name, label, kind = answers.question
    given = sample(label)
    if kind == "multiple":  # Sets of ticks may all differ, but their options recur.
        given = given.str.split("|").explode().astype(str)
    rows = np.flatnonzero(filled(label) & filled(answers.worker))[:20_000]
    task, worker, label = (pick(each, rows) for each in (answers.task, answers.worker, label))
    pairs = len(rows) - task.nunique()
    if is_free_text(given):  # With one label a task, they could still be classes out of many.
        surely = pairs > len(rows) / 4 or given.str.count(" ").median() >= 3
        problem = f"nearly all answers in {name!r} differ, as text or ids do: {listing(given, 3)}."
        if surely or not export.request.label:
            raise export.error(f"{problem} {OUT_OF_SCOPE}", *([] if surely else [{"label": name}]))
    if label.nunique() > 20 and answers.row is None:
        chosen = [pick(cells, rows) == label for _, cells in export.cells.items()]
        sides = [each for each in chosen if 0.2 < each.mean() < 0.8]
        if len(sides) == 2 and (sides[0] ^ sides[1]).mean() > 0.99:
            raise export.error(f"{name!r} picks the better of two items. {OUT_OF_SCOPE}")
    if len(rows) > 2 * worker.nunique() == 2 * label.nunique() > 4 and _same(label, worker):
        problem = f"{name!r} has one value for each worker, so it is no answer."
    elif pairs >= 30 and _same(label, task) and not best_named([name], LABEL):
        problem = f"workers never differ on {name!r}, so it may be an input and not an answer."
    else:
        return
    if not export.request.label:
        raise export.error(problem, {"label": name})


def _same(column: Text, within: Text) -> bool:
    return not columns.varying({"": column}, columns.groups(within))


def without_na(export: Export, answers: Answers, plain: bool) -> Answers:
    """Return the answers with NA as an empty cell, where R wrote it for one."""
    label, gold = answers.question.label, answers.gold
    if export.request.missing is not None:
        return answers
    if (label == "NA").any() and _is_missing(export, answers, plain):
        export.notes.append('NA was read as an empty cell. missing="" keeps it as a class.')
        label = label.mask(label == "NA", "")
    if gold is not None and (gold == "NA").any() and not (label == "NA").any():
        gold = gold.mask(gold == "NA", "")
    return replace(answers, question=answers.question._replace(label=label), gold=gold)


def _is_missing(export: Export, answers: Answers, plain: bool) -> bool:
    label = answers.question.label
    others = pd.Series(label[filled(label) & (label != "NA")].unique())
    if len(others) and others.str.fullmatch(f"{NUMBER}|TRUE|FALSE").all():
        return True
    # R leaves no cell empty, and a platform writes no NA of its own.
    if not plain or not filled(label).all() or others.isin(["None", "null"]).any():
        return False
    if len(others) and others.str.fullmatch("[A-Z]{2}").all():  # Codes, such as EU.
        return False
    if answers.row is not None:  # In a wide table, raters would agree on a class, and not on a gap.
        codes, absent = columns.groups(answers.row), np.asarray(label == "NA")
        size, count = np.bincount(codes), np.bincount(codes, absent)
        if (count * (count - 1)).sum() <= 1.1 * absent.mean() * (count * (size - 1)).sum():
            return True
    problem = "NA could be a missing answer, as R writes it, or a class."
    raise export.error(problem, {"missing": "NA"}, {"missing": ""})


def units_rows(cells: pd.DataFrame, file: Ints) -> Bools:
    """Return each file's first row if it only describes the columns, as "(cm)" does."""
    found = np.zeros(len(cells), bool)
    for row in np.flatnonzero(np.diff(file, prepend=-1)):
        top, below = cells.iloc[row], cells.iloc[row + 1 : row + 100]
        names = top.index[filled(top)]
        # A real row shares a value with some other, in columns whose values all recur.
        apart = len(names) > 2 and all(
            len(below) >= max(10, 2 * below[n].nunique()) and (cells[n] == top[n]).sum() == 1
            for n in names
        )
        described = (
            len(names) and len(below) > 1 and all(_describes(top[n], below[n]) for n in names)
        )
        found[row] = apart or described
    return found


def _describes(cell: str, below: Text) -> bool:
    if re.fullmatch(r"\(.*\)|\[.*\]|-+", cell):
        return not (below.str[:1] == cell[0]).any() or cell[0] == "-"
    numbers = filled(below).any() and below.str.fullmatch(f"{NUMBER}|").all()
    return bool(numbers) and not re.search(r"\d", cell)
