"""What people call their columns. An earlier list of names wins over a later one."""

from collections.abc import Iterable, Sequence

from crowdlib.tables.cells import name_key

_THINGS = [
    "item",
    "unit",
    "subject",
    "question",
    "example",
    "instance",
    "sample",
    "object",
    "document",
    "doc",
    "hit",
]
_CONTENT = [
    "image",
    "img",
    "text",
    "sentence",
    "tweet",
    "video",
    "audio",
    "file",
    "filename",
    "url",
]
PEOPLE = [
    "worker",
    "annotator",
    "rater",
    "coder",
    "judge",
    "labeler",
    "labeller",
    "performer",
    "reviewer",
    "grader",
    "assessor",
    "contributor",
    "volunteer",
    "turker",
    "participant",
    "respondent",
    "observer",
    "user",
]
_ANSWERS = ["answer", "response", "rating", "judgment", "judgement", "annotation", "choice", "vote"]

TASK = [
    ["task"],
    ["taskid"],
    [thing + "id" for thing in _THINGS + _CONTENT],
    _THINGS,
    ["id"],
    _CONTENT + [thing + kind for thing in _CONTENT for kind in ("url", "path", "name", "file")],
]
WORKER = [
    ["worker"],
    [person + "id" for person in PEOPLE],
    PEOPLE,
    [person + kind for person in PEOPLE for kind in ("name", "username", "email", "initials")],
    [verb + "by" for verb in ("annotated", "labeled", "labelled", "rated", "coded", "completed")],
]
LABEL = [["label", *_ANSWERS, "class", "category"]]
GOLD = [
    [
        "gold",
        "golden",
        "goldlabel",
        "goldanswer",
        "goldstandard",
        "labelgold",
        "answergold",
        "truth",
        "groundtruth",
        "truelabel",
        "trueanswer",
        "correctlabel",
        "correctanswer",
        "expectedlabel",
        "expectedanswer",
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
