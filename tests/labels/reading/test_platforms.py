import json

import pandas as pd
import pytest

from crowdlib import read_labels
from tests.labels.reading.samples import FOLDER, rows, table

TURK = "HITId,AssignmentId,WorkerId,AssignmentStatus"


def votes(*arguments, **options):
    return [" ".join(row) for row in rows(read_labels(*arguments, **options).table)]


def events(labels):
    return [" ".join(map(str, row)) for row in labels.log[["action", "correct"]].to_numpy()]


def test_turk_two_questions_are_listed():
    frame = table(f"{TURK},Answer.q1,Answer.q2", "H,1,p,Approved,a,x")
    with pytest.raises(ValueError, match=r"'Answer.q1', 'Answer.q2'"):
        read_labels(frame)
    assert votes(frame, label="q2") == ["H p x"]
    assert votes(frame, label="q") == ["H|1 p a", "H|2 p x"]


@pytest.mark.parametrize(
    "options", ["Answer.kind.box,Answer.kind.bag", "Answer.box.on,Answer.bag.on"]
)
def test_turk_a_column_per_option(options):
    frame = table(f"{TURK},{options}", "H,1,p,Approved,true,false", "H,2,q,Approved,FALSE,TRUE")
    assert votes(frame) == ["H p box", "H q bag"]


def test_turk_damaged_json_is_reported():
    frame = table(TURK, "H,1,p,Approved", "H,2,q,Approved")
    labels = read_labels(frame.assign(**{"Answer.taskAnswers": ['[{"k":{"label":"a"}}]', '[{"k']}))
    assert rows(labels.table) == [("H", "p", "a")]
    assert labels.dropped["reason"].tolist() == ["damaged JSON"]


def test_turk_numbered_items_with_ids_and_gold():
    inputs = "Input.id_1,Input.id_2,Input.text_1,Input.text_2,Input.gold_1,Input.gold_2"
    labels = read_labels(table(f"{TURK},{inputs},Answer.q1_k,Answer.q2_k", "H,1,p,,7,8,s,t,,b,a,b"))
    assert rows(labels.table) == [("7", "p", "a"), ("8", "p", "b")]
    assert rows(labels.gold) == [("8", "b")]


def test_turk_an_item_under_two_queries_is_not_one_task():
    frame = table(
        f"{TURK},Input.query,Input.doc1,Input.doc2,Answer.fit1,Answer.fit2",
        "H,1,p,,cats,d,e,yes,no",
        "I,2,p,,dogs,d,f,no,no",
    )
    with pytest.raises(ValueError, match="different 'query'"):
        read_labels(frame)
    assert votes(frame, task=["query", "doc"])[::2] == ["cats|d p yes", "dogs|d p no"]


def test_turk_a_task_uploaded_again_keeps_its_id():
    header = f"{TURK},Input.text,Answer.kind"
    first = table(header, "H1,1,p,,s,a", "H2,2,p,,t,a", "H3,3,p,,t,a")
    second = table(header, "H4,4,q,,s,b", "H5,5,r,,s,b", "H6,6,q,,t,b")
    assert votes([first, second]) == ["H1 p a", "H1 q b", "H1 r b", "H2 p a", "H3 p a", "H6 q b"]
    assert read_labels([first, second], task="HITId").table["task"].nunique() == 6


@pytest.mark.parametrize("step", [1, -1])
def test_turk_work_rejected_since_an_earlier_download(step):
    header = f"{TURK},Answer.kind"
    files = [table(header, "H,1,p,Submitted,a", "H,2,q,,b"), table(header, "H,1,p,Rejected,a")]
    assert votes(files[::step]) == ["H q b"]


def test_turk_the_last_answer_in_time_counts():
    frame = table(
        f"{TURK},SubmitTime,Answer.kind",
        "H,1,p,,Sun Nov 03 01:10:00 PST 2024,late",
        "H,2,p,,Sun Nov 03 01:50:00 PDT 2024,early",
    )
    assert votes(frame) == ["H p late"]


def test_a_question_and_an_input_share_a_name():
    turk = table(f"{TURK},Input.kind,Answer.kind", "H,1,p,,shown,given")
    appen = table("_unit_id,_worker_id,kind,kind", "H,p,given,shown", "H,q,other,shown")
    for frame in [turk, appen]:
        labels = read_labels(frame, label="kind")
        assert labels.table["label"][0] == "given"
        assert labels.inputs.loc["H", "kind"] == "shown"


def test_toloka_a_hint_teaches_only_after_a_miss():
    frame = table(
        "INPUT:x,OUTPUT:y,GOLDEN:y,HINT:text,ASSIGNMENT:worker_id,ASSIGNMENT:started",
        "4,a,,,p,2024-03-02T10:00:00",
        "1,a,b,Look,p,2024-03-01T10:00:00.250",
        "2,b,b,Look,p,2024-03-01T10:00:00.250",
        "3,a,b,,p,2024-03-01T11:00:00",
    )
    expected = ["test False", "teach <NA>", "test True", "test False", "work <NA>"]
    assert events(read_labels(frame)) == expected


def test_toloka_task_ids():
    frame = table("INPUT:x,INPUT:y,OUTPUT:z,ASSIGNMENT:worker_id", "a|b,c,1,p", "a,b|c,1,p")
    assert len(votes(frame)) == 2
    assert votes(frame.assign(**{"ASSIGNMENT:task_id": ["s", "t"]})) == ["s p 1", "t p 1"]


@pytest.mark.parametrize(
    "times",
    [
        ("10/1/2024 9:00:00", "9/30/2024 23:00:00"),
        ("10/1/24 9:00", "9/30/24 23:00"),
        ("01/10/2024 09:00", "30/09/2024 23:00"),
        ("2024-10-01T09:00:00", "2024-09-30T23:00:00"),
        ("45566.375", "45565.9"),
    ],
)
def test_appen_log_is_in_time_order_and_keeps_tainted_work(times):
    frame = table(
        "_unit_id,_created_at,_tainted,_worker_id,kind,kind_gold",
        f"1,{times[0]},true,p,a,",
        f"2,{times[1]},true,p,a,b",
    )
    assert events(read_labels(frame)) == ["test False", "teach <NA>", "work <NA>"]


def test_appen_log_of_the_sample():
    log = read_labels(FOLDER / "appen_full.csv").log
    assert list(log) == ["worker", "action", "rule", "correct"]
    assert log.groupby("worker")["action"].agg(" ".join).to_dict() == {
        "71": "test work",
        "72": "test teach work",
        "73": "work test test",
    }


def test_appen_gold_of_checkboxes_is_one_set():
    frame = table("_unit_id,_worker_id,tags,tags_gold", "1,p,a\nb,a\nb", "1,q,a,a\nb")
    assert rows(read_labels(frame).gold) == [("1", "a|b")]


def test_appen_personal_columns_cannot_be_named():
    frame = table("_unit_id,_worker_id,_city,_ip,kind", "1,p,Ulm,192.0.2.1,a")
    assert read_labels(frame).inputs.columns.empty
    with pytest.raises(ValueError, match="is none of"):
        read_labels(frame, worker="_city")


def test_aggregated_reports_are_refused():
    with pytest.raises(ValueError, match="full report"):
        read_labels(table("_unit_id,_unit_state,kind,kind:confidence", "1,finalized,a,1"))
    with pytest.raises(ValueError, match="aggregated"):
        read_labels(table("INPUT:x,OUTPUT:y,CONFIDENCE:y", "1,a,90%"))


def zooniverse(*classifications):
    return pd.DataFrame(
        {
            "classification_id": number,
            "user_name": user,
            "workflow_id": workflow,
            "metadata": json.dumps({"session": f"s{number}"}),
            "annotations": json.dumps([{"task": "T0", "task_label": "What?", "value": value}]),
            "subject_ids": 9,
        }
        for number, (user, workflow, value) in enumerate(classifications)
    )


@pytest.mark.parametrize(
    ("value", "label"),
    [
        (["Yes"], "Yes"),
        (["b", "a"], "a|b"),
        ([{"choice": "ZEBRA", "answers": {"HOWMANY": "2"}}], "ZEBRA"),
        ([{"value": "f3a9", "option": True, "label": "Kenya"}], "Kenya"),
        ([{"task": "T1", "value": "No"}, {"task": "T2", "value": [{"x": 1, "tool": 0}]}], "No"),
    ],
)
def test_zooniverse_kinds_of_question(value, label):
    assert votes(zooniverse(("p", 5, value))) == [f"9 p {label}"]


def test_zooniverse_workflows_of_one_size_are_listed():
    frame = zooniverse(("p", 5, "a"), ("q", 6, "b"))
    with pytest.raises(ValueError, match=r"5 .*6 .*workflow="):
        read_labels(frame, label="T0")
    assert votes(frame, workflow=6, label="What?") == ["9 q b"]


def test_zooniverse_anonymous_sessions_are_people():
    frame = zooniverse(("not-logged-in-f0", 5, "a"), ("not-logged-in-f0", 5, "b"))
    assert votes(frame) == ["9 not-logged-in-f0/s0 a", "9 not-logged-in-f0/s1 b"]


def studio(path, *answers):
    tasks = [
        {
            "id": task,
            "data": {"kind": text},
            "annotations": [
                {
                    "id": number,
                    "completed_by": 1,
                    "created_at": f"2024-03-0{day}T10:00:00Z",
                    "result": [{"from_name": "kind", "value": {"choices": [label]}}],
                }
            ],
        }
        for task, text, number, day, label in answers
    ]
    path.write_text(json.dumps(tasks))
    return path


def test_studio_separate_installs(tmp_path):
    ann = studio(tmp_path / "ann.json", (1, "s", 1, 1, "a"), (2, "t", 2, 1, "b"))
    bo = studio(tmp_path / "bo.json", (1, "t", 1, 2, "b"), (2, "u", 2, 2, "a"))
    assert votes([ann, bo]) == [
        "1 ann.json:1 a",
        "2 ann.json:1 b",
        "2 bo.json:1 b",
        "bo.json:2 bo.json:1 a",
    ]


def test_studio_a_later_download_of_one_install(tmp_path):
    early = studio(tmp_path / "early.json", (1, "s", 1, 1, "a"))
    late = studio(tmp_path / "late.json", (1, "s", 1, 1, "a"), (2, "t", 2, 2, "b"))
    assert votes([early, late]) == ["1 1 a", "2 1 b"]
    assert read_labels(late).inputs["kind"].tolist() == ["s", "t"]


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ('{"choices": ["b", "a"]}', "a|b"),
        ('[{"rating": 4}]', "4"),
        ('[{"taxonomy": [["Bird", "Kite"]]}]', "Bird > Kite"),
        ("[unsure]", "[unsure]"),
    ],
)
def test_studio_answers_in_a_csv(cell, label):
    frame = table("annotation_id,annotator,id,text", "1,p,1,Hello").assign(kind=cell)
    assert votes(frame) == [f"1 p {label}"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"id": 1,', "not valid JSON"),
        ("[1]", "not a list of tasks"),
        ('[{"annotations": [{"result": [1]}]}]', "task 1 is not"),
        ('[{"annotations": [{"result": [{"value": {"x": 1}}]}]}]', "out of scope"),
    ],
)
def test_bad_json(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ValueError, match=f"a.json.*{message}"):
        read_labels(tmp_path / "a.json")
