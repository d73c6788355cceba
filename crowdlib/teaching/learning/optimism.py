"""The default learner: when it refits, which crowd it plans for, and which workers it probes.

If the latest workers are much better explained by a fit of their own, the crowd has changed.
Giving up on a good crowd costs far more than trying a bad one again. So a crowd that looks poor
is refitted under a stronger prior, and less evidence is needed that it has changed.

A plan that tests nobody would never learn that it is wrong. So after a run of untested workers
the next is a probe, who is planned for as if they might well be of a better kind, or a worse.
"""

import math

import numpy as np

from crowdlib._types import Floats
from crowdlib.teaching.actions import NONE, TEST
from crowdlib.teaching.baum_welch import LEAVING, SHARE, SLIP, climb, to_rates, to_table
from crowdlib.teaching.chains import Chains, arrange, unlinked
from crowdlib.teaching.learning import estimation
from crowdlib.teaching.learning.estimation import FEW_SPAMMERS, PASSES, TOLERANCE, modes
from crowdlib.teaching.learning.memory import Memory
from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.planning.index import Index, fast_policy
from crowdlib.teaching.planning.tuning import sample_values

# It refits once the tests have grown by this share, within limits, or after some workers.
_GROWTH, _LEAST_NEWS, _MOST_NEWS, _MOST_WORKERS = 0.2, 5, 80, 8
_FEW_TESTS = 30  # A plan that rests on fewer is remade even during a worker's stay.
_TESTS_PER_GAP, _LONGEST_GAP = 15, 10  # How the gap between probes grows with the evidence.
_POOR = 5  # A crowd is poor if a worker is worth less than the pay for so many questions.
_STRONGER = 4  # How many times stronger the prior then is.
# Gains in log-likelihood from fitting the latest workers alone, and what each shows.
_CHANGED, _CHANGED_IF_POOR, _PROMISING = 7.0, 4.0, 1.0
_PROBE_SHARES = (0.45, 0.4, 0.15)  # Workers as estimated, as the prior has them, and spammers.
_WASTE = 0.1  # The weight of a lesson lost on a spammer, while work does not pay.
_DEPTH, _WORKERS = 3, 8  # The horizons and workers of a brief simulation.


class OptimisticLearning:
    """The latest estimate of the crowd, and the `policy` for it."""

    def __init__(self, prices: TeachingModel) -> None:
        self._problem = prices.problem
        self._prior = estimation.common_prior(prices.rules, len(prices.prior))
        self._tests_fitted = self._hired_fitted = self._tests_seen = self._untested = 0
        self._hiring, self._poor, self._promising, self._probing = True, False, False, False
        self.policy = self._planned(modes(self._prior))

    @property
    def settled(self) -> bool:
        """Whether a new worker who comes alone keeps one plan for their whole stay."""
        return self._tests_fitted >= _FEW_TESTS

    def hire(self, memory: Memory, rng: np.random.Generator) -> Index:
        """Return the policy for the worker who has just been hired."""
        if tested := memory.tests != self._tests_seen:
            self._untested = 0
        probed = self._probing and self._poor
        self.refresh(memory, rng, probed or memory.hired - self._hired_fitted >= _MOST_WORKERS)
        self._tests_seen = memory.tests
        gap = min(1 + memory.tests // _TESTS_PER_GAP, _LONGEST_GAP)
        self._probing = self._untested >= gap or (tested and self._promising)
        if self._probing:
            self._untested = 0
            return self._probe()
        policy = self.policy if self._hiring else self.policy._replace(least=math.inf)
        self._untested += policy.advice(policy.begin(), NONE)[0] != TEST
        return policy

    def refresh(self, memory: Memory, rng: np.random.Generator, due: bool = False) -> None:
        """Refit and replan, if that is `due` or there is enough news."""
        enough = min(max(_GROWTH * self._tests_fitted, _LEAST_NEWS), _MOST_NEWS)
        if not due and memory.tests - self._tests_fitted <= enough:
            return
        prior, chains = self._prior, arrange(*memory.history(), unlinked(len(self._problem.need)))
        table = climb(chains, self._start(), prior, PASSES, TOLERANCE).table
        gain, first, own = self._most_different(chains, table)
        if gain > (_CHANGED_IF_POOR if self._poor else _CHANGED):
            chains, table = chains._replace(workers=chains.workers[first:]), own
            memory.forget(first)
        self.policy = self._planned(estimation.by_rule(chains, table, prior))
        value = _rough_value(self.policy, rng)
        self._poor = value < _POOR * self._problem.cost
        if self._poor:
            prior = prior._replace(prior=_STRONGER * prior.prior)
            table = climb(chains, table, prior, PASSES, TOLERANCE).table
            self.policy = self._planned(estimation.by_rule(chains, table, prior))
            value = _rough_value(self.policy, rng)
        self._hiring, self._promising = value > 0, self._poor and gain > _PROMISING
        self._tests_fitted, self._hired_fitted = memory.tests, memory.hired

    def _planned(self, table: Floats) -> Index:
        problem = self._problem._replace(rates=estimation.as_rates(table))
        return fast_policy(problem)._replace(waste=_WASTE)

    def _start(self) -> Floats:
        """Return the last estimate with its rules averaged, from which to climb."""
        table, last = modes(self._prior), to_table(self.policy.problem.rates)[0]
        by_rule = last[:SLIP].reshape(3, -1)
        table[0], table[1, LEAVING] = last, last[LEAVING]
        table[0, :SLIP] = by_rule.mean(axis=1).repeat(by_rule.shape[1])
        spammers = max(1 - last[SHARE], FEW_SPAMMERS)
        table[:, SHARE] = 1 - spammers, spammers
        return table

    def _most_different(self, chains: Chains, table: Floats) -> tuple[float, int, Floats]:
        """Fit the last 1, 2, 4, ... tested workers. Return the top gain, first worker and fit."""
        tested = np.flatnonzero(chains.workers[:, 1] > chains.workers[:, 0])
        best, size, start = (0.0, 0, table), 1, modes(self._prior)
        while 1.5 * size <= len(tested):
            latest = chains._replace(workers=chains.workers[tested[-size] :])
            own = climb(latest, start, self._prior, PASSES // 3, 5 * TOLERANCE)
            gain = own.log_likelihood - climb(latest, table, self._prior, 0, 0).log_likelihood
            if gain > best[0]:
                best = gain, int(tested[-size]), own.table
            size *= 2
        return best

    def _probe(self) -> Index:
        """Return the policy for a crowd so mixed that it pays to test."""
        last, prior = self.policy.problem.rates, estimation.as_rates(modes(self._prior))
        table = np.vstack([to_table(last)[0], to_table(prior)])
        table[1:, LEAVING] = min(table[1, LEAVING], last.leave[0]), last.leave[0]
        table[:, SHARE] = _PROBE_SHARES
        return fast_policy(self._problem._replace(rates=to_rates(table)))


def _rough_value(policy: Index, rng: np.random.Generator) -> float:
    """Return a new worker's value, briefly simulated, plus one standard error."""
    values = sample_values(policy, _DEPTH, _WORKERS, rng)
    return float(values.mean() + values.std() / _WORKERS**0.5)
