"""Toloka's assignments: a row per task of each page, with INPUT:, OUTPUT: and GOLDEN: columns."""

from crowdlib.labels.reading.columns import among, filled, joined
from crowdlib.labels.reading.description import REJECTED, Answers, Export, Platform, Upload
from crowdlib.labels.reading.nested import choices
from crowdlib.labels.reading.questions import choose_question


def _answers(export: Export) -> Answers:
    inputs, outputs = export.prefixed("INPUT:"), export.prefixed("OUTPUT:")
    if export.find("CONFIDENCE:" + next(iter(outputs))):
        raise export.error("these are Toloka's aggregated results. Download the assignments.")
    worker = export.ids("worker", "ASSIGNMENT:worker_id", "ASSIGNMENT:")
    question = choose_question(export, outputs, "OUTPUT:", answered=filled(worker))
    task = export.column("ASSIGNMENT:task_id")
    if export.request.task or not inputs:
        task = export.ids("task", "ASSIGNMENT:task_id", "INPUT:")
    elif not filled(task).all():
        task = task.where(filled(task), joined(list(inputs.values())))
    gold = choices(export.column("GOLDEN:" + question.name))
    test = filled(gold)
    correct = (question.label.str.lower() == gold.str.lower()).to_numpy(bool)
    return Answers(
        question,
        task,
        worker,
        inputs=export.prefixed("INPUT:", raw=True),
        left_out={REJECTED: among(export.column("ASSIGNMENT:status"), "rejected")},
        gold=gold,
        record=export.column("ASSIGNMENT:assignment_id"),
        time=export.column("ASSIGNMENT:started"),
        test=test,
        correct=correct,
        lesson=test & ~correct & filled(export.column("HINT:text")),  # Shown only after a miss.
    )


_ADVICE = "Upload it to a pool. Its column TASK:overlap asks for each task's labels."
PLATFORM = Platform(
    "Toloka",
    r"^OUTPUT:",
    ("ASSIGNMENT:worker_id", "ASSIGNMENT:assignment_id", "ASSIGNMENT:status", "HINT:text"),
    _answers,
    Upload(_ADVICE, "tsv", once=True, prefix="INPUT:", count="TASK:overlap"),
    renumbers=True,
)
