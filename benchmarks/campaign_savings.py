"""Measure a campaign against usual practice in simulated worlds, with more runs than its figure.

The arguments are the number of runs, and then the names of the worlds if not all are wanted.
"""

import sys
from dataclasses import replace

import pandas as pd

import crowdlib as cl
from crowdlib.experiments.campaign_savings import savings, simulate_campaign
from crowdlib.experiments.simulated_campaign import Scenario
from crowdlib.plotting import print_table

SEED = 2016  # No setting of the campaign was chosen on these draws.
PAPER, SPAM = Scenario(), Scenario(cl.TeachingModel(classes=[cl.WorkerClass.spammers(0.2)]))
WORLDS = {
    "paper": PAPER,
    "spammers": SPAM,
    "paper, independent errors": replace(PAPER, fixed_needs=False),
    "spammers, independent errors": replace(SPAM, fixed_needs=False),
}
STEADY = [
    cl.WorkerClass(f"{right:.0%}", 0.2, p_guess=right, p_slip=1 - right)
    for right in (0.5, 0.6, 0.85, 0.95)
]
MIXED = Scenario(cl.TeachingModel(p_know=0, p_learn=0, p_guess=0.75, classes=STEADY))
BROKEN = {
    "teaching is useless": Scenario(cl.TeachingModel(p_learn=0)),
    "nobody forgets": Scenario(cl.TeachingModel(p_lose=0)),
    "a fifth of tasks are hard": Scenario(hard=0.2),
    "four classes": Scenario(cl.TeachingModel(p_guess=0.25), classes=4),
    "fixed accuracies": MIXED,
    "everyone 70% right": Scenario(cl.TeachingModel(p_guess=0.7, p_slip=0.3)),
}


def means(table):
    groups = table.groupby("size")
    return groups[["money", "accuracy"]].mean().assign(se=groups.accuracy.sem()).reset_index()


def chosen(worlds, names):
    return [(name, world) for name, world in worlds.items() if name in names or not names]


def ratios(runs, names):
    for name, world in chosen(WORLDS, names):
        ours = simulate_campaign(world, "campaign", [0.14, 0.18, 0.24, 0.36], runs, SEED)
        for method, overlaps in {"usual practice": [3, 5, 9], "usual, strict": [5]}.items():
            usual = simulate_campaign(world, method, overlaps, runs, SEED)
            yield savings(usual, ours).assign(world=name, method=method)


def same_money(runs, names):
    for name, world in chosen(BROKEN, names):
        usual = means(simulate_campaign(world, "usual practice", [1, 3], runs, SEED))
        ours = means(simulate_campaign(world, "campaign", usual.money, runs, SEED))
        yield usual.assign(campaign=ours.accuracy, its_se=ours.se, world=name)


if __name__ == "__main__":
    for part in ratios, same_money:
        if tables := list(part(int(sys.argv[1]) if sys.argv[1:] else 12, sys.argv[2:])):
            print_table(pd.concat(tables))
