"""What reading an export gives."""

from dataclasses import dataclass, field

import pandas as pd


def _empty(*columns: str) -> pd.DataFrame:
    return pd.DataFrame(columns=list(columns), dtype=str)


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """The labels in an export, with its gold and an account of what was left out.

    Attributes
    ----------
    table
        task, worker, label, as text: a row per vote, and one vote per worker and task.
    gold
        task, label. A task that accepts several answers has a row for each.
    dropped
        file, line, task, worker, label, reason: a row per answer left out.
    inputs
        The platform's input columns, indexed by task. Tasks with no label yet are here too.
    log
        worker, action, rule, correct, in time order, for `fit_teaching`. None unless the export
        records tests.
    platform, question
        The format that was recognised, and the column or question that the labels answer.
    notes
        What the reader decided or noticed on the way, in sentences.
    slots
        Where a page shows several items, their numbers. Each replaces "#" in an input's name.
    kind
        "class", "rating" or "multiple" (tick boxes) where the export says so, and else None.
    models
        task, worker, label: the export's predictions that no annotator saw, by model.

    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> cl.Labels(pd.DataFrame({"task": ["1", "1"], "worker": ["p", "q"], "label": ["a", "b"]}))
    <Labels: 2 labels on 1 tasks by 2 workers, 0 gold tasks, 0 dropped>
    """

    table: pd.DataFrame
    gold: pd.DataFrame = field(default_factory=lambda: _empty("task", "label"))
    dropped: pd.DataFrame = field(
        default_factory=lambda: _empty("file", "line", "task", "worker", "label", "reason")
    )
    inputs: pd.DataFrame = field(default_factory=lambda: _empty("task").set_index("task"))
    log: pd.DataFrame | None = None
    platform: str = "plain table"
    question: str = "label"
    notes: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()
    kind: str | None = None
    models: pd.DataFrame = field(default_factory=lambda: _empty("task", "worker", "label"))

    def __repr__(self) -> str:
        return (
            f"<Labels: {len(self.table):,} labels on {self.table['task'].nunique():,} tasks by "
            f"{self.table['worker'].nunique():,} workers, {self.gold['task'].nunique():,} gold "
            f"tasks, {len(self.dropped):,} dropped>"
        )
