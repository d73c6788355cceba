"""Whether what was read makes sense, and what NA means in it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdlib._types import Bools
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
    prose = len(given) and given.str.count(" ").median() >= 3
    if is_free_text(given) and (prose or not export.request.label):
        problem = f"nearly all answers in {name!r} differ, as text or ids do: {listing(given, 3)}."
        raise export.error(f"{problem} {OUT_OF_SCOPE}", *([] if prose else [{"label": name}]))
    if export.request.label or best_named([name], LABEL):
        return
    rows = np.flatnonzero(filled(label) & filled(answers.worker))[:20_000]
    task, worker, label = (pick(each, rows) for each in (answers.task, answers.worker, label))
    if len(rows) > 2 * worker.nunique() == 2 * label.nunique() > 4 and _same(label, worker):
        problem = f"{name!r} has one value for each worker, so it is no answer."
    elif len(rows) - task.nunique() >= 30 and _same(label, task):
        problem = f"workers never differ on {name!r}, so it may be an input and not an answer."
    else:
        return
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


def units_rows(export: Export) -> Bools:
    """Return each file's first row if it only describes the columns: "(cm)", or cm over numbers."""
    found = np.zeros(len(export.cells), bool)
    for row in np.flatnonzero(np.diff(export.file, prepend=-1)):
        top, below = export.cells.iloc[row], export.cells.iloc[row + 1 : row + 100]
        found[row] = (
            len(below) > 1
            and filled(top).any()
            and all(_describes(top[name], sample(below[name])) for name in top.index[filled(top)])
        )
    return found


def _describes(cell: str, below: Text) -> bool:
    if re.fullmatch(r"\(.*\)|\[.*\]|-+", cell):
        return not (below.str[:1] == cell[0]).any() or cell[0] == "-"
    return bool(len(below) and below.str.fullmatch(NUMBER).all()) and not re.search(r"\d", cell)
