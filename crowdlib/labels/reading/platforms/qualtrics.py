"""Qualtrics: a form under two or three rows of headers."""

from dataclasses import replace

import numpy as np

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.description import Answers, Export, Platform, Upload
from crowdlib.labels.reading.layouts.form import form


def _answers(export: Export) -> Answers:
    """The first header holds codes, a second the wording, and a third, if any, ids in JSON."""
    extra = ~export.column("StartDate").str.contains(r"^\d").to_numpy(bool)
    rows = np.flatnonzero(~extra)
    if not len(rows):
        raise export.error("it holds no responses.")
    answers = form(export.with_rows(export.raw[~extra].reset_index(drop=True), rows), "ResponseId")
    if extra[0]:
        answers.inputs["wording"] = columns.mapped(answers.task, export.cells.iloc[0].__getitem__)
    trial = columns.among(export.column("Status"), "survey preview", "survey test", "spam", *"128")
    row = rows[answers.row]
    return replace(answers, row=row, left_out={"preview, test or spam": trial[row]})


PLATFORM = Platform(
    "Qualtrics",
    r"\A(?=.*^Start.?Date$).*^Response.?Id$",
    ("StartDate", "EndDate", "ResponseId"),
    _answers,
    Upload("Ask these questions again, of new respondents.", once=True, count="labels"),
)
