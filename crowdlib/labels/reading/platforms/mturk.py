"""Mechanical Turk's batch results: a row per assignment, with Input. and Answer. columns."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import Text, filled, from_json, in_turn, pick
from crowdlib.labels.reading.description import (
    REJECTED,
    Answers,
    Export,
    Platform,
    Question,
    Upload,
    listing,
)
from crowdlib.labels.reading.names import GOLD, best_named, words
from crowdlib.labels.reading.nested import flat, ticked
from crowdlib.labels.reading.questions import choose_question
from crowdlib.tables import ticks
from crowdlib.tables.delimited import name_key

_DAMAGED = "\1damaged"  # A key that no field can have.


def _answers(export: Export) -> Answers:
    inputs = export.prefixed("Input.", raw=True)
    fields = {name: c.mask(c == "{}", "") for name, c in export.prefixed("Answer.").items()}
    if packed := next((name for name in fields if name_key(name) == "taskanswers"), None):
        fields |= columns.plain(columns.spread(fields.pop(packed), _form))
    damaged = filled(fields.pop(_DAMAGED, columns.constant("", len(export.cells))))
    options = _join_options(fields)
    items, series = _numbered(inputs), _numbered(name for name in fields if name not in options)
    series = {stem: names for stem, names in series.items() if stem not in fields}
    paired = {s for s in series if any(series[s].keys() <= n.keys() for n in items.values())}
    by_item = {stem: in_turn([fields[n] for n in names.values()]) for stem, names in series.items()}
    # With no inputs to go by, numbered answers that share classes may be items or questions.
    alike = {
        s
        for s in series
        if not inputs
        and by_item[s].nunique() < sum(fields[n].nunique() for n in series[s].values())
    }
    unlikely = (fields.keys() if paired else options) | (series.keys() - paired - alike)
    answered = None if series else ~damaged
    question = choose_question(
        export, by_item | fields, "Answer.", unlikely, answered=answered, sure=not alike
    )
    slots = list(series.get(question.name, ()))
    picked = (
        {o for label in question.label.unique() for o in ticks.split(label)}
        if question.kind
        else {""}
    )
    if grid := next((names for names in items.values() if picked <= {*names.values()}), None):
        # The options are the page's items, so each item is a task: ticked or not.
        slots, padded = list(grid), "|" + question.label + "|"
        marks = [padded.str.contains(f"|{name}|", regex=False) for name in grid.values()]
        question = Question(
            question.name, in_turn([pick(["no", "yes"], np.asarray(m, np.intp)) for m in marks])
        )
    row = np.repeat(np.arange(len(export.cells)), len(slots) or 1)
    task, inputs = (
        _items(export, inputs, slots) if slots else (export.ids("task", "HITId", "Input."), inputs)
    )
    rejected = columns.among(export.column("AssignmentStatus"), "rejected")
    return Answers(
        question,
        task,
        pick(export.ids("worker", "WorkerId"), row),
        row=row,
        inputs=inputs,
        left_out={REJECTED: rejected[row], "damaged JSON": damaged[row]},
        record=pick(export.column("AssignmentId"), row),
        time=pick(export.column("SubmitTime"), row),
        uploaded=pick(export.column("CreationTime"), row),
    )


def _form(cell: str) -> dict[str, Any]:
    """Return the fields in Answer.taskAnswers, named as their own columns would be."""
    form = from_json(cell)
    form = form[0] if isinstance(form, list) and form else form
    return flat(form) if isinstance(form, dict) else {_DAMAGED: "" if form == [] else cell[:1]}


def _join_options(fields: dict[str, Text]) -> set[str]:
    """Add a field for each group of true-or-false columns, and return those columns.

    Options are "kind.box" and "kind.bag", or "box.on" and "bag.on", whose group is called "on".
    """
    groups: dict[str, dict[str, str]] = {}
    for name, column in fields.items():
        if "." in name and columns.among(column, "true", "false", "").all():
            group, option = name.split(".", 1)
            group, option = (option, group) if option == "on" else (group, option)
            groups.setdefault(group, {})[option] = name
    groups = {key: names for key, names in groups.items() if len(names) > 1 and key not in fields}
    for group, names in groups.items():
        fields[group] = ticked({option: columns.is_true(fields[n]) for option, n in names.items()})
    return {name for names in groups.values() for name in names.values()}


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


def _items(
    export: Export, raw: dict[str, Text], slots: Sequence[str]
) -> tuple[Text, dict[str, Text]]:
    """Return the task and the raw inputs of each item, where a HIT shows several."""
    series = {k: names for k, names in _numbered(raw).items() if {*slots} <= names.keys()}
    row = np.repeat(np.arange(len(export.cells)), len(slots))
    used = {names[slot] for names in series.values() for slot in slots}
    shared = {name: pick(column, row) for name, column in raw.items() if name not in used}
    own = {
        stem.replace("#", "").strip("_. "): in_turn([raw[names[slot]] for slot in slots])
        for stem, names in series.items()
    }
    inputs = columns.plain(shared | own)
    by_page = [*map(name_key, export.request.task)] == ["hitid"]
    stems = [stem for stem in own if not best_named([stem], GOLD)]
    if export.request.task and not by_page:
        return columns.joined(
            [inputs[n] for n in export.named("task", inputs, "Input.")]
        ), own | shared
    if by_page or not stems:
        slot = pick(slots, np.arange(len(row)) % len(slots))
        return columns.joined([pick(export.ids("task", "HITId"), row), slot]), own | shared
    task = columns.joined([inputs[stem] for stem in stems])
    context = {name: inputs[name][filled(task)].reset_index(drop=True) for name in shared}
    if differ := columns.varying(context, columns.groups(task[filled(task)])):
        problem = f"the same {listing(stems)} appears with different {listing(differ)}."
        raise export.error(problem, {"task": differ + stems}, {"task": stems})
    ids = [stem for stem in stems if "id" in words(stem) and own[stem].nunique() == task.nunique()]
    return inputs[ids[0]] if ids else task, own | shared


PLATFORM = Platform(
    "Mechanical Turk",
    r"\A(?=.*^(HITId|WorkerId|AssignmentId)$).*^Answer\.",
    ("HITId", "WorkerId", "AssignmentId", "AssignmentStatus"),
    _answers,
    Upload("Mechanical Turk has closed. This has a row per label, for another platform."),
    renumbers=True,
)
