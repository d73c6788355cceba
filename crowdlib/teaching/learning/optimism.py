"""The default learner: when it refits, whom it hires, and which workers it probes.

Giving up on a good crowd costs far more than trying a bad one again, since a plan that rejects
everyone learns nothing. So it hires while an upper confidence bound on a worker's value is
positive. For the same reason, after a run of untested workers the next is a probe, who is planned
for as if they might well be of a better kind, or a worse.

If the latest workers are much better explained by a fit of their own, the crowd has changed.
"""

import math

import numpy as np

from crowdlib._types import Floats
from crowdlib.teaching.actions import NONE, TEST
from crowdlib.teaching.baum_welch import LEAVING, SHARE, climb, expect, to_rates, to_table
from crowdlib.teaching.chains import Chains, arrange, unlinked
from crowdlib.teaching.learning import estimation
from crowdlib.teaching.learning.estimation import FEW_SPAMMERS, PASSES, POINTS, TOLERANCE
from crowdlib.teaching.learning.memory import Memory
from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.planning.index import Index, index_of
from crowdlib.teaching.planning.tuning import sample_values
from crowdlib.teaching.pomdp import Rates

# The prior on slips, as in `estimation`, is not optimistic. Expecting too few is never found out,
# because a plan seldom tests a rule that it takes to be known.
_SLIP = (0.12, 10.0)
# It refits once the tests have grown by this share, within limits, or after some workers.
_GROWTH, _LEAST_NEWS, _MOST_NEWS, _MOST_WORKERS = 0.25, 5, 120, 8
_FEW_TESTS = 30  # A plan that rests on fewer is remade even during a worker's stay.
_TESTS_PER_GAP, _LONGEST_GAP = 15, 10  # How the gap between probes grows with the evidence.
_POOR = 5  # A crowd is poor if a worker is worth less than the pay for so many questions.
_CHANGED, _CHANGED_IF_POOR = 7.0, 5.0  # The gains in log posterior that show a change.
_HIRING, _KEEPING = 1.0, 0.3  # Standard errors of optimism, about the crowd and about one worker.
_PROBE_SHARES = (0.45, 0.4, 0.15)  # Workers as estimated, as the prior has them, and spammers.
# For `index_of`. Tests are dearer than in `fast_policy`, since the optimistic prior overrates them,
# and a suspected spammer gets longer, since a slow learner looks much the same.
_SETTINGS = (0.15, 0.3, -0.4, 0.0, -0.5, 0.0, 1.0, -2.3)
_DEPTH, _WORKERS = 3, 8  # The horizons and workers of a brief simulation.


class OptimisticLearning:
    """The latest estimate of the crowd, and the `policy` for it."""

    def __init__(self, prices: TeachingModel) -> None:
        self._problem = prices.problem
        self._prior = estimation.common_prior(prices.rules, len(prices.prior), _SLIP)
        self._table = self._modes = estimation.modes(self._prior)
        self._tests_fitted = self._hired_fitted = self._tests_seen = self._untested = 0
        self._hiring, self._poor, self._promising, self._probing = True, False, False, False
        self.policy = self._planned(estimation.as_rates(self._modes))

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
        chains = arrange(*memory.history(), unlinked(len(self._problem.need)))
        start, spammers = self._table.copy(), max(self._table[1, SHARE], FEW_SPAMMERS)
        start[:, SHARE] = 1 - spammers, spammers  # EM is slow to leave a share near zero.
        self._table = climb(chains, start, self._prior, PASSES, TOLERANCE).table
        gain, first, own = self._most_different(chains)
        if gain > (_CHANGED_IF_POOR if self._poor else _CHANGED):
            chains, self._table = chains._replace(workers=chains.workers[first:]), own
            memory.forget(first)
        table = estimation.by_rule(chains, self._table, self._prior)
        policy = self._planned(estimation.as_rates(table))
        value = float(sample_values(policy, _DEPTH, _WORKERS, rng).mean())
        # Accuracy is known to within about 1 / sqrt(tests), and it is paid for at every question.
        error = (
            policy.problem.reward_lines[-1, 1] * policy.problem.horizon / (memory.tests + 10) ** 0.5
        )
        self.policy = policy._replace(least=policy.least - _KEEPING * float(error))
        self._hiring, self._poor = value + _HIRING * error > 0, value < _POOR * self._problem.cost
        self._promising = self._poor and gain > 0
        self._tests_fitted, self._hired_fitted = memory.tests, memory.hired

    def _planned(self, rates: Rates) -> Index:
        return index_of(self._problem._replace(rates=rates), _SETTINGS, POINTS)

    def _most_different(self, chains: Chains) -> tuple[float, int, Floats]:
        """Fit the last 1, 2, 4, ... tested workers. Return the top gain, first worker and fit.

        Their fit pays for its distance from the prior's modes, or chance would pass for a change.
        """
        tested = np.flatnonzero(chains.workers[:, 1] > chains.workers[:, 0])
        best, size = (0.0, 0, self._table), 1
        nobody = chains._replace(workers=chains.workers[:0])
        at_modes = climb(nobody, self._modes, self._prior, 0, 0).objective
        while 1.5 * size <= len(tested):
            latest = chains._replace(workers=chains.workers[tested[-size] :])
            own = climb(latest, self._modes, self._prior, PASSES // 3, 5 * TOLERANCE)
            gain = own.objective - at_modes - expect(latest, self._table)[0]
            if gain > best[0]:
                best = gain, int(tested[-size]), own.table
            size *= 2
        return best

    def _probe(self) -> Index:
        """Return the policy for a crowd so mixed that it pays to test."""
        last, prior = self.policy.problem.rates, estimation.as_rates(self._modes)
        table = np.vstack([to_table(last)[0], to_table(prior)])
        table[1:, LEAVING] = min(table[1, LEAVING], last.leave[0]), last.leave[0]
        table[:, SHARE] = _PROBE_SHARES
        return self._planned(to_rates(table))
