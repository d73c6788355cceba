"""The learners of Bragg et al., section 3.2: one class of workers, and rules that are alike."""

from dataclasses import replace
from typing import Any

import numpy as np

from crowdlib._types import Ints
from crowdlib.teaching import baum_welch
from crowdlib.teaching.chains import arrange, unlinked
from crowdlib.teaching.learning.memory import Memory
from crowdlib.teaching.model import Rates, TeachingModel
from crowdlib.teaching.planning.replanning import quick_program
from crowdlib.teaching.tutor import Program


class PaperLearning:
    """Refit and replan before each worker. Explore by drawing the rates, or by random actions."""

    settled = True

    def __init__(self, prices: TeachingModel, thompson: bool) -> None:
        self._rates, self._thompson = baum_welch.prior_rates(prices.rules), thompson
        self.model = _with_rates(prices, self._rates)

    def hire(self, memory: Memory, rng: np.random.Generator) -> Program:
        """Return the program of the worker who has just been hired."""
        history = memory.history()
        self._rates = rates = baum_welch.refit(*history, self._rates)[0]
        if self._thompson:
            rates = _drawn_rates(*history, rates, rng)
        self.model = _with_rates(self.model, rates)
        explore = 0.0 if self._thompson else 1 / memory.hired
        return quick_program(self.model, patient=False)._replace(explore=explore)


def _drawn_rates(events: Ints, starts: Ints, fitted: Rates, rng: np.random.Generator) -> Rates:
    """Return each rate drawn from its Beta posterior, as if the expected counts had been seen."""
    rules = fitted.know.shape[1]
    tie, prior = baum_welch.paper_structure(1, rules, True)
    chains = arrange(events, starts, unlinked(rules))
    counts = baum_welch.expect(chains, baum_welch.to_table(fitted))[1] + prior
    no, yes = (np.bincount(tie.ravel(), counts[..., side].ravel()) + 1 for side in (0, 1))
    return baum_welch.to_rates(rng.beta(yes, no)[tie])


def _with_rates(prices: TeachingModel, rates: Rates) -> TeachingModel:
    names = ("know", "learn", "lose", "slip", "guess", "leave")
    fitted: dict[str, Any] = {f"p_{name}": getattr(rates, name).item(0) for name in names}
    return replace(prices, **fitted)
