"""Policies as finite-state controllers, which need no belief.

A controller is a table with a row per node. At a node the worker first does a run of work, and
then is tested, taught or rejected, unless the node's kind is WORK. After a test, its result says
whether a lesson follows and which node is next. Work reveals nothing, so a run of it is one step.
"""

from typing import Any, NamedTuple

import numpy as np

from crowdlib._jit import helper, kernel
from crowdlib._types import Floats, Ints
from crowdlib.teaching.actions import NONE, REJECT, TEACH, TEST, WORK
from crowdlib.teaching.simulation import employ
from crowdlib.teaching.tutor import Workforce

# The columns of a controller. LESSON and NEXT each have two: after a wrong and a right answer.
RUN, KIND, RULE, LESSON, NEXT, COLUMNS = 0, 1, 2, 3, 5, 7
# A worker's state: the node, the work done there, the lesson due, and the tests taken and passed.
_NODE, _DONE, _DUE, _TESTS, _RIGHT = range(5)


class Controller(NamedTuple):
    """A `Program` that starts at node `first`. The column RUN is an index into `runs`.

    Tests that follow work are scored. After `grace` of them, a worker whose share of right
    answers is below `pass_mark` is rejected.
    """

    nodes: Ints
    runs: Ints
    first: int = 0
    pass_mark: float = 0.0
    grace: int = 0

    def begin(self) -> Ints:
        return np.array([self.first, 0, NONE, 0, 0])

    def decide(self, state: Ints, tested: int, rng: np.random.Generator) -> tuple[int, int]:
        kind, rule, _ = _decide(self, state, tested, rng)
        return int(kind), int(rule)

    def advance(self, state: Ints, kind: int, rule: int, correct: int) -> None:
        _advance(self, state, kind, rule, correct, 1)

    def employ(self, workforce: Workforce, records: Floats, logged: bool) -> Ints:
        return _employ(self, self.begin(), self.begin(), *workforce.job(records, logged))


@helper
def _decide(controller: Controller, state: Ints, tested: int, rng: Any) -> tuple[int, int, int]:
    """Return the kind and rule of the next action, and how many times in a row it is due."""
    nodes, runs, _, pass_mark, grace = controller
    node, tests = state[_NODE], state[_TESTS]
    if tests >= grace and state[_RIGHT] < pass_mark * tests - 1e-9:
        return REJECT, NONE, 1
    if state[_DUE] != NONE:
        return TEACH, state[_DUE], 1
    if state[_DONE] < runs[nodes[node, RUN]]:
        return WORK, NONE, runs[nodes[node, RUN]] - state[_DONE]
    return nodes[node, KIND], NONE if nodes[node, KIND] == REJECT else nodes[node, RULE], 1


@helper
def _advance(
    controller: Controller, state: Ints, kind: int, rule: int, correct: int, times: int
) -> None:
    """Move the state past an action that was done `times` times."""
    nodes, node, outcome = controller.nodes, state[_NODE], max(correct, 0)
    if kind == TEACH and state[_DUE] != NONE:
        state[_DUE] = NONE
        return
    if kind == WORK:
        state[_DONE] += times
        if nodes[node, KIND] != WORK or state[_DONE] < controller.runs[nodes[node, RUN]]:
            return
    if kind == TEST:
        if state[_DONE] > 0:
            state[_TESTS] += 1
            state[_RIGHT] += outcome
        state[_DUE] = rule if nodes[node, LESSON + outcome] else NONE
    state[_NODE], state[_DONE] = nodes[node, NEXT + outcome], 0


@kernel
def _employ(
    controller: Controller, start: Ints, state: Ints, job: Any, people: Any, luck: Any
) -> Ints:
    return employ(_decide, _advance, controller, start, state, job, people, luck)
