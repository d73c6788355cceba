import numpy as np
import pandas as pd
import pytest

from crowdlib.teaching.actions import LEAVE, NONE, REJECT, TEACH, TEST, WORK
from crowdlib.teaching.chains import ALSO
from crowdlib.teaching.fitting.log import COLUMNS, read_log

CLEAN = """worker,action,rule,correct
007,test,units,false
7,test,units+dates,true
007,teach,units,
7,work,,
007,test,dates,true
7,leave,,
007,reject,,
"""
EVENTS = [
    [TEST, 1, 0],
    [TEACH, 1, NONE],
    [TEST, 0, 1],
    [REJECT, NONE, NONE],
    [ALSO, 0, NONE],
    [TEST, 1, 1],
    [WORK, NONE, NONE],
    [LEAVE, NONE, NONE],
]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "log.csv").write_text(text)
        return read_log(tmp_path / "log.csv", **options)

    return read


def gold_on(rules):
    return pd.DataFrame({"worker": "a", "action": "test", "rule": rules, "correct": True})


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.upper(),
        "Gold log\n\n" + CLEAN.replace(",", ";").replace("\n7;work", "\n;;;\n7;work"),
        CLEAN.replace("true", "1.0").replace("false", "0.0").replace("+", " | "),
        CLEAN.replace("teach,units,", "teach,Units,no").replace("work,,", "work,NA,NA"),
    ],
)
def test_interleaved_rows_are_grouped_by_worker(read, text):
    log = read(text)
    assert log.workers == ["007", "7"] and [r.lower() for r in log.rules] == ["dates", "units"]
    assert log.events.tolist() == EVENTS and log.starts.tolist() == [0, 4, 8]
    assert log.test_order.tolist() == [0, 2, 1] and log.links.width.tolist() == [4, 4]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("7,quiz,units,true", "action must be one of .*, not 'quiz'"),
        (",work,,", "the worker is missing"),
        ("7,test,units,", "a test's result must be true or false"),
        ("7,test,units,0.5", "a test's result must be true or false, not '0.5'"),
        ("7,work,,true", "correct must be empty except on a test"),
        ("7,teach,,", "the rule must be one of 'dates', 'units'"),
    ],
)
def test_a_malformed_row_is_named_by_its_line(read, row, message):
    with pytest.raises(ValueError, match=f"log.csv, line 10: {message}"):
        read(f"{CLEAN}\n{row}\n")


def test_missing_and_repeated_columns_are_named(read):
    with pytest.raises(ValueError, match="has no column action"):
        read(CLEAN.replace("action", "kind"))
    with pytest.raises(ValueError, match="more than one column called correct"):
        read("worker,action,rule,correct,correct\na,test,,true,false\n")
    with pytest.raises(ValueError, match="has no column rule"):
        read(CLEAN.replace("rule", "topic"))


def test_a_table_may_hold_lists_floats_and_an_index_and_is_left_unchanged():
    rows = [(1, "test", [2, 10], 1.0), ("1", "teach", 2.0, np.nan), (1, "work", None, None)]
    table = pd.DataFrame(rows, columns=COLUMNS).set_index("worker")
    before, log = table.copy(), read_log(table)
    assert log.workers == ["1"] and log.rules == ("2", "10")
    assert log.events[:, :2].tolist() == [[ALSO, 0], [TEST, 1], [TEACH, 0], [WORK, NONE]]
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    ("cells", "rules", "names", "indices"),
    [
        ([None, None], None, ("",), [0, 0]),
        (["dates", None], None, ("dates",), [0, 0]),
        (["dates"], [""], ("",), [0]),
        (["C++", "18+"], None, ("18+", "C++"), [1, 0]),
        (["a+b"], ["c", "a+b"], ("c", "a+b"), [1]),
        (["units"], ["dates", "units"], ("dates", "units"), [1]),
        ([2], 3, ("0", "1", "2"), [2]),
        ([2, 1], 2, ("1", "2"), [1, 0]),
    ],
)
def test_rules_are_matched_by_name(cells, rules, names, indices):
    log = read_log(gold_on(cells), rules)
    assert log.rules == names and log.events[:, 1].tolist() == indices


def test_rules_that_cannot_be_matched_or_fitted_are_refused():
    with pytest.raises(ValueError, match="row 2: the rule must be one of 'a', not 'b'"):
        read_log(gold_on(["a", "b"]), ["a"])
    with pytest.raises(ValueError, match="Pass their names"):
        read_log(gold_on(["a"]), 2)
    with pytest.raises(ValueError, match="links 11 of them"):
        read_log(gold_on([f"{i}+{i + 1}" for i in range(10)]))
    with pytest.raises(ValueError, match="at most 1,000"):
        read_log(gold_on(range(1001)))
