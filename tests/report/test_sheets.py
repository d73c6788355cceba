"""expert.csv and audit.csv, which people fill in and the next report reads."""

import pandas as pd
import pytest

import crowdlib as cl


def fill(path, column, truth, rows=None):
    sheet = pd.read_csv(path, dtype=str)
    sheet[column] = sheet.task[:rows].map(truth.set_index("task").label)
    sheet.assign(remark="looked twice").to_csv(path, index=False)
    return sheet.dropna(subset=column)


def test_the_audit_is_asked_for_blind_and_comes_back_with_its_weights(crowd, tmp_path):
    export = crowd[0].assign(truth_or_not="?", weight=crowd[0].task + " kg")
    first = cl.write_report(export, tmp_path, inputs=["truth_or_not", "weight"], label="label")
    assert "not measured" in first.summary and "fill in audit.csv" in first.summary
    blank = pd.read_csv(tmp_path / "audit.csv")
    assert len(blank) == 100 and not blank.isin(["yes", "no"]).any(axis=None)

    filled = fill(tmp_path / "audit.csv", "label", crowd[1], 80)
    expected = cl.aggregate(crowd[0], audit=filled.astype({"weight": float})).accuracy
    assert expected != cl.aggregate(crowd[0], audit=filled[["task", "label"]]).accuracy
    for given in {}, {"audit": tmp_path / "audit.csv"}:
        again = cl.write_report(crowd[0], tmp_path, **given)
        assert again.aggregation.accuracy == expected
        assert "measured by an audit of 80 tasks" in again.summary and again.audit.empty
    more = cl.write_report(crowd[0], tmp_path, audit_size=20)
    assert "audit-2.csv" in more.summary and not more.audit.task.isin(filled.task).any()


def test_an_experts_answers_are_kept_as_gold_round_after_round(crowd, tmp_path):
    known, saved = set(), {}
    for name in "expert.csv", "expert-2.csv", "expert-3.csv":
        report = cl.write_report(crowd[0], tmp_path, max_labels=5)
        assert set(report.labels.task[report.labels.status == "gold"]) == known
        assert f"fill in {name}" in report.summary and not report.aggregation.accuracy.audited
        assert {path: path.read_bytes() for path in saved} == saved
        known |= set(fill(tmp_path / name, "gold", crowd[1], 3).task)
        saved[tmp_path / name] = (tmp_path / name).read_bytes()


def test_a_sheet_follows_a_growing_export_but_is_not_taken_for_another(crowd, tmp_path):
    cl.write_report(crowd[0][:1000], tmp_path)
    fill(tmp_path / "audit.csv", "label", crowd[1])
    assert cl.write_report(crowd[0], tmp_path).aggregation.accuracy.audited
    other = crowd[0].assign(label=crowd[0].label.to_numpy()[::-1])
    with pytest.raises(FileExistsError, match="filled in for other labels"):
        cl.write_report(other, tmp_path)


def test_each_question_has_its_own_rows_in_a_sheet(crowd, tmp_path):
    form = crowd[0].assign(colour=crowd[0].label.map({"yes": "red", "no": "blue"}))
    form = form.rename(columns={"label": "broken"})
    first = cl.write_report(form, tmp_path, audit_size=10)
    assert list(first.questions) == ["broken", "colour"] and first.next_batch.task.is_unique
    assert first.labels.question.value_counts().tolist() == [300, 300]
    fill(tmp_path / "audit.csv", "label", crowd[1], 10)
    again = cl.write_report(form, tmp_path).questions
    assert [part.aggregation.is_audit.sum() for part in again.values()] == [10, 0]
    with pytest.raises(ValueError, match="several questions"):
        cl.write_report(form, None, gold=crowd[1])
