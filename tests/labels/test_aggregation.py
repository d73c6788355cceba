"""`aggregate` as a user calls it, above all on the small inputs that other tools get wrong."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal

import crowdlib as cl
from crowdlib.labels.methods import METHODS

every_method = pytest.mark.parametrize("method", METHODS)


def table(*rows):
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


def crowd(classes=2, tasks=60, rng=0):
    skills = [0.9, 0.85, 0.8, 0.7, 0.6, 0.5]
    return cl.simulate_labels(skills, tasks=tasks, labels_per_task=3, classes=classes, rng=rng)


def accuracy(result, data):
    return np.mean(result.labels.to_numpy() == data.truth["label"].to_numpy())


def test_text_that_looks_missing_or_numeric_stays_text():
    pairs = [("007", "NA"), ("7", "None"), ("1e3", "null")]
    result = cl.aggregate(table(*[(task, w, label) for task, label in pairs for w in "pq"]))
    assert result.labels.to_dict() == dict(pairs)
    assert result.probabilities.shape == (3, 3)


@every_method
@pytest.mark.parametrize(
    ("values", "dtype"),
    [([False, True], bool), ([10, 9], int), (["b", "a"], "category"), ([True, False], "boolean")],
)
def test_labels_come_back_in_the_callers_values(values, dtype, method):
    rows = crowd().table
    text = cl.aggregate(rows.astype(str), method=method)
    own = rows.assign(label=rows["label"].map(dict(enumerate(values))).astype(dtype))
    result = cl.aggregate(own, method=method)
    expected = text.probabilities.loc[result.labels.index.astype(str)].to_numpy()
    found = np.transpose([result.probabilities[value] for value in values])
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert result.labels.tolist() == [values[k] for k in expected.argmax(axis=1)]
    assert {type(value) for value in result.labels.tolist()} == {type(values[0])}


@every_method
def test_a_worker_has_one_vote(method):
    rows = table(*[(1, "p", "a")] * 3, (1, "q", "b"), (1, "r", "b"))
    result = cl.aggregate(rows, method=method)
    assert (result.labels[1], result.counts[1]) == ("b", 3)
    assert result.dropped.to_numpy().tolist() == [[1, "p", "a", "repeat by the same worker"]] * 2


def test_a_worker_who_wavers_is_taken_at_their_last_answer():
    result = cl.aggregate(table(*[(1, "p", x) for x in "abb"], *[(2, "p", x) for x in "ab"]))
    assert result.labels.to_dict() == {1: "b", 2: "b"}
    assert len(result.dropped) == 3


@every_method
@pytest.mark.parametrize("size", [1000, 20_000])
def test_one_task_and_a_great_many_workers(method, size):
    rows = pd.DataFrame({"task": 1, "worker": range(size)})
    rows["label"] = np.where(rows["worker"] < 0.4 * size, "a", "b")
    result = cl.aggregate(rows, method=method)
    assert result.labels[1] == "b"
    assert np.isfinite(result.probabilities).all(axis=None)


@every_method
def test_a_tie_is_flagged_whatever_the_row_order(method):
    rows = table((1, "p", "b"), (1, "q", "a"))
    for result in cl.aggregate(rows, method=method), cl.aggregate(rows[::-1], method=method):
        assert (result.labels[1], result.tied[1]) == ("a", True)
        assert result.confidence[1] == pytest.approx(0.5)


@pytest.mark.parametrize("labels", ["a", "aaaaa", "ab" * 500, "a" * 990 + "b" * 10, "a" * 1000])
def test_one_unchecked_worker_is_not_certainty(labels):
    result = cl.aggregate(table(*[(task, "p", label) for task, label in enumerate(labels)]))
    assert "".join(result.labels) == labels
    assert result.confidence.max() < 0.99
    assert result.workers.loc["p", "high"] - result.workers.loc["p", "low"] > 0.5
    assert np.isnan(result.agreement)


@every_method
def test_one_class_only(method):
    result = cl.aggregate(table(*[(task, w, 5) for task in range(4) for w in "pq"]), method=method)
    assert result.labels.tolist() == [5] * 4
    assert result.probabilities.columns.tolist() == [5, "(other)"]
    assert result.probabilities.sum(axis=1).tolist() == pytest.approx([1] * 4)


def test_empty_labels_invent_nothing():
    empty = [(2, "p", None), (2, "q", ""), (2, "silent", " "), (None, "p", "a"), (3, None, "b")]
    result = cl.aggregate(table((1, "p", "a"), (1, "q", "a"), (4, "q", "b"), *empty))
    assert result.labels.to_dict() == {1: "a", 4: "b"}
    assert result.unlabelled.tolist() == [2, 3]
    assert result.workers.index.tolist() == ["p", "q"]
    reasons = result.dropped["reason"].value_counts().to_dict()
    assert reasons == {"empty label": 3, "no task": 1, "no worker": 1}


def test_a_rater_with_no_answers_changes_nothing():
    rows = crowd().table
    listed = rows.astype({"worker": pd.CategoricalDtype(range(9))})
    assert_frame_equal(cl.aggregate(listed).probabilities, cl.aggregate(rows).probabilities)


@every_method
def test_gold_overrules_the_vote_and_moves_the_workers(method):
    rows = table((1, "p", "a"), (1, "q", "a"), (1, "r", "b"))
    before, after = (cl.aggregate(rows, gold, method=method) for gold in (None, {1: "b"}))
    assert (after.labels[1], after.confidence[1], after.is_gold[1]) == ("b", 1, True)
    assert np.sign(after.workers["accuracy"] - before.workers["accuracy"]).tolist() == [-1, -1, 1]


def test_gold_is_matched_across_types_or_named():
    rows = table((1, "p", 0), (1, "q", 0), (2, "p", 1))
    gold = pd.DataFrame({"task": ["1", "9", "2"], "label": ["1", "0", None]})
    with pytest.warns(UserWarning, match="no labels: '9'") as caught:
        result = cl.aggregate(rows, gold)
    assert caught[0].filename == __file__
    assert result.labels[1] == 1
    assert result.is_gold.tolist() == [True, False]
    assert set(result.dropped["reason"]) == {"gold for a task with no labels", "empty gold answer"}


def test_gold_may_name_a_class_that_nobody_chose():
    with pytest.warns(UserWarning, match="no worker chose: 'c'"):
        result = cl.aggregate(table((1, "p", "a"), (2, "p", "b")), pd.Series({1: "c"}))
    assert result.labels.to_dict() == {1: "c", 2: "b"}


def test_an_exports_gold_is_used_and_may_accept_several_answers():
    rows = table(*[("1", w, x) for w, x in zip("pqrstu", "aaabbc", strict=True)])
    labels = cl.Labels(rows, gold=pd.DataFrame({"task": "1", "label": ["b", "c"]}))
    result = cl.aggregate(labels)
    assert (result.labels["1"], result.confidence["1"]) == ("b", 1)
    assert result.probabilities.loc["1", "a"] == 0
    assert_frame_equal(cl.aggregate(rows, {"1": ["b", "c"]}).tasks, result.tasks)
    assert cl.aggregate(labels, {"1": "a"}).labels["1"] == "a"


@pytest.mark.parametrize("method", ["crowdlib", "mean-field"])
@pytest.mark.parametrize(("skill", "tasks"), [(1, 30), (1, 5000), (0.9, 500)])
def test_ten_gold_answers_expose_an_inverted_majority(method, skill, tasks):
    data = cl.simulate_labels([skill] * 2 + [1 - skill] * 3, tasks=tasks)
    result = cl.aggregate(data.table, data.truth[:10], method=method)
    assert accuracy(result, data) >= 0.98
    assert result.workers["flag"].tolist() == ["none"] * 2 + ["inverted"] * 3


@pytest.mark.parametrize("classes", [2, 3])
def test_workers_seen_once_or_twice(classes):
    skills = np.random.default_rng(0).beta(4, 2, 12_000)
    data = cl.simulate_labels(skills, tasks=4000, labels_per_task=3, classes=classes)
    scores = cl.score_grades(cl.grade_methods([data], ["crowdlib", "majority"]))
    assert scores["accuracy"][0] >= scores["accuracy"][1] - 0.002
    assert scores["calibration_error"][0] < 0.05


@every_method
@given(seed=st.integers(0, 1000), classes=st.integers(2, 4))
def test_row_order_and_names_do_not_matter(method, seed, classes):
    rows = crowd(classes, 20, seed).table
    rows = pd.concat([rows, rows[:9]])
    result = cl.aggregate(rows, method=method, classes=range(classes))
    shuffled = rows.sample(frac=1, random_state=seed)
    again = cl.aggregate(shuffled, method=method, classes=range(classes))
    for name in "probabilities", "tasks", "workers", "dropped":
        assert_frame_equal(getattr(again, name), getattr(result, name), check_exact=True)
    renamed = cl.aggregate(-shuffled, method=method, classes=-np.arange(classes))
    np.testing.assert_allclose(renamed.probabilities[::-1], result.probabilities, atol=1e-6)
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)


def test_batches_pool_and_no_label_counts_twice():
    data = crowd()
    rows, gold = data.table, data.truth[:5]
    whole, first = cl.aggregate(rows, gold), cl.aggregate(rows[:100], gold)
    second = cl.aggregate(rows[80:150], earlier=first)
    for batch, earlier in (rows[100:], first), (rows, first), (rows[150:], [first, second]):
        result = cl.aggregate(batch, earlier=earlier)
        assert_frame_equal(result.probabilities, whole.probabilities)
        assert_series_equal(result.counts, whole.counts)
    assert second.dropped["reason"].tolist() == ["repeat by the same worker"] * 20


def test_a_later_batch_replaces_an_answer_and_matches_ids_across_types():
    first = cl.aggregate(table((1, "p", "a"), (2, "p", "a")))
    result = cl.aggregate(table(("1", "p", "b")), earlier=first)
    assert result.labels.to_dict() == {1: "b", 2: "a"}


def test_classes_set_the_columns():
    result = cl.aggregate(table((1, "p", "a"), (1, "q", "a")), classes=["c", "a", "b"])
    assert result.probabilities.columns.tolist() == ["c", "a", "b"]
    assert result.labels[1] == "a"


@pytest.mark.parametrize("method", ["crowdlib", "mean-field", "dawid-skene"])
def test_running_out_of_iterations_is_not_convergence(method):
    rows = crowd().table
    result = cl.aggregate(rows, method=method, max_iterations=1)
    assert (result.iterations, result.converged) == (1, False)
    assert "not converged" in repr(result)
    assert cl.aggregate(rows, method=method, max_iterations=1000).converged


ROWS = table((1, "p", "a"), (1, "q", "b"))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("labels.csv", {}, "read_labels"),
        (ROWS.rename(columns={"task": "item"}), {}, "it has item, worker, label"),
        (ROWS[:0], {}, "no labels to aggregate"),
        (ROWS.assign(label=[["a"], ["b"]]), {}, "label must be a single value"),
        (table(*[(1, n, f"text {n}") for n in range(2001)]), {}, "free text"),
        (ROWS, {"method": "best"}, "'majority'"),
        (ROWS, {"classes": ["a", "c"]}, "not among the classes: 'b'"),
        (ROWS, {"classes": ["a", "b", "a"]}, "each class once"),
        (ROWS, {"classes": "ab"}, "must be a list"),
        (ROWS, {"classes": ["a", "b"], "gold": {1: "c"}}, "known answers are not among"),
        (ROWS, {"gold": ROWS[["task"]]}, "gold must be a table"),
        (ROWS, {"gold": {1: "A"}}, "Spell them alike"),
        (ROWS, {"gold": {1: [True, False]}}, "Spell them alike"),
        (ROWS, {"earlier": ROWS}, "earlier must be a result"),
        (ROWS, {"max_iterations": 0}, "at least 1"),
    ],
)
def test_bad_input_names_its_cause(labels, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cl.aggregate(labels, **options)
