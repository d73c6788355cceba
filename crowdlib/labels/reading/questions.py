"""Which of an export's columns are questions, and what their answers mean."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd

from crowdlib._types import Bools
from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import Text, filled, pick, sample
from crowdlib.labels.reading.description import Export, Question, listing
from crowdlib.labels.reading.names import CONTENT, REMARKS, words
from crowdlib.labels.reading.nested import EMPTY, NO_CLASS, choices
from crowdlib.tables import ticks
from crowdlib.tables.asking import Unclear

OUT_OF_SCOPE = "Spans, boxes, free text and rankings are out of scope."
NUMBER = r"[-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?"


class SeveralQuestions(Unclear):
    """The export surely asks each of the questions that `tries` names."""


def choose_question(
    export: Export,
    answers: Mapping[str, Text],
    prefix: str = "",
    unlikely: Collection[str] = (),
    *,
    answered: Bools | None = None,
    kinds: Mapping[str, str] | None = None,
    sure: bool = True,
) -> Question:
    """Return the question that the caller named, or else the only one.

    `unlikely` are columns that are probably not questions, and `sure` says that the others are.
    In a row that is `answered`, an empty cell under tick boxes ticks nothing. `kinds` are those
    that the export states.
    """
    names = export.named("label", answers, prefix)
    if len(names) > 1:
        raise export.error("label= takes one of this export's questions.", {"label": names[0]})
    if names and f"{names[0]} (2)" in answers:
        export.notes.append(f"Two columns are called {names[0]!r}. The first was read.")
    if not names:
        names = _questions(answers, unlikely, export.request.every and sure)
        if not names:
            raise export.error(f"no column holds answers that are classes. {OUT_OF_SCOPE}")
        if len(names) > 1:
            problem = f"the answer could be any of {listing(prefix + name for name in names)}."
            error = export.error(problem, *({"label": name} for name in names))
            raise SeveralQuestions(*error.args) if sure else error
        export.set_aside(
            "read", "label", [prefix + n for n in answers if n not in {*names, *unlikely}]
        )
    question = read_question(export, names[0], answers[names[0]], (kinds or {}).get(names[0]))
    if question.kind != "multiple" or answered is None:
        return question
    blank = answered & ~filled(question.label)
    for name in answers.keys() - {question.name, *unlikely}:
        blank &= ~_never_shown(blank, answers[name], answered)
    return question._replace(label=question.label.mask(blank, ticks.NOTHING))


def _never_shown(blank: Bools, other: Text, answered: Bools) -> Bools:
    """Return the rows whose answer to another question, beyond chance, hides this one."""
    codes = columns.groups(other)
    rows, blanks = np.bincount(codes, answered), np.bincount(codes, blank)
    unlucky = (blank.sum() / answered.sum()) ** rows < 0.01 / len(rows)
    return np.asarray(((rows == blanks) & unlucky)[codes] & filled(other))


def _questions(answers: Mapping[str, Text], unlikely: Collection[str], every: bool) -> list[str]:
    """Return the columns that ask for classes. None of the `tests` removes them all."""
    given = {name: choices(sample(column)) for name, column in answers.items()}
    moments = r"\d+[-/.]\d+[-/.]\d+[ T]\d+:\d\d"
    names = [
        name
        for name, cells in given.items()
        if not (cells[:100].str.match(moments).all() or (cells == NO_CLASS).any())
    ]
    shown = [answers[name][:200].tolist() for name in unlikely if name in answers]
    tests: list[Callable[[str], bool]] = [
        lambda name: name not in unlikely,
        lambda name: not words(name) & REMARKS,
        lambda name: not is_free_text(given[name]),
        lambda name: not words(name) & CONTENT or given[name].str.count(" ").median() < 3,
        lambda name: given[name].nunique() <= max(4, 0.9 * len(given[name])),
        lambda name: len(given[name]) < 10 or given[name].nunique() > 1,
        lambda name: not any(_copied(answers[name][:200].tolist(), each) for each in shown),
        lambda name: every or not given[name].str.contains(r"[|\n]").any(),
    ]
    for test in tests:
        if len(names) > 1:
            names = [name for name in names if test(name)] or names
    return names


def _copied(cells: list[str], shown: list[str]) -> bool:
    """Return whether most cells repeat words from an input."""
    copies = [len(cell) > 3 and cell in text for cell, text in zip(cells, shown, strict=False)]
    return 2 * sum(copies) > sum(map(bool, cells))


def is_free_text(given: Text) -> bool:
    """Return whether most cells differ from every other, as prose and ids do, and are no scale."""
    if given.nunique() <= 0.8 * len(given) or len(given) < 5:
        return False
    if given.str.fullmatch(NUMBER).all():
        return len(given) > 100 and given.is_unique and bool(given.str.isdigit().all())
    return len(given) > 25 or given.str.count(" ").median() >= 3


def read_question(
    export: Export, name: str, column: Text, kind: str | None = None, separators: str = "|\n"
) -> Question:
    """Return a column of answers as labels, with ticks in sorted order."""
    codes, found = pd.factorize(column)
    labels = choices(pd.Series(found)).tolist()
    if NO_CLASS in labels:
        raise export.error(f"the answers in {name!r} are not classes. {OUT_OF_SCOPE}")
    listed = kind == "multiple" or any(
        "|" in new and new != old for new, old in zip(labels, found, strict=True)
    )
    for separator in "|" if listed else "" if kind else separators:
        sets = [label.split(separator) for label in labels]
        if listed or _are_ticks(sets, strict=separator not in "|\n"):
            sets = [[] if each == [EMPTY] else each for each in sets]
            labels = [label and ticks.join(each) for label, each in zip(labels, sets, strict=True)]
            return Question(name, pick(labels, codes), "multiple")
    labels = ["" if label == EMPTY else label for label in labels]
    return Question(name, column if labels == found.tolist() else pick(labels, codes), kind)


def _are_ticks(sets: list[list[str]], strict: bool) -> bool:
    """Return whether the parts of labels are options, which turn up in other labels too.

    A comma may be part of a class, as in "Yes, surely", so with `strict` every part must.
    """
    several = [{part.strip() for part in each} for each in sets if len(each) > 1]
    uses = Counter(part.strip() for each in sets for part in set(each)) if several else Counter()
    return any((all if strict else any)(uses[part] > 1 for part in each) for each in several)
