"""The two-class crowd model over pairs of task and option.

A worker ticks an option with log-odds that are the option's own, for whether it holds or not, plus
the worker's own. Those two of the worker's are shared by all options: their difference is skill,
and their sum is a habit of ticking few boxes or many.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from crowdlib._jit import kernel
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.crowd_model import fit_crowd
from crowdlib.labels.crowd_model.regression import regress
from crowdlib.labels.crowd_model.shared_errors import SEVERITIES, Sharing
from crowdlib.labels.crowd_model.walk import label_values
from crowdlib.labels.kinds.pooling import shrink
from crowdlib.labels.scoring import TIE
from crowdlib.labels.votes import Votes

_KNOWS, _LABELS = 0.6, 10.0  # The prior on a crowd, and what it is worth, as for classes.
_SPREAD = 0.5  # A typical variance between workers or options, of either log-odds.
_SAMPLE, _RECORD = 50_000, 50  # A sample's labels or boxes, and labels to add for each worker.
_WIDTHS = np.array([0.3, 0.3, 0.7, 0.7])  # Priors on an audit's two weights, and on offsets.
_FOLDS, _STEP, _TOLERANCE = 5, 0.6, 3e-4


@dataclass(frozen=True, eq=False, repr=False)
class TickFit:
    """A fitted crowd of box tickers. See `labels.fit.Fit`.

    A `state` holds each option's evidence in log-odds, and last the exposure to shared errors.

    Attributes
    ----------
    prior : Each option's log-odds before any label.
    offsets, weight : What an audit adds to those, and the weight that it gives the evidence.
    rates : A typical worker's chance of ticking each option: where it does not hold, and does.
    sharing, severities : The errors that workers share, and the chance of each of `SEVERITIES`.
    costs : The cost of missing each option, where a wrong tick costs 1.
    skill, skill_error : By worker, how much more they tick what holds, where 1 is typical.
    """

    state: Floats
    head_start: Floats
    worth: Floats
    copied: Ints
    prior: Floats
    offsets: Floats | float
    weight: float
    rates: Floats
    sharing: Sharing
    severities: Floats
    costs: Floats
    skill: Floats
    skill_error: Floats
    sweeps: tuple[int, bool]
    guessing = False

    def evidence(self, state: Floats) -> Floats:
        """Return what the labels add to each option's log-odds."""
        return self._damped(state[:, :-1], self.sharing.power(state[:, -1:]))

    def posterior(self, state: Floats) -> Floats:
        """Return the chance that each option holds."""
        return np.asarray(expit(self.prior + self.offsets + self.weight * self.evidence(state)))

    def confidence(self, state: Floats, agreeing: int = 0) -> Floats:
        """Return the chance that each whole answer is right, were more typical labels to agree."""
        chosen = chosen_boxes(self.posterior(state), self.costs)
        (false, hit) = self.rates
        steps = np.log(np.where(chosen, hit / false, (1 - hit) / (1 - false)))
        steps = np.column_stack([steps, np.full(len(state), self.sharing.typical)])
        return all_right(chosen, self.posterior(state + agreeing * steps))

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
        return np.hstack(
            [self._damped(self.evidence(state) + step / self.weight, 1 / power), exposure]
        )

    def alternatives(self) -> list[tuple[float, "TickFit"]]:
        """Return this crowd at each severity of shared errors, after its probability."""
        sharings = (Sharing.at(severity, self.sharing.typical) for severity in SEVERITIES)
        fits = (replace(self, sharing=each) for each in sharings)
        return list(zip(self.severities.tolist(), fits, strict=True))

    def _damped(self, evidence: Floats, power: Floats) -> Floats:
        """Shared errors make an answer less sure, but leave the evidence that it takes to turn."""
        turning = np.clip(evidence, np.minimum(-self.prior, 0), np.maximum(-self.prior, 0))
        return np.asarray(turning + power * (evidence - turning))


def fit_ticks(
    votes: Votes, boxes: Floats, gold: Floats, guessed: Floats, costs: Floats, limit: int
) -> TickFit:
    """Fit by EM. `boxes` is label by option. The first axis of rates is whether an option holds.

    By task and option, `gold` is 0, 1 or NaN, and `guessed` is the head start in share of ticks.
    The prevalence is fitted first, with all workers alike, since thin records would bias it.
    """
    sizes = np.bincount(votes.task, minlength=votes.n_tasks)
    data = np.append(0, sizes.cumsum()), votes.worker, votes.label, boxes, gold
    share = (np.bincount(votes.label, minlength=len(boxes)) @ boxes + 0.5) / (len(votes) + 1)
    usual, prevalence = np.array([[0], [_KNOWS]]) + (1 - _KNOWS) * share, share
    base, own = logit(usual), np.zeros((2, votes.n_workers))
    # The stages: workers alike, on a sample; their own traits, on a larger one; all the tasks.
    strides = [len(votes) // size + 1 for size in (_SAMPLE, _SAMPLE + _RECORD * len(own[0]))] + [1]
    evidence, belief, head = np.zeros((3, *gold.shape))
    warm, stage, began = bool(guessed.any()), 0, 1
    for iteration in range(1, limit + 1):
        stride = 1 if iteration == limit else strides[stage]
        typical, rates = expit(base), expit(base[:, None] + own[:, :, None]).clip(1e-4, 1 - 1e-4)
        if warm:
            known = prevalence + guessed / np.maximum(typical[1] - typical[0], 0.1)
            head = logit(known.clip(prevalence / 20, 1 - (1 - prevalence) / 20)) - logit(prevalence)
        steps = np.log([(1 - rates[1]) / (1 - rates[0]), rates[1] / rates[0]])
        counts = np.zeros((2, votes.n_workers, 4, len(share)))
        moved = _sweep(data, stride, steps, logit(prevalence), head, evidence, belief, counts)
        seen, ticked = counts.transpose(2, 0, 1, 3).reshape(2, 2, 2, -1, len(share))
        slope, information = ticked - seen * rates[:, None], seen * (rates * (1 - rates))[:, None]
        fits = [shrink(own[k], slope[k].sum(2), information[k].sum(2), _SPREAD) for k in (0, 1)]
        settled = iteration > began and (moved < _TOLERANCE * len(share) or stage == 2)
        if iteration == limit or (settled and stage == 2):
            break
        pull = slope[:, 0].sum(axis=1) + _LABELS * (usual - typical)
        firmness = information[:, 0].sum(axis=1) + _LABELS * typical * (1 - typical)
        for k in 0, 1:  # Options are shrunk toward one another too. Gold has no say in them.
            fit = shrink(base[k], np.outer([1, 0], pull[k]), np.outer([1, 0], firmness[k]), _SPREAD)
            base[k] += np.clip(fit.centre + fit.gap - base[k], -1, 1)
        if stage:
            own += np.clip([each.gap for each in fits] - own, -1, 1) * (_STEP if stage == 1 else 1)
        else:
            held = belief[::stride][sizes[::stride] > 0]
            prevalence = (held.sum(axis=0) + _LABELS * share) / (len(held) + _LABELS)
        if settled:
            stage, began = stage + 1, iteration + 1

    workload = np.bincount(votes.worker, minlength=votes.n_workers) / len(votes)
    skill = (rates[1] - rates[0]) @ prevalence / prevalence.sum()
    slopes = (rates * (1 - rates)) @ prevalence / prevalence.sum()
    error = np.sqrt(np.sum(slopes**2 * [each.doubt for each in fits], axis=0))
    exposure = np.bincount(votes.task, (skill**2)[votes.worker], votes.n_tasks)
    some = yes_or_no(votes.take(np.arange(min(_SAMPLE // len(share), len(votes)))), boxes)
    severities = fit_crowd(some).calibration.severities
    return TickFit(
        state=np.column_stack([evidence, exposure]),
        head_start=np.column_stack([head, 0 * exposure]),
        worth=_information(rates).sum(axis=1) / (_information(workload @ rates).sum() + 1e-12),
        copied=np.arange(votes.n_workers),
        prior=logit(prevalence),
        offsets=0.0,
        weight=1.0,
        rates=workload @ rates,
        sharing=Sharing.at(float(severities @ SEVERITIES), float(workload @ skill**2)),
        severities=severities,
        costs=costs,
        skill=skill / abs(workload @ skill),
        skill_error=error / abs(workload @ skill),
        sweeps=(iteration, stage == 2),
    )


def audit_ticks(fit: TickFit, rows: Bools, truth: Floats) -> tuple[TickFit, Floats]:
    """Correct the evidence's weight, then each option's prior. Also return held-out chances."""
    state, held_out = fit.state[rows], np.zeros(truth.shape)
    evidence, fold = fit.evidence(state), np.arange(len(truth)) % _FOLDS

    def corrected(kept: Any) -> TickFit:
        features = np.zeros((*truth[kept].shape, 2, 2))
        features[:, :, 1, 0], features[:, :, 1, 1] = fit.prior, evidence[kept]
        answers, mean = np.eye(2)[truth[kept].ravel().astype(int)], np.array([1.0, 1, 0, 0])
        by_prior, weight, no, yes = regress(features.reshape(-1, 2, 2), answers, mean, _WIDTHS)[0]
        prior, weight = by_prior * fit.prior + yes - no, max(weight, 0.05)
        offsets, firmness = np.zeros(len(prior)), _WIDTHS[-1] ** -2
        for _ in range(8):
            chances = expit(prior + offsets + weight * evidence[kept])
            slope = np.sum(truth[kept] - chances, axis=0) - firmness * offsets
            offsets += np.clip(slope / (np.sum(chances * (1 - chances), axis=0) + firmness), -1, 1)
        return replace(fit, offsets=prior + offsets - fit.prior, weight=weight)

    for number in np.unique(fold):
        held_out[fold == number] = corrected(fold != number).posterior(state[fold == number])
    return corrected(slice(None)) if len(truth) else fit, held_out


def yes_or_no(votes: Votes, boxes: Floats) -> Votes:
    """Return the votes as two classes, on a task for each pair of task and option."""
    size, ticked = boxes.shape[1], boxes[votes.label].ravel().astype(int)
    task = (votes.task[:, None] * size + np.arange(size)).ravel()
    return Votes(task, votes.worker.repeat(size), ticked, int(task.max()) + 1, votes.n_workers, 2)


def chosen_boxes(chances: Floats, costs: Floats) -> Bools:
    """Say which options it pays to tick."""
    return chances * (1 + costs) > 1 + TIE


def all_right(chosen: Bools, chances: Floats) -> Floats:
    """Return the chance that each row of ticks is right in every box."""
    return np.asarray(np.abs(~chosen - chances).prod(axis=1))


def _information(rates: Floats) -> Floats:
    """Return the information in one box: 8 times its Bhattacharyya distance."""
    return np.asarray(-8 * np.log(np.sqrt(rates.prod(axis=0)) + np.sqrt((1 - rates).prod(axis=0))))


@kernel
def _sweep(
    data: tuple[Ints, Ints, Ints, Floats, Floats],
    stride: int,
    steps: Floats,
    prior: Floats,
    head: Floats,
    evidence: Floats,
    belief: Floats,
    counts: Floats,
) -> float:
    """Add up the `evidence`, update `belief`, and return how far it moved per task.

    `counts` is by source (several labels, gold) and worker: the boxes seen that do not hold and
    that do, then the same for those ticked.
    """
    starts, worker, label, boxes, gold = data
    moved, size, holds = 0.0, len(prior), np.empty(len(prior))
    for task in range(0, len(starts) - 1, stride):
        source = 0 if np.isnan(gold[task, 0]) else 1
        for o in range(size):
            evidence[task, o] = head[task, o]
        for n in range(starts[task], starts[task + 1]):
            j, said = np.uint64(worker[n]), np.uint64(label[n])
            for o in range(size):
                tick = boxes[said, o]
                evidence[task, o] += (1 - tick) * steps[0, j, o] + tick * steps[1, j, o]
        for o in range(size):
            chance = 1 / (1 + np.exp(-prior[o] - evidence[task, o]))
            moved += abs(chance - belief[task, o])
            belief[task, o], holds[o] = chance, gold[task, o] if source else chance
        if starts[task + 1] - starts[task] + source < 2:
            continue
        for n in range(starts[task], starts[task + 1]):
            j, said = np.uint64(worker[n]), np.uint64(label[n])
            for o in range(size):
                counts[source, j, 0, o] += 1 - holds[o]
                counts[source, j, 1, o] += holds[o]
                counts[source, j, 2, o] += boxes[said, o] * (1 - holds[o])
                counts[source, j, 3, o] += boxes[said, o] * holds[o]
    return moved * stride / len(belief)
