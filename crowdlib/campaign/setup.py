"""What a requester supplies, checked and turned into the plain values that the file stores."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib.tables.ids import positions
from crowdlib.tables.known import Known

Id: TypeAlias = str | int | float

MAX_TASKS = 2_000_000
MAX_CELLS = 20_000_000  # Tasks times classes.
MAX_CLASSES = 200
MAX_RULES = 50


@dataclass(frozen=True)
class Setup:
    """What stays fixed through a campaign. Field names are part of the stored format.

    `gold` has rows of (task id, index into `rules`, indices of the accepted `classes`). A rule of
    None stands for the gold that names no rule.
    """

    classes: list[Id]
    rules: list[Id | None]
    gold: list[tuple[Id, int, list[int]]]
    p_need: list[float]
    cost: float
    teach_cost: float
    lessons: bool
    confidence: float
    max_labels: int | None
    expires: float | None
    seed: int

    def teaches(self, rule: int) -> bool:
        """Say whether this rule has a lesson."""
        return self.lessons and self.rules[rule] is not None


def plain_id(what: str, value: object) -> Id:
    """Return text or a number as the plain Python value that JSON gives back unchanged."""
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float):
        raise TypeError(f"A {what} must be text or a number, not {value!r}")
    if not (value.strip() if isinstance(value, str) else abs(value) < math.inf):
        raise ValueError(f"A {what} cannot be {value!r}")
    return value


def plain_ids(what: str, values: Iterable[Any]) -> list[Id]:
    """Return a list of ids, each once."""
    if isinstance(values, str | bytes | pd.DataFrame) or not isinstance(values, Iterable):
        raise TypeError(f"Give each {what} in a list, not in a {type(values).__name__}")
    if isinstance(values, range):
        _checks.count(f"The number of {what} ids", len(values), 0, MAX_TASKS)
    ids = list(dict.fromkeys(plain_id(what, value) for value in values))
    return sorted(ids, key=repr) if isinstance(values, set | frozenset) else ids


def check_size(tasks: int, classes: int) -> None:
    """Refuse more tasks than a campaign can serve quickly."""
    _checks.count("The number of tasks", tasks, 0, min(MAX_TASKS, MAX_CELLS // classes))


def code_gold(
    gold: "Known | None", classes: list[Id]
) -> tuple[list[Id | None], list[tuple[Id, int, list[int]]]]:
    """Return the `rules` and `gold` of a `Setup`. Rows of one task pool their answers and rules."""
    table = _gold_table(gold)
    tasks = [plain_id("gold task", task) for task in table["task"]]
    named = [_rule(rule) for rule in table["rule"]]
    rules = sorted(set(named), key=lambda rule: (rule is None, isinstance(rule, str), rule))
    _checks.count("The number of rules", len(rules), 0, MAX_RULES)
    accepted: dict[Id, set[int]] = {}
    for task, label in zip(tasks, table["label"], strict=True):
        accepted.setdefault(task, set()).add(class_index("gold answer", label, classes))
    pairs = dict.fromkeys(zip(tasks, named, strict=True))
    return rules, [(task, rules.index(rule), sorted(accepted[task])) for task, rule in pairs]


def class_index(what: str, label: object, classes: list[Id]) -> int:
    """Return the place of `label` among the classes. The text "1" is the class 1, as in a form."""
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, str | int | float):
        if label in classes:
            return classes.index(label)
        if (index := positions([label], pd.Index(classes, dtype=object))[0]) >= 0:
            return int(index)
    raise ValueError(f"The {what} {label!r} is not among the classes {classes}")


def check_classes(classes: Iterable[Any]) -> list[Id]:
    """Return the classes as a list."""
    names = plain_ids("class", classes)
    _checks.count("The number of different classes", len(names), 2, MAX_CLASSES)
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"Two of the classes {names} read the same")
    return names


def needs(
    p_need: float | Mapping[Any, float] | None,
    rules: list[Id | None],
    gold: list[tuple[Id, int, list[int]]],
) -> list[float]:
    """Return the chance that a task needs each rule: as given, or its share of the gold."""
    rows, questions = Counter(row[1] for row in gold), len({row[0] for row in gold})
    shares = {rule: rows[index] / questions for index, rule in enumerate(rules)}
    if isinstance(p_need, Mapping):
        if unknown := [rule for rule in p_need if rule not in shares]:
            raise ValueError(f"p_need names rules that no gold has: {unknown}")
        shares |= p_need
    elif p_need is not None:
        shares = dict.fromkeys(rules, p_need)
    return [_checks.probability("p_need", share) for share in shares.values()]


def _gold_table(gold: "Known | None") -> pd.DataFrame:
    if gold is None or isinstance(gold, Mapping | pd.Series):
        pairs = [] if gold is None else list(gold.items())
        gold = pd.DataFrame(pairs, columns=["task", "label"], dtype=object)
    if not isinstance(gold, pd.DataFrame):
        raise TypeError(f"gold must be a table of task, label, rule, not a {type(gold).__name__}")
    table = gold.rename(columns=lambda name: str(name).strip().lower()).dropna(how="all")
    if len(table) and (not {"task", "label"} <= set(table) or table.columns.has_duplicates):
        raise ValueError(
            f"gold must have the columns task, label and perhaps rule, once each; "
            f"it has {', '.join(table.columns)}"
        )
    return table.reindex(columns=["task", "label", "rule"]).explode("label").explode("rule")


def _rule(value: Any) -> Id | None:
    """Return a rule's name. A column of whole numbers with a gap in it arrives as floats."""
    if pd.isna(value) or not str(value).strip():
        return None
    return int(value) if isinstance(value, float) and value % 1 == 0 else plain_id("rule", value)
