"""Learning the model on the job: refit, replan, and hire the next worker."""

import copy
from collections.abc import Sequence

import numpy as np

from crowdlib import _checks
from crowdlib._types import Ints, Seed
from crowdlib.teaching import baum_welch
from crowdlib.teaching.actions import REJECT, TEST, Action
from crowdlib.teaching.belief import new_worker, update
from crowdlib.teaching.hope import MEMORY, likely_model, probe_due, probing_model
from crowdlib.teaching.model import PerRule, TeachingModel
from crowdlib.teaching.paper_learning import drawn_rates, with_rates
from crowdlib.teaching.quick import quick_program
from crowdlib.teaching.tutor import Program, Tutor

EXPLORATIONS = ("hopeful", "epsilon-greedy", "thompson")

# The default refits once the tests have grown by this share, or after this many tested workers.
_GROWTH, _MOST_WORKERS = 0.2, 8
_FEW_TESTS = 30  # A plan that rests on fewer is remade even during a worker's stay.


class Learner:
    """A policy that starts knowing only the prices and `p_need`, and learns from its workers.

    It sees test results and who leaves, and nothing else. Any number of its tutors may be open
    at once, from one thread.

    Parameters
    ----------
    rules, p_need, cost, teach_cost, utility, discount, prior, tell
        As for `TeachingModel`.
    exploration
        "hopeful" plans for a crowd that is as good as the evidence readily allows, and never
        stops checking. "epsilon-greedy" is the paper's learner, and "thompson" its other one.

    Attributes
    ----------
    model
        The crowd that it last planned for.

    Examples
    --------
    >>> tutor = Learner(rules=2, p_need=0.5, cost=0.1, teach_cost=0.1, rng=0).start()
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
        self.model = TeachingModel(
            rules,
            p_need=p_need,
            cost=cost,
            teach_cost=teach_cost,
            utility=utility,
            discount=discount,
            prior=prior,
            tell=tell,
        )
        self._rng = _checks.generator(rng)
        self._rates = baum_welch.prior_rates(self.model.rules)  # The paper's last fit.
        self._program: Program | None = None
        # By worker, the one heard from longest ago first.
        self._histories: dict[int, Ints | list[tuple[int, int, int]]] = {}
        self._hired = self._untested = self._tests = 0
        self._tests_fitted = self._hired_fitted = 0

    def start(self) -> Tutor:
        """Return the tutor of a new worker. Others may still be at work."""
        return _LearningTutor(self)

    def copy(self, rng: Seed) -> "Learner":
        """Return a learner that knows what this one does, and goes on by itself."""
        twin = copy.copy(self)
        twin._histories = {worker: copy.copy(seen) for worker, seen in self._histories.items()}
        twin._rng = _checks.generator(rng)
        return twin

    @property
    def settled(self) -> bool:
        """Whether a new worker who comes alone will keep one program for their whole stay."""
        return self.exploration != "hopeful" or self._tests >= _FEW_TESTS

    def next_program(self) -> Program:
        """Hire a worker, and return their policy as kernels run it."""
        self._hired += 1
        if self.exploration != "hopeful":
            return self._paper_program()
        news = self._tests - self._tests_fitted
        waited = self._hired - self._hired_fitted >= _MOST_WORKERS
        if self._program is None or waited or news > _GROWTH * self._tests_fitted:
            self._program = self._refit()
        if probe_due(self._untested, self._tests):
            self._untested = 0
            return quick_program(probing_model(self.model, self._rng))
        self._untested += 1
        return self._program

    def remember(self, events: Ints) -> None:
        """Add the events of the worker who was run on the last `next_program()`."""
        kept = events[:-1] if events[-1, 0] == REJECT else events
        self._hear(self._hired, kept.astype(np.int32), int(np.count_nonzero(kept[:, 0] == TEST)))

    def _hear(self, worker: int, events: Ints | list[tuple[int, int, int]], tests: int) -> None:
        self._histories.pop(worker, None)
        self._histories[worker] = events
        if len(self._histories) > MEMORY:
            del self._histories[next(iter(self._histories))]
        if tests:
            self._tests, self._untested = self._tests + tests, 0

    def _history(self) -> tuple[Ints, Ints]:
        """Return the events of the workers in memory, and where each worker's start."""
        seen = [np.empty((0, 3), np.int32), *self._histories.values()]
        events = np.concatenate([own for own in seen if len(own) or own is seen[0]], dtype=np.int32)
        return events, np.cumsum(list(map(len, seen)))

    def _refit(self) -> Program:
        last = None if self._program is None else self.model
        self.model = likely_model(*self._history(), self.model, last)
        self._tests_fitted, self._hired_fitted = self._tests, self._hired
        return quick_program(self.model)

    def _better_program(self, tests: int) -> tuple[Program, int] | None:
        """Return a program that rests on far more than `tests` tests, and on how many, if any."""
        if self.exploration != "hopeful" or self._tests < 2 * tests + 6:
            return None
        if self._tests_fitted < 2 * tests + 6:
            self._program = self._refit()
        assert self._program
        return self._program, self._tests_fitted

    def _paper_program(self) -> Program:
        history = self._history()
        self._rates = rates = baum_welch.refit(*history, self._rates)[0]
        if self.exploration == "thompson":
            rates = drawn_rates(*history, rates, self._rng)
        self.model = with_rates(self.model, rates)
        explore = 1 / self._hired if self.exploration == "epsilon-greedy" else 0.0
        return quick_program(self.model)._replace(explore=explore)


class _LearningTutor(Tutor):
    """A tutor that reports to its learner, and takes a new plan when far more is known."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner.next_program(), learner._rng)
        self._learner, self._worker, self._basis = learner, learner._hired, learner._tests

    def next(self) -> Action:
        undecided = self._offered is None and not self._left
        if undecided and (better := self._learner._better_program(self._basis)):
            self.program, self._basis = better
            self._belief = new_worker(self.program.rates)
            for event in self.events:
                update(self._belief, self.program.rates, *event)
        return super().next()

    def record(self, correct: bool | None = None) -> None:
        super().record(correct)
        tests = int(correct is not None)
        self._learner._hear(self._worker, self.events, tests)
        if self._basis >= _FEW_TESTS:  # From here on, only others' tests call for a new plan.
            self._basis += tests

    def leave(self) -> None:
        super().leave()
        self._learner._hear(self._worker, self.events, 0)
