"""An upload holds each task's inputs as they came, and nothing about a worker or an answer."""

import json
from io import BytesIO

import pandas as pd
import pytest

from crowdlib import read_labels
from crowdlib.report.upload import upload_file
from tests.labels.reading.samples import FAULTS, FOLDER, annotation, rows, saved, table

AWKWARD = [
    "  def f():\r\n\tpass\n",
    "1.0.0.2",
    "007",
    'say "hi", twice ',
    "[1, 2]",
    "NA",
    "é\ufffd",
]


def upload(labels, to_buy=1):
    return upload_file(labels, pd.DataFrame({"task": labels.inputs.index, "to_buy": to_buy}))


def cells(file):
    separator = "\t" if "tsv" in file.name else ","
    return pd.read_csv(BytesIO(file.data), sep=separator, dtype=str, keep_default_na=False)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("mturk_single.csv", {"item_id", "text"}),
        ("mturk_multi.csv", {"item"}),
        ("toloka.tsv", {"INPUT:left", "INPUT:right", "TASK:overlap"}),
        ("appen_full.csv", {"text"}),
        ("zooniverse.csv", {"subject_id", "file"}),
        ("wide.csv", {"item", "text"}),
    ],
)
def test_the_columns_are_the_inputs(name, columns):
    assert set(cells(upload(read_labels(FOLDER / name)))) == columns


@pytest.mark.parametrize(
    ("header", "name"), [("task,worker,label", "city"), ("HITId,WorkerId,Answer.a", "Input.city")]
)
def test_text_is_exact(header, name, tmp_path):
    frame = table(header, *(f"{n},{w},a" for n in range(len(AWKWARD)) for w in "pq"))
    path = saved(tmp_path / "a.csv", frame.assign(**{name: pd.Series(AWKWARD).repeat(2).array}))
    assert cells(upload(read_labels(path)))["city"].tolist() == AWKWARD


def test_json_is_exact_and_holds_each_task_once(tmp_path):
    values = [*AWKWARD, 5, 5.0, False, None, [1, 2], {"a": [" b"]}, "\0x", ""]
    data = [{"n": n, "value": value} for n, value in enumerate(values)] + [{"n": -1}]
    tasks = [
        {"id": n, "data": each, "annotations": [annotation(n, "ann@example.org", kind="a")]}
        for n, each in enumerate(data)
    ]
    file = upload(read_labels(saved(tmp_path / "a.json", tasks)), to_buy=3)
    assert repr(json.loads(file.data)) == repr([{"data": each} for each in data])
    assert "new project" in file.advice


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("prodigy_choice.jsonl", {"text", "options", "_input_hash", "_task_hash"}),
        ("argilla_flat.jsonl", {"id", "text"}),
        ("doccano", {"text"}),
    ],
)
def test_records_hold_no_answers(name, fields):
    lines = upload(read_labels(FAULTS / name)).data.splitlines()
    assert {frozenset(json.loads(line)) for line in lines} == {frozenset(fields)}


def test_with_one_label_a_task_only_what_is_named_goes():
    header = "task,worker,label,text,worker_email,comment,Anmerkung"
    frame = table(header, "1,p,a,s,p@x,hard,hm", "2,q,b,t,q@x,easy,ja")
    assert list(cells(upload(read_labels(frame)))) == ["task"]
    assert list(cells(upload(read_labels(frame, inputs="text")))) == ["task", "text"]


def test_with_several_labels_a_task_what_varies_with_it_goes():
    header = "task,worker,label,email,worker_team,note,majority,first_pass"
    frame = table(header, *(f"{t},{w},a,mail {t},x,ok,a,a" for t in "12" for w in "pq"))
    assert list(cells(upload(read_labels(frame)))) == ["task", "email"]


def test_remarks_beside_the_raters_stay_out():
    frame = table("item,city,ann,bo,ann_why,Anmerkung", "1,Ulm,a,b,hm,ja", "2,Rom,b,b,so,nein")
    assert list(cells(upload(read_labels(frame)))) == ["item", "city"]


def test_answers_to_an_upload_join_their_tasks():
    first = table("_unit_id,_worker_id,kind,kind_gold,text", "1,p,a,, s", "2,p,b,,t")
    again = cells(upload(read_labels(first), to_buy=2))
    second = again.assign(_unit_id=list("3456"), _worker_id=list("qqrr"), kind="a", kind_gold="")
    found = read_labels([first, second[first.columns]]).table
    assert rows(found[["task", "worker"]]) == [(task, w) for task in "12" for w in "pqr"]
