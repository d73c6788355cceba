"""Reading an export, examining it, and writing the page and the tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from crowdlib._types import PathName
from crowdlib.allocation.value import SETTLED
from crowdlib.labels.export import Labels
from crowdlib.labels.reading.files import as_sources
from crowdlib.labels.reading.gold import with_gold
from crowdlib.labels.reading.read import read_labels
from crowdlib.report.findings import Findings, examine, with_inputs
from crowdlib.report.folder import write_files
from crowdlib.report.page import render
from crowdlib.report.spreadsheets import MAX_WORKBOOK_CELLS, as_csv, as_workbook
from crowdlib.report.summary import summarise
from crowdlib.report.upload import upload_file
from crowdlib.tables.cells import Source

TABLES = ("labels", "review", "workers", "classes", "next_batch", "expert", "dropped")
_WITH_INPUTS = ("labels", "review", "next_batch", "expert")
_PAGE = "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Report(Findings):
    """The result of `write_report`. Its tables hold the exact text of ids and labels.

    Attributes
    ----------
    summary : The page's first screen, as text.
    html, page : The page, and its path if it was written.
    labels : task, label, confidence, labels (their number), agreeing (those that gave `label`)
        and status: "gold", "settled" or "review".
    review : task, reason, label, confidence, runner_up, labels, to_buy; the most doubtful first.
    workers : worker, flag, accuracy, low, high, labels, gold_answered, gold_right; flagged
        workers first, and then the least accurate.
    classes : label, tasks, settled, mean confidence, and agreement: the chance that another
        worker on the same task repeats a label for this class.
    next_batch : task, to_buy; the most valuable first.
    expert : task, an empty column `gold` to fill in, reason, suggestion, confidence, labels.
    dropped : reason, file, line, task, worker, label; what reading or aggregating left out.
    confidence : The confidence at which a task counts as settled.
    export, aggregation : The results of `read_labels` and `aggregate`.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> table = pd.DataFrame({"task": "t", "worker": ["p", "q"], "label": ["cat", "dog"]})
    >>> cl.write_report(table, None).review[["task", "reason", "label", "runner_up"]]
      task reason label runner_up
    0    t    tie   cat       dog
    """

    summary: str
    html: str
    page: Path | None

    def __repr__(self) -> str:
        return f"<Report: {self.summary.splitlines()[0]}>"


def write_report(
    labels: Labels | Source | Iterable[Source],
    output: PathName | None = "report",
    *,
    gold: Source | None = None,
    confidence: float = SETTLED,
    size: int | None = None,
    max_labels: int | None = None,
    **reading: Any,
) -> Report:
    """Write report.html, its tables and the next batch into a folder, and return them.

    An earlier report in the folder is replaced. If that would overwrite an input, or a file that
    someone has edited or put there, `FileExistsError` is raised and nothing is written.

    Parameters
    ----------
    labels : An export, a DataFrame, a list of batches, or the result of `read_labels`.
    output : The folder. None writes nothing.
    gold : A file or DataFrame of known answers, such as a filled-in copy of expert.csv.
    confidence : A task below this is listed for review, and gets more labels or an expert.
    size, max_labels : The most labels in the next batch, and on any one task in all.
    **reading : For `read_labels`: task, worker, label, rejected, workflow, sheet, exact.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> table = pd.DataFrame({"item": ["a", "b"], "ann": ["cat", "dog"], "bo": ["cat", "cat"]})
    >>> with TemporaryDirectory() as folder:
    ...     cl.write_report(table, folder).page.name
    'report.html'
    """
    if not isinstance(labels, Labels):
        sources = as_sources(labels)
        export = read_labels(sources, gold=gold, **reading)
    elif reading:
        raise TypeError(f"labels is already read: give {', '.join(reading)} to read_labels")
    else:
        sources, export = [], labels if gold is None else with_gold(labels, gold)
    found = examine(export, confidence, size, max_labels)
    summary, upload = summarise(found), upload_file(export, found.next_batch)
    files = {} if output is None else _table_files(found)
    if upload:
        files[upload.name] = upload.data
    html = render(found, summary, upload, [path.name for path in _paths(sources)], list(files))
    page = None if output is None else Path(output, _PAGE).expanduser()
    if page:
        files[_PAGE] = html.encode(errors="replace")
        write_files(page.parent, files, _paths([*sources, gold]))
    return Report(**vars(found), summary=str(summary), html=html, page=page)


def _table_files(found: Findings) -> dict[str, bytes]:
    tables = {name: getattr(found, name) for name in TABLES}
    tables |= {name: with_inputs(tables[name], found.export.inputs) for name in _WITH_INPUTS}
    files = {f"{name}.csv": as_csv(table) for name, table in tables.items()}
    if sum(table.size for table in tables.values()) <= MAX_WORKBOOK_CELLS:
        files["tables.xlsx"] = as_workbook(tables)
    return files


def _paths(sources: Iterable[Source | None]) -> list[Path]:
    files = (each for each in sources if not isinstance(each, pd.DataFrame | None))
    return [Path(file).expanduser() for file in files]
