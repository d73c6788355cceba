"""Models' predictions and the tasks' content, in any of the forms that a caller may give."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib.labels.votes import COLUMNS
from crowdlib.tables.ids import Names, as_texts, factorize, listing, positions, union

ByTask: TypeAlias = "pd.Series[Any] | pd.DataFrame"
Models: TypeAlias = "pd.DataFrame | Mapping[Any, ByTask | Mapping[Any, Any]]"

_SLACK = 0.02  # How far rounded probabilities may sum from one.


def read_models(batches: "Sequence[Models | None]") -> dict[Any, ByTask]:
    """Return each model's labels (a Series) or probabilities (a table) by task, sorted by name.

    The batches are pooled, oldest first, and a model's last prediction for a task stands.

    >>> read_models([{"a": {1: "cat", 2: "cat"}}, {"a": {2: "dog"}}])["a"].to_dict()
    {1: 'cat', 2: 'dog'}
    """
    parts: dict[Any, list[ByTask]] = {}
    for batch in batches:
        for name, given in _by_model(batch).items():
            if len(part := _predictions(given, f"The predictions of {name!r}")):
                parts.setdefault(name, []).append(part)
    return {name: _pool(parts[name]) for name in sorted(parts, key=str)}


def read_content(batches: "Sequence[ByTask | None]") -> "ByTask | None":
    """Return text (a Series) or numbers (a table) by task. A task's last entry stands."""
    parts = [_content(batch) for batch in batches if batch is not None]
    if len({tuple(getattr(part, "columns", ())) for part in parts}) > 1:
        raise ValueError("content must be text in every batch, or numbers with the same columns")
    return _last(pd.concat(parts)) if parts else None


def all_tasks(labelled: Names, sources: "Iterable[ByTask | None]") -> Names:
    """Return the tasks that have a label, a prediction or content, sorted."""
    ids = [source.index for source in sources if source is not None]
    return union(labelled, ids[0].append(ids[1:]).unique(), "task") if ids else labelled


def check_ids(name: str, sources: "Iterable[ByTask | None]", labelled: Names) -> None:
    """Refuse predictions or content for none of the labelled tasks, as ids of another kind."""
    given = [each.index for each in sources if each is not None and len(each)]
    if len(labelled) and given and all((positions(ids, labelled) < 0).all() for ids in given):
        raise ValueError(
            f"{name} and labels have no task in common: {name} has {listing(given[0])}, and "
            f"labels has {listing(labelled)}. Give both the same task ids."
        )


def likeliest(predictions: ByTask) -> "pd.Series[Any]":
    """Return a model's label for each task."""
    if isinstance(predictions, pd.Series):
        return predictions
    return pd.Series(predictions.columns[predictions.to_numpy().argmax(axis=1)], predictions.index)


def _by_model(models: object) -> Mapping[Any, Any]:
    if models is None or isinstance(models, Mapping):
        return models or {}
    models = _checks.columns("models", models, COLUMNS, ", or a dict of predictions by model")
    names, code = factorize(models["worker"])
    if (code < 0).any():
        raise ValueError("Each row of models must name its model in the column worker")
    labels, groups = models.set_index("task")["label"], range(len(names))
    return {names[number]: labels[code == number] for number in groups}


def _predictions(given: object, name: str) -> ByTask:
    if isinstance(given, Mapping):
        given = pd.Series(given)
    if isinstance(given, pd.DataFrame) and {"task", "label"} <= set(given.columns):
        given = given.set_index("task")["label"]
    if isinstance(given, pd.Series):
        return given[factorize(given.rename("prediction"))[1] >= 0]
    if not isinstance(given, pd.DataFrame):
        raise TypeError(
            f"{name} must be labels by task (a Series or dict), or a table of probabilities "
            f"with a row per task and a column per class, not a {type(given).__name__}"
        )
    table = _numbers(given, name).fillna(0)
    if (bad := (table < 0).any(axis=1) | ((table.sum(axis=1) - 1).abs() > _SLACK)).any():
        raise ValueError(
            f"{name} must be probabilities from 0 to 1 that sum to 1 for each task, and are not "
            f"for {listing(table.index[bad])}"
        )
    return table


def _content(given: object) -> ByTask:
    if isinstance(given, Mapping):
        given = pd.Series(given)
    if isinstance(given, pd.Series):
        given = given.to_frame()
    if not isinstance(given, pd.DataFrame):
        raise TypeError(
            "content must be a Series of text or a table of numbers, indexed by task, "
            f"not a {type(given).__name__}"
        )
    if "task" in given.columns:
        given = given.set_index("task")
    if given.shape[1] != 1 or pd.api.types.is_numeric_dtype(given.iloc[:, 0]):
        return _numbers(given, "content")
    text = pd.Series(as_texts(given.iloc[:, 0]), given.index)
    return text[text.str.strip() != ""]


def _numbers(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return the table as floats, without its empty rows."""
    table = table.set_index("task") if "task" in table.columns else table
    try:
        table = table.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is a table, so it must hold only numbers: {error}") from None
    if np.isinf(table.to_numpy()).any() or not table.columns.is_unique:
        raise ValueError(f"{name} must hold finite numbers, and name each column once")
    return table.dropna(how="all")


def _pool(parts: list[ByTask]) -> ByTask:
    if all(isinstance(part, pd.Series) for part in parts):
        return _last(pd.concat(parts))
    tables = [pd.get_dummies(x, dtype=float) if isinstance(x, pd.Series) else x for x in parts]
    return _last(pd.concat(tables).fillna(0))


def _last(rows: ByTask) -> ByTask:
    """Keep the last row of each task, and none that names no task."""
    code = factorize(rows.index.to_series(name="task"))[1]
    return rows[(code >= 0) & ~pd.Index(code).duplicated(keep="last")]
