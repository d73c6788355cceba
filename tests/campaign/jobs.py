"""Small campaigns, and workers for them."""

import numpy as np
import pandas as pd

from crowdlib import Campaign

GOLD = pd.DataFrame(
    {"task": [f"g{n}" for n in range(8)], "label": ["no", "yes"] * 4, "rule": [*"aaaabbbb"]}
)


def small(path=None, **changes):
    options = {"tasks": range(20), "classes": ["no", "yes"], "budget": 10, "cost": 0.1}
    return Campaign.create(path, **options | changes)


def truth(task):
    return ["no", "yes"][int(str(task).lstrip("g")) % 2]


def turn(campaign, worker, answer=truth):
    """Fetch a step and, if it can be done, do it."""
    step = campaign.next(worker)
    if step.kind in ("work", "test", "teach"):
        campaign.record(worker, None if step.kind == "teach" else answer(step.task))
    return step


def team(accuracies, seed, tasks=400, budget=120, gold=0, rules=0, joins=(), visitors=0, **options):
    """Run a team that nobody else joins. Return the campaign, and the accuracy of its answers.

    `joins` gives the number of answers after which a worker starts. `visitors` answer once first.
    """
    rng, joins, answers = np.random.default_rng(seed), dict(joins), 0
    truths = rng.integers(2, size=tasks + gold)
    known = pd.DataFrame({"task": range(tasks, tasks + gold), "label": truths[tasks:]})
    known["rule"] = known["task"] % rules if rules else None
    campaign = small(tasks=range(tasks), classes=[0, 1], gold=known, budget=budget, **options)

    def works(worker, accuracy):
        step = turn(campaign, worker, lambda task: truths[task] ^ (rng.random() > accuracy))
        return step.task is not None

    for visitor in range(visitors):
        works(f"visitor {visitor}", accuracies[0])
        campaign.leave(f"visitor {visitor}")
    staff = dict(enumerate(accuracies))
    while present := [worker for worker in staff if joins.get(worker, 0) <= answers]:
        answers += len(present)
        for worker in present:
            if not works(worker, staff[worker]):
                del staff[worker]
    labels = campaign.results().labels
    return campaign, (labels == truths[labels.index]).mean()


def play(campaign, turns, workers="pqr", answer=truth):
    return [turn(campaign, workers[n % len(workers)], answer) for n in range(turns)]
