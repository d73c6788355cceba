import random
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest

import crowdlib as cl
from tests.teaching.plain_teaching import random_model, tutorial_reward

PAPER = cl.TeachingModel()


def test_rewards_are_distributed_as_in_the_plain_version():
    from scipy.stats import ks_2samp

    model = cl.TeachingModel(3, p_need=0.3, p_leave=0.05, p_guess=0.4, prior=(0.5, 0.3, 0.2))
    rng = random.Random(0)
    plain = np.round([tutorial_reward(model, 1, rng) for _ in range(5000)], 6)
    ours = cl.simulate_teaching(model, cl.Tutorial(model, 1), runs=200).reward.round(6)
    assert ks_2samp(plain, ours).pvalue > 0.01


@pytest.mark.parametrize("seed", range(6))
def test_means_match_the_exact_rewards(seed):
    model = random_model(seed)
    policy = cl.Tutorial(model, seed % 3, gold_every=[None, 4][seed % 2])
    table = cl.simulate_teaching(model, policy, workers=1000, runs=50)
    for column, discounted in (table.reward, False), (table.discounted, True):
        exact = policy.expected_reward(discounted=discounted)
        assert column.mean() == pytest.approx(exact, abs=4 * column.sem())


def test_a_policy_written_in_python_gets_the_same_workers_and_rewards():
    policy = cl.plan(PAPER)
    built_in = cl.simulate_teaching(PAPER, policy, workers=10, runs=2)
    own = cl.simulate_teaching(PAPER, SimpleNamespace(start=policy.start), workers=10, runs=2)
    np.testing.assert_allclose(own[["reward", "discounted"]], built_in[["reward", "discounted"]])


def test_the_number_of_jobs_changes_nothing():
    def table(jobs):
        with joblib.parallel_config(n_jobs=jobs):
            return cl.simulate_teaching(PAPER, cl.Learner(), workers=4, runs=5, rng=3)

    assert table(1).equals(table(3))


def test_a_trace_ends_each_worker_and_teaches_only_after_a_test():
    log = cl.simulate_trace(PAPER, cl.Learner(exploration="epsilon-greedy"), workers=20)
    assert log.groupby("worker").action.last().isin(["leave", "reject"]).all()
    before = log.shift()[log.action == "teach"]
    assert len(before) and (before.action == "test").all()
    assert (before.rule == log.rule[before.index]).all()


def test_workers_who_never_leave_need_a_limit():
    model = cl.TeachingModel(p_leave=0, p_need=0)
    with pytest.raises(ValueError, match="max_questions"):
        cl.simulate_teaching(model, cl.Tutorial(model))
    table = cl.simulate_teaching(model, cl.Tutorial(model, 0), runs=1, max_questions=10)
    np.testing.assert_allclose(table.reward, 3)


def test_a_policy_that_does_not_fit_the_model_is_refused():
    with pytest.raises(ValueError, match="3 rules"):
        cl.simulate_teaching(PAPER, cl.Tutorial(cl.TeachingModel(3)))
    eager = SimpleNamespace(next=lambda: cl.Action("teach", 0))
    with pytest.raises(ValueError, match="tell=True"):
        cl.simulate_teaching(PAPER, SimpleNamespace(start=lambda: eager))


def test_a_simulated_log_has_the_stays_gold_and_lessons_that_were_asked_for():
    log = cl.simulate_log(cl.TeachingModel(p_leave=0.1), workers=2000, questions=5, gold=0.3)
    counts = pd.crosstab(log.worker, log.action)
    asked = counts.test + counts.work
    assert asked.max() == 5 and (counts.leave == (asked < 5)).all()
    assert counts.leave.mean() == pytest.approx(1 - 0.9**5, abs=0.04)
    assert counts.test.sum() / asked.sum() == pytest.approx(0.3, abs=0.02)
    missed = log.correct.eq(False).fillna(False).to_numpy(bool)
    assert (np.roll(missed, 1) == (log.action == "teach")).all()
