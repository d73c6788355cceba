"""Reading an export, examining each question, and writing the page and the tables."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from crowdlib import _checks
from crowdlib._types import PathName
from crowdlib.allocation.batch import SETTLED
from crowdlib.campaign.store import is_campaign
from crowdlib.campaign.tables import read_campaign
from crowdlib.labels.export import Labels
from crowdlib.labels.reading.files import as_sources
from crowdlib.labels.reading.read import read_questions
from crowdlib.report.evidence import SHEETS, fit_questions
from crowdlib.report.findings import Findings, examine
from crowdlib.report.folder import Folder
from crowdlib.report.next_round import plan_round
from crowdlib.report.page import render
from crowdlib.report.spreadsheets import DIGITS, table_files
from crowdlib.report.summary import summarise
from crowdlib.tables.known import Known
from crowdlib.tables.sources import Source

_BY_QUESTION = ("labels", "review", "workers", "models", "classes", "expert", "audit", "dropped")
_PAGE = "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Report(Findings):
    """The result of `write_report`. Its tables hold the exact text of ids and labels.

    With several questions, each table but `next_batch` starts with the column `question`.

    Attributes
    ----------
    summary, notes : The page's first screen as text, and what was noticed on the way.
    html, page : The page, and its path if it was written.
    labels, review, workers, models, classes, next_batch, expert, audit, dropped : The tables.
    worth_buying : Whether there is a next batch, and the forecast says that it can help.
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
    worth_buying: bool
    questions: dict[str, Findings]
    summary: str
    notes: tuple[str, ...]
    html: str
    page: Path | None

    def __repr__(self) -> str:
        return f"<Report: {self.summary.splitlines()[0]}>"


def write_report(
    labels: Labels | Mapping[str, Labels] | Source | Iterable[Source],
    output: PathName | None = "report",
    *,
    gold: "Source | Known | Iterable[Source] | None" = None,
    audit: "Source | Known | Iterable[Source] | None" = None,
    audit_size: int | None = None,
    models: Any = None,
    content: Any = None,
    kind: str | Mapping[str, str] | None = None,
    classes: Collection[Any] | None = None,
    miss_cost: Mapping[Any, float] | None = None,
    confidence: float = SETTLED,
    size: int | None = None,
    max_labels: int | None = None,
    workers: Collection[Any] | None = None,
    budget: float | None = None,
    prices: Mapping[Any, float] | float | None = None,
    **reading: Any,
) -> Report:
    """Write report.html, its tables and the next batch into a folder, and return them.

    An earlier report in the folder is replaced, but its expert.csv and audit.csv are kept and read
    if someone has filled them in. If an input or another edited file would be overwritten,
    `FileExistsError` is raised and nothing is written.

    Parameters
    ----------
    labels : An export, a DataFrame, a list of batches, a campaign's file, or the result of
        `read_labels` or `read_questions`.
    output : The folder to write to.
    gold : Files or tables of known answers, chosen in any way.
    audit : Files or tables of known answers, for tasks drawn at random.
    audit_size : The tasks to draw for an audit. By default up to 100, if there is no audit yet.
    models : Files of models' predictions, laid out like labels; or what `aggregate` takes.
    content : The input column with each task's text, for a classifier; or what `aggregate` takes.
    kind : class, rating or multiple, for all questions or by question. By default it is detected.
    classes : All the classes, in order.
    miss_cost : By class, the cost of missing one, where other mistakes cost 1.
    confidence : A task below this is not settled, and gets more labels or an expert.
    size : The most labels in the next batch.
    max_labels : The most labels that a task may have in all.
    workers : The team, or by worker the most labels that each will give. The batch names them.
    budget : The most to spend on the next batch.
    prices : The price of a label: one number, or by worker.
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
    exports, sources = _read(labels, reading)
    folder, sheets = None, {name: list[Path]() for name in SHEETS}
    if output is not None:
        inputs = _paths(chain(sources, *map(_checks.listed, (gold, audit, models))))
        folder = Folder(Path(output).expanduser(), exports.values(), inputs)
        sheets = {name: folder.edited(sheet) for name, (sheet, _) in SHEETS.items()}
    evidence = {"gold": gold, "audit": audit, "models": models, "content": content}
    evidence |= {"kind": kind, "classes": classes, "miss_cost": miss_cost}
    campaign = next(filter(is_campaign, _paths(sources)), None)
    results = fit_questions(exports, campaign, sheets, reading, **evidence)
    limits = {"size": size, "max_labels": max_labels, "budget": budget}
    plan = plan_round(
        exports, results, confidence=confidence, workers=workers, prices=prices, **limits
    )
    parts = {
        q: examine(exports[q], result, confidence, audit_size, plan.to_buy, plan.set_aside[q])
        for q, result in results.items()
    }
    first = next(iter(parts.values()))
    tables = {name: _joined(parts, name) for name in _BY_QUESTION} | {"next_batch": plan.batch}
    names, files = {name: f"{name}.csv" for name in tables}, {}
    if folder:
        names |= {sheet: folder.free_name(sheet) for sheet, _ in SHEETS.values()}
        files = table_files(tables, names, first.export.inputs)
        files |= {plan.upload.name: plan.upload.data} if plan.upload else {}
    summary, place = summarise(parts, plan, names), folder.path if folder else None
    html = render(parts, plan, summary, _paths(sources), names, list(files), place)
    if folder:
        folder.write(files | {_PAGE: html.encode(errors="replace")})
    return Report(
        **dict[str, Any](vars(first) | tables),
        worth_buying=len(plan.batch) > 0 and not plan.futile,
        questions=parts,
        summary=str(summary),
        notes=summary.notes,
        html=html,
        page=place / _PAGE if place else None,
    )


def _read(labels: Any, reading: dict[str, Any]) -> tuple[Mapping[str, Labels], list[Source]]:
    """Return the labels by question, and the sources that were read for them."""
    sources = [] if isinstance(labels, Labels | Mapping) else as_sources(labels)
    if any(map(is_campaign, sources)):
        if reading or sources[1:]:
            raise ValueError("A campaign's file is read alone, and with no options for reading")
        labels = read_campaign(_paths(sources)[0])[0]
    elif sources:
        return read_questions(sources, **reading), sources
    elif reading:
        raise TypeError(f"labels is already read: give {', '.join(reading)} to read_labels")
    read = [labels] if isinstance(labels, Labels) else list(labels.values())
    if not read or not all(isinstance(each, Labels) for each in read):
        raise TypeError("A dict of labels must be the result of read_questions")
    return {each.question: each for each in read}, sources


def _joined(parts: Mapping[str, Findings], name: str) -> pd.DataFrame:
    tables = {question: getattr(part, name) for question, part in parts.items()}
    if len(parts) > 1:  # A score becomes text beside classes, so it is rounded first.
        tables = {question: table.round({"label": DIGITS}) for question, table in tables.items()}
    table = pd.concat(tables, names=["question"]).reset_index(level=0, drop=len(parts) == 1)
    mixed = table.select_dtypes(exclude="number") if len(parts) > 1 else table[[]]  # Of all kinds.
    return pd.DataFrame(table.assign(**mixed.fillna("").astype(str)).reset_index(drop=True))


def _paths(sources: Iterable[object]) -> list[Path]:
    return [Path(each).expanduser() for each in sources if isinstance(each, str | Path)]
