"""Pooling all that was read into `Labels`. Files in a list and `earlier=` both end here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crowdlib._types import Ints
from crowdlib.labels.coding import COLUMNS
from crowdlib.labels.export import Labels
from crowdlib.labels.reading import accounts, identity, spelling
from crowdlib.labels.reading.columns import filled, first_rows, groups, pick
from crowdlib.labels.reading.description import PREDICTION, Platform
from crowdlib.labels.reading.files import distinct, stack
from crowdlib.tables.cells import trimmed


@dataclass(frozen=True)
class Batch:
    """The answers in files of one format, before any are compared with others.

    `rows` has the fields of `Answers` as columns. `originals` holds raw inputs, indexed by the
    row at which a file first shows a task.
    """

    platform: Platform
    question: str
    kind: str | None
    rows: pd.DataFrame
    originals: pd.DataFrame
    doubtful: Collection[str]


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
            spellings = spelling.spellings(rows, pick(rows["task"], first), notes)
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
            question=" and ".join(dict.fromkeys(part.question for part in parts)),
            kind=next((part.kind for part in parts if part.kind), None),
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


def first_showings(rows: pd.DataFrame) -> Ints:
    """Return the row at which each file first shows each of our tasks."""
    several = rows["file"].iloc[0] != rows["file"].iloc[-1]
    ours = ~rows["reason"].isin(accounts.NOT_OURS).to_numpy()
    task = rows["task"] if ours.all() else rows["task"].where(ours, "")
    first = first_rows(groups(task, *([rows["file"]] if several else [])))
    return first[filled(task)[first]]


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
