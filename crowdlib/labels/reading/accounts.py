"""Deciding which answers count, and recording why each of the others does not."""

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Ints
from crowdlib.labels.coding import REPEAT, last_answers
from crowdlib.labels.reading.columns import Text, among, filled, groups, pick, repeated
from crowdlib.labels.reading.description import ELSEWHERE
from crowdlib.labels.reading.times import moments

TOTALS = "row of totals"
NOT_OURS = [ELSEWHERE, TOTALS]  # These rows show no task of ours.
OVERLAP = "copy of an answer that was read already"


def reasons(rows: pd.DataFrame) -> Text:
    """Return why each answer is left out, or "" if it counts."""
    codes, found = pd.factorize(rows["reason"])
    names = [*found, "no task", "no answer", "no worker", OVERLAP, REPEAT, ""]
    kept = len(names) - 1
    codes[(found == "")[codes]] = kept
    for role, name in [("task", "no task"), ("label", "no answer"), ("worker", "no worker")]:
        codes[(codes == kept) & ~filled(rows[role])] = names.index(name)

    shared, pairs = repeated(rows["task"], rows["worker"]), np.zeros(len(rows), np.intp)
    if not len(shared):
        return pick(names, codes)
    pairs[shared] = groups(pick(rows["task"], shared), pick(rows["worker"], shared))
    codes[_copies(rows.iloc[shared], pairs[shared])] = names.index(OVERLAP)
    shared = shared[codes[shared] == kept]
    shared = shared[_time_order(rows["time"].iloc[shared])]
    first = rows["reshows"].to_numpy(bool)[shared]
    shared = np.append(shared[~first], shared[first][::-1])
    codes[np.delete(shared, last_answers(pairs[shared], 0 * shared))] = names.index(REPEAT)
    return pick(names, codes)


def _time_order(times: Text) -> Ints:
    keys = moments(times)
    return np.arange(len(times)) if keys is None else np.argsort(keys, kind="stable")


def _copies(rows: pd.DataFrame, pairs: Ints) -> Ints:
    """Return all but one copy of each answer: a rejected one, or else that of the last file."""
    recorded = filled(rows["record"])
    answer = groups(pairs, rows["record"], rows["label"].where(~recorded, ""))
    # With no id to go by, a file that holds an answer twice is taken to mean it.
    turn = rows.groupby([answer, rows["file"].to_numpy()]).cumcount().where(~recorded, 0)
    order = np.lexsort((-rows["file"].to_numpy(), ~rows["refused"].to_numpy()))
    copies = pd.Series(groups(answer, turn)[order]).duplicated().to_numpy()
    return np.asarray(rows.index[order[copies]], np.intp)


def totals(task: Text, label: Text, file: Ints, line: Ints) -> Bools:
    """Return the answers from a file's last row, if that only adds up the rows above."""
    ends = np.flatnonzero(np.diff(file, append=-1))
    found = np.zeros(len(task), bool)
    for end in ends[among(task.iloc[ends], "total", "total:", "totals", "grand total", "sum")]:
        row = (file == file[end]) & (line == line[end])
        found |= row & label[row].str.fullmatch(r"[\d.,% ]*").all()
    return found


def gold(rows: pd.DataFrame) -> pd.DataFrame:
    """Return task, label. Where downloads differ on a task's gold, the last stands."""
    known = rows.loc[filled(rows["gold"]) & filled(rows["task"]), ["task", "gold", "file"]]
    known = known.drop_duplicates()
    known = known[known["file"] == known.groupby("task")["file"].transform("max")]
    table = known[["task"]].assign(label=known["gold"].str.split("\n")).explode("label").astype(str)
    table = table.assign(label=table["label"].str.strip()).query("label != ''")
    return table.drop_duplicates(ignore_index=True)


def teaching_log(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame | None:
    """Return each worker's events in time order, or None if there was no test.

    Rejected work is here too: those workers are the ones to learn most from.
    """
    if not rows["test"].any():
        return None
    done = filled(rows["worker"]) & filled(rows["label"])
    rows = rows.loc[
        done & (rows["reason"] != OVERLAP), ["worker", "time", "rule", "test", "correct", "lesson"]
    ]
    order = _time_order(rows["time"])
    if moments(rows["time"][:100]) is None:
        notes.append("No times could be read, so the teaching log is in the order of the rows.")
    events = np.repeat(order, 1 + rows["lesson"].to_numpy(int)[order])
    lesson = np.diff(events, prepend=-1) == 0
    test = rows["test"].to_numpy(bool)[events]
    return pd.DataFrame(
        {
            "worker": pick(rows["worker"], events),
            "action": pick(["work", "test", "teach"], test.astype(np.intp) + lesson),
            "rule": pick(rows["rule"], events).where(test, ""),
            "correct": pd.arrays.BooleanArray(
                rows["correct"].to_numpy(bool)[events], lesson | ~test
            ),
        }
    )
