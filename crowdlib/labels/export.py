"""What reading an export gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


def _empty(*columns: str) -> Any:
    return field(default_factory=lambda: pd.DataFrame(columns=list(columns), dtype=str))


def _by_task() -> pd.DataFrame:
    return pd.DataFrame(index=pd.Index([], dtype=str, name="task"))


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """The labels in an export, with its gold and an account of what was left out.

    Attributes
    ----------
    table : task, worker, label, as text: a row per vote, and one vote per worker and task.
    gold : task, label. A task that accepts several answers has a row for each.
    dropped : file, line, task, worker, label, reason: a row per answer left out.
    inputs : What each task showed, as text, indexed by task. Tasks with no label are here too.
    log : worker, action, rule, correct, for `fit_teaching`. None unless the export records tests.
    platform, question : The format that was recognised, and what the labels answer.
    notes : What the reader decided or noticed on the way, in sentences.
    kind : "class", "rating" or "multiple" (tick boxes) where the export says so, and else None.
    models : task, worker, label: the export's predictions that no annotator saw, by model.
    originals : The inputs that may go to another worker, as the raw cells of `tables.cells`.
    aliases : For "task" and "label": the ids and spellings that were replaced, and by what.
    batches : The rows as they were read, with which `earlier=` pools the next export.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> cl.Labels(pd.DataFrame({"task": ["1", "1"], "worker": ["p", "q"], "label": ["a", "b"]}))
    <Labels: 2 labels on 1 tasks by 2 workers, 0 gold tasks, 0 dropped>
    """

    table: pd.DataFrame
    gold: pd.DataFrame = _empty("task", "label")  # noqa: RUF009
    dropped: pd.DataFrame = _empty("file", "line", "task", "worker", "label", "reason")  # noqa: RUF009
    inputs: pd.DataFrame = field(default_factory=_by_task)
    log: pd.DataFrame | None = None
    platform: str = "plain table"
    question: str = "label"
    notes: tuple[str, ...] = ()
    kind: str | None = None
    models: pd.DataFrame = _empty("task", "worker", "label")  # noqa: RUF009
    originals: pd.DataFrame | None = None
    aliases: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    batches: Any = None

    def __repr__(self) -> str:
        return (
            f"<Labels: {len(self.table):,} labels on {self.table['task'].nunique():,} tasks by "
            f"{self.table['worker'].nunique():,} workers, {self.gold['task'].nunique():,} gold "
            f"tasks, {len(self.dropped):,} dropped>"
        )
