from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import crowdlib as cl

CROWD = cl.TeachingModel(1, p_need=1, p_lose=0.01, classes=[cl.WorkerClass.spammers(0.25)])


@pytest.fixture(scope="module")
def advice():
    own = [("star", "test", 0, True)] * 12 + [("star", "work", None, None)]
    own += [("=1+1", "test", 0, False), ("=1+1", "teach", 0, None)] * 12
    own += [("slipped", "test", 0, True)] * 12 + [("slipped", "work", None, None)] * 60
    own += [("slipped", "test", 0, False), ("gone", "test", 0, True), ("gone", "leave", None, None)]
    log = cl.simulate_log(CROWD, 300).astype(object)
    return cl.advise_teaching(pd.concat([log, pd.DataFrame(own, columns=log.columns)]))


def test_each_current_worker_gets_the_obvious_action_and_a_reason(advice):
    workers = advice.workers.set_index("worker")
    assert workers.action[["star", "=1+1", "slipped"]].tolist() == ["work", "reject", "teach"]
    assert "gone" not in workers.index
    assert "likely a spammer" in workers.reason["=1+1"]
    assert f"{workers.accuracy['star']:.0%} right, above the 60%" in workers.reason["star"]


def test_workers_who_need_action_come_first_and_are_counted(advice):
    actions = advice.workers.action
    assert list(dict.fromkeys(actions)) == ["reject", "teach", "test", "work"]
    assert (
        f"let {sum(actions == 'reject')} go, teach {sum(actions == 'teach')}" in advice.current[0]
    )


def test_a_log_without_lessons_leaves_their_gain_unknown():
    log = pd.DataFrame({"worker": range(20), "action": "test", "correct": np.arange(20) < 14})
    said = " ".join(cl.advise_teaching(log).crowd)
    assert "gain from a lesson is unknown" in said and "points" not in said


def test_a_real_high_scorer_is_taught_for_a_reason_that_fits_the_score(real_data):
    advice = cl.advise_teaching(real_data / "teaching" / "drug_disease.csv")
    star = advice.workers.query("gold == 19 and right == 19").iloc[0]
    assert star.accuracy > advice.workers.query("gold == 9 and right == 6").accuracy.max() + 0.1
    assert "repays it" in star.reason and "likely to know" not in star.reason
    assert advice.classes["class"].tolist() == [f"group {n + 1}" for n in advice.classes.index]


def test_names_stay_text_in_the_saved_table(advice, tmp_path):
    advice.write_workers(tmp_path / "workers.csv")
    saved = pd.read_csv(tmp_path / "workers.csv")
    assert len(saved) == len(advice.workers)
    assert "'=1+1" in saved.worker.tolist()


def test_the_comparison_matches_the_exact_rewards(advice):
    table = advice.compare(1, gold_every=5).table
    routine = cl.Tutorial(advice.plan.model, 1, gold_every=5)
    exact = [advice.plan.expected_reward(), routine.expected_reward()]
    assert (abs(table.reward - exact) < 4 * table.error).all()
    assert table.dismissed[1] == 0


def test_good_workers_dismissed_are_counted_as_by_hand():
    advice = cl.advise_teaching(rules=1, p_know=1, p_lose=0, p_slip=0.1, stay=99)
    table = advice.compare(0, gold_every=2, refresh="never", dismiss_below=1, grace=1).table
    reach = 0.99**2  # The chance of staying for the next gold question. The first miss is fatal.
    assert table.good_dismissed[1] == pytest.approx(0.1 * reach / (1 - 0.9 * reach), abs=0.01)
    assert table.good_dismissed[0] == table.gold[0] == 0


def test_the_advice_follows_the_prices_and_not_their_unit():
    assert cl.advise_teaching(pay=0.45).policy[0].startswith("Hire nobody")
    assert "Give no lessons" in " ".join(cl.advise_teaching(pay=0.02, lesson_pay=50).policy)
    cents, dollars = cl.advise_teaching(pay=10, value=100), cl.advise_teaching(pay=0.1, value=1)
    assert cents.plan.lower == pytest.approx(100 * dollars.plan.lower, rel=0.02)


def test_a_worker_who_is_usually_wrong_is_not_worth_hiring():
    advice = cl.advise_teaching(rules=1, p_know=0, p_learn=0, p_guess=0.1)
    assert advice.policy[0].startswith("Hire nobody")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pay": -1}, "pay must be"),
        ({"value": 0}, "value must be"),
        ({"cost": 0.1}, "instead of cost"),
        ({"stay": 50, "p_leave": 0.1}, "instead of p_leave"),
        ({"p_lern": 0.5}, "p_lern"),
        ({"log": SimpleNamespace(log=None)}, "no teaching log"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cl.advise_teaching(**arguments)


def test_real_logs_in_which_lessons_do_nothing_get_none(real_data):
    advice = cl.advise_teaching(real_data / "teaching" / "sentence_relations.csv")
    assert "lessons that do nothing" in " ".join(advice.crowd)
    assert "teach" not in advice.workers.action.tolist()
    assert "no new worker go" in advice.policy[-1] and "differ from new" in advice.current[0]
    kept = advice.workers.action != "reject"
    score = advice.workers.right / advice.workers.gold
    assert np.mean(score[kept]) > np.mean(score[~kept]) + 0.2
