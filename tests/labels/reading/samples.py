"""Invented exports. NAME.expected.csv and NAME.gold.csv hold what each must give."""

from pathlib import Path

import pandas as pd

from crowdlib import read_labels

FOLDER = Path(__file__).parent / "exports"

# The question in each, and how many answers each reason leaves out.
SAMPLES = {
    "appen_full.csv": ("kind", {"tainted": 2}),
    "label_studio_flat.csv": ("kind", {"no answer": 2}),
    "label_studio_full.json": (
        "kind",
        {"cancelled": 1, "no answer": 2, "prediction": 1, "used as gold": 1},
    ),
    "label_studio_min.json": ("kind", {"no answer": 2}),
    "label_studio_users.json": ("kind", {"no worker": 1}),
    "mturk_multi.csv": ("Answer.kind", {"rejected": 3, "no answer": 1}),
    "mturk_single.csv": ("Answer.region.label", {"rejected": 1, "no answer": 1}),
    "mturk_taskanswers.csv": ("kind", {"rejected": 1, "no answer": 1}),
    "toloka.tsv": ("OUTPUT:same", {"rejected": 2}),
    "wide.csv": (None, {"no answer": 9}),
    "wide_semicolon.csv": (None, {"no answer": 1}),
    "zooniverse.csv": (
        "T0",
        {"repeat by the same worker": 1, "no answer": 1, "another workflow": 1, "used as gold": 1},
    ),
}
ENCODINGS = {"wide_semicolon.csv": "cp1252"}


def read(path, **options):
    """Return `read_labels` of one or several samples, in their own encoding."""
    name = (path[0] if isinstance(path, list) else path).name
    return read_labels(path, **{"encoding": ENCODINGS.get(name)} | options)


def rows(table):
    return sorted(map(tuple, table.to_numpy().tolist()))


def expected(name, kind="expected"):
    path = (FOLDER / name).with_suffix(f".{kind}.csv")
    return rows(pd.read_csv(path, dtype=str, keep_default_na=False)) if path.exists() else []


def table(*lines):
    """Return a DataFrame from lines of cells between commas, the header first."""
    header, *body = (line.split(",") for line in lines)
    return pd.DataFrame(body, columns=header)
