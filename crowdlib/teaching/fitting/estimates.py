"""A fitted peak as users read it: a model with named classes, and a table with intervals."""

from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Floats, Ints
from crowdlib.teaching.baum_welch import to_rates, to_table
from crowdlib.teaching.fitting import shapes
from crowdlib.teaching.fitting.posterior import Point
from crowdlib.teaching.fitting.shapes import GUESS, HEAD, LEAVE, SHARE, SLIP, probability
from crowdlib.teaching.model import TeachingModel, WorkerClass
from crowdlib.teaching.pomdp import Rates

_NAMES = ("p_know", "p_learn", "p_lose", "p_guess", "p_slip", "p_leave", "share")
UNKNOWN = (np.nan, np.nan, np.nan)
_Z = NormalDist().inv_cdf(0.95)  # 90% of a normal distribution lies within this many deviations.


def to_model(point: Point, settings: TeachingModel) -> TeachingModel:
    """Return `settings` with the fitted rates. The largest class that can learn is the ordinary."""
    rates, shape = to_rates(point.table), point.shape

    def fields(k: int) -> dict[str, Any]:
        values = {f"p_{name}": getattr(rates, name)[k] for name in rates._fields[:6]}
        values["p_guess"] = min(values["p_guess"], 1 - values["p_slip"])  # Despite rounding.
        if not shape.leaving:
            del values["p_leave"]
        if k == shape.kinds * shape.levels:
            values |= {"p_know": 0, "p_learn": 0, "p_lose": 0}
        return {name: np.ravel(v)[0] if np.ptp(v) == 0 else v for name, v in values.items()}

    (first, _), *others = _classes(point)
    classes = [WorkerClass(name, rates.share[k], **fields(k)) for k, name in others]
    return replace(settings, classes=classes, **fields(first))


def to_frame(point: Point, model: TeachingModel, rules: tuple[str, ...]) -> pd.DataFrame:
    """Return a row for each parameter, with a 90% interval that is normal in log-odds."""
    shape, posterior, root, rows = point.shape, point.posterior, point.root(), []
    odds, slopes = _odds_and_slopes(point)
    for column, name in enumerate(_NAMES):
        own = np.flatnonzero((posterior.free - HEAD) // shape.rules == column)
        for k, group in _classes_with_own(column, point):
            # A row per value: how it moves with each of some independent standard normals.
            loading = slopes[None, :, k, column] @ root[: posterior.n_head]
            centre = odds[k, [column]]
            if len(own):
                loading, centre = loading + root[own], centre + point.place[own]
            variance = (loading**2).sum(axis=1)
            informed = _informed(point, loading)
            if not variance.any():  # The shape leaves it out, so the prior is all that is known.
                variance += shapes.prior(shape)[1][column] ** 2
            values = probability(centre[:, None] + np.outer(np.sqrt(variance), [0, -_Z, _Z]))
            if column == LEAVE and not shape.leaving:
                values[:] = _scale_odds(model.p_leave, np.exp(np.sqrt(variance) * [0, -_Z, _Z]))
            labels = rules if len(own) else ["all"]
            rows += [(name, group, r, *values[i], informed[i]) for i, r in enumerate(labels)]
    columns = ["parameter", "class", "rule", "estimate", "low", "high", "informed"]
    return pd.DataFrame(rows, columns=columns)


def lesson_gain(point: Point) -> tuple[float, float, float]:
    """Return how much one lesson raises a new worker's accuracy on its rule, and a 90% interval."""
    if point.shape.static:
        return 0.0, 0.0, np.nan
    know, learn, _, slip, guess, _, share = to_rates(point.table)
    taught = share[:, None] * (1 - know) * learn / point.shape.rules
    gain = taught * (1 - slip - guess)[:, None]
    by_slip, by_guess = (-p * (1 - p) * taught.sum(axis=1) for p in (slip, guess))
    slopes = Rates(
        -know * gain, (1 - learn) * gain, 0 * gain, by_slip, by_guess, 0 * slip, gain.sum(axis=1)
    )
    gradient = point.posterior.gather(to_table(slopes), point.slopes) / gain.sum()
    if not _informed(point, loading := gradient @ point.root()):
        return UNKNOWN
    factor = np.exp(_Z * np.linalg.norm(loading))
    return float(gain.sum()), float(gain.sum() / factor), float(min(gain.sum() * factor, 1))


def _informed(point: Point, loading: Floats) -> Any:
    """Return whether the prior accounts for less than half of a value's posterior variance."""
    values, vectors = point.curvature
    return (loading @ vectors) ** 2 @ (1 / values) < (loading**2).sum(axis=-1) / 2


def _scale_odds(p: float, factor: Floats) -> Floats:
    return p * factor / (1 + p * (factor - 1))


def _odds_and_slopes(point: Point) -> tuple[Floats, Floats]:
    """Return log-odds [class, column] and their slopes by the free entries, shares included."""
    odds = shapes.class_odds(point.shape, point.vector[None, :HEAD])[0]
    slopes = point.slopes.reshape(-1, *odds.shape).copy()
    rest = np.maximum(-np.expm1(odds[:, SHARE]), 1e-12)
    odds[:, SHARE] -= np.log(rest)
    slopes[..., SHARE] /= rest
    return odds, slopes


def _classes(point: Point) -> list[tuple[int, str]]:
    """Return the row and name of each class, in the order of the model."""
    shape = point.shape
    order: Ints = np.argsort(-point.table[: shape.kinds * shape.levels, -1], kind="stable")
    if shape.levels > 1:
        others = [(int(k), f"level {k + 1}") for k in np.sort(order[1:])]
    else:
        others = [(int(k), f"class {i}") for i, k in enumerate(order[1:], 2)]
    return [(int(order[0]), "ordinary"), *others] + [(len(order), "spammers")] * shape.spammers


def _classes_with_own(column: int, point: Point) -> list[tuple[int, str]]:
    """Return the classes that have a value of their own in this column."""
    shape, classes = point.shape, _classes(point)
    if column == SHARE and len(classes) == 1:
        return []
    shared = shape.levels > 1 and column not in (GUESS, SLIP, SHARE)
    if shared or len(classes) == 1 or (column == LEAVE and not shape.leaving):
        return [(classes[0][0], "all")]
    return classes[:-1] if shape.spammers and (column < GUESS or column == SLIP) else classes
