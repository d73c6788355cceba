"""Every real set of single classes: the public twelve, and any in CROWDLIB_DATA's folder more/."""

import os
from functools import cache
from pathlib import Path

import crowdlib as cl
from crowdlib.experiments.datasets import SETS, read_set


@cache
def real_sets(quizzes=False):
    sets = [cl.load_dataset(name) for name in SETS]
    for folder in sorted(Path(os.environ.get("CROWDLIB_DATA", "none"), "more").glob("*/")):
        if quizzes or not folder.name.startswith("quiz"):
            table, truth = (read_set(folder / f"{name}.csv") for name in ("label", "truth"))
            sets.append(cl.Dataset(folder.name, table, truth, ""))
    return sets


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)
