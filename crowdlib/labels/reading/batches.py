"""Pooling all that was read into `Labels`. Files in a list and `earlier=` both end here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Ints
from crowdlib.labels.export import Labels
from crowdlib.labels.reading import accounts, checks, identity
from crowdlib.labels.reading.columns import constant, filled, first_rows, groups, pick
from crowdlib.labels.reading.description import (
    PREDICTION,
    REJECTED,
    TAINTED,
    Answers,
    Export,
    Platform,
    Question,
    Request,
)
from crowdlib.labels.reading.files import File, distinct, stack
from crowdlib.labels.reading.inputs import sort_inputs
from crowdlib.labels.reading.nested import flattened
from crowdlib.labels.votes import COLUMNS
from crowdlib.tables.cells import trimmed


@dataclass(frozen=True)
class Batch:
    """The answers in files of one format, before any are compared with others.

    `rows` has the fields of `Answers` as columns. `originals` holds raw inputs, indexed by the
    row at which a file first shows a task. The `doubtful` among them stay out of an upload.
    """

    platform: Platform
    question: Question
    rows: pd.DataFrame
    originals: pd.DataFrame
    doubtful: Collection[str]


def read_batch(
    files: Sequence[File], places: list[int], request: Request, notes: list[str]
) -> Batch:
    """Return the answers in those of the files that are of one format."""
    platform, tables = files[places[0]].platform, [files[place].raw for place in places]
    raw, file = stack(tables), np.repeat(places, [len(table) for table in tables])
    line, cells = np.concatenate([table.index for table in tables]), trimmed(raw)
    if (units := checks.units_rows(cells, file)).any():
        notes.append(f"Line {line[units][0]} holds units or notes, and was passed over.")
        cells, raw = (each[~units].reset_index(drop=True) for each in (cells, raw))
        file, line = file[~units], line[~units]
    if request.missing is None:
        request = replace(request, missing=tables[0].attrs.get("missing"))
    if request.missing:
        cells = cells.mask(cells == request.missing, "")
    export = Export(cells, raw, file, [each.name for each in files], request, notes)
    export = export if platform.header else flattened(export)
    answers, doubtful = sort_inputs(export, platform.answers(export))
    answers = checks.without_na(export, answers, plain=not platform.header)
    checks.check_labels(export, answers)

    row = np.arange(len(cells)) if answers.row is None else answers.row
    rows = _rows(answers, file[row], line[row], request.rejected)
    renumbers = platform.renumbers and not request.task
    rows = rows.assign(renumbers=renumbers, installs=platform.installs, reshows=platform.reshows)
    ours = rows["task"].mask(rows["reason"].isin(accounts.NOT_OURS), "")
    first = first_rows(groups(ours, *([rows["file"]] if places[1:] else [])))
    first = first[filled(ours)[first]]
    shown = {
        n: pick(c, first if len(c) == len(row) else row[first]).array
        for n, c in answers.inputs.items()
    }
    return Batch(platform, answers.question, rows, pd.DataFrame(shown, first), doubtful)


def _rows(answers: Answers, file: Ints, line: Ints, rejected: bool) -> pd.DataFrame:
    size, label = len(file), answers.question.label
    left_out = {accounts.TOTALS: accounts.totals(answers.task, label, file, line)}
    left_out |= answers.left_out
    reason, no, blank = np.zeros(size, np.intp), np.zeros(size, bool), constant("", size)
    for code, (name, applies) in enumerate(left_out.items(), 1):
        if not (rejected and name in (REJECTED, TAINTED)):
            reason[applies & (reason == 0)] = code
    fields: dict[str, Any] = dict.fromkeys(["gold", "record", "time", "uploaded"], blank)
    fields |= dict.fromkeys(["prompted", "test", "correct", "lesson"], no)
    fields |= {name: given for name in fields if (given := getattr(answers, name)) is not None}
    fields |= {"task": answers.task, "worker": identity.hide_addresses(answers.worker)}
    fields |= {"label": label, "file": file, "line": line, "reason": pick(["", *left_out], reason)}
    fields["refused"] = left_out.get(REJECTED, no) | left_out.get(TAINTED, no)
    fields["rule"] = blank if answers.test is None else constant(answers.question.name, size)
    return pd.DataFrame(fields, copy=False)


@dataclass(frozen=True)
class Batches:
    """Batches, oldest first, with the names of their files and the table that they gave."""

    parts: Sequence[Batch]
    names: Sequence[str]
    notes: Sequence[str]
    exact: bool
    table: pd.DataFrame | None = None

    def gave(self, labels: Labels) -> bool:
        """Return whether `labels` still holds the votes that these batches gave."""
        return self.table is not None and labels.table.equals(self.table)

    def followed_by(self, later: "Batches") -> "Batches":
        """Return these batches and later ones, as if all their files had been given at once."""
        moved = [
            replace(part, rows=part.rows.assign(file=part.rows["file"] + len(self.names)))
            for part in later.parts
        ]
        names, notes = distinct([*self.names, *later.names]), [*self.notes, *later.notes]
        return Batches([*self.parts, *moved], names, notes, self.exact or later.exact)

    def labels(self) -> Labels:
        """Return one vote for each worker and task, and an account of every other row."""
        parts, notes = self.parts, list(self.notes)
        rows, originals, first = self._stacked()
        identity.match_workers(rows, self.names, notes)
        aliases = {"task": identity.original_ids(rows, originals, first, notes)}
        identity.rename(rows, aliases)
        if not self.exact:
            spellings = identity.spellings(rows, pick(rows["task"], first), notes)
            identity.rename(rows, spellings)
            aliases = {"task": aliases["task"] | spellings["task"], "label": spellings["label"]}
        rows["reason"] = accounts.reasons(rows)
        left = filled(rows["reason"])
        table = rows.loc[~left, COLUMNS].reset_index(drop=True)
        dropped = rows.loc[left, ["file", "line", *COLUMNS, "reason"]].reset_index(drop=True)
        originals.index = pd.Index(pick(rows["task"], first), name="task")
        if not originals.index.is_unique:
            originals = originals[~originals.index.duplicated()]
        doubtful = {name for part in parts for name in part.doubtful}
        doubtful -= {name for part in parts for name in part.originals if name not in part.doubtful}
        return Labels(
            table,
            accounts.gold(rows),
            dropped.assign(file=pick(self.names, dropped["file"].to_numpy())),
            trimmed(originals, trim=False),
            accounts.teaching_log(rows, notes),
            platform=" and ".join(dict.fromkeys(part.platform.name for part in parts)),
            question=" and ".join(dict.fromkeys(part.question.name for part in parts)),
            kind=next((part.question.kind for part in parts if part.question.kind), None),
            models=_models(rows, notes),
            notes=tuple(dict.fromkeys(notes)),
            originals=originals.drop(columns=[name for name in originals if name in doubtful]),
            aliases=aliases,
            batches=replace(self, table=table.copy(deep=False)),
        )

    def _stacked(self) -> tuple[pd.DataFrame, pd.DataFrame, Ints]:
        """Return all rows and all inputs in the order of the files, and the row behind each."""
        tables = [part.rows for part in self.parts]
        rows = pd.concat(tables, ignore_index=True)
        starts = np.cumsum([0, *map(len, tables)])
        first = np.concatenate([p.originals.index + starts[i] for i, p in enumerate(self.parts)])
        originals = stack([part.originals for part in self.parts])
        if not rows["file"].is_monotonic_increasing:
            order = np.argsort(rows["file"].to_numpy(), kind="stable")
            rows, first = rows.iloc[order].reset_index(drop=True), np.argsort(order)[first]
            originals, first = originals.iloc[np.argsort(first)], np.sort(first)
        return rows, originals.reset_index(drop=True), first


def _models(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return the predictions for tasks on which no worker was shown one."""
    predictions = rows.loc[rows["reason"] == PREDICTION, COLUMNS]
    predictions = predictions[filled(predictions["label"])]
    if len(prompted := rows["task"][rows["prompted"]].unique()):
        notes.append(
            f"On {len(prompted):,} tasks, annotators saw a prediction and may have copied it. "
            "Those predictions are not used."
        )
    usable = predictions[~predictions["task"].isin(prompted)]
    return usable.drop_duplicates(["task", "worker"], keep="last", ignore_index=True)
