"""What to ask of a worker now: the plan's advice, within what money and gold allow."""

from typing import NamedTuple
from zlib import crc32

import numpy as np

from crowdlib._types import Floats
from crowdlib.campaign.dismissal import DISMISS, judge, staff_size
from crowdlib.campaign.estimates import CLOSED, Estimates
from crowdlib.campaign.records import WorkerRecord
from crowdlib.teaching.actions import NONE, TEACH, TEST, WORK

_WORTH_TEACHING = 5  # The questions that a worker must have ahead of them for a test to pay.
_PACE = 0.95  # The share of the money for teaching that is held back for unlabelled tasks.
_SPARE_LABEL = 0.2  # What a check wastes of its pay if money is ample, since it is a label too.
# Finding out whether lessons work must cost much less than it could save. These are the most
# retests for each lesson so far, and for each question that the budget buys beyond two a task.
_RETESTS = 1 / 3, 1 / 20
_IGNORANT = 0.25  # A retest says most about lessons if the worker knows the rule less often.


class Decision(NamedTuple):
    """An event's kind, task and rule, or else "wait" or "done". Three kinds have a `reason`."""

    kind: str
    task: int | None = None
    rule: int | None = None
    reason: str | None = None


def choose(estimates: Estimates, worker: WorkerRecord) -> Decision:
    """Return the next step for a worker who has no open assignment."""
    records, last = estimates.records, worker.last
    if records.budget - records.spent < records.prices[WORK]:
        return Decision("done", reason="The budget is spent.")
    if records.free < records.prices[WORK]:
        return Decision("wait", reason="The rest of the budget is set aside for open assignments.")
    task = _best_task(estimates.worth, worker)
    if task is None:
        return Decision("done", reason="No open task is left that this worker has not seen.")
    belief = estimates.belief(worker)
    kind, rule = _advice(estimates, worker, belief)
    if kind == TEACH and last and records.settings.teaches(rule) and _spare(estimates, TEACH) >= 0:
        return Decision("teach", last.task, rule)
    gold = _unseen_gold(estimates, worker, rule) if kind == TEST else None
    gold_left = len(worker.seen_gold) < len(records.answers)
    teachable = gold is not None or (kind == WORK and gold_left)
    saving = judge(estimates.market, records, worker, belief, teachable)
    if saving == DISMISS:
        return Decision("reject", reason=_reason(estimates, worker))
    if gold is not None and _can_test(estimates):
        return Decision("test", gold, rule)
    if saving > (_SPARE_LABEL if estimates.ample else 1) and _can_test(estimates):
        task = _best_task(np.where(estimates.worth == CLOSED, CLOSED, estimates.confidence), worker)
    return Decision("work", task)


def _advice(estimates: Estimates, worker: WorkerRecord, belief: Floats) -> tuple[int, int]:
    """Return the plan's action, unless too little gold has been asked to trust the model."""
    records, last = estimates.records, worker.last
    tested = last.rule if last and last.kind == TEST and last.outcome else NONE
    if tested != NONE and belief[0, tested] < _IGNORANT and _can_retest(estimates, worker, tested):
        return TEST, tested
    kind, rule = estimates.plan.advice(belief, tested)[:2] if estimates.plan else (WORK, NONE)
    if kind == TEACH or records.paid[TEST] >= estimates.tests_wanted:
        return kind, rule
    missed = last and tested != NONE and not records.is_right(last)
    if missed and records.settings.teaches(tested):
        return TEACH, tested
    turn = (worker.index + worker.tests // 2) % len(records.settings.rules)
    return TEST, rule if kind == TEST else turn


def _best_task(worth: Floats, worker: WorkerRecord) -> int | None:
    """Return the task worth most that the worker has not seen."""
    seen = np.frombuffer(worker.seen, np.int64)
    if (task := int(worth.argmax())) in seen:
        worth = worth.copy()
        worth[seen] = CLOSED
        task = int(worth.argmax())
    return None if worth[task] == CLOSED else task


def _unseen_gold(estimates: Estimates, worker: WorkerRecord, rule: int) -> int | None:
    """Return a gold question of this rule. Each worker starts at another place in the list."""
    settings, rows = estimates.records.settings, estimates.records.gold_by_rule[rule]
    start = crc32(f"{settings.seed} {worker.index} {worker.tests}".encode())
    turns = (rows[(start + turn) % len(rows)] for turn in range(len(rows)))
    return next((row for row in turns if settings.gold[row][0] not in worker.seen_gold), None)


def _spare(estimates: Estimates, kind: int) -> float:
    """Return the money left after this step and a first label for every task."""
    records = estimates.records
    return float(records.free - records.prices[kind] - estimates.untouched * records.prices[WORK])


def _can_test(estimates: Estimates) -> bool:
    """Say whether a test leaves the tasks with no label their share of the money for teaching."""
    records, settings = estimates.records, estimates.records.settings
    ahead = float(records.free) / settings.cost / staff_size(estimates.market, records)
    if ahead < _WORTH_TEACHING:
        return False
    extra = float(records.budget) / len(records.tasks) - settings.cost
    share = _PACE * min(max(extra, 0), settings.cost)
    return _spare(estimates, TEST) >= settings.teach_cost + share * estimates.untouched


def _can_retest(estimates: Estimates, worker: WorkerRecord, rule: int) -> bool:
    """Say whether a retest is wanted, and leaves half of the worker's gold to teach them with."""
    records = estimates.records
    extra = float(records.budget) / records.settings.cost - 2 * len(records.tasks)
    most = min(_RETESTS[0] * records.paid[TEACH], _RETESTS[1] * extra)
    if not estimates.market.fit.wants_retests or records.retests + 1 > most:
        return False
    unseen = _unseen_gold(estimates, worker, rule) is not None
    return unseen and 2 * worker.tests < len(records.answers) and _can_test(estimates)


def _reason(estimates: Estimates, worker: WorkerRecord) -> str:
    record = f"{worker.right} of {worker.tests} gold questions right. " if worker.tests else ""
    return (
        f"{record}Counting agreement with other workers, their estimated accuracy is "
        f"{estimates.accuracy(worker):.0%}, against {estimates.market.typical:.0%} for the "
        "campaign. Their pay is expected to buy better labels from others."
    )
