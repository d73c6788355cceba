"""A question whose answer is one class."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Floats
from crowdlib.labels import intervals
from crowdlib.labels.coding.coded import Coded
from crowdlib.labels.crowd_model import CrowdFit, fit_crowd
from crowdlib.labels.crowd_model.fitting import known_answers
from crowdlib.labels.kinds.model_accuracy import class_models
from crowdlib.labels.kinds.model_inputs import class_predictions, content_features
from crowdlib.labels.kinds.solution import Solution, miss_costs
from crowdlib.labels.methods import DOUBT, estimate
from crowdlib.labels.scoring import leaders
from crowdlib.labels.tally import add_rows, normalise
from crowdlib.labels.votes import Votes
from crowdlib.labels.workers import agreement, describe_workers
from crowdlib.tables.ids import Names, listing

_GUESSING = "The workers agree no more than chance, so the answers are little better than guesses."


def answer_classes(coded: Coded, method: str, miss_cost: Any, **options: Any) -> Solution:
    """Return the answers of this method."""
    votes, costs = coded.votes, miss_costs(miss_cost, coded.classes)
    if method != "crowdlib":
        found = estimate(votes, coded.gold, method, **options)
        claimed = found.probabilities * (1 - DOUBT) + DOUBT / len(costs)
        probabilities = normalise(found.probabilities, known_answers(coded.gold, coded.audit))
        answers = from_probabilities(coded, probabilities, claimed[coded.is_audit], costs, claimed)
        return answers._replace(sweeps=(found.iterations, found.converged))
    options |= {"predictions": class_predictions(coded), "content": content_features(coded)}
    fit = fit_crowd(votes, coded.gold, audit=coded.audit, miss_cost=costs, **options)
    models, notes = class_models(coded, fit)
    return from_probabilities(coded, fit.probabilities, fit.held_out, costs)._replace(
        models=models,
        labels_saved=fit.labels_saved(),
        notes=(_GUESSING,) * fit.guessing + _copy_notes(fit, coded.workers) + notes,
        sweeps=(fit.iterations, fit.converged),
        fit=fit,
    )


def from_probabilities(
    coded: Coded,
    probabilities: Floats,
    held_out: Floats,
    costs: Floats,
    claimed: Floats | None = None,
) -> Solution:
    """Return the least costly classes. The accuracy rests on `claimed`, if that is given."""
    claimed = probabilities if claimed is None else claimed
    votes, best, known = coded.votes, leaders(probabilities * costs), coded.is_known
    answer, guess = best.argmax(axis=1), leaders(held_out * costs).argmax(axis=1)
    chosen, rows = (np.arange(len(answer)), answer), coded.is_audit
    audit = intervals.Audited(held_out, coded.audit[rows], coded.audit_weight[rows])
    return Solution(
        labels=coded.classes[answer].infer_objects(),
        probabilities=pd.DataFrame(probabilities, columns=coded.classes, copy=False),
        confidence=probabilities[chosen],
        claimed=claimed[chosen],
        audited=audit.of(guess),
        tied=np.count_nonzero(best, axis=1) > 1,
        right=probabilities[votes.task, votes.label],
        workers=describe_workers(votes, probabilities, known),
        agreement=agreement(votes),
        classes=partial(intervals.class_table, claimed, answer, known, audit, guess),
        confusion=partial(_confusion, votes, probabilities),
    )


def _confusion(votes: Votes, probabilities: Floats) -> Floats:
    return normalise(add_rows(votes.task, votes.label, probabilities, votes.n_classes).T.copy())


def _copy_notes(fit: CrowdFit, workers: Names) -> tuple[str, ...]:
    return tuple(
        f"Workers {listing(workers[fit.copied == first])} give nearly identical answers, "
        "so they count as one worker."
        for first in np.flatnonzero(np.bincount(fit.copied) > 1)
    )
