"""The default model on simulated crowds, and on the real sets."""

import tracemalloc

import numpy as np
import pytest

import crowdlib as cl
from crowdlib.experiments.datasets import SETS
from crowdlib.labels.coding.encode import code_labels
from crowdlib.labels.crowd_model import fit_crowd
from crowdlib.labels.crowd_model.confusions import Fitter, first_belief
from crowdlib.labels.tally import arrange
from crowdlib.labels.votes import Votes
from tests.labels.crowds import right, simulate


def crowd(beta=(8, 2), workers=60, **options):
    skills = np.random.default_rng(0).beta(*beta, workers)
    return cl.simulate_labels(skills, **{"tasks": 3000} | options)


def fitted(data, **options):
    return fit_crowd(code_labels(data.table).votes, **options)


def scores(data, methods=("crowdlib", "majority")):
    return cl.score_grades(cl.grade_methods([data], methods)).set_index("method")


def test_em_recovers_each_workers_confusion_and_gives_its_posterior():
    recalls = np.random.default_rng(0).uniform(0.55, 0.95, (8, 3))
    data = cl.simulate_labels(recalls, tasks=6000, classes=3)
    tally = arrange(code_labels(data.table).votes)
    found = Fitter(1e-6, 200, tally.votes.accepted())(tally, first_belief(tally))
    np.testing.assert_allclose(found.recalls, recalls, atol=0.05)

    dense = np.zeros((8, 3, 3))
    dense[tally.worker, :, tally.label] = found.chances
    np.testing.assert_allclose(dense.sum(axis=2), 1)
    votes = tally.votes
    joint = found.prevalence * dense[votes.worker, :, votes.label].reshape(-1, 5, 3).prod(axis=1)
    np.testing.assert_allclose(found.belief, joint / joint.sum(axis=1, keepdims=True))
    assert found.log_likelihood() == pytest.approx(np.log(joint.sum(axis=1)).sum())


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
    assert fitted(data).calibration.severities[0] < 0.01
    assert fitted(crowd(labels_per_task=9)).calibration.severities[0] > 0.9


def test_equal_workers_are_not_told_apart():
    found = scores(cl.simulate_labels([0.7] * 300, tasks=3000, labels_per_task=3))
    assert found["accuracy"]["crowdlib"] >= found["accuracy"]["majority"] - 0.005


def test_workers_own_confusions_are_learned():
    recalls = np.random.default_rng(0).beta(2, 1, (20, 4))
    data = cl.simulate_labels(recalls, tasks=4000, classes=4)
    found = scores(data, ["crowdlib", "mean-field", "dawid-skene"])["accuracy"]
    assert found["crowdlib"] > max(found["mean-field"] + 0.01, found["dawid-skene"] - 0.005)


def test_workers_who_always_give_one_answer_do_not_decide():
    table, truth = simulate([[1, 0]] * 35 + [[0.85, 0.85]] * 15, 1000, 7)
    result = cl.aggregate(table)
    honest = cl.aggregate(table[table["worker"] >= 35], method="majority")
    assert right(result, truth)[honest.labels.index].mean() > right(honest, truth).mean() - 0.02
    assert result.accuracy.estimate == pytest.approx(right(result, truth).mean(), abs=0.04)
    assert result.workers["flag"].tolist() == ["one-sided"] * 35 + ["none"] * 15


@pytest.mark.parametrize(("slips", "depth"), [(0, 10), (0.05, 10), (0, 5), (0, 3)])
def test_copies_count_as_one(slips, depth):
    table, truth = simulate([0.8] * 10, 600, depth)
    stream, copies = np.random.default_rng(1), table["worker"] < 5
    shared = stream.integers(2, size=600)[table["task"][copies]]
    table.loc[copies, "label"] = shared ^ (stream.random(copies.sum()) < slips)
    result, honest = cl.aggregate(table), cl.aggregate(table[~copies])
    assert result.fit.copied.tolist() == [0] * 5 + [5, 6, 7, 8, 9]
    assert "count as one" in result.notes[0]
    assert right(result, truth)[honest.labels.index].mean() > right(honest, truth).mean() - 0.03


@pytest.mark.parametrize(
    "accuracies", [[0.99] * 5, [0.97] * 3 + [0.6] * 7, [0.95] * 8 + [0.5] * 12]
)
def test_experts_are_not_taken_for_copies(accuracies):
    assert not cl.aggregate(simulate(accuracies, 1000, 5)[0]).notes


def test_second_opinions_for_one_class_alone_do_not_bias_the_prevalence():
    table, truth = simulate([0.75] * 30, 4000, 3)
    first = table.groupby("task")["label"].transform("first")
    fit = cl.aggregate(table[(first == 1) | ~table["task"].duplicated()]).fit
    assert fit.prevalence[1] == pytest.approx(truth.mean(), abs=0.07)


@pytest.mark.parametrize("workers", [30, 600])
def test_no_skill_is_found_in_coin_flips(workers):
    result = cl.aggregate(simulate([0.5] * workers, 1000, 13)[0])
    assert result.accuracy.low < 0.5 < result.accuracy.high
    assert result.confidence.max() < 0.7
    assert "no more than chance" in result.notes[0]


def test_a_label_that_nothing_checks_stands():
    stream = np.random.default_rng(0)
    worker = stream.integers(40, size=4000)
    label = np.where(worker < 20, 0, stream.choice(4, 4000, p=[0.7, 0.2, 0.08, 0.02]))
    fit = fit_crowd(Votes(np.arange(4000), worker, label, 4000, 40, 4))
    assert np.array_equal(fit.probabilities.argmax(axis=1), label)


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


def test_the_usual_methods_do_no_better_on_real_sets(real_data):
    sets = [cl.load_dataset(name, real_data) for name in SETS]
    for most in 3, None:
        grades = cl.grade_methods(
            sets, ["crowdlib", "majority", "dawid-skene"], labels_per_task=most
        )
        scores = cl.score_grades(grades).set_index(["method", "set"])
        means = scores.groupby("method").mean()
        assert means["accuracy"].idxmax() == "crowdlib"
        assert means["log_loss"].idxmin() == means["calibration_error"].idxmin() == "crowdlib"
    assert (scores["accuracy"]["majority"] - scores["accuracy"]["crowdlib"]).max() < 0.03
