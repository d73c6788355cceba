"""Label Studio's exports: JSON with a list of tasks, and JSON-MIN or CSV with a row per answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import Text, filled, from_json
from crowdlib.labels.reading.description import (
    PREDICTION,
    USED_AS_GOLD,
    Answers,
    Export,
    Platform,
    Question,
    Upload,
)
from crowdlib.labels.reading.names import CONTENT, words
from crowdlib.labels.reading.nested import NO_CLASS, choice
from crowdlib.labels.reading.questions import choose_question

_OWN = {
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"),
    *("agreement", "was_cancelled", "ground_truth", "column 1"),
}
STATUS, _IMPORTED = "label studio status", "imported"
_CONTROL = r'^\[?\{"(?:rating|choices|taxonomy|number|start|x)"'


def is_task(record: dict[str, Any]) -> bool:
    """Return whether a JSON record is a task of the full export."""
    entries = record.get("annotations", record.get("completions"))
    if not isinstance(entries, list) or not entries:
        return entries == [] and isinstance(record.get("data"), dict)
    return any(isinstance(entry, dict) and "result" in entry for entry in entries)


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
    shared = {f"data:{key}": value for key, value in (task.get("data") or {}).items()}
    shared |= {"id": task.get("id", place), "uploaded": task.get("created_at", "")}
    annotations = task.get("annotations") or task.get("completions") or [{}]
    marked = sum(isinstance(a, dict) and bool(a.get("ground_truth")) for a in annotations)
    kinds = {"": annotations, PREDICTION: task.get("predictions"), "draft": task.get("drafts")}
    for kind, entries in kinds.items():
        for entry in entries or []:
            entry = entry if isinstance(entry, dict) else {}  # Some exports list only ids.
            results, status = entry.get("result") or [], ""
            if entry.get("was_cancelled") or entry.get("skipped"):
                status = "cancelled"
            elif entry.get("ground_truth"):  # An import marks all, and a reviewer one a task.
                untouched = entry.get("updated_by", "") is entry.get("lead_time") is None
                status = _IMPORTED if marked > 1 or untouched else USED_AS_GOLD
            copied = any(str(result.get("origin")).startswith("prediction") for result in results)
            prompted = copied or entry.get("prediction") or entry.get("parent_prediction")
            model = entry.get("model_version") or "model"
            yield shared | _results(results) | {
                "annotator": model if kind == PREDICTION else _user(entry.get("completed_by")),
                "annotation_id": "" if kind else entry.get("id", ""),
                "created_at": entry.get("created_at", ""),
                "prompted": "yes" if prompted and not kind else "",
                STATUS: kind or status,
            }  # fmt: skip


def _results(results: list[dict[str, Any]]) -> dict[str, str]:
    values: dict[str, list[Any]] = {}
    for result in results:
        values.setdefault(result.get("from_name", ""), []).append(result.get("value"))
    rated = [each for each in values if any("rating" in (value or ()) for value in values[each])]
    return {f"answer:{name}": _choice(each) for name, each in values.items()} | {
        f"kind:{name}": "rating" for name in rated
    }


def _choice(values: Any) -> str:
    """Return the label in a control's values: choices, a taxonomy, a rating or a comparison."""
    options: list[Any] = []
    for value in values if isinstance(values, list) else [values]:
        if not isinstance(value, dict):
            options.append(value)
        elif {"x", "start", "points"} & value.keys():
            return NO_CLASS
        elif isinstance(paths := value.get("taxonomy", value.get("choices")), list):
            options += [" > ".join(map(choice, p)) if isinstance(p, list) else p for p in paths]
        else:
            keys = ("rating", "selected", "number")
            options.append(next((value[key] for key in keys if key in value), NO_CLASS))
    return choice(options)


def _user(user: Any) -> str:
    return choice(user.get("id", user.get("email")) if isinstance(user, dict) else user)


def flattened_answers(export: Export) -> Answers:
    """Return the answers in records such as `flatten` gives."""
    status = export.column(STATUS)
    human, given = ~columns.among(status, PREDICTION, "draft"), export.prefixed("answer:")
    given = {name: cells for name, cells in given.items() if filled(cells)[human].any()}
    answered = human & filled(export.column("annotator"))
    kinds = {name: kind.max() for name, kind in export.prefixed("kind:").items()}
    question = choose_question(export, given, answered=answered, kinds=kinds)
    answers = _answers(export, question, status, export.prefixed("data:", raw=True))
    prompted = filled(export.column("prompted"))
    return replace(answers, uploaded=export.column("uploaded"), prompted=prompted)


def _flat(export: Export) -> Answers:
    """Inputs and questions are mixed here. An input is the same on all of a task's rows."""
    cells = {name: export.cells[name] for name in export.cells.columns if name.lower() not in _OWN}
    task, worker = export.ids("task", "id"), export.column("annotator")
    answered = filled(worker) | filled(export.column("annotation_id"))
    differ = columns.varying(cells, columns.groups(export.file, task))
    same = [name for name in cells if name not in differ]
    untouched = [name for name in same if filled(cells[name])[~answered].any()]
    shown = {*untouched, *(name for name in same if words(name) <= CONTENT)}
    given = {n: _classes(cells[n]) for n in cells if n not in shown or export.request.label}
    start = {name: column[:1000] for name, column in cells.items()}
    kinds = {name: "rating" for name in cells if start[name].str.contains(r'^\[\{"rating"').any()}
    question = choose_question(
        export, given, "", same if differ else (), answered=answered, kinds=kinds, sure=bool(differ)
    )
    status = columns.pick(["", USED_AS_GOLD], columns.is_true(export.column("ground_truth")) * 1)
    status = status.mask(columns.is_true(export.column("was_cancelled")), "cancelled")
    inputs = {name: export.raw[name] for name in untouched if name != question.name}
    unsure = {
        n: False for n in same if n not in inputs and not start[n].str.contains(_CONTROL).any()
    }
    return replace(_answers(export, question, status, inputs), unsure=unsure)


def _classes(column: Text) -> Text:
    if not column.str.startswith(("[", "{")).any():
        return column
    return columns.mapped(column, lambda c: c if (v := from_json(c)) is None else _choice(v))


def _answers(export: Export, question: Question, status: Text, inputs: dict[str, Text]) -> Answers:
    label = question.label
    marked, given = np.asarray(status == USED_AS_GOLD), filled(label)
    imported = np.asarray(status == _IMPORTED) | (marked & (not (given & (status == "")).any()))
    if imported.any():
        export.notes.append(
            "Label Studio marks imported annotations as ground truth. They are votes here."
        )
    status = status.mask(imported | (marked & ~given), "")
    worker = export.ids("worker", "annotator", "data:")
    if worker.str.startswith("{").any():
        worker = columns.mapped(worker, lambda cell: _user(from_json(cell) or cell))
    return Answers(
        question,
        export.ids("task", "id", "data:"),
        worker,
        inputs=inputs,
        left_out={name: np.asarray(status == name) for name in status.unique() if name},
        gold=label.where(status == USED_AS_GOLD, ""),
        record=export.column("annotation_id"),
        time=export.column("created_at"),
    )


_UPLOAD = Upload(
    "It is only for people who have answered none of these tasks: import it into a new project "
    "of theirs, with one annotation per task. Never import it into this project, which would "
    "hand each copy to the same people again. Then report on both projects' exports together.",
    "json",
    once=True,
)
FULL = Platform(
    "Label Studio", f"^{STATUS}$", (), flattened_answers, _UPLOAD, renumbers=True, installs=True
)
FLAT = Platform(
    "Label Studio",
    r"\A(?=.*^annotator$)(?=.*^id$).*^(annotation.id|lead.time)$",
    ("annotation_id", "annotator", "lead_time"),
    _flat,
    _UPLOAD,
    renumbers=True,
    installs=True,
)
