"""Learning the model on the job: refit, replan, and hire the next worker."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from crowdlib import _checks
from crowdlib._types import Floats, Ints, Seed
from crowdlib.teaching.actions import REJECT, TEST, Action
from crowdlib.teaching.learning.estimation import as_model
from crowdlib.teaching.learning.memory import Memory
from crowdlib.teaching.learning.optimism import OptimisticLearning
from crowdlib.teaching.learning.paper_learning import PaperLearning
from crowdlib.teaching.model import PerRule, TeachingModel
from crowdlib.teaching.planning.index import Index
from crowdlib.teaching.simulation import follow
from crowdlib.teaching.tutor import BuiltInPolicy, Tutor, Workforce

EXPLORATIONS = ("hopeful", "epsilon-greedy", "thompson")


class Learner(BuiltInPolicy):
    """A policy that starts knowing only the prices and `p_need`, and learns from its workers.

    It sees test results and who leaves, and nothing else. Any number of its tutors may be open
    at once, from one thread.

    Parameters
    ----------
    rules, p_need, cost, teach_cost, utility, discount, prior, tell
        As for `TeachingModel`.
    exploration
        "hopeful" plans for a crowd that is as good as the evidence readily allows, never stops
        checking, and notices a change. "epsilon-greedy" is the paper's learner, and "thompson"
        the other one that the paper tried.

    Examples
    --------
    >>> import crowdlib as cl
    >>> tutor = cl.Learner(rules=2, p_need=0.5, cost=0.1, teach_cost=0.1, rng=0).start()
    >>> tutor.next()
    Action(kind='test', rule=0)
    >>> tutor.record(False)
    >>> tutor.next()
    Action(kind='teach', rule=0)
    """

    learns = True

    def __init__(
        self,
        rules: int = 2,
        p_need: PerRule = 0.5,
        cost: float = 0.1,
        teach_cost: float = 0.1,
        rng: Seed = 0,
        *,
        exploration: str = "hopeful",
        utility: float = 1.0,
        discount: float = 0.99,
        prior: Sequence[float] = (0.5, 0.5),
        tell: bool = False,
    ) -> None:
        self.exploration = _checks.choice("exploration", exploration, EXPLORATIONS)
        self._prices = prices = TeachingModel(
            rules,
            p_need=p_need,
            cost=cost,
            teach_cost=teach_cost,
            utility=utility,
            discount=discount,
            prior=prior,
            tell=tell,
        )
        self._rng, self._memory = _checks.generator(rng), Memory()
        self._method = (
            OptimisticLearning(prices)
            if exploration == "hopeful"
            else PaperLearning(prices, thompson=exploration == "thompson")
        )

    def __repr__(self) -> str:
        return f"Learner({self.exploration!r}, {self._memory.hired} workers hired)"

    @property
    def model(self) -> TeachingModel:  # type: ignore[override]
        """The crowd that it last planned for. The default's errs on the optimistic side."""
        return as_model(self._prices, self._method.policy.problem.rates)

    def start(self) -> Tutor:
        """Return the tutor of a new worker. Others may still be at work."""
        return _LearningTutor(self)

    def copy(self, rng: Seed) -> Self:
        """Return a learner that knows what this one does, and goes on by itself."""
        twin = copy.copy(self)
        twin._memory, twin._method = self._memory.copy(), copy.copy(self._method)
        twin._rng = _checks.generator(rng)
        return twin

    def employ(self, workforce: Workforce, records: Floats, logged: bool) -> Ints:
        """Simulate a worker for each row of `records`, and learn from each."""
        stays = [np.empty((0, 3), np.int64)]
        for record in records:
            if self._method.settled:
                events = self._hire().employ(workforce, record[None], True)
                seen = events[:-1] if events[-1, 0] == REJECT else events
                tests = int(np.count_nonzero(seen[:, 0] == TEST))
                self._memory.add(self._memory.hired, seen, tests)
            else:
                events = follow(self, workforce, record)
            stays += [events] * logged
        return np.concatenate(stays)

    def _hire(self) -> Index:
        self._memory.hired += 1
        return self._method.hire(self._memory, self._rng)


class _LearningTutor(Tutor):
    """A tutor that reports to its learner and, under the default, takes up each new plan."""

    def __init__(self, learner: Learner) -> None:
        self._early, policy = not learner._method.settled, learner._hire()
        super().__init__(policy, policy.problem.rates, learner._rng)
        self._memory, self._worker, method = learner._memory, learner._memory.hired, learner._method
        follows = isinstance(method, OptimisticLearning) and policy is method.policy
        self._leader = method if follows else None  # A probe keeps to its own plan.

    def next(self) -> Action:
        if isinstance(self._leader, OptimisticLearning) and not self._offered and not self._left:
            if self._early or self._worker < self._memory.hired:
                self._leader.refresh(self._memory, self._rng)
            if (policy := self._leader.policy) is not self._program:
                self._adopt(policy, policy.problem.rates)
        return super().next()

    def record(self, correct: bool | None = None) -> None:
        super().record(correct)
        self._memory.add(self._worker, self.events, int(correct is not None))

    def leave(self) -> None:
        super().leave()
        self._memory.add(self._worker, self.events, 0)
