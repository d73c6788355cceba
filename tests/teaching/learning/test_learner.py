import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import crowdlib as cl
from crowdlib.experiments.teaching_trials import learner_for, learner_trials
from crowdlib.teaching.learning import memory
from tests.teaching.plain_teaching import together

PAPER = cl.TeachingModel()
HOPELESS = cl.TeachingModel(p_need=0.9, p_know=0.05, p_learn=0.02)
SPAMMERS = cl.WorkerClass.spammers(0.3)
PLANNED = 5.82  # A worker's reward in the paper's case, when the crowd is known.


def test_the_default_earns_most_of_the_planned_reward_and_never_gives_up():
    row = learner_trials([cl.plan(PAPER)], runs=20).iloc[0]
    assert row.share > 0.9 - 2 * row.error
    assert row.learner_below == 0


def test_it_neither_gives_up_nor_forgets_where_slow_learners_barely_pay():
    rates = {"p_learn": 0.25, "p_lose": 0.035, "p_slip": 0.14, "p_leave": 0.006}
    crowd = cl.TeachingModel(p_need=0.45, cost=0.12, teach_cost=0.15, **rates)
    late = cl.simulate_teaching(crowd, learner_for(crowd), runs=8).query("worker >= 50")
    assert late.rejected.mean() < 0.3
    assert late.reward.mean() > 0.5 * cl.plan(crowd, effort=0.02).expected_reward()


def test_it_learns_a_crowd_that_is_far_from_its_prior():
    crowd = cl.TeachingModel(1, p_need=1, p_know=0.05, p_learn=0.25, p_lose=0.01, p_leave=0.02)
    learner = learner_for(crowd)
    together(crowd, learner, 120, at_once=1, seed=0)
    found = learner.model.rates
    assert found.learn[0, 0] == pytest.approx(0.25, abs=0.12)
    assert found.lose[0, 0] == pytest.approx(0.01, abs=0.01)
    assert found.leave[0] == pytest.approx(0.02, rel=0.3)


def test_it_learns_from_many_tutors_that_are_open_at_once():
    assert together(PAPER, cl.Learner(), 100, at_once=25, seed=0) > 100 * 0.6 * PLANNED


def test_a_worker_who_is_already_at_work_gets_the_newer_plan():
    learner = learner_for(HOPELESS)
    waiting = learner.start()
    together(HOPELESS, learner, 10, at_once=1, seed=0)
    waiting.next()
    np.testing.assert_allclose(waiting.knows, learner.model.rates.share @ learner.model.rates.know)
    assert not np.allclose(waiting.knows, learner_for(HOPELESS).start().knows)


def test_it_rejects_a_hopeless_crowd_cheaply():
    table = cl.simulate_teaching(HOPELESS, learner_for(HOPELESS), runs=10)
    assert table.reward.mean() > 0.15 * cl.Tutorial(HOPELESS, 0).expected_reward()
    assert table.query("worker >= 50").rejected.mean() > 0.95


def test_it_follows_a_crowd_that_gets_better_or_worse():
    useless = cl.TeachingModel(p_know=0, p_learn=0, p_slip=0.5)

    def late_reward(before, after):
        table = cl.simulate_teaching(before, cl.Learner(), 120, runs=8, changes={50: after})
        return table.query("worker >= 90").reward.mean()

    assert late_reward(useless, PAPER) > 0.6 * PLANNED
    assert late_reward(PAPER, useless) > -1


def test_the_simulator_gives_what_tutors_do():
    compiled = cl.simulate_teaching(PAPER, cl.Learner(), workers=12, runs=1)
    own = np.random.default_rng(0).integers(2**63, size=2).tolist()
    stream = np.random.default_rng(np.random.SeedSequence(own, spawn_key=(0,))).spawn(3)[2]
    by_tutors = SimpleNamespace(start=cl.Learner(rng=stream).start)
    plain = cl.simulate_teaching(PAPER, by_tutors, workers=12, runs=1)
    np.testing.assert_allclose(plain.reward, compiled.reward)


def test_the_papers_learner_starts_from_its_priors_and_explores_less_and_less():
    learner = cl.Learner(exploration="epsilon-greedy")
    assert (learner.model.p_know, learner.model.p_learn) == pytest.approx((0.2, 0.5))
    assert [learner.start()._program.explore for _ in range(3)] == [1, 1 / 2, 1 / 3]


def test_the_papers_learner_often_gives_up():
    row = learner_trials([cl.plan(PAPER)], "epsilon-greedy", workers=50, runs=30).iloc[0]
    assert 0.4 < row.share < 0.8
    assert 0.1 < row.learner_below < 0.5


def test_thompson_sampling_starts_by_drawing_from_the_priors():
    learner, draws = cl.Learner(exploration="thompson"), []
    for _ in range(300):
        learner.start()
        draws.append(learner.model.p_lose)
    assert np.mean(draws) == pytest.approx(2 / 7, abs=0.03)  # Beta(2, 5)
    assert np.std(draws) == pytest.approx(0.16, abs=0.03)


@pytest.mark.parametrize("exploration", ["hopeful", "epsilon-greedy", "thompson"])
def test_a_learner_survives_pickling_and_simulation_unchanged(exploration):
    learner = cl.Learner(exploration=exploration)
    together(PAPER, learner, 3, at_once=2, seed=0)
    saved = pickle.loads(pickle.dumps(learner))
    cl.simulate_teaching(PAPER, learner, workers=3, runs=1)
    assert together(PAPER, learner, 4, 2, seed=1) == together(PAPER, saved, 4, 2, seed=1)


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": 12, "p_need": 0.1, "p_lose": 0.005},
        {"tell": True},
        {"prior": [0.25] * 4, "p_guess": 0.25},
        {"cost": 0, "teach_cost": 0},
        {"p_need": 0},
        {"discount": 1},
    ],
)
def test_other_settings_are_learnt_too(settings):
    model = cl.TeachingModel(**settings)
    learnt = cl.simulate_teaching(model, learner_for(model), workers=40, runs=2).reward.mean()
    untaught = cl.simulate_teaching(model, cl.Tutorial(model, 0), workers=40, runs=2).reward.mean()
    assert learnt > 0.9 * untaught > 0


def test_memory_keeps_the_workers_heard_from_last(monkeypatch):
    monkeypatch.setattr(memory, "MOST_WORKERS", 2)
    kept = memory.Memory()
    for worker, tests in (1, 1), (2, 1), (1, 2), (3, 3), (4, 0):
        kept.add(worker, [(1, 0, 1)] * tests, 1)
    assert kept.history()[1].tolist() == [0, 2, 5]
    kept.forget(1)
    assert kept.tests == 3


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="exploration must be one of"):
        cl.Learner(exploration="greedy")
    with pytest.raises(ValueError, match="p_need"):
        cl.Learner(p_need=[0.5] * 3)
    with pytest.raises(ValueError, match="change's worker"):
        cl.simulate_teaching(PAPER, cl.Learner(), changes={100: PAPER})


def test_spammers_are_found_out_even_when_lessons_are_dear_and_seldom_work():
    rates = {"p_learn": 0.25, "p_lose": 0.015, "p_slip": 0.05, "classes": [SPAMMERS]}
    crowd = cl.TeachingModel(1, p_need=1, cost=0.06, teach_cost=0.2, **rates)
    table = cl.simulate_teaching(crowd, learner_for(crowd), runs=6)
    assert table.query("worker_class == 'spammers'").rejected.mean() > 0.3
    planned = cl.simulate_teaching(crowd, cl.plan(crowd, effort=0.02), runs=6)
    assert table.reward.mean() > 0.8 * planned.reward.mean()
