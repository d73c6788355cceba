from itertools import permutations

import pandas as pd
import pytest

import crowdlib as cl
from tests.labels.reading.samples import FOLDER, SAMPLES, rows, table


@pytest.fixture(scope="module")
def report(crowd):
    return cl.write_report(crowd[0], None, gold=crowd[1][:20], max_labels=7)


def test_answers_are_those_of_aggregate(crowd, report):
    result = cl.aggregate(crowd[0], crowd[1][:20])
    labels = report.labels.set_index("task")
    assert labels.label.to_dict() == result.labels.to_dict()
    assert labels.confidence.to_dict() == pytest.approx(result.confidence.to_dict())
    assert set(labels.index[labels.status == "gold"]) == set(crowd[1].task[:20])
    agreeing = crowd[0].merge(report.labels[["task", "label"]]).groupby("task").size()
    assert labels.agreeing.to_dict() == agreeing.reindex(labels.index, fill_value=0).to_dict()


def test_every_unsettled_task_is_bought_for_or_handed_over(report):
    unsettled = set(report.labels.task[report.labels.confidence < 0.9])
    bought, expert = set(report.next_batch.task), set(report.expert.task)
    assert bought and not bought & expert
    assert bought | expert == unsettled <= set(report.review.task)
    assert report.next_batch.to_buy.max() <= 2
    assert report.review.to_buy.sum() == report.next_batch.to_buy.sum()


def test_the_summary_counts_what_the_tables_hold(report):
    settled = (report.labels.confidence >= 0.9).sum()
    assert report.summary.startswith(f"{settled} of 300 tasks")
    assert f"Buy {report.next_batch.to_buy.sum()} more labels" in report.summary
    assert report.summary.splitlines()[0] in report.html


def test_a_budget_and_a_cap(crowd):
    assert cl.write_report(crowd[0], None, size=7).next_batch.to_buy.sum() == 7
    capped = cl.write_report(crowd[0], None, max_labels=5)
    assert capped.next_batch.empty
    assert set(capped.expert.task) == set(capped.review.task) != set()


def test_flagged_workers_come_first_with_their_gold_record(crowd, report):
    first = report.workers[:3].set_index("worker").flag.to_dict()
    assert first == {"w0": "random", "w1": "inverted", "w2": "one-sided"}
    workers, gold = report.workers.set_index("worker"), crowd[1][:20]
    for column, on in ("gold_answered", ["task"]), ("gold_right", ["task", "label"]):
        counts = crowd[0].merge(gold, on=on).groupby("worker").size()
        assert workers[column].to_dict() == counts.reindex(workers.index, fill_value=0).to_dict()


def test_agreement_by_class_against_counting_pairs(crowd, report):
    pairs = [p for _, given in crowd[0].groupby("task").label for p in permutations(given, 2)]
    for row in report.classes.itertuples():
        echoes = [second == first for first, second in pairs if first == row.label]
        assert row.agreement == pytest.approx(sum(echoes) / len(echoes))


def test_doubtful_gold_ties_and_empty_tasks_are_for_review():
    wide = table("item,ann,bo,cy,gold", "1,a,a,b,b", "2,a,b,,", "3,,,,", "4,,,,a", "5,a,a,a,a")
    report = cl.write_report(wide, None)
    review = report.review.set_index("task")
    assert list(review.index) == ["1", "2", "3"]
    assert review.loc["1", ["reason", "runner_up"]].tolist() == ["doubtful gold", "a"]
    assert review.loc["3", "reason"] == "no usable label"
    assert set(report.labels.task) == {"1", "2", "5"}
    assert set(report.next_batch.task) == {"2", "3"}
    reasons = report.dropped.reason.value_counts().to_dict()
    assert reasons == {"no answer": 7, "gold for a task with no labels": 1}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_accounts_for_what_it_dropped(name):
    dropped = cl.write_report(FOLDER / name, None).dropped
    assert dropped[dropped.file == name].reason.value_counts().to_dict() == SAMPLES[name][1]


def test_one_worker_and_one_class():
    report = cl.write_report(table("task,worker,label", "1,p,a", "2,p,a"), None)
    assert rows(report.classes[["label", "tasks"]]) == [("a", 2)]
    assert "single label" in report.summary
    assert "(other)" not in report.html and "nan" not in report.html


def test_row_order_changes_nothing(crowd, report):
    other = cl.write_report(crowd[0][::-1], None, gold=crowd[1][:20], max_labels=7)
    assert other.html == report.html


def test_labels_that_were_read_already(crowd, report):
    labels = cl.read_labels(crowd[0])
    pd.testing.assert_frame_equal(
        cl.write_report(labels, None, gold=crowd[1][:20]).labels, report.labels
    )
    with pytest.raises(TypeError, match="give label to read_labels"):
        cl.write_report(labels, None, label="kind")


def test_no_usable_answer():
    rejected = table("HITId,WorkerId,AssignmentStatus,Answer.kind", "h,w,Rejected,a")
    with pytest.raises(ValueError, match=r"Left out: rejected \(1\)"):
        cl.write_report(rejected, None)
