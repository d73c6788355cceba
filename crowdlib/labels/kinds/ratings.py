"""A question whose answer is a rating: a score for each task, and on a short scale a grade."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from crowdlib._types import Floats
from crowdlib.labels.coding.coded import Coded
from crowdlib.labels.coding.kind import nearest, numbers, scale
from crowdlib.labels.crowd_model.confusions import Fitter, first_belief
from crowdlib.labels.crowd_model.fitting import known_answers
from crowdlib.labels.intervals import Audited
from crowdlib.labels.kinds.classes import answer_classes, from_probabilities
from crowdlib.labels.kinds.model_accuracy import model_table
from crowdlib.labels.kinds.model_inputs import linear_head_start, number_predictions
from crowdlib.labels.kinds.normal import Normal
from crowdlib.labels.kinds.rating_fit import RatingFit, fit_ratings, nearest_chances
from crowdlib.labels.kinds.solution import Solution, miss_costs
from crowdlib.labels.tally import arrange, normalise
from crowdlib.labels.votes import Votes
from crowdlib.labels.workers import Z90, accuracy_table, distance_agreement, skill_flags
from crowdlib.tables.ids import positions

_COMPARED = 100_000  # The votes on which the two likelihoods of a short scale are compared.
_OVERFIT = 0.02  # What confusion matrices gain, in log-likelihood a vote, by fitting more freely.


def answer_ratings(coded: Coded, _: str, miss_cost: Any, max_iterations: int = 200) -> Solution:
    """Return scores, and grades by whichever likelihood predicts the votes better."""
    votes, values, known = coded.votes, scale(coded.classes), coded.is_known
    if coded.wide and miss_cost:
        raise ValueError("miss_cost needs classes, grades or ticks, and this is a long scale")
    points = values if coded.columns is None else numbers(coded.columns)
    costs = None if coded.wide else miss_costs(miss_cost, coded.classes)
    ratings, given = values[votes.label], np.array([_known(coded, each) for each in coded.given])
    models = number_predictions(coded, lambda labels: _read(coded, labels)[:, None])
    head = linear_head_start(coded, models, values[:, None])[:, 0]
    fit, held_out = fit_ratings(votes, ratings, head, given, points, costs, max_iterations)

    truth, unit = np.where(coded.is_gold, *given), ratings.std()
    mean, sd = np.where(known, [truth, 0 * truth + 1e-12], fit.moments(fit.state))
    reach = Z90 * sd + _clipped(mean, np.std(ratings - mean[votes.task]) + 1e-9, points)
    if costs is None:
        answers = _long(coded, fit, (mean, sd), given[1], held_out)
    elif _confusions_win(votes, fit.normal, (points - ratings.mean()) / (unit or 1)):
        graded = _graded(coded)
        answers = answer_classes(graded, "crowdlib", miss_cost, max_iterations=max_iterations)
        mean, square = np.array([points, points**2]) @ answers.probabilities.to_numpy().T
        reach = np.tile(Z90 * np.sqrt(np.abs(square - mean**2)), (2, 1))
    else:
        chances = normalise(fit.chances(mean, sd), known_answers(coded.gold, coded.audit))
        answers = from_probabilities(coded, chances, fit.chances(*held_out), costs)
    if answers.fit is None:
        answers = _with_fit(answers, coded, fit, models, (mean, sd))

    scores = np.clip([mean, mean - reach[0], mean + reach[1]], points.min(), points.max())
    scores = np.where(known, truth, scores)
    if not coded.wide:  # Ordinal alpha is interval alpha on the mid-ranks of paired ratings.
        paired = np.bincount(votes.task)[votes.task] > 1
        values = np.sign(values[:, None] - values) @ np.bincount(votes.label, paired, len(values))
    stretch = fit.normal.scale * np.sign(fit.line[1])
    return answers._replace(
        labels=pd.Index(scores[0]) if coded.wide else answers.labels,
        scores=pd.DataFrame(scores.T, columns=["score", "low", "high"]),
        agreement=distance_agreement(votes, values[:, None]),
        workers=answers.workers.assign(
            flag=skill_flags(stretch, fit.normal.scale_error),
            leniency=unit * fit.normal.leniency,
            scale=stretch,
            noise=unit * np.sqrt(fit.normal.noise),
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
    return np.asarray(values.groupby(level=0).mean().reindex(range(len(coded.tasks))), float)


def _clipped(mean: Floats, noise: float, points: Floats) -> Floats:
    """Return how far each end of the scale pushes the mean rating inward."""
    z = np.maximum([mean - points.min(), points.max() - mean], 0) / noise
    return np.asarray(noise * (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z)))


def _confusions_win(votes: Votes, normal: Normal, points: Floats) -> bool:
    """Say whether confusion matrices predict each vote from its task's others better.

    They do where each task has one true grade, which some workers know and others guess.
    """
    some = votes.take(np.arange(min(len(votes), _COMPARED)))
    some = replace(some, n_tasks=int(some.task[-1]) + 1)
    if not len(rows := np.flatnonzero(np.bincount(some.task)[some.task] > 1)):
        return True
    tally = arrange(some)
    crowd = Fitter(1e-3, 50, some.accepted())(tally, first_belief(tally))
    theirs = 1 / np.sum(crowd.belief[some.task[rows]] / crowd.chances[tally.answer[rows]], axis=1)
    ours = nearest_chances(points, normal.expected[rows], np.sqrt(normal.spread[rows]))
    ratio = (theirs + 0.01) / (ours[np.arange(len(rows)), some.label[rows]] + 0.01)
    return bool(np.log(ratio).mean() > _OVERFIT)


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
    moments: tuple[Floats, Floats],
    audit: Floats,
    held_out: tuple[Floats, Floats],
) -> Solution:
    """Describe a long scale by its even levels, and count a score as right if it is near."""
    votes, rows, size = coded.votes, coded.is_audit, len(fit.points)
    values = numbers(coded.classes)
    levels = replace(votes, label=nearest(values, fit.points)[votes.label], n_classes=size)
    hits = np.zeros((votes.n_tasks, size), bool)
    hits[rows, nearest(audit[rows], fit.points)] = True
    banded = replace(coded, votes=levels, classes=pd.Index(fit.points, name="label"), audit=hits)
    answers = from_probabilities(
        banded, fit.chances(*moments), fit.chances(*held_out), np.ones(size)
    )
    right = fit.near(values[votes.label], *(each[votes.task] for each in moments))
    guess, confidence = held_out[0].clip(fit.points[0], fit.points[-1]), fit.confidence(fit.state)
    happened = fit.near(guess, audit[rows], 1e-12 * held_out[1]) > 0.5
    return answers._replace(
        confidence=confidence,
        claimed=confidence,
        audited=Audited(fit.near(held_out[0], *held_out), happened, coded.audit_weight[rows]),
        tied=False,
        right=right,
        workers=accuracy_table(votes, right, coded.is_known)[0],
    )


def _with_fit(
    answers: Solution, coded: Coded, fit: RatingFit, models: dict[Any, Floats], settled: Any
) -> Solution:
    """Add the fit, each model's accuracy, and the ratings that the head start saves."""

    def right(said: Floats, moments: Any) -> Floats:
        if fit.costs is None:
            return fit.near(said[:, 0], *moments)
        return fit.chances(*moments)[np.arange(len(said)), nearest(said[:, 0], fit.points)]

    without = fit.variance + np.var(fit.variance * fit.head_start[:, 0])
    saved = float(len(fit.state) * (1 / fit.variance - 1 / without) / fit.precision)
    table = model_table(coded, models, right, fit.moments(fit.state), settled)
    return answers._replace(fit=fit, sweeps=fit.normal[-2:], models=table, labels_saved=saved)
