"""A ledger as the tables that the rest of the library reads, in the caller's own values."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Floats, Ints
from crowdlib.campaign.estimates import Picture
from crowdlib.campaign.fitting import fit_campaign
from crowdlib.campaign.ledger import CORRECT, KIND, LABEL, RULE, TASK, WORKER, Ledger
from crowdlib.campaign.store import Event
from crowdlib.labels.aggregation import summarise
from crowdlib.labels.coding import Coded
from crowdlib.labels.result import Aggregation
from crowdlib.labels.votes import Votes
from crowdlib.tables.ids import Names
from crowdlib.teaching.actions import NONE, WORK
from crowdlib.teaching.fitting.log import ACTIONS

_SWEEPS = 200
_NO_RULE = "(no rule)"


def labels(ledger: Ledger) -> pd.DataFrame:
    """Return the paid answers to real tasks, oldest first: task, worker, label."""
    rows = ledger.history
    rows = rows[rows[:, KIND] == WORK]
    return pd.DataFrame(
        {
            "task": _index(ledger.tasks)[rows[:, TASK]],
            "worker": _index(list(ledger.workers))[rows[:, WORKER]],
            "label": _index(ledger.setup.classes)[rows[:, LABEL]],
        }
    )


def log(ledger: Ledger) -> pd.DataFrame:
    """Return what each worker did, oldest first: worker, action, rule, correct."""
    rows = ledger.history
    rules = _rule_names(ledger)
    return pd.DataFrame(
        {
            "worker": _index(list(ledger.workers))[rows[:, WORKER]],
            "action": np.array(ACTIONS)[rows[:, KIND]],
            "rule": pd.Series(np.array([*rules, None], object)[rows[:, RULE]], dtype=object),
            "correct": pd.arrays.BooleanArray(rows[:, CORRECT] == 1, rows[:, CORRECT] == NONE),
        }
    )


def results(ledger: Ledger) -> Aggregation:
    """Return the answers for the tasks that have a label or are gold themselves."""
    fit, setup = fit_campaign(ledger, _SWEEPS), ledger.setup
    votes, probabilities = fit.votes, fit.crowd.probabilities
    gold = np.zeros(probabilities.shape, bool)
    for row in ledger.known:
        gold[row, ledger.answers[ledger.tasks[row]]] = True
    tasks = _sorted(np.union1d(votes.task, np.array(ledger.known, int)), ledger.tasks)
    workers = _sorted(np.unique(votes.worker), list(ledger.workers))
    all_tasks, classes = _index(ledger.tasks, "task"), _index(setup.classes, "label")
    names = all_tasks[tasks], _index(list(ledger.workers), "worker")[workers], classes
    task, worker = _ranks(tasks, votes.n_tasks), _ranks(workers, votes.n_workers)
    result = _summary(
        (task[votes.task], worker[votes.worker], votes.label),
        names,
        gold[tasks],
        fit.expected,
    )
    return replace(result, unlabelled=all_tasks.delete(tasks))


def workers(picture: Picture) -> pd.DataFrame:
    """Return a row per worker; see docs/campaign.md."""
    ledger, rows = picture.ledger, []
    history, size = ledger.history, len(ledger.roster)
    done = np.bincount(history[:, WORKER] * 5 + history[:, KIND], minlength=5 * size)
    for worker, counts in zip(ledger.roster, done.reshape(size, 5)[:, :3].tolist(), strict=True):
        status = "rejected" if worker.rejection else "left" if worker.left else "working"
        pay = float(sum(price * n for price, n in zip(ledger.prices, counts, strict=True)))
        belief = picture.belief(worker)
        knows = (belief[:, -1] @ belief[:, :-1])[: len(ledger.setup.rules)]
        beliefs = picture.accuracy(worker), belief[-1, -1], *knows
        rows.append((status, *counts, worker.right, pay, *beliefs, worker.rejection))
    columns = ["status", "labels", "tests", "lessons", "right", "pay", "accuracy", "spammer"]
    columns += [f"knows {rule}" for rule in _rule_names(ledger)]
    return pd.DataFrame(rows, _index(list(ledger.workers), "worker"), [*columns, "reason"])


def events(ledger: Ledger, stored: list[Event]) -> pd.DataFrame:
    """Return a row for each event that concerns a worker; see docs/campaign.md."""
    setup, rows = ledger.setup, []
    what: tuple[Any, ...]
    for event in stored[: ledger.events]:
        if step := ledger.assignments.get(event.step or event.number):
            task = ledger.tasks[step.task] if step.kind == WORK else setup.gold[step.task][0]
            rule = None if step.kind == WORK else setup.rules[step.rule]
            label = None if event.label is None else setup.classes[event.label]
            what = ledger.roster[step.worker].name, step.number, task, rule, label, None
        elif event.worker is not None:
            what = json.loads(event.worker), *[None] * 4, json.loads(event.data or "null")
        else:
            continue
        rows.append((event.time, event.kind, *what))
    columns = ["time", "event", "worker", "step", "task", "rule", "label", "reason"]
    table = pd.DataFrame(rows, columns=columns, dtype=object)
    return table.assign(time=pd.to_datetime(table["time"].astype(np.int64), unit="ms", utc=True))


def _summary(
    columns: tuple[Ints, Ints, Ints],
    names: tuple[Names, Names, Names],
    gold: Bools,
    expected: Floats,
) -> Aggregation:
    """Return `summarise` of these votes. It needs a task and a worker, so stand-ins are cut off."""
    tasks, workers, classes = names
    if not len(tasks):
        gold = np.zeros((1, len(classes)), bool)
    padded = [index if len(index) else pd.Index([""], name=index.name) for index in names]
    votes = Votes(*columns, *map(len, padded))
    votes = votes.take(order := np.lexsort((votes.worker, votes.task)))
    dropped = pd.DataFrame(columns=["task", "worker", "label", "reason"])
    audit = np.zeros_like(gold), np.zeros(len(gold))
    result = summarise(
        Coded(votes, padded[0], padded[1], classes, gold, dropped, *audit), expected=expected[order]
    )
    by_task = ("labels", "probabilities", "confidence", "tied", "counts", "is_gold", "is_audit")
    real = {name: getattr(result, name).iloc[: len(tasks)] for name in by_task}
    return replace(result, workers=result.workers.iloc[: len(workers)], **real)


def _rule_names(ledger: Ledger) -> list[Any]:
    return [_NO_RULE if rule is None else rule for rule in ledger.setup.rules]


def _index(ids: Sequence[Any], name: str | None = None) -> Names:
    """Return ids as an index that changes neither their types nor their values."""
    mixed = len(set(map(type, ids))) > 1
    index: Names = pd.Index(ids, dtype=object if mixed else None, name=name)
    return index


def _sorted(codes: Ints, ids: Sequence[Any]) -> Ints:
    """Return the codes in the order of their ids: numbers, and then text."""
    return np.array(sorted(codes.tolist(), key=lambda n: (isinstance(ids[n], str), ids[n])), int)


def _ranks(codes: Ints, size: int) -> Ints:
    ranks = np.zeros(size, np.int64)
    ranks[codes] = np.arange(len(codes))
    return ranks
