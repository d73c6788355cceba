"""A question answered by ticking any number of boxes."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._jit import kernel
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.coding.coded import Coded
from crowdlib.labels.intervals import Audited, class_table
from crowdlib.labels.kinds.model_accuracy import model_table
from crowdlib.labels.kinds.model_inputs import linear_head_start, number_predictions
from crowdlib.labels.kinds.solution import Solution, miss_costs
from crowdlib.labels.kinds.tick_fit import (
    all_right,
    audit_ticks,
    chosen_boxes,
    fit_ticks,
    yes_or_no,
)
from crowdlib.labels.methods import DOUBT, estimate
from crowdlib.labels.scoring import TIE
from crowdlib.labels.tally import add_rows
from crowdlib.labels.votes import Votes
from crowdlib.labels.workers import accuracy_table, distance_agreement, skill_flags
from crowdlib.tables.ids import Names, as_texts, positions
from crowdlib.tables.ticks import join, split


def answer_ticks(coded: Coded, method: str, miss_cost: Any, max_iterations: int = 200) -> Solution:
    """Return each option's probability, and the options that it pays to tick."""
    assert coded.columns is not None
    votes, options, rows = coded.votes, coded.columns, coded.is_audit
    boxes, costs = _boxes(coded.classes, options), miss_costs(miss_cost, options)
    gold, audit = (_known(table, options, len(rows)) for table in coded.given)
    describe = partial(_describe, coded, boxes, costs, gold, audit[rows])
    if method != "crowdlib":
        pairs = (yes_or_no(votes, box) for box in boxes.T[:, :, None])
        found = (estimate(each, None, method) for each in pairs)
        chances = np.column_stack([each.probabilities[:, 1] for each in found])
        claimed = chances * (1 - DOUBT) + DOUBT / 2
        return describe(chances, claimed, claimed[rows], "none")

    models = number_predictions(coded, partial(_boxes, options=options))
    guessed = linear_head_start(coded, models, boxes)
    fit = fit_ticks(votes, boxes, gold, guessed, costs, max_iterations)
    fit, held_out = audit_ticks(fit, rows, audit[rows])
    chances, saved = fit.posterior(fit.state), 0.0
    if guessed.any():  # Compare how far the head start and one label move the probabilities.
        states = fit.head_start, fit.draw(0 * fit.state, np.random.default_rng(0))
        ours, one = (fit.posterior(state).var(axis=0).sum() for state in states)
        saved = len(chances) * ours / (one + 1e-12)
    answers = describe(chances, chances, held_out, skill_flags(fit.skill, fit.skill_error))
    unsettled = fit.posterior(fit.state) if models else None
    table = model_table(coded, models, lambda said, x: all_right(said > 0.5, x), unsettled, chances)
    return answers._replace(fit=fit, sweeps=fit.sweeps, models=table, labels_saved=saved)


def _describe(
    coded: Coded,
    boxes: Floats,
    costs: Floats,
    gold: Floats,
    audit: Floats,
    chances: Floats,
    claimed: Floats,
    held_out: Floats,
    flags: Any,
) -> Solution:
    """Settle the known tasks, and describe the `chances`. Accuracy rests on the `claimed` ones."""
    votes, known, weight = coded.votes, coded.is_known, coded.audit_weight[coded.is_audit]
    chances[coded.is_audit] = audit
    chances[coded.is_gold] = gold[coded.is_gold]
    chosen, guess = chosen_boxes(chances, costs), chosen_boxes(held_out, costs)
    confidence, right = all_right(chosen, chances), _right(votes.task, votes.label, boxes, chances)
    workers = accuracy_table(votes, right, known)[0]
    ticks = np.bincount(votes.worker, boxes.sum(axis=1)[votes.label], votes.n_workers)
    by_option = Audited(held_out, audit > 0, weight)
    return Solution(
        labels=_joined(chosen, coded.columns),
        probabilities=pd.DataFrame(chances, columns=coded.columns, copy=False),
        confidence=confidence,
        claimed=confidence if claimed is chances else all_right(chosen, claimed),
        audited=Audited(all_right(guess, held_out), (guess == audit).all(axis=1), weight),
        tied=(np.abs(chances - 1 / (1 + costs)) < TIE).any(axis=1),
        right=right,
        workers=workers.assign(flag=flags, ticks=ticks / workers["labels"]),
        agreement=distance_agreement(votes, boxes),
        classes=partial(_option_table, claimed, chosen, known, by_option, guess),
        confusion=partial(_confusion, votes, boxes, chances),
    )


def _boxes(labels: Any, options: Names) -> Floats:
    """Return 1 where each label ticks each option."""
    code, distinct = pd.factorize(as_texts(labels))
    ticked = pd.Series(map(split, distinct.tolist()), dtype=object).explode().dropna()
    boxes = np.zeros((len(distinct), len(options) + 1))  # The last column takes any others.
    boxes[ticked.index.to_numpy(int), positions(ticked.astype(str), options)] = 1
    return boxes[code, :-1]


def _known(table: pd.DataFrame, options: Names, n_tasks: int) -> Floats:
    """Return each task's known ticks, or NaN. A task's rows add up."""
    known, task = np.full((n_tasks, len(options)), np.nan), table["task"].to_numpy(int)
    np.fmax.at(known, task, _boxes(table["label"], options))
    return known


def _joined(chosen: Bools, options: Any) -> Names:
    packed = np.ascontiguousarray(np.packbits(chosen, axis=1))
    _, first, code = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
    names = as_texts(options).to_numpy()
    return pd.Index([join(names[row]) for row in chosen[first]])[code]


def _option_table(
    chances: Floats, chosen: Bools, known: Bools, audit: Audited, guess: Bools
) -> pd.DataFrame:
    rows = []
    for n in range(chances.shape[1]):
        yes = chances[:, n], audit.chance[:, n], audit.happened[:, n]
        both, held_out, truth = (np.column_stack([1 - each, each]) for each in yes)
        audited = Audited(held_out, truth > 0, audit.weight)
        rows.append(class_table(both, 1 * chosen[:, n], known, audited, 1 * guess[:, n])[1:])
    return pd.concat(rows)


def _confusion(votes: Votes, boxes: Floats, chances: Floats) -> Floats:
    holds = add_rows(votes.task, votes.label, chances, len(boxes))
    return np.asarray(holds.T @ boxes / (holds.sum(axis=0)[:, None] + 1e-300))


@kernel
def _right(task: Ints, label: Ints, boxes: Floats, chances: Floats) -> Floats:
    """Return `all_right` for each vote, without a table of votes by options."""
    right = np.ones(len(task))
    for n in range(len(task)):
        for option in range(boxes.shape[1]):
            right[n] *= abs(1 - boxes[label[n], option] - chances[task[n], option])
    return right
