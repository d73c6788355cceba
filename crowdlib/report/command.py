"""`crowdlib report` and `crowdlib label-studio`, which make runs too.

The options are not declared here. Their names and defaults are the arguments of `write_report`,
`read_labels` and `label_studio_round`, and their help is in those docstrings.
"""

import csv
import glob
import inspect
import re
import shlex
import sys
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from contextlib import suppress
from os.path import exists, expanduser
from typing import Any

from crowdlib.labels.reading.read import read_labels
from crowdlib.report.label_studio.rounds import label_studio_round
from crowdlib.report.writing import write_report

_NUMBERS = {"confidence", "size", "max_labels", "audit_size", "budget", "prices", "repeat"}
_FILES = {"labels", "gold", "audit", "models"}
_LISTS = {"task", "worker", "inputs", "classes", "workers"}
_TABLES = {"workers", "kind", "miss_cost", "prices"}
_NO = ("0", "no", "false")


def options(live: bool = False) -> dict[str, tuple[Any, str]]:
    """Return the default and the help of each option of the report, or of a live round."""
    functions: list[Callable[..., Any]] = [write_report, read_labels, *[label_studio_round] * live]
    found: dict[str, tuple[Any, str]] = {}
    for function in functions:
        manual = inspect.getdoc(function) or ""
        for name, argument in inspect.signature(function).parameters.items():
            entry = rf"^(?:\w+, )*{name}(?:, \w+)*(?: : |\n {{4}})(.+(?:\n {{4}}.+)*)"
            if argument.default is not argument.empty:
                meaning = re.search(entry, manual, re.MULTILINE)
                found.setdefault(name, (argument.default, meaning[1] if meaning else ""))
    return found


def add_arguments(parser: ArgumentParser, live: bool) -> None:
    """Describe one of the two commands."""
    if live:
        parser.add_argument("project", type=int, help="the project's number")
    else:
        parser.add_argument("labels", nargs="+", help="the export, or all of its batches")
    parser.epilog = "Write a list as a,b and a table as a=1,b=2. Files and lists may be repeated."
    parser.add_argument("--variable", action="append", default=[], help=SUPPRESS)  # From make.
    for name, (default, meaning) in options(live).items():
        action = BooleanOptionalAction if isinstance(default, bool) else "append"
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, action=action, help=meaning.replace("%", "%%"))


def run(given: Namespace) -> None:
    """Write the report and print its summary, or exit with a short message."""
    live = given.command == "label-studio"
    try:
        picked = chosen(given, live)
        if live:
            done = label_studio_round(given.project, **picked)
        report = done.report if live else write_report(_value("labels", given.labels), **picked)
    except (ValueError, TypeError, OSError) as error:
        hints = [
            f"\n{name}= is {name.upper()}= for make, and --{name.replace('_', '-')} for crowdlib."
            for name in options(live)
            if re.search(rf"\b{name}=", str(error))
        ]
        sys.exit(f"crowdlib: {error}{''.join(hints[:1])}")
    except KeyboardInterrupt:
        sys.exit("crowdlib: interrupted. It is safe to run this again.")
    print(report.summary, *(f"Note: {note}" for note in report.notes), sep="\n")
    print(f"Open {report.page}", *([done.summary] if live else []), sep="\n")


def chosen(given: Namespace, live: bool) -> dict[str, Any]:
    """Return the options that were given, as flags or as make's NAME=value."""
    known = options(live)
    texts = {name: text for name in known if (text := getattr(given, name)) is not None}
    for variable, _, text in (each.partition("=") for each in given.variable):
        if (name := variable.lower()) not in known:
            raise ValueError(f"There is no option {variable}. See docs/report.md.")
        if text or name == "missing":
            texts[name] = text.lower() not in _NO if isinstance(known[name][0], bool) else [text]
    return {name: on if isinstance(on, bool) else _value(name, on) for name, on in texts.items()}


def _value(name: str, texts: list[str]) -> Any:
    if name in _FILES:
        return [path for text in texts for path in _files(text)]
    items = [item for row in csv.reader(texts, skipinitialspace=True) for item in row]
    if name in _TABLES and all("=" in item for item in items):
        pairs = (item.rsplit("=", 1) for item in items)
        return {key: text if name == "kind" else _number(name, text) for key, text in pairs}
    if name in _LISTS:
        return items
    if len(texts) > 1:
        if name == "label":
            return texts
        raise ValueError(f"--{name.replace('_', '-')} is given twice")
    return _number(name, texts[0]) if name in _NUMBERS else texts[0]


def _number(name: str, text: str) -> float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise ValueError(f"{name} needs a number, not {text!r}") from None


def _files(text: str) -> list[str]:
    """Return the files that one argument names. make hands over all of LABELS as one."""
    readings = [[text], text.split()]
    with suppress(ValueError):  # A lone quotation mark is part of a name.
        readings.insert(1, shlex.split(text))
    for names in readings:
        found = [_matches(name) for name in names]
        if any(found):
            pairs = zip(names, found, strict=True)
            return [path for name, paths in pairs for path in paths or [name]]
    return [text]


def _matches(name: str) -> list[str]:
    name = expanduser(name)  # noqa: PTH111 (Path's versions raise on names that cannot exist)
    return [name] if exists(name) else sorted(glob.glob(name))  # noqa: PTH110, PTH207
