"""Small campaigns, and workers for them."""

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


def play(campaign, turns, workers="pqr", answer=truth):
    return [turn(campaign, workers[n % len(workers)], answer) for n in range(turns)]
