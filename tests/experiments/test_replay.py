import numpy as np
import pandas as pd
import pytest

import crowdlib as cl

DEEP = ["bluebird", "rte", "dog", "weather_amt", "polarity_amt"]


@pytest.fixture(scope="module")
def data():
    return cl.simulate_labels(cl.Crowd.beta(7, 3).sample(60, 0), tasks=300, labels_per_task=10)


@pytest.mark.parametrize("method", ["crowdlib", "majority", "mean-field", "dawid-skene"])
def test_the_whole_budget_gives_what_aggregate_gives(data, method):
    run = cl.replay(
        data.table, data.truth, "uncertainty", labels_per_task=[10], method=method, runs=1
    )
    result = cl.aggregate(data.table, method=method)
    right = result.labels == data.truth.set_index("task").label[result.labels.index]
    right = right.astype(float).mask(result.tied, 0.5)
    bins = (right - result.confidence).groupby((10 * result.confidence).clip(0, 9) // 1).sum()
    expected = [10, right.mean(), result.confidence.mean(), bins.abs().sum() / 300]
    assert run.iloc[0, 2:].tolist() == pytest.approx(expected)


def test_choosing_beats_uniform_on_a_simulated_crowd(data):
    def accuracy(policy, **options):
        runs = cl.replay(data.table, data.truth, policy, labels_per_task=[4], runs=8, **options)
        assert (runs.spent == 4).all()
        return runs.accuracy.mean()

    assert accuracy("uniform") + 0.02 < accuracy("uncertainty")
    assert accuracy("uniform") + 0.02 < accuracy("adaptive")
    assert accuracy("adaptive") < accuracy("adaptive", choose_workers=True)


def test_the_adaptive_replay_is_next_batch_in_a_loop(data):
    truth, accuracies = data.truth.set_index("task").label, []
    for seed in range(3):
        pool = data.table.sample(frac=1, random_state=seed)
        place, counts = pool.groupby("task").cumcount(), pd.Series(1, truth.index)
        for _ in range(8):
            bought = pool[place < pool.task.map(counts)]
            batch = cl.next_batch(bought, 75, max_labels=10)
            counts += batch.task.value_counts().reindex(counts.index, fill_value=0)
        result = cl.aggregate(pool[place < pool.task.map(counts)])
        accuracies.append((result.labels[truth.index] == truth).mean())
    runs = cl.replay(data.table, data.truth, "adaptive", labels_per_task=[3], runs=12).accuracy
    assert abs(runs.mean() - np.mean(accuracies)) < 3 * runs.std() * np.sqrt(1 / 3 + 1 / 12)


@pytest.mark.parametrize("policy", ["uncertainty", "adaptive"])
def test_neither_the_truth_nor_the_row_order_reaches_the_policy(data, policy):
    flipped = data.truth.assign(label=1 - data.truth.label)
    one, other = (
        cl.replay(table, truth, policy, labels_per_task=[2, 3], runs=2)
        for table, truth in [(data.table, data.truth), (data.table[::-1], flipped)]
    )
    assert one.confidence.equals(other.confidence)
    np.testing.assert_allclose(one.accuracy + other.accuracy, 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("labels_per_task", [11]),
        ("labels_per_task", []),
        ("batch", 2),
        ("method", "best"),
        ("policy", "best"),
        ("choose_workers", True),
    ],
)
def test_an_impossible_argument_is_named(data, name, value):
    with pytest.raises(ValueError, match=name):
        cl.replay(data.table, data.truth, **{"labels_per_task": [2], name: value})


@pytest.mark.parametrize("name", [*DEEP, "web", "weather", "music"])
def test_next_batch_is_no_worse_than_uniform_on_real_crowds(real_data, name):
    data = cl.load_dataset(name, real_data)
    uniform, adaptive = (
        cl.replay(data.table, data.truth, policy, labels_per_task=[3], runs=4).accuracy
        for policy in ["uniform", "adaptive"]
    )
    assert adaptive.mean() > uniform.mean() - np.hypot(adaptive.sem(), uniform.sem())


def test_choosing_does_not_invent_differences_between_equal_workers():
    data = cl.simulate_labels([0.6] * 40, tasks=400, labels_per_task=30)
    uniform, adaptive = (
        cl.replay(data.table, data.truth, policy, labels_per_task=[10], runs=4).accuracy.mean()
        for policy in ["uniform", "adaptive"]
    )
    assert adaptive > uniform + 0.035


def test_an_audit_corrects_the_answers_and_is_not_scored(data):
    audit = data.truth[:100]
    run = cl.replay(data.table, data.truth, labels_per_task=[10], audit=audit, runs=1)
    right = cl.aggregate(data.table, audit=audit).labels == data.truth.label
    assert run.accuracy[0] == pytest.approx(right[100:].mean())
