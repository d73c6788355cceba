"""What a requester supplies, checked and turned into the plain values that the file stores."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib.tables.ids import as_text, by_text
from crowdlib.tables.known import Known, known_table

Id: TypeAlias = str | int | float

MAX_TASKS = 2_000_000
MAX_CELLS = 20_000_000  # Tasks times classes.
MAX_CLASSES = 200
MAX_RULES = 50


@dataclass(frozen=True)
class Settings:
    """What stays fixed through a campaign. Field names are part of the stored format.

    `gold` has rows of (task id, index into `rules`, indices of the accepted `classes`). A rule of
    None stands for the gold that names no rule. A `hire_cost` of None is the default one.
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
    hire_cost: float | None = None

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


def plain_ids(what: str, values: Any) -> list[Id]:
    """Return a list of ids, each once."""
    if isinstance(_checks.items(f"The {what} ids", values), range):
        _checks.count(f"The number of {what} ids", len(values), 0, MAX_TASKS)
    ordered = sorted(values, key=repr) if isinstance(values, set | frozenset) else values
    return list(by_text(plain_id(what, value) for value in ordered).values())


def check_size(tasks: int, classes: int) -> None:
    """Refuse more tasks than a campaign can serve quickly."""
    _checks.count("The number of tasks", tasks, 0, min(MAX_TASKS, MAX_CELLS // classes))


def code_gold(
    gold: "Known | None", tasks: list[Id], classes: list[Id]
) -> tuple[list[Id | None], list[tuple[Id, int, list[int]]]]:
    """Return the `rules` and `gold` of `Settings`. Rows of one task pool answers and rules."""
    table = known_table(gold, extra=("rule",)).reindex(columns=["task", "label", "rule"])
    table = table.explode("rule")
    ids = [plain_id("gold task", task) for task in table["task"]]
    named = [_rule(rule) for rule in table["rule"]]
    task_of, rule_of = by_text([*tasks, *ids] if ids else []), by_text(named)
    rules = sorted(rule_of.values(), key=lambda rule: (rule is None, isinstance(rule, str), rule))
    _checks.count("The number of rules", len(rules), 0, MAX_RULES)
    accepted: dict[Id, set[int]] = {}
    pairs: dict[tuple[Id, int], None] = {}
    for name, rule, label in zip(ids, named, table["label"], strict=True):
        task = task_of[as_text(name)]
        accepted.setdefault(task, set()).add(class_index("gold answer", label, classes))
        pairs[task, rules.index(rule_of[as_text(rule)])] = None
    return rules, [(task, rule, sorted(accepted[task])) for task, rule in pairs]


def class_index(what: str, label: object, classes: list[Id]) -> int:
    """Return the place of `label` among the classes. The text "1" is the class 1, as in a form."""
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, str | int | float):
        label = label if label in classes else by_text(classes).get(as_text(label), label)
        if label in classes:
            return classes.index(label)
    raise ValueError(f"The {what} {label!r} is not among the classes {classes}")


def needs(
    p_need: float | Mapping[Any, float] | None,
    rules: list[Id | None],
    gold: list[tuple[Id, int, list[int]]],
) -> list[float]:
    """Return the chance that a task needs each rule: as given, or its share of the gold."""
    rows, questions = Counter(row[1] for row in gold), len({row[0] for row in gold})
    shares = {as_text(rule): rows[index] / questions for index, rule in enumerate(rules)}
    if isinstance(p_need, Mapping):
        if unknown := [rule for rule in p_need if as_text(rule) not in shares]:
            raise ValueError(f"p_need names rules that no gold has: {unknown}")
        shares |= {as_text(rule): share for rule, share in p_need.items()}
    elif p_need is not None:
        shares = dict.fromkeys(shares, p_need)
    return [_checks.probability("p_need", share) for share in shares.values()]


def _rule(value: Any) -> Id | None:
    """Return a rule's name. A column of whole numbers with a gap in it arrives as floats."""
    if pd.isna(value) or not str(value).strip():
        return None
    return int(value) if isinstance(value, float) and value % 1 == 0 else plain_id("rule", value)
