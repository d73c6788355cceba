"""The findings in a few sentences, for the first screen of the page and for the terminal."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from crowdlib.report.findings import DISPUTED, UNLABELLED, Findings
from crowdlib.report.next_round import NextRound

# Krippendorff's rule of thumb puts the lines at 0.8 and 0.667. Many crowds are below both.
_AGREEMENT = [(0.8, "high"), (0.667, "good"), (0.4, "moderate"), (-math.inf, "low")]


class Figure(NamedTuple):
    """A headline number, what it is, and a remark on it."""

    value: str
    name: str
    remark: str


class Verdict(NamedTuple):
    """What is said of one question."""

    headline: str
    scope: str
    figures: list[Figure]
    steps: list[str]
    cautions: list[str]


@dataclass(frozen=True)
class Summary:
    """A verdict by question, and the advice on the one batch that serves them all."""

    verdicts: dict[str, Verdict]
    buying: str
    notes: tuple[str, ...]

    def __str__(self) -> str:
        lines = []
        for question, (headline, scope, figures, steps, cautions) in self.verdicts.items():
            lines += [f"{question}: {headline}" if len(self.verdicts) > 1 else headline, scope]
            lines += [f"{each.name}: {each.value} ({each.remark})" for each in figures]
            lines += [*cautions, *(f"- {step}" for step in steps)]
        return "\n".join([*lines, f"- {self.buying}"])


def percent(share: float, digits: int = 0) -> str:
    """Return a share as a percentage, which is never rounded to all or to none.

    >>> percent(0.5), percent(0.9999, 1), percent(1), percent(0.001)
    ('50%', '>99.9%', '100%', '<1%')
    """
    if math.isnan(share):
        return ""
    unit = 10 ** -(digits + 2)
    if 1 - unit < share < 1:
        return f">{1 - unit:.{digits}%}"
    return f"<{unit:.{digits}%}" if 0 < share < unit / 2 else f"{share:.{digits}%}"


def counted(number: int, noun: str) -> str:
    """Return "1 task" or "1,000 tasks"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def summarise(parts: Mapping[str, Findings], plan: NextRound, names: Mapping[str, str]) -> Summary:
    """Return what a manager needs to know. `names` has each table's file."""
    notes = (note for found in parts.values() for note in found.export.notes)
    verdicts = {question: _verdict(found, names) for question, found in parts.items()}
    return Summary(verdicts, _buying(plan), tuple(dict.fromkeys(notes)))


def _buying(plan: NextRound) -> str:
    if plan.batch.empty:
        return "Buy no more labels."
    labels, tasks = counted(plan.to_buy.sum(), "more label"), counted(len(plan.to_buy), "task")
    return f"Buy {labels} on {tasks}, then run the report again."


def _verdict(found: Findings, names: Mapping[str, str]) -> Verdict:
    status, reasons = found.labels["status"], found.review["reason"]
    total = len(status) + int((reasons == UNLABELLED).sum())
    settled, gold = int((status != "review").sum()), int((status == "gold").sum())
    headline = (
        f"{settled:,} of {counted(total, 'task')} ({percent(settled / total)}) "
        f"{'is' if settled == 1 else 'are'} settled, "
        f"with a confidence of {100 * found.confidence:g}% or more."
    )
    known = counted(gold, "known answer") if gold else "No known answers"
    scope = (
        f"{counted(found.labels['labels'].sum(), 'label')} from "
        f"{counted(len(found.workers), 'worker')}, {found.labels['labels'].mean():.1f} a task. "
        f"{known} (gold). {counted(len(found.dropped), 'answer')} left out."
    )
    return Verdict(headline, scope, _figures(found), _steps(found, names), _cautions(found))


def _figures(found: Findings) -> list[Figure]:
    result, labels = found.aggregation, found.labels
    inferred = labels["confidence"][labels["status"] != "gold"]
    wrong = (
        f"about {round((1 - inferred).sum()):,} wrong in {counted(len(inferred), 'crowd answer')}"
    )
    accuracy = percent(min(inferred.mean(), 0.9999), 1), wrong
    word = next((word for least, word in _AGREEMENT if result.alpha >= least), None)
    alpha = f"{word}, allowing for chance" if word else "all labels are the same"
    agreement = percent(result.agreement), alpha
    flags = found.workers["flag"]
    tiles = {
        "Expected accuracy": accuracy if len(inferred) else ("100%", "every task has gold"),
        "Tasks to review": (f"{len(found.review):,}", _tally(found.review["reason"])),
        "Workers flagged": (f"{(flags != 'none').sum():,}", _tally(flags[flags != "none"])),
        "Workers agree": agreement if agreement[0] else ("n/a", "no task has two labels"),
    }
    return [Figure(value, name, remark) for name, (value, remark) in tiles.items()]


def _tally(kinds: "pd.Series[str]") -> str:
    return ", ".join(f"{n:,} {kind}" for kind, n in kinds.value_counts().items()) or "none"


def _steps(found: Findings, names: Mapping[str, str]) -> list[str]:
    steps = []
    flagged = found.workers["labels"][found.workers["flag"] != "none"]
    if len(found.expert):
        tasks = counted(len(found.expert), "task")
        steps.append(f"Have an expert fill in {names['expert']}: {tasks} left unsettled.")
    if len(flagged):
        steps.append(
            f"Look at {counted(len(flagged), 'flagged worker')}, who gave "
            f"{percent(flagged.sum() / found.workers['labels'].sum())} of the labels. "
            "The answers already allow for them."
        )
    if disputed := int((found.review["reason"] == DISPUTED).sum()):
        steps.append(f"Check {counted(disputed, 'gold answer')} that most workers contradict.")
    return steps


def _cautions(found: Findings) -> list[str]:
    cautions = []
    labels, result = found.labels, found.aggregation
    if (alone := ((labels["labels"] == 1) & (labels["status"] != "gold")).mean()) > 0.5:
        cautions.append(
            f"{percent(alone)} of the tasks have a single label, so their confidence rests "
            "largely on what is assumed of an unchecked worker."
        )
    if len(found.classes) > max(20, labels["labels"].sum() / 10):
        cautions.append(f"There are {len(found.classes):,} classes. Is the answer free text?")
    if not result.is_gold.any():
        cautions.append("With no gold answers, a mistake that most workers share cannot be seen.")
    if not result.converged:
        cautions.append("The fit did not converge, so treat the confidence as rough.")
    return cautions
