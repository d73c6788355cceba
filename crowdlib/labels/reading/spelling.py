"""One class or one id, written in several ways by people, spreadsheets or pandas."""

import re
import unicodedata

import pandas as pd

from crowdlib.labels.reading.columns import Text
from crowdlib.labels.reading.description import listing

_ODD = r"\.0+$|[^\x00-\x7f]"  # All that `id_key` can change.
_DAMAGE = r"[0-9][.,][0-9]+E\+[0-9]{2}|#(?:N/A|NAME\?|REF!|VALUE!|DIV/0!)"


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


def class_key(text: str) -> str:
    """Return what "Yes" and "yes", or "1" and "1.0", share. Single letters keep their case."""
    key = id_key(text)
    return key.casefold() if len(key) > 1 else key


def id_key(text: str) -> str:
    """Return "7.0" as "7", and a decomposed accent as a composed one."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", text))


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
