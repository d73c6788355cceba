"""Public sets of crowd labels with known answers, downloaded or read from a folder."""

import csv
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crowdlib import _checks
from crowdlib._types import PathName

HOST = "https://raw.githubusercontent.com"
_REPOSITORY = "yuan-li/truth-inference-at-scale", "621789b2d57324d3559dc973b2613d2296d73f55"
# By name: a set's path there, its credit, and the SHA-256 of its files of labels and truth.
_ROWS = Path(__file__).with_name("sets.csv").read_text("utf-8").splitlines()
SETS = {row["name"]: row for row in csv.DictReader(_ROWS)}


class DownloadError(OSError):
    """A set could not be downloaded, and no folder was named.

    Examples
    --------
    >>> import crowdlib as cl
    >>> try:
    ...     data = cl.load_dataset("rte", download=False)
    ... except cl.DownloadError:
    ...     print("No real data here")
    No real data here
    """


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labels with known answers.

    Attributes
    ----------
    name : The set's name.
    table : task, worker, label; all text. A worker may have answered a task more than once.
    truth : task, label; the right answers, for some or all tasks.
    credit : Who collected it.

    Examples
    --------
    >>> import crowdlib as cl
    >>> cl.simulate_labels([0.9, 0.7], tasks=10, labels_per_task=2)
    Dataset(simulated: 20 labels, 10 tasks, 2 workers, 2 classes)
    """

    name: str
    table: pd.DataFrame
    truth: pd.DataFrame
    credit: str

    def __repr__(self) -> str:
        tasks, workers, classes = self.table[["task", "worker", "label"]].nunique()
        return (
            f"Dataset({self.name}: {len(self.table):,} labels, {tasks:,} tasks, "
            f"{workers:,} workers, {classes} classes)"
        )


def load_dataset(name: str, folder: PathName | None = None, *, download: bool = True) -> Dataset:
    """Return one of twelve public sets of real crowd labels, checked against its SHA-256.

    Parameters
    ----------
    name : adult, bluebird, dog, fact, music, polarity_amt, product, rte, trec, weather,
        weather_amt or web.
    folder : Holds NAME/label.csv and NAME/truth.csv, directly or under labels/, or is a clone
        of github.com/yuan-li/truth-inference-at-scale. The default is the CROWDLIB_DATA
        variable. With neither, the set is downloaded once into the user's cache.
    download : False raises `DownloadError` instead of downloading.

    Raises
    ------
    DownloadError
        If the download fails. A named folder never falls back on the network.

    Examples
    --------
    >>> import crowdlib as cl
    >>> cl.load_dataset("rte")  # doctest: +SKIP
    Dataset(rte: 8,000 labels, 800 tasks, 164 workers, 2 classes)
    """
    source, tables = SETS[_checks.choice("name", name, SETS)], []
    for part in "label", "truth":
        paths = [f"{place}/{part}.csv" for place in (name, f"labels/{name}", source["path"])]
        tables.append(read_set(fetch(_REPOSITORY, paths, source[part], folder, download)))
    return Dataset(name, tables[0], tables[1], source["credit"])


def available_sets(names: Iterable[str], folder: PathName | None, download: bool) -> list[Dataset]:
    """Return these sets for a notebook and print their credits, or none if they cannot be had.

    The notebook then simulates crowds instead, and saves no figure.
    """
    try:
        sets = [load_dataset(name, folder, download=download) for name in names]
    except DownloadError as error:
        print(f"{error}\nWhat follows is SIMULATED, and no figure is saved.")
        return []
    for data in sets:
        print(f"{data}\n    {data.credit}")
    return sets


def data_folder(folder: PathName | None) -> Path | None:
    """Return the folder of real data that the caller or CROWDLIB_DATA names, if either does."""
    folder = folder or os.environ.get("CROWDLIB_DATA")
    return Path(folder).expanduser() if folder else None


def read_set(path: Path) -> pd.DataFrame:
    """Return one CSV file of a public set as text, under the column names used here."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return table.rename(columns={"item": "task", "truth": "label"})


def fetch(
    repository: tuple[str, str],
    paths: Sequence[str],
    checksum: str | None,
    folder: PathName | None,
    download: bool,
) -> Path:
    """Return the first of `paths` that a named folder holds. With none, download the last.

    `repository` is a name on GitHub and a commit.
    """
    import pooch

    name, commit = repository
    advice = (
        f"Name a copy of github.com/{name} with folder=, the CROWDLIB_DATA variable or "
        "`make figures DATA=folder`."
    )
    if root := data_folder(folder):
        if not (found := [root / path for path in paths if (root / path).is_file()]):
            raise FileNotFoundError(f"{root} holds none of {', '.join(paths)}")
        if checksum and checksum != pooch.file_hash(found[0]):
            raise ValueError(
                f"{found[0]} is not the published file: its SHA-256 differs. Copy it again, line "
                f"endings unchanged, from {name} at commit {commit[:7]}."
            )
        return found[0]
    if not download:
        raise DownloadError(f"No folder was named for the real sets, and download is off. {advice}")
    url, kept = f"{HOST}/{name}/{commit}/{paths[-1]}", pooch.os_cache("crowdlib") / paths[0]
    try:
        return Path(pooch.retrieve(url, checksum, kept.name, kept.parent))
    except (OSError, ValueError) as error:  # pooch reports a wrong checksum as a ValueError.
        reason = "wrong checksum" if isinstance(error, ValueError) else type(error).__name__
        raise DownloadError(f"Could not download {paths[0]} ({reason}). {advice}") from error
