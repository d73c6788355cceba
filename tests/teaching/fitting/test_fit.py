import numpy as np
import pandas as pd
import pytest
from scipy.special import betaln

import crowdlib as cl
from crowdlib.teaching.chains import arrange
from crowdlib.teaching.fitting import shapes
from crowdlib.teaching.fitting.log import COLUMNS, read_log
from crowdlib.teaching.fitting.posterior import Posterior
from crowdlib.teaching.fitting.shapes import KNOW, LOSE, Shape

PAPER = cl.TeachingModel()
MIXED = cl.TeachingModel(p_learn=[0.7, 0.2], classes=[cl.WorkerClass.spammers(0.25)])


def flat_crowd(accuracies, questions, rng):
    """Return a log of workers who each keep one accuracy, with a lesson after each miss."""
    rows = []
    for worker, accuracy in enumerate(accuracies):
        for right in rng.random(questions) < accuracy:
            rows += [(worker, "test", "", right)] + [(worker, "teach", "", None)] * (not right)
    return pd.DataFrame(rows, columns=COLUMNS)


def informed(fit):
    return set(fit.parameters.query("informed").parameter)


def posterior_of(table, shape):
    log = read_log(table)
    return Posterior(arrange(log.events, log.starts, log.links), shape)


@pytest.mark.parametrize(
    "shape",
    [
        Shape(2, True, kinds=3, spammers=True, by_rule=frozenset([KNOW, LOSE])),
        Shape(2, False, levels=5),
        Shape(2, True, levels=4, static=True),
    ],
)
def test_gradient_and_curvature_are_those_of_the_height(shape):
    posterior = posterior_of(cl.simulate_log(MIXED, 30, 20), shape)
    point = posterior.at(np.random.default_rng(0).normal(posterior.mean, 0.3))
    steps = 1e-4 * np.eye(len(point.place))
    ahead, behind = ([posterior.at(point.place + s * step) for step in steps] for s in (1, -1))
    pairs = list(zip(ahead, behind, strict=True))
    slopes = [(a.height - b.height) / 2e-4 for a, b in pairs]
    np.testing.assert_allclose(point.gradient, slopes, atol=1e-5)
    hessian = np.array([(b.gradient - a.gradient) / 2e-4 for a, b in pairs])
    values = np.linalg.eigvalsh(hessian * np.outer(posterior.sd, posterior.sd))
    np.testing.assert_allclose(point.curvature[0], values.clip(1), rtol=0.02, atol=0.05)


def test_static_levels_are_the_beta_bernoulli_model():
    table = flat_crowd(np.linspace(0.1, 0.9, 20), 7, np.random.default_rng(0))
    right = read_log(table).right
    point = posterior_of(table, Shape(1, False, levels=4, static=True)).at(np.log([4 / 2, 1 / 6]))
    exact = np.sum(betaln(4 + right, 2 + 7 - right) - betaln(4, 2))
    assert point.log_likelihood == pytest.approx(exact, abs=1e-8)


def test_the_papers_crowd_gets_the_papers_model_and_the_settings_given():
    fit = cl.fit_teaching(cl.simulate_log(PAPER, 1500, 100), cost=0.02, p_need=[0.3, 0.9])
    assert fit.converged and fit.parameters.informed.all() and not fit.model.classes
    assert (fit.model.cost, fit.model.p_need) == (0.02, (0.3, 0.9))
    for row in fit.parameters.itertuples():
        assert getattr(fit.model, row.parameter) == pytest.approx(row.estimate)
        assert abs(getattr(PAPER, row.parameter) - row.estimate) < row.high - row.low < 0.1


def test_rules_and_classes_differ_where_the_log_shows_it():
    log = cl.simulate_log(MIXED, 1500, 100)
    model = cl.fit_teaching(log).model
    assert model.class_names == ("ordinary", "spammers") and np.ndim(model.p_know) == 0
    assert model.p_learn == pytest.approx((0.7, 0.2), abs=0.08)
    assert model.classes[0].share == pytest.approx(0.25, abs=0.05)
    plain = cl.fit_teaching(log, classes=False, per_rule=False).model
    assert not plain.classes and np.ndim(plain.p_learn) == 0


def test_many_rules_each_get_an_interval():
    truth = np.linspace(0.15, 0.85, 20)
    model = cl.TeachingModel(20, p_know=truth, p_lose=0.002, p_guess=0.3)
    rows = cl.fit_teaching(cl.simulate_log(model, 600, 150, 1)).parameters
    rows = rows[rows.parameter == "p_know"]
    assert ((rows.low < truth) & (truth < rows.high)).sum() >= 15
    assert (rows.high - rows.low).max() < 0.2


def test_intervals_cover_nine_times_in_ten():
    assert 0.85 <= cl.simulate_fits(PAPER, 150, 40, runs=60).covered.mean() <= 0.95


def test_the_gain_of_a_lesson_has_an_honest_interval():
    logs = (cl.simulate_log(PAPER, 300, 40, rng=seed) for seed in range(60))
    _, low, high = np.transpose([cl.fit_teaching(log, classes=False).lesson_gain for log in logs])
    truth = (1 - 0.2) * 0.4 * (0.9 - 0.5)
    assert 0.8 <= np.mean((low < truth) & (truth < high)) < 1


def test_gold_that_needs_two_rules_and_lessons_without_tests():
    rng, rows = np.random.default_rng(0), []
    for worker in range(800):
        skills = rng.random(2) < [0.8, 0.3]
        for step in range(12):
            if step == 6:
                rows.append((worker, "teach", "b", None))
                skills[1] |= rng.random() < 0.6
            cell, able = [("a", skills[0]), ("a+b", skills.all())][step % 2]
            rows.append((worker, "test", cell, rng.random() < (0.9 if able else 0.3)))
    model = cl.fit_teaching(pd.DataFrame(rows, columns=COLUMNS)).model
    assert model.p_know == pytest.approx((0.8, 0.3), abs=0.06)
    assert model.rates.learn[0, 1] == pytest.approx(0.6, abs=0.08)


def test_workers_who_are_active_or_removed_have_not_left():
    log = cl.simulate_log(cl.TeachingModel(p_leave=0.03), 1000, 10)
    stayed = np.setdiff1d(log.worker, log.worker[log.action == "leave"])
    removals = pd.DataFrame({"worker": stayed[::2], "action": "reject"})
    for table in (log, pd.concat([log, removals])):
        assert cl.fit_teaching(table).model.p_leave == pytest.approx(0.03, abs=0.004)
    silent = cl.fit_teaching(log[log.action != "leave"])
    assert silent.model.p_leave == 0.01 and "p_leave" not in informed(silent)
    assert cl.fit_teaching(log, p_leave=0.2).model.p_leave == 0.2


def test_predictions_follow_the_rows_and_match_rules_by_name():
    log = cl.simulate_log(MIXED, 400, 60).query("action != 'leave'")
    log = log.assign(rule=log.rule.map({0: "units", 1: "dates"}))
    fit, tests = cl.fit_teaching(log), log[log.action == "test"]
    chance = fit.predict(log)
    likelihood = np.log(np.where(tests.correct, chance, 1 - chance)).sum()
    assert fit.rules == ("dates", "units") and likelihood == pytest.approx(fit.log_likelihood)
    for worker in (7, 3):
        np.testing.assert_allclose(
            fit.predict(log[log.worker == worker]), chance[tests.worker == worker]
        )
    taught = pd.DataFrame(
        [("new", "teach", "units", None), ("new", "test", "units", 1)], columns=COLUMNS
    )
    assert fit.predict(taught)[0] > fit.predict(taught.assign(rule="dates"))[0] + 0.05
    assert fit.beliefs(taught).tested.tolist() == [1] and len(fit.predict(log[:0])) == 0


def test_a_right_answer_never_counts_against_knowing():
    rng = np.random.default_rng(0)
    lesson = [("test", 0.9)] * 4 + [("teach", 0)] + [("test", 0.2)] * 4  # The lesson does harm.
    rows = [(w, a, "", rng.random() < p if p else None) for w in range(200) for a, p in lesson]
    for classes in (True, False):
        rates = cl.fit_teaching(pd.DataFrame(rows, columns=COLUMNS), classes=classes).model.rates
        assert (rates.guess <= 1 - rates.slip).all()


@pytest.mark.parametrize(
    ("keep", "expected"),
    [
        (lambda log: log[log.action == "test"].drop_duplicates("worker"), set()),
        (lambda log: log[log.action.isin(["work", "teach"])], set()),
        (lambda log: log[log.action != "test"], {"p_leave"}),
        (lambda log: log[:1], set()),
    ],
)
def test_what_a_log_cannot_tell_comes_from_the_prior(keep, expected):
    fit = cl.fit_teaching(keep(cl.simulate_log(PAPER, 3000, 10)))
    values = fit.parameters[["low", "estimate", "high"]].to_numpy()
    assert informed(fit) == expected and fit.converged and np.isfinite(fit.log_likelihood)
    assert (np.diff(values, prepend=0, append=1) > 0).all()


def test_a_log_without_lessons_does_not_inform_p_learn():
    log = cl.simulate_log(cl.TeachingModel(p_know=0.7, p_learn=0), 500, 40)
    fit = cl.fit_teaching(log[log.action != "teach"])
    assert "p_learn" not in informed(fit) and {"p_lose", "p_guess"} <= informed(fit)
    assert np.isnan(fit.lesson_gain).all()


@pytest.mark.parametrize(
    "after",
    [
        [],
        [(worker, "teach", "a", None) for worker in range(20)],
        [(w, *row) for w in range(20) for row in (("teach", "a", None), ("test", "b", True))],
        [(0, "teach", "a", None), (0, "test", "a", True)],
    ],
)
def test_the_gain_of_a_lesson_is_unknown_unless_enough_tests_follow_one(after):
    rows = [(worker, "test", "a", worker % 10 < 7) for worker in range(20)]
    assert np.isnan(cl.fit_teaching(pd.DataFrame(rows + after, columns=COLUMNS)).lesson_gain).all()


def test_rounding_error_does_not_reach_the_intervals(monkeypatch):
    log = cl.simulate_log(MIXED, 200, 60)
    plain, rng, exact = cl.fit_teaching(log), np.random.default_rng(0), shapes.class_odds

    def last_bits_differ(shape, heads):
        odds = exact(shape, heads)
        return odds * (1 + 2e-16 * rng.integers(-1, 2, odds.shape))

    monkeypatch.setattr(shapes, "class_odds", last_bits_differ)
    noisy = cl.fit_teaching(log)
    pd.testing.assert_frame_equal(plain.parameters, noisy.parameters, rtol=0, atol=1e-8)


def test_lessons_after_misses_are_not_credited_with_regression_to_the_mean():
    rng = np.random.default_rng(0)
    log = flat_crowd(rng.beta(4, 2, 400), 20, rng)
    fit = cl.fit_teaching(log)
    assert fit.lesson_gain[0] == 0 and "p_learn" not in informed(fit)
    excess = cl.held_out_loss(log, folds=2).set_index("model").excess
    assert abs(excess["Beta-Bernoulli"]) < 1e-3 < excess["action-blind HMM"]


def test_running_out_of_iterations_is_not_convergence():
    assert not cl.fit_teaching(cl.simulate_log(MIXED), iterations=2).converged


def test_restarts_find_the_best_of_several_peaks_and_a_seed_repeats_the_fit():
    rng = np.random.default_rng(3)
    accuracies = rng.uniform(0.02, 0.98, 3)
    log = flat_crowd(rng.choice(accuracies, 100, p=rng.dirichlet([3] * 3)), 30, rng)
    once, default, again, many = (cl.fit_teaching(log, restarts=n) for n in (1, 3, 3, 20))
    pd.testing.assert_frame_equal(default.parameters, again.parameters, check_exact=True)
    assert default.log_likelihood == pytest.approx(many.log_likelihood, abs=0.1)
    assert default.log_likelihood > once.log_likelihood + 1


def test_bad_arguments_are_named():
    log = cl.simulate_log(PAPER, 3, 3)
    with pytest.raises(TypeError, match="no setting costs"):
        cl.fit_teaching(log, costs=1)
    with pytest.raises(ValueError, match="p_need"):
        cl.fit_teaching(log, p_need=[0.5] * 3)
    with pytest.raises(ValueError, match="has no events"):
        cl.fit_teaching(log[:0])


def test_real_workers_are_predicted_as_well_as_by_beta_bernoulli(real_data):
    paths = sorted((real_data / "teaching").glob("*.csv"))
    assert paths
    for path in paths:
        excess = cl.held_out_loss(path).set_index("model").excess
        assert excess["Beta-Bernoulli"] > -5e-4, path.name
        assert min(excess["one class"], excess["action-blind HMM"]) > 0, path.name
        assert "p_leave" not in informed(cl.fit_teaching(path))
