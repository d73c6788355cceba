"""Mechanical Turk's batch results: a row per assignment, with Input. and Answer. columns."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.accounts import REJECTED
from crowdlib.labels.reading.columns import Text, filled, from_json, json_text, pick, several
from crowdlib.labels.reading.description import Answers, Export, Platform, Upload, as_list, listing
from crowdlib.labels.reading.names import GOLD, best_named
from crowdlib.labels.reading.privacy import is_personal
from crowdlib.labels.reading.questions import choose_question
from crowdlib.tables.cells import name_key

_DAMAGED = "\0damaged"  # A key that no field can have.


def _answers(export: Export) -> Answers:
    inputs = export.prefixed("Input.")
    fields = {
        name: each.where(each != "{}", "") for name, each in export.prefixed("Answer.").items()
    }
    if packed := next((name for name in fields if name_key(name) == "taskanswers"), None):
        fields |= columns.spread(fields.pop(packed), _form)
    damaged = filled(fields.pop(_DAMAGED, columns.constant("", len(export.cells))))
    options = _join_options(fields)
    series, items = _numbered(name for name in fields if name not in options), _numbered(inputs)
    series = {stem: names for stem, names in series.items() if stem not in fields}
    paired = [
        stem for stem in series if any(series[stem].keys() <= n.keys() for n in items.values())
    ]
    questions = fields | {stem: _in_turn(fields, names.values()) for stem, names in series.items()}
    unlikely = options | (series.keys() - paired)
    unlikely |= {name for stem in paired for name in series[stem].values()}
    question = choose_question(export, questions, "Answer.", unlikely)

    slots = tuple(series.get(question, ()))
    row = np.repeat(np.arange(len(export.cells)), len(slots) or 1)
    if slots:
        task, inputs = _items(export, inputs, slots)
    else:
        task = export.ids("task", "HITId", "Input.")
    rejected = columns.among(export.column("AssignmentStatus"), "rejected")
    return Answers(
        question,
        task,
        pick(export.ids("worker", "WorkerId"), row),
        questions[question],
        row=row,
        inputs=inputs,
        left_out={REJECTED: rejected[row], "damaged JSON": damaged[row]},
        record=pick(export.column("AssignmentId"), row),
        time=pick(export.column("SubmitTime"), row),
        slots=slots,
    )


def _form(cell: str) -> dict[str, str]:
    """Return the fields in Answer.taskAnswers, named as their own columns would be."""
    form = from_json(cell)
    form = form[0] if isinstance(form, list) and form else form
    return _flat(form) if isinstance(form, dict) else {_DAMAGED: "" if form == [] else cell[:1]}


def _flat(form: dict[str, Any], prefix: str = "") -> dict[str, str]:
    fields: dict[str, str] = {}
    for key, value in form.items():
        if isinstance(value, dict):
            fields |= _flat(value, f"{prefix}{key}.")
        else:
            ticks = isinstance(value, list)
            fields[prefix + key] = several(map(json_text, value)) if ticks else json_text(value)
    return fields


def _join_options(fields: dict[str, Text]) -> set[str]:
    """Add a field for each radio group, which has a true-or-false column per option.

    Options are "kind.box" and "kind.bag", or "box.on" and "bag.on", whose group is called "on".
    Returns the options' columns.
    """
    radios: dict[str, dict[str, str]] = {}
    for name, column in fields.items():
        if "." in name and columns.among(column, "true", "false", "").all():
            group, option = name.split(".", 1)
            group, option = (option, group) if option == "on" else (group, option)
            radios.setdefault(group, {})[option] = name
    radios = {key: names for key, names in radios.items() if len(names) > 1 and key not in fields}
    for group, names in radios.items():
        ticks = {option: columns.is_true(fields[name]) for option, name in names.items()}
        codes = columns.groups(*ticks.values())
        chosen = (several(o for o in ticks if ticks[o][row]) for row in columns.first_rows(codes))
        fields[group] = pick(chosen, codes)
    return {name for names in radios.values() for name in names.values()}


def _numbered(names: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return the series among `names`, such as {"kind#": {"1": "kind1", "2": "kind2"}}."""
    series: dict[str, dict[str, str]] = {}
    for name in names:
        if found := re.fullmatch(r"(.*?)(\d+)(\D*)", name):
            series.setdefault(f"{found[1]}#{found[3]}", {})[found[2]] = name
    return {
        stem: dict(sorted(names.items(), key=lambda pair: int(pair[0])))
        for stem, names in series.items()
        if len(names) > 1
    }


def _in_turn(cells: Mapping[str, Text], names: Iterable[str]) -> Text:
    """Return the first row's cells in these columns, then the second row's, and so on."""
    stacked = [cells[name] for name in names]
    order = np.arange(len(stacked) * len(stacked[0])).reshape(len(stacked), -1).T.ravel()
    return pick(pd.concat(stacked), order)


def _items(
    export: Export, inputs: dict[str, Text], slots: tuple[str, ...]
) -> tuple[Text, dict[str, Text]]:
    """Return the task and the inputs of each item, where a HIT shows several."""
    series = {k: names for k, names in _numbered(inputs).items() if {*slots} <= names.keys()}
    own = {stem: _in_turn(inputs, map(names.__getitem__, slots)) for stem, names in series.items()}
    used = {names[slot] for names in series.values() for slot in slots}
    row = np.repeat(np.arange(len(export.cells)), len(slots))
    shared = {name: pick(column, row) for name, column in inputs.items() if name not in used}
    inputs = own | shared
    names = as_list(export.request.task)
    if names and [name.lower() for name in names] != ["hitid"]:
        found = [export.resolve("task", name, inputs, "Input.") for name in names]
        return columns.joined([inputs[name] for name in found]), inputs
    stems = [k for k in own if k not in best_named(own, GOLD) and not is_personal(k)]
    if names or not stems:
        slot = pick(slots, np.arange(len(row)) % len(slots))
        return columns.joined([pick(export.ids("task", "HITId"), row), slot]), inputs
    task = columns.joined([own[stem] for stem in stems])
    given = filled(task)
    context = {name: column[given] for name, column in shared.items()}
    if differ := columns.varying(context, columns.groups(task[given])):
        raise export.error(
            f"the same {listing(stems)} appears with different {listing(differ)}. "
            "Name the inputs that make up a task with task=."
        )
    ids = [stem for stem in stems if "id" in columns.words(stem)]
    ids = [stem for stem in ids if own[stem].nunique() == task.nunique()]
    return own[ids[0]] if ids else task, inputs


PLATFORM = Platform(
    "Mechanical Turk",
    r"\A(?=.*^(HITId|WorkerId|AssignmentId)$).*^Answer\.",
    ("HITId", "WorkerId", "AssignmentId", "AssignmentStatus"),
    _answers,
    Upload("Publish it as a new batch of the same project, with one assignment per HIT."),
    renumbers=True,
)
