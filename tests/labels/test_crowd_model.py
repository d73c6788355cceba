"""The default model against a slow version, on simulated crowds, and on the real sets."""

import tracemalloc

import numpy as np
import pytest
from crowdlib.labels.baseline import Baseline
from crowdlib.labels.profiles import profile, weigh_answers, weigh_tasks
from crowdlib.labels.shrinkage import Shrinkage

import crowdlib as cl
from crowdlib.experiments.sources import SOURCES
from crowdlib.labels.coding import code_labels
from crowdlib.labels.crowd_model import fit_crowd
from crowdlib.labels.tally import arrange
from crowdlib.labels.votes import Votes


def crowd(beta=(8, 2), workers=60, **options):
    skills = np.random.default_rng(0).beta(*beta, workers)
    return cl.simulate_labels(skills, **{"tasks": 3000} | options)


def fitted(data, **options):
    return fit_crowd(code_labels(data.table).votes, **options)


def scores(data, methods=("crowdlib", "majority")):
    return cl.score_grades(cl.grade_methods([data], methods)).set_index("method")


def plain_confusion(counts, own, said, baseline, prior, shrinkage):
    """One worker's confusion from their `counts`, class by label, less a label's `own` belief."""

    def tilted(table):
        a = (np.trace(table) + shrinkage.skill * prior) / (table.sum() + shrinkage.skill)
        tilt = a / (1 - a) * (1 - baseline.accuracy) / baseline.accuracy
        return baseline.confusion * np.where(np.eye(len(table)), tilt, 1)

    def rows(table):
        return table / table.sum(axis=1, keepdims=True)

    rest = counts - np.outer(own, np.arange(len(own)) == said)
    expected = counts.sum(axis=1) @ rows(tilted(counts)) * rest.sum() / counts.sum()
    habit = (rest.sum(axis=0) + shrinkage.habit) / (expected + shrinkage.habit)
    return rows(shrinkage.row * (len(own) - 1) * rows(tilted(rest) * habit) + rest)


def test_the_kernels_leave_each_label_out_as_the_plain_formula_does():
    votes = code_labels(crowd(workers=6, tasks=25, labels_per_task=3, classes=3).table).votes
    belief = np.random.default_rng(0).dirichlet(np.ones(3), 25)
    tally, shrinkage, prior = arrange(votes, None), Shrinkage(), np.linspace(0.5, 0.9, 6)
    baseline, counts = Baseline(tally, belief), np.empty((len(tally.worker), 3))
    tally.count(belief, counts)
    profiles, dense = profile(tally, counts, baseline, prior, shrinkage), np.zeros((6, 3, 3))
    np.add.at(dense, (votes.worker, slice(None), votes.label), belief[votes.task])

    def plain(worker, own, said):
        return plain_confusion(dense[worker], own, said, baseline, prior[worker], shrinkage)

    evidence, skills = np.zeros_like(belief), np.zeros(25)
    for task, worker, said in zip(votes.task, votes.worker, votes.label, strict=True):
        confusion = plain(worker, belief[task], said)
        evidence[task] += np.log(confusion[:, said])
        skills[task] += ((np.trace(confusion) - 1) / 2) ** 2
    sums = weigh_tasks(tally, profiles, counts, prior[votes.worker], np.ones(3) / 3, belief)
    np.testing.assert_allclose(belief, evidence)
    np.testing.assert_allclose(sums[0], skills)

    answers = zip(tally.worker, tally.label, counts, strict=True)
    expected = [plain(worker, row / row.sum(), said)[:, said] for worker, said, row in answers]
    weigh_answers(tally, profiles, counts, prior)
    np.testing.assert_allclose(np.exp(counts), expected)


@pytest.mark.parametrize(("classes", "depth"), [(2, 5), (2, 10), (5, 5)])
def test_independent_crowds_stay_calibrated_and_confident(classes, depth):
    ours = scores(crowd(classes=classes, labels_per_task=depth)).loc["crowdlib"]
    assert ours["calibration_error"] < 0.02
    assert ours["sure"] > 1000
    assert ours["sure_wrong"] < 0.01 * ours["sure"]


def test_correlated_crowds_are_noticed():
    data = crowd((20, 2), labels_per_task=9, hard=0.3)
    found = scores(data, ["crowdlib", "dawid-skene"])
    assert found["calibration_error"]["crowdlib"] < 0.05 < found["calibration_error"]["dawid-skene"]
    assert fitted(data).correlation > 0.03
    assert fitted(crowd(labels_per_task=9)).correlation < 0.005


def test_equal_workers_are_not_told_apart():
    found = scores(cl.simulate_labels([0.7] * 300, tasks=3000, labels_per_task=3))
    assert found["accuracy"]["crowdlib"] >= found["accuracy"]["majority"] - 0.005


def test_workers_own_confusions_are_learned():
    recalls = np.random.default_rng(0).beta(2, 1, (20, 4))
    data = cl.simulate_labels(recalls, tasks=4000, classes=4)
    found = scores(data, ["crowdlib", "mean-field", "dawid-skene"])["accuracy"]
    assert found["crowdlib"] > max(found["mean-field"] + 0.01, found["dawid-skene"] - 0.005)


def test_gold_reveals_a_crowd_that_is_wrong_together():
    data = crowd((30, 2), labels_per_task=5)
    truth = data.truth.assign(label=(data.truth["label"] + (data.truth["task"] % 6 == 0)) % 2)
    blind, informed = (cl.aggregate(data.table, gold) for gold in (None, truth[:200]))
    assert blind.confidence.mean() > 0.97
    assert informed.confidence[200:].mean() == pytest.approx(5 / 6, abs=0.05)


def test_hundreds_of_classes_need_no_table_of_worker_by_class_by_class():
    data = crowd(workers=500, tasks=1500, classes=300, labels_per_task=4)
    tracemalloc.start()
    found = scores(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 300 * 300 * 8 / 5
    assert found["accuracy"]["crowdlib"] >= found["accuracy"]["majority"]
    assert found["calibration_error"]["crowdlib"] < 0.05


def test_a_warm_start_reaches_the_same_fit_sooner_with_tasks_added():
    votes = code_labels(crowd((4, 2)).table).votes
    early = votes.take(np.flatnonzero(votes.task < 2950))
    start = fit_crowd(Votes(early.task, early.worker, early.label, 2950, 60, 2))
    cold, warm = fit_crowd(votes), fit_crowd(votes, start=start)
    assert warm.iterations < cold.iterations
    np.testing.assert_allclose(warm.probabilities, cold.probabilities, atol=0.03)


def test_an_outside_prior_weighs_each_vote_in_any_order():
    votes = Votes([1, 0, 1, 0, 1, 0], [0, 0, 1, 1, 2, 2], [1, 1, 0, 0, 0, 0], 3, 4, 2)
    fit = fit_crowd(votes, expected=[0.6, 0.99, 0.6, 0.6, 0.6, 0.6])
    assert fit.probabilities.argmax(axis=1)[:2].tolist() == [1, 0]
    with pytest.raises(ValueError, match="one for each vote"):
        fit_crowd(votes, expected=[0.5])


def test_no_votes_give_the_prior():
    fit = fit_crowd(Votes([], [], [], 2, 1, 2))
    np.testing.assert_allclose(fit.probabilities, 0.5)
    assert fit.posterior(fit.step(1, 0))[1] > 0.7


def test_states_give_the_probabilities_and_a_better_worker_a_longer_step():
    fit = fitted(crowd(labels_per_task=8, hard=0.5, classes=3))
    np.testing.assert_allclose(fit.posterior(fit.state), fit.probabilities)
    weak, strong = fit.posterior(fit.step(2, accuracy=[0.5, 0.95]))[:, 2]
    assert 1 / 3 < weak < strong


def test_the_figures_on_the_real_sets(real_data):
    sets, methods = [cl.load_dataset(name, real_data) for name in SOURCES], ["crowdlib", "majority"]
    found = cl.score_grades(cl.grade_methods(sets, methods)).set_index(["method", "set"])
    ours = found.loc["crowdlib"]
    assert ours["accuracy"].mean() >= 0.857
    assert ours["log_loss"].mean() <= 0.45
    assert ours["calibration_error"].mean() <= 0.05
    assert ours["sure_wrong"].sum() <= 0.02 * ours["sure"].sum()
    loss = found.loc["majority", "accuracy"] - ours["accuracy"]
    assert loss.drop("fact").max() <= 0.01
    assert loss["fact"] <= 0.026
    for most in 2, 3, 5:
        grades = cl.grade_methods(sets, [*methods, "dawid-skene"], labels_per_task=most)
        means = cl.score_grades(grades).groupby("method")["accuracy"].mean()
        assert means["crowdlib"] > means.drop("crowdlib").max() + 0.005
