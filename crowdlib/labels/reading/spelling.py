"""One class or one id, written in several ways by people, spreadsheets or pandas."""

import re
import unicodedata

import pandas as pd

from crowdlib.labels.reading.columns import Text
from crowdlib.labels.reading.description import listing

_ODD = r"\.0+$|[^\x00-\x7f]"  # All that `_plain` can change.
_DAMAGE = r"[0-9][.,][0-9]+E\+[0-9]{2}|#(?:N/A|NAME\?|REF!|VALUE!|DIV/0!)"


def class_spellings(label: Text, gold: Text) -> dict[str, str]:
    """Map "Yes" and "yes", or "1" and "1.0", to one of them. Single letters keep their case."""
    counts = pd.concat([label.value_counts(), gold.value_counts() * 0]).groupby(level=0).sum()
    spellings: dict[str, list[str]] = {}
    for text in counts.sort_values(ascending=False, kind="stable").index:
        key = _plain(text)
        spellings.setdefault(key.casefold() if len(key) > 1 else key, []).append(text)
    chosen = ((text, min(texts, key=len)) for texts in spellings.values() for text in texts)
    return {old: new for old, new in chosen if old != new}


def id_spellings(ids: "pd.Index[str]") -> dict[str, str]:
    """Map "7.0" to "7", and a decomposed accent to a composed one, where `ids` holds both."""
    odd = ids[ids.str.contains(_ODD)]
    plain = pd.Index([_plain(text) for text in odd.tolist()], dtype=str)
    if odd.equals(plain):
        return {}
    both = (plain != odd) & (ids.get_indexer(plain) >= 0)
    return dict(zip(odd[both], plain[both], strict=True))


def merged(changes: dict[str, str]) -> list[str]:
    """Return a note on the spellings that were merged, if there were any."""
    note = f"{listing(changes, 10)} counted as {listing(changes.values(), 10)}."
    return [f"{note} exact=True keeps them apart."] if changes else []


def doubts(role: str, values: "pd.Index[str]") -> list[str]:
    """Return notes on the distinct values of a column that look mistyped or damaged."""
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


def _plain(text: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", text))
