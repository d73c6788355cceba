"""A crowd of ordinary workers and spammers, estimated by Baum-Welch from little evidence.

The prior is optimistic about learning and forgetting, because a requester who expects too much
finds that out, and one who expects too little stops looking. Rules may differ, and are shrunk
towards their common rates.
In a table of `baum_welch`, row 0 is for ordinary workers and row 1 for spammers.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from crowdlib._types import Floats, Ints
from crowdlib.teaching import baum_welch
from crowdlib.teaching.baum_welch import GUESS, LEAVING, SHARE, SLIP, Structure, climb
from crowdlib.teaching.chains import Chains
from crowdlib.teaching.model import TeachingModel, WorkerClass
from crowdlib.teaching.pomdp import Rates

# The prior, as (a rate, the number of imagined trials behind it).
PRIOR = {
    "know": (0.4, 4.0),
    "learn": (0.6, 4.0),
    "lose": (0.025, 40.0),
    "leave": (0.007, 150.0),
    "spam": (0.08, 6.0),
}
_GUESSES = 30.0  # The imagined trials behind a guess being as good as chance.
_RULE_TRIALS, _RULE_LOSSES = 8.0, 3.0  # What holds a rule's own rates near the common ones.
_CERTAIN, FEW_SPAMMERS = 1e6, 0.02
PASSES, TOLERANCE = 30, 0.02
POINTS = 33  # Beliefs in the tables of a plan. Estimated rates do not deserve more.


def likely_model(prices: TeachingModel, chains: Chains) -> TeachingModel:
    """Return the one crowd that best explains all these workers. A campaign plans for it.

    If gold is mostly missed, either few know the rules or knowing them is no help. A campaign
    weighs votes by the answer, and the second would make them all worthless. So slips are held low.
    """
    prior = common_prior(prices.rules, len(prices.prior), slip=(0.08, 30.0))
    table = climb(chains, modes(prior), prior, PASSES, TOLERANCE).table
    return as_model(prices, as_rates(by_rule(chains, table, prior)))


@lru_cache
def common_prior(rules: int, answers: int, slip: tuple[float, float]) -> Structure:
    """Return the prior under which all rules share their rates."""
    tie = baum_welch.structure(2, rules, (False,) * 3, (True,) * 5 + (False, True)).tie
    beliefs = np.empty((*tie.shape, 2))
    beliefs[0, :SLIP] = np.repeat([PRIOR["know"], PRIOR["learn"], PRIOR["lose"]], rules, axis=0)
    slower = min(1, 2 / rules)  # Else a worker with many rules could never keep up.
    beliefs[0, 2 * rules : SLIP] *= slower, 1 / slower
    beliefs[1, :SLIP] = 1 / _CERTAIN, _CERTAIN
    beliefs[:, SLIP], beliefs[:, LEAVING] = slip, PRIOR["leave"]
    beliefs[:, GUESS] = (1 / answers, _GUESSES), (1 / answers, 1000.0)
    share, workers = PRIOR["spam"]
    beliefs[:, SHARE] = (1 - share, workers), (share, workers)
    prior = _counts(beliefs[..., 0], beliefs[..., 1] / np.bincount(tie.ravel())[tie])
    prior[:, SHARE, 0] = 0  # The shares have a Dirichlet prior, which counts only members.
    return Structure(tie, prior)


def modes(prior: Structure) -> Floats:
    """Return the table that the prior makes most probable."""
    table: Floats = prior.prior[..., 1] / prior.prior.sum(axis=-1)
    table[:, SHARE] = prior.prior[:, SHARE, 1] / prior.prior[:, SHARE, 1].sum()
    return table


def by_rule(chains: Chains, table: Floats, common: Structure) -> Floats:
    """Return the fit in which each rule has rates of its own, near the common ones of `table`."""
    if (rules := table.shape[1] // 3 - 1) == 1:
        return table
    tie, prior = _untied(rules), common.prior.copy()
    trials = np.array([_RULE_TRIALS, _RULE_TRIALS, _RULE_LOSSES / table[0, 2 * rules]])
    prior[0, :SLIP] = _counts(table[0, :SLIP], trials.repeat(rules))
    return climb(chains, table, Structure(tie, prior), PASSES, TOLERANCE).table


def as_rates(table: Floats) -> Rates:
    """Return the rates of a table, without spammers if they are too few to matter."""
    table = table.copy()
    table[1, :SLIP], table[1, SLIP] = 0, 1 - table[1, GUESS]
    if table[1, SHARE] <= FEW_SPAMMERS:
        table = table[:1]
        table[0, SHARE] = 1
    return baum_welch.to_rates(table)


def as_model(prices: TeachingModel, rates: Rates) -> TeachingModel:
    """Return `prices` with the rates of ordinary workers and of any spammers."""
    names = ("know", "learn", "lose", "slip", "guess", "leave")
    own = {f"p_{name}": getattr(rates, name)[0] for name in names}
    own = {name: np.ravel(value)[0] if np.ptp(value) == 0 else value for name, value in own.items()}
    spammers = map(WorkerClass.spammers, rates.share[1:], rates.guess[1:])
    return replace(prices, **own, classes=list(spammers))


@lru_cache
def _untied(rules: int) -> Ints:
    return baum_welch.structure(2, rules, (True,) * 3, (True,) * 5 + (False, True)).tie


def _counts(rate: Floats, trials: Floats) -> Floats:
    return np.stack([(1 - rate) * trials, rate * trials], axis=-1)
