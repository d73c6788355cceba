"""Public sets that both people and language models labelled, and buying people's labels on them.

Calderon, Reichart and Dror (2025) collected the sets, and credit each. They have no truth, so
answers are judged by their agreement with people whose labels were held out.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from crowdlib import _checks
from crowdlib._types import PathName, Seed
from crowdlib.allocation.batch import next_batch
from crowdlib.experiments.datasets import data_folder, fetch, read_set
from crowdlib.labels.aggregation import aggregate
from crowdlib.labels.result import Aggregation

SETS = ("framing", "wax", "cebab_stars")
_REPOSITORY = "nitaytech/AltTest", "18428b1f4f34ac61c4978bc180263b90111e7337"


def load_judges(
    name: str, folder: PathName | None = None, *, download: bool = True
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the people's labels and the models', each as task, worker, label.

    `folder`, by default the CROWDLIB_DATA variable, is a clone of the repository, or holds
    judges/NAME/label.csv and models.csv. With neither, the set is downloaded.
    """
    _checks.choice("name", name, SETS)
    if (root := data_folder(folder)) and (copy := root / "judges" / name).is_dir():
        return read_set(copy / "label.csv"), read_set(copy / "models.csv")
    paths = ([f"data/{name}/{who}_annotations.json"] for who in ("human", "llm"))
    people, models = (_by_worker(fetch(_REPOSITORY, p, None, folder, download)) for p in paths)
    return people, models


def agreement(answers: "pd.Series[Any]", judges: pd.DataFrame) -> float:
    """Return the share of a task's `judges` who gave its answer, averaged over the tasks."""
    agreed = judges["task"].map(answers) == judges["label"]
    return float(agreed.groupby(judges["task"]).mean().mean())


def buy_recorded(
    recorded: pd.DataFrame, budgets: Iterable[float], rng: Seed = 0, **options: Any
) -> Iterator[Aggregation]:
    """Yield the result at each budget, in labels per task, where `next_batch` picks the tasks.

    Each task's `recorded` labels are revealed in their order. `options` go to `aggregate`.
    """
    stream, place = _checks.generator(rng), recorded.groupby("task").cumcount()
    most = recorded["task"].value_counts()
    bought, result = 0 * most, aggregate(None, **options)
    for budget in budgets:
        while (size := round(budget * len(most)) - bought.sum()) > 0 and any(bought < most):
            batch = next_batch(result, size, most.index[bought < most], error_cost=1e9, rng=stream)
            if batch.empty:
                break
            bought = bought.add(batch["task"].value_counts(), fill_value=0).reindex(most.index)
            bought = bought.clip(upper=most).astype(int)
            result = aggregate(recorded[place < recorded["task"].map(bought)], **options)
        yield result


def _by_worker(file: Path) -> pd.DataFrame:
    said = json.loads(file.read_bytes())
    rows = [(task, worker, label) for worker in said for task, label in said[worker].items()]
    return pd.DataFrame(rows, columns=["task", "worker", "label"]).astype(str)
