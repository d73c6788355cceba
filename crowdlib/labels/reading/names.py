"""What people call their columns. An earlier list of names wins over a later one."""

import re
from collections.abc import Iterable, Sequence

from crowdlib.tables.delimited import name_key

_THINGS = [
    *("item", "unit", "subject", "question", "example", "instance", "sample", "object"),
    *("document", "doc", "hit"),
]
_MEDIA = ["image", "img", "text", "sentence", "tweet", "video", "audio", "file", "filename", "url"]
PEOPLE = {
    *("worker", "annotator", "rater", "coder", "judge", "labeler", "labeller", "performer"),
    *("reviewer", "grader", "assessor", "contributor", "volunteer", "turker", "participant"),
    *("respondent", "observer", "user"),
}
ANSWERS = {
    *("label", "answer", "response", "rating", "judgment", "judgement", "annotation", "choice"),
    *("vote", "class", "category"),
}
CONTENT = {*_MEDIA, "html", "path", "photo", "prompt", "body", "title", "content", "passage"}
REMARKS = {
    *("comment", "comments", "note", "notes", "feedback", "remark", "remarks", "explanation"),
    *("explain", "rationale", "justification", "submit", "timestamp", "duration", "seconds"),
    *("confidence", "time", "date", "elapsed", "ms", "secs"),
}
PERSONAL = PEOPLE | {"ip", "email", "mail", "name", "username", "session"}
DERIVED = {  # Worked out from answers.
    *("majority", "consensus", "final", "agreement", "adjudicated", "resolved", "votes"),
    *("total", "mean", "average", "sum", "prediction", "predicted", "suggestion"),
}

TASK = [
    ["task"],
    ["taskid"],
    [thing + "id" for thing in _THINGS + _MEDIA],
    _THINGS,
    ["id", "idx", "uid"],
    _MEDIA + [thing + kind for thing in _MEDIA for kind in ("url", "path", "name", "file")],
]
WORKER = [
    ["worker"],
    [person + "id" for person in PEOPLE],
    [*PEOPLE],
    [person + kind for person in PEOPLE for kind in ("name", "username", "email", "initials")],
    [verb + "by" for verb in ("annotated", "labeled", "labelled", "rated", "coded", "completed")],
]
LABEL = [[*ANSWERS]]
GOLD = [
    [
        *("gold", "golden", "goldstandard", "labelgold", "answergold", "truth", "groundtruth"),
        *(a + b for a in ("gold", "true", "correct", "expected") for b in ("label", "answer")),
    ]
]


def best_named(columns: Iterable[str], tiers: Sequence[Sequence[str]]) -> list[str]:
    """Return the columns that bear a name from the first list that any does.

    >>> best_named(["id", "Item ID", "text"], TASK)
    ['Item ID']
    """
    keys = {column: name_key(column.removesuffix(" (2)")) for column in columns}
    wanted = (set(map(name_key, tier)) for tier in tiers)
    found = ([name for name in keys if keys[name] in tier] for tier in wanted)
    return next(filter(None, found), [])


def words(name: str) -> set[str]:
    """Return the words of a column's name.

    >>> sorted(words("workerIP_2"))
    ['ip', 'worker']
    """
    return set(re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold()))
