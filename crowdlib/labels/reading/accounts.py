"""Deciding which answers count, in what order, and why each of the others does not."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdlib._types import Bools, Ints
from crowdlib.labels.reading.columns import Text, among, filled, groups, pick, repeated
from crowdlib.labels.reading.description import ELSEWHERE
from crowdlib.labels.votes import REPEAT, last_answers

TOTALS = "row of totals"
NOT_OURS = [ELSEWHERE, TOTALS]  # These rows show no task of ours.
OVERLAP = "copy of an answer that was read already"
# Appen's, as written and as spreadsheets save it again, and then Mechanical Turk's.
_FORMATS = [
    f"{date} {clock}"
    for date in ("%m/%d/%y", "%m/%d/%Y", "%d/%m/%y", "%d/%m/%Y", "%d.%m.%Y")
    for clock in ("%H:%M:%S", "%H:%M", "%I:%M:%S %p")
] + ["%a %b %d %H:%M:%S %z %Y"]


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
    if len(known := known.drop_duplicates()):
        known = known[known["file"] == known.groupby("task")["file"].transform("max")]
        known = known.assign(gold=known["gold"].str.split(r"\s*\n\s*")).explode("gold").astype(str)
    return (
        known[["task", "gold"]]
        .set_axis(["task", "label"], axis=1)
        .drop_duplicates(ignore_index=True)
    )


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


def moments(times: Text) -> Ints | None:
    """Return numbers that sort as the times do, with empty ones last; None if none can be read.

    >>> moments(pd.Series(["10/1/2024 9:00:00", "9/30/2024 23:00:00"])).argsort()
    array([1, 0])
    """
    codes, values = pd.factorize(times)
    given = np.asarray(values != "")
    if not given.any() or (found := _parse(values[given])) is None:
        return None
    keys = np.full(len(values), np.iinfo(np.int64).max)
    keys[given] = found
    return keys[codes]


def _parse(values: "pd.Index[str]") -> Ints | None:
    """Read all values in one format, so that day and month never swap from row to row."""
    if values[0][:1].isalpha():
        values = values.str.replace(" PDT ", " -0700 ").str.replace(" PST ", " -0800 ")
        values = values.str.replace(r" [A-Z]{3,4} (\d{4})$", r" +0000 \1", regex=True)
    text = pa.array(values, pa.large_string())
    for layout in _FORMATS:
        try:
            pc.strptime(text[:1], layout, "s")
            return np.asarray(pc.strptime(text, layout, "s").cast(pa.int64()))
        except pa.ArrowInvalid:
            continue
    numbers = pd.Series(values).str.fullmatch(r"\d+(\.\d+)?")
    if numbers.all():  # A spreadsheet's serial days, or seconds since 1970.
        return np.unique(values.astype(float), return_inverse=True)[1]
    parsed = pd.to_datetime(
        values.str.removesuffix(" UTC"), format="ISO8601", utc=True, errors="coerce"
    )
    return None if parsed.hasnans else np.asarray(parsed.as_unit("us").astype("int64"))
