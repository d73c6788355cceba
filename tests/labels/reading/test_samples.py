import zipfile

import pandas as pd
import pytest

from crowdlib import read_labels
from crowdlib.tables.cells import read_table
from tests.labels.reading.samples import FOLDER, SAMPLES, expected, rows

TABLES = [name for name in SAMPLES if not name.endswith(".json")]


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("name", SAMPLES)
def test_sample(name, named):
    question, reasons = SAMPLES[name]
    labels = read_labels(FOLDER / name, label=question if named else None)
    assert list(labels.table) == ["task", "worker", "label"]
    assert rows(labels.table) == expected(name)
    assert rows(labels.gold) == expected(name, "gold")
    assert labels.dropped["reason"].value_counts().to_dict() == reasons


@pytest.mark.parametrize("name", SAMPLES)
def test_a_second_download_counts_once(name):
    once, twice = read_labels(FOLDER / name), read_labels([FOLDER / name] * 2)
    assert rows(twice.table) == expected(name)
    assert len(twice.table) + len(twice.dropped) == 2 * (len(once.table) + len(once.dropped))
    assert twice.log is once.log is None or twice.log.equals(once.log)


@pytest.mark.parametrize("name", TABLES)
def test_overlapping_parts_give_the_whole(name):
    cells = read_table(FOLDER / name).reset_index(drop=True)
    assert rows(read_labels([cells[:-1], cells[1:]]).table) == expected(name)


@pytest.mark.parametrize("name", TABLES)
def test_other_containers(name, tmp_path):
    cells = read_table(FOLDER / name)
    cells.to_parquet(tmp_path / "a.parquet", index=False)
    cells.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    cells.to_csv(tmp_path / "a.txt", sep=";", index=False, encoding="utf-16")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(FOLDER / name, name)
    for path in tmp_path.iterdir():
        assert rows(read_labels(path).table) == expected(name), path.name


@pytest.mark.parametrize("name", [name for name in TABLES if "wide" not in name])
def test_letter_case_of_the_header(name):
    cells = read_table(FOLDER / name).reset_index(drop=True).rename(columns=str.upper)
    assert rows(read_labels(cells).table) == expected(name)


def test_dropped_rows_name_their_line():
    dropped = read_labels(FOLDER / "mturk_single.csv").dropped
    assert rows(dropped) == [
        ("mturk_single.csv", 6, "H1", "WC", "EU", "rejected"),
        ("mturk_single.csv", 10, "H2", "WD", "", "no answer"),
    ]


@pytest.mark.parametrize("name", ["appen_full.csv", "toloka.tsv"])
def test_rejected_work_on_request(name):
    labels = read_labels(FOLDER / name, rejected=True)
    assert len(labels.table) == len(expected(name)) + 2
    assert labels.dropped.empty


def test_a_frame_is_left_unchanged():
    frame = pd.read_csv(FOLDER / "appen_full.csv")
    before = frame.copy()
    read_labels(frame)
    pd.testing.assert_frame_equal(frame, before)
