"""What a campaign makes of simulated crowds, whose truth it is never told."""

import numpy as np
import pandas as pd
import pytest

import crowdlib as cl
from crowdlib.experiments.campaign_savings import (
    METHODS,
    FixedOverlap,
    FixedRoutine,
    savings,
    simulate_campaign,
)
from crowdlib.experiments.simulated_campaign import Scenario, SimulatedCrowd
from tests.campaign.jobs import GOLD, play, small, truth, turn


def guesser(seed):
    rng = np.random.default_rng(seed)
    return lambda _: rng.choice(["no", "yes"])


def test_gold_decides_whose_vote_wins():
    campaign = small(
        tasks=range(6), gold=GOLD, budget=100, max_labels=2, lessons=False, hire_cost=99
    )
    wrong = {"no": "yes", "yes": "no"}
    for _ in range(30):
        turn(campaign, "poor", lambda task: wrong[truth(task)])
        turn(campaign, "good")
    result = campaign.results()
    assert result.counts.max() == 2
    assert result.labels.to_dict() == {task: truth(task) for task in range(6)}


def test_the_only_worker_is_kept_and_goes_on_when_gold_runs_out():
    campaign, guess = small(tasks=range(60), gold=GOLD.iloc[[0, 4]], budget=30), guesser(1)
    steps = [turn(campaign, "p", guess) for _ in range(70)]
    assert sorted(step.task for step in steps if step.kind == "test") == ["g0", "g4"]
    assert (len(campaign.labels()), steps[-1].kind) == (60, "done")


def test_nobody_who_is_always_right_is_rejected_when_gold_runs_out():
    steps = play(small(tasks=range(600), gold=GOLD, budget=200), 600, "pqr")
    assert sum(step.kind == "test" for step in steps) == 3 * len(GOLD)
    assert "reject" not in {step.kind for step in steps}


@pytest.mark.parametrize("per_task", [0.1, 0.11, 0.15])
def test_teaching_never_takes_the_money_for_a_first_label(per_task):
    crowd = SimulatedCrowd(Scenario(tasks=100), rng=0)
    campaign = cl.Campaign.create(None, **crowd.job, budget=round(100 * per_task))
    crowd.run(campaign)
    assert len(campaign.results().unlabelled) == 0


def test_a_tight_budget_spends_its_tests_on_lessons():
    crowd = SimulatedCrowd(Scenario(tasks=500), rng=51)
    crowd.run(campaign := cl.Campaign.create(None, **crowd.job, budget=70))
    tests, lessons = campaign.workers()[["tests", "lessons"]].sum()
    assert lessons > 0.8 * tests > 50


def test_lessons_are_usually_given_up_where_they_do_nothing():
    def late_lessons(seed, **rates):
        crowd = SimulatedCrowd(Scenario(cl.TeachingModel(**rates)), seed)
        crowd.run(campaign := cl.Campaign.create(None, **crowd.job, budget=450))
        return (campaign.log()["action"][-800:] == "teach").mean()

    steady = [late_lessons(seed, p_guess=0.7, p_slip=0.3) for seed in range(3)]
    assert np.median(steady) < 0.03 < 0.1 < late_lessons(0)


def test_a_campaign_that_outgrows_refits_still_learns(monkeypatch, tmp_path):
    monkeypatch.setattr("crowdlib.campaign.journal._HEAVIEST", 0)
    monkeypatch.setattr("crowdlib.campaign.journal._LATEST", 2)
    campaign = small(tmp_path / "db", tasks=range(10))
    play(campaign, 30, "pqr")
    assert campaign.workers()["accuracy"].min() > campaign._journal.estimates.accuracy(None)
    assert b"refit" not in (tmp_path / "db").read_bytes()
    assert cl.Campaign.open(tmp_path / "db").next("s").kind == "work"


def test_usual_practice_follows_its_routine():
    perfect = cl.TeachingModel(p_know=1, p_lose=0, p_slip=0, p_leave=0)
    crowd = SimulatedCrowd(Scenario(perfect, tasks=19, at_once=3), rng=0)
    crowd.run(usual := FixedRoutine(crowd, FixedOverlap(19, 3)))
    # Each worker has four tests with lessons, 19 tasks, and gold after the 9th and 18th.
    assert (usual.spent, usual.accuracy()) == (pytest.approx(3 * (8 + 19 + 2) * 0.1), 1)


def test_a_campaign_beats_usual_practice_on_less_money():
    world = Scenario(tasks=400)
    usual = simulate_campaign(world, "usual practice", [5], runs=2, rng=0).mean(numeric_only=True)
    ours = simulate_campaign(world, "campaign", [usual.money * 0.6], runs=2, rng=0)
    assert ours["accuracy"].mean() > usual.accuracy + 0.02


@pytest.mark.parametrize("method", [method for method in METHODS if method != "campaign"])
def test_each_rival_pays_for_its_labels_and_its_teaching(method):
    world = Scenario(cl.TeachingModel(p_lose=0, p_learn=1, p_slip=0), tasks=40, at_once=3)
    row = simulate_campaign(world, method, [2], runs=1, rng=0).iloc[0]
    assert 0.2 < row.money < 0.4 and row.accuracy > 0.85


def test_savings_are_not_extrapolated():
    usual = pd.DataFrame({"run": 0, "size": [1, 2], "money": [0.4, 0.8], "accuracy": [0.7, 0.95]})
    ours = usual.assign(money=[0.1, 0.2], accuracy=[0.7, 0.9])
    np.testing.assert_allclose(savings(usual, ours)["ratio"], [4, np.nan])
