"""Learning the model on the job (Bragg et al., section 3.2): refit, replan, hire the next."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from crowdlib import _checks
from crowdlib._types import Ints, Seed
from crowdlib.teaching import baum_welch
from crowdlib.teaching.actions import REJECT
from crowdlib.teaching.chains import arrange, unlinked
from crowdlib.teaching.model import PerRule, TeachingModel
from crowdlib.teaching.quick import quick_program
from crowdlib.teaching.tutor import Program, Tutor

EXPLORATIONS = ("epsilon-greedy", "thompson")


class Learner:
    """A policy that starts knowing only the prices and `p_need`, and learns from its workers."""

    def __init__(
        self,
        rules: int = 2,
        p_need: PerRule = 0.5,
        cost: float = 0.1,
        teach_cost: float = 0.1,
        rng: Seed = 0,
        *,
        exploration: str = "epsilon-greedy",
        utility: float = 1.0,
        discount: float = 0.99,
    ) -> None:
        self.exploration = _checks.choice("exploration", exploration, EXPLORATIONS)
        self.model = TeachingModel(
            rules,
            p_need=p_need,
            cost=cost,
            teach_cost=teach_cost,
            utility=utility,
            discount=discount,
        )
        self._rng = _checks.generator(rng)
        self._rates = baum_welch.prior_rates(self.model.rules)
        self._histories: list[Ints | list[tuple[int, int, int]]] = []

    def start(self) -> Tutor:
        """Refit and replan, and return the tutor of a new worker. Others may still be at work."""
        tutor = Tutor(self.next_program(), self._rng)
        self._histories.append(tutor.events)
        return tutor

    def copy(self, rng: Seed) -> "Learner":
        """Return a learner that knows what this one does, and goes on by itself."""
        twin = copy.deepcopy(self)
        twin._rng = _checks.generator(rng)
        return twin

    def remember(self, events: Ints) -> None:
        """Add the events of a worker who was run on `next_program()`."""
        self._histories.append(events[events[:, 0] != REJECT])

    def next_program(self) -> Program:
        """Refit and replan, and return the policy for the next worker as kernels run it."""
        histories = [np.empty((0, 3), np.int64)] + [
            np.reshape(events, (-1, 3)) for events in self._histories
        ]
        events, starts = np.concatenate(histories), np.cumsum([len(h) for h in histories])
        self._rates = rates = baum_welch.refit(events, starts, self._rates)[0]
        if self.exploration == "thompson":
            rules = self.model.rules
            tie, prior = baum_welch.structure(1, rules, (False,) * 3, (True,) * 7)
            chains = arrange(events, starts, unlinked(rules))
            counts = baum_welch.expect(chains, baum_welch.to_table(rates))[1] + prior
            no, yes = (np.bincount(tie.ravel(), counts[..., side].ravel()) + 1 for side in (0, 1))
            rates = baum_welch.to_rates(self._rng.beta(yes, no)[tie])
        names = ("know", "learn", "lose", "slip", "guess", "leave")
        fitted: dict[str, Any] = {f"p_{name}": getattr(rates, name).flat[0] for name in names}
        self.model = replace(self.model, **fitted)
        explore = 1 / (len(self._histories) + 1) if self.exploration == "epsilon-greedy" else 0.0
        return quick_program(self.model)._replace(explore=explore)
