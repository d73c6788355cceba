"""Reading an export, examining each question, and writing the page and the tables."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from crowdlib._types import PathName
from crowdlib.allocation.batch import SETTLED
from crowdlib.labels.aggregation import aggregate
from crowdlib.labels.export import Labels
from crowdlib.labels.reading.files import as_sources
from crowdlib.labels.reading.gold import read_known
from crowdlib.labels.reading.read import read_labels
from crowdlib.labels.result import Aggregation
from crowdlib.report.findings import Findings, examine, with_inputs
from crowdlib.report.folder import Folder
from crowdlib.report.next_round import plan_round
from crowdlib.report.page import render
from crowdlib.report.spreadsheets import MAX_WORKBOOK_CELLS, as_csv, as_workbook
from crowdlib.report.summary import summarise
from crowdlib.tables.sources import Source

_BY_QUESTION = ("labels", "review", "workers", "classes", "expert", "dropped")
_PAGE = "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Report(Findings):
    """The result of `write_report`. Its tables hold the exact text of ids and labels.

    With several questions, each table but `next_batch` starts with the column `question`.

    Attributes
    ----------
    summary, notes : The page's first screen as text, and what was noticed on the way.
    html, page : The page, and its path if it was written.
    labels, review, workers, classes, next_batch, expert, dropped : The tables of docs/report.md.
    confidence : The confidence at which a task counts as settled.
    export, aggregation : The results of `read_labels` and `aggregate` for the first question.
    questions : By question, its own `export`, `aggregation` and tables.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> table = pd.DataFrame({"task": "t", "worker": ["p", "q"], "label": ["cat", "dog"]})
    >>> cl.write_report(table, None).review[["task", "reason", "label", "runner_up"]]
      task reason label runner_up
    0    t    tie   cat       dog
    """

    next_batch: pd.DataFrame
    questions: dict[str, Findings]
    summary: str
    notes: tuple[str, ...]
    html: str
    page: Path | None

    def __repr__(self) -> str:
        return f"<Report: {self.summary.splitlines()[0]}>"


def write_report(
    labels: Labels | Source | Iterable[Source],
    output: PathName | None = "report",
    *,
    gold: Source | Iterable[Source] | None = None,
    confidence: float = SETTLED,
    size: int | None = None,
    max_labels: int | None = None,
    workers: Collection[str] | None = None,
    **reading: Any,
) -> Report:
    """Write report.html, its tables and the next batch into a folder, and return them.

    An earlier report in the folder is replaced, but its expert.csv and audit.csv are kept and read
    if someone has filled them in. If an input or another edited file would be overwritten,
    `FileExistsError` is raised and nothing is written.

    Parameters
    ----------
    labels : An export, a DataFrame, a list of batches, or the result of `read_labels`.
    output : The folder to write to.
    gold : Files or tables of known answers, chosen in any way.
    confidence : A task below this is not settled, and gets more labels or an expert.
    size : The most labels in the next batch.
    max_labels : The most labels that a task may have in all.
    workers : The team, or the most labels that each will give. The batch then names them.
    **reading : The options of `read_labels`.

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
    sources = [] if isinstance(labels, Labels) else as_sources(labels)
    golds = [] if gold is None else as_sources(gold)
    if not isinstance(labels, Labels):
        labels = read_labels(sources, **reading)
    elif reading:
        raise TypeError(f"labels is already read: give {', '.join(reading)} to read_labels")
    exports = {labels.question: labels}
    folder = None
    if output is not None:
        folder = Folder(Path(output).expanduser(), exports.values(), _paths([*sources, *golds]))
    sheets = folder.edited("expert") if folder else []
    results = {name: _aggregate(export, [*sheets, *golds]) for name, export in exports.items()}
    buying = {"size": size, "max_labels": max_labels, "workers": workers}
    plan = plan_round(exports, results, confidence, **buying)
    parts = {
        name: examine(exports[name], result, confidence, plan.to_buy, plan.set_aside[name])
        for name, result in results.items()
    }
    first = next(iter(parts.values()))
    tables = {name: _joined(parts, name) for name in _BY_QUESTION} | {"next_batch": plan.batch}
    names = {name: f"{name}.csv" for name in tables}
    files: dict[str, bytes] = {}
    if folder:
        names["expert"] = folder.free_name("expert")
        files = _table_files(tables, names, first.export.inputs)
        files |= {plan.upload.name: plan.upload.data} if plan.upload else {}
    summary = summarise(parts, plan, names)
    html = render(parts, plan, summary, _paths(sources), names, list(files), folder and folder.path)
    if folder:
        folder.write(files | {_PAGE: html.encode(errors="replace")})
    return Report(
        **vars(first) | tables,
        questions=parts,
        summary=str(summary),
        notes=summary.notes,
        html=html,
        page=folder.path / _PAGE if folder else None,
    )


def _aggregate(export: Labels, gold: list[Source]) -> Aggregation:
    if export.table.empty:
        reasons = export.dropped["reason"].value_counts()
        listed = ", ".join(f"{reason} ({n:,})" for reason, n in reasons.items())
        raise ValueError(f"No answer is left to report on. Left out: {listed or 'none'}.")
    with warnings.catch_warnings():  # The notes say the same, and are on the page.
        warnings.filterwarnings("ignore", "Gold ")
        return aggregate(export, read_known(gold, export))


def _joined(parts: Mapping[str, Findings], name: str) -> pd.DataFrame:
    tables = {question: getattr(part, name) for question, part in parts.items()}
    table = pd.concat(tables, names=["question"]).reset_index(level=0, drop=len(parts) == 1)
    return pd.DataFrame(table.reset_index(drop=True))


def _table_files(
    tables: Mapping[str, pd.DataFrame], names: Mapping[str, str], inputs: pd.DataFrame
) -> dict[str, bytes]:
    tables = {
        name: with_inputs(table, inputs) if "task" in table and name != "dropped" else table
        for name, table in tables.items()
    }
    files = {names[name]: as_csv(table) for name, table in tables.items()}
    if sum(table.size for table in tables.values()) <= MAX_WORKBOOK_CELLS:
        files["tables.xlsx"] = as_workbook(tables)
    return files


def _paths(sources: Iterable[object]) -> list[Path]:
    return [Path(each).expanduser() for each in sources if isinstance(each, str | Path)]
