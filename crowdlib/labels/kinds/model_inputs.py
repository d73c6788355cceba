"""Models' predictions and the tasks' content, as each kind's fit takes them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Floats
from crowdlib.labels.coding.coded import Coded
from crowdlib.labels.crowd_model.content import Content, number_features, text_features
from crowdlib.labels.tally import add_rows
from crowdlib.tables.ids import positions

_FOLDS = 5


def content_features(coded: Coded) -> Content | None:
    """Return the features of the tasks that have content, if any does."""
    if coded.content is None or not len(coded.content):
        return None
    tasks = positions(coded.content.index, coded.tasks)
    content = coded.content.iloc[np.argsort(tasks)]
    if isinstance(content, pd.Series):
        return Content(np.sort(tasks), text_features(content))
    return Content(np.sort(tasks), number_features(content.to_numpy()))


def class_predictions(coded: Coded) -> Floats | None:
    """Return probabilities, model by task by class. A row is 0 where a model names no class."""
    shape = len(coded.models), len(coded.tasks), len(coded.classes) + 1
    tables = np.zeros(shape)  # The last column takes other answers.
    for table, given in zip(tables, coded.models.values(), strict=True):
        rows = positions(given.index, coded.tasks)
        if isinstance(given, pd.Series):
            table[rows, positions(given, coded.classes)] = 1
        else:
            table[rows[:, None], positions(given.columns, coded.classes)] = given.to_numpy()
    totals = tables[..., :-1].sum(axis=2, keepdims=True)
    return tables[..., :-1] / np.where(totals > 0, totals, 1) if coded.models else None


def number_predictions(coded: Coded, read: Callable[[Any], Floats]) -> dict[Any, Floats]:
    """Return each model's labels as `read` turns them into numbers: task by column, or NaN."""
    tables = {}
    for name, given in coded.models.items():
        values = read(given) if isinstance(given, pd.Series) else given @ read(given.columns)
        tables[name] = np.full((len(coded.tasks), values.shape[1]), np.nan)
        tables[name][positions(given.index, coded.tasks)] = values
    return tables


def linear_head_start(coded: Coded, models: dict[Any, Floats], points: Floats) -> Floats:
    """Predict how far people's mean label on each task is from the usual, task by column.

    `points` is label by column. It is ridge regression on the models, and on one such prediction
    from the content. Each is out of fold, so that no label vouches for itself.
    """
    votes, inputs = coded.votes, list(models.values())
    sizes = np.bincount(votes.task, minlength=votes.n_tasks)
    head, labelled = np.zeros((votes.n_tasks, points.shape[1])), sizes > 0
    if (not inputs and coded.content is None) or labelled.sum() < 2 * _FOLDS:
        return head
    means = add_rows(votes.label, votes.task, points, len(sizes)) / np.maximum(sizes, 1)[:, None]
    targets = means - means[labelled].mean(axis=0)
    if content := content_features(coded):
        tasks, guesses = content.tasks, np.full(means.shape, np.nan)
        if labelled[tasks].sum() >= 2 * _FOLDS:
            guesses[tasks] = _out_of_fold(content.features, targets[tasks], labelled[tasks])
        inputs.append(guesses)
    for column in range(means.shape[1] if inputs else 0):
        table = pd.DataFrame(np.column_stack([each[:, column] for each in inputs]))
        standard = ((table - table.mean()) / table.std()).fillna(0).to_numpy()
        head[:, column] = _out_of_fold(standard, targets[:, [column]], labelled)[:, 0]
    return head


def _out_of_fold(inputs: Any, targets: Floats, labelled: Bools) -> Floats:
    from sklearn.linear_model import Ridge

    predicted, fold = np.zeros(targets.shape), labelled.cumsum() % _FOLDS
    for held in fold == np.unique(fold)[:, None]:
        fit = Ridge(alpha=3.0).fit(inputs[labelled & ~held], targets[labelled & ~held])
        predicted[held] = fit.predict(inputs[held]).reshape(held.sum(), -1)
    return predicted
