"""Zooniverse's classifications: a row per volunteer and subject, with the answers in JSON."""

from dataclasses import replace
from typing import Any

import numpy as np

from crowdlib._types import Bools
from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import Text, filled, from_json, spread
from crowdlib.labels.reading.description import (
    ELSEWHERE,
    USED_AS_GOLD,
    Answers,
    Export,
    Platform,
    Upload,
    listing,
    matches,
)
from crowdlib.labels.reading.nested import NO_CLASS, choice
from crowdlib.labels.reading.questions import choose_question

_DAMAGED, _WORDING = "\1damaged", "\1wording of "  # Keys that no question can have.


def _answers(export: Export) -> Answers:
    export = replace(export, cells=export.cells.drop(columns=export.find("user_ip") or []))
    found = columns.plain(spread(export.column("annotations"), _annotations))
    questions = {key: column for key, column in found.items() if not key.startswith("\1")}
    inside = _workflow(export, questions)
    questions = {key: column.where(inside, "") for key, column in questions.items()}
    keys = [key for key in questions if _WORDING + key in found]
    question = choose_question(export, questions, unlikely=set(questions) - set(keys))
    name, label, _ = question
    if name in keys and len(wordings := found[_WORDING + name][filled(label)].unique()) > 1:
        note = f"{name} has several wordings: {listing(wordings, 5)}."
        export.notes.append(f"{note} Name one with label= to read only its answers.")
    subjects = export.column("subject_data")
    if export.request.task or export.find("subject_ids"):
        task = export.ids("task", "subject_ids")
    else:
        task = columns.mapped(subjects, lambda cell: ";".join(map(str, from_json(cell) or [])))
    codes = columns.groups(task)
    subjects = columns.pick(subjects, columns.first_rows(codes))
    expert = columns.is_true(export.column("gold_standard")) & filled(label)
    return Answers(
        question,
        task,
        _volunteers(export),
        inputs={key: columns.pick(each, codes) for key, each in spread(subjects, _subject).items()},
        left_out={
            ELSEWHERE: ~inside,
            "damaged JSON": filled(found.get(_DAMAGED, columns.constant("", len(task)))),
            USED_AS_GOLD: expert,
        },
        gold=label.where(expert, ""),
        record=export.column("classification_id"),
        time=export.column("created_at"),
    )


def _workflow(export: Export, questions: dict[str, Text]) -> Bools:
    """Return the rows of one workflow, since T0 means another question in each."""
    ids, names = export.column("workflow_id"), export.column("workflow_name")
    named = matches("".join(export.request.label), questions)
    counts = (ids[filled(questions[named[0]])] if named else ids).value_counts()
    titles = names.groupby(ids).last()
    options = ", ".join(f"{key} ({titles[key]}, {n:,} rows)" for key, n in counts[:20].items())  # type: ignore[call-overload]
    if (wanted := export.request.workflow) is not None:
        chosen = [key for key, title in titles.items() if str(wanted) in (key, title)]
        if len(chosen) != 1:
            raise export.error(f"workflow={wanted!r} must name one of {options}.")
        return np.asarray(ids == chosen[0])
    if len(counts) > 1:
        if counts.iloc[0] <= counts.iloc[1] * (1 if named else 2):
            raise export.error(
                f"it mixes the workflows {options}.", *({"workflow": key} for key in counts.index)
            )
        export.notes.append(f"Of the workflows {options}, the first was read. See workflow=.")
    return np.asarray(ids == counts.index[0])


def _volunteers(export: Export) -> Text:
    """Return user names. A name that several anonymous sessions share is split by session."""
    names = export.ids("worker", "user_name")
    anonymous = names.str.startswith("not-logged-in")
    if export.request.worker or not anonymous.any():
        return names
    metadata = export.column("metadata")[anonymous]
    sessions = metadata.str.extract(r'"session"\s*:\s*"([^"]{1,12})', expand=False).fillna("")
    shared = (sessions.groupby(names[anonymous]).transform("nunique") > 1) & (sessions != "")
    return names + ("/" + sessions[shared]).reindex(names.index, fill_value="")


def _annotations(cell: str) -> dict[str, str]:
    """Return the class given for each question, under its key and under its wording."""
    steps = from_json(cell)
    if not isinstance(steps, list):
        return {_DAMAGED: cell[:1]}
    found: dict[str, str] = {}
    for step in steps:
        if not isinstance(step, dict):
            continue
        value, key = step.get("value"), str(step.get("task"))
        if isinstance(value, list) and any(isinstance(v, dict) and "task" in v for v in value):
            steps.extend(value)  # A combined task holds further ones.
        elif answer := _choice(value):
            wording = choice(step.get("task_label")) or key
            found |= {key: answer, wording: answer, _WORDING + key: wording}
    return found


def _choice(value: Any) -> str:
    """Return a question's, survey's or drop-down's class. A drawing has none."""
    if isinstance(value, dict):
        return NO_CLASS if "tool" in value else _choice(value.get("choice") or value.get("label"))
    if not isinstance(value, list):
        return "" if value == "unknown answer label" else choice(value)
    parts = [_choice(each) for each in value]
    if any(isinstance(each, dict) and "option" in each for each in value):
        return " > ".join(parts).strip(" >")  # A drop-down's selects are in order.
    return choice(parts) if all(parts) else ""


def _subject(cell: str) -> dict[str, Any]:
    subjects = from_json(cell)
    fields = next(iter(subjects.values()), None) if isinstance(subjects, dict) else None
    if not isinstance(fields, dict):
        return {}
    return {key: value for key, value in fields.items() if key != "retired"}


PLATFORM = Platform(
    "Zooniverse",
    r"\A(?=.*^annotations$).*^(subject.ids|subject.data)$",
    ("classification_id", "user_name", "workflow_id", "annotations", "subject_ids"),
    _answers,
    Upload(
        "It lists subjects that exist already: link them to a new subject set, and unretire them.",
        once=True,
        task="subject_id",
    ),
    reshows=True,
)
