"""A question's votes and known answers as arrays, with the names behind their numbers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.coding.kind import KindChoice
from crowdlib.labels.coding.predictions import ByTask
from crowdlib.labels.export import Labels
from crowdlib.labels.tally import gold_tasks
from crowdlib.labels.votes import COLUMNS, Votes
from crowdlib.tables.ids import Names


@dataclass(frozen=True, eq=False, repr=False)
class Coded:
    """Votes, and the names behind their codes.

    Attributes
    ----------
    votes : One per task and worker, sorted by both.
    tasks, workers, classes : The caller's value for each code.
    gold, audit : Task by class: which answers are accepted. A row of False means none is known.
    audit_weight : By task: its weight in the audit, or 0 if it was not audited.
    dropped : task, worker, label, reason; a row for each label or known answer not used.
    export : What `read_labels` gave, if the labels came from it, pooled over the batches.
    models, content : As `read_models` and `read_content` give them. Their tasks are in `tasks`.
    choice : The kind of question, and why.
    columns : The options of ticked boxes, or even levels of a long scale; else None. For those two
        `classes` holds every distinct label, and `gold` and `audit` have a single column.
    given : The gold and the audit as the caller worded them: task (coded), label.
    """

    votes: Votes
    tasks: Names
    workers: Names
    classes: Names
    gold: Bools
    dropped: pd.DataFrame
    audit: Bools
    audit_weight: Floats
    export: Labels | None = None
    models: dict[Any, ByTask] = field(default_factory=dict)
    content: "ByTask | None" = None
    choice: KindChoice = field(default=KindChoice("class"))
    columns: "Names | None" = None
    given: tuple[pd.DataFrame, ...] = ()

    @property
    def kind(self) -> str:
        """ "class", "rating" or "multiple"."""
        return self.choice.kind

    @property
    def wide(self) -> bool:
        """Whether the labels are ticks or a long scale, of which there may be any number."""
        return self.columns is not None

    @cached_property
    def is_gold(self) -> Bools:
        """Whether each task has gold."""
        return np.bincount(gold_tasks(self.gold), minlength=len(self.tasks)) > 0

    @cached_property
    def is_audit(self) -> Bools:
        """Whether each task was audited."""
        return np.bincount(gold_tasks(self.audit), minlength=len(self.tasks)) > 0

    @property
    def is_known(self) -> Bools:
        """Whether each task has a known answer of either kind."""
        return self.is_gold | self.is_audit

    def table(self) -> pd.DataFrame:
        """Return the votes as task, worker, label."""
        codes = self.votes.task, self.votes.worker, self.votes.label
        columns = zip(COLUMNS, (self.tasks, self.workers, self.classes), codes, strict=True)
        return pd.DataFrame({column: names[code] for column, names, code in columns})

    def gold_table(self) -> pd.DataFrame:
        """Return the gold as task, label."""
        return self._known(self.gold, 0)[0]

    def audit_table(self) -> pd.DataFrame:
        """Return the audit as task, label, weight."""
        table, task = self._known(self.audit, 1)
        return table.assign(weight=self.audit_weight[task])

    def _known(self, accepted: Bools, number: int) -> tuple[pd.DataFrame, Ints]:
        task, code = np.nonzero(accepted)
        label: Any = self.classes[code]
        if self.kind != "class":
            task, label = self.given[number]["task"].to_numpy(int), self.given[number]["label"]
        return pd.DataFrame({"task": self.tasks[task], "label": pd.Index(label)}), task
