"""Who is dismissed, in crowds whose truth the campaign is never told."""

import numpy as np
import pytest

import crowdlib as cl
from crowdlib.experiments.simulated_campaign import Scenario, SimulatedCrowd
from tests.campaign.jobs import play, small, team, turn


def rejected(campaign):
    workers = campaign.workers().query("status == 'rejected'")
    return workers[["labels", "tests", "lessons"]].sum(axis=1)


@pytest.mark.parametrize("options", [{}, {"gold": 30}, {"gold": 30, "rules": 2}])
def test_a_good_team_of_four_is_kept(options):
    campaign, accuracy = team([0.9] * 4, seed=0, **options)
    assert rejected(campaign).empty
    assert accuracy > 0.972 - 3 * 0.008  # A majority of three, less three standard errors.


@pytest.mark.parametrize(
    ("good", "options"),
    [
        (12, {"tasks": 400, "budget": 200, "joins": dict.fromkeys([12, 13, 14], 600)}),
        (5, {"tasks": 500, "budget": 150, "visitors": 20}),
    ],
)
def test_guessers_go_though_they_come_late_or_after_visitors(good, options):
    answers = rejected(team([0.9] * good + [0.5] * 3, seed=0, **options)[0])
    assert sorted(answers.index) == [good, good + 1, good + 2]
    assert answers.median() <= 40


def test_a_guesser_is_kept_if_a_replacement_costs_more_than_they_can_waste():
    options = {"accuracies": [0.9] * 5 + [0.5], "seed": 0, "tasks": 200, "budget": 70}
    assert list(rejected(team(**options)[0]).index) == [5]
    assert rejected(team(**options, hire_cost=20)[0]).empty


def test_honest_workers_stay_where_teaching_is_useless():
    statuses = []
    for seed in range(2):
        crowd = SimulatedCrowd(Scenario(cl.TeachingModel(p_learn=0), tasks=500), seed)
        crowd.run(campaign := cl.Campaign.create(None, **crowd.job, budget=200))
        statuses += list(campaign.workers()["status"])
    assert statuses.count("rejected") < len(statuses) / 10


def test_a_reinstated_worker_starts_afresh_and_keeps_their_labels(tmp_path):
    campaign, rng = small(tmp_path / "db", tasks=range(300), budget=150), np.random.default_rng(0)

    def guess_until_rejected():
        for answers in range(100):
            play(campaign, 4, "pqrs")
            if turn(campaign, "z", lambda _: rng.choice(["no", "yes"])).kind == "reject":
                return answers
        raise AssertionError("never rejected")

    first = guess_until_rejected()
    assert (
        "Counting agreement" in campaign.workers().loc["z", "reason"] == campaign.next("z").reason
    )
    for worker in "zzp":
        campaign.reinstate(worker)
    campaign = cl.Campaign.open(tmp_path / "db")
    assert list(campaign.events()["event"]).count("reinstate") == 1
    assert campaign.workers().loc["z", ["status", "labels"]].tolist() == ["working", first]
    assert campaign.workers().loc["z", "spammer"] < 0.5
    assert guess_until_rejected() >= 20  # The default cost of hiring, in questions.
    with pytest.raises(ValueError, match="never been"):
        campaign.reinstate("stranger")
