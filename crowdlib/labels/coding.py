"""From tables in the caller's own values to `Votes`, accounting for every row left out.

Ids and classes are numbered in sorted order and the votes are sorted, so that the order of the
rows matters only where a worker answered a task twice.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.export import Labels
from crowdlib.labels.kinds.choosing import GRADES, KindChoice, choose, is_short, nearest, numbers
from crowdlib.labels.predictions import (
    ByTask,
    Models,
    all_classes,
    all_tasks,
    check_ids,
    read_content,
    read_models,
)
from crowdlib.labels.tally import MAX_CELLS, gold_tasks
from crowdlib.labels.votes import Votes
from crowdlib.tables.ids import Names, as_text, as_texts, factorize, listing, positions
from crowdlib.tables.known import Known, known_table
from crowdlib.tables.ticks import NOTHING, split

COLUMNS = ["task", "worker", "label"]
REPEAT = "repeat by the same worker"
LOST_LABELS = ["no worker", "empty label"]  # These may leave a named task with no label.
OTHER = "(other)"  # Stands for the classes not seen, when only one was.
MAX_CLASSES = 2_000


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


def code_labels(
    labels: Labels | pd.DataFrame | None,
    gold: "Known | None" = None,
    *,
    audit: "Known | None" = None,
    models: "Models | None" = None,
    content: "ByTask | None" = None,
    classes: Iterable[Any] | None = None,
    earlier: Any = None,
    kind: str | None = "class",
) -> Coded:
    """Return the arguments of `aggregate` as arrays, pooled with those of `earlier` results.

    A `kind` of None is that of the export or of the last batch, or else what the labels show.
    """
    results = [] if earlier is None else earlier if isinstance(earlier, list | tuple) else [earlier]
    before: list[Any] = [getattr(result, "coded", None) for result in results]
    if not all(isinstance(coded, Coded) for coded in before):
        raise TypeError("earlier must be a result of aggregate, or a list of them")
    export = labels if isinstance(labels, Labels) else None
    table = labels.table if isinstance(labels, Labels) else labels
    if table is None or (isinstance(table, pd.DataFrame) and table.empty):
        table = pd.DataFrame(columns=COLUMNS)
    golds = [*(coded.gold_table() for coded in before), export.gold if export else None, gold]
    audits = [*(coded.audit_table() for coded in before), audit]
    tables = [*(coded.table() for coded in before), table]
    export, batches = _pooled([*(coded.export for coded in before), export], tables)
    gold, audit = _renamed(golds, "gold", export), _renamed(audits, "audit", export)
    predicted = read_models(
        [*(coded.models for coded in before), export.models if export else None, models]
    )
    content = read_content([*(coded.content for coded in before), content])
    said = [export.kind if export else None, *(coded.choice.said for coded in before[::-1])]
    hint = next(filter(None, said), None)
    coded = encode(batches, gold, classes, audit, predicted, content, kind, hint)
    if models is not None or content is not None:  # An export's own ids need no check.
        labelled = coded.tasks[np.unique(coded.votes.task)]
        check_ids("models", () if models is None else predicted.values(), labelled)
        check_ids("content", [content], labelled)
    return replace(coded, export=export)


def _pooled(
    exports: list[Labels | None], tables: list[pd.DataFrame]
) -> tuple[Labels | None, list[pd.DataFrame]]:
    """Pool exports that nobody has edited just as `read_labels` pools files."""
    read = [each.batches for each in exports if each and each.batches and each.batches.gave(each)]
    if len(exports) == 1:
        return exports[0], tables
    if len(read) < len(exports):
        return next((replace(each, batches=None) for each in exports[::-1] if each), None), tables
    export = reduce(lambda older, newer: older.followed_by(newer), read).labels()
    return export, [export.table]


def _renamed(tables: Sequence[Any], name: str, export: Labels | None) -> list[pd.DataFrame]:
    """Return known answers under the ids and spellings that reading chose."""
    known = [known_table(each, name, ["weight"] if name == "audit" else []) for each in tables]
    for role, new in export.aliases.items() if export else ():
        if new:
            known = [t.assign(**{role: [new.get(as_text(v), v) for v in t[role]]}) for t in known]
    return known


def encode(
    batches: Sequence[pd.DataFrame],
    gold: "Known | None" = (),
    classes: Iterable[Any] | None = None,
    audit: "Known | None" = (),
    models: dict[Any, ByTask] | None = None,
    content: "ByTask | None" = None,
    kind: str | None = "class",
    said: str | None = None,
) -> Coded:
    """Pool tables of task, worker, label, oldest first. A worker's last answer to a task counts."""
    table = _stack([_columns(batch) for batch in batches])
    names, codes = zip(*(factorize(table[column]) for column in COLUMNS), strict=True)
    reason = np.select([code < 0 for code in codes], [1, 2, 3]).astype(np.int8)
    rows = np.flatnonzero(reason == 0)
    models = models or {}
    if not len(rows) and not models and content is None:
        raise ValueError("There are no labels to aggregate: no row has a task, worker and label")
    reason[rows] = 4
    rows = rows[last_answers(codes[0][rows], codes[1][rows])]
    reason[rows] = 0
    reasons = np.array(["", "no task", *LOST_LABELS, REPEAT])[reason[reason > 0]]
    tasks, task = _used(names[0], codes[0][rows])
    workers, worker = _used(names[1], codes[1][rows])
    labelled, tasks = tasks, all_tasks(tasks, [*models.values(), content])
    task = task if tasks is labelled else positions(labelled, tasks)[task]

    given = gold, classes, audit
    gold, unused_gold = _match(known_table(gold, extra=()), tasks, "gold")
    audit, unused_audit = _match(known_table(audit, "audit"), tasks, "audit")
    voted, label = _used(names[2], codes[2][rows])
    answers, listed = _stack([gold, audit])["label"], _listed(classes)
    choice = choose(task, label, voted, listed, kind, said)
    if choice.kind == "multiple" and (blank := reason == 3).any():  # No box was ticked.
        table = table.assign(label=table["label"].astype(object).mask(blank, NOTHING))
        coded = encode([table], *given, models, content, "multiple")
        return replace(coded, choice=choice)
    if (columns := _columns_of(choice.kind, voted, answers, listed)) is not None:
        _check_size(len(tasks), len(workers), len(columns))
        known, places = voted, np.zeros(len(answers), int)
    else:
        if choice.kind == "rating":
            voted_grades, answers = _grades(voted, answers, listed)
        else:
            voted_grades = voted if listed is not None else all_classes(voted, models, labelled)
        known = _padded(_classes(voted_grades, answers, listed))
        _check_size(len(tasks), len(workers), len(known))
        label, places = positions(voted, known)[label], positions(answers, known)
    votes = Votes(task, worker, label, len(tasks), len(workers), max(len(known), 2))
    accepted = np.zeros((2, len(tasks), len(known) if columns is None else 1), bool)
    accepted[0, gold["task"], places[: len(gold)]] = True
    accepted[1, audit["task"], places[len(gold) :]] = True
    weight = np.zeros(len(tasks))
    weight[audit["task"]] = audit.get("weight", 1)
    dropped = _report([table[reason > 0].assign(reason=reasons), unused_gold, unused_audit])
    coded = Coded(votes, tasks, workers, known, accepted[0], dropped, accepted[1], weight)
    return replace(
        coded, models=models, content=content, choice=choice, columns=columns, given=(gold, audit)
    )


def last_answers(task: Ints, worker: Ints) -> Ints:
    """Return the row of each worker's last answer to each task, sorted by task and worker.

    This is the one rule for repeats. Unlike a count of the worker's answers, it gives the same
    vote however the rows are cut into batches, and however those overlap.
    """
    pair = task.astype(np.int64) * (int(worker.max(initial=0)) + 1) + worker
    bits = len(pair).bit_length()
    if int(pair.max(initial=0)).bit_length() + bits < 64:  # Far faster than an argsort.
        key = np.sort(pair << bits | np.arange(len(pair)))
        pair, rows = key >> bits, key & (1 << bits) - 1
    else:
        pair = pair[rows := np.argsort(pair, kind="stable")]
    return np.asarray(rows[np.diff(pair, append=-1) != 0])


def _columns(table: object) -> pd.DataFrame:
    needs = "labels must be a table with the columns task, worker, label"
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"{needs}, not a {type(table).__name__}. `read_labels` reads a file.")
    if any(list(table.columns).count(column) != 1 for column in COLUMNS):
        raise ValueError(f"{needs}, once each; it has {', '.join(map(str, table.columns))}")
    return table[COLUMNS]


def _stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    tables = [table for table in tables if len(table)] or tables[:1]
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)


def _check_size(n_tasks: int, n_workers: int, n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"There are {n_classes:,} different labels, and the limit is {MAX_CLASSES:,} classes. "
            "Is the label column an id, or free text, which is out of scope?"
        )
    if max(n_tasks, n_workers) * n_classes > MAX_CELLS:
        raise ValueError(
            f"{n_tasks:,} tasks and {n_workers:,} workers in {n_classes:,} classes is too many: "
            f"the limit for either, times the classes, is {MAX_CELLS:,}"
        )


def _used(names: Names, codes: Ints) -> tuple[Names, Ints]:
    used = np.bincount(codes, minlength=len(names)) > 0
    return (names, codes) if used.all() else (names[used], (np.cumsum(used) - 1)[codes])


def _match(table: pd.DataFrame, tasks: Names, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the usable known answers, with their tasks coded, and the rest with a reason."""
    task = positions(table["task"], tasks) if len(table) else np.zeros(0, np.intp)
    empty = factorize(table["label"])[1] < 0
    if (lost := (task < 0) & ~empty).any():
        unknown = listing(table["task"][lost])
        _warn(f"{name.title()} was not used for tasks that have no labels: {unknown}")
    reason = np.where(empty, "empty gold answer", f"{name} for a task with no labels")
    unused = lost | (empty & (name == "gold"))  # An audit's empty row is not filled in yet.
    return table.assign(task=task)[~lost & ~empty], table.assign(reason=reason)[unused]


def _listed(classes: Iterable[Any] | None) -> "Names | None":
    if classes is None:
        return None
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise TypeError(f"classes must be a list, not {classes!r}")
    listed: Names = pd.Index(list(classes), name="label", tupleize_cols=False)
    if len(factorize(listed.to_series())[0]) != len(listed) or not len(listed):
        raise ValueError("classes must name each class once, and none may be empty")
    return listed


def _columns_of(
    kind: str, voted: Names, answers: "pd.Series[Any]", listed: "Names | None"
) -> "Names | None":
    """Return the options of ticked boxes, or the levels of a long scale."""
    if kind == "multiple":
        ticked, known = (
            pd.Series(split("|".join(as_texts(labels).tolist())), name="label")
            for labels in (voted, answers)
        )
        return _classes(factorize(ticked)[0], known, listed)
    if kind == "class" or np.isnan(values := numbers(voted if listed is None else listed)).any():
        return None
    if len(words := answers[np.isnan(numbers(answers))]):
        raise ValueError(f"The labels are ratings, but known answers include {listing(words)}")
    if is_short(values):
        return None
    ends = np.concatenate([values, numbers(voted), numbers(answers)])
    return pd.Index(np.linspace(ends.min(), ends.min() + (np.ptp(ends) or 1), GRADES), name="label")


def _grades(
    voted: Names, answers: "pd.Series[Any]", listed: "Names | None"
) -> tuple[Names, "pd.Series[Any]"]:
    """Return a short scale's grades in order, and round known answers that fall between them."""
    grades = voted[np.argsort(numbers(voted))] if listed is None else listed
    if np.isnan(points := numbers(grades)).any():
        return voted, answers
    values, rounded = numbers(answers), grades[nearest(numbers(answers), points)]
    other = (values % 1 == 0) & ~np.isin(values, points) & (listed is None)
    return grades if listed is None else voted, answers.astype(object).where(other, rounded)


def _classes(voted: Names, answers: "pd.Series[Any]", listed: "Names | None") -> Names:
    given = factorize(answers)[0]
    if listed is None:
        known, unvoted = voted, given[positions(given, voted) < 0]
        if len(unvoted) and not len(voted):
            known = unvoted
        elif len(unvoted):
            _check_spelling(unvoted, voted, len(given))
            _warn(f"Known answers name classes that no worker chose: {listing(unvoted)}")
            known = factorize(pd.Series([*voted, *unvoted], name="label"))[0]
    else:
        known = listed
        for what, values in ("labels", voted), ("known answers", given):
            if len(unknown := values[positions(values, known) < 0]):
                raise ValueError(f"These {what} are not among the classes: {listing(unknown)}")
    if not len(known):
        raise ValueError("There are no labels, predictions or known answers to learn from")
    return known


def _padded(known: Names) -> Names:
    if len(known) > 1:
        return known
    return pd.Index([*known, OTHER if known[0] != OTHER else f"({OTHER})"], name="label")


def _check_spelling(unvoted: Names, voted: Names, n_answers: int) -> None:
    """Refuse known answers in other words than the labels: they would prove every worker wrong."""
    theirs, ours = (as_texts(names).str.strip().str.lower() for names in (unvoted, voted))
    if len(unvoted) == n_answers > 1 or theirs.isin(ours).any():
        raise ValueError(
            f"The known answers have {listing(unvoted)}, but the labels are {listing(voted)}. "
            "Spell them alike, or list them all in `classes` if they really differ."
        )


def _report(parts: list[pd.DataFrame]) -> pd.DataFrame:
    columns = [*COLUMNS, "reason"]
    table = _stack([part.astype(object) for part in parts]).reindex(columns=columns)
    return table.sort_values(columns, key=lambda column: column.astype(str), ignore_index=True)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=6)
