"""Damaged exports give a table or a clear error, and no other exception."""

import json
import random

import pytest

from crowdlib import read_labels
from tests.labels.reading.samples import FAULTS, FOLDER, SAMPLES, saved

FILES = [FOLDER / name for name in SAMPLES] + sorted(
    path for path in FAULTS.rglob("*.*") if path.suffix[1:] in ("csv", "tsv", "json", "jsonl")
)
PIECES = [b"", b'"', b",", b"\n", b"\t", b"[", b"{}", b"NA", b"\r", b"|", b" ", b"\xe9"]
VALUES = [None, "", "x", 1, 2.5, True, [], {}, [1], [None], [[1]], [{}], {"a": []}, ["a", "b"]]


def damaged(path, rng):
    """Return a file with a few bytes changed, or with a JSON value swapped for another kind."""
    data = path.read_bytes()
    if path.suffix.startswith(".json") and rng.random() < 0.9:
        lines = path.suffix == ".jsonl"
        whole = [json.loads(line) for line in data.splitlines()] if lines else json.loads(data)
        inner = whole
        while True:
            key = rng.choice(list(inner if isinstance(inner, dict) else range(len(inner))))
            if not (inner[key] and isinstance(inner[key], list | dict) and rng.random() < 0.85):
                inner[key] = rng.choice(VALUES)
                return whole
            inner = inner[key]
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice(PIECES) + data[at + rng.choice([0, 1, 3, 30, 3000]) :]
    return data


def check(path, folder, seed):
    try:
        labels = read_labels(saved(folder / path.name, damaged(path, random.Random(seed))))
    except ValueError as error:
        if path.name not in str(error):
            raise
    else:
        assert not labels.table.duplicated(["task", "worker"]).any()
        assert not labels.table.label.str.contains("^$|[\0\1]").any()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_damage(path, tmp_path):
    check(path, tmp_path, path.name)
