"""What a campaign takes its workers to be like: learners, or steady workers.

*Learners* are Bragg et al.'s workers, fitted to the gold answers by Baum-Welch. *Steady* workers
each keep one of a few accuracies, whatever they are taught. Either way, the last class guesses.

While lessons go to whoever seems to need one, both explain the gold answers equally well. So the
campaign also *retests*: it withholds a lesson, and asks about the same rule again. A learner who
lacks the rule can only guess, and a steady worker does better. Lessons are given up once steady
workers explain the gold far better than such learners, and no worse than any learners.
"""

from dataclasses import replace

import numpy as np

from crowdlib._types import Floats, Ints
from crowdlib.campaign.records import CORRECT
from crowdlib.campaign.settings import Settings
from crowdlib.teaching.baum_welch import expect, to_table
from crowdlib.teaching.chains import arrange, unlinked
from crowdlib.teaching.learning.estimation import likely_model
from crowdlib.teaching.model import TeachingModel, WorkerClass

_LEVELS = 0.94, 0.8, 0.6, 0.4, 0.2, 0.0  # Steady accuracies, from 0 for chance to 1 for perfect.
_LATEST = 50_000  # The events from which learners are fitted.
# However good the workers so far, the next may be a guesser. Among learners the least share is half
# of this, since a suspect gets no lessons, and then looks worse still.
_FEWEST_GUESSERS = 0.1
_PROOF = 3.0  # A difference in log-likelihood that decides between two models.


def fit_workers(settings: Settings, events: Ints, starts: Ints) -> tuple[TeachingModel, bool]:
    """Return the model that the gold answers favour, and whether more retests are needed."""
    chance = 1 / len(settings.classes)
    prices = TeachingModel(
        max(len(settings.rules), 1),
        p_need=settings.p_need or 1.0,
        cost=settings.cost,
        teach_cost=settings.teach_cost,
        prior=(chance,) * len(settings.classes),
    )
    levels = [WorkerClass.spammers(1 / len(_LEVELS), chance + x * (1 - chance)) for x in _LEVELS]
    steady = replace(prices, classes=levels)
    taught = [settings.teaches(rule) for rule in range(len(settings.rules))]
    if not any(taught):
        return steady, False
    first = max(int(np.searchsorted(starts, len(events) - _LATEST, side="right")) - 1, 0)
    events, starts = events[starts[first] :], starts[first:] - starts[first]
    chains = arrange(events, starts, unlinked(prices.rules))
    model = likely_model(prices, chains)
    guessers = WorkerClass.spammers(max(1 - model.rates.share[0], _FEWEST_GUESSERS / 2), chance)
    model = replace(model, p_learn=tuple(model.rates.learn[0] * taught), classes=[guessers])
    rival, blind = _steady_likelihood(events, starts, chance), replace(model, p_guess=chance)
    chains = chains.without_leaving()  # The rival explains only the gold answers.
    lead, lead_at_chance = (expect(chains, to_table(m.rates))[0] - rival for m in (model, blind))
    return (steady, False) if lead < 0 and lead_at_chance < -_PROOF else (model, lead < _PROOF)


def learns(model: TeachingModel) -> bool:
    """Say whether these are learners, and not steady workers."""
    return bool(model.rates.learn.any())


def refit_shares(steady: TeachingModel, beliefs: Floats) -> TeachingModel:
    """Return steady workers with the shares that these beliefs show, under Jeffreys's prior."""
    shares = _mixture(beliefs[:, :, -1] / steady.rates.share, prior=0.5)
    shares[-1] = max(shares[-1], _FEWEST_GUESSERS)
    shares[:-1] *= (1 - shares[-1]) / shares[:-1].sum()
    pairs = zip(steady.classes, shares, strict=True)
    return replace(steady, classes=[replace(group, share=share) for group, share in pairs])


def _steady_likelihood(events: Ints, starts: Ints, chance: float) -> float:
    """Return the log-likelihood of the gold answers under the best mixture of fixed accuracies."""
    wrong, right = (
        np.diff(np.append(0, np.cumsum(events[:, CORRECT] == result))[starts]) for result in (0, 1)
    )
    accuracy = chance + np.linspace(0, 0.98, 25) * (1 - chance)
    logs = np.outer(right, np.log(accuracy)) + np.outer(wrong, np.log1p(-accuracy))
    top = logs.max(axis=1, keepdims=True)
    mixed = np.log((likelihood := np.exp(logs - top)) @ _mixture(likelihood, prior=0))
    return float(max(mixed.sum() + top.sum(), logs.sum(axis=0).max()))  # EM nears one level slowly.


def _mixture(likelihood: Floats, prior: float) -> Floats:
    """Return each class's share by EM, from `likelihood[worker, class]` and imagined workers."""
    counts = np.ones(likelihood.shape[1])
    for _ in range(30):
        counts = counts * (1 / (likelihood @ counts) @ likelihood) + prior
    return np.asarray(counts / counts.sum())
