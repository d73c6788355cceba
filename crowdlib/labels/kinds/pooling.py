"""What ratings and ticks share: workers shrunk toward the crowd, and a head start from models."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Floats
from crowdlib.labels.coding import Coded
from crowdlib.labels.intervals import Audited, accuracy
from crowdlib.labels.models import sources
from crowdlib.labels.tally import add_rows, softmax
from crowdlib.tables.ids import positions

_SPREADS = 2.0 ** np.arange(-10, 3)  # Variances between workers, as multiples of a typical one.
_WORKERS = 2_000  # Enough to measure it.
_FOLDS = 5


class Shrunk(NamedTuple):
    """The crowd's `centre` and `spread` (a variance); each worker's `gap` from it, and `doubt`."""

    centre: float
    spread: float
    gap: Floats
    doubt: Floats


def shrink(values: Floats, slope: Floats, information: Floats, typical: float) -> Shrunk:
    """Return workers' traits after a Newton step from `values`, under a normal prior.

    `slope` and `information` are those of the log-likelihood. Row 0 is from tasks with several
    labels, and row 1 from gold, which may be hard or easy and so only compares workers.
    """
    slope = slope[0] + slope[1] - information[1] * slope[1].sum() / (information[1].sum() + 1e-9)
    information = information.sum(axis=0) + 1e-9
    own = values + slope / information
    some = slice(None, None, len(own) // _WORKERS + 1)
    inflation = 1 + np.outer(typical * _SPREADS, information[some])
    weights = information[some] / inflation
    centres = weights @ own[some] / weights.sum(axis=1)
    misfit = np.sum(weights * (own[some] - centres[:, None]) ** 2 + np.log(inflation), axis=1)
    chances = softmax((np.log(_SPREADS) - _SPREADS - misfit) / 2)
    centre, spread = float(chances @ centres), float(typical * chances @ _SPREADS)
    doubt = spread / (1 + spread * information)
    return Shrunk(centre, spread, doubt * information * (own - centre), doubt)


def predictions(coded: Coded, read: Callable[[Any], Floats]) -> dict[Any, Floats]:
    """Return each model's labels as `read` turns them into numbers: task by column, or NaN."""
    tables = {}
    for name, given in coded.models.items():
        values = read(given) if isinstance(given, pd.Series) else given @ read(given.columns)
        tables[name] = np.full((len(coded.tasks), values.shape[1]), np.nan)
        tables[name][positions(given.index, coded.tasks)] = values
    return tables


def model_table(
    coded: Coded,
    models: dict[Any, Floats],
    right: Callable[[Floats, Any], Floats],
    unsettled: Any,
    settled: Any,
) -> pd.DataFrame:
    """Return each model's accuracy, which an audit corrects.

    `right` gives each prediction's chance under a posterior, without or with the known answers.
    """
    rows = {}
    for name, said in models.items():
        given = ~np.isnan(said[:, 0])
        before, after = (right(np.nan_to_num(said), each) for each in (unsettled, settled))
        audit = Audited(before, after > 0.5, coded.audit_weight).among(given & coded.is_audit)
        found = accuracy(after[given], audit)
        rows[name] = given.sum(), found.estimate, found.low, found.high
    table = pd.DataFrame.from_dict(rows, "index", columns=["labels", "accuracy", "low", "high"])
    return table.rename_axis("model")


def head_start(coded: Coded, models: dict[Any, Floats], points: Floats) -> Floats:
    """Predict how far people's mean label on each task is from the usual, task by column.

    `points` is label by column. It is ridge regression on the models, and on one such prediction
    from the content. Each is out of fold, so that no label vouches for itself.
    """
    votes, inputs = coded.votes, list(models.values())
    sizes = np.bincount(votes.task, minlength=votes.n_tasks)
    head = np.zeros((votes.n_tasks, points.shape[1]))
    if (not inputs and coded.content is None) or (labelled := sizes > 0).sum() < 2 * _FOLDS:
        return head
    means = add_rows(votes.label, votes.task, points, len(sizes)) / np.maximum(sizes, 1)[:, None]
    targets = means - means[labelled].mean(axis=0)
    if content := sources(replace(coded, models={})).get("content"):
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
    for number in range(_FOLDS):
        rows, held = labelled & (fold != number), fold == number
        if held.any():
            fit = Ridge(alpha=3.0).fit(inputs[rows], targets[rows])
            predicted[held] = fit.predict(inputs[held]).reshape(held.sum(), -1)
    return predicted
