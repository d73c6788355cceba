"""Invented exports. NAME.expected.csv and NAME.gold.csv hold what each must give."""

import ast
import json
from pathlib import Path

import pandas as pd
import pytest

from crowdlib import read_labels

FOLDER = Path(__file__).parent / "exports"
FAULTS = FOLDER.with_name("faults")  # Files that release 0.1.0 misread or refused.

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


def rows(table):
    return sorted(map(tuple, table.to_numpy().tolist()))


def expected(name, kind="expected"):
    path = (FOLDER / name).with_suffix(f".{kind}.csv")
    return rows(pd.read_csv(path, dtype=str, keep_default_na=False)) if path.exists() else []


def table(*lines):
    """Return a DataFrame from lines of cells between commas, the header first."""
    header, *body = (line.split(",") for line in lines)
    return pd.DataFrame(body, columns=header)


def counts(labels):
    """Return answers/tasks/workers."""
    table = labels.table
    return f"{len(table)}/{table['task'].nunique()}/{table['worker'].nunique()}"


def suggested(path, **options):
    """Return the options that a refusal suggests first, as a user would copy them."""
    with pytest.raises(ValueError, match=" Try ") as error:
        read_labels(path, **options)
    arguments = str(error.value).rpartition(" Try ")[2].partition(" (command line")[0]
    call = ast.parse(f"f({arguments})").body[0].value
    return options | {each.arg: ast.literal_eval(each.value) for each in call.keywords}


def saved(path, content):
    """Write a DataFrame as CSV, records as JSON or JSON Lines, or text or bytes as they are."""
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    elif not isinstance(content, str | bytes):
        content = "\n".join(map(json.dumps, content if path.suffix == ".jsonl" else [content]))
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def annotation(number, worker, time="2024-03-02T10:00:00Z", **answers):
    """Return a Label Studio annotation. A number is a rating, and a list is several choices."""
    values = {
        name: {"rating": a} if isinstance(a, int) else {"choices": [a] if isinstance(a, str) else a}
        for name, a in answers.items()
    }
    result = [{"from_name": name, "value": value} for name, value in values.items()]
    return {"id": number, "completed_by": worker, "created_at": time, "result": result}
