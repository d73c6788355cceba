"""Handing out assignments and taking them back. Each function runs inside `Journal.changing`."""

import json
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from crowdlib import _checks
from crowdlib.campaign import policy
from crowdlib.campaign.journal import Journal, now
from crowdlib.campaign.records import Assignment, Records, WorkerRecord
from crowdlib.campaign.settings import Id, class_index
from crowdlib.teaching.actions import KINDS, NONE, TEACH


@dataclass(frozen=True)
class Step:
    """What a worker should do now. For a question, show the task's content and none of these.

    Attributes
    ----------
    kind : "work" or "test": ask `task`. "teach": show the lesson of `rule`, with `task` and its
        right `answer` as the example. "reject": stop employing this worker. "wait": ask again
        soon. "done": nothing is left for this worker, unless tasks or money are added.
    task, rule, answer : In the caller's own values, or None.
    reason : Why the kind is "reject", "wait" or "done".
    id : The assignment's number, for `Campaign.record`.

    Examples
    --------
    >>> import crowdlib as cl
    >>> cl.Campaign.create(None, tasks=["a"], classes=[0, 1], budget=1, cost=0.1).next("ann")
    Step(kind='work', task='a', rule=None, answer=None, reason=None, id=4)
    """

    kind: str
    task: Any = None
    rule: Any = None
    answer: Any = None
    reason: str | None = None
    id: int | None = None


def offer(journal: Journal, name: Id) -> Step | None:
    """Return the worker's step, or None after freeing expired assignments, which comes first."""
    records = journal.records
    if overdue := _overdue(records):
        for step in overdue:
            journal.write("release", step=step.number)
        return None
    worker = records.find(name) or WorkerRecord(name, len(records.roster), records.spells)
    if worker.rejection is not None:
        return Step("reject", reason=worker.rejection)
    if (last := worker.last) and last.outcome is None and not worker.left:
        if last.number in records.open:
            return _step(records, last.number, KINDS[last.kind], last.task)
        if records.free >= records.prices[last.kind]:
            # Given another step instead, a late answer to this one would be taken for its answer.
            journal.write("renew", step=last.number)
            return _step(records, last.number, KINDS[last.kind], last.task)
    kind, task, rule, reason = policy.choose(journal.estimates, worker)
    if task is not None:
        return _step(records, journal.write(kind, worker.name, task=task, rule=rule), kind, task)
    if kind == "reject":
        journal.write(kind, worker.name, data=json.dumps(reason))
    return Step(kind, reason=reason)


def accept(journal: Journal, name: Id, answer: Any, step: Assignment) -> bool:
    """Store an answer, and say whether it is paid."""
    records, classes = journal.records, journal.records.settings.classes
    if step.skipped:
        raise ValueError(f"Worker {name!r} has skipped this step. Call next for a new one.")
    if step.kind == TEACH and answer is not None:
        raise ValueError(f"Worker {name!r} has a lesson, so record None and not {answer!r}")
    label = NONE if step.kind == TEACH else class_index("answer", answer, classes)
    if step.outcome is not None:
        if label != step.label:
            raise ValueError(
                f"Worker {name!r} has already answered {classes[step.label]!r}, which stands. "
                "Call next for a new step."
            )
        return step.outcome
    paid = step.number in records.open or records.free >= records.prices[step.kind]
    journal.write(
        "answer" if paid else "unpaid", step=step.number, label=None if label < 0 else label
    )
    if journal.refit_due:
        journal.write("refit")
    return paid


def _overdue(records: Records) -> list[Assignment]:
    if records.settings.expires is None:
        return []
    cutoff = now() - 1000 * records.settings.expires
    return list(takewhile(lambda step: step.time < cutoff, records.open.values()))


def find(records: Records, name: Id, step: "Step | int | None") -> Assignment:
    """Return the assignment of this step or id, or else the worker's latest."""
    worker, number = records.find(name), step.id if isinstance(step, Step) else step
    if worker is None or worker.last is None:
        raise ValueError(f"Worker {name!r} has no step to answer: call next first")
    if step is None:
        return worker.last
    found = records.assignments.get(_checks.count("The id of the step", number))
    if found is None or found.worker != worker.index:
        raise ValueError(f"Step {number} was not given to worker {name!r}")
    return found


def _step(records: Records, number: int, kind: str, task: int) -> Step:
    if kind == "work":
        return Step(kind, records.tasks[task], id=number)
    settings, (name, rule, accepted) = records.settings, records.settings.gold[task]
    answer = settings.classes[accepted[0]] if kind == "teach" else None
    return Step(kind, name, settings.rules[rule], answer, id=number)
