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
    cells, file = export.cells[~extra].reset_index(drop=True), export.file[~extra]
    answers = form(replace(export, cells=cells, file=file), "ResponseId")
    if extra[0]:
        wording = export.cells.iloc[0]
        answers.inputs["wording"] = columns.mapped(answers.task, wording.__getitem__)
    return replace(answers, row=rows[answers.row])


PLATFORM = Platform(
    "Qualtrics",
    r"\A(?=.*^Start.?Date$).*^Response.?Id$",
    ("StartDate", "EndDate", "ResponseId"),
    _answers,
    Upload("Ask these questions again, of new respondents.", once=True, count="labels"),
)
