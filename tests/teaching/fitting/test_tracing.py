import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdlib as cl
from crowdlib.teaching.actions import ACTIONS, TEST
from crowdlib.teaching.chains import ALSO
from crowdlib.teaching.fitting.log import COLUMNS, read_log
from crowdlib.teaching.fitting.tracing import predictions
from tests.teaching import plain_fitting as plain


def as_table(events, starts):
    rows, needed = [], []
    for worker, history in enumerate(np.split(events, starts[1:-1])):
        for kind, rule, correct in history.tolist():
            needed.append(rule)
            if kind != ALSO:
                rows.append((worker, ACTIONS[kind], needed, correct if kind == TEST else None))
                needed = []
    return pd.DataFrame(rows, columns=COLUMNS)


def as_model(rates):
    own = [{f"p_{f}": getattr(rates, f)[k] for f in rates._fields[:6]} for k in range(2)]
    other = cl.WorkerClass("other", rates.share[1], **own[1])
    return cl.TeachingModel(rates.know.shape[1], classes=[other], **own[0])


@given(st.integers(0, 2**32), st.integers(1, 3), st.booleans())
def test_beliefs_and_predictions_agree_with_every_hidden_path(seed, rules, linked):
    rng = np.random.default_rng(seed)
    rates = plain.random_rates(rng, 2, rules)
    events, starts = plain.random_history(rng, 2, 4, rules, linked)
    table, beliefs, chances = as_table(events, starts), [], []

    def mass(history):
        return sum(p for k in range(2) for p, _ in plain.paths(history, rates, k))

    for history in filter(len, np.split(events, starts[1:-1])):
        paths = [plain.paths(history, rates, k) for k in range(2)]
        joint = np.array([sum(p * np.append(skills, 1) for p, skills in own) for own in paths])
        beliefs.append(
            np.column_stack([joint[:, :-1] / joint[:, -1:], joint[:, -1] / mass(history)])
        )
        for i in np.flatnonzero(history[:, 0] == TEST):
            wrong, right = (mass([*history[:i], (TEST, history[i, 1], c)]) for c in (0, 1))
            chances.append(right / (right + wrong))
    found = cl.worker_beliefs(table, as_model(rates), range(rules)).belief
    np.testing.assert_allclose(found, np.reshape(beliefs, (-1, 2, rules + 1)), atol=1e-12)
    np.testing.assert_allclose(predictions(read_log(table, range(rules)), rates), chances)


def test_the_last_row_says_who_is_active_and_who_may_be_taught():
    rows = [
        ("taught", "test", "a", False),
        ("missed", "test", "b", False),
        ("taught", "teach", "a", None),
        ("both", "test", "b", True),
        ("both", "test", "a+b", False),
        ("gone", "leave", None, None),
        ("removed", "reject", None, None),
        ("back", "leave", None, None),
        ("back", "work", None, None),
    ]
    now = cl.worker_beliefs(pd.DataFrame(rows, columns=COLUMNS), cl.TeachingModel(2))
    assert now.workers == ("taught", "missed", "both", "gone", "removed", "back")
    assert now.tested.tolist() == [-1, 1, 0, -1, -1, -1]
    assert now.active.tolist() == [True, True, True, False, False, True]
    assert now.tests.tolist() == [1, 1, 2, 0, 0, 0] and now.right.tolist() == [0, 0, 1, 0, 0, 0]


def test_an_impossible_event_leaves_the_belief_as_it_was():
    log = pd.DataFrame([("a", "test", 0, False), ("a", "leave", None, None)], columns=COLUMNS)
    model = cl.TeachingModel(1, p_know=1, p_slip=0, p_lose=0, p_leave=0)
    assert cl.worker_beliefs(log, model).belief.tolist() == [[[1, 1]]]


def test_a_class_that_a_long_history_ruled_out_can_return():
    log = pd.DataFrame({"worker": 1, "action": "test", "correct": [0] * 2000 + [1] * 8000})
    model = cl.TeachingModel(1, p_know=1, p_lose=0, classes=[cl.WorkerClass.spammers(0.5)])
    assert cl.worker_beliefs(log, model).belief[0, 0, -1] == pytest.approx(1)
