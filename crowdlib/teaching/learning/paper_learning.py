"""The learners of Bragg et al., section 3.2: one class of workers, and rules that are alike."""

import numpy as np

from crowdlib.teaching import baum_welch
from crowdlib.teaching.chains import arrange, unlinked
from crowdlib.teaching.learning.estimation import POINTS
from crowdlib.teaching.learning.memory import Memory
from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.planning.index import Index, index_of


class PaperLearning:
    """Refit and replan before each worker. Explore by drawing the rates, or by random actions."""

    settled = True

    def __init__(self, prices: TeachingModel, thompson: bool) -> None:
        self._rates, self._thompson = baum_welch.prior_rates(prices.rules), thompson
        self.policy = index_of(prices.problem._replace(rates=self._rates), points=POINTS)
        self._events_fitted = 0

    def hire(self, memory: Memory, rng: np.random.Generator) -> Index:
        """Return the policy for the worker who has just been hired."""
        history, rules = memory.history(), self._rates.know.size
        explore = 0.0 if self._thompson else 1 / memory.hired
        if len(history[0]) == self._events_fitted and not self._thompson:
            return self.policy._replace(explore=explore)  # The last worker was rejected unseen.
        self._events_fitted = len(history[0])
        self._rates = rates = baum_welch.refit(*history, self._rates)[0]
        if self._thompson:  # Draw from the Beta posteriors, as if the expected counts were seen.
            tie, prior = baum_welch.paper_structure(1, rules, True)
            chains = arrange(*history, unlinked(rules))
            counts = baum_welch.expect(chains, baum_welch.to_table(rates))[1] + prior
            b, a = (np.bincount(tie.ravel(), counts[..., side].ravel()) + 1 for side in (0, 1))
            rates = baum_welch.to_rates(rng.beta(a, b)[tie])._replace(share=rates.share)
        self.policy = index_of(self.policy.problem._replace(rates=rates), points=POINTS)
        return self.policy._replace(explore=explore)
