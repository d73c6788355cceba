"""One worker under one policy: what to do next, and what has been seen so far.

A policy is any object whose `start()` returns something with the three methods of `Tutor`. The
built-in ones decide through a `Program`, which the simulator can also run in compiled form.
"""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from crowdlib._types import Floats, Ints
from crowdlib.teaching.actions import KINDS, LEAVE, NONE, REJECT, TEST, Action
from crowdlib.teaching.belief import new_worker, update
from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.pomdp import Problem, Rates


class Workforce(NamedTuple):
    """A supply of simulated workers. `people` draws who they are, and `luck` what happens.

    `skills[0, rule]` is the number of questions after which the present worker forgets the rule,
    and `skills[1, rule]` says whether they know it now.
    """

    problem: Problem
    max_stay: float
    skills: Floats
    people: np.random.Generator
    luck: np.random.Generator

    def job(self, records: Floats, logged: bool) -> tuple[Any, ...]:
        """Return the arguments for a kernel. numba is slow to type a tuple with a generator."""
        return (self.problem, self.max_stay, self.skills, records, logged), self.people, self.luck


class Program(Protocol):
    """A policy's decisions. All that it remembers of a worker is one array, their state."""

    def begin(self) -> Any:
        """Return the state of a new worker."""

    def decide(self, state: Any, tested: int, rng: np.random.Generator) -> tuple[int, int]:
        """Return the next action's kind and rule. `tested` is the rule just tested, or NONE."""

    def advance(self, state: Any, kind: int, rule: int, correct: int) -> None:
        """Update the state for an event."""

    def employ(self, workforce: Workforce, records: Floats, logged: bool) -> Ints:
        """Simulate a worker for each row of `records`. Return their events if `logged`."""


class Tutor:
    """One worker's progress under a policy. `policy.start()` makes one.

    Attributes
    ----------
    events
        The (kind, rule, correct) codes of everything recorded so far.

    Examples
    --------
    >>> import crowdlib as cl
    >>> tutor = cl.Tutorial(cl.TeachingModel(), repeats=1).start()
    >>> tutor.next()
    Action(kind='test', rule=0)
    >>> tutor.record(False)
    >>> tutor.next()
    Action(kind='teach', rule=0)
    """

    def __init__(self, program: Program, rates: Rates, rng: np.random.Generator | None = None):
        self.events: list[tuple[int, int, int]] = []
        self._rng, self._left = rng or np.random.default_rng(0), False
        self._offered: tuple[int, int] | None = None
        self._adopt(program, rates)

    def _adopt(self, program: Program, rates: Rates) -> None:
        self._program, self._rates, self._state = program, rates, program.begin()
        for event in self.events:
            program.advance(self._state, *event)

    @property
    def knows(self) -> Floats:
        """The probability that the worker now knows each rule, under the policy's model."""
        belief = new_worker(self._rates)
        for event in self.events:
            if event[0] != LEAVE:
                update(belief, self._rates, *event)
        return belief[:, -1] @ belief[:, :-1]

    def next(self) -> Action:
        """Return the action to take now. It stays the same until it is recorded."""
        if self._left:
            raise ValueError("This worker has left. Call start() on the policy for a new one")
        if self._offered is None:
            tested = self.events[-1][1] if self.events and self.events[-1][0] == TEST else NONE
            self._offered = self._program.decide(self._state, tested, self._rng)
        return Action.of(*self._offered)

    def record(self, correct: bool | None = None) -> None:
        """Record that the action was done: `correct` is True or False after a test, else None."""
        if self._offered is None:
            raise ValueError("There is no action to record: call next() first")
        kind, rule = self._offered
        if kind == TEST and not (np.isscalar(correct) and correct in (0, 1)):
            raise ValueError(f"correct must be True or False after a test, not {correct!r}")
        if kind != TEST and correct is not None:
            raise ValueError(f"correct must be None after {KINDS[kind]!r}, not {correct!r}")
        if kind != REJECT:  # Rejection is final, so it stays on offer.
            self.events.append((kind, rule, NONE if correct is None else int(correct)))
            self._program.advance(self._state, *self.events[-1])
            self._offered = None

    def leave(self) -> None:
        """Record that the worker left instead of doing the action."""
        if not self._left and self._offered != (REJECT, NONE):
            self.events.append((LEAVE, NONE, NONE))
        self._offered, self._left = None, True


class Policy(Protocol):
    """Whatever starts a tutor, or an object with its three methods, for each new worker."""

    def start(self) -> Any: ...


class BuiltInPolicy:
    """A policy that the simulator runs in compiled form. One that `learns` overrides all this."""

    model: TeachingModel
    program: Program
    learns = False

    @property
    def tells(self) -> bool:
        """Whether it may give a lesson with no test before it."""
        return self.model.tell

    def start(self) -> Tutor:
        """Return the tutor of a new worker."""
        return Tutor(self.program, self.model.rates)

    def copy(self, rng: np.random.Generator) -> Self:
        """Return the policy for one run of a simulation."""
        return self

    def employ(self, workforce: Workforce, records: Floats, logged: bool) -> Ints:
        """Simulate a worker for each row of `records`. Return their events if `logged`."""
        return self.program.employ(workforce, records, logged)
