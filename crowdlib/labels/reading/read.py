"""The path that every export takes: files, a platform's answers, checks, and `Labels`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib.labels.export import Labels
from crowdlib.labels.reading import accounts, checks
from crowdlib.labels.reading.batches import Batch, Batches, first_showings
from crowdlib.labels.reading.columns import Text, constant, filled, mapped, pick, plain
from crowdlib.labels.reading.description import REJECTED, TAINTED, Answers, Export, Request
from crowdlib.labels.reading.files import File, as_sources, open_files, stack
from crowdlib.labels.reading.gold import gold_notes, read_known
from crowdlib.labels.reading.identity import hide_addresses
from crowdlib.labels.reading.names import GOLD, best_named
from crowdlib.labels.reading.platforms import PLATFORMS
from crowdlib.labels.reading.platforms.plain import LAYOUTS
from crowdlib.labels.reading.questions import SeveralQuestions
from crowdlib.tables import ticks
from crowdlib.tables.asking import Unclear
from crowdlib.tables.cells import Dialect, trimmed
from crowdlib.tables.known import known_table
from crowdlib.tables.sources import Source

Columns: TypeAlias = str | Sequence[str] | None


def read_labels(
    path: Source | Iterable[Source],
    task: Columns = None,
    worker: Columns = None,
    label: Columns = None,
    *,
    gold: Source | Iterable[Source] | None = None,
    inputs: Columns = None,
    layout: str | None = None,
    header: bool = True,
    missing: str | None = None,
    encoding: str | None = None,
    quotes: str | None = None,
    rejected: bool = False,
    workflow: str | int | None = None,
    sheet: str | None = None,
    exact: bool = False,
) -> Labels:
    """Return the labels in a platform's export, or in a plain table.

    The format is recognised from the columns. Where that leaves a choice open, or the result
    makes no sense, a `ValueError` says what was seen and which options to try.

    Parameters
    ----------
    path : A file, a folder or a DataFrame, or a list of them, oldest first.
    task : The task's column. Several together name a task. In a form, the tasks' columns.
    worker : The worker's column. Several are the raters of a wide table.
    label : The answer's column or question. Several are one-hot columns, or tick boxes.
    gold : Files or DataFrames of task and label, which overrule the export's own gold.
    inputs : The columns that belong to the task, and so go into the next upload.
    layout : What a plain table has a row for. "long": an answer. "wide": a task, with a column
        per rater. "lists": a task, with a list of answers. "form": a worker.
    header : False if the first row holds data. The columns are then called 1, 2, 3 and so on.
    missing : The text that stands for an empty cell, such as NA. "" says that NA is a class.
    encoding : The text's encoding, such as cp1252, unless it is UTF-8 or has a byte order mark.
    quotes : "csv" if quotation marks enclose cells, or "text" if they are ordinary characters.
    rejected : Also count rejected and tainted work.
    workflow : The Zooniverse workflow, by id or name.
    sheet : The sheet of a workbook.
    exact : Keep apart classes that differ only in letter case, and values such as 1 and 1.0.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> wide = pd.DataFrame({"item": ["007", "7"], "ann": ["a", "b"], "bo": ["a", None]})
    >>> cl.read_labels(wide).table
      task worker label
    0  007    ann     a
    1  007     bo     a
    2    7    ann     b
    """
    options = dict(locals())
    read = partial(_read, as_sources(options.pop("path")), every=False)
    return next(iter(_read_or_ask(read, options).values()))


def read_questions(
    path: Source | Iterable[Source],
    task: Columns = None,
    worker: Columns = None,
    label: Columns = None,
    **options: Any,
) -> dict[str, Labels]:
    """Return the labels for each of an export's questions. The options are those of `read_labels`.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> table = pd.DataFrame({"task": 1, "worker": ["p", "q"], "tree": ["oak", "elm"]})
    >>> list(cl.read_questions(table.assign(height=[3, 4])))
    ['tree', 'height']
    """
    defaults = read_labels.__kwdefaults__ or {}
    if unknown := options.keys() - defaults.keys():
        raise TypeError(f"read_questions has no option {', '.join(sorted(unknown))}")
    options = defaults | options | {"task": task, "worker": worker, "label": label}
    return _read_or_ask(partial(_read, as_sources(path), every=True), options)


def _read_or_ask(
    read: Callable[[dict[str, Any]], dict[str, Labels]], options: dict[str, Any]
) -> dict[str, Labels]:
    """Read, or else refuse with a first suggestion that has been tried and is complete."""
    try:
        return read(options)
    except MemoryError:
        raise ValueError("The export is too large for the memory that is free") from None
    except Unclear as error:
        problem, tries = error.problem, [dict(each) for each in error.tries]
    for place, fix in enumerate(tries[:3]):
        for _ in range(4):
            try:
                read(options | fix)
            except ValueError as error:
                if not isinstance(error, Unclear) or not error.tries:
                    break
                fix |= error.tries[0]
            else:
                raise Unclear(problem, *tries[place:])
    raise Unclear(problem, *tries)


def _read(sources: list[Source], options: dict[str, Any], every: bool) -> dict[str, Labels]:
    for name, allowed in ("layout", LAYOUTS), ("quotes", ["csv", "text"]):
        if options[name] is not None:
            _checks.choice(name, options[name], allowed)
    task, worker, label, inputs, workflow, sheet = (
        _as_list(options[name])
        for name in ("task", "worker", "label", "inputs", "workflow", "sheet")
    )
    request = Request(
        task,
        worker,
        label,
        inputs,
        next(iter(workflow), None),
        options["layout"],
        options["missing"],
        every,
    )
    dialect = Dialect(
        next(iter(sheet), None), options["encoding"], options["header"], options["quotes"]
    )
    files = open_files(sources, [*task, *worker, *label], dialect)
    notes = [f"{file.name} has no rows." for file in files if file.raw.empty]
    if len(notes) == len(files):
        raise ValueError(" ".join(notes))
    try:
        results = [_labels(files, request, notes, options)]
    except SeveralQuestions as error:
        if not every:
            raise
        asked = (replace(request, label=[each["label"]]) for each in error.tries)
        results = [_labels(files, each, notes, options) for each in asked]
    return {labels.question: labels for labels in results}


def _as_list(names: object) -> list[str]:
    listed = names if isinstance(names, list | tuple | pd.Index) else [names]
    return [str(name) for name in listed if name is not None]


def _labels(
    files: Sequence[File], request: Request, notes: list[str], options: dict[str, Any]
) -> Labels:
    formats: dict[Any, list[int]] = {}  # A platform's files are read as one table.
    for place, file in enumerate(files):
        if not file.raw.empty:
            shape = () if file.platform.header else frozenset(map(str.lower, file.raw.columns))
            formats.setdefault((file.platform, shape), []).append(place)
    notes = list(notes)
    parts = [_batch(files, each, request, notes, options["rejected"]) for each in formats.values()]
    labels = Batches(parts, [file.name for file in files], notes, options["exact"]).labels()
    notes, gold = list(labels.notes), labels.gold
    if options["gold"] is not None and not (
        isinstance(options["gold"], list) and not options["gold"]
    ):
        given = read_known(options["gold"], labels, options["encoding"], request.task, notes)
        gold = known_table([gold, given], extra=()).drop_duplicates(ignore_index=True)
    return replace(labels, gold=gold, notes=(*notes, *gold_notes(gold, labels.table)))


def _batch(
    files: Sequence[File], places: list[int], request: Request, notes: list[str], rejected: bool
) -> Batch:
    """Return the answers in those of the files that are of one format."""
    platform, tables = files[places[0]].platform, [files[place].raw for place in places]
    raw, file = stack(tables), np.repeat(places, [len(table) for table in tables])
    line, cells = np.concatenate([table.index for table in tables]), trimmed(raw)
    if request.missing is None:
        request = replace(request, missing=tables[0].attrs.get("missing"))
    if request.missing:
        cells = cells.mask(cells == request.missing, "")
    export = Export(cells, raw, file, [each.name for each in files], request, notes)
    units = checks.units_rows(export)
    if units.any():
        notes.append(f"Line {line[units][0]} holds units or notes, and was passed over.")
        cells, raw = (each[~units].reset_index(drop=True) for each in (cells, raw))
        export, line = replace(export, cells=cells, raw=raw, file=file[~units]), line[~units]
    answers = platform.answers(export)
    row = np.arange(len(cells)) if answers.row is None else answers.row
    source = np.arange(len(answers.task)) if answers.own_inputs else row
    answers = replace(answers, gold=_gold(answers, source, notes))
    is_plain = platform is PLATFORMS[-1]
    answers = checks.without_na(export, answers, is_plain)
    checks.check_labels(export, answers)
    rows = _rows(answers, export.file[row], line[row], rejected)
    renumbers = platform.renumbers and not request.task
    rows = rows.assign(renumbers=renumbers, installs=platform.installs, reshows=platform.reshows)
    first = first_showings(rows)
    named = [] if is_plain else export.named("inputs", answers.inputs, "Input.")
    shown = named or answers.inputs
    originals = pd.DataFrame(
        {n: pick(answers.inputs[n], source[first]).array for n in shown}, first
    )
    name, _, kind = answers.question
    return Batch(platform, name, kind, rows, originals, answers.doubtful)


def _rows(answers: Answers, file: Any, line: Any, rejected: bool) -> pd.DataFrame:
    size, label = len(file), answers.question.label
    left_out = {accounts.TOTALS: accounts.totals(answers.task, label, file, line)}
    left_out |= answers.left_out
    reason, no, blank = np.zeros(size, np.intp), np.zeros(size, bool), constant("", size)
    for code, (name, applies) in enumerate(left_out.items(), 1):
        if not (rejected and name in (REJECTED, TAINTED)):
            reason[applies & (reason == 0)] = code
    fields: dict[str, Any] = dict.fromkeys(["gold", "record", "time", "uploaded"], blank)
    fields |= dict.fromkeys(["prompted", "test", "correct", "lesson"], no)
    fields |= {name: given for name in fields if (given := getattr(answers, name)) is not None}
    fields |= {"task": answers.task, "worker": hide_addresses(answers.worker), "label": label}
    fields |= {"file": file, "line": line, "reason": pick(["", *left_out], reason)}
    fields["refused"] = left_out.get(REJECTED, no) | left_out.get(TAINTED, no)
    fields["rule"] = blank if answers.test is None else constant(answers.question.name, size)
    return pd.DataFrame(fields, copy=False)


def _gold(answers: Answers, source: Any, notes: list[str]) -> Text | None:
    """Return the export's gold, or else an input that is named like gold and holds its classes."""
    gold, (_, label, kind) = answers.gold, answers.question
    for name in best_named(answers.inputs, GOLD) if gold is None or not filled(gold).any() else []:
        column = pick(plain({name: answers.inputs[name]})[name], source)
        given = column[filled(column) & (column != "NA")].str.lower()
        if given.isin([text.lower() for text in label.unique()]).mean() > 0.5:
            notes.append(f"The input column {name!r} was read as gold.")
            gold = column
        elif len(given):
            notes.append(f"The column {name!r} is not gold here: its values are not the classes.")
    if gold is None or kind != "multiple":
        return gold
    return mapped(gold, lambda cell: cell and ticks.join(cell.replace("\n", "|").split("|")))
