"""The next batch as a file that the platform takes back, with each task's inputs as they came."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdlib.labels.export import Labels
from crowdlib.labels.reading.platforms import PLATFORMS
from crowdlib.tables.cells import TYPED, raw_value
from crowdlib.tables.formulas import is_formula


class UploadFile(NamedTuple):
    """A file's name and bytes, and what to do with it."""

    name: str
    data: bytes
    advice: str


def upload_file(export: Labels, batch: pd.DataFrame) -> UploadFile | None:
    """Return the file for a table of task and to_buy, unless there is nothing to upload."""
    latest = export.platform.split(" and ")[-1]
    form = next((p for p in PLATFORMS if p.name == latest), PLATFORMS[-1]).upload
    inputs = (export.inputs if export.originals is None else export.originals).add_prefix(
        form.prefix
    )
    if form.task:
        inputs = inputs.drop(columns=form.task, errors="ignore")
        inputs.insert(0, form.task, inputs.index)
    if batch.empty or inputs.empty:
        return None
    rows, advice = inputs.reindex(batch["task"], fill_value=TYPED), form.advice
    if form.count:
        rows[form.count] = batch["to_buy"].astype(str).array
    elif not form.once:  # A task's second row waits until all have had a first.
        places = pd.Series(np.arange(len(batch)).repeat(batch["to_buy"]))
        rows = rows.iloc[places.iloc[np.argsort(places.groupby(places).cumcount(), kind="stable")]]
    elif more := int((batch["to_buy"] > 1).sum()):
        advice += f" It holds each task once, so the next report may ask again for {more:,}."
    name = f"upload.{form.suffix}"
    if form.suffix.startswith("json"):
        tasks = [
            {key: raw_value(cell) for key, cell in zip(rows, row, strict=True) if cell != TYPED}
            for row in rows.to_numpy().tolist()
        ]
        whole = [[{"data": task} for task in tasks]] if form.suffix == "json" else tasks
        text = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in whole)
        return UploadFile(name, text.encode(), advice)
    rows = rows.apply(lambda column: column.str.replace(r"^\x00(null$)?", "", regex=True))
    separator = "\t" if form.suffix == "tsv" else ","
    data = rows.to_csv(sep=separator, index=False, lineterminator="\r\n").encode()
    if is_formula(rows.columns.to_series()).any() or rows.apply(is_formula).any(axis=None):
        # An apostrophe would change the task, so keep the file away from spreadsheets instead.
        warning = f"Rename it to {name} first, and do not open it in a spreadsheet: some inputs "
        return UploadFile(f"{name}.txt", data, f"{advice} {warning}would run as formulas.")
    return UploadFile(name, data, advice)
