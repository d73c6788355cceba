"""Prodigy's db-out: a record per decision, which is the task with the answer added to it."""

import numpy as np

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import filled
from crowdlib.labels.reading.description import Answers, Export, Platform, Question, Upload
from crowdlib.labels.reading.nested import EMPTY, choices
from crowdlib.labels.reading.questions import OUT_OF_SCOPE, choose_question, task_inputs
from crowdlib.tables.ticks import NOTHING

_INPUTS = ["text", "html", "image", "audio", "video", "label", "options", "meta", "config"]
_ADDED = ["accept", "answer", "flagged", "user_input", "versions", "sessions", "default"]


def _answers(export: Export) -> Answers:
    task, worker = export.ids("task", "_task_hash"), export.column("_annotator_id")
    worker = worker.where(filled(worker), export.column("_session_id"))
    if export.request.worker or not filled(worker).any():
        worker = export.ids("worker", "") if export.request.worker else export.file_names()
    decision, view = export.column("answer"), export.column("_view_id")
    left_out = {"ignored": np.asarray(decision == "ignore")}
    if export.request.label:
        question = choose_question(export, export.prefixed(""))
    elif export.find("accept"):
        question = choose_question(export, {"accept": export.column("accept")})
    elif view.str.contains("manual|relations|text_input|compare|diff|blocks").any():
        raise export.error(f"the interface {view.iloc[0]!r} asks for no class. {OUT_OF_SCOPE}")
    else:  # A yes-or-no question about the task's label.
        question = Question("answer", decision, "class")
    if question.name == "accept":
        left_out["options rejected"] = np.asarray(decision == "reject")
        if export.column("config").str.contains('"multiple"', regex=False).any():
            label = question.label.mask(choices(export.column("accept")) == EMPTY, NOTHING)
            question = Question("accept", label, "multiple")
    rest = export.prefixed("")
    rest = {
        n: c
        for n, c in rest.items()
        if n[:1] != "_" and n not in [*_INPUTS, *_ADDED, question.name]
    }
    same = rest.keys() - columns.varying(rest, columns.groups(task))
    inputs, doubtful = task_inputs(
        export, [n for n in rest if n in same], task, worker, question.label
    )
    own = {
        name: export.raw[name] for name in _INPUTS if name in export.raw and name != question.name
    }
    hashes = {
        name: export.raw[name] for name in ("_input_hash", "_task_hash") if name in export.raw
    }
    return Answers(
        question,
        task,
        worker,
        inputs=own | inputs | hashes,
        doubtful=doubtful,
        left_out=left_out,
        time=export.column("_timestamp"),
    )


_ADVICE = "Serve it into the same dataset, with feed_overlap on, to people who have not seen it."
PLATFORM = Platform(
    "Prodigy", r"\A(?=.*^answer$).*^_task_hash$", (), _answers, Upload(_ADVICE, "jsonl", once=True)
)
