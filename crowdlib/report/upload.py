"""The next batch as a file that the platform takes back."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdlib.labels.export import Labels
from crowdlib.labels.reading.columns import from_json
from crowdlib.labels.reading.platforms import PLATFORMS
from crowdlib.tables.formulas import is_formula


class UploadFile(NamedTuple):
    """A file's name and bytes, and what to do with it."""

    name: str
    data: bytes
    advice: str


def upload_file(export: Labels, batch: pd.DataFrame) -> UploadFile | None:
    """Return the file for a table of task and to_buy, unless there is nothing to upload."""
    form = next((p for p in PLATFORMS if p.name == export.platform), PLATFORMS[-1]).upload
    inputs = export.inputs.add_prefix(form.prefix)
    if form.task:
        inputs = inputs.drop(columns=form.task, errors="ignore")
        inputs.insert(0, form.task, inputs.index)
    if batch.empty or inputs.empty:
        return None
    rows = inputs.reindex(batch["task"], fill_value="")
    if form.count:
        rows[form.count] = batch["to_buy"].astype(str).array
    elif export.slots:
        rows = _pages(rows, batch["to_buy"].tolist(), export.slots)
    elif not form.task:  # A row per label. A task's second row waits until all have had a first.
        places = pd.Series(np.arange(len(batch)).repeat(batch["to_buy"]))
        rows = rows.iloc[places.iloc[np.argsort(places.groupby(places).cumcount(), kind="stable")]]
    name = f"upload.{form.suffix}"
    if form.suffix == "json":
        tasks = [{"data": dict(zip(rows, map(_value, row), strict=True))} for row in rows.values]
        return UploadFile(name, json.dumps(tasks, ensure_ascii=False).encode(), form.advice)
    separator = "\t" if form.suffix == "tsv" else ","
    data = rows.to_csv(sep=separator, index=False, lineterminator="\n").encode()
    if is_formula(rows.columns.to_series()).any() or rows.apply(is_formula).any(axis=None):
        # An apostrophe would change the task, so keep the file away from spreadsheets instead.
        warning = f"Rename it to {name} first, and do not open it in a spreadsheet: some inputs "
        return UploadFile(f"{name}.txt", data, f"{form.advice} {warning}would run as formulas.")
    return UploadFile(name, data, form.advice)


def _value(cell: str) -> object:
    return cell if (nested := from_json(cell)) is None else nested


def _pages(rows: pd.DataFrame, to_buy: list[int], slots: tuple[str, ...]) -> pd.DataFrame:
    """Return a row per page of several items. A page's items share the unnumbered inputs."""
    own = [name for name in rows if "#" in str(name)]
    shared = rows.drop(columns=own).reset_index(drop=True)
    groups = shared.groupby(list(shared)).ngroup() if shared.shape[1] else np.zeros(len(rows))
    pages = np.array(
        [
            page
            for _, tasks in pd.Series(to_buy).groupby(groups)
            for page in _deal(tasks, len(slots))
        ]
    )
    items = rows[own].reset_index(drop=True)
    columns = {
        str(name).replace("#", slot, 1): items[name].reindex(pages[:, place], fill_value="").array
        for place, slot in enumerate(slots)
        for name in own
    }
    return shared.iloc[pages[:, 0]].assign(**columns)


def _deal(to_buy: "pd.Series[int]", width: int) -> list[list[int]]:
    """Deal the labels round the pages like cards, so that no page shows a task twice.

    A page costs the same full or not, so spare places go to other tasks. -1 marks an empty one.
    """
    cards, spare = to_buy.index.repeat(to_buy).tolist(), to_buy.index[:width].tolist()
    count = max(-(-len(cards) // width), int(to_buy.max()))
    pages = (list(dict.fromkeys(cards[page::count] + spare)) for page in range(count))
    return [(page + [-1] * width)[:width] for page in pages]
