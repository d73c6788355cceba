"""Learning the model on the job: refit, replan, and hire the next worker."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from crowdlib import _checks
from crowdlib._types import Ints, Seed
from crowdlib.teaching.actions import NONE, REJECT, TEST, Action
from crowdlib.teaching.belief import new_worker, update
from crowdlib.teaching.learning.memory import Memory
from crowdlib.teaching.learning.optimism import first_outlook, next_outlook, probing_model
from crowdlib.teaching.learning.paper_learning import PaperLearning
from crowdlib.teaching.model import PerRule, TeachingModel
from crowdlib.teaching.planning.replanning import quick_program, reweighted
from crowdlib.teaching.tutor import Program, Tutor

EXPLORATIONS = ("hopeful", "epsilon-greedy", "thompson")

# The default refits once the tests have grown by this share, within limits, or after some workers.
_GROWTH, _LEAST_NEWS, _MOST_NEWS, _MOST_WORKERS = 0.2, 5, 80, 8
_FEW_TESTS = 30  # A plan that rests on fewer is remade even during a worker's stay.
_TESTS_PER_GAP, _LONGEST_GAP = 15, 10  # How the gap between probes grows with the evidence.


class Learner:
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
        prices = TeachingModel(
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
            _HopefulLearning(prices)
            if exploration == "hopeful"
            else PaperLearning(prices, thompson=exploration == "thompson")
        )

    def __repr__(self) -> str:
        return f"Learner({self.exploration!r}, {self._memory.hired} workers hired)"

    @property
    def model(self) -> TeachingModel:
        """The crowd that it last planned for. The default's errs on the hopeful side."""
        return self._method.model

    def start(self) -> Tutor:
        """Return the tutor of a new worker. Others may still be at work."""
        return _LearningTutor(self)

    def copy(self, rng: Seed) -> "Learner":
        """Return a learner that knows what this one does, and goes on by itself."""
        twin = copy.copy(self)
        twin._memory, twin._method = self._memory.copy(), copy.copy(self._method)
        twin._rng = _checks.generator(rng)
        return twin

    @property
    def settled(self) -> bool:
        """Whether a new worker who comes alone will keep one program for their whole stay."""
        return self._method.settled

    def next_program(self) -> Program:
        """Hire a worker, and return their policy as kernels run it."""
        self._memory.hired += 1
        return self._method.hire(self._memory, self._rng)

    def remember(self, events: Ints) -> None:
        """Add the events of the worker who was run on the last `next_program()`."""
        kept = events[:-1] if events[-1, 0] == REJECT else events
        self._memory.hear(self._memory.hired, kept, int(np.count_nonzero(kept[:, 0] == TEST)))


class _HopefulLearning:
    """When the default learner refits, and which workers it probes.

    A plan that tests nobody would never learn that it is wrong. So after a run of untested workers
    the next is a probe, who is planned for as if they might well be of a better kind, or a worse.
    """

    def __init__(self, prices: TeachingModel) -> None:
        self.outlook = first_outlook(prices)
        self._tests_fitted = self._hired_fitted = self._tests_seen = self._untested = 0
        self._probing = False

    @property
    def model(self) -> TeachingModel:
        return self.outlook.model

    @property
    def settled(self) -> bool:
        return self._tests_fitted >= _FEW_TESTS

    def hire(self, memory: Memory, rng: np.random.Generator) -> Program:
        """Return the program of the worker who has just been hired."""
        if tested := memory.tests != self._tests_seen:
            self._untested = 0
        probed = self._probing and self.outlook.poor
        self.refresh(memory, rng, probed or memory.hired - self._hired_fitted >= _MOST_WORKERS)
        self._tests_seen, outlook = memory.tests, self.outlook
        gap = min(1 + memory.tests // _TESTS_PER_GAP, _LONGEST_GAP)
        self._probing = self._untested >= gap or (tested and outlook.promising)
        if self._probing:
            self._untested = 0
            return quick_program(probing_model(outlook.model))
        program = outlook.program if outlook.hiring else reweighted(outlook.program, least=math.inf)
        self._untested += program.advice(new_worker(program.rates), NONE)[0] != TEST
        return program

    def refresh(self, memory: Memory, rng: np.random.Generator, due: bool = False) -> None:
        """Refit and replan, if that is `due` or there is enough news."""
        enough = min(max(_GROWTH * self._tests_fitted, _LEAST_NEWS), _MOST_NEWS)
        if due or memory.tests - self._tests_fitted > enough:
            self.outlook = next_outlook(self.outlook, *memory.history(), rng)
            if self.outlook.first:
                memory.forget(self.outlook.first)
            self._tests_fitted, self._hired_fitted = memory.tests, memory.hired


class _LearningTutor(Tutor):
    """A tutor that reports to its learner and, under the default, takes up each new plan."""

    def __init__(self, learner: Learner) -> None:
        self._early = not learner.settled
        super().__init__(learner.next_program(), learner._rng)
        self._memory, self._worker, method = learner._memory, learner._memory.hired, learner._method
        follows = isinstance(method, _HopefulLearning) and self.program is method.outlook.program
        self._leader = method if follows else None  # A probe keeps to its own plan.

    def next(self) -> Action:
        if isinstance(self._leader, _HopefulLearning) and self._offered is None and not self._left:
            if self._early or self._worker < self._memory.hired:
                self._leader.refresh(self._memory, self._rng)
            if self.program is not self._leader.outlook.program:
                self.program = self._leader.outlook.program
                self._belief = new_worker(self.program.rates)
                for event in self.events:
                    update(self._belief, self.program.rates, *event)
        return super().next()

    def record(self, correct: bool | None = None) -> None:
        super().record(correct)
        self._memory.hear(self._worker, self.events, int(correct is not None))

    def leave(self) -> None:
        super().leave()
        self._memory.hear(self._worker, self.events, 0)
