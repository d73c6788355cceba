"""A question answered by ticking boxes: the two-class model, over pairs of task and option.

A worker ticks an option with log-odds that are the option's own, for whether it holds or not, plus
the worker's own. Those two of the worker's are shared by all options: their difference is skill,
and their sum is a habit of ticking few boxes or many.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from crowdlib._jit import kernel
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels import intervals
from crowdlib.labels.coding import Coded
from crowdlib.labels.crowd_model import fit_crowd
from crowdlib.labels.crowd_model.regression import regress
from crowdlib.labels.crowd_model.shared_errors import Sharing
from crowdlib.labels.crowd_model.walk import label_values
from crowdlib.labels.kinds.answers import Answers, miss_costs
from crowdlib.labels.kinds.classes import DOUBT, estimate
from crowdlib.labels.kinds.pooling import head_start, model_table, predictions, shrink
from crowdlib.labels.scoring import TIE
from crowdlib.labels.tally import add_rows
from crowdlib.labels.votes import Votes
from crowdlib.labels.workers import accuracy_table, distance_agreement, skill_flags
from crowdlib.tables.ids import Names, as_texts, positions
from crowdlib.tables.ticks import join, split

_KNOWS, _LABELS = 0.6, 10.0  # The prior on a crowd, and what it is worth, as for classes.
_SPREAD = 0.5  # A typical variance between workers, of either log-odds.
_SAMPLE = 50_000  # The boxes from which shared errors are measured.
_WIDTHS = 0.3, 0.7  # Standard deviations of what an audit corrects: a weight, an offset.
_FOLDS, _TOLERANCE = 5, 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class TickFit:
    """A fitted crowd of box tickers. See `labels.fit.Fit`.

    A `state` holds each option's evidence in log-odds, and last the exposure to shared errors.

    Attributes
    ----------
    prior : Each option's log-odds before any label.
    weight : Of the evidence, which an audit corrects, as it does the prior.
    rates : A typical worker's chance of ticking each option: where it does not hold, and does.
    costs : The cost of missing each option, where a wrong tick costs 1.
    """

    state: Floats
    head_start: Floats
    worth: Floats
    copied: Ints
    prior: Floats
    weight: float
    rates: Floats
    sharing: Sharing
    costs: Floats

    def evidence(self, state: Floats) -> Floats:
        """Return what the labels add to each option's log-odds."""
        return state[:, :-1] * self.sharing.power(state[:, -1:])

    def posterior(self, state: Floats) -> Floats:
        """Return the chance that each option holds."""
        return np.asarray(expit(self.prior + self.weight * self.evidence(state)))

    def confidence(self, state: Floats, agreeing: int = 0) -> Floats:
        """Return the chance that each whole answer is right, were more typical labels to agree."""
        chosen = _chosen(self.posterior(state), self.costs)
        steps = np.where(chosen, *np.diff(np.log([self.rates, 1 - self.rates]), axis=1)[:, 0])
        steps = np.column_stack([steps, np.full(len(state), self.sharing.typical)])
        return _all_right(chosen, self.posterior(state + agreeing * steps))

    def value(self, state: Floats, pending: ArrayLike = 0) -> Floats:
        """Return the wrong boxes that a typical label should prevent, after `pending` on order."""
        chances, sharing = self.posterior(state), self.sharing
        total, power = 1 + chances * (self.costs - 1), 1 / (1 + sharing.damping * state[:, -1:])
        first = _information(self.rates) * (self.weight * power) ** 2
        waiting = np.asarray(pending, float)[..., None]
        fading = sharing.damping * sharing.typical * power
        values = total * label_values((1 - chances) / total, first, fading, waiting)
        return np.asarray(np.minimum(values.sum(axis=1), 1))

    def draw(self, state: Floats, rng: np.random.Generator) -> Floats:
        """Return the states after one more typical label each, as `CrowdFit.draw` does."""
        chances, exposure = self.posterior(state), state[:, -1:] + self.sharing.typical
        power = self.sharing.power(exposure)
        kept = np.sqrt(self.sharing.power(state[:, -1:]) * power) * min(self.weight, 1)
        blind = self.rates[0] + expit(self.prior) * (self.rates[1] - self.rates[0])
        false, hit = (blind + kept * (rate - blind) for rate in self.rates)
        ticked = rng.random(chances.shape) < false + chances * (hit - false)
        step = np.log(np.where(ticked, hit / false, (1 - hit) / (1 - false)))
        return np.hstack([(self.evidence(state) + step / self.weight) / power, exposure])

    def alternatives(self) -> list[tuple[float, "TickFit"]]:
        """Return this crowd alone."""
        return [(1.0, self)]


def answer_ticks(coded: Coded, method: str, miss_cost: Any, max_iterations: int = 200) -> Answers:
    """Return each option's probability, and the options that it pays to tick."""
    votes, options = coded.votes, coded.classes if coded.columns is None else coded.columns
    boxes, costs = _boxes(coded.classes, options), miss_costs(miss_cost, options)
    known, rows = coded.is_known, coded.is_audit
    gold, audit = (
        add_rows(np.arange(len(x)), x["task"].to_numpy(int), _boxes(x["label"], options), len(rows))
        > 0
        for x in coded.given
    )
    truth, extra = np.where(coded.is_gold[:, None], gold, audit)[known], dict[str, Any]()
    if method == "crowdlib":
        models = predictions(coded, partial(_boxes, options=options))
        fit, traits, sweeps = _fit(coded, boxes, gold, models, max_iterations)
        fit, held_out = _audited(replace(fit, costs=costs), rows, audit[rows])
        chances = fit.posterior(fit.state)
        claimed, extra = chances, {"fit": fit, "sweeps": sweeps, **_models(coded, fit, models)}
    else:
        found = [
            estimate(_yes_or_no(votes, box), np.zeros((len(rows), 2), bool), method)
            for box in boxes.T[:, :, None]
        ]
        chances, traits = (
            np.column_stack([each.probabilities[:, 1] for each in found]),
            {"flag": "none"},
        )
        claimed = chances * (1 - DOUBT) + DOUBT / 2
        held_out = claimed[rows]
    chances[known] = truth
    chosen, guess = _chosen(chances, costs), _chosen(held_out, costs)
    sure = chances.clip(1e-12, 1 - 1e-12)
    right = np.exp(
        _sum_ticked(votes.task, votes.label, boxes, logit(sure), np.log1p(-sure).sum(axis=1))
    )
    workers = accuracy_table(votes, right, known)[0]
    ticks = np.bincount(votes.worker, boxes.sum(axis=1)[votes.label], votes.n_workers)
    by_option = intervals.Audited(held_out, audit[rows], coded.audit_weight[rows])
    return Answers(
        labels=_joined(chosen, options),
        probabilities=pd.DataFrame(chances, columns=options, copy=False),
        confidence=(confidence := _all_right(chosen, chances)),
        claimed=confidence if claimed is chances else _all_right(chosen, claimed),
        audited=by_option._replace(
            chance=_all_right(guess, held_out), happened=(guess == audit[rows]).all(axis=1)
        ),
        tied=(np.abs(chances * (1 + costs) - 1) < TIE).any(axis=1),
        right=right,
        workers=workers.assign(**traits, ticks=ticks / workers["labels"]),
        agreement=distance_agreement(votes, boxes),
        classes=partial(_option_table, claimed, chosen, known, by_option, guess),
        confusion=partial(_confusion, votes, boxes, chances),
        **extra,
    )


def _fit(
    coded: Coded, boxes: Floats, gold: Bools, models: dict[Any, Floats], limit: int
) -> tuple[TickFit, dict[str, Any], tuple[int, bool]]:
    """Fit by EM. Arrays of rates begin with the axis of whether the option holds."""
    votes, n_options = coded.votes, boxes.shape[1]
    sizes = np.bincount(votes.task, minlength=votes.n_tasks)
    starts, labelled = np.append(0, sizes.cumsum()), sizes > 0
    means = add_rows(votes.label, votes.task, boxes, votes.n_tasks) / np.maximum(sizes, 1)[:, None]
    share = (means.sum(axis=0) + 0.5) / (labelled.sum() + 1)
    guessed = head_start(coded, models, means, labelled)
    usual = np.array([[0], [_KNOWS]]) + (1 - _KNOWS) * share
    base, own, prior = logit(usual), np.zeros((2, votes.n_workers)), logit(share)
    belief, head = means, np.zeros(means.shape)
    source = np.where(coded.is_gold, 1, np.where(sizes > 1, 0, 2))
    for iteration in range(1, limit + 1):
        rates = expit(base[:, None] + own[:, :, None]).clip(1e-4, 1 - 1e-4)
        steps = np.diff(np.log([1 - rates, rates]), axis=1)[:, 0].transpose(1, 0, 2).copy()
        evidence, counts = head.copy(), np.zeros((3, votes.n_workers, 4, n_options))
        moved = _sweep(
            starts,
            votes.worker,
            votes.label,
            boxes,
            steps,
            prior,
            source,
            gold,
            evidence,
            belief,
            counts,
        )
        seen, ticked = counts[:2].transpose(2, 0, 1, 3).reshape(2, 2, 2, -1, n_options)
        seen[0], ticked[0] = seen[0] - seen[1], ticked[0] - ticked[1]
        slope, information = ticked - seen * rates[:, None], seen * (rates * (1 - rates))[:, None]
        fits = [
            shrink(own[k], slope[k].sum(axis=2), information[k].sum(axis=2), _SPREAD)
            for k in (0, 1)
        ]
        if (converged := moved < _TOLERANCE * len(belief)) or iteration == limit:
            break
        typical = expit(base)
        pull = slope[:, 0].sum(axis=1) + _LABELS * (usual - typical)
        base = base + (
            pull / (information[:, 0].sum(axis=1) + _LABELS * typical * (1 - typical))
        ).clip(-1, 1)
        own += np.clip([each.gap for each in fits] - own, -1, 1) / 2
        prior = logit((labelled @ belief + _LABELS * share) / (labelled.sum() + _LABELS))
        if guessed.any():
            head = _as_evidence(guessed, belief[labelled], labelled)

    given, prevalence = np.bincount(votes.worker, minlength=votes.n_workers), expit(prior)
    skill = (rates[1] - rates[0]) @ prevalence / prevalence.sum()
    typical_rates, typical_skill = given @ rates / len(votes), given @ skill / len(votes)
    exposure = np.bincount(votes.task, (skill**2)[votes.worker], votes.n_tasks)
    some = votes.take(
        np.flatnonzero(votes.task < votes.task[min(_SAMPLE // n_options, len(votes) - 1)] + 1)
    )
    damping = fit_crowd(_yes_or_no(some, boxes)).calibration.sharing.damping
    fit = TickFit(
        state=np.column_stack([evidence, exposure]),
        head_start=np.column_stack([head, 0 * exposure]),
        worth=_information(rates).sum(axis=1) / (_information(typical_rates).sum() + 1e-12),
        copied=np.arange(votes.n_workers),
        prior=prior,
        weight=1.0,
        rates=typical_rates,
        sharing=Sharing(damping, 0, float(given @ skill**2 / len(votes))),
        costs=np.ones(n_options),
    )
    error = np.sqrt(
        sum(
            (rate * (1 - rate)) ** 2 @ prevalence * each.doubt
            for rate, each in zip(rates, fits, strict=True)
        )
        / prevalence.sum()
    )
    return (
        fit,
        {"flag": skill_flags(skill / abs(typical_skill), error / abs(typical_skill))},
        (iteration, converged),
    )


def _as_evidence(guessed: Floats, belief: Floats, labelled: Bools) -> Floats:
    """Return the log-odds that a prediction adds, if it is normal given the truth."""
    seen = guessed[labelled]
    no, yes = (np.sum(w * seen, axis=0) / (w.sum(axis=0) + 1) for w in (1 - belief, belief))
    variance = np.mean((1 - belief) * (seen - no) ** 2 + belief * (seen - yes) ** 2, axis=0)
    return np.asarray(
        (np.maximum(yes - no, 0) / (variance + 1e-9) * (guessed - (yes + no) / 2)).clip(-5, 5)
    )


def _audited(fit: TickFit, rows: Bools, truth: Bools) -> tuple[TickFit, Floats]:
    """Correct the evidence's weight, then each option's prior. Also return held-out chances."""
    state, held_out = fit.state[rows], np.zeros(truth.shape)
    evidence, fold = fit.evidence(state), np.arange(len(truth)) % _FOLDS

    def corrected(kept: Any) -> TickFit:
        features = np.zeros((truth[kept].size, 2, 2))
        features[:, 1] = np.stack(np.broadcast_arrays(fit.prior, evidence[kept]), -1).reshape(-1, 2)
        answers = np.eye(2)[truth[kept].ravel().astype(int)]
        weights = regress(
            features, answers, np.array([1.0, 1, 0, 0]), np.repeat(_WIDTHS, 2)
        ).weights
        weight, offsets = max(weights[1], 0.05), np.zeros(len(fit.prior))
        prior = weights[0] * fit.prior + weights[3] - weights[2]
        for _ in range(8):
            chances = expit(prior + offsets + weight * evidence[kept])
            slope = np.sum(truth[kept] - chances, axis=0) - offsets / _WIDTHS[1] ** 2
            offsets += (slope / (np.sum(chances * (1 - chances), axis=0) + _WIDTHS[1] ** -2)).clip(
                -1, 1
            )
        return replace(fit, prior=prior + offsets, weight=weight)

    for number in np.unique(fold):
        held_out[fold == number] = corrected(fold != number).posterior(state[fold == number])
    return corrected(slice(None)) if len(truth) else fit, held_out


def _models(coded: Coded, fit: TickFit, models: dict[Any, Floats]) -> dict[str, Any]:
    """Judge each model by people's ticks alone, and count the labels that they all save."""

    def right(said: Floats, rows: Any) -> Floats:
        return _all_right(said > 0.5, fit.posterior((fit.state - fit.head_start)[rows]))

    if not fit.head_start.any():
        return {"models": model_table(coded, models, right)}
    before, after = (fit.posterior(x) for x in (0 * fit.head_start[:1], fit.head_start))
    one = fit.posterior(fit.draw(0 * fit.head_start, np.random.default_rng(0)))
    saved = len(after) * np.sum((after - before) ** 2) / (np.sum((one - before) ** 2) + 1e-12)
    return {"models": model_table(coded, models, right), "labels_saved": float(saved)}


def _boxes(labels: Iterable[Any], options: Names) -> Floats:
    """Return 1 where each label ticks each option."""
    ticked = (
        pd.Series([split(label) for label in as_texts(labels)], dtype=object).explode().dropna()
    )
    boxes = np.zeros((len(as_texts(labels)), len(options) + 1))  # The last takes any others.
    boxes[ticked.index.to_numpy(int), positions(ticked, options)] = 1
    return boxes[:, :-1].copy()


def _yes_or_no(votes: Votes, boxes: Floats) -> Votes:
    """Return the votes as two classes, on a task for each pair of task and option."""
    size, ticked = boxes.shape[1], boxes[votes.label].ravel().astype(int)
    task = (votes.task[:, None] * size + np.arange(size)).ravel()
    n_tasks = votes.n_tasks if size == 1 else int(task.max()) + 1
    return Votes(task, votes.worker.repeat(size), ticked, n_tasks, votes.n_workers, 2)


def _chosen(chances: Floats, costs: Floats) -> Bools:
    return chances * (1 + costs) > 1 + TIE


def _all_right(chosen: Bools, chances: Floats) -> Floats:
    return np.asarray(np.abs(~chosen - chances).prod(axis=1))


def _information(rates: Floats) -> Floats:
    """Return the information in one box: 8 times its Bhattacharyya distance."""
    return np.asarray(-8 * np.log(np.sqrt(rates.prod(axis=0)) + np.sqrt((1 - rates).prod(axis=0))))


def _joined(chosen: Bools, options: Names) -> Names:
    packed = np.packbits(chosen, axis=1).copy()
    _, first, code = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
    names = as_texts(options).to_numpy()
    return pd.Index([join(names[row]) for row in chosen[first]])[code]


def _option_table(
    chances: Floats, chosen: Bools, known: Bools, audit: intervals.Audited, guess: Bools
) -> pd.DataFrame:
    def both(column: Any) -> Any:
        return np.column_stack([1 - column, column]).astype(column.dtype)

    tables = [
        intervals.class_table(
            both(chances[:, n]),
            chosen[:, n].astype(int),
            known,
            audit._replace(chance=both(audit.chance[:, n]), happened=both(audit.happened[:, n])),
            guess[:, n].astype(int),
        )[1:]
        for n in range(chances.shape[1])
    ]
    return pd.concat(tables)


def _confusion(votes: Votes, boxes: Floats, chances: Floats) -> Floats:
    holds = add_rows(votes.task, votes.label, chances, len(boxes))
    return np.asarray(holds.T @ boxes / (holds.sum(axis=0)[:, None] + 1e-300))


@kernel
def _sum_ticked(task: Ints, label: Ints, boxes: Floats, values: Floats, start: Floats) -> Floats:
    sums = start[task]
    for n in range(len(task)):
        for option in range(boxes.shape[1]):
            sums[n] += boxes[label[n], option] * values[task[n], option]
    return sums


@kernel
def _sweep(
    starts: Ints,
    worker: Ints,
    label: Ints,
    boxes: Floats,
    steps: Floats,
    prior: Floats,
    source: Ints,
    gold: Bools,
    evidence: Floats,
    belief: Floats,
    counts: Floats,
) -> float:
    """Add up the `evidence`, update `belief`, and return how far it moved.

    `counts` is by source, worker and option: boxes seen, seen that hold, ticked, ticked that hold.
    """
    moved, size = 0.0, len(prior)
    holds = np.empty(size)
    for task in range(len(starts) - 1):
        for n in range(starts[task], starts[task + 1]):
            j, said = np.uint64(worker[n]), np.uint64(label[n])
            for o in range(size):
                tick = boxes[said, o]
                evidence[task, o] += (1 - tick) * steps[j, 0, o] + tick * steps[j, 1, o]
        for o in range(size):
            chance = 1 / (1 + np.exp(-prior[o] - evidence[task, o]))
            moved += abs(chance - belief[task, o])
            belief[task, o] = chance
            holds[o] = gold[task, o] if source[task] == 1 else chance
        for n in range(starts[task], starts[task + 1]):
            j, said, row = np.uint64(worker[n]), np.uint64(label[n]), np.uint64(source[task])
            for o in range(size):
                counts[row, j, 0, o] += 1
                counts[row, j, 1, o] += holds[o]
                counts[row, j, 2, o] += boxes[said, o]
                counts[row, j, 3, o] += boxes[said, o] * holds[o]
    return moved
