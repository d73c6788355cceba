"""The crowd that a learner plans for, given what it has seen. Nothing here keeps any state.

Baum-Welch fits ordinary workers and spammers, starting from a hopeful prior that fades as
evidence comes in. Rules may differ, and are shrunk towards their common rates. If the latest
workers are much better explained by a fit of their own, the crowd has changed and the rest are
dropped. A plan that tests nobody would never learn that it is wrong, so now and then a worker is
a probe: they are planned for as if they might well be of a better kind, or a worse.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from crowdlib._types import Floats, Ints
from crowdlib.teaching.actions import TEST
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

MEMORY = 300  # Only this many of the latest workers are fitted.

# The prior, as (a rate, the number of imagined trials behind it).
PRIOR = {
    "know": (0.4, 4.0),
    "learn": (0.6, 6.0),
    "lose": (0.025, 60.0),
    "slip": (0.07, 20.0),
    "leave": (0.007, 150.0),
    "spam": (0.08, 6.0),
}
_STALE, _GUESSES, _RULE_TRIALS, _RULE_LOSSES, _CHANGE = 40, 25.0, 8.0, 3.0, 8.0
_GAP, _PER, _DREAM, _SPAM = 10, 15, 0.4, 0.15
_CERTAIN = 1e6
_FEW_SPAMMERS = 0.02
_PASSES, _TOLERANCE = 30, 0.02


def hopeful_model(
    events: Ints,
    starts: Ints,
    prices: TeachingModel,
    last: TeachingModel | None,
    rng: np.random.Generator,
) -> TeachingModel:
    """Return the model to plan for. It may have classes, and more or fewer than `last`.

    This is `likely_model`, or `probing_model` once the latest workers have had no tests.

    Parameters
    ----------
    events, starts
        Rows of (kind, rule, correct) in the codes of `actions`. Worker w owns the rows
        `starts[w]:starts[w + 1]`. Workers come oldest first, and may still be at work.
    prices
        Gives the rules, p_need, costs, utility, discount, prior and tell. Its rates are not read.
    last
        What the previous call returned, which saves time, or None.

    Examples
    --------
    >>> nothing, rng = np.empty((0, 3), int), np.random.default_rng(0)
    >>> hopeful_model(nothing, np.array([0]), TeachingModel(), None, rng).class_names
    ('ordinary', 'spammers')
    """
    model = likely_model(events, starts, prices, last)
    tests = np.flatnonzero(events[:, 0] == TEST)
    untested = np.count_nonzero(starts[:-1] > (tests[-1] if len(tests) else -1))
    return probing_model(model, rng) if probe_due(int(untested), len(tests)) else model


def likely_model(
    events: Ints, starts: Ints, prices: TeachingModel, last: TeachingModel | None
) -> TeachingModel:
    """Return the most probable crowd under the hopeful prior. Arguments are as above."""
    rules, alike = prices.rules, _alike(prices.rules, len(prices.prior))
    chains = arrange(events, starts[-MEMORY - 1 :], unlinked(rules))
    untested = np.flatnonzero(chains.workers[:, 1] == chains.workers[:, 0])
    if len(untested) > _STALE:
        chains = chains._replace(workers=chains.workers[untested[-_STALE] :])
    chains, table = _since_change(chains, _start(alike, last), alike)
    if rules > 1:
        table = climb(chains, table, _by_rule(alike, table), _PASSES, _TOLERANCE).table
    spammers = WorkerClass.spammers(table[1, SHARE], table[1, GUESS])
    classes = [spammers] if spammers.share > _FEW_SPAMMERS else []
    return replace(prices, classes=classes, **_fields(table[0]))


def probe_due(untested: int, tests: int) -> bool:
    """Return whether to probe after this many untested workers in a row, given `tests` so far."""
    return untested >= min(1 + tests // _PER, _GAP)


def probing_model(model: TeachingModel, rng: np.random.Generator) -> TeachingModel:
    """Return `model` with so many quick learners and spammers that it pays to test."""
    apt = WorkerClass(
        "quick learners",
        _DREAM,
        p_know=rng.uniform(0.2, 0.6),
        p_learn=0.7,
        p_lose=rng.uniform(0.005, 0.03) * min(1, 2 / model.rules),
        p_slip=0.05,
        p_guess=1 / len(model.prior),
        p_leave=min(model.p_leave, PRIOR["leave"][0]),
    )
    return replace(model, classes=[apt, WorkerClass.spammers(_SPAM, 1 / len(model.prior))])


@lru_cache
def _alike(rules: int, answers: int) -> Structure:
    """Return the prior for rules that are alike. Row 0 is for ordinary workers, 1 for spammers."""
    tie = structure(2, rules, (False,) * 3, (True,) * 5 + (False, True)).tie
    beliefs = np.empty((*tie.shape, 2))
    beliefs[0, :SLIP] = np.repeat([PRIOR["know"], PRIOR["learn"], PRIOR["lose"]], rules, axis=0)
    beliefs[0, 2 * rules : SLIP] *= min(1, 2 / rules), 1 / min(1, 2 / rules)
    beliefs[1, :SLIP] = 1 / _CERTAIN, _CERTAIN
    beliefs[:, SLIP], beliefs[:, LEAVING] = PRIOR["slip"], PRIOR["leave"]
    beliefs[:, GUESS] = (1 / answers, _GUESSES), (1 / answers, 1000.0)
    share, workers = PRIOR["spam"]
    beliefs[:, SHARE] = (1, (1 - share) * workers), (1, share * workers)
    trials = beliefs[..., 1] / np.bincount(tie.ravel())[tie]
    return Structure(tie, _counts(beliefs[..., 0], trials))


def _by_rule(alike: Structure, table: Floats) -> Structure:
    """Return the prior under which each rule has rates of its own, near those of `table`."""
    rules = table.shape[1] // 3 - 1
    tie, prior, common = alike.tie.copy(), alike.prior.copy(), table[0, :SLIP]
    tie[0, :SLIP] = tie.max() + 1 + np.arange(3 * rules)  # Spammers' ties leave room for these.
    trials = np.full(3 * rules, _RULE_TRIALS)
    trials[2 * rules :] = _RULE_LOSSES / common[-1]
    prior[0, :SLIP] = _counts(common, trials)
    return Structure(np.unique(tie, return_inverse=True)[1].reshape(tie.shape), prior)


def _counts(rate: Floats, trials: Floats) -> Floats:
    return np.stack([(1 - rate) * trials, rate * trials], axis=-1)


def _start(alike: Structure, last: TeachingModel | None) -> Floats:
    table: Floats = alike.prior[..., 1] / alike.prior.sum(axis=-1)
    spammers = PRIOR["spam"][0]
    if last is not None:
        table[0] = to_table(last.rates)[0]
        table[0, :SLIP] = table[0, :SLIP].reshape(3, -1).mean(axis=1).repeat(last.rules)
        table[1, LEAVING] = last.p_leave
        spammers = max(1 - last.rates.share[0], _FEW_SPAMMERS)
    table[:, SHARE] = 1 - spammers, spammers
    return table


def _since_change(chains: Chains, start: Floats, alike: Structure) -> tuple[Chains, Floats]:
    """Return the workers who have come since the crowd last changed, and their fit."""
    whole = climb(chains, start, alike, _PASSES, _TOLERANCE).table
    tested = np.flatnonzero(chains.workers[:, 1] > chains.workers[:, 0])
    found, most, size = (chains, whole), _CHANGE, 3
    while 1.5 * size <= len(tested):
        latest = chains._replace(workers=chains.workers[tested[-size] :])
        own = climb(latest, whole, alike, _PASSES // 3, 5 * _TOLERANCE)
        gain = own.log_likelihood - climb(latest, whole, alike, 0, 0).log_likelihood
        if gain > most:
            found, most = (latest, own.table), gain
        size *= 2
    return found


def _fields(row: Floats) -> dict[str, Any]:
    know, learn, lose = row[:SLIP].reshape(3, -1).tolist()
    rest = {"p_slip": row[SLIP], "p_guess": row[GUESS], "p_leave": row[LEAVING]}
    return {"p_know": know, "p_learn": learn, "p_lose": lose} | rest
