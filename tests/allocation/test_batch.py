import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdlib as cl
from crowdlib.allocation.orders import MAX_REPEATS
from crowdlib.labels.export import Labels

ANY_PRICE = {"error_cost": 1e30}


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
    batch = cl.next_batch(table, 8, tasks=[3, 4, 5, 5], **ANY_PRICE)
    assert len(batch) == 8
    assert set(batch.task) <= {3, 4, 5}
    assert batch.task.astype(str).equals(cl.next_batch(table, 8, ["3", "4", "5"], **ANY_PRICE).task)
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
    assert cl.next_batch(table, 10**15, **ANY_PRICE).task.value_counts().max() == MAX_REPEATS


def test_a_known_answer_is_never_bought(table):
    urgent = cl.next_batch(table, 1).task[0]
    with pytest.warns(UserWarning, match="no labels"):
        result = cl.aggregate(table, {urgent: "1", "new": "0"}, audit={"1": "0", "later": "0"})
    batch = cl.next_batch(result, 999, [urgent, "new", "later", "0", "1"], **ANY_PRICE)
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
    assert len(cl.next_batch(torn, 5, ["torn"], workers=["q"])) == 1
    assert cl.next_batch(torn, 5, ["torn"], workers=["p"]).empty


def test_the_better_worker_gets_the_more_valuable_label():
    truth = np.arange(60) % 2
    answers = {"good": truth, "a": truth, "b": truth, "coin": np.arange(60) // 2 % 2}
    table = pd.concat(
        pd.DataFrame({"task": range(60), "worker": name, "label": labels})
        for name, labels in answers.items()
    )
    assert cl.next_batch(table, 2, [99], workers=["coin", "good"]).worker[0] == "good"
    limits = dict.fromkeys(["coin", "stranger", "good"], 100)
    share = cl.next_batch(table, 100, range(100, 200), workers=limits).worker.value_counts()
    assert share["good"] > 60
    assert "coin" not in share
    team = cl.next_batch(table, 100, range(100, 200), workers=list(limits))
    assert team.worker.value_counts().to_dict() == {"good": 50, "stranger": 50}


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
    batch = cl.next_batch(table, size, tasks, workers=limits, max_labels=cap, **ANY_PRICE)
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


def test_a_task_that_stays_split_goes_to_an_expert():
    data = cl.simulate_labels([0.9] * 20, tasks=300, labels_per_task=8, hard=0.5)
    table = data.table.astype(str)
    stuck = pd.concat([table, rows("stuck", "01" * 50 + "1" * 20), rows("young", "01")])
    result = cl.aggregate(stuck)
    assert set(cl.next_batch(result, 50, ["stuck", "young"]).task) == {"young"}
    expert = cl.expert_tasks(result, ["stuck", "young"])
    assert expert[["task", "labels", "reason"]].to_numpy().tolist() == [
        ["stuck", 120, "more labels will not settle it"]
    ]
    assert expert.confidence[0] == pytest.approx(result.confidence["stuck"])
    assert cl.expert_tasks(stuck, ["stuck"], gold={"stuck": "1"}).empty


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
        ({"budget": 5}, "needs prices"),
        ({"budget": -1, "prices": 1}, "budget"),
        ({"prices": "0.05"}, "prices must be a number"),
        ({"prices": {"p": 0}}, "price of worker 'p'"),
        ({"prices": {"p": 1}, "workers": ["p", "q"]}, "none for the workers 'q'"),
        ({"workers": ["p"], "seen": ["p"]}, "seen must be"),
        ({"error_cost": 0}, "error_cost"),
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


def test_second_opinions_go_to_both_first_answers():
    def share_of_ones(ones):
        table = pd.DataFrame({"task": range(1000), "worker": range(1000)})
        table["label"] = (table.task < ones).astype(int)
        return (cl.next_batch(table, 100).task < ones).mean()

    assert share_of_ones(450) == pytest.approx(0.45, abs=0.12)


@pytest.mark.parametrize(("accuracy", "guessing"), [(0.5, True), (0.57, False)])
def test_guessers_are_given_up_on_and_weak_workers_are_not(accuracy, guessing):
    data = cl.simulate_labels([accuracy] * 300, tasks=400, labels_per_task=15)
    for result in cl.aggregate(data.table), cl.aggregate(data.table, data.truth[:50]):
        batch = cl.next_batch(result, 100)
        assert batch.empty == guessing == ("no more than chance" in batch.attrs["reason"])


def test_gold_shows_skill_that_agreement_cannot():
    data = cl.simulate_labels([0.95] + [0.5] * 11, tasks=600, labels_per_task=8)
    assert cl.next_batch(data.table, 10).empty
    assert len(cl.next_batch(data.table, 10, gold=data.truth[:100])) == 10


def test_buying_from_coin_flippers_soon_stops_and_says_why():
    rng, table = np.random.default_rng(0), None
    for round_ in range(10):
        staff = [f"{round_}-{n}" for n in range(20)]
        batch = cl.next_batch(table, tasks=range(300), confidence=0.9, workers=staff)
        if batch.empty:
            break
        table = pd.concat([table, batch.assign(label=rng.integers(2, size=len(batch)))])
    assert len(table) < 30 * 300  # It takes 8 to 25 a task, by luck.
    assert "no more than chance" in batch.attrs["reason"]
    expert = cl.expert_tasks(table)
    assert expert.reason.value_counts().to_dict() == {"the workers agree no more than chance": 300}


def test_buying_stops_where_a_label_is_worth_its_price(table):
    result = cl.aggregate(table)
    worth = pd.Series(result.fit.value(result.fit.state), result.labels.index)
    for error_cost in 20, 200:
        batch = cl.next_batch(result, 10**6, error_cost=error_cost)
        assert set(batch.task) == set(worth.index[worth * error_cost >= 1])
        assert "not worth it" in batch.attrs["reason"]
    in_money = cl.next_batch(result, 10**6, prices=0.05, error_cost=10)
    assert in_money.task.equals(batch.task)
    first = cl.next_batch(result, 1)
    assert first.attrs["errors_prevented"] == pytest.approx(worth.max())
    assert "used up" in first.attrs["reason"]


def test_a_result_is_used_as_it_is(table, monkeypatch):
    result = cl.aggregate(table, audit=cl.aggregate(table).labels[::4])
    monkeypatch.setattr("crowdlib.labels.crowd_model.fitting.Fitter", None)
    target = result.confidence.mean()
    below = result.confidence.index[result.confidence < target]
    assert 0 < len(below) < 200
    assert set(cl.next_batch(result, confidence=target, **ANY_PRICE).task) == set(below)


def test_the_batch_follows_the_cost_of_a_miss():
    table = cl.simulate_labels([0.85] * 30, tasks=1000, labels_per_task=3).table
    ones = table.groupby("task").label.sum()
    batch = cl.next_batch(cl.aggregate(table, miss_cost={1: 20}), 200)
    assert ones[cl.next_batch(table, 200).task].isin([1, 2]).all()
    assert ones[batch.task].isin([0, 1]).all()


def test_several_questions_give_one_batch(table):
    first = cl.aggregate(pd.concat([table, rows("a", "0101"), rows("b", "1111")]))
    second = cl.aggregate(pd.concat([table, rows("a", "1111"), rows("b", "0101")]))
    shown_to_some = cl.aggregate(table[table.task.astype(int) < 100])
    results = [first, second, shown_to_some]
    assert set(cl.next_batch(first, confidence=0.8, tasks=["a", "b"]).task) == {"a"}
    assert set(cl.next_batch(results, confidence=0.8, tasks=["a", "b"]).task) == {"a", "b"}
    late = [str(task) for task in range(100, 200)]
    assert cl.next_batch(results, 30, late).equals(cl.next_batch(results[:2], 30, late))
    assert set(cl.expert_tasks(results, ["a", "b"], max_labels=4).task) == {"a", "b"}


@pytest.fixture(scope="module")
def with_expert():
    data = cl.simulate_labels([0.98] + [0.68] * 11, tasks=900, labels_per_task=6)
    table = data.table[(data.table.task < 500) | (data.table.worker > 0)]
    lone = table[table.task >= 500].groupby("task").head(1)
    return cl.aggregate(pd.concat([table[table.task < 500], lone]), audit=data.truth[:300])


@pytest.mark.parametrize(("price", "least", "most"), [(0.08, 0.9, 1), (5.0, 0, 0)])
def test_an_expert_is_bought_when_better_value_for_money(with_expert, price, least, most):
    prices = {0: price} | dict.fromkeys(range(1, 12), 0.05)
    batch = cl.next_batch(with_expert, budget=20, prices=prices)
    assert list(batch.columns) == ["task", "worker", "price"]
    assert batch.price.equals(batch.worker.map(prices))
    assert 19.95 < batch.price.sum() <= 20 + 1e-9
    assert least <= (batch.worker == 0).mean() <= most


def test_a_dear_newcomer_gets_a_trial(with_expert):
    prices = {"new": 0.8} | dict.fromkeys(range(1, 12), 0.05)
    batch = cl.next_batch(with_expert, budget=40, prices=prices)
    assert 0 < batch.price[batch.worker == "new"].sum() <= 40 / 5


@given(
    prices=st.dictionaries(st.integers(0, 25), st.floats(0.01, 3), min_size=1, max_size=6),
    budget=st.floats(0, 30),
)
def test_no_batch_is_over_budget(with_expert, prices, budget):
    batch = cl.next_batch(with_expert, budget=budget, prices=prices, max_labels=7)
    assert batch.price.sum() <= budget + 1e-9
    assert not pd.concat([with_expert.coded.table(), batch]).duplicated(["task", "worker"]).any()


def test_a_new_team_shares_the_work_and_overlaps_enough_to_be_measured():
    batch = cl.next_batch(None, 300, range(1000), workers=list("pqrs"))
    assert batch.worker.value_counts().tolist() == [75] * 4
    shared = batch[batch.task.duplicated(keep=False)]
    assert shared.worker.value_counts()[list("pqrs")].between(15, 25).all()
    assert shared.groupby("task").worker.agg(frozenset).nunique() == 6
    assert not batch.duplicated().any()


def test_a_measured_team_needs_no_overlap_and_skips_what_it_has_seen(table):
    seen = pd.DataFrame({"task": range(1000, 1030), "worker": 1})
    batch = cl.next_batch(table, 60, range(1000, 1100), workers=[1, 2, 3], seen=seen)
    assert batch.task.is_unique
    assert batch.merge(seen).empty


def test_copies_of_one_worker_are_not_sent_to_one_task():
    table = cl.simulate_labels([0.75] * 6, tasks=300, labels_per_task=6).table
    table = pd.concat([table, table[table.worker == 0].assign(worker=6)])
    batch = cl.next_batch(table, 20, range(300, 305), workers=[0, 1, 6])
    assert batch[batch.worker != 1].task.is_unique


def test_people_go_where_a_model_is_unsure_and_to_a_random_share_of_the_rest():
    data, rng = cl.simulate_labels([0.85] * 20, tasks=1500), np.random.default_rng(0)
    sure = data.truth.task % 2 == 0
    chance = np.where(sure, 0.99, 0.6)
    guess = data.truth.label.where(rng.random(1500) < chance, 1 - data.truth.label)
    ones = np.where(guess == 1, chance, 1 - chance)
    models = {"model": pd.DataFrame({0: 1 - ones, 1: ones})}
    result = cl.aggregate(data.table[data.table.task < 300], models=models)
    batch = cl.next_batch(result, 300, range(300, 1500))
    assert 0.02 < sure[batch.task].mean() < 0.08  # Half of the random tenth.
    unchecked = cl.next_batch(cl.aggregate(data.table[:0], models=models), 50, workers=["p"])
    assert 0.3 < sure[unchecked.task].mean() < 0.7
