"""`crowdlib report`, which `make report` runs."""

import csv
import glob
import re
import shlex
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from os.path import exists, expanduser

from crowdlib.allocation.value import SETTLED
from crowdlib.report.writing import write_report


def add_arguments(parser: ArgumentParser) -> None:
    """Describe the command. Each option is an argument of `write_report`."""
    add = parser.add_argument
    add("labels", nargs="+", help="the export, or all of its batches")
    add("--output", default="report", help="the folder to write to (default: report)")
    add("--gold", help="a table of known answers")
    add("--task", type=_columns, help="the column that names a task, or several between commas")
    add("--worker", type=_columns, help="the worker's column, or the raters' between commas")
    add("--label", help="the answer's column, or the question")
    add("--sheet", help="the sheet of a workbook")
    add("--workflow", help="the Zooniverse workflow")
    add("--rejected", action="store_true", help="also count rejected and tainted work")
    add("--exact", action="store_true", help="keep apart classes that differ only in letter case")
    add("--confidence", type=float, default=SETTLED, help="when a task is settled (%(default)s)")
    add("--size", type=int, help="the most labels in the next batch")
    add("--max-labels", type=int, help="the most labels that a task may have")


def run(given: Namespace) -> None:
    """Write the report and print its summary, or exit with a short message."""
    options = {name: value for name, value in vars(given).items() if name != "command"}
    try:
        paths = [path for text in options.pop("labels") for path in _files(text)]
        report = write_report(paths, **options)
    except (ValueError, OSError) as error:
        hints = [
            f"\n{name}= is {name.upper()}= for make, and --{name} for crowdlib report."
            for name in options
            if re.search(rf"\b{name}=", str(error))
        ]
        sys.exit(f"crowdlib: {error}{''.join(hints[:1])}")
    notes = [f"Note: {note}" for note in report.export.notes]
    print(report.summary, *notes, f"Open {report.page}", sep="\n")


def _columns(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True), [])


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
