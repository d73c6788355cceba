"""Public sets that both people and language models labelled, and buying people's labels on them.

Calderon, Reichart and Dror (2025) collected the sets, and credit each. They have no truth, so
answers are judged by their agreement with people whose labels were held out.
"""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from crowdlib import _checks
from crowdlib._types import PathName, Seed
from crowdlib.allocation.batch import next_batch
from crowdlib.experiments.datasets import DownloadError
from crowdlib.labels.aggregation import aggregate
from crowdlib.labels.result import Aggregation

SETS = ("framing", "wax", "cebab_stars")
REPOSITORY, COMMIT = "nitaytech/AltTest", "18428b1f4f34ac61c4978bc180263b90111e7337"


def load_judges(
    name: str, folder: PathName | None = None, *, download: bool = True
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the people's labels and the models', each as task, worker, label.

    `folder`, by default the CROWDLIB_DATA variable, is a clone of the repository, or holds
    judges/NAME/label.csv and models.csv. With neither, the set is downloaded.
    """
    _checks.choice("name", name, SETS)
    folder = folder or os.environ.get("CROWDLIB_DATA")
    if folder and (copy := Path(folder, "judges", name).expanduser()).is_dir():
        files = (copy / file for file in ("label.csv", "models.csv"))
        tables = (pd.read_csv(file, dtype=str, keep_default_na=False) for file in files)
        people, models = (table.rename(columns={"item": "task"}) for table in tables)
    else:
        paths = (f"data/{name}/{who}_annotations.json" for who in ("human", "llm"))
        people, models = (_original(path, folder, download) for path in paths)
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


def _original(path: str, folder: PathName | None, download: bool) -> pd.DataFrame:
    import pooch

    advice = f"Name a copy of github.com/{REPOSITORY} with folder= or CROWDLIB_DATA."
    if folder:
        file = Path(folder, path).expanduser()
    elif not download:
        raise DownloadError(f"No folder was named for the real sets, and download is off. {advice}")
    else:
        url = f"https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}/{path}"
        try:
            file = Path(pooch.retrieve(url, None, path=pooch.os_cache("crowdlib")))
        except OSError as error:
            raise DownloadError(f"Could not download {path}. {advice}") from error
    by_worker = json.loads(file.read_bytes())
    rows = [(task, who, label) for who, said in by_worker.items() for task, label in said.items()]
    return pd.DataFrame(rows, columns=["task", "worker", "label"]).astype(str)
