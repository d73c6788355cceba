"""The calls as a labelling tool makes them, in and out of order."""

import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdlib as cl
from crowdlib.experiments.simulated_campaign import Scenario, SimulatedCrowd
from tests.campaign.jobs import GOLD, play, small, truth, turn


@pytest.fixture
def skip_ahead(monkeypatch):
    """Call it to move the clock on by two hours."""

    def skip():
        later = time.time_ns() + 7200 * 10**9
        monkeypatch.setattr(time, "time_ns", lambda: later)

    return skip


def test_a_repeated_call_does_no_harm():
    campaign = small()
    step = campaign.next("p")
    assert (campaign.next("p"), campaign.reserved) == (step, 0.1)
    assert campaign.record("p", "yes") and campaign.record("p", "yes")
    later = campaign.next("p")
    assert campaign.record("p", "yes", step=step) and campaign.next("p") == later
    with pytest.raises(ValueError, match="already answered 'yes'"):
        campaign.record("p", "no", step=step.id)
    for _ in range(2):
        campaign.leave("p")
        campaign.leave("a stranger")
        campaign.add_tasks([19, 20])
        campaign.set_budget(12)
    assert list(campaign.events()["event"]) == ["work", "answer", "work", "release", "leave"]
    assert repr(campaign) == "Campaign(21 tasks, 1 workers, 0.1 of 12 spent)"


def test_a_bad_answer_leaves_the_step_open():
    campaign = small()
    with pytest.raises(ValueError, match="call next first"):
        campaign.record("p", "yes")
    step, other = campaign.next("p"), campaign.next("q")
    for answer in (None, "maybe", ["yes"], float("nan")):
        with pytest.raises(ValueError, match="not among the classes"):
            campaign.record("p", answer)
    with pytest.raises(ValueError, match="was not given to worker 'p'"):
        campaign.record("p", "yes", step=other)
    assert (campaign.next("p"), campaign.spent) == (step, 0)


def test_open_assignments_hold_their_money_until_they_expire(skip_ahead):
    campaign = small(tasks=["only"], budget=0.2)
    assert [campaign.next(worker).kind for worker in "pqr"] == ["work", "work", "wait"]
    skip_ahead()
    assert campaign.next("r").kind == "work"
    assert campaign.record("p", "yes") is True  # Late, but there is money for it.
    assert campaign.record("q", "no") is False
    assert campaign.record("r", "yes") is True
    assert (campaign.spent, campaign.next("s").kind) == (0.2, "done")
    assert list(campaign.labels()["worker"]) == ["p", "r"]
    assert list(campaign.events().query("event == 'unpaid'")["label"]) == ["no"]


def test_a_late_answer_goes_to_the_task_that_it_was_for(skip_ahead):
    campaign = small()
    first = campaign.next("p")
    skip_ahead()
    campaign.next("q")
    assert campaign.next("p") == first
    campaign.leave("p")
    second = campaign.next("p")
    campaign.record("p", "no")
    campaign.record("p", "yes", step=first)
    assert campaign.labels()[["task", "label"]].values.tolist() == [
        [second.task, "no"],
        [first.task, "yes"],
    ]


def test_a_skipped_task_is_unpaid_and_goes_to_someone_else(tmp_path):
    campaign = small(tmp_path / "db", tasks=["odd", "plain"], max_labels=1, expires=None)
    first = campaign.next("p")
    campaign.skip("p")
    campaign.skip("p")
    assert (campaign.spent, campaign.reserved) == (0, 0)
    with pytest.raises(ValueError, match="has skipped"):
        campaign.record("p", "yes")
    campaign = cl.Campaign.open(tmp_path / "db")
    assert turn(campaign, "p", lambda _: "no").task != first.task
    campaign.skip("p", step=first)
    with pytest.raises(ValueError, match="already answered"):
        campaign.skip("p")
    assert (campaign.next("p").kind, campaign.next("q").task) == ("done", first.task)
    assert list(campaign.events()["event"]).count("skip") == 1


def test_a_skipped_task_waits_behind_the_others():
    campaign = small(budget=2)
    skipped = campaign.next("p").task
    campaign.skip("p")
    assert [step.task for step in play(campaign, 20, "q")][-1] == skipped


def test_ids_follow_the_one_rule():
    gold = pd.DataFrame({"task": ["7", 9, 9.0], "label": "1", "rule": [2, "2", 2.0]})
    campaign = small(tasks=[7, "7", 7.0, "007"], classes=[0, 1], gold=gold, p_need={"2": 0.5})
    campaign.add_tasks(["007", "7", "9"])
    assert campaign.next(1) == campaign.next("1") == campaign.next(1.0)
    campaign.record("1", "0")
    assert list(campaign.workers().index) == [1] and "knows 2" in campaign.workers()
    result = campaign.results()
    assert (result.labels.to_dict(), list(result.unlabelled)) == ({7: 1, 9: 1}, ["007"])


def test_tasks_and_money_can_be_added():
    campaign = small(tasks=[], budget=0)
    assert campaign.next("p").kind == "done"
    assert campaign.results().labels.empty and campaign.workers().empty
    assert campaign.labels().empty and campaign.log().empty and campaign.events().empty
    campaign.add_tasks([1, 2])
    assert (campaign.next("p").kind, list(campaign.results().unlabelled)) == ("done", [1, 2])
    campaign.set_budget(0.3)
    assert [step.kind for step in play(campaign, 3, "p")] == ["work", "work", "done"]
    campaign.add_tasks([3])
    assert turn(campaign, "p").task == 3
    assert campaign.results().labels.to_dict() == {1: "yes", 2: "no", 3: "yes"}
    with pytest.raises(ValueError, match=r"0\.3 is spent or set aside"):
        campaign.set_budget(0.2)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 4)), min_size=60, max_size=120))
def test_any_order_of_calls_keeps_the_promises(calls):
    campaign = small(tasks=range(6), gold=GOLD, budget=4.05, teach_cost=0.25)
    given_to, paid = {worker: {} for worker in range(5)}, {}
    for call, worker in calls:
        if call == 0:
            campaign.leave(worker)
        elif (step := campaign.next(worker)).id:
            given_to[worker][step.id] = step
        if call > 2 and given_to[worker]:
            step = list(given_to[worker].values())[0 if call == 3 else -1]
            if campaign.record(worker, None if step.kind == "teach" else "yes", step=step):
                paid[step.id] = 0.25 if step.kind == "teach" else 0.1
        assert campaign.spent + campaign.reserved <= 4.05 + 1e-12
    assert campaign.spent == pytest.approx(sum(paid.values()))
    for steps in given_to.values():
        asked = Counter(step.task for step in steps.values() if step.kind != "teach")
        assert set(asked.values()) <= {1}


def test_a_lesson_follows_its_test_and_says_what_to_show():
    campaign = small(gold=GOLD)
    test = turn(campaign, "p", lambda task: "no" if truth(task) == "yes" else "yes")
    lesson = campaign.next("p")
    assert (test.kind, test.answer) == ("test", None)
    assert lesson == cl.Step("teach", test.task, test.rule, truth(test.task), id=lesson.id)
    assert GOLD.set_index("task")["rule"][test.task] == test.rule
    with pytest.raises(ValueError, match="record None"):
        campaign.record("p", "yes")


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ({}, {"work"}),
        ({"gold": GOLD.iloc[:0]}, {"work"}),
        ({"gold": {"g0": "no", "g1": ["no", "yes"]}}, {"work", "test"}),
        ({"gold": GOLD.assign(rule=None)}, {"work", "test"}),
        ({"gold": GOLD, "lessons": False}, {"work", "test"}),
        ({"gold": GOLD.assign(rule=[0, 0, 0, 1, 1, 1, None, None])}, {"work", "test", "teach"}),
        ({"gold": GOLD.assign(rule=range(8)), "teach_cost": 0}, {"work", "test", "teach"}),
    ],
)
def test_it_works_with_or_without_gold_rules_and_lessons(options, kinds):
    campaign = small(**options)
    steps = play(campaign, 150, "pqrs", lambda task: "yes" if task in GOLD.values else truth(task))
    assert {step.kind for step in steps} - {"reject"} == kinds | {"done"}
    assert all(step.rule is not None for step in steps if step.kind == "teach")
    assert campaign.results().labels.to_dict() == {task: truth(task) for task in range(20)}


def test_a_task_that_is_gold_needs_no_work():
    campaign = small(tasks=["g1", 0], gold=GOLD)
    assert {step.task for step in play(campaign, 60) if step.kind == "work"} == {0}
    assert campaign.results().tasks[["label", "is_gold"]].values.tolist() == [
        ["no", False],
        ["yes", True],
    ]


def test_ids_keep_their_type_and_value(tmp_path):
    ids = ["007", 7, "8", 2**70, 1.5, "x'); DROP TABLE events; --", '"é\0\n', " padded "]
    with small(tmp_path / "db", tasks=ids, classes=np.array([False, True])) as campaign:
        for worker in ids:
            campaign.next(worker)
    campaign = cl.Campaign.open(tmp_path / "db")
    assert {repr(turn(campaign, worker, lambda _: np.True_).task) for worker in ids} == set(
        map(repr, ids)
    )
    result = campaign.results()
    for index in result.labels.index, result.workers.index, campaign.labels()["task"]:
        assert sorted(map(repr, index)) == sorted(map(repr, ids))
    assert result.labels.dtype == bool


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": "abc"}, "must be a list"),
        ({"tasks": [1, None]}, "text or a number"),
        ({"tasks": [" "]}, "cannot be"),
        ({"tasks": range(10**9)}, "at most 2,000,000"),
        ({"classes": ["yes", "yes"]}, "different classes"),
        ({"classes": [1, "1"]}, "different classes"),
        ({"budget": -1}, "budget"),
        ({"gold": GOLD.assign(label="Yes")}, "gold answer 'Yes' is not among"),
        ({"gold": GOLD[["task"]]}, "columns task, label"),
        ({"gold": "gold.csv"}, "must be a table"),
        ({"gold": GOLD, "p_need": {"c": 0.5}}, "no gold has"),
        ({"gold": GOLD, "p_need": 2}, "p_need"),
        ({"confidence": 1}, "below 1"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        small(**options)


def test_events_export_to_aggregate_and_fit_teaching():
    crowd = SimulatedCrowd(Scenario(tasks=100), rng=0)
    campaign = cl.Campaign.create(None, **crowd.job, budget=40)
    crowd.run(campaign)
    log, workers = campaign.log(), campaign.workers()
    pd.testing.assert_series_equal(
        cl.aggregate(campaign.labels()).counts, campaign.results().counts
    )
    assert len(cl.fit_teaching(log).predict(log)) == workers["tests"].sum() > 0
    assert log["correct"].sum() == workers["right"].sum()
    assert (log["action"] != "leave").sum() == 400
    assert workers["pay"].sum() == pytest.approx(40)


def test_results_are_those_of_the_one_model():
    campaign, rng = small(tasks=range(150), budget=45), np.random.default_rng(0)
    play(campaign, 450, "pqrst", lambda task: truth(task + (rng.random() < 0.15)))
    audit = cl.audit_sample(campaign.results(), size=30, rng=0)
    audit["label"] = audit["task"].map(truth)
    ours, theirs = campaign.results(audit=audit), cl.aggregate(campaign.labels(), audit=audit)
    pd.testing.assert_frame_equal(ours.probabilities, theirs.probabilities)
    assert ours.accuracy.audited and ours.accuracy == theirs.accuracy
    wanted = cl.next_batch(ours, confidence=0.9)["task"]
    assert len(wanted) and ours.confidence[wanted].max() < 0.9
    with pytest.raises(ValueError, match="audit has unknown tasks: 'nowhere'"):
        campaign.results(audit={"nowhere": "no"})


def test_hard_gold_is_not_taken_for_a_fair_sample():
    campaign, rng = small(tasks=range(200), gold=GOLD, budget=65), np.random.default_rng(0)

    def answer(task):
        wrong = rng.random() < (0.7 if isinstance(task, str) else 0.1)
        return truth(int(str(task).lstrip("g")) + wrong)

    play(campaign, 700, "pqrst", answer)
    ours, without = campaign.results(), cl.aggregate(campaign.labels())
    assert ours.accuracy.estimate == pytest.approx(without.accuracy.estimate, abs=0.02)
    assert (ours.labels == ours.labels.index.map(truth)).mean() > 0.9
    assert (campaign.workers()["status"] == "working").all()


def test_no_kernel_is_left_for_a_worker_to_wait_for():
    script = """
import gc, numba, crowdlib as cl
from crowdlib.experiments.simulated_campaign import SimulatedCrowd, Scenario
kernels = lambda: [k for k in gc.get_objects() if isinstance(k, numba.core.registry.CPUDispatcher)]
ready = lambda: {(k.__name__, signature) for k in kernels() for signature in k.signatures}
crowd = SimulatedCrowd(Scenario(tasks=60), rng=0)
campaign = cl.Campaign.create(None, **crowd.job, budget=30)
before = ready()
crowd.run(campaign)
assert before and ready() == before, ready() - before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
