"""Reporting on a live project, and reopening its tasks for the next round."""

import json
import time
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from crowdlib import _checks
from crowdlib._types import PathName
from crowdlib.report.label_studio.server import LiveProject, Task, connect
from crowdlib.report.summary import counted
from crowdlib.report.writing import Report, write_report


@dataclass(frozen=True, eq=False, repr=False)
class Round:
    """The result of `label_studio_round`.

    Attributes
    ----------
    report : The report on the project as it was fetched.
    reopen : task, its new overlap, and the labels that this adds; the most valuable first.
    waiting : The labels that the team owes on tasks that were open already.
    summary : What was done or would be, in a sentence.
    """

    report: Report
    reopen: pd.DataFrame
    waiting: int
    summary: str

    def __repr__(self) -> str:
        return f"<Round: {self.summary}>"


def label_studio_round(
    project: int,
    output: PathName | None = "report",
    *,
    url: str | None = None,
    apply: bool = False,
    repeat: float | None = None,
    **options: Any,
) -> Round:
    """Fetch a Label Studio project, write its report, and return the next round.

    The token comes from the variable LABEL_STUDIO_API_KEY. All state is on the server, so a second
    run changes nothing more, and completes a run that was interrupted.

    Parameters
    ----------
    project : The project's number, as in its address.
    output : The report's folder.
    url : The server's address. By default, the variable LABEL_STUDIO_URL.
    apply : Reopen the tasks. Without it the server is only read.
    repeat : Look for new annotations every so many seconds, until nothing is left to label.
    **options : For `write_report`. `workers` are email addresses, by default of those who have
        annotated. `size` is the most labels open at once. `budget` is for the whole project, the
        annotations that it has included.

    Examples
    --------
    >>> import crowdlib as cl
    >>> cl.label_studio_round(3, size=200, apply=True)  # doctest: +SKIP
    <Round: Reopened 164 tasks for 200 more labels.>
    """
    if repeat is not None and (_checks.number("repeat", repeat, 0, above=True) and not apply):
        raise ValueError("repeat needs apply: without it no new round would start")
    if options.get("task") or options.get("worker"):
        raise ValueError("Leave out task and worker: the server knows its tasks and annotators")
    with connect(_checks.count("project", project), url) as server:
        while True:
            seen = server.activity()
            current = _round(server, output, apply, **options)
            if repeat is None or not (current.waiting or len(current.reopen)):
                return current
            print(current.summary, flush=True)
            while server.activity() == seen:
                time.sleep(repeat)


def _round(
    server: LiveProject,
    output: PathName | None,
    apply: bool,
    size: int | None = None,
    workers: Collection[str] | None = None,
    budget: float | None = None,
    prices: Mapping[str, float] | float | None = None,
    **options: Any,
) -> Round:
    tasks = {task["id"]: task for task in server.tasks()}
    work = Counter(
        annotation["completed_by"]
        for task in tasks.values()
        for annotation in task["annotations"]
        if not (annotation["was_cancelled"] or annotation["ground_truth"])
    )
    if not any(task["annotations"] for task in tasks.values()):
        raise ValueError("The project has no annotations yet. Have the team label some tasks.")
    rates = prices if isinstance(prices, Mapping) else {}
    team = workers or sorted(rates or work.keys() & server.emails.values())
    if not team:
        raise ValueError("Nobody has annotated here yet. Name the team with workers=.")
    if strangers := sorted(set(team) - set(server.emails.values())):
        raise ValueError(f"No account on the server has the email address {strangers[0]!r}")
    highest = max(rates.values(), default=1 if prices is None else prices)
    affordable = None if budget is None else _affordable(budget, rates, highest, work)
    size = min((limit for limit in (size, affordable) if limit is not None), default=None)
    with TemporaryDirectory() as folder:
        export = Path(folder, f"project-{server.number}.json")
        export.write_text(json.dumps(list(tasks.values())))
        report = write_report(export, output, size=size, workers=team, **options)

    owed = {number: _owed(server, task, team) for number, task in tasks.items()}
    batch = report.next_batch if report.worth_buying else report.next_batch[:0]
    wanted = batch.groupby("task", sort=False)["to_buy"].sum().rename(int)
    waiting = sum(owed.values())
    added = (wanted - [owed[task] for task in wanted.index]).clip(lower=0)
    if size is not None:  # The labels that are still owed use up the limit first.
        added = added.clip(upper=size - waiting - (added.cumsum() - added))
    rows = [(t, server.taken(tasks[t]) + owed[t] + n, n) for t, n in added[added > 0].items()]
    reopen = pd.DataFrame(rows, columns=["task", "overlap", "to_buy"], dtype=int)
    if apply:
        if server.takes_order:
            server.order(wanted.index.tolist())
        for task, overlap, _ in reopen.to_numpy().tolist():
            server.reopen(task, overlap)
    return Round(report, reopen, waiting, _summary(reopen, waiting, apply, affordable == 0))


def _affordable(
    budget: float, prices: Mapping[str, float], highest: Any, work: Counter[str]
) -> int:
    """Return the labels left to buy. Anyone may take an open task, so at the highest price."""
    highest = _checks.number("prices", highest, 0, above=True)
    spent = sum(prices.get(worker, highest) * labels for worker, labels in work.items())
    return max(int(round((_checks.number("budget", budget, 0) - spent) / highest, 9)), 0)


def _owed(server: LiveProject, task: Task, team: Collection[str]) -> int:
    """Return the labels that a task is open for, and that the team can still give."""
    free = set(team) - {annotation["completed_by"] for annotation in task["annotations"]}
    return 0 if task["is_labeled"] else max(min(task["overlap"] - server.taken(task), len(free)), 0)


def _summary(reopen: pd.DataFrame, waiting: int, applied: bool, spent: bool) -> str:
    owed = f" The team still owes {counted(waiting, 'label')} on open tasks." if waiting else ""
    what = f"{counted(len(reopen), 'task')} for {counted(reopen['to_buy'].sum(), 'more label')}"
    if len(reopen):
        return f"Reopened {what}.{owed}" if applied else f"With apply, this reopens {what}.{owed}"
    if spent:
        return f"The budget, which counts every annotation in the project, is spent.{owed}"
    return f"Nothing more to reopen.{owed}"
