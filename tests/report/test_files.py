import csv
import re
import zipfile
from html.parser import HTMLParser

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdlib as cl
from crowdlib.report import page, spreadsheets
from crowdlib.tables.formulas import guard, is_formula, unguard
from tests.labels.reading.samples import FOLDER, rows, table

AWKWARD = ["<b>", "=1+1", "@SUM(A1)", "-2+3", "+x", "{=1}", "007", '"><script>', "{{7*7}}", "é"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = set(), set(), set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links |= {value for name, value in attributes if name in ("href", "src")}

    def handle_data(self, text):
        self.texts.add(text)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def cells(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False, sep=None, engine="python")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    answers = [
        (text, AWKWARD[i - j], AWKWARD[i - j], text)
        for i, text in enumerate(AWKWARD)
        for j in (0, 1, 1)
    ]
    frame = pd.DataFrame(answers, columns=["task", "worker", "label", "=note"])
    folder = tmp_path_factory.mktemp("awkward")
    return cl.write_report(frame, folder, label="label", inputs="=note").page.parent


def test_text_stays_text_in_the_page(awkward):
    html = Page((awkward / "report.html").read_text("utf-8"))
    assert not html.tags & {"b", "script", "link", "img"}
    assert set(AWKWARD) <= html.texts
    assert all(link.startswith("#") or (awkward / link).exists() for link in html.links)


def test_text_stays_text_in_spreadsheets(awkward):
    for path in awkward.glob("*.csv"):
        with path.open(encoding="utf-8-sig") as file:
            assert not any(re.match("[-=+@]", cell) for row in csv.reader(file) for cell in row)
    book = openpyxl.load_workbook(awkward / "tables.xlsx")
    assert all(cell.data_type != "f" for sheet in book for row in sheet.rows for cell in row)
    assert [cell.value for cell in book["labels"]["A"][1:]] == sorted(AWKWARD)


def test_an_upload_is_exact_but_no_spreadsheet_opens_it(awkward):
    assert set(cells(awkward / "upload.csv.txt")["=note"]) == set(AWKWARD)


@given(st.lists(st.text("'=-+@ 1a.", max_size=4), min_size=1))
def test_guarding_loses_nothing(texts):
    column = pd.Series(texts, dtype=str)
    assert unguard(guard(column)).tolist() == texts
    assert guard(column)[is_formula(column)].str.startswith("'").all()


def test_the_experts_table_comes_back_as_gold(tmp_path):
    frame = table("task,worker,label,truth_is", "=1,p,a,x", "=1,q,b,x", "2,p,a,y", "2,q,b,y")
    cl.write_report(frame, tmp_path, max_labels=2)
    filled = pd.read_csv(tmp_path / "expert.csv", dtype=str)
    filled.assign(gold=filled.task.map({"'=1": "b"})).to_csv(tmp_path / "mine.csv", index=False)
    again = cl.write_report(frame, tmp_path, gold=tmp_path / "mine.csv")
    assert rows(again.labels[again.labels.status == "gold"][["task", "label"]]) == [("=1", "b")]


@pytest.mark.parametrize("plain", [False, True])
def test_no_address_or_city_in_any_file(plain, tmp_path):
    frame = pd.read_csv(FOLDER / "appen_full.csv", dtype=str, keep_default_na=False)
    frame = frame.assign(
        _ip="203.0.113.9", _city="Springfield", _region="Springfield", kind_gold=""
    )
    if plain:  # Workers are known by their address, and one label a task makes all columns inputs.
        frame = frame[["_id", "_ip", "kind", "_city", "_ip"]]
        frame.columns = ["task", "worker", "label", "Worker City", "origin"]
    cl.write_report(frame, tmp_path, confidence=0.999)
    with zipfile.ZipFile(tmp_path / "tables.xlsx") as book:
        written = [*contents(tmp_path).values(), *map(book.read, book.namelist())]
    assert not re.search(rb"203\.0\.113|Springfield", b"".join(written))


def test_an_input_named_like_a_result_is_kept(tmp_path):
    frame = table("HITId,WorkerId,Input.label,Input.task,Answer.kind", "h,p,old,sort,a")
    cl.write_report(frame, tmp_path)
    row = cells(tmp_path / "labels.csv").iloc[0]
    assert row[["task", "label", "input task", "input label"]].tolist() == ["h", "a", "sort", "old"]


def test_a_large_report_has_a_short_page_and_whole_tables(crowd, tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheets, "MAX_WORKBOOK_CELLS", 100)
    monkeypatch.setattr(page, "MAX_ROWS", 200)
    report = cl.write_report(crowd[0], tmp_path)
    assert "The first 200 of 300 rows" in report.html
    assert len(cells(tmp_path / "labels.csv")) == 300
    assert not (tmp_path / "tables.xlsx").exists()


def test_a_second_report_replaces_the_first_and_nothing_else(tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    cl.write_report(FOLDER / "wide.csv", tmp_path)
    before = contents(tmp_path)
    cl.write_report(FOLDER / "toloka.tsv", tmp_path)
    assert not (tmp_path / "upload.csv").exists()  # It would be uploaded by mistake.
    cl.write_report(FOLDER / "wide.csv", tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("case", ["input", "edited", "gold"])
def test_a_users_file_is_never_overwritten(case, tmp_path):
    source, clash, gold = FOLDER / "wide.csv", tmp_path / "labels.csv", None
    if case == "input":
        clash.write_bytes(source.read_bytes())
        source = clash
    else:
        cl.write_report(source, tmp_path)
        if case == "edited":
            clash.write_text("my own answers")
        else:
            gold = clash
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=r"overwrite labels\.csv"):
        cl.write_report(source, tmp_path, gold=gold)
    assert contents(tmp_path) == before
