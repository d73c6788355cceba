import csv
import gzip
from io import StringIO

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from crowdlib.tables.cells import read_table

CLEAN = "task,worker,label\n007,p,NA\n7,q,café\n1e3,r,\n"
CELLS = {"task": ["007", "7", "1e3"], "worker": ["p", "q", "r"], "label": ["NA", "café", ""]}


@pytest.fixture
def read(tmp_path):
    def read(content, known=()):
        path = tmp_path / "cells.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, known)

    return read


@pytest.mark.parametrize("known", [(), ("Task", "Worker")])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        *(CLEAN.replace(",", separator) for separator in [";", "\t", "|", ", "]),
        *(CLEAN.replace("\n", end) for end in ["\r\n", "\r", "\r\r\n", "\n\n", ",\n", "\n,,\n"]),
        *(CLEAN.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "cp1252"]),
        "Batch 3, March\n\n" + CLEAN,
        "Batch 3,,\n,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("r,\n", "r\n"),
        CLEAN.replace(",p", ', "p"'),
        CLEAN.replace("\n7", "\ntask,worker,label\n7"),
    ],
)
def test_files_as_people_save_them(read, content, known):
    assert read(content, known).to_dict("list") == CELLS


@pytest.mark.parametrize("last", ["z,3", "z"])
def test_rows_carry_the_line_they_start_on(read, last):
    assert list(read(f'Title\n\na,b\n"x\ny",1\n\nw,2\n{last}\n').index) == [4, 7, 8]


def test_blank_and_repeated_names(read):
    assert list(read(",a,a,\n1,2,3,\n")) == ["column 1", "a", "a (2)"]


def test_a_header_alone_is_an_empty_table(read):
    assert read("a,b").to_dict("list") == {"a": [], "b": []}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "is empty"),
        ("a,b\n1,2\n1,2\n1,2,3\n", "line 4: more cells"),
        ('a,b\n1,"2\n3,4\n', "line 2: a quotation mark"),
        (b"\x89PNG\0\0\x81", "not text"),
        (b"PK\x03\x04 cut short", "not a workbook"),
        (b"PAR1 cut short", "damaged Parquet"),
    ],
)
def test_bad_files_are_named(read, content, message):
    with pytest.raises(ValueError, match=f"cells.csv.*{message}"):
        read(content)


def test_parquet_and_gzip(tmp_path):
    pd.DataFrame(CELLS).to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for name in ["a.parquet", "a.csv.gz"]:
        assert read_table(tmp_path / name).to_dict("list") == CELLS


def test_workbook_with_a_cover_sheet(tmp_path):
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("March")
    for row in [["Batch 3"], [], ["task", "label"], ["007", 1], [7, 2.5]]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").to_dict("index") == {
        4: {"task": "007", "label": "1"},
        5: {"task": "7", "label": "2.5"},
    }
    book.copy_worksheet(sheet).title = "April"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=r"March.*April.*sheet="):
        read_table(tmp_path / "a.xlsx")
    assert len(read_table(tmp_path / "a.xlsx", sheet="April")) == 2


def test_values_of_any_type_become_text():
    frame = pd.DataFrame(
        {
            "a": pd.array([2**60 + 1, None], dtype="Int64"),
            "b": [True, False],
            "c": pd.Categorical(["x", None]),
            "d": [1, "1"],
        },
        index=pd.Index([1.0, 2.5], name="task"),
    )
    assert read_table(frame).to_numpy().tolist() == [
        ["1", str(2**60 + 1), "True", "x", "1"],
        ["2.5", "", "False", "", "1"],
    ]


@given(
    st.lists(st.lists(st.text('x0é,;\t"\n 語'), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t"),
)
def test_whatever_csv_writes_is_read_back(tmp_path_factory, rows, separator):
    text = StringIO()
    csv.writer(text, delimiter=separator).writerows([["a", "b"], *rows])
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    path.write_bytes(text.getvalue().encode())
    trimmed = [[cell.strip() for cell in row] for row in rows]
    assert read_table(path, ["a", "b"], quotes="csv").to_numpy().tolist() == [
        row for row in trimmed if any(row)
    ]
