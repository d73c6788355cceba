import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdlib as cl
from crowdlib.allocation.orders import MAX_REPEATS
from crowdlib.labels.export import Labels


def rows(task, answers, workers=None):
    workers = workers or [f"extra{n}" for n in range(len(answers))]
    return pd.DataFrame({"task": task, "worker": list(workers), "label": list(answers)})


@pytest.fixture(scope="module")
def table():
    crowd = cl.Crowd.beta(8, 2)
    return cl.simulate_labels(crowd.sample(20, 0), tasks=200, labels_per_task=3).table.astype(str)


def test_among_equal_workers_split_tasks_come_before_unanimous_ones():
    table = cl.simulate_labels([0.8] * 20, tasks=200, labels_per_task=3).table
    split = table.groupby("task").label.nunique() > 1
    batch = cl.next_batch(table, size=30)
    assert list(batch.columns) == ["task"]
    assert len(batch) == 30
    assert split[batch.task].all()


def test_new_tasks_come_first_even_when_one_class_is_rare(table):
    skewed = table.assign(label=np.where(table.task.astype(int) < 10, table.label, "0"))
    batch = cl.next_batch(skewed, 10, [*table.task, "a", "b", "c"])
    assert set(batch.task[:3]) == {"a", "b", "c"}


@pytest.mark.parametrize("nothing", [None, pd.DataFrame(columns=["task", "worker", "label"])])
def test_a_project_with_no_labels_starts_evenly(nothing):
    batch = cl.next_batch(nothing, 25, range(11), gold={10: "yes"})
    assert sorted(batch.task.value_counts()) == [2] * 5 + [3] * 5
    assert 10 not in set(batch.task)


def test_only_open_tasks_are_bought_and_keep_the_callers_ids(table):
    batch = cl.next_batch(table, 8, tasks=[3, 4, 5, 5])
    assert len(batch) == 8
    assert set(batch.task) <= {3, 4, 5}
    assert batch.task.astype(str).equals(cl.next_batch(table, 8, ["3", "4", "5"]).task)
    assert cl.next_batch(table, 8, tasks=[]).empty
    assert cl.next_batch(table, 0).empty


def test_order_of_rows_and_lists_changes_nothing(table):
    tasks, workers = [*table.task.unique(), "a", "b"], ["new", "other", "1", "2"]
    shuffled = table.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(
        cl.next_batch(table, 50, tasks, workers=workers),
        cl.next_batch(shuffled, 50, tasks[::-1], workers=workers[::-1]),
    )


@pytest.mark.parametrize("method", ["crowdlib", "majority"])
def test_an_aggregation_gives_the_same_batch(table, method):
    assert cl.next_batch(cl.aggregate(table, method=method), 40).equals(cl.next_batch(table, 40))


def test_a_huge_size_is_bounded(table):
    assert cl.next_batch(table, 10**15).task.value_counts().max() == MAX_REPEATS


def test_gold_is_never_bought(table):
    urgent = cl.next_batch(table, 1).task[0]
    with pytest.warns(UserWarning, match="no labels"):
        batch = cl.next_batch(table, 999, [urgent, "new", "0"], gold={urgent: "1", "new": "0"})
    assert set(batch.task) == {"0"}


def test_an_export_offers_its_unlabelled_tasks_and_remembers_dropped_answers(table):
    export = Labels(
        table,
        inputs=pd.DataFrame({"text": ["x", "y"]}, pd.Index(["0", "unseen"], name="task")),
        dropped=pd.DataFrame({"task": ["unseen"], "worker": ["p"], "reason": ["rejected"]}),
    )
    assert cl.next_batch(export, 1).task[0] == "unseen"
    assert list(cl.next_batch(export, 5, ["unseen"], workers=["p", "q"]).worker) == ["q"]


def test_a_worker_who_contradicted_themselves_is_not_asked_again(table):
    torn = pd.concat([table, rows("torn", "01", "pp")])
    assert cl.next_batch(torn, 1).task[0] == "torn"
    assert cl.next_batch(torn, 5, ["torn"], workers=["p"]).empty


def test_the_better_worker_gets_the_more_valuable_label():
    truth = np.arange(60) % 2
    answers = {"good": truth, "a": truth, "b": truth, "coin": np.arange(60) // 2 % 2}
    table = pd.concat(
        pd.DataFrame({"task": range(60), "worker": name, "label": labels})
        for name, labels in answers.items()
    )
    assert list(cl.next_batch(table, 2, [99], workers=["coin", "good"]).worker) == ["good", "coin"]
    batch = cl.next_batch(table, 100, range(100, 200), workers=["coin", "stranger", "good"])
    share = batch.worker.value_counts()
    assert share["good"] > 60
    assert "coin" not in share


def test_unknown_workers_share_the_first_batch():
    batch = cl.next_batch(None, 60, range(30), workers=list("pqrstu"))
    assert batch.worker.value_counts().between(9, 11).all()
    assert not batch.duplicated().any()


@given(
    limits=st.dictionaries(st.integers(0, 25), st.integers(0, 40), min_size=1, max_size=6),
    size=st.integers(1, 150),
    cap=st.integers(1, 6),
    n_tasks=st.integers(1, 30),
)
def test_every_limit_holds_and_nothing_allowed_is_left(table, limits, size, cap, n_tasks):
    tasks = [str(task) for task in range(190, 190 + n_tasks)]
    limits = {str(worker): limit for worker, limit in limits.items()}
    batch = cl.next_batch(table, size, tasks, workers=limits, max_labels=cap)
    after = pd.concat([table, batch])
    counts, given_by = after.task.value_counts(), batch.worker.value_counts()
    assert len(batch) <= size
    assert not after.duplicated(["task", "worker"]).any()
    assert (counts[batch.task] <= cap).all()
    assert all(count <= limits[worker] for worker, count in given_by.items())
    if len(batch) < size:
        met = set(zip(after.task, after.worker, strict=True))
        free = [worker for worker in limits if given_by.get(worker, 0) < limits[worker]]
        wanting = [task for task in tasks if counts.get(task, 0) < cap]
        assert all((task, worker) in met for task in wanting for worker in free)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_buying_to_a_target_ends_and_delivers_it(n_classes):
    rng = np.random.default_rng(0)
    truth, table = rng.integers(n_classes, size=400), None
    for round_ in range(60):
        staff = [f"{round_}-{n}" for n in range(8)]
        batch = cl.next_batch(table, tasks=range(400), confidence=0.95, workers=staff)
        if batch.empty:
            break
        wrong = (rng.random(len(batch)) > 0.8) * rng.integers(1, n_classes, len(batch))
        table = pd.concat([table, batch.assign(label=(truth[batch.task] + wrong) % n_classes)])
    assert batch.empty
    result, aside = cl.aggregate(table), cl.expert_tasks(table, confidence=0.95).task
    assert set(result.confidence.index[result.confidence < 0.95]) == set(aside)
    assert (result.labels == truth).drop(aside).mean() > 0.94
    assert len(aside) < 40


def test_a_task_that_stays_split_goes_to_an_expert(table):
    stuck = pd.concat([table, rows("stuck", "01" * 15), rows("young", "01")])
    assert set(cl.next_batch(stuck, 10, ["stuck", "young"]).task) == {"young"}
    expert = cl.expert_tasks(stuck)
    assert expert[["task", "labels", "reason"]].to_numpy().tolist() == [
        ["stuck", 30, "more labels will not settle it"]
    ]
    assert expert.confidence[0] == pytest.approx(cl.aggregate(stuck).confidence["stuck"])
    assert cl.expert_tasks(stuck, gold={"stuck": "1"}).empty


def test_an_unsettled_task_at_the_cap_goes_to_an_expert(table):
    confidence = cl.aggregate(table).confidence
    expert = cl.expert_tasks(table, confidence=0.8, max_labels=3)
    assert 0 < len(expert) < 200
    assert set(expert.task) == set(confidence.index[confidence < 0.8])
    assert expert.confidence.is_monotonic_increasing


def test_one_class_so_far_still_gives_a_batch():
    assert len(cl.next_batch(rows("t", "yy"), 3, ["t", "u"])) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": None}, "size"),
        ({"size": -1}, "size"),
        ({"size": 2.5}, "size"),
        ({"confidence": 1}, "confidence"),
        ({"confidence": 95}, "confidence"),
        ({"max_labels": 0}, "max_labels"),
        ({"tasks": "abc"}, "tasks"),
        ({"tasks": ["a", None]}, "empty id"),
        ({"tasks": ["a", " "]}, "empty id"),
        ({"workers": []}, "workers"),
        ({"workers": 3}, "workers"),
        ({"workers": {"p": -1}}, "worker 'p'"),
        ({"workers": pd.Series({"p": 2})}, "to_dict"),
        ({"labels": None, "tasks": ["a"], "gold": ["a"]}, "gold must be"),
        ({"labels": None}, "tasks="),
        ({"labels": "labels.csv"}, "read_labels"),
    ],
)
def test_bad_input_is_named(table, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cl.next_batch(**{"labels": table, "size": 5} | arguments)


def test_second_opinions_do_not_depend_on_the_first_answer():
    labels = ["rare"] * 100 + ["common"] * 400
    table = pd.DataFrame({"task": range(500), "worker": np.arange(500) % 7, "label": labels})
    assert (cl.next_batch(table, 200).task < 100).mean() == pytest.approx(0.2, abs=0.07)


def test_weak_workers_who_err_independently_are_not_given_up_on():
    data = cl.simulate_labels([0.56] * 1500, tasks=500, labels_per_task=30)
    result = cl.aggregate(data.table)
    assert (result.probabilities.max(axis=1) < 0.7).mean() > 0.2
    assert cl.expert_tasks(result).empty


def test_a_target_beyond_the_crowd_ends_the_buying():
    rng = np.random.default_rng(0)
    task, worker = np.divmod(np.arange(300 * 6), 6)
    label = (rng.random(len(task)) < rng.beta(0.8, 0.8, 300)[task]).astype(int)  # Some are hard.
    table = pd.DataFrame({"task": task, "worker": worker, "label": label})
    assert len(cl.next_batch(table, confidence=0.8))
    assert cl.next_batch(table, confidence=0.995).empty
    assert len(cl.expert_tasks(table, confidence=0.995)) == 300
