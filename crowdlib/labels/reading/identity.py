"""Which workers, tasks and classes are the same, across downloads and spellings."""

import hmac
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Ints
from crowdlib.labels.reading.accounts import moments
from crowdlib.labels.reading.columns import Text, filled, first_rows, groups, mapped, pick
from crowdlib.labels.reading.description import ADDRESS, listing
from crowdlib.tables.cells import TYPED, trimmed
from crowdlib.tables.ids import class_key, id_key

_KEY, _HIDDEN = secrets.token_bytes(16), "\1"
# What an upload may change: Label Studio's prefix on a stored file, and a number's decimal point.
_INCIDENTAL = r"^/data/upload/(?:\d+/)?[0-9a-f]{8}-|\.0$"
_ODD = r"\.0+$|[^\x00-\x7f]"  # All that `id_key` can change.
_DAMAGE = r"[0-9][.,][0-9]+E\+[0-9]{2}|#(?:N/A|NAME\?|REF!|VALUE!|DIV/0!)"


def hide_addresses(worker: Text) -> Text:
    """Replace IP addresses by a keyed hash. A hash without a key could be reversed."""
    names = pd.Index(worker.unique())
    found = names[names.str.contains(ADDRESS)]
    hidden = {name: _HIDDEN + hmac.digest(_KEY, name.encode(), "sha256").hex() for name in found}
    return mapped(worker, lambda name: hidden.get(name, name)) if hidden else worker


def rename(rows: pd.DataFrame, changes: Mapping[str, Mapping[str, str]]) -> None:
    """Change the values of each column named. Gold goes with the labels."""
    for role, changed in changes.items():
        for name in [role, "gold"] if role == "label" else [role]:
            if changed:
                rows[name] = mapped(rows[name], lambda old, new=changed: new.get(old, old))  # type: ignore[misc]


def match_workers(rows: pd.DataFrame, files: Sequence[str], notes: list[str]) -> None:
    """Give each worker one name over all the files, and no two the same."""
    if len(files) > 1:
        if (
            install := _installs(rows[rows["installs"] & filled(rows["record"])], len(files))
        ).any():
            notes.append("The files are from separate installs, so their ids carry a file's name.")
            home = install[rows["file"]]
            prefix, own = pick(files, home) + ":", rows["installs"]
            rows["worker"] = rows["worker"].mask(
                own & rows["worker"].str.isdigit(), prefix + rows["worker"]
            )
            rows["task"] = rows["task"].mask(
                own & rows["renumbers"] & (home > 0), prefix + rows["task"]
            )
        # Zooniverse names visitors afresh in each download, but an answer keeps its id.
        known = rows[filled(rows["record"]) & filled(rows["worker"])]
        known = known[known["installs"] | known["worker"].str.startswith("not-logged-in")]
        answer = groups(known["task"], known["record"], known["time"])
        names = pd.DataFrame(
            {"new": known["worker"].array, "old": pick(known["worker"], first_rows(answer)[answer])}
        )
        names = names[names["new"] != names["old"]].drop_duplicates("new")
        rename(rows, {"worker": dict(names.to_numpy())})
    if (hidden := rows["worker"].str.startswith(_HIDDEN)).any():
        hashes = enumerate(rows["worker"][hidden].unique(), 1)
        rename(rows, {"worker": {name: f"address {number}" for number, name in hashes}})


def _installs(rows: pd.DataFrame, n_files: int) -> Ints:
    """Return for each file the first from its install, which never uses an answer's id twice."""
    install = np.zeros(n_files, np.intp)
    seen: dict[int, pd.DataFrame] = {}
    for file in np.unique(rows["file"]).tolist():
        own = rows.loc[rows["file"] == file, ["record", "time"]]
        pairs = ((key, earlier.merge(own, on="record")) for key, earlier in seen.items())
        agree = (key for key, both in pairs if both["time_x"].equals(both["time_y"]))
        install[file] = home = next(agree, file)
        seen[home] = pd.concat([seen.get(home), own]).drop_duplicates("record")
    return install if len(seen) > 1 else 0 * install


def original_ids(
    rows: pd.DataFrame, inputs: pd.DataFrame, first: Ints, notes: list[str]
) -> dict[str, str]:
    """Map the id of each task that was uploaded again to the id that it had at first.

    A copy has the same inputs, and came in a later file or after further answers. Inputs that
    several tasks shared when they first appeared identify nothing.
    """
    dated = rows["installs"].any() or filled(rows["uploaded"]).any()
    if not rows["renumbers"].any() or not (dated or rows["file"].iloc[0] != rows["file"].iloc[-1]):
        return {}
    in_all = (inputs != TYPED).groupby(rows["file"].to_numpy()[first]).any().all()
    if not in_all.any():
        return {}
    new = first_rows(groups(pick(rows["task"], first)))
    shown = trimmed((inputs if len(new) == len(first) else inputs.iloc[new]).loc[:, in_all])
    content = groups(*(shown[name].str.replace(_INCIDENTAL, "", regex=True) for name in shown))
    twins = (np.bincount(content)[content] > 1) & (shown != "").any(axis=1)
    if not twins.any():
        return {}
    tasks, content = rows.iloc[first[new][twins]].reset_index(drop=True), content[twins]
    uploaded, answered = moments(tasks["uploaded"]), moments(rows["time"])
    if uploaded is not None and answered is not None:
        wave: Any = np.searchsorted(np.sort(answered), uploaded)
    else:  # Label Studio's flat exports hold every round, and number the tasks in order.
        wave = pd.to_numeric(tasks["task"], errors="coerce").where(tasks["installs"]).fillna(0)
    age = pd.Series(tasks.assign(wave=wave).groupby(["file", "wave"]).ngroup())
    oldest = age == age.groupby(content).transform("min")
    original = tasks["task"].where(oldest).groupby(content).transform("first")
    moved = ~oldest & tasks["renumbers"] & (oldest.groupby(content).transform("sum") == 1)
    if moved.any():
        notes.append(f"Tasks uploaded again, which keep their first id: {moved.sum():,}.")
    return dict(zip(tasks["task"][moved], original[moved], strict=True))


def spellings(rows: pd.DataFrame, tasks: Text, notes: list[str]) -> dict[str, dict[str, str]]:
    """Return the spellings to change in each column, and note them and any doubts."""
    values = {role: pd.Index(rows[role].unique()) for role in ("worker", "label")}
    values["task"] = pd.Index(tasks.unique())
    notes += [note for role in values for note in _doubts(role, values[role])]
    changes = {role: _id_spellings(values[role]) for role in ("task", "worker")}
    known = {*values["label"], *rows["gold"][rows["gold"] != ""].unique()}
    clash = len(set(map(class_key, known))) < len(known)
    changes["label"] = _class_spellings(rows["label"], rows["gold"]) if clash else {}
    for changed in filter(None, changes.values()):
        note = f"{listing(changed, 10)} counted as {listing(changed.values(), 10)}."
        notes.append(f"{note} exact=True keeps them apart.")
    return changes


def _class_spellings(label: Text, gold: Text) -> dict[str, str]:
    counts = pd.concat([label.value_counts(), gold.value_counts() * 0]).groupby(level=0).sum()
    alike: dict[str, list[str]] = {}
    for text in counts.sort_values(ascending=False, kind="stable").index:
        alike.setdefault(class_key(text), []).append(text)
    chosen = ((text, min(texts, key=len)) for texts in alike.values() for text in texts)
    return {old: new for old, new in chosen if old != new}


def _id_spellings(ids: "pd.Index[str]") -> dict[str, str]:
    odd = ids[ids.str.contains(_ODD)]
    plain = pd.Index([id_key(text) for text in odd.tolist()], dtype=str)
    if odd.equals(plain):
        return {}
    both = (plain != odd) & (ids.get_indexer(plain) >= 0)
    return dict(zip(odd[both], plain[both], strict=True))


def _doubts(role: str, values: "pd.Index[str]") -> list[str]:
    notes = []
    if len(damaged := values[values.str.fullmatch(_DAMAGE)]):
        notes.append(
            f"A spreadsheet seems to have damaged the {role} column: {listing(damaged, 5)}. "
            "Use the original download."
        )
    if role == "worker":
        keys = values.str.normalize("NFKC").str.lower().str.rstrip(".")
        if len(alike := values[keys.duplicated(keep=False)]):
            notes.append(f"Spelt alike, but counted as different workers: {listing(alike, 6)}.")
    return notes
