"""Public sets of crowd labels with known answers, downloaded or read from a folder."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import pandas as pd

from crowdlib import _checks
from crowdlib._types import PathName
from crowdlib.experiments.sources import COMMIT, REPOSITORY, SOURCES

URL = f"https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}"
_ADVICE = (
    f"Name a copy of github.com/{REPOSITORY} with folder=, the CROWDLIB_DATA variable or "
    "`make figures DATA=folder`."
)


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
    source = SOURCES[_checks.choice("name", name, SOURCES)]
    folder = folder or os.environ.get("CROWDLIB_DATA")
    if not folder and not download:
        raise DownloadError(
            f"No folder was named for the real sets, and download is off. {_ADVICE}"
        )
    tables = []
    for file, checksum in ("label.csv", source.label_sha256), ("truth.csv", source.truth_sha256):
        path = _find(folder, name, file, checksum) if folder else _download(name, file, checksum)
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        tables.append(table.rename(columns={"item": "task", "truth": "label"}))
    return Dataset(name, tables[0], tables[1], source.credit)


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


def _find(folder: PathName, name: str, file: str, checksum: str) -> Path:
    root = Path(folder).expanduser()
    places = [Path(place, file) for place in (name, f"labels/{name}", SOURCES[name].path)]
    path = next((root / place for place in places if (root / place).is_file()), None)
    if path is None:
        raise FileNotFoundError(f"{root} holds none of {', '.join(map(str, places))}")
    if sha256(path.read_bytes()).hexdigest() != checksum:
        raise ValueError(
            f"{path} is not the published file: its SHA-256 differs. Copy it again, line "
            f"endings unchanged, from {REPOSITORY} at commit {COMMIT[:7]}."
        )
    return path


def _download(name: str, file: str, checksum: str) -> Path:
    import pooch

    url = f"{URL}/{SOURCES[name].path}/{file}"
    try:
        return Path(pooch.retrieve(url, checksum, file, pooch.os_cache("crowdlib") / name))
    except (OSError, ValueError) as error:  # pooch reports a wrong checksum as a ValueError.
        reason = "wrong checksum" if isinstance(error, ValueError) else type(error).__name__
        raise DownloadError(f"Could not download the set {name} ({reason}). {_ADVICE}") from error
