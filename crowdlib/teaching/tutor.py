"""One worker under one policy: what to do next, and what has been seen so far.

A policy is any object whose `start()` returns something with the three methods of `Tutor`. The
built-in ones are also a `Program`, which the tutor and the simulator run with the same kernels.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from crowdlib._jit import light_kernel
from crowdlib._types import Floats, Ints
from crowdlib.teaching.actions import KINDS, LEAVE, NONE, REJECT, TEACH, TEST, WORK, Action
from crowdlib.teaching.belief import new_worker, update
from crowdlib.teaching.model import Rates
from crowdlib.teaching.planning.backup import Lookahead, advise
from crowdlib.teaching.planning.controller import KIND, LESSON, NEXT, RULE, RUN, Controller
from crowdlib.teaching.planning.index import Index, choose

# A cursor holds a worker's place: the node, the work done there, the lesson that is due, the
# rule that has just been tested, and the counts of tests and of right answers.
_NODE, _DONE, _DUE, _TESTED, _TESTS, _RIGHT, CURSOR = range(7)


class Program(NamedTuple):
    """A policy as kernels run it: a controller, or else one of two ways to act on the belief.

    `rates` are what the policy takes workers to be like. With probability `explore`, a policy
    that acts on the belief takes a random action other than rejection instead.
    """

    rates: Rates
    controller: Controller | None = None
    ahead: Lookahead | None = None
    by_rule: Index | None = None
    explore: float = 0.0

    def advice(self, belief: Floats, tested: int) -> tuple[int, int, float]:
        """Return the kind and rule of the best action at `belief`, and the worker's value."""
        if self.by_rule is not None:
            return choose(self.by_rule, belief, tested)[:3]
        assert self.ahead is not None, "a controller does not act on beliefs"
        return advise(self.ahead, belief, tested)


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

    def __init__(self, program: Program, rng: np.random.Generator | None = None) -> None:
        self.events: list[tuple[int, int, int]] = []
        self.program, self._rng = program, rng or np.random.default_rng(0)
        self._cursor, self._belief = np.empty(CURSOR, np.int64), new_worker(program.rates)
        self._offered: tuple[int, int] | None = None
        self._left = False
        begin(program.controller, self._cursor)

    @property
    def knows(self) -> Floats:
        """The probability that the worker now knows each rule, under the policy's model."""
        return self._belief[:, -1] @ self._belief[:, :-1]

    def next(self) -> Action:
        """Return the action to take now. It stays the same until it is recorded."""
        if self._left:
            raise ValueError("This worker has left. Call start() on the policy for a new one")
        if self._offered is None:
            self._offered = decide(*self.program, self._cursor, self._belief, self._rng)[:2]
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
            event = (kind, rule, NONE if correct is None else int(correct))
            advance(self.program.controller, self._cursor, *event, 1)
            update(self._belief, self.program.rates, *event)
            self.events.append(event)
            self._offered = None

    def leave(self) -> None:
        """Record that the worker left instead of doing the action."""
        if not self._left and self._offered != (REJECT, NONE):
            self.events.append((LEAVE, NONE, NONE))
        self._offered, self._left = None, True


class Policy(Protocol):
    """Whatever starts a tutor, or an object with its three methods, for each new worker."""

    def start(self) -> Any: ...


@light_kernel
def begin(controller: Controller | None, cursor: Ints) -> None:
    """Set the cursor for a new worker."""
    cursor[_NODE] = cursor[_DONE] = cursor[_TESTS] = cursor[_RIGHT] = 0
    cursor[_DUE] = cursor[_TESTED] = NONE
    if controller is not None:
        cursor[_NODE] = controller.first


@light_kernel
def decide(
    rates: Rates,
    controller: Controller | None,
    ahead: Lookahead | None,
    index: Index | None,
    explore: float,
    cursor: Ints,
    belief: Floats,
    rng: np.random.Generator,
) -> tuple[int, int, int]:
    """Return the kind and rule of the next action, and how many times in a row it is due."""
    tested, rules = cursor[_TESTED], rates.lose.shape[1]
    if controller is not None:
        nodes, runs, _, pass_mark, grace = controller
        node, tests = cursor[_NODE], cursor[_TESTS]
        if tests >= grace and cursor[_RIGHT] < pass_mark * tests - 1e-9:
            return REJECT, NONE, 1
        if cursor[_DUE] != NONE:
            return TEACH, cursor[_DUE], 1
        if cursor[_DONE] < runs[nodes[node, RUN]]:
            return WORK, NONE, runs[nodes[node, RUN]] - cursor[_DONE]
        return nodes[node, KIND], NONE if nodes[node, KIND] == REJECT else nodes[node, RULE], 1
    if explore > 0 and rng.random() < explore:
        pick = int(rng.random() * (rules + (1 if tested == NONE else 2)))
        if pick < rules:
            return TEST, pick, 1
        return (WORK, NONE, 1) if pick == rules else (TEACH, tested, 1)
    kind, rule = REJECT, NONE
    if ahead is not None:
        kind, rule, _ = advise(ahead, belief, tested)
    if index is not None:
        kind, rule, _, _ = choose(index, belief, tested)
    return kind, rule, 1


@light_kernel
def advance(
    controller: Controller | None, cursor: Ints, kind: int, rule: int, correct: int, times: int
) -> None:
    """Move the cursor past an action that was done `times` times."""
    cursor[_TESTED] = rule if kind == TEST else NONE
    if controller is not None:
        node = cursor[_NODE]
        if kind == TEACH and cursor[_DUE] != NONE:
            cursor[_DUE] = NONE
            return
        if kind == WORK:
            cursor[_DONE] += times
            run = controller.runs[controller.nodes[node, RUN]]
            if controller.nodes[node, KIND] != WORK or cursor[_DONE] < run:
                return
        outcome = max(correct, 0)
        if kind == TEST:
            if cursor[_DONE] > 0:  # Only gold that follows work is scored.
                cursor[_TESTS] += 1
                cursor[_RIGHT] += outcome
            cursor[_DUE] = rule if controller.nodes[node, LESSON + outcome] else NONE
        cursor[_NODE], cursor[_DONE] = controller.nodes[node, NEXT + outcome], 0
