"""A fitted peak as users read it: a model with named classes, and a table with intervals."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Floats, Ints
from crowdlib.teaching import family
from crowdlib.teaching.baum_welch import to_rates
from crowdlib.teaching.family import GUESS, HEAD, LEAVE, SHARE, SLIP, expit
from crowdlib.teaching.model import TeachingModel, WorkerClass
from crowdlib.teaching.posterior import Point

_NAMES = ("p_know", "p_learn", "p_lose", "p_guess", "p_slip", "p_leave", "share")
_Z = 1.6448536269514722  # 90% of a normal distribution lies within this many deviations.
_INFORMED = 0.5  # An informed parameter's interval is at most this share of the prior's.


def to_model(point: Point, settings: TeachingModel) -> TeachingModel:
    """Return `settings` with the fitted rates. The largest class that can learn is the ordinary."""
    rates, shape = to_rates(point.table), point.shape

    def fields(k: int) -> dict[str, Any]:
        values = {f"p_{name}": getattr(rates, name)[k] for name in rates._fields[:6]}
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
    shape, posterior = point.shape, point.posterior
    odds, slopes = _odds_and_slopes(point)
    n, root, rows = posterior.n_head, point.root, []
    classes = _classes(point)
    for column, name in enumerate(_NAMES):
        own_rules = np.flatnonzero((posterior.free - HEAD) // shape.rules == column)
        for k, group in _rows_of(column, point, classes):
            slope = slopes[:, k, column]
            if len(own_rules):
                names, centre = list(rules), odds[k, column] + point.place[own_rules]
                spread = np.linalg.norm(slope @ root[:n] + root[own_rules], axis=1)
            else:
                names, centre = ["all"], odds[k, [column]]
                spread = np.linalg.norm([slope @ root[:n]], axis=1)
            before = np.hypot(
                np.linalg.norm(slope * posterior.sd[:n]), posterior.sd[own_rules][:1].sum()
            )
            if before == 0:  # The shape leaves it out, so the prior is all that is known.
                spread = family.prior(0)[1][[column]]
            if column == LEAVE and not shape.leaving:
                centre = np.log(np.divide([model.p_leave + 1e-300], 1 - model.p_leave + 1e-300))
            ends = expit(centre[:, None] + _Z * spread[:, None] * [0, -1, 1])
            for rule, values, informed in zip(
                names, ends, spread < _INFORMED * before, strict=True
            ):
                rows.append((name, group, rule, *values, informed))
    columns = ["parameter", "class", "rule", "estimate", "low", "high", "informed"]
    return pd.DataFrame(rows, columns=columns)


def _odds_and_slopes(point: Point) -> tuple[Floats, Floats]:
    """Return log-odds [class, column] and their slopes by the free entries, shares included."""
    odds = family.class_odds(point.shape, point.vector[None, :HEAD])[0]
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


def _rows_of(column: int, point: Point, classes: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Return the classes that have a value of their own in this column."""
    shape = point.shape
    if column == SHARE and len(classes) == 1:
        return []
    shared = shape.levels > 1 and column not in (GUESS, SLIP, SHARE)
    if shared or len(classes) == 1 or (column == LEAVE and not shape.leaving):
        return [(classes[0][0], "all")]
    return classes[:-1] if shape.spammers and (column < GUESS or column == SLIP) else classes
