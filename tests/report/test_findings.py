import re
import shutil
from itertools import permutations
from pathlib import Path

import numpy as np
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
    accuracy = report.aggregation.accuracy
    assert report.summary.startswith(f"Accuracy is about {accuracy.estimate:.0%}")
    assert f"{accuracy.low:.0%} to {accuracy.high:.0%}), not measured" in report.summary
    assert f"({settled} of 300," in report.summary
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
    report = cl.write_report(FOLDER / name, None)
    dropped = report.questions[report.export.question].dropped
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


def test_ids_sort_naturally_and_a_worker_with_one_label_does_not_lead(crowd):
    wrong = crowd[1][:1].assign(
        worker="once", label=lambda t: t.label.map({"yes": "no", "no": "yes"})
    )
    honest = crowd[0][~crowd[0].worker.isin(["w0", "w1", "w2"])]
    report = cl.write_report(pd.concat([honest, wrong]), None, gold=crowd[1][:1])
    assert report.labels.task.str[1:].astype(int).is_monotonic_increasing
    assert report.workers.high.is_monotonic_increasing
    assert report.workers.set_index("worker").accuracy.idxmin() == "once"


def test_a_class_is_shown_with_the_one_it_is_mistaken_for():
    rows = [(t, w, "abc"[t % 3]) for t in range(60) for w in range(5)]
    rows = [(t, w, "c" if label == "a" and w == t % 5 else label) for t, w, label in rows]
    report = cl.write_report(pd.DataFrame(rows, columns=["task", "worker", "label"]), None)
    first = report.classes.set_index("label").loc["a"]
    assert first.mistaken_for == "c" and first.mistaken == pytest.approx(1 / 5, abs=0.03)
    assert first.share_low < 1 / 3 < first.share_high and "c (20%)" in report.html


def test_a_team_is_named_for_tasks_that_they_have_not_seen(crowd):
    prices = {"w3": 0.1, "w4": 0.1, "new": 0.2}
    report = cl.write_report(crowd[0], None, prices=prices, budget=3)
    batch = report.next_batch
    assert set(batch.worker) <= set(prices) and batch.merge(crowd[0], on=["task", "worker"]).empty
    assert 2.8 <= batch.worker.map(prices).sum() <= 3.001
    assert f"for {batch.price.sum():.2f}" in report.summary


def test_buying_is_not_advised_where_the_whole_crowd_errs_together():
    data = cl.simulate_labels([0.95] * 30, tasks=500, labels_per_task=12, hard=0.6)
    report = cl.write_report(data.table, None, audit=data.truth[:200], confidence=0.95)
    assert not report.worth_buying and not re.search(r"Buy \d", report.summary)
    assert set(report.expert.task) == set(report.review.task) != set()


def test_models_stand_beside_the_people(crowd, tmp_path):
    crowd[1].assign(worker="oracle").to_csv(tmp_path / "oracle.csv", index=False)
    export = crowd[0].assign(text="It says " + crowd[0].task.map(crowd[1].set_index("task").label))
    report = cl.write_report(export, tmp_path, models=tmp_path / "oracle.csv", content="text")
    assert set(pd.read_csv(tmp_path / "models.csv").model) == {"oracle", "content"}
    assert f"Labels saved: {report.aggregation.labels_saved:,.0f}" in report.summary
    assert "oracle" in report.html and report.aggregation.labels_saved > 0
    with pytest.raises(ValueError, match=r"There are: .*'text'"):
        cl.write_report(export, None, content="body")


@pytest.mark.parametrize("top", [5, 100])
def test_ratings_have_scores(top, tmp_path):
    rng = np.random.default_rng(0)
    given = pd.DataFrame({"task": np.arange(240) // 4, "worker": np.arange(240) % 4})
    given["label"] = (top * (given.task / 60 + rng.normal(0, 0.1, 240))).round().clip(1, top)
    report = cl.write_report(given, tmp_path, kind="rating", confidence=0.99)
    assert (
        len(pd.read_excel(tmp_path / "tables.xlsx", "review", engine="openpyxl"))
        == len(report.review)
        > 0
    )
    assert report.labels.score.corr(report.labels.task.astype(int)) > 0.9
    assert f"({report.labels.low[0]:.4g} to {report.labels.high[0]:.4g})" in report.html
    assert "Leniency" in report.html and "nan" not in report.html


def test_questions_of_different_kinds_share_the_files(crowd, tmp_path):
    form = crowd[0].assign(size=np.arange(1500) // 5 + np.arange(1500) % 7)
    form = {q: cl.read_labels(form, label=q) for q in ("label", "size")}
    report = cl.write_report(form, tmp_path, kind={"size": "rating"})
    assert [part.aggregation.kind for part in report.questions.values()] == ["class", "rating"]
    written = pd.read_csv(tmp_path / "labels.csv").groupby("question").score.count()
    assert written.to_dict() == {"label": 0, "size": 300}


def test_ticked_boxes_are_shown_by_option():
    ticks = ["cat|dog", "dog|cat", "cat|dog|bird", "(none)", "(none)"]
    given = pd.DataFrame({"task": "t", "worker": list("pqrsu"), "label": ticks})
    report = cl.write_report(given, None, kind="multiple")
    assert report.labels.label.tolist() == ["cat|dog"]
    assert set(report.classes.label) == {"bird", "cat", "dog"} and "nan" not in report.html


def test_a_campaigns_file_is_read_and_left_as_it_was(tmp_path):
    stored = Path(__file__).parents[1] / "campaign/campaign-1.db"
    path = shutil.copy(stored, tmp_path)
    report = cl.write_report(path, tmp_path / "report")
    assert Path(path).read_bytes() == stored.read_bytes()
    with cl.Campaign.open(path) as campaign:
        expected = campaign.results()
    assert sorted(report.labels.confidence) == pytest.approx(sorted(expected.confidence))
