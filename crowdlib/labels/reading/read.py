"""Reading an export, or refusing it with options that have been tried."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from crowdlib.labels.export import Labels
from crowdlib.labels.reading.batches import Batches, read_batch
from crowdlib.labels.reading.description import Request
from crowdlib.labels.reading.files import File, as_sources, open_files
from crowdlib.labels.reading.gold import gold_notes, read_known
from crowdlib.labels.reading.questions import SeveralQuestions
from crowdlib.tables.asking import Unclear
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
    encoding : The text's encoding, such as cp1252, if it is not to be detected.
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
    options = {name: value for name, value in locals().items() if name != "path"}
    return _read_or_ask(as_sources(path), Request(**options))[0]


def read_questions(
    path: Source | Iterable[Source], *columns: Columns, **options: Any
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
    options |= dict(zip(["task", "worker", "label"], columns, strict=False))
    found = _read_or_ask(as_sources(path), Request(**options, every=True))
    return {labels.question: labels for labels in found}


def _read_or_ask(sources: list[Source], request: Request) -> list[Labels]:
    """Read, or else refuse with a first suggestion that has been tried and is complete."""
    try:
        return _read(sources, request)
    except MemoryError:
        raise ValueError("The export is too large for the memory that is free") from None
    except Unclear as error:
        problem, tries = error.problem, [dict(each) for each in error.tries]
    for place, fix in enumerate(tries[:3]):
        for _ in range(4):
            try:
                _read(sources, replace(request, **fix))
            except ValueError as error:
                if not isinstance(error, Unclear) or not error.tries:
                    break
                fix |= error.tries[0]
            else:
                raise Unclear(problem, *tries[place:])
    raise Unclear(problem, *tries)


def _read(sources: list[Source], request: Request) -> list[Labels]:
    files = open_files(sources, request.task + request.worker + request.label, request)
    try:
        return [_labels(files, request)]
    except SeveralQuestions as error:
        if not request.every:
            raise
        return [_labels(files, replace(request, **each)) for each in error.tries]


def _labels(files: Sequence[File], request: Request) -> Labels:
    notes = [f"{file.name} has no rows." for file in files if file.raw.empty]
    formats: dict[Any, list[int]] = {}  # A platform's files are read as one table.
    for place, file in enumerate(files):
        if not file.raw.empty:
            shape = () if file.platform.header else frozenset(map(str.lower, file.raw.columns))
            formats.setdefault((file.platform, shape), []).append(place)
    if not formats:
        raise ValueError(" ".join(notes) or "No file was given")
    parts = [read_batch(files, places, request, notes) for places in formats.values()]
    labels = Batches(parts, [file.name for file in files], notes, request.exact).labels()
    notes, gold = list(labels.notes), labels.gold
    if request.gold is not None:
        given = read_known(request.gold, labels, request.encoding, request.task, notes)
        gold = known_table([gold, given], extra=()).drop_duplicates(ignore_index=True)
    return replace(labels, gold=gold, notes=(*notes, *gold_notes(gold, labels.table)))
