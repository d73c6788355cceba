"""Which columns are the task's own, which hold gold, and which must not reach another worker."""

from dataclasses import replace

import numpy as np

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import Text, filled, pick, sample
from crowdlib.labels.reading.description import Answers, Export
from crowdlib.labels.reading.names import (
    CONTENT,
    DERIVED,
    GOLD,
    PERSONAL,
    REMARKS,
    best_named,
    words,
)
from crowdlib.tables import ticks

_FLAGS = ("true", "false", "yes", "no", "0", "1")


def sort_inputs(export: Export, answers: Answers) -> tuple[Answers, list[str]]:
    """Return the answers with their inputs and gold, and the inputs that stay out of an upload.

    A column of unknown origin is the task's if different workers were given the same value in it,
    or if its place says so. Else it is kept for display alone, and only if named like content.
    """
    question, cells = answers.question, export.cells
    answers = replace(answers, gold=_gold(export, answers))
    unsure = {
        n: cells[n] for n in answers.unsure if n != question.name and not best_named([n], GOLD)
    }
    if export.request.inputs:
        every = {name: export.raw[name] for name in unsure} | answers.inputs
        named = {name: every[name] for name in export.named("inputs", every, "Input.")}
        return replace(answers, inputs=answers.inputs | named if answers.unsure else named), []
    differ, again = [], np.zeros(0, np.intp)
    if unsure and answers.row is None:
        codes = columns.groups(answers.task)
        differ, first = columns.varying(unsure, codes), columns.first_rows(codes)[codes]
        again = np.flatnonzero(first != np.arange(len(codes)))[:20_000]
        again = again[pick(answers.worker, again) != pick(answers.worker, first[again])]
    same, own, doubtful = [name for name in unsure if name not in differ], [], []
    for name in same:
        parts = words(name)
        theirs = bool(parts & (PERSONAL | REMARKS))
        if parts & DERIVED or _share_of_classes(cells[name], question.label) > 0.5:
            continue
        if sample(pick(cells[name], again)).nunique() > theirs or answers.unsure[name]:
            own.append(name)
        elif parts & CONTENT and not theirs:
            doubtful.append(name)
    export.set_aside("uploaded", "inputs", [name for name in same if name not in own])
    found = {n.removesuffix(" (2)"): export.raw[n] for n in same if n in own + doubtful}
    return replace(answers, inputs=answers.inputs | found), doubtful


def _share_of_classes(column: Text, label: Text) -> float:
    given = sample(column).str.lower()
    return float(given[given != "na"].isin(sample(label).str.lower().unique()).mean())


def _gold(export: Export, answers: Answers) -> Text | None:
    """Return the platform's gold, or else a column that is named like gold and holds classes."""
    gold, (_, label, kind) = answers.gold, answers.question
    raw = {name: export.raw[name] for name in answers.unsure} | answers.inputs
    for name in best_named(raw, GOLD):
        column = columns.plain({name: raw[name]})[name]
        if (gold is not None and filled(gold).any()) or not filled(column).any():
            continue
        flags = columns.among(column, "", *_FLAGS).all() and not columns.among(label, *_FLAGS).any()
        if flags or (name in answers.inputs and _share_of_classes(column, label) <= 0.5):
            export.notes.append(f"The column {name!r} is not gold: it holds flags or other values.")
        else:
            gold = column if len(column) == len(label) else pick(column, np.asarray(answers.row))
    if gold is None or kind != "multiple":
        return gold
    return columns.mapped(
        gold, lambda cell: cell and ticks.join(cell.replace("\n", "|").split("|"))
    )
