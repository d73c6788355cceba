"""What a platform's description is given, and what it gives back."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import pandas as pd

from crowdlib._types import Bools, Ints
from crowdlib.labels.reading.columns import Text, constant, joined
from crowdlib.labels.reading.privacy import ADDRESS
from crowdlib.tables.cells import name_key

Names: TypeAlias = str | Sequence[str] | None


@dataclass(frozen=True)
class Request:
    """What the caller named."""

    task: Names = None
    worker: Names = None
    label: str | None = None
    workflow: str | None = None


@dataclass(frozen=True)
class Export:
    """The rows of all the files of one format. Row n came from `names[file[n]]`."""

    cells: pd.DataFrame
    file: Ints
    names: Sequence[str]
    request: Request
    notes: list[str]

    def error(self, message: str) -> ValueError:
        """Return an error that names the file."""
        return ValueError(f"{self.names[self.file[0]]}: {message}")

    def find(self, name: str) -> str | None:
        """Return the column with this name, in any letter case, if there is one."""
        return next(iter(matches(name, self.cells.columns)), None)

    def column(self, name: str) -> Text:
        """Return a column that the format may leave out, in which case it is empty."""
        found = self.find(name)
        return constant("", len(self.cells)) if found is None else self.cells[found]

    def prefixed(self, prefix: str) -> dict[str, Text]:
        """Return the columns whose names start with `prefix`, by the rest of their names."""
        return {
            name[len(prefix) :].strip(): self.cells[name]
            for name in self.cells.columns
            if name.lower().startswith(prefix.lower())
        }

    def resolve(self, role: str, name: str, options: Collection[str], prefix: str = "") -> str:
        """Return the one of `options` that the caller's `name` means, with or without `prefix`."""
        found = matches(name, options) or matches(prefix + name, options)
        if not found and name.lower().startswith(prefix.lower()):
            found = matches(name[len(prefix) :], options)
        if len(found) != 1:
            problem = "could mean any of" if found else "is none of"
            raise self.error(f"{role}={name!r} {problem} {listing(found or options)}.")
        return found[0]

    def ids(self, role: str, default: str, prefix: str = "") -> Text:
        """Return the tasks or the workers, from the columns the caller named or else `default`."""
        names = as_list(getattr(self.request, role))
        if not names and self.find(default) is None:
            raise self.error(
                f"there is no column {default}. Name the {role} column with {role}=, "
                f"from {listing(self.cells.columns)}."
            )
        found = [
            self.resolve(role, name, self.cells.columns, prefix) for name in names or [default]
        ]
        return joined([self.cells[name] for name in found])


@dataclass(frozen=True)
class Answers:
    """One entry per answer, wanted or not. Only the first four fields are needed.

    Attributes
    ----------
    row
        The export's row behind each answer, if a row holds several.
    inputs
        The columns that were uploaded to the platform.
    left_out
        Which answers each reason rules out. The first reason that applies is reported.
    gold
        The right answer, where known. With `gold_separator`, a cell lists accepted answers.
    record, time
        The platform's id for the answer, which shows overlapping downloads, and when it was given.
    test, correct, lesson
        For the teaching log: a test, passed or not, and followed by a lesson or not.
    slots
        The numbers of the items on one page, if a page shows several.
    """

    question: str
    task: Text
    worker: Text
    label: Text
    row: Ints | None = None
    inputs: dict[str, Text] = field(default_factory=dict)
    left_out: dict[str, Bools] = field(default_factory=dict)
    gold: Text | None = None
    gold_separator: str | None = None
    record: Text | None = None
    time: Text | None = None
    test: Bools | None = None
    correct: Bools | None = None
    lesson: Bools | None = None
    slots: tuple[str, ...] = ()


@dataclass(frozen=True)
class Upload:
    """The file in which a platform takes tasks: their inputs, each name after `prefix`.

    It has a row per label to buy. It has a row per task instead if it has a column `count` for
    the number of labels, or a column `task` for the ids of tasks that the platform keeps.
    """

    advice: str
    suffix: str = "csv"
    prefix: str = ""
    count: str | None = None
    task: str | None = None


@dataclass(frozen=True)
class Platform:
    """A format: its name, a pattern that its header matches, and how to get its answers.

    The pattern is matched in any letter case against the column names, one to a line. `columns`
    are its usual names, which help to find the header. `renumbers` says that a task uploaded a
    second time gets a new id.
    """

    name: str
    header: str
    columns: tuple[str, ...]
    answers: Callable[[Export], Answers]
    upload: Upload
    renumbers: bool = False

    def recognises(self, columns: Iterable[str]) -> bool:
        """Return whether a table with these columns is in this format."""
        return bool(re.search(self.header, "\n".join(columns), re.I | re.M | re.S))


def as_list(names: Names) -> list[str]:
    """Return none, one or several column names as a list."""
    if names is None:
        return []
    return [
        str(name) for name in (names if isinstance(names, list | tuple | pd.Index) else [names])
    ]


def matches(name: str, options: Collection[str]) -> list[str]:
    """Return `name` if it is an option, or else the options that are spelt much like it."""
    if name in options:
        return [name]
    return [option for option in options if name_key(option) == name_key(name)]


def listing(names: Iterable[str], limit: int = 30) -> str:
    """Return column names for a message, unless they are really a row of personal data."""
    names = list(names)
    if any(re.search(ADDRESS, name) for name in names):
        return "the first row, which holds data and is no header"
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(repr(name[:60]) for name in names[:limit]) + more or "(none)"
