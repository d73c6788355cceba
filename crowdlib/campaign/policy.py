"""What to ask of a worker now: the planner's advice, within what money, gold and staff allow."""

from typing import NamedTuple
from zlib import crc32

import numpy as np

from crowdlib.campaign.estimates import CLOSED, Picture
from crowdlib.campaign.ledger import Worker
from crowdlib.teaching.actions import NONE, REJECT, TEACH, TEST, WORK

_WORTH_TEACHING = 5  # The questions that a worker must have ahead of them for a test to pay.
_WORTH_REPLACING = 25  # The same, for a newcomer to repay the dismissal of an honest worker.
_MOST_REJECTED = 0.75  # Of all the workers who have come.
_DOUBT = 0.3  # How much likelier than a newcomer a worker may be to be a spammer.
_PACE = 0.95  # The share of the money for teaching that is held back for unlabelled tasks.


class Choice(NamedTuple):
    """An event's kind, task and rule, or else "wait" or "done". Three kinds have a `reason`."""

    kind: str
    task: int | None = None
    rule: int | None = None
    reason: str | None = None


def choose(picture: Picture, worker: Worker) -> Choice:
    """Return the next step for a worker who has no open assignment."""
    ledger, last = picture.ledger, worker.last
    if ledger.free < ledger.prices[WORK]:
        return _no_money(picture)
    task = _best_task(picture, worker)
    if task is None:
        return Choice("done", reason="No open task is left that this worker has not seen.")
    tested = last.rule if last and last.kind == TEST and last.outcome else NONE
    kind, rule = _advice(picture, worker, tested)
    if kind == TEACH and last and ledger.setup.teaches(rule) and _spare(picture, TEACH) >= 0:
        return Choice("teach", last.task, rule)
    gold = _unseen_gold(picture, worker, rule) if kind == TEST and ledger.setup.rules else None
    stuck = kind == TEST and gold is None and _earns(picture, worker) < 0
    suspect = picture.belief(worker)[-1, -1] > picture.model.rates.share[-1] + _DOUBT
    poor = (kind == REJECT or stuck) and _money_lasts(picture, _WORTH_REPLACING)
    spotless = worker.right == worker.tests > 0  # Presumed forgetting is no ground for dismissal.
    if ((poor and not spotless) or suspect) and _replaceable(picture, worker):
        return Choice("reject", reason=_reason(picture, worker, suspect, stuck))
    if gold is not None and _can_test(picture):
        return Choice("test", gold, rule)
    return Choice("work", task)


def _advice(picture: Picture, worker: Worker, tested: int) -> tuple[int, int]:
    """Return the planner's action, unless too little gold has been asked to trust the model."""
    ledger = picture.ledger
    kind, rule, _ = picture.program.advice(picture.belief(worker), tested)
    if kind == TEACH or ledger.paid[TEST] >= picture.tests_wanted:
        return kind, rule
    missed = tested != NONE and worker.last and not ledger.is_right(worker.last)
    if missed and ledger.setup.teaches(tested):
        return TEACH, tested
    turn = (worker.index + worker.tests // 2) % len(ledger.setup.rules)
    return TEST, rule if kind == TEST else turn


def _no_money(picture: Picture) -> Choice:
    """Return the answer to a worker who cannot be paid."""
    ledger = picture.ledger
    if ledger.budget - ledger.spent >= ledger.prices[WORK]:
        return Choice("wait", reason="The rest of the budget is set aside for open assignments.")
    return Choice("done", reason="The budget is spent.")


def _best_task(picture: Picture, worker: Worker) -> int | None:
    """Return the task worth most that the worker has not seen."""
    worth, seen = picture.worth, np.frombuffer(worker.seen, np.int64)
    if (task := int(worth.argmax())) in seen:
        worth = worth.copy()
        worth[seen] = CLOSED
        task = int(worth.argmax())
    return None if worth[task] == CLOSED else task


def _unseen_gold(picture: Picture, worker: Worker, rule: int) -> int | None:
    """Return a gold question of this rule. Each worker starts at another place in the list."""
    setup, rows = picture.ledger.setup, picture.ledger.gold_by_rule[rule]
    start = crc32(f"{setup.seed} {worker.index} {worker.tests}".encode())
    turns = (rows[(start + turn) % len(rows)] for turn in range(len(rows)))
    return next((row for row in turns if setup.gold[row][0] not in worker.seen_gold), None)


def _spare(picture: Picture, kind: int) -> float:
    """Return the money left after this step and a first label for every task."""
    ledger = picture.ledger
    return float(ledger.free - ledger.prices[kind] - int(picture.untouched) * ledger.prices[WORK])


def _money_lasts(picture: Picture, questions: int) -> bool:
    """Say whether everyone present can be paid for this many more questions."""
    ledger = picture.ledger
    return ledger.free >= questions * len(ledger.present) * ledger.prices[WORK]


def _can_test(picture: Picture) -> bool:
    """Say whether a test leaves the tasks with no label their share of the money for teaching."""
    ledger, setup = picture.ledger, picture.ledger.setup
    if not _money_lasts(picture, _WORTH_TEACHING):
        return False
    extra = float(ledger.budget) / len(ledger.tasks) - setup.cost
    share = _PACE * min(max(extra, 0), setup.cost)
    return _spare(picture, TEST) >= setup.teach_cost + share * picture.untouched


def _earns(picture: Picture, worker: Worker) -> float:
    model = picture.model
    return float(model.utility * model.gain(picture.accuracy(worker)) - model.cost)


def _replaceable(picture: Picture, worker: Worker) -> bool:
    """Say whether a newcomer would be better, and whether one can be counted on."""
    ledger = picture.ledger
    staffed = len(ledger.present - {worker.index}) >= ledger.most_present // 2
    if not staffed or ledger.rejected + 1 > _MOST_REJECTED * len(ledger.roster):
        return False
    worth_hiring = picture.program.advice(picture.belief(None), NONE)[0] != REJECT
    return worth_hiring and picture.accuracy(worker) < picture.accuracy(None)


def _reason(picture: Picture, worker: Worker, suspect: bool, stuck: bool) -> str:
    record = f"{worker.right} of {worker.tests} gold questions right. " if worker.tests else ""
    finding = (
        f"the chance that they are guessing is {picture.belief(worker)[-1, -1]:.0%}"
        if suspect
        else f"their estimated accuracy is {picture.accuracy(worker):.0%}"
    )
    prospect = "No gold is left to teach them with" if stuck else "Teaching would not pay"
    return (
        f"{record}Counting agreement with other workers, {finding}. {prospect}, and a new worker "
        "is expected to do better."
    )
