"""Appen's (CrowdFlower's) full report: underscore columns, then answers, then inputs."""

import re
from dataclasses import replace

import numpy as np

from crowdlib._types import Bools
from crowdlib.labels.reading.columns import Text, filled, first_rows, groups, is_true, varying
from crowdlib.labels.reading.description import TAINTED, Answers, Export, Platform, Upload
from crowdlib.labels.reading.questions import choose_question


def _answers(export: Export) -> Answers:
    if not export.find("_worker_id") and not export.request.worker:
        raise export.error(
            "this Appen report holds no single judgments, as it has no _worker_id. "
            "Download the full report, not the aggregated or the gold one."
        )
    personal = [name for name in export.cells.columns if name.lower() in ("_ip", "_city")]
    export = replace(export, cells=export.cells.drop(columns=personal))
    task, worker = export.ids("task", "_unit_id"), export.ids("worker", "_worker_id")
    names = list(export.cells.columns)
    own = r"^_|^orig__|_gold(_reason)?$|^column 1$"
    cells = {name: export.cells[name] for name in names if not re.search(own, name, re.I)}
    # Answers come before the first gold column, and differ on a unit or have gold themselves.
    end = next((i for i, name in enumerate(names) if name.lower().endswith("_gold")), len(names))
    early = {name: column for name, column in cells.items() if names.index(name) < end} or cells
    differ = varying(early, groups(task))
    asked = {name for name in cells if name in differ or export.find(name + "_gold")}
    unlikely, answered = cells.keys() - asked, filled(worker)
    question = choose_question(export, cells, "", unlikely, answered=answered, sure=bool(asked))
    gold = export.column(question.name + "_gold")
    test = is_true(export.column("_golden")) if export.find("_golden") else filled(gold)
    if export.find("_missed"):
        correct = ~is_true(export.column("_missed"))
    else:
        test = test & filled(gold)
        correct = _accepted(question.label, gold)
    return Answers(
        question,
        task,
        worker,
        unsure={name: name not in early for name in cells if name not in asked},
        left_out={TAINTED: is_true(export.column("_tainted"))},
        gold=gold,
        record=export.column("_id"),
        time=export.column("_created_at"),
        test=test,
        correct=correct,
        lesson=test & ~correct,
    )


def _accepted(label: Text, gold: Text) -> Bools:
    codes = groups(label, gold)
    rows = first_rows(codes)
    pairs = zip(label.iloc[rows].str.lower(), gold.iloc[rows].str.lower(), strict=True)
    return np.array([{*given.split("|")} <= {*right.splitlines()} for given, right in pairs])[codes]


PLATFORM = Platform(
    "Appen",
    r"^_unit_id$|\A(?=.*^_id$).*^_pct_missed$",
    ("_unit_id", "_worker_id", "_created_at", "_golden", "_tainted"),
    _answers,
    Upload("Add it as the data of a copy of the job, with one judgment per row."),
    renumbers=True,
)
