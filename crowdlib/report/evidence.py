"""From the report's options and filled-in sheets to each question's result of `aggregate`."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from crowdlib import _checks
from crowdlib.campaign.tables import read_campaign
from crowdlib.labels.aggregation import aggregate
from crowdlib.labels.export import Labels
from crowdlib.labels.reading.files import as_sources
from crowdlib.labels.reading.gold import read_known
from crowdlib.labels.reading.read import read_labels
from crowdlib.labels.result import Aggregation
from crowdlib.tables.cells import read_table
from crowdlib.tables.ids import as_texts, listing
from crowdlib.tables.known import known_table

# By argument of `aggregate`: the sheet that is read for it, and the columns that count there.
SHEETS = {"gold": ("expert", ["task", "gold"]), "audit": ("audit", ["task", "label", "weight"])}


def fit_questions(
    exports: Mapping[str, Labels],
    campaign: Path | None,
    sheets: Mapping[str, Sequence[Path]],
    reading: Mapping[str, Any],
    **given: Any,
) -> dict[str, Aggregation]:
    """Return a result by question. `sheets` has the filled-in files for gold and for audit.

    A campaign's own results allow for its tests and lessons, so they are used where they can be.
    """
    results = {}
    for question, export in exports.items():
        options = {name: _own(name, value, export, exports) for name, value in given.items()}
        options["models"] = _models(options["models"], question if len(exports) > 1 else None)
        options["content"] = _content(options["content"], export.inputs)
        if export.table.empty and options["models"] is None and export.models.empty:
            reasons = export.dropped["reason"].value_counts()
            counts = ", ".join(f"{reason} ({n:,})" for reason, n in reasons.items())
            raise ValueError(f"No answer is left to report on. Left out: {counts or 'none'}.")
        for name, (_, columns) in SHEETS.items():
            bare = replace(export, inputs=export.inputs[[]])  # An input is never the answer here.
            filled = [read_table(path).filter(["question", *columns]) for path in sheets[name]]
            options[name] = [read_known(table, bare) for table in filled] + [
                _known(name, source, export, len(exports) > 1, reading)
                for source in _checks.listed(options[name])
                if not (isinstance(source, str | Path) and _among(source, sheets[name]))
            ]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            if campaign and all(options[name] is None for name in options.keys() - SHEETS.keys()):
                result = read_campaign(campaign, options["gold"], options["audit"])[1]
            else:
                result = aggregate(export, **options)
        said = [f"{each.message}." for each in caught if each.category is UserWarning]
        results[question] = replace(result, notes=(*export.notes, *said, *result.notes))
    return results


def _own(name: str, value: Any, export: Labels, exports: Mapping[str, Labels]) -> Any:
    """Return the part of an option that concerns one of the questions."""
    by_question = isinstance(value, Mapping) and value.keys() <= exports.keys()
    if by_question and (name == "kind" or len(exports) > 1):
        return value.get(export.question)
    if len(exports) == 1 or value is None or name not in ("classes", "miss_cost"):
        return value

    def fits(labels: Labels) -> bool:
        named, chosen = set(as_texts(list(value))), set(labels.table["label"].unique())
        return chosen <= named if name == "classes" else named <= chosen

    if not any(map(fits, exports.values())):
        raise ValueError(f"{name} fits none of the questions. Choose one with label=.")
    return value if fits(export) else None


def _known(name: str, source: Any, export: Labels, several: bool, reading: Any) -> pd.DataFrame:
    source = known_table(source, name) if isinstance(source, Mapping | pd.Series) else source
    unaddressed = False
    with suppress(ValueError):  # Rows that would answer any question do not say which they mean.
        unaddressed = several and len(read_known(source, replace(export, question="\0"))) > 0
    if unaddressed:
        raise ValueError(
            f"There are several questions. Give {name} a column `question`, or a column named "
            "after each question, or else choose one with label=."
        )
    task = reading.get("task") or []
    return read_known(source, export, reading.get("encoding"), _checks.listed(task))


def _models(models: Any, question: str | None) -> Any:
    """Return predictions. In a file they are laid out like labels, with a model as a worker."""
    if models is None or isinstance(models, Mapping | pd.DataFrame):
        return models
    return read_labels(as_sources(models), label=question).table


def _content(content: Any, inputs: pd.DataFrame) -> Any:
    if isinstance(content, str) and content not in inputs:
        raise ValueError(
            f"content names no input column. There are: {listing(inputs.columns) or 'none'}. "
            "A column that was passed over can be added with inputs=."
        )
    return inputs[content] if isinstance(content, str) else content


def _among(source: str | Path, paths: Sequence[Path]) -> bool:
    return Path(source).expanduser().resolve() in [path.resolve() for path in paths]
