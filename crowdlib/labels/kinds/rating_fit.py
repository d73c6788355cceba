"""A fitted crowd of raters on the caller's scale, and what an audit or one more rating adds."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, owens_t

from crowdlib._types import Floats, Ints
from crowdlib.labels.kinds.normal import Normal, fit_normal, respaced
from crowdlib.labels.tally import softmax
from crowdlib.labels.votes import Votes

_LINE = np.array([0.3, 0.5]) ** 2  # Prior variances of the truth's shift and stretch from a crowd.
_SHARED = np.append(0, 2.0 ** np.arange(-8, 2))  # Variances of the offset that workers share.
_MINORITY = 0.1  # The least share of ratings that must run against the rest, to be a mirror image.


@dataclass(frozen=True, eq=False, repr=False)
class RatingFit:
    """A fitted crowd of raters. See `labels.fit.Fit`, and `Normal` for `state` and `variance`.

    Attributes
    ----------
    precision : What a typical rating adds.
    line, line_error : The shift and stretch that give scores on the caller's scale, and their
        covariance, which includes the offset that a task's workers share.
    points : The grades, or the even levels of a long scale.
    normal : The workers' traits, in the units of the state.
    costs : The cost of missing each grade. None on a long scale.
    """

    state: Floats
    head_start: Floats
    worth: Floats
    copied: Ints
    variance: float
    precision: float
    line: Floats
    line_error: Floats
    points: Floats
    normal: Normal
    costs: Floats | None
    guessing = False

    def moments(self, state: Floats) -> tuple[Floats, Floats]:
        """Return each score's mean and standard deviation."""
        doubt = 1 / (1 / self.variance + state[:, 1])
        score, ((first, both), (_, second)) = state[:, 0] * doubt, self.line_error
        variance = self.line[1] ** 2 * doubt + first + score * (2 * both + score * second)
        return self.line[0] + self.line[1] * score, np.sqrt(variance)

    def chances(self, mean: Floats, sd: Floats) -> Floats:
        """Return the chance that each point is the nearest to each score."""
        return nearest_chances(self.points, mean, sd)

    def near(self, rating: Floats, mean: Floats, sd: Floats) -> Floats:
        """Return the chance that each rating is within a tenth of the scale of its score."""
        reach = np.ptp(self.points) / 10 * (1 + 1e-9)
        return np.asarray(ndtr((rating + reach - mean) / sd) - ndtr((rating - reach - mean) / sd))

    def confidence(self, state: Floats, agreeing: int = 0) -> Floats:
        """Return the chance that each answer is right, were more typical ratings to agree."""
        mean, sd = self.moments(state)
        rows = np.arange(len(state))
        if self.costs is not None:
            grade = (self.chances(mean, sd) * self.costs).argmax(axis=1)
            mean = self.points[grade]
        step = np.column_stack([(mean - self.line[0]) / self.line[1], np.ones(len(state))])
        mean, sd = self.moments(state + agreeing * self.precision * step)
        if self.costs is None:
            return self.near(mean, mean, sd)
        return np.asarray(self.chances(mean, sd)[rows, grade])

    def value(self, state: Floats, pending: ArrayLike = 0) -> Floats:
        """Return the errors that a typical rating should prevent, after `pending` on order."""
        mean, sd = self.moments(state)
        known, ends = 1 / self.variance + state[:, 1], np.sort(self.points)
        cuts = np.concatenate([[-np.inf], (ends[1:] + ends[:-1]) / 2, [np.inf]])
        above = np.searchsorted(cuts, mean)
        distances = (cuts[[above - 1, above]] - mean) / sd

        def errors(more: Floats) -> Floats:
            learnt = self.line[1] ** 2 * (1 / known - 1 / (known + more * self.precision))
            left = np.sqrt(sd**2 - learnt)
            if self.costs is None:
                return 1 - self.near(mean, mean, left)
            # The chance that the truth and the later mean are on opposite sides of a cut.
            return np.asarray(2 * owens_t(distances, left / np.sqrt(learnt + 1e-300)).sum(axis=0))

        before = errors(waiting := np.asarray(pending, float))
        return np.maximum(before - errors(waiting + 1), (before - errors(waiting + 4)) / 4)

    def draw(self, state: Floats, rng: np.random.Generator) -> Floats:
        """Return the states after one more typical rating each."""
        doubt = 1 / (1 / self.variance + state[:, 1])
        rating = rng.normal(state[:, 0] * doubt, np.sqrt(doubt + 1 / self.precision))
        return np.asarray(state + self.precision * np.column_stack([rating, np.ones(len(state))]))

    def alternatives(self) -> list[tuple[float, "RatingFit"]]:
        """Return this crowd alone."""
        return [(1.0, self)]


def fit_ratings(
    votes: Votes,
    ratings: Floats,
    head: Floats,
    known: Floats,
    points: Floats,
    costs: Floats | None,
    limit: int,
) -> tuple[RatingFit, tuple[Floats, Floats]]:
    """Return the fit, and each audited task's mean and standard deviation without its answer.

    `known` has a row of gold and one of audited answers, by task, with NaN for none.
    """
    centre, unit = ratings.mean(), ratings.std() or np.ptp(points) / 10
    ratings, head, (gold, audit) = (ratings - centre) / unit, head / unit, known
    ratings, heaped = respaced(votes, ratings) if costs is None else (ratings, 0.0)
    against = _opposed(ratings, np.fmin(gold, audit)[votes.task])
    tests = np.where(against, np.nan, (gold - centre) / unit)
    normal = fit_normal(votes, ratings, head, tests, limit)
    line, minority = np.array([0.0, 1]), votes.worker[normal.scale[votes.worker] < -0.2]
    if against and len(minority) >= _MINORITY * len(votes):
        line = np.array([normal.leniency[minority].mean(), normal.scale[minority].mean()])
    precision = max(normal.state[:, 1].sum() / len(votes), 1e-6)
    fit = RatingFit(
        state=normal.state,
        head_start=np.column_stack([head / normal.variance, 0 * head]),
        worth=normal.precision / precision,
        copied=np.arange(votes.n_workers),
        variance=normal.variance,
        precision=precision,
        line=np.array([centre, 0]) + unit * line,
        # Default answers pull a whole crowd off the truth, by an amount that only an audit shows.
        line_error=unit**2 * np.diag(normal.drift + heaped * _LINE),
        points=points,
        normal=normal,
        costs=costs,
    )
    return _audited(fit, audit, unit)


def nearest_chances(points: Floats, mean: Floats, sd: Floats) -> Floats:
    """Return the chance that each point is the nearest, for normal variables."""
    order = np.argsort(points)
    below = ndtr(((points[order][1:] + points[order][:-1]) / 2 - mean[:, None]) / sd[:, None])
    return np.asarray(np.diff(below, prepend=0, append=1)[:, np.argsort(order)])


def _opposed(ratings: Floats, truth: Floats) -> bool:
    """Say whether ratings surely fall as the known answers rise."""
    if not (tested := ~np.isnan(truth)).any():
        return False
    products = (ratings[tested] - ratings[tested].mean()) * (truth[tested] - truth[tested].mean())
    return bool(products.sum() < -2 * np.sqrt(products @ products))


def _audited(fit: RatingFit, audit: Floats, unit: float) -> tuple[RatingFit, tuple[Floats, Floats]]:
    """Regress the audit on the scores. Also return each audited task's moments without it."""
    state, truth = fit.state[~np.isnan(audit)], audit[~np.isnan(audit)]
    if not len(truth):
        return fit, (truth, truth)
    doubt = 1 / (1 / fit.variance + state[:, 1])
    rows = np.column_stack([np.ones(len(truth)), state[:, 0] * doubt])
    gaps, prior = truth - rows @ fit.line, unit**2 * _LINE
    graded = fit.costs is not None and np.isin(truth, fit.points).all()
    rounding = graded * np.diff(np.sort(fit.points)).min() ** 2 / 12

    def regress(noise: Floats) -> tuple[Floats, Floats, float]:
        error = np.linalg.inv(rows.T / noise @ rows + np.diag(1 / prior))
        change = error @ (pull := rows.T @ (gaps / noise))
        misfit = np.sum(gaps**2 / noise + np.log(noise)) - change @ pull
        return change, error, float(np.linalg.slogdet(error)[1] - misfit) / 2

    own = (fit.line + regress(unit**2 * (doubt + 0.1))[0])[1] ** 2 * doubt + rounding
    chances = softmax(np.array([regress(own + unit**2 * each)[2] for each in _SHARED]))
    shared = unit**2 * chances @ _SHARED
    change, error, _ = regress(own + shared)
    kept = 1 - np.einsum("ni,ij,nj->n", rows, error, rows) / (own + shared)
    held_out = truth - (gaps - rows @ change) / kept, np.sqrt((own + shared) / kept - rounding)
    return replace(fit, line=fit.line + change, line_error=error + np.diag([shared, 0])), held_out
