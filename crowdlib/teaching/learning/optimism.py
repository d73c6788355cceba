"""The crowd that the default learner plans for, given what it has seen. Nothing here keeps state.

Baum-Welch fits ordinary workers and spammers, starting from a hopeful prior that fades as
evidence comes in. Rules may differ, and are shrunk towards their common rates. If the latest
workers are much better explained by a fit of their own, the crowd has changed.

Giving up on a good crowd costs far more than trying a bad one again. So a crowd that looks poor
gets a second opinion under a stronger prior, and less evidence is needed that it has changed.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from crowdlib._types import Floats, Ints
from crowdlib.teaching.baum_welch import (
    GUESS,
    LEAVING,
    SHARE,
    SLIP,
    Structure,
    climb,
    structure,
    to_table,
)
from crowdlib.teaching.chains import Chains, arrange, unlinked
from crowdlib.teaching.model import TeachingModel, WorkerClass
from crowdlib.teaching.planning.replanning import quick_program, reweighted, rough_value
from crowdlib.teaching.tutor import Program

# The prior, as (a rate, the number of imagined trials behind it). It is hopeful because a
# requester who expects too much finds that out, and one who expects too little stops looking.
PRIOR = {
    "know": (0.4, 4.0),
    "learn": (0.6, 4.0),
    "lose": (0.025, 40.0),
    "slip": (0.08, 10.0),
    "leave": (0.007, 150.0),
    "spam": (0.08, 6.0),
}
_GUESSES = 30.0  # The imagined trials behind a guess being as good as chance.
_RULE_TRIALS, _RULE_LOSSES = 8.0, 3.0  # What holds a rule's own rates near the common ones.
_POOR = 5  # A crowd is poor if a worker is worth less than the pay for so many questions.
_SECOND_OPINION = 4  # How many times stronger the prior then is.

# Gains in log-likelihood from fitting the latest workers alone, and what each shows.
_CHANGED, _CHANGED_IF_POOR, _PROMISING = 7.0, 4.0, 1.0

_APT, _SPAMMERS = 0.4, 0.15  # The shares of the crowd that a probe is taken to come from.
_SURE_OF_SLIPS = 3  # How many times stronger that prior is in `likely_model`.
_WASTE = 0.1  # The weight of a lesson lost on a spammer, while work does not pay.
_CERTAIN, _FEW_SPAMMERS = 1e6, 0.02
_PASSES, _TOLERANCE = 30, 0.02


class Outlook(NamedTuple):
    """What a learner makes of its crowd.

    Attributes
    ----------
    model, program
        The crowd to plan for, and the plan.
    hiring, poor
        Whether a new worker may be worth anything, and whether they are probably worth little.
    promising
        Whether the crowd is poor, and yet the latest workers hint that it is not.
    first
        The first worker of this crowd, which is 0 unless the crowd has just changed.
    """

    model: TeachingModel
    program: Program
    hiring: bool = True
    poor: bool = False
    promising: bool = False
    first: int = 0


def first_outlook(prices: TeachingModel) -> Outlook:
    """Return the outlook of the prior. The rates and classes of `prices` are not read."""
    model = _model(prices, _modes(_alike(prices.rules, len(prices.prior))))
    return Outlook(model, _program(model))


def next_outlook(last: Outlook, events: Ints, starts: Ints, rng: np.random.Generator) -> Outlook:
    """Return the outlook after these workers, who come oldest first and may still be at work.

    `events` has rows of (kind, rule, correct), and worker w owns `starts[w]:starts[w + 1]`.
    """
    alike = _alike(last.model.rules, len(last.model.prior))
    chains = arrange(events, starts, unlinked(last.model.rules))
    table = climb(chains, _start(alike, last.model), alike, _PASSES, _TOLERANCE).table
    gain, first, own = _most_different(chains, table, alike)
    if gain > (_CHANGED_IF_POOR if last.poor else _CHANGED):
        chains, table = chains._replace(workers=chains.workers[first:]), own
    else:
        first = 0

    def planned(table: Floats) -> tuple[TeachingModel, Program, float]:
        model = _refined(last.model, chains, table, alike)
        program = _program(model)
        return model, program, rough_value(model, program, rng)

    model, program, value = planned(table)
    if poor := value < _POOR * model.cost:
        alike = alike._replace(prior=_SECOND_OPINION * alike.prior)
        model, program, value = planned(climb(chains, table, alike, _PASSES, _TOLERANCE).table)
    return Outlook(model, program, value > 0, poor, poor and gain > _PROMISING, first)


def likely_model(prices: TeachingModel, events: Ints, starts: Ints) -> TeachingModel:
    """Return the one crowd that best explains all these workers. A campaign plans for it.

    If gold is mostly missed, either few know the rules or knowing them is no help. A campaign
    weighs votes by the answer, and the second would make them all worthless. So slips are held low.
    """
    alike = _alike(prices.rules, len(prices.prior))
    alike = alike._replace(prior=alike.prior.copy())
    alike.prior[0, SLIP] *= _SURE_OF_SLIPS
    chains = arrange(events, starts, unlinked(prices.rules))
    table = climb(chains, _modes(alike), alike, _PASSES, _TOLERANCE).table
    return _refined(prices, chains, table, alike)


def probing_model(model: TeachingModel) -> TeachingModel:
    """Return `model` with so many hoped-for workers, and spammers, that it pays to test."""
    chance = 1 / len(model.prior)
    apt = WorkerClass(
        "hoped for",
        _APT,
        p_know=PRIOR["know"][0],
        p_learn=PRIOR["learn"][0],
        p_lose=PRIOR["lose"][0] * min(1, 2 / model.rules),
        p_slip=PRIOR["slip"][0],
        p_guess=chance,
        p_leave=min(model.p_leave, PRIOR["leave"][0]),
    )
    return replace(model, classes=[apt, WorkerClass.spammers(_SPAMMERS, chance)])


def _program(model: TeachingModel) -> Program:
    """Return the quick plan, made to teach a doubtful worker, as only that shows up a spammer."""
    return reweighted(quick_program(model), waste=_WASTE)


@lru_cache
def _alike(rules: int, answers: int) -> Structure:
    """Return the prior for rules that are alike. Row 0 is for ordinary workers, 1 for spammers."""
    tie = structure(2, rules, (False,) * 3, (True,) * 5 + (False, True)).tie
    beliefs = np.empty((*tie.shape, 2))
    beliefs[0, :SLIP] = np.repeat([PRIOR["know"], PRIOR["learn"], PRIOR["lose"]], rules, axis=0)
    slower = min(1, 2 / rules)  # Else a worker with many rules could never keep up.
    beliefs[0, 2 * rules : SLIP] *= slower, 1 / slower
    beliefs[1, :SLIP] = 1 / _CERTAIN, _CERTAIN
    beliefs[:, SLIP], beliefs[:, LEAVING] = PRIOR["slip"], PRIOR["leave"]
    beliefs[:, GUESS] = (1 / answers, _GUESSES), (1 / answers, 1000.0)
    share, workers = PRIOR["spam"]
    beliefs[:, SHARE] = (1 - share, workers), (share, workers)
    trials = beliefs[..., 1] / np.bincount(tie.ravel())[tie]
    prior = _counts(beliefs[..., 0], trials)
    prior[:, SHARE, 0] = 0  # A class's noes are the other's yeses.
    return Structure(tie, prior)


def _by_rule(alike: Structure, table: Floats) -> Structure:
    """Return the prior under which each rule has rates of its own, near those of `table`."""
    rules = table.shape[1] // 3 - 1
    tie, prior, common = alike.tie.copy(), alike.prior.copy(), table[0, :SLIP]
    tie[0, :SLIP] = tie.max() + 1 + np.arange(3 * rules)
    trials = np.full(3 * rules, _RULE_TRIALS)
    trials[2 * rules :] = _RULE_LOSSES / common[-1]
    prior[0, :SLIP] = _counts(common, trials)
    return Structure(np.unique(tie, return_inverse=True)[1].reshape(tie.shape), prior)


def _refined(
    prices: TeachingModel, chains: Chains, table: Floats, alike: Structure
) -> TeachingModel:
    """Return the crowd of `table`, once each of several rules has been given rates of its own."""
    if prices.rules > 1:
        table = climb(chains, table, _by_rule(alike, table), _PASSES, _TOLERANCE).table
    return _model(prices, table)


def _counts(rate: Floats, trials: Floats) -> Floats:
    return np.stack([(1 - rate) * trials, rate * trials], axis=-1)


def _modes(alike: Structure) -> Floats:
    table: Floats = alike.prior[..., 1] / alike.prior.sum(axis=-1)
    table[:, SHARE] = 1 - PRIOR["spam"][0], PRIOR["spam"][0]
    return table


def _start(alike: Structure, last: TeachingModel) -> Floats:
    table = _modes(alike)
    table[0] = to_table(last.rates)[0]
    table[0, :SLIP] = table[0, :SLIP].reshape(3, -1).mean(axis=1).repeat(last.rules)
    table[1, LEAVING] = last.p_leave
    spammers = max(1 - last.rates.share[0], _FEW_SPAMMERS)
    table[:, SHARE] = 1 - spammers, spammers
    return table


def _most_different(chains: Chains, table: Floats, alike: Structure) -> tuple[float, int, Floats]:
    """Fit the last 1, 2, 4, ... tested workers. Return the best gain, its first worker and fit."""
    tested = np.flatnonzero(chains.workers[:, 1] > chains.workers[:, 0])
    best, size = (0.0, 0, table), 1
    while 1.5 * size <= len(tested):
        latest = chains._replace(workers=chains.workers[tested[-size] :])
        own = climb(latest, _modes(alike), alike, _PASSES // 3, 5 * _TOLERANCE)
        gain = own.log_likelihood - climb(latest, table, alike, 0, 0).log_likelihood
        if gain > best[0]:
            best = gain, int(tested[-size]), own.table
        size *= 2
    return best


def _model(prices: TeachingModel, table: Floats) -> TeachingModel:
    know, learn, lose = table[0, :SLIP].reshape(3, -1).tolist()
    spammers = WorkerClass.spammers(table[1, SHARE], table[1, GUESS])
    return replace(
        prices,
        p_know=know,
        p_learn=learn,
        p_lose=lose,
        p_slip=table[0, SLIP],
        p_guess=table[0, GUESS],
        p_leave=table[0, LEAVING],
        classes=[spammers] if spammers.share > _FEW_SPAMMERS else [],
    )
