"""What a platform's description is given, and what it gives back."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from crowdlib import _checks
from crowdlib._types import Bools, Ints
from crowdlib.labels.reading.columns import Text, constant, joined, pick
from crowdlib.labels.reading.names import DERIVED, GOLD, best_named, words
from crowdlib.tables import ids
from crowdlib.tables.asking import Unclear
from crowdlib.tables.cells import Dialect, trimmed
from crowdlib.tables.delimited import name_key

ADDRESS = (
    r"(?:^|[^\d.])\d{1,3}(?:\.\d{1,3}){3}(?:$|[^\d.])"
    r"|^[0-9a-fA-F]{4}:(?:[0-9a-fA-F]{0,4}:){2,6}[0-9a-fA-F]{1,4}$"
    r"|^[0-9a-fA-F]{4}::[0-9a-fA-F]{1,4}$"
)
REJECTED, TAINTED, ELSEWHERE = "rejected", "tainted", "another workflow"
PREDICTION, USED_AS_GOLD = "prediction", "used as gold"


@dataclass(frozen=True)
class Request(Dialect):
    """The options of `read_labels`, with columns as lists. With `every`, all questions are read."""

    task: Any = None
    worker: Any = None
    label: Any = None
    inputs: Any = None
    gold: Any = None
    layout: str | None = None
    missing: str | None = None
    rejected: bool = False
    workflow: str | int | None = None
    exact: bool = False
    every: bool = False

    def __post_init__(self) -> None:
        for role in "task", "worker", "label", "inputs":
            given = _checks.listed(getattr(self, role))
            object.__setattr__(self, role, [str(name) for name in given if name is not None])
        _checks.choice("layout", self.layout or "long", ["long", "wide", "lists", "form"])
        _checks.choice("quotes", self.quotes or "csv", ["csv", "text"])


@dataclass(frozen=True)
class Export:
    """The rows of all the files of one format, trimmed and raw. Row n is from `names[file[n]]`."""

    cells: pd.DataFrame
    raw: pd.DataFrame
    file: Ints
    names: Sequence[str]
    request: Request
    notes: list[str]

    def error(self, problem: str, *tries: Mapping[str, Any]) -> Unclear:
        """Return an error that names the file and its columns, and the options to try."""
        columns = f"The columns are {listing(self.cells.columns)}."
        return Unclear(f"{self.names[self.file[0]]}: {problem} {columns}", *tries)

    def either(self, role: str, names: Sequence[str]) -> Unclear:
        """Return the error for a role that any of these columns could have."""
        problem = f"the {role} could be any of {listing(names)}."
        return self.error(problem, *({role: name} for name in names))

    def set_aside(self, what: str, option: str, names: Iterable[str]) -> None:
        """Note those of these columns that hold anything, and the option that would use them."""
        if names := [n for n in names if n not in self.cells or (self.cells[n] != "").any()]:
            self.notes.append(f"Not {what}, unless named with {option}=: {listing(names, 10)}.")

    def with_rows(self, raw: pd.DataFrame, row: Ints | slice = slice(None)) -> "Export":
        """Return an export of other raw cells, which come from these of our rows."""
        return replace(self, cells=trimmed(raw), raw=raw, file=self.file[row])

    def find(self, name: str) -> str | None:
        """Return the column with this name, in any letter case, if there is one."""
        return next(iter(matches(name, self.cells.columns)), None)

    def column(self, name: str) -> Text:
        """Return a column that the format may leave out, in which case it is empty."""
        found = self.find(name)
        return constant("", len(self.cells)) if found is None else self.cells[found]

    def prefixed(self, prefix: str, raw: bool = False) -> dict[str, Text]:
        """Return the columns whose names start with `prefix`, by the rest of their names."""
        return {
            name[len(prefix) :].strip(): (self.raw if raw else self.cells)[name]
            for name in self.cells.columns
            if name.lower().startswith(prefix.lower())
        }

    def named(
        self, role: str, options: Collection[str] | None = None, prefix: str = ""
    ) -> list[str]:
        """Return the columns, or `options`, that the caller named, with or without `prefix`."""
        options, names = self.cells.columns if options is None else options, []
        for name in getattr(self.request, role):
            found = matches(name, options) or matches(prefix + name, options)
            if not found and name.lower().startswith(prefix.lower()):
                found = matches(name[len(prefix) :], options)
            if len(found) != 1:
                problem = "could mean any of" if found else "is none of"
                problem = f"{role}={name!r} {problem} {listing(found or options)}."
                raise ValueError(f"{self.names[self.file[0]]}: {problem}")
            names += found
        return names

    def ids(self, role: str, default: str, prefix: str = "") -> Text:
        """Return the tasks or the workers, from the columns the caller named or else `default`."""
        if names := self.named(role, prefix=prefix):
            return joined([self.cells[name] for name in names])
        if self.find(default) is None:
            raise self.error(f"there is no column {default}. Name another with {role}=.")
        return self.column(default)

    def file_names(self) -> Text:
        """Return each row's file or sheet as its worker, unless it is called gold or final."""
        self.notes.append("No column names the workers, so each file or sheet counts as one.")
        own = [not (best_named([n], GOLD) or set() < words(n) <= DERIVED) for n in self.names]
        return pick([name * mine for name, mine in zip(self.names, own, strict=True)], self.file)


class Question(NamedTuple):
    """A question's name, each answer's label, and the kind of question if the export shows it."""

    name: str
    label: Text
    kind: str | None = None


@dataclass(frozen=True)
class Answers:
    """One entry per answer, wanted or not. Only the first three fields are needed.

    Attributes
    ----------
    row : The export's row behind each answer, if a row holds several.
    inputs : The raw columns that were uploaded as the task, by answer or by the export's row.
    unsure : Columns that may be inputs, and for each whether its place in the table says so.
    left_out : Which answers each reason rules out. The first reason that applies is reported.
    gold : The right answer, where known. Several accepted answers stand on separate lines.
    record, time : The platform's id for the answer, and when it was given.
    uploaded : When the task was uploaded.
    prompted : Whether the worker was shown a prediction.
    test, correct, lesson : For the teaching log: a test, passed or not, and followed by a lesson.
    """

    question: Question
    task: Text
    worker: Text
    row: Ints | None = None
    inputs: dict[str, Text] = field(default_factory=dict)
    unsure: Mapping[str, bool] = field(default_factory=dict)
    left_out: dict[str, Bools] = field(default_factory=dict)
    gold: Text | None = None
    record: Text | None = None
    time: Text | None = None
    uploaded: Text | None = None
    prompted: Bools | None = None
    test: Bools | None = None
    correct: Bools | None = None
    lesson: Bools | None = None


@dataclass(frozen=True)
class Upload:
    """The file in which a platform takes tasks: their inputs, each name after `prefix`.

    It has a row per label to buy, or with `once` a row per task. The column `count` then holds
    the number of labels, and the column `task` the ids.
    """

    advice: str
    suffix: str = "csv"
    once: bool = False
    prefix: str = ""
    count: str | None = None
    task: str | None = None


@dataclass(frozen=True)
class Platform:
    """A format: its name, a pattern that its header matches, and how to get its answers.

    The pattern is matched in any letter case against the column names, one to a line. `columns`
    are its usual names, which help to find the header. `renumbers` says that a task uploaded a
    second time gets a new id, and `installs` that each team's server counts its ids from 1.
    With `reshows`, a second answer is never a correction, so a worker's first counts.
    """

    name: str
    header: str
    columns: tuple[str, ...]
    answers: Callable[[Export], Answers]
    upload: Upload
    renumbers: bool = False
    installs: bool = False
    reshows: bool = False

    def recognises(self, columns: Iterable[str]) -> bool:
        """Return whether a table with these columns is in this format."""
        return bool(re.search(self.header, "\n".join(columns), re.I | re.M | re.S))


def matches(name: str, options: Collection[str]) -> list[str]:
    """Return `name` if it is an option, or else the options that are spelt much like it."""
    if name in options:
        return [name]
    return [option for option in options if name_key(option) == name_key(name)]


def listing(names: Iterable[str], limit: int = 30) -> str:
    """Return column names for a message, unless they are really a row of personal data."""
    names = list(names)
    if any(re.search(ADDRESS, name) for name in names):
        return "not shown, as the first row holds data and is no header"
    return ids.listing(names, limit)
