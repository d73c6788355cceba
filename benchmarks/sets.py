"""Every real set of single classes: the public twelve, and any in CROWDLIB_DATA's folder more/."""

import os
from functools import cache
from pathlib import Path

import pandas as pd

import crowdlib as cl
from crowdlib.experiments.sources import SOURCES


@cache
def real_sets(quizzes=False):
    sets = [cl.load_dataset(name) for name in SOURCES]
    for folder in sorted(Path(os.environ.get("CROWDLIB_DATA", "none"), "more").glob("*/")):
        if quizzes or not folder.name.startswith("quiz"):
            table, truth = (
                pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False).rename(
                    columns={"item": "task", "truth": "label"}
                )
                for name in ("label", "truth")
            )
            sets.append(cl.Dataset(folder.name, table, truth, ""))
    return sets


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)
