"""Handing out assignments and taking them back. Each function runs inside `Journal.change`."""

import json
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from crowdlib.campaign import policy
from crowdlib.campaign.journal import Journal, now
from crowdlib.campaign.records import Assignment, Records, WorkerRecord, money
from crowdlib.campaign.setup import Id, check_size, class_index, spellings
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


def accept(journal: Journal, name: Id, answer: Any, number: int | None) -> bool:
    """Store an answer to this assignment, or to the worker's latest. Say whether it is paid."""
    records = journal.records
    step, classes = _assignment(records, name, number), records.setup.classes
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


def skip(journal: Journal, name: Id, number: int | None) -> None:
    """Take back this assignment, or the worker's latest, unanswered and unpaid."""
    step = _assignment(journal.records, name, number)
    if step.outcome is None:
        journal.store.upgrade()
        journal.write("skip", step=step.number)
    elif not step.skipped:
        raise ValueError(f"Worker {name!r} has already answered. Call next for a new step.")


def reinstate(journal: Journal, name: Id) -> None:
    """Undo the worker's rejection, if there is one."""
    if (worker := journal.records.find(name)) is None:
        raise ValueError(f"Worker {name!r} has never been in this campaign")
    if worker.rejection is not None:
        journal.store.upgrade()
        journal.write("reinstate", worker.name)


def leave(journal: Journal, name: Id) -> None:
    """Free the worker's assignment, and note that they left."""
    worker = journal.records.find(name)
    if worker is None or worker.left or worker.rejection is not None:
        return
    if worker.last and worker.last.number in journal.records.open:
        journal.write("release", step=worker.last.number)
    journal.write("leave", worker.name)


def add_tasks(journal: Journal, ids: list[Id]) -> None:
    """Add the tasks that are new. One that is gold too takes the gold's spelling of its id."""
    old, gold = spellings(journal.records.tasks), spellings(journal.records.answers)
    if new := [gold.get(text, task) for text, task in spellings(ids).items() if text not in old]:
        check_size(len(journal.records.tasks) + len(new), len(journal.records.setup.classes))
        journal.write("tasks", data=json.dumps(new))


def set_budget(journal: Journal, total: float) -> None:
    """Change the budget, unless that would overspend it."""
    records = journal.records
    if money(total) < (used := records.spent + records.reserved):
        raise ValueError(f"The budget cannot be {total}: {used} is spent or set aside")
    if money(total) != records.budget:
        journal.write("budget", data=json.dumps(total))


def _overdue(records: Records) -> list[Assignment]:
    if records.setup.expires is None:
        return []
    cutoff = now() - 1000 * records.setup.expires
    return list(takewhile(lambda step: step.time < cutoff, records.open.values()))


def _assignment(records: Records, name: Id, number: int | None) -> Assignment:
    worker = records.find(name)
    if worker is None or worker.last is None:
        raise ValueError(f"Worker {name!r} has no step to answer: call next first")
    step = worker.last if number is None else records.assignments.get(number)
    if step is None or step.worker != worker.index:
        raise ValueError(f"Step {number} was not given to worker {name!r}")
    return step


def _step(records: Records, number: int, kind: str, task: int) -> Step:
    if kind == "work":
        return Step(kind, records.tasks[task], id=number)
    setup, (name, rule, accepted) = records.setup, records.setup.gold[task]
    answer = setup.classes[accepted[0]] if kind == "teach" else None
    return Step(kind, name, setup.rules[rule], answer, id=number)
