import numpy as np
import pandas as pd
import pytest

import crowdlib as cl

PAPER = cl.TeachingModel()


def play(tutor, answers, steps):
    """Return the actions as letters, with a rule's number, given the answers to tests."""
    answers, seen = iter(answers), []
    for _ in range(steps):
        action = tutor.next()
        assert tutor.next() == action
        seen.append(action.kind[:4] + ("" if action.rule is None else str(action.rule)))
        tutor.record(next(answers) if action.kind == "test" else None)
    return " ".join(seen)


def test_a_tutorial_takes_one_rule_after_the_other():
    seen = play(cl.Tutorial(PAPER, 2).start(), [True, False] * 2, 10)
    assert seen == "test0 teac0 test0 teac0 test1 teac1 test1 teac1 work work"


def test_gold_checks_teach_after_a_miss_and_dismiss_below_the_mark():
    routine = cl.Tutorial(PAPER, 0, gold_every=2, dismiss_below=0.5, grace=2)
    seen = play(routine.start(), [False, True, False], 9)
    assert seen == "work test0 teac0 work test1 work test0 reje reje"


def test_exact_rewards_of_the_tutorials():
    rewards = [cl.Tutorial(PAPER, repeats).expected_reward() for repeats in range(5)]
    assert rewards == pytest.approx([0.7027, 1.4573, 1.7002, 1.6171, 1.3472], abs=5e-5)


def test_the_tutor_believes_what_its_log_says():
    model = cl.TeachingModel(classes=[cl.WorkerClass("quick", 0.4, p_learn=0.9, p_leave=0.1)])
    tutor = cl.Tutorial(model, 1, gold_every=2).start()
    play(tutor, [False, True, False, True], 9)
    rows = [(0, ["work", "test", "teach"][k], r, c) for k, r, c in tutor.events]
    log = pd.DataFrame(rows, columns=["worker", "action", "rule", "correct"]).replace(-1, None)
    belief = cl.worker_beliefs(log, model).belief[0]
    np.testing.assert_allclose(tutor.knows, belief[:, -1] @ belief[:, :-1])


@pytest.mark.parametrize("make", [cl.plan, cl.Tutorial, lambda _: cl.Learner()])
def test_misuse_is_refused_and_changes_nothing(make):
    tutor = make(PAPER).start()
    with pytest.raises(ValueError, match="call next"):
        tutor.record(None)
    action = tutor.next()
    with pytest.raises(ValueError, match="correct must be"):
        tutor.record(None if action.kind == "test" else True)
    assert tutor.next() == action and not tutor.events
    tutor.leave()
    with pytest.raises(ValueError, match="has left"):
        tutor.next()
