import json
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdlib import read_labels
from tests.labels.reading.samples import rows, table


def test_text_stays_text(tmp_path):
    (tmp_path / "a.csv").write_text("task,worker,label\n007,p,NA\n7,p,None\n1e3,p,null\n")
    found = read_labels(tmp_path / "a.csv").table
    assert rows(found) == [("007", "p", "NA"), ("1e3", "p", "null"), ("7", "p", "None")]


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([True, False], ["True", "False"]),
        ([1, 0], ["1", "0"]),
        ([1.0, None], ["1"]),
        (pd.Categorical(["b", "a"]), ["b", "a"]),
    ],
)
def test_labels_of_any_type(values, texts):
    frame = pd.DataFrame({"task": [1, 2], "worker": "p", "label": values})
    assert read_labels(frame).table["label"].tolist() == texts


def test_a_worker_has_one_vote():
    labels = read_labels(table("task,worker,label", *["1,p,a"] * 3, "1,q,b", "1,r,b"))
    assert Counter(labels.table["label"]) == {"a": 1, "b": 2}
    assert rows(labels.dropped[["line", "reason"]]) == [
        (line, "repeat by the same worker") for line in (1, 2)
    ]


def test_a_task_with_only_empty_labels_is_reported():
    labels = read_labels(table("task,worker,label", "1,p,a", "2,p,", "2,q, "))
    assert rows(labels.table) == [("1", "p", "a")]
    assert labels.dropped["task"].tolist() == ["2", "2"]
    assert list(labels.inputs.index) == ["1", "2"]


@pytest.mark.parametrize(
    "header",
    ["item,worker,label", "Item ID,Annotator,Answer", "photo,coder_id,rating", "id,user,x"],
)
def test_usual_column_names(header):
    found = read_labels(table(header, "1,p,a", "1,q,b")).table
    assert rows(found) == [("1", "p", "a"), ("1", "q", "b")]


def test_named_columns():
    frame = table("Bild,Teil,Person,Antwort", "1,x,p,a", "1,y,p,b")
    found = read_labels(frame, task=["Bild", "teil"], worker="person", label="Antwort").table
    assert rows(found) == [("1|x", "p", "a"), ("1|y", "p", "b")]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["task,worker,colour,shape", "1,p,a,x", "1,q,b,y"], "'colour', 'shape'.*label="),
        (["task,worker,label,label", "1,p,a,x"], r"'label', 'label \(2\)'"),
        (["task,worker,label,answer", "1,p,a,x", "1,q,a,y"], "'label', 'answer'"),
        (["task,rater,coder,label", "1,p,q,a"], "'rater', 'coder'.*worker="),
        (["id,text,worker,label", "1,hi,p,a", "2,hi,q,b"], "'id', 'text'.*task="),
        (["Bild,Person,Antwort", "1,p,a", "1,q,b"], "'Person'.*worker="),
        (["task,label", "1,a"], "found no worker"),
        (["t1,p,a", "t2,p,b", "t3,q,a"], "header=False"),
        (["0,0,3", "0,1,2", "1,0,3"], "header=False"),
        (["item,ann,ann", "1,a,a"], "both called 'ann'"),
        (["task,worker,label"], "has no rows"),
    ],
)
def test_what_is_unclear_is_listed_not_guessed(lines, message):
    with pytest.raises(ValueError, match=message):
        read_labels(table(*lines))


def test_a_misspelt_name_lists_the_columns():
    with pytest.raises(ValueError, match=r"label='lable' is none of .*'label'"):
        read_labels(table("task,worker,label", "1,p,a"), label="lable")


def test_raters_are_told_from_other_columns():
    frame = table(
        "photo,source,ann,bo,cy,majority,notes", "1,web,a,a,,a,a", "2,web,b,a,,a,", "3,app,b,b,,b,"
    )
    labels = read_labels(frame)
    assert set(labels.table["worker"]) == {"ann", "bo"}
    assert "'source', 'majority', 'notes'" in labels.notes[0]
    named = read_labels(frame, worker=["ann", "majority"])
    assert set(named.table["worker"]) == {"ann", "majority"}


def test_raters_alone_number_the_tasks():
    found = read_labels(table("rater1,rater2", "a,b", "b,b")).table
    assert found["task"].tolist() == ["1", "1", "2", "2"]


def test_one_class_spelt_in_several_ways():
    frame = table(
        "task,worker,label", "1,p,Yes", "1,q,Yes", "1,r,YES", "2,p,1.0", "2,q,1", "3,p,a", "3,q,A"
    )
    labels = read_labels(frame, gold=table("task,label", "1,yes"))
    assert labels.table["label"].tolist() == ["Yes", "Yes", "Yes", "1", "1", "a", "A"]
    assert rows(labels.gold) == [("1", "Yes")]
    assert read_labels(frame, exact=True).table["label"].nunique() == 6


def test_gold_is_matched_or_named():
    frame = table("task,worker,label,gold", "1,p,a,a", "2,p,b,b")
    labels = read_labels(frame, gold=pd.DataFrame({"item": [1, 9], "truth": ["b", "a"]}))
    assert rows(labels.gold) == [("1", "b"), ("2", "b"), ("9", "a")]
    assert labels.notes == ("Gold for tasks that have no labels: '9'.",)


def test_a_flag_is_not_gold():
    labels = read_labels(table("task,worker,label,gold", "1,p,a,true", "2,p,b,false"))
    assert labels.gold.empty
    assert "flags" in labels.notes[0]


def test_files_of_different_shapes(tmp_path):
    record = {"task": 2, "worker": "ann", "label": "b"}
    (tmp_path / "a.jsonl").write_text(f"{json.dumps(record)}\n" * 2)
    found = read_labels([table("item,ann,bo", "1,a,a"), tmp_path / "a.jsonl"]).table
    assert rows(found) == [("1", "ann", "a"), ("1", "bo", "a"), ("2", "ann", "b")]


def test_addresses_and_cities_are_withheld():
    frame = table(
        "task,worker,label,City,seen_from",
        "1,192.0.2.1,a,Ulm,192.0.2.1",
        "1,192.0.2.1,a,Ulm,192.0.2.1",
        "2,2001:db8::1,b,Ulm,2001:db8::1",
    )
    labels = read_labels(frame)
    assert labels.table["worker"].tolist() == ["address 1", "address 2"]
    assert labels.dropped["worker"].tolist() == ["address 1"]
    assert list(labels.inputs) == ["task"]
    with pytest.raises(ValueError, match="no header") as error:
        read_labels(table("501,71,Ulm,192.0.2.1,box", "501,72,Rom,192.0.2.2,bag"))
    assert "Ulm" not in str(error.value)


cell = st.sampled_from(["", "x", "y", "z"])


@settings(max_examples=30, deadline=None)
@given(st.lists(st.tuples(cell, cell, cell).filter(any)))
def test_every_row_is_kept_or_accounted_for(lines):
    lines = [("x", "x", "x"), *lines]
    labels = read_labels(pd.DataFrame(lines, columns=["task", "worker", "label"]))
    last = {line[:2]: line for line in lines if all(line)}
    assert rows(labels.table) == sorted(last.values())
    assert sorted(rows(labels.table) + rows(labels.dropped[list(labels.table)])) == sorted(lines)


def test_rejected_work_is_told_from_a_task_about_rejection():
    header = "task,worker,label,status"
    assert len(read_labels(table(header, "1,p,a,approved", "1,q,a,Rejected")).table) == 1
    assert len(read_labels(table(header, "1,p,a,rejected", "1,q,a,rejected")).table) == 2
