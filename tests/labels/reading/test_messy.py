"""Exports that passed through people, spreadsheets or pandas, and gold in files of its own."""

import pytest

from crowdlib import read_labels
from crowdlib.teaching.fitting.log import read_log
from tests.labels.reading.samples import FOLDER, rows, table

MTURK = table("HITId,WorkerId,Input.url,Answer.kind", "h1,p,u1,x", "h2,p,u2,y")


def test_an_id_in_two_spellings_is_one():
    first = table("task,worker,label", "1,Zo\u00eb,a", "1.10,q,a", "2.0,q,a")
    second = table("task,worker,label", "1.0,Zoe\u0308,b", "1.1,q,a")
    labels = read_labels([first, second])
    assert set(labels.table.task) == set(labels.inputs.index) == {"1", "1.10", "1.1", "2.0"}
    assert rows(labels.dropped[["task", "worker"]]) == [("1", "Zo\u00eb")]
    assert len(read_labels([first, second], exact=True).table) == 5


def test_a_log_has_one_spelling_of_an_accent():
    log = table("worker,action,rule,correct", "Zo\u00eb,test,r,1", "Zoe\u0308,test,r,0")
    assert read_log(log).workers == ["Zo\u00eb"]


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("1.23457E+17,q,a", "damaged the task"),
        ("2,q,#N/A", "damaged the label"),
        ("2,ANN,a", "ANN"),
    ],
)
def test_suspect_cells_are_kept_with_a_note(line, note):
    labels = read_labels(table("task,worker,label", "1,ann,a", line))
    assert len(labels.table) == 2
    assert note in labels.notes[0]


def test_a_row_of_totals_is_no_task():
    labels = read_labels(table("item,rater1,rater2", "a,1,0", "b,1,1", "Total,2,1"))
    assert list(labels.inputs.index) == ["a", "b"]
    assert labels.dropped.reason.tolist() == ["row of totals"] * 2
    assert (
        len(read_labels(table("item,rater1,rater2", "cat,noun,noun", "total,noun,verb")).table) == 4
    )


def test_a_pasted_table(tmp_path):
    (tmp_path / "a.csv").write_text("```csv\ntask,worker,label\n1,p,a\n```\n")
    labels = read_labels(tmp_path / "a.csv")
    assert rows(labels.table) == [("1", "p", "a")] and labels.dropped.empty


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["task,worker,label,seen", "1,p,,x", "1,q,,y"], "no answer in 'label'"),
        (["task,worker,created", "1,p,2024-03-01 10:00"], "holds answers that are classes"),
        (["id,a1_kind,a1_sure,a2_kind,a2_sure", "1,x,3,x,3"], "raters could be .*a1_kind.* or"),
        (["id,annotator_1,label_1,annotator_2,label_2", "1,p,x,q,x"], "raters could be"),
    ],
)
def test_another_column_is_never_taken_for_the_answers(lines, message):
    with pytest.raises(ValueError, match=message):
        read_labels(table(*lines))


def test_columns_beside_the_raters_are_not_raters():
    wide = table("id,lang,source,rater1,rater2,rater2_time", "1,en,en,x,x,12", "2,de,de,y,x,13")
    assert set(read_labels(wide).table.worker) == {"rater1", "rater2"}


def test_a_long_table_with_its_own_names():
    long = table(
        "Image URL,Annotator Email,Sentiment,Comment", "a.jpg,p@x,pos,", "a.jpg,q@x,neg,hm"
    )
    assert rows(read_labels(long).table) == [("a.jpg", "p@x", "pos"), ("a.jpg", "q@x", "neg")]


def test_a_file_per_rater(tmp_path):
    for name, label in ("ann", "x"), ("bo", "y"):
        (tmp_path / f"{name}.csv").write_text(f"item,label\n1,{label}\n")
    labels = read_labels(sorted(tmp_path.iterdir()))
    assert rows(labels.table) == [("1", "ann.csv", "x"), ("1", "bo.csv", "y")]


@pytest.mark.parametrize(
    "lines",
    [
        ["HITId,kind", "h1,y"],
        ["task,label", "u1,y"],
        ["Input.url,Correct answer", "u1,y"],
        ["url,kind,checked by", "u1,y,me"],
    ],
)
def test_gold_finds_its_task_by_id_or_input(lines):
    assert rows(read_labels(MTURK, gold=table(*lines)).gold) == [("h1", "y")]


def test_gold_in_tolokas_own_form_overrules_the_export():
    gold = table("INPUT:right,INPUT:left,GOLDEN:same", "02,01,NO")
    found = rows(read_labels(FOLDER / "toloka.tsv", gold=gold).gold)
    assert found == [("01|02", "NO"), ("04|05", "NO")]


def test_gold_that_matches_nothing_is_named():
    labels = read_labels(MTURK.assign(**{"Input.batch": "h9"}), gold=table("task,label", "h9,x"))
    assert labels.notes == ("Gold for tasks that have no labels: 'h9'.",)


def test_subjects_of_another_workflow_are_not_open_tasks():
    export = table(
        "user_name,workflow_id,annotations,subject_ids", "p,5,[],1", "q,5,[],1", "p,6,[],2"
    ).assign(annotations='[{"task": "T0", "value": "Yes"}]')
    assert list(read_labels(export, workflow=5).inputs.index) == ["1"]
