import numpy as np
import pandas as pd
import pytest

import crowdlib as cl
from crowdlib.experiments.grading import grade, thin
from crowdlib.labels.votes import Votes


def test_scores_by_hand():
    probabilities = np.array([[0.75, 0.25], [0.72, 0.28], [0.5, 0.5], [0.995, 0.005]])
    grades = grade(probabilities, np.array([0, 1, 1, 0])).assign(set="s", method="m")
    row = cl.score_grades(grades).iloc[0]
    assert row["accuracy"] == 2.5 / 4
    assert row["log_loss"] == pytest.approx(-np.log([0.75, 0.28, 0.5, 0.995]).mean())
    assert row["calibration_error"] == pytest.approx((0.75 + 0.72 - 1 + 0.005) / 4)
    assert (row["sure"], row["sure_wrong"]) == (1, 0)


def test_a_truth_that_no_worker_named_counts_as_wrong():
    table = pd.DataFrame({"task": [1, 2], "worker": "p", "label": ["a", "b"]})
    truth = pd.DataFrame({"task": [1, 2, 3], "label": ["a", "c", "a"]})
    assert cl.grade_methods([cl.Dataset("s", table, truth, "")], ["majority"])[
        "right"
    ].tolist() == [1, 0]


def test_a_large_set_does_not_outweigh_a_small_one_in_the_curve():
    grades = pd.DataFrame({"set": list("abbb"), "confidence": 0.8, "right": [1.0, 0, 0, 0]})
    assert cl.reliability(grades.assign(method="m"))["accuracy"].tolist() == pytest.approx([0.5])


def test_thinning_keeps_at_most_so_many():
    votes = Votes([0, 1, 0, 0, 2, 2], range(6), [0] * 6, 3, 6, 2)
    assert np.bincount(thin(votes, 2, np.random.default_rng(0)).task).tolist() == [2, 1, 2]


def test_simulated_workers_have_the_accuracy_asked_for_and_meet_a_task_once():
    recalls = [[0.9, 0.6, 0.3], [0.5, 0.5, 1.0], [0.7, 0.8, 0.2], [0.0, 0.4, 0.6]]
    data = cl.simulate_labels(recalls, tasks=12_000, labels_per_task=3, classes=3)
    rows = data.table.merge(data.truth, on="task", suffixes=("", "_true"))
    right = (rows["label"] == rows["label_true"]).groupby([rows["worker"], rows["label_true"]])
    np.testing.assert_allclose(right.mean().unstack(), recalls, atol=0.03)
    assert not data.table.duplicated(["task", "worker"]).any()
    with pytest.raises(ValueError, match="labels_per_task must be at least 1 and at most 4"):
        cl.simulate_labels(recalls, classes=3)
