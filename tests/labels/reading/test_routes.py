"""One route, one result: however the same answers arrive, the votes are the same."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdlib import aggregate, read_labels
from crowdlib.labels.reading.gold import read_known
from tests.labels.reading.samples import annotation, rows, saved, table

ANSWER = st.tuples(
    st.sampled_from(["7", "007", "x"]), st.sampled_from("pqr"), st.sampled_from("ab")
)
BATCHES = st.lists(st.lists(ANSWER, min_size=1, max_size=5), min_size=2, max_size=3)


def in_turn(batches):
    result = None
    for batch in batches:
        result = aggregate(batch, earlier=result, method="majority")
    return result


def votes(*batches):
    return rows(in_turn(batches).coded.table().astype(str))


def last(batches):
    return sorted({answer[:2]: answer for batch in batches for answer in batch}.values())


@settings(max_examples=8, deadline=None)
@given(BATCHES)
def test_plain_tables(tmp_path_factory, batches):
    frames = [pd.DataFrame(batch, columns=["task", "worker", "label"]) for batch in batches]
    growing = [pd.concat(frames[: n + 1]) for n in range(len(frames))]
    folder = tmp_path_factory.mktemp("routes")
    files = [saved(folder / f"{n}.csv", frame) for n, frame in enumerate([*frames, growing[-1]])]
    numbered = frames[0].astype(object).replace({"task": {"7": 7.0}})
    routes = [
        [growing[-1]],
        [read_labels(files[-1])],
        [read_labels(files[:-1])],
        [read_labels(growing)],
        frames,
        growing,
        [read_labels(file) for file in files[:-1]],
        [read_labels(numbered), *frames[1:]],
    ]
    assert [votes(*route) for route in routes] == [last(batches)] * len(routes)


@settings(max_examples=5, deadline=None)
@given(BATCHES)
def test_rounds_of_a_project_that_numbers_each_upload_afresh(tmp_path_factory, batches):
    rounds, texts, first = [], {}, {}
    for day, batch in enumerate(batches, 1):
        tasks = {}
        for n, (text, worker, label) in enumerate(batch):
            new = {"id": 10 * day + n, "created_at": f"2024-03-0{day}T09:00:00Z", "annotations": []}
            task = tasks.setdefault(text, new | {"data": {"text": text}})
            time = f"2024-03-0{day}T10:0{n}:00Z"
            task["annotations"].append(annotation(10 * day + n, worker, time, kind=label))
            texts[str(first.setdefault(text, task["id"]))] = text
        rounds.append(list(tasks.values()))
    folder = tmp_path_factory.mktemp("rounds")
    files = [saved(folder / f"{n}.json", tasks) for n, tasks in enumerate(rounds)]
    whole = saved(folder / "whole.json", [task for tasks in rounds for task in tasks])
    for route in [whole], [files], files, [files[0], whole]:
        found = votes(*map(read_labels, route))
        assert sorted((texts[task], *rest) for task, *rest in found) == last(batches)


def test_workers_known_by_address_keep_their_number():
    first = table("task,worker,label", "1,192.0.2.1,a", "1,192.0.2.2,a")
    second = table("task,worker,label", "1,192.0.2.3,b", "2,192.0.2.1,b")
    found = votes(read_labels(first), read_labels(second))
    assert found == rows(read_labels([first, second]).table)
    assert [worker[-1] for _, worker, _ in found] == ["1", "2", "3", "1"]


def test_zooniverse_renames_visitors_in_each_download():
    def download(suffix, size):
        answer = json.dumps([{"task": "T0", "value": "Yes"}])
        fields = {"classification_id": range(size), "subject_ids": range(size)}
        return pd.DataFrame(fields).assign(user_name=f"not-logged-in-{suffix}", annotations=answer)

    files = [download("aa", 2), download("bb", 3)]
    right = [(str(n), "not-logged-in-aa", "Yes") for n in range(3)]
    assert votes(read_labels(files)) == votes(*map(read_labels, files)) == right


def test_work_rejected_since_an_earlier_result_stays_out():
    header = "HITId,AssignmentId,WorkerId,AssignmentStatus,Answer.kind"
    files = table(header, "H,1,p,Submitted,a"), table(header, "H,1,p,Rejected,a", "H,2,q,,b")
    assert votes(*map(read_labels, files)) == [("H", "q", "b")]


def test_a_rater_keeps_their_name_from_folder_to_folder(tmp_path):
    folders = [tmp_path / "1", tmp_path / "2"]
    for folder in folders:
        folder.mkdir()
        for name in "ann", "bo":
            saved(folder / name, f"item,label\n{folder.name},a\n")
    right = [(task, name, "a") for task in "12" for name in ("ann", "bo")]
    assert votes(read_labels(folders)) == votes(*map(read_labels, folders)) == right


def test_an_edited_table_is_not_read_again():
    first = read_labels(table("task,worker,label", "1,p,a", "1,q,b"))
    first.table.loc[0, "label"] = "b"
    found = votes(first, read_labels(table("task,worker,label", "2,p,a")))
    assert found == [("1", "p", "b"), ("1", "q", "b"), ("2", "p", "a")]


def test_known_answers_add_up_and_follow_a_task_to_its_first_id():
    header = "HITId,WorkerId,Input.text,Answer.kind"
    files = [table(header, "H1,p,s,Yes", "H2,p,t,no"), table(header, "H3,q,s,Yes")]
    gold = [table("task,label", "H3,no", "H2,no"), table("task,gold", "H1,YES")]
    assert rows(read_labels(files, gold=gold).gold) == [("H1", "Yes"), ("H2", "no")]
    earlier = aggregate(
        read_labels(files[0]), audit=pd.DataFrame({"task": ["H2"], "label": "no", "weight": 4})
    )
    coded = aggregate(read_labels(files[1]), [{"H3": "no"}, {"H2": "no"}], earlier=earlier).coded
    assert rows(coded.gold_table()) == [("H1", "no"), ("H2", "no")]
    assert rows(coded.audit_table()) == [("H2", "no", 4)]


def test_a_filled_in_audit_keeps_its_weights_and_its_question():
    labels = read_labels(table("task,worker,tree", "1,p,oak", "2,p,elm"))
    sheet = table("task,question,label,weight", "1,tree,Oak,2.5", "2,tree,,1", "2,age,old,1")
    assert rows(read_known(sheet, labels)) == [("1", "oak", 2.5)]
    with pytest.raises(ValueError, match="weight above 0"):
        read_known(sheet.assign(weight="heavy"), labels)
