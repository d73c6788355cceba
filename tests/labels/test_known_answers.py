"""Gold may have been chosen in any way. An audit is a random sample, and corrects the claims."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import crowdlib as cl
from tests.labels.crowds import real_set, right, simulate


def audited(table, truth, size, rng=0, before=None, **options):
    sample = cl.audit_sample(before or cl.aggregate(table), size, rng)
    return cl.aggregate(table, audit=sample.assign(label=sample["task"].map(truth)), **options)


def holds(row, name, value):
    return row[f"{name}_low"] <= value <= row[f"{name}_high"]


@pytest.mark.parametrize(("name", "rulings"), [("polarity_amt", 44), ("dog", 50)])
def test_rulings_on_the_hardest_tasks_leave_the_others_alone(real_data, name, rulings):
    table, truth = real_set(name, real_data)
    before = cl.aggregate(table)
    after = cl.aggregate(table, truth[before.confidence.nsmallest(rulings).index])
    assert (after.confidence - before.confidence)[~after.is_gold].abs().mean() < 0.01
    assert after.accuracy.estimate == pytest.approx(right(after, truth).mean(), abs=0.04)
    assert not after.accuracy.audited


@pytest.mark.parametrize(
    ("accuracies", "depth"), [([0.85] * 20, 1), ([0.85] * 20, 3), ([0.85] * 17 + [0.15] * 3, 5)]
)
def test_corrected_mistakes_do_not_condemn_the_crowd(accuracies, depth):
    table, truth = simulate(accuracies, 2000, depth)
    before = cl.aggregate(table)
    after = cl.aggregate(table, truth[~right(before, truth)][:50])
    assert (after.labels == before.labels)[~after.is_gold].mean() > 0.99
    assert after.accuracy.estimate == pytest.approx(before.accuracy.estimate, abs=0.02)


@pytest.mark.parametrize("kind", ["gold", "audit"])
def test_tests_expose_inverted_workers_at_one_label_a_task(kind):
    accuracies = [0.85] * 4 + [0.15] * 6
    table, truth = simulate(accuracies, 2000, 1)
    assert right(cl.aggregate(table, **{kind: truth[:400]}), truth).mean() > 0.82


def test_an_audit_reveals_a_crowd_that_is_wrong_together_and_gold_does_not():
    table, looks = simulate([0.94] * 30, 3000, 5)
    truth = (looks + (looks.index % 6 == 0)) % 2
    assert cl.aggregate(table, truth[:200]).accuracy.estimate > 0.97
    result = cl.aggregate(table, audit=truth[:200])
    assert result.accuracy.low < 5 / 6 < result.accuracy.high
    assert result.confidence[200:].mean() == pytest.approx(5 / 6, abs=0.05)


def test_an_audit_corrects_a_crowd_that_leans_one_way():
    """A third of the negative tasks look positive to most workers."""
    stream = np.random.default_rng(0)
    truth = pd.Series((stream.random(2000) < 0.3).astype(int))
    says_yes = np.where(truth, 0.97, np.where(stream.random(2000) < 1 / 3, 0.6, 0.05))
    table = simulate([1] * 30, 2000, 15)[0]
    table["label"] = (stream.random(len(table)) < says_yes[table["task"]]).astype(int)
    assert right(cl.aggregate(table), truth).mean() < 0.88
    assert right(audited(table, truth, 100), truth).mean() > 0.95


def test_a_large_audit_gives_high_confidence_that_is_right_that_often(real_data):
    table, truth = real_set("rte", real_data)
    assert cl.aggregate(table).confidence.max() < 0.99
    result = audited(table, truth, 400)
    hits = right(result, truth)
    sure = hits[result.confidence[hits.index] >= 0.99]
    assert len(sure) > 50
    assert binomtest(int((~sure).sum()), len(sure), 0.01, "greater").pvalue > 0.05


def test_audited_intervals_cover_and_beat_the_binomial_one():
    covered, shares, widths = [], [], []
    for seed in range(100):
        stream = np.random.default_rng(seed)
        skills, hard = stream.beta(8, 2, 25), stream.uniform(0, 0.6)
        data = cl.simulate_labels(skills, tasks=1200, labels_per_task=4, hard=hard, rng=stream)
        truth = data.truth["label"]
        result = audited(data.table, truth, 100, stream)
        real, found = right(result, truth).mean(), result.accuracy
        plain = binomtest(round(100 * real), 100).proportion_ci(0.9, "wilson")
        covered.append(found.low <= real <= found.high)
        shares.append(holds(result.classes.loc[1], "share", truth.mean()))
        widths.append((found.high - found.low) / (plain.high - plain.low))
    assert min(np.mean(covered), np.mean(shares)) >= 0.84  # Two standard errors below 0.9.
    assert np.mean(widths) < 0.95


@pytest.mark.parametrize("name", ["product", "rte"])
def test_a_rare_class_has_honest_intervals_and_can_be_asked_for(real_data, name):
    table, truth = real_set(name, real_data)
    negatives = truth[truth == "0"]
    truth = pd.concat([negatives, truth[truth == "1"][: len(negatives) // 19]])
    table, rare = table[table["task"].isin(truth.index)], truth.index[truth == "1"]
    plain, keen = cl.aggregate(table), cl.aggregate(table, miss_cost={"1": 10})
    recalls = [right(result, truth)[rare].mean() for result in (plain, keen)]
    assert holds(plain.classes.loc["1"], "share", 0.05)
    assert holds(keen.classes.loc["1"], "recall", min(recalls[1], 0.95))
    assert 1 - recalls[1] < 0.6 * (1 - recalls[0])


def test_the_cost_of_a_miss_sets_the_threshold():
    result = cl.aggregate(simulate([0.8] * 10, 500, 4)[0], miss_cost={"1": 4})
    assert (result.labels == (result.probabilities[1] > 0.2)).all()
    for bad, message in ({2: 4}, "the classes are"), ({1: 0}, "above 0"), (4, "dict by class"):
        with pytest.raises((TypeError, ValueError), match=message):
            cl.aggregate(result.coded.table(), miss_cost=bad)


def test_the_weights_of_a_sample_undo_its_leaning():
    table, truth = simulate([0.9] * 12, 1500, 3, prevalence=0.08)
    result = cl.aggregate(table, truth[:100])
    samples = pd.concat(cl.audit_sample(result, 60, seed) for seed in range(200))
    assert samples["task"].min() >= 100
    for values in truth[100:], right(result, truth):
        drawn = samples["task"].map(values)
        assert (drawn * samples["weight"]).mean() == pytest.approx(values.mean(), abs=0.01)
    assert samples["task"].map(truth).mean() > 1.5 * truth.mean()


@pytest.mark.parametrize("size", [0, 1, 17, 29, 30, 100])
def test_a_sample_repeats_no_task_at_any_size(size):
    result = cl.aggregate(simulate([0.8] * 5, 30, 3, prevalence=0.1)[0])
    sample = cl.audit_sample(result, size)
    assert list(sample) == ["task", "label", "weight"]
    assert sample["task"].nunique() == len(sample) == min(size, 30)
    assert not cl.aggregate(result.coded.table(), audit=sample).accuracy.audited


@pytest.mark.parametrize("method", ["majority", "dawid-skene", "mean-field"])
def test_an_audit_measures_the_other_methods_too(method):
    data = cl.simulate_labels([0.9] * 20, tasks=2000, hard=0.6)
    result = cl.aggregate(data.table, audit=data.truth[:300], method=method)
    real = right(result, data.truth["label"]).mean()
    assert result.accuracy.estimate == pytest.approx(real, abs=0.04)


def test_nothing_is_claimed_when_every_answer_is_known():
    table, truth = simulate([0.8] * 5, 20, 3)
    result = cl.aggregate(table, truth)
    assert np.isnan(result.accuracy.estimate)
    assert result.classes.loc[1, ["share_low", "share_high"]].tolist() == [truth.mean()] * 2
