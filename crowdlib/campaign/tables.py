"""The records as the tables that the rest of the library reads, in the caller's own values."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Floats, Ints, PathName
from crowdlib.campaign.estimates import Estimates
from crowdlib.campaign.fitting import fit_gold
from crowdlib.campaign.records import CORRECT, KIND, LABEL, RULE, TASK, WORKER, Records
from crowdlib.campaign.settings import Id, class_index
from crowdlib.campaign.store import Event, Store
from crowdlib.labels.aggregation import summarise
from crowdlib.labels.coding.coded import Coded
from crowdlib.labels.export import Labels
from crowdlib.labels.result import Aggregation
from crowdlib.labels.votes import Votes
from crowdlib.tables.ids import Names, as_text, as_texts, factorize, listing
from crowdlib.tables.known import Known, known_table
from crowdlib.teaching.actions import ACTIONS, NONE, WORK

_NO_RULE = "(no rule)"


def labels(records: Records) -> pd.DataFrame:
    """Return the paid answers to real tasks, oldest first: task, worker, label."""
    rows = records.history
    rows = rows[rows[:, KIND] == WORK]
    return pd.DataFrame(
        {
            "task": _index(records.tasks)[rows[:, TASK]],
            "worker": _index(list(records.workers))[rows[:, WORKER]],
            "label": _index(records.settings.classes)[rows[:, LABEL]],
        }
    )


def log(records: Records) -> pd.DataFrame:
    """Return what each worker did, oldest first: worker, action, rule, correct."""
    rows = records.history
    rules = _rule_names(records)
    return pd.DataFrame(
        {
            "worker": _index(list(records.workers))[rows[:, WORKER]],
            "action": np.array(ACTIONS)[rows[:, KIND]],
            "rule": pd.Series(np.array([*rules, None], object)[rows[:, RULE]], dtype=object),
            "correct": pd.arrays.BooleanArray(rows[:, CORRECT] == 1, rows[:, CORRECT] == NONE),
        }
    )


def read_campaign(
    path: PathName, gold: "Known | None" = None, audit: "Known | None" = None
) -> tuple[Labels, Aggregation]:
    """Return a campaign's file as an export, and its results, with every id and class as text.

    The file is only read. `gold` adds to the campaign's own. The results weigh each label by the
    worker's tests and lessons, which `aggregate` would not find in the export.
    """
    with closing(Store.open(path)) as store:
        stored = store.after(0)
    records = Records.start(store, stored)
    for event in stored:
        records.apply(event)
    records.tasks, workers, classes = (
        list[Id](as_texts(_distinct(list(ids))))
        for ids in (records.tasks, records.workers, records.settings.classes)
    )
    settings = records.settings = replace(records.settings, classes=classes)
    records.workers = dict(zip(workers, records.roster, strict=True))
    result = results(records, gold, audit)
    export = Labels(
        labels(records),
        result.coded.gold_table(),
        inputs=pd.DataFrame(index=_index(records.tasks, "task")),
        log=log(records) if settings.gold else None,
        platform="campaign",
        kind="class",
    )
    return export, result


def results(
    records: Records, gold: "Known | None" = None, audit: "Known | None" = None
) -> Aggregation:
    """Return the answers for the tasks that have a label or are gold themselves."""
    fit, all_tasks = fit_gold(records), _index(records.tasks, "task")
    known, _ = _answers(records, known_table(gold, extra=()), "gold")
    for row, accepted in records.known.items():
        known[row, accepted] |= not known[row].any()
    audited, weight = _answers(records, known_table(audit, "audit"), "audit")
    tasks, task = _sorted(fit.votes.task, records.tasks, list(records.known))
    workers, worker = _sorted(fit.votes.worker, list(records.workers), [])
    # A model needs a task and a worker, so an empty campaign has stand-ins, cut off at the end.
    names = all_tasks[tasks], _index(list(records.workers), "worker")[workers]
    task_names, worker_names = (_index(_distinct(list(n)) or [""], n.name) for n in names)
    rows, order = tasks if len(tasks) else [0], np.lexsort((worker, task))
    classes = _index(records.settings.classes, "label")
    votes = Votes(task, worker, fit.votes.label, len(task_names), len(worker_names), len(classes))
    dropped = pd.DataFrame(columns=["task", "worker", "label", "reason"])
    answers = known[rows], dropped, audited[rows], weight[rows]
    coded = Coded(votes.take(order), task_names, worker_names, classes, *answers)
    result = summarise(coded, expected=fit.expected[order] if records.settings.gold else None)
    by_task = ("labels", "probabilities", "confidence", "tied", "counts", "is_gold", "is_audit")
    axes = dict.fromkeys(by_task, names[0]) | {"workers": names[1]}
    real = {key: getattr(result, key).iloc[: len(ids)].set_axis(ids) for key, ids in axes.items()}
    return replace(result, unlabelled=all_tasks.delete(tasks), **real)


def workers(estimates: Estimates) -> pd.DataFrame:
    """Return a row per worker; see docs/campaign.md."""
    records, rows = estimates.records, []
    history, size = records.history, len(records.roster)
    done = np.bincount(history[:, WORKER] * 5 + history[:, KIND], minlength=5 * size)
    for worker, counts in zip(records.roster, done.reshape(size, 5)[:, :3].tolist(), strict=True):
        status = "rejected" if worker.rejection else "left" if worker.left else "working"
        pay = float(sum(price * n for price, n in zip(records.prices, counts, strict=True)))
        belief = estimates.belief(worker)
        knows = (belief[:, -1] @ belief[:, :-1])[: len(records.settings.rules)]
        knows = knows if estimates.plan else knows + np.nan  # Steady workers have no rules.
        beliefs = estimates.accuracy(worker), belief[-1, -1], *knows
        rows.append((status, *counts, worker.right, pay, *beliefs, worker.rejection))
    columns = ["status", "labels", "tests", "lessons", "right", "pay", "accuracy", "spammer"]
    columns += [f"knows {rule}" for rule in _rule_names(records)]
    return pd.DataFrame(rows, _index(list(records.workers), "worker"), [*columns, "reason"])


def events(records: Records, stored: list[Event]) -> pd.DataFrame:
    """Return a row for each event that concerns a worker; see docs/campaign.md."""
    settings, rows = records.settings, []
    what: tuple[Any, ...]
    for event in stored[: records.events]:
        if step := records.assignments.get(event.step or event.number):
            task = records.tasks[step.task] if step.kind == WORK else settings.gold[step.task][0]
            rule = None if step.kind == WORK else settings.rules[step.rule]
            label = None if event.label is None else settings.classes[event.label]
            what = records.roster[step.worker].name, step.number, task, rule, label, None
        elif event.worker is not None:
            what = json.loads(event.worker), *[None] * 4, json.loads(event.data or "null")
        else:
            continue
        rows.append((event.time, event.kind, *what))
    columns = ["time", "event", "worker", "step", "task", "rule", "label", "reason"]
    table = pd.DataFrame(rows, columns=columns, dtype=object)
    return table.assign(time=pd.to_datetime(table["time"].astype(np.int64), unit="ms", utc=True))


def _answers(records: Records, table: pd.DataFrame, name: str) -> tuple[Bools, Floats]:
    """Return known answers as task by class, and their weights. Empty rows are passed over."""
    classes, size = records.settings.classes, max(len(records.tasks), 1)
    accepted, weight = np.zeros((size, len(classes)), bool), np.zeros(size)
    if len(table := table[factorize(table["label"])[1] >= 0]):
        place: dict[Id, int] = {as_text(task): row for row, task in enumerate(records.tasks)}
        place |= {task: row for row, task in enumerate(records.tasks)}  # Format 1 has 7 and "7".
        rows = np.array([place.get(task, place.get(as_text(task), -1)) for task in table["task"]])
        if (rows < 0).any():
            raise ValueError(f"{name} has unknown tasks: {listing(table['task'][rows < 0])}")
        accepted[rows, [class_index(f"{name} answer", x, classes) for x in table["label"]]] = True
        weight[rows] = table.get("weight", 1)
    return accepted, weight


def _rule_names(records: Records) -> list[Any]:
    return [_NO_RULE if rule is None else rule for rule in records.settings.rules]


def _index(ids: Sequence[Any], name: Any = None) -> Names:
    """Return ids as an index that changes neither their types nor their values."""
    mixed = len(set(map(type, ids))) > 1
    index: Names = pd.Index(ids, dtype=object if mixed else None, name=name)
    return index


def _distinct(ids: list[Id]) -> list[Id]:
    """Return ids that differ as text. Format 1 may hold 7 and "7", and the second is quoted."""
    twins = zip(ids, as_texts(ids).duplicated(keep=False), strict=True)
    return [json.dumps(each) if twin else each for each, twin in twins]


def _sorted(codes: Ints, ids: Sequence[Any], more: list[int]) -> tuple[Ints, Ints]:
    """Return the distinct `codes` and `more` in the order of their ids, and each code's place."""
    used = np.union1d(codes, np.array(more, int)).tolist()
    order = np.array(sorted(used, key=lambda n: (isinstance(ids[n], str), ids[n])), int)
    places = np.zeros(len(ids), np.int64)
    places[order] = np.arange(len(order))
    return order, places[codes]
