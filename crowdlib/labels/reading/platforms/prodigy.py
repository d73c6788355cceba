"""Prodigy's db-out: a record per decision, which is the task with the answer added to it."""

import numpy as np

from crowdlib.labels.reading.columns import filled
from crowdlib.labels.reading.description import Answers, Export, Platform, Question, Upload
from crowdlib.labels.reading.questions import OUT_OF_SCOPE, choose_question

_INPUTS = ["text", "html", "image", "audio", "video", "label", "options", "meta", "config"]
_INPUTS += ["_input_hash", "_task_hash"]  # They give a task the same id when it comes back.
_ADDED = ["accept", "answer", "flagged", "user_input", "versions", "sessions", "default"]


def _answers(export: Export) -> Answers:
    task, worker = export.ids("task", "_task_hash"), export.column("_annotator_id")
    worker = worker.where(filled(worker), export.column("_session_id"))
    if export.request.worker or not filled(worker).any():
        worker = export.ids("worker", "") if export.request.worker else export.file_names()
    decision, view = export.column("answer"), export.column("_view_id")
    left_out = {"ignored": np.asarray(decision == "ignore")}
    multiple = export.column("config").str.contains('"multiple"', regex=False).any()
    if export.request.label or export.find("accept"):
        asked = export.prefixed("") if export.request.label else {"accept": export.column("accept")}
        question = choose_question(export, asked, kinds={"accept": "multiple"} if multiple else {})
    elif view.str.contains("manual|relations|text_input|compare|diff|blocks").any():
        raise export.error(f"the interface {view.iloc[0]!r} asks for no class. {OUT_OF_SCOPE}")
    else:  # A yes-or-no question about the task's label.
        question = Question("answer", decision, "class")
    left_out["options rejected"] = np.asarray(decision == "reject") & (question.name == "accept")
    names = [name for name in export.raw.columns if name not in [*_ADDED, question.name]]
    inputs = {name: export.raw[name] for name in _INPUTS if name in names}
    unsure = {name: False for name in names if name not in inputs and not name.startswith("_")}
    return Answers(
        question, task, worker, None, inputs, unsure, left_out, time=export.column("_timestamp")
    )


_ADVICE = "Serve it into the same dataset, with feed_overlap on, to people who have not seen it."
PLATFORM = Platform(
    "Prodigy", r"\A(?=.*^answer$).*^_task_hash$", (), _answers, Upload(_ADVICE, "jsonl", once=True)
)
