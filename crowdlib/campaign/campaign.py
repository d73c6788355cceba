"""The calls that a requester's labelling tool makes: who is here, and what did they answer?"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from crowdlib import _checks
from crowdlib._types import PathName, Seed
from crowdlib.campaign import assignments, tables
from crowdlib.campaign.assignments import Step
from crowdlib.campaign.journal import Journal, now
from crowdlib.campaign.records import money
from crowdlib.campaign.settings import (
    MAX_CLASSES,
    Id,
    Settings,
    check_size,
    code_gold,
    needs,
    plain_id,
    plain_ids,
)
from crowdlib.campaign.store import Event, Store
from crowdlib.labels.result import Aggregation
from crowdlib.tables.ids import by_text
from crowdlib.tables.known import Known


class Campaign:
    """A live labelling job that teaches, tests, allocates and aggregates. See docs/campaign.md.

    Each task has one right class; ratings and tick boxes are not supported. Make a campaign with
    `create` or `open`. Threads may share the object, and processes the file.

    Examples
    --------
    >>> import crowdlib as cl
    >>> campaign = cl.Campaign.create(None, ["a"], classes=["no", "yes"], budget=0.2, cost=0.1)
    >>> for worker in ["ann", "bob", "cy"]:
    ...     if campaign.next(worker).kind == "work":
    ...         paid = campaign.record(worker, "yes")
    >>> campaign.spent, campaign.results().labels.to_dict()
    (0.2, {'a': 'yes'})
    """

    def __init__(self, store: Store) -> None:
        self._journal = Journal(store)

    @classmethod
    def create(
        cls,
        path: PathName | None,
        tasks: Iterable[Any],
        classes: Iterable[Any],
        gold: "Known | None" = None,
        *,
        budget: float,
        cost: float,
        teach_cost: float | None = None,
        hire_cost: float | None = None,
        rng: Seed = 0,
        p_need: float | Mapping[Any, float] | None = None,
        lessons: bool = True,
        confidence: float = 0.9999,
        max_labels: int | None = None,
        expires: float | None = 3600,
    ) -> "Campaign":
        """Start a campaign in a new file. An existing one is never overwritten.

        Parameters
        ----------
        path : The file. None keeps the campaign in memory, for a simulation.
        tasks, classes : Ids and possible answers: text or numbers. 7 and "7" are the same.
        gold : Questions with known answers: a table of task, label and, for lessons, rule.
        budget, cost, teach_cost : All the money, and the pay for a question and for a lesson.
            By default a lesson costs as much as a question.
        hire_cost : What it costs you to replace a worker; by default the pay for 20 questions.
            A dismissal must save more. It is not taken from the budget.
        rng : Orders the tasks and the gold.
        p_need : The chance that a task needs a rule, or a dict by rule. By default, the share of
            the gold that has the rule.
        lessons : False if the tool cannot show lessons.
        confidence, max_labels : A task gets no more labels once it is this sure, or has this many.
        expires : Seconds after which an assignment's task and money are free again; None for never.
        """
        ids, names = plain_ids("task", tasks), plain_ids("class", classes)
        _checks.count("The number of different classes", len(names), 2, MAX_CLASSES)
        check_size(len(ids), len(names))
        rules, coded = code_gold(gold, ids, names)
        settings = Settings(
            classes=names,
            rules=rules,
            gold=coded,
            p_need=needs(p_need, rules, coded),
            cost=_checks.number("cost", cost, 0, above=True),
            teach_cost=_checks.number("teach_cost", cost if teach_cost is None else teach_cost, 0),
            lessons=bool(lessons),
            confidence=_checks.confidence(confidence),
            max_labels=None if max_labels is None else _checks.count("max_labels", max_labels),
            expires=None if expires is None else _checks.number("expires", expires, 0, above=True),
            seed=int(_checks.generator(rng).integers(2**53)),
            hire_cost=None if hire_cost is None else _checks.number("hire_cost", hire_cost, 0),
        )
        facts = {
            "setup": vars(settings),
            "tasks": ids,
            "budget": _checks.number("budget", budget, 0),
        }
        events = [
            Event(number, now(), kind, data=json.dumps(data))
            for number, (kind, data) in enumerate(facts.items(), 1)
        ]
        with Store.creating(path, events) as store:
            return cls(store)

    @classmethod
    def open(cls, path: PathName) -> "Campaign":
        """Carry on with the campaign in this file. Keep the object: opening reads every event."""
        return cls(Store.open(path))

    def next(self, worker: Id) -> Step:
        """Return what this worker should do. It stays the same until they answer or leave."""
        while True:
            with self._journal.changing():
                if step := assignments.offer(self._journal, plain_id("worker", worker)):
                    return step

    def record(self, worker: Id, answer: Any = None, *, step: Step | int | None = None) -> bool:
        """Store the answer to the worker's latest step, or None after a lesson.

        Give the `step`, or its id, if an answer can arrive after the worker's next step was
        fetched. Repeating a call changes nothing. The result is False only for an answer that came
        so late that its money had been spent: it is kept, but neither paid for nor used.
        """
        with self._journal.changing() as records:
            held = assignments.find(records, plain_id("worker", worker), step)
            return assignments.accept(self._journal, worker, answer, held)

    def skip(self, worker: Id, *, step: Step | int | None = None) -> None:
        """Note that the worker cannot answer their step. It is unpaid, and goes to someone else."""
        with self._journal.changing() as records:
            held = assignments.find(records, plain_id("worker", worker), step)
            if held.outcome is None:
                self._journal.store.upgrade()
                self._journal.write("skip", step=held.number)
            elif not held.skipped:
                raise ValueError(f"Worker {worker!r} has already answered. Call next first.")

    def reinstate(self, worker: Id) -> None:
        """Undo a rejection. From here on the worker is judged as a newcomer would be."""
        with self._journal.changing() as records:
            if (found := records.find(plain_id("worker", worker))) is None:
                raise ValueError(f"Worker {worker!r} has never been in this campaign")
            if found.rejection is not None:
                self._journal.store.upgrade()
                self._journal.write("reinstate", found.name)

    def leave(self, worker: Id) -> None:
        """Note that the worker has gone, and free their assignment. They may come back."""
        with self._journal.changing() as records:
            found = records.find(plain_id("worker", worker))
            if found and not found.left and found.rejection is None:
                if found.last and found.last.number in records.open:
                    self._journal.write("release", step=found.last.number)
                self._journal.write("leave", found.name)

    def add_tasks(self, tasks: Iterable[Any]) -> None:
        """Add the tasks that are new. Each call refits, so add many at once."""
        given = by_text(plain_ids("task", tasks))
        with self._journal.changing() as records:
            old, gold = by_text(records.tasks), by_text(records.answers)
            if new := [gold.get(text, task) for text, task in given.items() if text not in old]:
                check_size(len(records.tasks) + len(new), len(records.settings.classes))
                self._journal.write("tasks", data=json.dumps(new))

    def set_budget(self, total: float) -> None:
        """Add money, or take some back, by naming the new total. So a repeat adds nothing."""
        total = _checks.number("The budget", total, 0)
        with self._journal.changing() as records:
            if money(total) < (used := records.spent + records.reserved):
                raise ValueError(f"The budget cannot be {total}: {used} is spent or set aside")
            if money(total) != records.budget:
                self._journal.write("budget", data=json.dumps(total))

    @property
    def budget(self) -> float:
        """All the money, spent or not."""
        with self._journal.reading() as records:
            return float(records.budget)

    @property
    def spent(self) -> float:
        """The pay for the answers and lessons recorded so far."""
        with self._journal.reading() as records:
            return float(records.spent)

    @property
    def reserved(self) -> float:
        """The money set aside for open assignments. With `spent`, it never exceeds `budget`."""
        with self._journal.reading() as records:
            return float(records.reserved)

    def results(self, *, audit: "Known | None" = None) -> Aggregation:
        """Return the answers so far, as `aggregate` does. `unlabelled` lists the other tasks.

        `audit` is the known answers of a random sample of the tasks; see `audit_sample`.
        """
        with self._journal.reading() as records:
            return tables.results(records, audit=audit)

    def labels(self) -> pd.DataFrame:
        """Return the answers to real tasks as `aggregate` reads them: task, worker, label."""
        with self._journal.reading() as records:
            return tables.labels(records)

    def log(self) -> pd.DataFrame:
        """Return the history as `fit_teaching` reads it: worker, action, rule, correct."""
        with self._journal.reading() as records:
            return tables.log(records)

    def workers(self) -> pd.DataFrame:
        """Return a row per worker: their status, record and pay, and what is believed of them."""
        with self._journal.reading():
            return tables.workers(self._journal.estimates)

    def events(self) -> pd.DataFrame:
        """Return a row for every assignment, answer, skip, expiry, departure and rejection."""
        with self._journal.reading() as records:
            return tables.events(records, self._journal.store.after(0))

    def close(self) -> None:
        """Let go of the file. Nothing is lost without this."""
        with self._journal.lock:
            self._journal.store.close()

    def __enter__(self) -> "Campaign":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        records = self._journal.records
        return (
            f"Campaign({len(records.tasks):,} tasks, {len(records.roster):,} workers, "
            f"{float(records.spent):,g} of {float(records.budget):,g} spent)"
        )
