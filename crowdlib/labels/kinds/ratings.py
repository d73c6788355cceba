"""A question whose answer is a rating: a score for each task, and on a short scale a grade."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, owens_t

from crowdlib._types import Bools, Floats
from crowdlib.labels.coding import Coded
from crowdlib.labels.crowd_model.confusions import Fitter, first_belief
from crowdlib.labels.crowd_model.fitting import known_answers
from crowdlib.labels.intervals import Audited
from crowdlib.labels.kinds.answers import Answers, miss_costs
from crowdlib.labels.kinds.choosing import nearest, numbers, scale
from crowdlib.labels.kinds.classes import answer_classes, from_probabilities
from crowdlib.labels.kinds.normal import Normal, fit_normal, respaced
from crowdlib.labels.kinds.pooling import head_start, model_table, predictions
from crowdlib.labels.tally import arrange, normalise, softmax
from crowdlib.labels.votes import Votes
from crowdlib.labels.workers import Z90, accuracy_table, distance_agreement, skill_flags
from crowdlib.tables.ids import positions

_LINE = np.array([0.3, 0.5]) ** 2  # Prior variances of an audit's shift and stretch of the scores.
_SHARED = np.append(0, 2.0 ** np.arange(-8, 2))  # Variances of the offset that workers share.
_CAMP = 0.1  # The least share of ratings that must run against the rest, to be a mirror image.
_COMPARED = 100_000  # The votes on which the two likelihoods of a short scale are compared.
_FLATTERY = 0.02  # What confusion matrices gain, in log-likelihood a vote, by fitting more freely.


@dataclass(frozen=True, eq=False, repr=False)
class RatingFit:
    """A fitted crowd of raters. See `labels.fit.Fit`, and `Normal` for `state` and `variance`.

    Attributes
    ----------
    precision : What a typical rating adds.
    line, line_error : The shift and stretch that give scores on the caller's scale, and their
        covariance, which includes the offset that a task's workers share.
    points : The grades, or the even levels of a long scale.
    costs : The cost of missing each grade. None on a long scale.
    """

    state: Floats
    head_start: Floats
    worth: Floats
    copied: Any
    variance: float
    precision: float
    line: Floats
    line_error: Floats
    points: Floats
    costs: Floats | None

    def moments(self, state: Floats) -> tuple[Floats, Floats]:
        """Return each score's mean and standard deviation."""
        doubt = 1 / (1 / self.variance + state[:, 1])
        score, ((first, both), (_, second)) = state[:, 0] * doubt, self.line_error
        variance = self.line[1] ** 2 * doubt + first + score * (2 * both + score * second)
        return self.line[0] + self.line[1] * score, np.sqrt(variance)

    def chances(self, mean: Floats, sd: Floats) -> Floats:
        """Return the chance that each point is the nearest to each score."""
        return _nearest_chances(self.points, mean, sd)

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
        return np.max([(before - errors(waiting + more)) / more for more in (1, 4)], axis=0)

    def draw(self, state: Floats, rng: np.random.Generator) -> Floats:
        """Return the states after one more typical rating each."""
        doubt = 1 / (1 / self.variance + state[:, 1])
        rating = rng.normal(state[:, 0] * doubt, np.sqrt(doubt + 1 / self.precision))
        return state + self.precision * np.column_stack([rating, np.ones(len(state))])

    def alternatives(self) -> list[tuple[float, "RatingFit"]]:
        """Return this crowd alone."""
        return [(1.0, self)]


def answer_ratings(coded: Coded, _: str, miss_cost: Any, max_iterations: int = 200) -> Answers:
    """Return scores, and grades by whichever likelihood predicts the votes better."""
    votes, values, known = coded.votes, scale(coded.classes), coded.is_known
    if coded.wide and miss_cost:
        raise ValueError("miss_cost needs classes, grades or ticks, and this is a long scale")
    points = values if coded.columns is None else numbers(coded.columns)
    costs = None if coded.wide else miss_costs(miss_cost, coded.classes)
    ratings, (gold, audit) = values[votes.label], (_known(coded, each) for each in coded.given)
    centre, unit = ratings.mean(), ratings.std() or np.ptp(points) / 10
    ratings, truth = (ratings - centre) / unit, np.where(np.isnan(gold), audit, gold)
    ratings = respaced(votes, ratings) if coded.wide else ratings

    sizes = np.bincount(votes.task, minlength=votes.n_tasks)
    means = np.bincount(votes.task, ratings, votes.n_tasks) / np.maximum(sizes, 1)
    models = predictions(coded, lambda labels: _read(coded, labels)[:, None])
    head = head_start(coded, models, means[:, None], sizes > 0)[:, 0]
    against = _opposed(means[known], truth[known])
    tests = (gold - centre) / unit * (np.nan if against else 1)
    normal = fit_normal(votes, ratings, head, tests, max_iterations)
    fit = _scaled(normal, votes, head, against, centre, unit, points, costs)
    fit, held_out = _audited(fit, audit, unit)
    mean, sd = fit.moments(fit.state)
    mean, sd = np.where(known, truth, mean), np.where(known, 1e-12 * unit, sd)
    score = np.where(known, truth, mean.clip(points.min(), points.max()))
    outward = _clipped(mean, np.std(values[votes.label] - mean[votes.task]) + 1e-9, points)

    if costs is None:
        answers = _long(coded, fit, score, (mean, sd), audit, held_out)
    elif _confusions_win(votes, normal, (points - centre) / unit):
        answers = answer_classes(
            _graded(coded), "crowdlib", miss_cost, max_iterations=max_iterations
        )
        chances = answers.probabilities.to_numpy()
        mean = score = np.where(known, truth, chances @ points)
        sd, outward = np.sqrt(np.abs(chances @ points**2 - mean**2)), 0 * outward
    else:
        chances = normalise(fit.chances(mean, sd), known_answers(coded.gold, coded.audit))
        answers = from_probabilities(coded, chances, fit.chances(*held_out), costs)
    if answers.fit is None:
        answers = answers._replace(fit=fit, sweeps=normal[-2:], **_models(coded, fit, models, head))
    low, high = (
        np.clip(mean + side * (Z90 * sd + outward[end]) * ~known, points.min(), points.max())
        for end, side in enumerate((-1, 1))
    )
    stretch = normal.scale * np.sign(fit.line[1])
    if not coded.wide:  # Ordinal alpha is interval alpha on the mid-ranks of paired ratings.
        used = np.bincount(votes.label, (sizes > 1)[votes.task], len(values))
        values = (np.sign(values[:, None] - values) @ used).astype(float)
    return answers._replace(
        scores=pd.DataFrame(
            {"score": score, "low": np.fmin(low, score), "high": np.fmax(high, score)}
        ),
        agreement=distance_agreement(votes, values[:, None]),
        workers=answers.workers.assign(
            flag=skill_flags(stretch, normal.scale_error),
            leniency=unit * normal.leniency,
            scale=stretch,
            noise=unit * np.sqrt(normal.noise),
        ),
    )


def _read(coded: Coded, labels: Any) -> Floats:
    """Return the places of these labels on the scale, or NaN."""
    if not np.isnan(numbers(coded.classes)).any():
        return numbers(labels)
    return np.append(scale(coded.classes), np.nan)[positions(labels, coded.classes)]


def _known(coded: Coded, table: pd.DataFrame) -> Floats:
    """Return the mean known answer of each task, or NaN."""
    values = pd.Series(_read(coded, table["label"]), table["task"].to_numpy(int))
    return values.groupby(level=0).mean().reindex(range(len(coded.tasks))).to_numpy()


def _opposed(means: Floats, truth: Floats) -> bool:
    """Say whether known answers surely fall as the crowd's ratings rise."""
    products = (means - means.sum() / max(len(means), 1)) * (
        truth - truth.sum() / max(len(means), 1)
    )
    return bool(products.sum() < -2 * np.sqrt(products @ products))


def _scaled(
    normal: Normal,
    votes: Votes,
    head: Floats,
    against: bool,
    centre: float,
    unit: float,
    points: Floats,
    costs: Floats | None,
) -> RatingFit:
    """Return the fit on the crowd's own scale, or on its opponents' if known answers agree."""
    line, camp = np.array([0.0, 1]), votes.worker[normal.scale[votes.worker] < -0.2]
    if against and len(camp) >= _CAMP * len(votes):
        line = np.array([normal.leniency[camp].mean(), normal.scale[camp].mean()])
    precision = max(normal.state[:, 1].sum() / len(votes), 1e-6)
    return RatingFit(
        state=normal.state,
        head_start=np.column_stack([head / normal.variance, 0 * head]),
        worth=normal.precision / precision,
        copied=np.arange(votes.n_workers),
        variance=normal.variance,
        precision=precision,
        line=np.array([centre, 0]) + unit * line,
        line_error=unit**2 * np.diag(normal.drift),
        points=points,
        costs=costs,
    )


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


def _clipped(mean: Floats, noise: float, points: Floats) -> Floats:
    """Return how far each end of the scale pushes the mean rating inward."""
    z = np.maximum([mean - points.min(), points.max() - mean], 0) / noise
    return np.asarray(noise * (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z)))


def _nearest_chances(points: Floats, mean: Floats, sd: Floats) -> Floats:
    order = np.argsort(points)
    below = ndtr(((points[order][1:] + points[order][:-1]) / 2 - mean[:, None]) / sd[:, None])
    return np.asarray(np.diff(below, prepend=0, append=1)[:, np.argsort(order)])


def _confusions_win(votes: Votes, normal: Normal, points: Floats) -> bool:
    """Say whether confusion matrices predict each vote from its task's others better.

    They do where each task has one true grade, which some workers know and others guess.
    """
    some = replace(votes.take(np.arange(min(len(votes), _COMPARED))), n_tasks=votes.n_tasks)
    some = replace(some, n_tasks=int(some.task[-1]) + 1)
    if not len(rows := np.flatnonzero(np.bincount(some.task)[some.task] > 1)):
        return True
    tally = arrange(some, None)
    crowd = Fitter(1e-3, 50, tally.gold)(tally, first_belief(tally))
    theirs = 1 / np.sum(crowd.belief[some.task[rows]] / crowd.chances[tally.answer[rows]], axis=1)
    ours = _nearest_chances(points, normal.expected[rows], np.sqrt(normal.spread[rows]))
    ratio = (theirs + 0.01) / (ours[np.arange(len(rows)), some.label[rows]] + 0.01)
    return bool(np.log(ratio).mean() > _FLATTERY)


def _graded(coded: Coded) -> Coded:
    """Round models' scores to grades."""

    def rounded(given: Any) -> Any:
        if isinstance(given, pd.DataFrame) or np.isnan(values := _read(coded, given)).all():
            return given
        grades = pd.Series(coded.classes[nearest(values, scale(coded.classes))], given.index)
        return grades.where(~np.isnan(values), given)

    return replace(coded, models={name: rounded(given) for name, given in coded.models.items()})


def _long(
    coded: Coded,
    fit: RatingFit,
    score: Floats,
    moments: tuple[Floats, Floats],
    audit: Floats,
    held_out: tuple[Floats, Floats],
) -> Answers:
    """Return the scores as answers, and describe the scale by its even levels."""
    votes, values, rows = coded.votes, numbers(coded.classes), coded.is_audit
    levels = replace(
        votes, label=nearest(values, fit.points)[votes.label], n_classes=len(fit.points)
    )
    hits: Bools = np.zeros((votes.n_tasks, len(fit.points)), bool)
    hits[rows, nearest(audit[rows], fit.points)] = True
    banded = replace(coded, votes=levels, classes=coded.columns, audit=hits)
    chances = fit.chances(*moments)
    answers = from_probabilities(banded, chances, fit.chances(*held_out), np.ones(len(fit.points)))
    right = fit.near(values[votes.label], *(each[votes.task] for each in moments))
    guess, confidence = held_out[0].clip(fit.points[0], fit.points[-1]), fit.confidence(fit.state)
    happened = fit.near(guess, audit[rows], 1e-12 * held_out[1]) > 0.5
    return answers._replace(
        labels=pd.Index(score),
        confidence=confidence,
        claimed=confidence,
        audited=Audited(fit.near(held_out[0], *held_out), happened, coded.audit_weight[rows]),
        tied=False,
        right=right,
        workers=accuracy_table(votes, right, coded.is_known)[0],
    )


def _models(
    coded: Coded, fit: RatingFit, models: dict[Any, Floats], head: Floats
) -> dict[str, Any]:
    """Judge each model by people's ratings alone, and count the ratings that they all save."""
    alone = replace(fit, variance=fit.variance + head.var()) if models else fit

    def right(said: Floats, rows: Any) -> Floats:
        mean, sd = alone.moments((fit.state - fit.head_start)[rows])
        if fit.costs is None:
            return fit.near(said[:, 0], mean, sd)
        return np.asarray(
            fit.chances(mean, sd)[np.arange(len(sd)), nearest(said[:, 0], fit.points)]
        )

    gain = 1 / fit.variance - 1 / (fit.variance + head.var())
    return {
        "models": model_table(coded, models, right),
        "labels_saved": len(head) * gain / fit.precision,
    }
