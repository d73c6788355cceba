"""Label Studio's exports: JSON with a list of tasks, and JSON-MIN or CSV with a row per answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.batches import contents
from crowdlib.labels.reading.columns import Text, filled, from_json, json_text, several, words
from crowdlib.labels.reading.description import Answers, Export, Platform, Upload
from crowdlib.labels.reading.questions import CONTENT, REMARKS, choose_question, class_questions

_OWN = {
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"),
    *("agreement", "was_cancelled", "ground_truth", "column 1"),
}
_GOLD = "used as gold"


def is_task(record: dict[str, Any]) -> bool:
    """Return whether a JSON record is a task of the full export."""
    return any(isinstance(record.get(key), list) for key in ("annotations", "completions"))


def flatten(tasks: list[dict[str, Any]], name: str) -> tuple[list[int], list[dict[str, Any]]]:
    """Return a record per annotation of the full export, and first the place of its task."""
    places, records = [], []
    for place, task in enumerate(tasks, 1):
        try:
            found = list(_records(task, place))
        except (AttributeError, TypeError) as error:
            raise ValueError(f"{name}: task {place} is not as Label Studio writes one") from error
        places += [place] * len(found)
        records += found
    return places, records


def _records(task: dict[str, Any], place: int) -> Iterator[dict[str, Any]]:
    shared = {f"data:{key}": json_text(value) for key, value in (task.get("data") or {}).items()}
    shared["id"] = json_text(task.get("id", place))
    annotations = task.get("annotations") or task.get("completions") or [{}]
    kinds = {"": annotations, "prediction": task.get("predictions"), "draft": task.get("drafts")}
    for kind, entries in kinds.items():
        for entry in entries or []:
            entry = entry if isinstance(entry, dict) else {}  # Some exports list only ids.
            skipped = entry.get("was_cancelled") or entry.get("skipped")
            status = "cancelled" if skipped else _GOLD if entry.get("ground_truth") else ""
            yield shared | _results(entry) | {
                "annotator": _user(entry.get("completed_by")),
                "annotation_id": "" if kind else entry.get("id"),
                "created_at": entry.get("created_at"),
                "updated_at": entry.get("updated_at"),
                "label studio status": kind or status,
            }  # fmt: skip


def _results(entry: dict[str, Any]) -> dict[str, str]:
    found: dict[str, str] = {}
    for result in entry.get("result") or []:
        if answer := _choice(result.get("value")):
            key = f"answer:{result.get('from_name')}"
            found[key] = several([*found[key].split("|"), answer]) if key in found else answer
    return found


def _choice(value: Any) -> str:
    """Return the class in a choice, taxonomy, rating or comparison. A region or text has none."""
    if isinstance(value, list):
        return several(map(_choice, value))
    if not isinstance(value, dict) or {"x", "start", "points"} & value.keys():
        return ""
    if "taxonomy" in value:
        return several(" > ".join(map(json_text, path)) for path in value["taxonomy"])
    if "choices" in value:
        paths = (each if isinstance(each, list) else [each] for each in value["choices"])
        return several(" > ".join(map(json_text, path)) for path in paths)
    return json_text(next((value[k] for k in ("rating", "selected", "number") if k in value), ""))


def _user(user: Any) -> str:
    return json_text(user.get("id", user.get("email")) if isinstance(user, dict) else user)


def _full(export: Export) -> Answers:
    questions = export.prefixed("answer:")
    if not questions:
        raise export.error("no annotation holds a choice, a rating or a comparison.")
    status = export.column("label studio status")
    human = ~columns.among(status, "prediction", "draft")
    question = choose_question(export, {k: each[human] for k, each in questions.items()})
    return _answers(export, question, questions[question], export.prefixed("data:"), status)


def _flat(export: Export) -> Answers:
    """Inputs and questions are mixed here. An input is the same on all of a task's rows."""
    cells = {name: export.cells[name] for name in export.cells.columns if name.lower() not in _OWN}
    answered = filled(export.column("annotator")) | filled(export.column("annotation_id"))
    differ = columns.varying(cells, columns.groups(export.file, export.ids("task", "id")))
    questions = {name: _classes(column) for name, column in cells.items()}
    shown = {
        name
        for name in cells.keys() - differ
        if filled(cells[name])[~answered].any() or words(name) <= CONTENT
    }
    if any(not words(name) & REMARKS and filled(questions[name]).any() for name in differ):
        shown = cells.keys() - differ
    question = choose_question(export, questions, unlikely=shown)
    asked = {question, *differ, *(set(class_questions(questions, shown)) - shown)}
    inputs = {
        name: column
        for name, column in cells.items()
        if name not in asked and (filled(column).all() or not words(name) & REMARKS)
    }
    status = columns.pick(["", _GOLD], columns.is_true(export.column("ground_truth")).astype(int))
    status = status.where(~columns.is_true(export.column("was_cancelled")), "cancelled")
    return _answers(export, question, questions[question], inputs, status)


def _classes(column: Text) -> Text:
    if not column.str.startswith(("[", "{")).any():
        return column
    return columns.mapped(
        column, lambda c: c if (value := from_json(c)) is None else _choice(value)
    )


def _answers(
    export: Export, question: str, label: Text, inputs: dict[str, Text], status: Text
) -> Answers:
    status = status.where(filled(label) | (status != _GOLD), "")
    worker = export.ids("worker", "annotator", "data:")
    answers = Answers(
        question,
        export.ids("task", "id", "data:"),
        columns.mapped(worker, lambda cell: _user(from_json(cell) or cell)),
        label,
        inputs=inputs,
        left_out={name: np.asarray(status == name) for name in status.unique() if name},
        gold=label.where(status == _GOLD, ""),
        record=export.column("annotation_id"),
        time=export.column("created_at"),
    )
    return answers if export.file[0] == export.file[-1] else _apart(export, answers)


def _apart(export: Export, answers: Answers) -> Answers:
    """Tell apart the people, and the tasks, that separate installs gave the same numbers."""
    rows = pd.DataFrame(
        {name: export.column(name) for name in ("annotation_id", "created_at", "updated_at")}
        | {"worker": answers.worker, "label": answers.label}
    )
    installs: dict[int, pd.DataFrame] = {}
    install = np.empty(len(rows), np.intp)
    for file in np.unique(export.file).tolist():
        own = rows[(export.file == file) & filled(rows["annotation_id"])]
        home = next((key for key in installs if _same_install(installs[key], own)), file)
        installs[home] = pd.concat([installs.get(home), own])
        install[export.file == file] = home
    if len(installs) == 1:
        return answers
    export.notes.append("The files come from separate installs, so annotators carry a file's name.")
    prefix = columns.pick(export.names, install) + ":"
    worker = answers.worker.where(~answers.worker.str.isdigit(), prefix + answers.worker)
    if export.request.task:
        return replace(answers, worker=worker)
    codes, content = columns.groups(answers.task), contents(answers.inputs, np.arange(len(rows)))
    same = content == content[columns.first_rows(codes)[codes]]
    return replace(answers, worker=worker, task=answers.task.where(same, prefix + answers.task))


def _same_install(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    """An install never reuses an annotation's id, and a private one has a single user."""
    both = one.merge(other, on="annotation_id")
    if both.empty:
        return len({*one["worker"], *other["worker"]}) != 1 or one.empty or other.empty
    edited = both["updated_at_x"] != both["updated_at_y"]
    agree = edited | (both["label_x"] == both["label_y"])
    return bool((agree & (both["created_at_x"] == both["created_at_y"])).all())


_UPLOAD = Upload("Import it into the same project, and have each task annotated once.", "json")
FULL = Platform("Label Studio", r"^label studio status$", (), _full, _UPLOAD, renumbers=True)
FLAT = Platform(
    "Label Studio",
    r"\A(?=.*^annotator$)(?=.*^id$).*^(annotation.id|lead.time)$",
    ("annotation_id", "annotator", "lead_time"),
    _flat,
    _UPLOAD,
    renumbers=True,
)
