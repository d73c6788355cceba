"""Which of an export's questions the labels answer."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from crowdlib.labels.reading.columns import Text, filled, words
from crowdlib.labels.reading.description import Export, listing
from crowdlib.labels.reading.privacy import is_personal

REMARKS = {
    *("comment", "comments", "note", "notes", "feedback", "remark", "remarks", "explanation"),
    *("rationale", "justification", "submit", "timestamp", "duration", "seconds"),
}
CONTENT = {"text", "url", "image", "img", "audio", "video", "html", "sentence", "filename", "path"}


def choose_question(
    export: Export,
    answers: Mapping[str, Text],
    prefix: str = "",
    unlikely: Collection[str] = (),
) -> str:
    """Return the question that the caller named, or else the only one that asks for a class.

    `unlikely` are columns that are probably not questions, and are read only if named.
    """
    if export.request.label is not None:
        name = export.resolve("label", export.request.label, answers, prefix)
        if f"{name} (2)" in answers:
            export.notes.append(f"Two columns are called {name!r}. The first was read.")
        return name
    names = class_questions(answers, unlikely)
    if not names:
        raise export.error(
            f"none of {listing(export.cells.columns)} holds answers that are classes. "
            "If one does, name it with label=."
        )
    if len(names) > 1:
        raise export.error(
            f"the answer could be any of {listing(prefix + name for name in names)}. "
            "Name one with label=."
        )
    others = [name for name in answers if name not in {*names, *unlikely}]
    if others := [prefix + name for name in others if filled(answers[name]).any()]:
        export.notes.append(f"Not read, unless named with label=: {listing(others, 10)}.")
    return names[0]


def class_questions(answers: Mapping[str, Text], unlikely: Collection[str] = ()) -> list[str]:
    """Return the columns that may ask for one class. None of the `tests` removes them all."""
    names = [name for name in answers if _may_be_classes(answers[name]) and not is_personal(name)]
    tests: list[Callable[[str], bool]] = [
        lambda name: not words(name) & REMARKS,
        lambda name: name not in unlikely,
        lambda name: not is_free_text(answers[name]),
        lambda name: not _sample(answers[name]).str.contains(r"[|\n]").any(),
        lambda name: len(given := _sample(answers[name])) < 50 or given.nunique() > 1,
    ]
    for test in tests:
        if len(names) > 1:
            names = [name for name in names if test(name)] or names
    return names


def _may_be_classes(column: Text) -> bool:
    """Return whether a column holds anything, other than dates with times."""
    start = column.iloc[np.flatnonzero(filled(column))[:100]]
    return not start.str.match(r"\d+[-/.]\d+[-/.]\d+[ T]\d+:\d\d").all()


def is_free_text(column: Text) -> bool:
    """Return whether most answers differ from every other, as prose and ids do."""
    given = _sample(column)
    return given.nunique() > max(20, 0.8 * len(given))


def _sample(column: Text) -> Text:
    given = column[filled(column)]
    return given[:: len(given) // 20_000 + 1]
