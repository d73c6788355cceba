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
_KINDS = {
    "class": "Each answer is one class.",
    "rating": "Each answer is a rating.",
    "multiple": "Each answer is a set of ticked boxes, and is right only if all of them are.",
}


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
    verdicts = {
        question: Verdict(*_accuracy(one), _figures(one), _steps(one, names), _cautions(one))
        for question, one in parts.items()
    }
    notes = (
        note if all(note in each.aggregation.notes for each in parts.values()) else f"{q}: {note}"
        for q, found in parts.items()
        for note in found.aggregation.notes
    )
    return Summary(verdicts, _buying(plan), tuple(dict.fromkeys(notes)))


def _buying(plan: NextRound) -> str:
    if plan.batch.empty:
        return f"Buy no more labels. {plan.reason}"
    if plan.futile:
        now, many, then = plan.futile
        return (
            f"More labels from these workers are unlikely to help: with {many} a task, the "
            f"forecast accuracy is {percent(then, 1)}, against {percent(now, 1)} now. Turn to an "
            "expert or to clearer instructions, rather than to the next batch."
        )
    labels, tasks = counted(plan.to_buy.sum(), "more label"), counted(len(plan.to_buy), "task")
    cost = f" for {plan.batch['price'].sum():,.2f}" if "price" in plan.batch else ""
    mended = round(plan.errors_prevented)
    gain = f" That should prevent about {counted(mended, 'wrong answer')}." if mended else ""
    return f"Buy {labels} on {tasks}{cost}, then run the report again.{gain}"


def _accuracy(found: Findings) -> tuple[str, str]:
    """Return the headline, and the line on what it rests on."""
    result, accuracy = found.aggregation, found.aggregation.accuracy
    scope = (
        f"{counted(result.counts.sum(), 'label')} from {counted(len(found.workers), 'worker')} "
        f"on {counted(len(result.counts), 'task')}, {result.counts.mean():.1f} a task. "
        f"{counted(result.is_gold.sum(), 'gold answer')}. {_KINDS[result.kind]}"
    )
    if math.isnan(accuracy.estimate):
        return "Every task with a label has a known answer.", scope
    if result.kind == "rating" and result.coded.wide:
        scope += " A score counts as right within a tenth of the range."
    estimate = f"about {percent(accuracy.estimate)}".replace("about >", "over ")
    low, high = percent(accuracy.low), percent(accuracy.high)
    audit = f"measured by an audit of {counted(result.is_audit.sum(), 'task')}"
    basis = audit if accuracy.audited else "not measured: there is no audit yet"
    return f"Accuracy is {estimate} (90% interval: {low} to {high}), {basis}.", scope


def _figures(found: Findings) -> list[Figure]:
    result, flags = found.aggregation, found.workers["flag"]
    settled = (found.labels["status"] != "review").sum()
    total = len(found.labels) + (found.review["reason"] == UNLABELLED).sum()
    sure = f"{settled:,} of {total:,}, known or {100 * found.confidence:g}% sure"
    word = next((word for least, word in _AGREEMENT if result.alpha >= least), None)
    agreement = f"{result.alpha:z.2f}", f"{word}: Krippendorff's alpha, 0 for chance and 1 at best"
    tiles = {
        "Tasks settled": (percent(settled / total), sure),
        "Tasks to review": (f"{len(found.review):,}", _tally(found.review["reason"])),
        "Workers flagged": (f"{(flags != 'none').sum():,}", _tally(flags[flags != "none"])),
        "Agreement": agreement if word else ("n/a", "no task has two labels, or all are the same"),
    }
    if len(found.models):
        saved = f"people's labels, by {counted(len(found.models), 'model')}"
        tiles["Labels saved"] = f"{result.labels_saved:,.0f}", saved
    return [Figure(value, name, remark) for name, (value, remark) in tiles.items()]


def _tally(kinds: "pd.Series[str]") -> str:
    return ", ".join(f"{n:,} {kind}" for kind, n in kinds.value_counts().items()) or "none"


def _steps(found: Findings, names: Mapping[str, str]) -> list[str]:
    steps = []
    flagged = found.workers["labels"][found.workers["flag"] != "none"]
    if len(found.audit):
        steps.append(
            f"Measure the accuracy: have someone you trust fill in {names['audit']}, "
            f"{counted(len(found.audit), 'task')} drawn at random, then run the report again."
        )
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
    cautions, result = [], found.aggregation
    alone = ((result.counts == 1) & ~result.is_gold).mean()
    if alone > 0.5 and not result.accuracy.audited:
        cautions.append(
            f"{percent(alone)} of the tasks have a single label, so their confidence rests "
            "largely on what is assumed of an unchecked worker."
        )
    if result.kind == "class" and len(found.classes) > max(20, result.counts.sum() / 10):
        cautions.append(f"There are {len(found.classes):,} classes. Is the answer free text?")
    if not result.converged:
        cautions.append("The fit did not converge, so treat the confidence as rough.")
    return cautions
