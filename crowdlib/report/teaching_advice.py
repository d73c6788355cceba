"""From a requester's log or guesses, and their prices, to advice that they can act on."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crowdlib import _checks
from crowdlib._files import replacing
from crowdlib._types import Floats, PathName, Seed
from crowdlib.report import teaching_wording as wording
from crowdlib.tables.formulas import guard
from crowdlib.teaching.actions import NONE
from crowdlib.teaching.belief import p_right
from crowdlib.teaching.fitting.fit import TeachingFit, fit_teaching
from crowdlib.teaching.fitting.tracing import WorkerBeliefs
from crowdlib.teaching.model import MAX_RULES, TeachingModel
from crowdlib.teaching.planning.planner import Plan, plan
from crowdlib.teaching.planning.tutorial import Tutorial
from crowdlib.teaching.simulation import simulate_teaching

_SIMULATED = 20_000  # Workers in a comparison.
_DISCOUNT = 0.999  # Money later is as good as money now. This only bounds the planner's horizon.
_LONGEST_STAY = 100_000
_COLUMNS = ["worker", "gold", "right", "accuracy", "value", "action", "rule", "reason"]


class _AtFaceValue(TeachingModel):
    """A model in which nobody inverts the answers of a worker who is usually wrong."""

    def gain(self, accuracy: ArrayLike) -> Floats:
        return super().gain(np.maximum(accuracy, 1 / len(self.prior)))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The recommended policy beside the present rule, on the same simulated workers.

    Attributes
    ----------
    table
        A row per policy, with means per worker hired: the `reward` and its standard `error`; the
        counts of `work`, `gold` and `lessons`; and the shares `dismissed` and `good_dismissed`.
        A worker is good if their next real answer would have been worth more than its pay.
    verdict
        The same in sentences.
    """

    table: pd.DataFrame
    verdict: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class TeachingAdvice:
    """What to do with a crowd. `advise_teaching` makes one.

    Attributes
    ----------
    plan, rules
        The recommended policy, and the name of each rule. `plan.model` is the crowd.
    fit
        The fit to the log, or None if the crowd was guessed.
    classes
        A row per class, best first: its `share`, its accuracy when `new` and when `taught` all
        that it can learn, and the mean number of `questions` before a worker leaves.
    crowd, policy, current
        In sentences: the crowd, the plan for new workers, and what to do with the current ones.
    workers
        A row per worker who has not left or been rejected: the `gold` answered and how much of it
        was `right`; the expected `accuracy` now and `value` to come; and the next `action`, with
        its `rule` and `reason`. Those to let go, teach or test come first.

    Examples
    --------
    >>> import crowdlib as cl
    >>> cl.advise_teaching(p_know=1, p_lose=0).policy[0]
    'Start a new worker with real work.'
    """

    plan: Plan
    rules: tuple[str, ...]
    fit: TeachingFit | None
    classes: pd.DataFrame
    crowd: tuple[str, ...]
    policy: tuple[str, ...]
    current: tuple[str, ...]
    workers: pd.DataFrame

    def __repr__(self) -> str:
        return f"TeachingAdvice({len(self.rules)} rules, {len(self.workers)} current workers)"

    def write_workers(self, path: PathName) -> None:
        """Write `workers` as CSV, in which a spreadsheet shows names as text and runs none."""
        text = {name: guard(self.workers[name].astype(str)) for name in ("worker", "rule")}
        with replacing(Path(path)) as draft:
            self.workers.assign(**text).round(4).to_csv(draft, index=False, encoding="utf-8-sig")

    def compare(self, repeats: int = 2, *, rng: Seed = 0, **routine: Any) -> Comparison:
        """Return how the plan compares with `Tutorial(model, repeats, **routine)`.

        Examples
        --------
        >>> import crowdlib as cl
        >>> table = cl.advise_teaching().compare(2, gold_every=10, dismiss_below=0.7).table
        >>> table.policy.tolist(), bool(table.reward[0] > table.reward[1])
        (['recommended', 'present rule'], True)
        """
        model, seed = self.plan.model, int(_checks.generator(rng).integers(2**62))
        policies: tuple[Plan, Tutorial] = (self.plan, Tutorial(model, repeats, **routine))
        ours, theirs = (simulate_teaching(model, p, _SIMULATED // 10, 10, seed) for p in policies)
        rows = [_summary("recommended", ours, model), _summary("present rule", theirs, model)]
        table, extra = pd.DataFrame(rows), ours.reward - theirs.reward
        return Comparison(table, wording.verdict(table, 1.96 * extra.std() / len(extra) ** 0.5))


def advise_teaching(
    log: Any = None,
    *,
    pay: float = 0.1,
    value: float = 1.0,
    lesson_pay: float | None = None,
    answers: int = 2,
    stay: float | None = None,
    rng: Seed = 0,
    **guesses: Any,
) -> TeachingAdvice:
    """Return the crowd, the best policy for it, and the next action for each current worker.

    An answer earns `value` times its accuracy above chance, and nothing if that is below chance.

    Parameters
    ----------
    log
        What `fit_teaching` reads, or the result of `read_labels`, or None.
    pay, lesson_pay
        The price of an answer, gold or real, and of a lesson, which by default is the same.
    value
        How much more a right answer is worth than a wrong one.
    answers
        The number of answers that a question offers.
    stay
        The mean number of questions that a worker answers, in place of p_leave.
    **guesses
        Without a log, any of `TeachingModel`'s rates, and `rules` as a number or as names. With
        one, what it cannot tell: p_need (by default 1 / rules), p_leave, discount and tell.

    Examples
    --------
    >>> import crowdlib as cl
    >>> advice = cl.advise_teaching(pay=0.1, value=1.0, rules=["dates", "units"], p_know=[0, 0.9])
    >>> advice.policy[0]
    "Start a new worker with a gold question on 'dates'."
    """
    answers = _checks.count("answers", answers, 2, 1000)
    prices: dict[str, Any] = {
        "cost": _checks.number("pay", pay, 0),
        "teach_cost": _checks.number("lesson_pay", pay if lesson_pay is None else lesson_pay, 0),
        "utility": _checks.number("value", value, 0, above=True),
        "prior": [1 / answers] * answers,
    }
    if stay is not None:
        prices["p_leave"] = 1 / (1 + _checks.number("stay", stay, 1, _LONGEST_STAY))
    if clash := sorted(prices.keys() & guesses.keys()):
        raise TypeError(
            f"Give pay, lesson_pay, value, answers or stay instead of {', '.join(clash)}"
        )
    fit, beliefs, settings = None, None, prices | guesses
    settings.setdefault("discount", _DISCOUNT)
    if log is None:
        given, rules = _guessed({"p_guess": 1 / answers} | settings)
    else:
        log = _teaching_log(log)
        fit = fit_teaching(log, rng=rng, **settings)
        given, rules, beliefs = fit.model, fit.rules, fit.beliefs(log)
    model = _AtFaceValue(**{field.name: getattr(given, field.name) for field in fields(given)})
    policy = plan(model, gap=0.005 * value, relative_gap=0.01, effort=0.25, rng=rng)
    workers = pd.DataFrame(_next_actions(policy, beliefs) if beliefs else [], columns=_COLUMNS)
    said = (
        wording.crowd(model, fit),
        wording.policy(policy, rules),
        wording.current(policy, workers),
    )
    return TeachingAdvice(policy, rules, fit, _classes(model), *said, workers)


def _teaching_log(given: Any) -> Any:
    if isinstance(given, pd.DataFrame) or not hasattr(given, "log"):
        return given
    if given.log is None:
        raise ValueError(
            "This export does not mark which answers were to gold questions, so it has no teaching "
            "log. Appen's full report and Toloka's export do. Give a log, or guesses, instead."
        )
    return given.log


def _guessed(settings: dict[str, Any]) -> tuple[TeachingModel, tuple[str, ...]]:
    rules = settings.pop("rules", 2)
    if np.ndim(rules) == 0:
        rules = range(_checks.count("rules", rules, high=MAX_RULES))
    names = tuple(map(str, rules))
    settings.setdefault("p_need", 1 / max(len(names), 1))
    return TeachingModel(len(names), **settings), names


def _classes(model: TeachingModel) -> pd.DataFrame:
    rates, groups = model.rates, range(len(model.class_names))
    learnable = np.where(rates.learn > 0, 1, rates.know)
    columns = {
        "class": model.class_names,
        "share": rates.share,
        "new": [float(model.accuracy(rates.know[group], group)) for group in groups],
        "taught": [float(model.accuracy(learnable[group], group)) for group in groups],
        "questions": [1 / leave - 1 if leave else np.inf for leave in rates.leave],
    }
    table = pd.DataFrame(columns).sort_values(
        "new", ascending=False, kind="stable", ignore_index=True
    )
    if (numbered := table["class"].str.fullmatch(r"(level|class) \d+")).any():
        numbered |= table["class"] == "ordinary"
        table.loc[numbered, "class"] = [f"group {n + 1}" for n in range(numbered.sum())]
    return table


def _next_actions(policy: Plan, now: WorkerBeliefs) -> list[tuple[Any, ...]]:
    rows = []
    for worker in np.flatnonzero(now.active):
        belief = now.belief[worker]
        tested = None if now.tested[worker] == NONE else int(now.tested[worker])
        action, value = policy.action(belief, tested), policy.value(belief, tested)
        rule = "" if action.rule is None else now.rules[action.rule]
        counts = (int(now.tests[worker]), int(now.right[worker]))
        accuracy = p_right(belief, policy.model.rates, policy.model.need)
        reason = wording.reason(policy.model, belief, accuracy, action, rule)
        rows.append((now.workers[worker], *counts, accuracy, value, action.kind, rule, reason))
    return sorted(rows, key=lambda row: (list(wording.STEPS).index(row[5]), round(row[3], 6)))


def _summary(name: str, workers: pd.DataFrame, model: TeachingModel) -> dict[str, Any]:
    good = model.utility * model.gain(workers.accuracy) > model.cost + 1e-9 * model.utility
    return {
        "policy": name,
        "reward": workers.reward.mean(),
        "error": workers.reward.sem(),
        "work": workers.work.mean(),
        "gold": workers.tests.mean(),
        "lessons": workers.lessons.mean(),
        "dismissed": workers.rejected.mean(),
        "good_dismissed": (workers.rejected & good).mean(),
    }
