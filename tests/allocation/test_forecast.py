"""Forecasts against theory, against replays of simulated and real crowds, and on poor pilots."""

from pathlib import Path

import numpy as np
import pandas as pd
import papermill
import pytest

import crowdlib as cl

NUMBERS = ["accuracy", "low", "high"]


def crowd(hard=0.0, beta=(8, 2), workers=40, **sizes):
    skills = np.random.default_rng(0).beta(*beta, workers)
    return cl.simulate_labels(skills, **{"tasks": 600, "labels_per_task": 3} | sizes, hard=hard)


def uniform(*arguments, **options):
    table = cl.forecast(*arguments, **options)
    return table[table.policy == "uniform"].set_index("labels_per_task")


def width(row):
    return row.high - row.low


def test_the_table_is_ordered_and_depends_on_the_seed_alone():
    data = crowd(0.3, tasks=200, classes=3)
    table = cl.forecast(data.table, [4, 1, 2.5, 2, 4], data.truth[:30])
    assert list(table) == ["policy", "labels_per_task", *NUMBERS]
    assert table.policy.tolist() == ["uniform"] * 4 + ["adaptive"] * 4
    assert table.labels_per_task.tolist() == [1, 2, 2.5, 4] * 2
    assert ((table.low < table.accuracy) & (table.accuracy < table.high)).all()
    assert (table.groupby("policy")[NUMBERS].diff().dropna() >= 0).all(axis=None)
    export = cl.Labels(data.table.sample(frac=1, random_state=0), data.truth[29::-1])
    pd.testing.assert_frame_equal(cl.forecast(export, [1, 2, 2.5, 4]), table, check_exact=True)


def test_an_independent_crowd_follows_the_theory_and_does_not_level_off():
    data = cl.simulate_labels([0.75] * 50, tasks=1500, labels_per_task=5)
    found = uniform(data.table, [1, 3, 9, 25], audit=data.truth[:700])
    exact = [cl.uniform_accuracy(cl.Crowd.homogeneous(0.75), n) for n in found.index]
    np.testing.assert_allclose(found.accuracy, exact, atol=0.03)
    assert found.accuracy[25] > 0.99


def test_without_an_audit_the_interval_leaves_room_for_independence():
    table = cl.simulate_labels([0.75] * 50, tasks=1000, labels_per_task=3).table
    found = uniform(table, 7).loc[7]
    assert found.low < 0.8 < cl.uniform_accuracy(cl.Crowd.homogeneous(0.75), 7) < found.high


def test_independence_can_be_assumed_or_ruled_out():
    table = crowd().table
    assert uniform(table, 20, independent=1).accuracy[20] > 0.99
    assert uniform(table, 20, independent=0).accuracy[20] < 0.95


def test_a_correlated_crowd_levels_off_where_its_hard_tasks_say():
    data = crowd(0.5, (30, 2), labels_per_task=6)
    found = uniform(data.table, [15, 40], audit=data.truth[:300])
    ceiling = 1 - 0.5 * 5 / 16  # A decoy's pull is Beta(2, 3), which passes 1/2 that often.
    assert found.accuracy[40] == pytest.approx(ceiling, abs=0.03)
    assert found.accuracy[40] - found.accuracy[15] < 0.02


@pytest.mark.parametrize(("hard", "classes"), [(0, 2), (0.3, 4), (0, 25)])
def test_both_policies_match_a_replay(hard, classes):
    data = crowd(hard, (9, 3), tasks=1200, labels_per_task=12, classes=classes)
    table = cl.check_forecast(data, [3, 5], pilot=5, audit=400, runs=1)
    # The forecast takes workers as known, which flatters adaptive buying at the least budget.
    assert ((table.accuracy - table.outcome).abs() < [0.04, 0.04, 0.07, 0.04]).all()
    assert table.accuracy[3] > table.accuracy[1]


def test_an_audit_narrows_the_interval_and_shows_a_crowd_that_is_wrong_together():
    data = crowd(beta=(20, 2))
    blind, informed = (
        uniform(data.table, 5, audit=rows).loc[5] for rows in (None, data.truth[:300])
    )
    assert width(informed) < 0.6 * width(blind)
    misled = data.truth.assign(label=(data.truth.label + (data.truth.task % 5 == 0)) % 2)
    assert uniform(data.table, 5, audit=misled[:300]).accuracy[5] == pytest.approx(0.8, abs=0.05)


def test_a_small_project_is_less_sure_and_a_cap_holds_the_adaptive_policy_back():
    data = crowd(beta=(14, 6))
    free = cl.forecast(data.table, 4, audit=data.truth).set_index("policy")
    capped = cl.forecast(data.table, 4, audit=data.truth, max_labels=4, tasks=20).set_index(
        "policy"
    )
    assert free.accuracy["adaptive"] > free.accuracy["uniform"] + 0.02
    assert capped.accuracy["adaptive"] == pytest.approx(capped.accuracy["uniform"], abs=0.01)
    assert width(capped.loc["uniform"]) > 1.5 * width(free.loc["uniform"])


@pytest.mark.parametrize("audited", [0, 60])
def test_at_the_pilots_depth_there_is_one_estimate(audited):
    data = crowd(0.2, classes=3)
    result = cl.aggregate(data.table, audit=data.truth[:audited])
    found = result.accuracy
    row = uniform(result, [1, 3, 8]).loc[3, NUMBERS].tolist()
    assert row == pytest.approx([found.estimate, found.low, found.high], abs=1e-4)


def test_gold_is_not_taken_for_a_fair_sample():
    data = crowd()
    plain = cl.aggregate(data.table)
    mistakes = data.truth[plain.labels != data.truth.label]
    before, after = (uniform(data.table, 5, gold).loc[5] for gold in (None, mistakes))
    assert after.accuracy == pytest.approx(before.accuracy, abs=0.03)
    assert width(uniform(data.table, 5, data.truth[:300]).loc[5]) > 0.7 * width(before)


def test_a_drawn_label_leaves_the_mean_posterior_where_it_was():
    fit = cl.aggregate(crowd(0.4, classes=3, labels_per_task=5).table).fit
    for task in fit.confidence(fit.state).argsort()[[0, 100, 500]]:
        drawn = fit.posterior(fit.draw(fit.state[[task] * 20_000], np.random.default_rng(0)))
        assert drawn.std(axis=0).max() > 0
        np.testing.assert_allclose(drawn.mean(axis=0), fit.probabilities[task], atol=0.005)


def test_a_target_that_the_pilot_has_reached_costs_nothing_more():
    data = cl.simulate_labels([0.85] * 30, tasks=1000, labels_per_task=3)
    costs = cl.forecast_cost(data.table, 0.9, audit=data.truth[:200])
    assert costs.cost_to_go.tolist() == [0, 0]
    assert set(costs.verdict) == {"within reach"}


def test_a_target_above_a_real_crowd_is_out_of_reach(real_data):
    data = cl.load_dataset("dog", real_data)
    truth = data.truth.sample(400, random_state=0)
    pilot = data.table[data.table.task.isin(truth.task)].groupby("task").head(3)
    for known, verdicts in ("audit", {"out of reach"}), ("gold", {"out of reach", "unlikely"}):
        costs = cl.forecast_cost(pilot, 0.95, limit=10, **{known: truth[:60]})
        assert set(costs.verdict) <= verdicts


@pytest.mark.parametrize(
    ("rows", "gold"),
    [
        (["1pa", "1qb"], None),
        (["1pa", "1qa", "2pb", "2qb"], None),
        (["1pa", "2pb", "3pa"], {"1": "a", "2": "b", "3": "a"}),
    ],
)
def test_a_tiny_pilot_gives_wide_intervals(rows, gold):
    table = pd.DataFrame(map(list, rows), columns=["task", "worker", "label"])
    found = cl.forecast(table, 3, gold, tasks=10_000)
    assert (width(found) > 0.3).all()


def test_a_pilot_that_shows_nothing_is_refused():
    with pytest.raises(ValueError, match="No task has labels from two workers"):
        cl.forecast(crowd(labels_per_task=1).table)
    with pytest.raises(ValueError, match="Every label is the same"):
        cl.forecast(crowd().table.assign(label="a"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels_per_task": []}, "number of labels_per_task"),
        ({"labels_per_task": [3, 0]}, "at least 1"),
        ({"labels_per_task": 101}, "at most 100"),
        ({"labels_per_task": [3, "5"]}, "must be a number"),
        ({"max_labels": 4}, "more than max_labels"),
        ({"tasks": 0}, "tasks"),
        ({"independent": 2}, "independent"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cl.forecast(crowd().table, **options)


def test_the_cost_of_a_target_follows_the_theory():
    data = cl.simulate_labels([0.8] * 30, tasks=1500, labels_per_task=5)
    costs = cl.forecast_cost(data.table, 0.93, audit=data.truth, tasks=2000, price=0.05, limit=10)
    plain, adaptive = costs.itertuples()
    assert 4 < plain.labels_per_task < 5.5  # Four labels give 0.896, and five 0.942.
    assert plain.labels == np.ceil(2000 * plain.labels_per_task)
    assert plain.cost_low < plain.cost == plain.labels * 0.05 < plain.cost_high < np.inf
    assert adaptive.cost < 0.8 * plain.cost
    assert set(costs.verdict) == {"within reach"}


def test_targets_too_high_and_too_low():
    data = crowd(0.6, tasks=300, labels_per_task=6)
    high = cl.forecast_cost(data.table, 0.97, audit=data.truth, tasks=1000, max_labels=8)
    assert set(high.verdict) == {"out of reach"}
    assert np.isinf(high[["labels", "cost", "cost_low"]]).all(axis=None)
    low = cl.forecast_cost(data.table, 0.3, data.truth, tasks=1000, limit=2)
    assert low.cost_high.tolist() == [1000, 1000]


def test_the_deep_real_sets(real_data):
    names = ["bluebird", "rte", "dog", "weather_amt", "polarity_amt"]
    table = pd.concat(cl.check_forecast(cl.load_dataset(n, real_data), 6, runs=1) for n in names)
    assert (table.accuracy - table.outcome).abs().mean() < 0.065  # Five pilots are a noisy sample.
    assert table.outcome.between(table.low, table.high).mean() >= 0.7


def test_the_notebook_reads_a_pilot_and_writes_its_tables(tmp_path):
    data = crowd(tasks=100)
    data.table.to_csv(tmp_path / "pilot.csv", index=False)
    data.truth[:40].to_csv(tmp_path / "audit.csv", index=False)
    files = {"labels": "pilot.csv", "audit": "audit.csv", "output": "out"}
    parameters = files | {"tasks": 500, "price": 2, "target": 0.6, "budgets": [1, 2]}
    notebook = Path(__file__).parents[2] / "notebooks" / "53-forecast.ipynb"
    papermill.execute_notebook(notebook, None, parameters, cwd=tmp_path, progress_bar=False)
    assert pd.read_csv(tmp_path / "out" / "53-forecast.csv").cost.tolist() == [1000, 2000] * 2
    assert pd.read_csv(tmp_path / "out" / "53-forecast-cost.csv").cost.tolist() == [1000, 1000]


def test_a_pilot_bought_in_rounds_lies_on_the_adaptive_curve():
    pool = crowd(labels_per_task=12).table.sample(frac=1, random_state=0)
    place, counts = pool.groupby("task").cumcount(), pd.Series(1, range(600))
    for _ in range(9):
        result = cl.aggregate(pool[place < pool.task.map(counts)])
        batch = cl.next_batch(result, 150, max_labels=12)
        counts += batch.task.value_counts().reindex(counts.index, fill_value=0)
    plain, adaptive = cl.forecast(result, 3).accuracy
    assert plain < adaptive == pytest.approx(result.accuracy.estimate)


def test_a_model_gives_the_forecast_a_head_start():
    data, rng = crowd(beta=(14, 6), labels_per_task=2), np.random.default_rng(0)
    model = data.truth.label.where(rng.random(600) < 0.9, 1 - data.truth.label)
    alone, helped = (
        cl.aggregate(data.table, audit=data.truth[:200], models=models)
        for models in (None, {"model": model})
    )
    found = uniform(helped, [0, 1]).accuracy
    assert found[0] == pytest.approx(0.9, abs=0.05)
    assert found[1] > uniform(alone, 1).accuracy[1] + 0.1
