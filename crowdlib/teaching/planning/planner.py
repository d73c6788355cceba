"""The best policy for a known model, between two proven bounds.

Two searches take turns. One improves a policy, whose value is a lower bound on the optimum. The
other tightens an upper bound.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crowdlib import _checks
from crowdlib._types import Seed
from crowdlib.teaching.actions import NONE, Action
from crowdlib.teaching.belief import new_worker
from crowdlib.teaching.model import TeachingModel, checked
from crowdlib.teaching.planning.backup import Lookahead, best_node
from crowdlib.teaching.planning.controller import Controller
from crowdlib.teaching.planning.evaluation import MOST_STATES, expected_reward
from crowdlib.teaching.planning.grid import grid_bounds, live_axes
from crowdlib.teaching.planning.improve import REJECTING, lower_bounds
from crowdlib.teaching.planning.index import Index
from crowdlib.teaching.planning.product_bound import product_bound
from crowdlib.teaching.planning.tuning import CONFIDENCE, tuned_index
from crowdlib.teaching.pomdp import Problem
from crowdlib.teaching.tutor import BuiltInPolicy

_UNIT = 2e9  # Operations in one unit of effort. Each is about a nanosecond's work.
_AUTO_STATES = 128
_FINE_AXES = 4  # A grid with more axes than this is too coarse to give the best upper bound.

# A search yields a policy's value, the operations spent, and the policy for new and any workers.
_Policies: TypeAlias = Iterator[tuple[float, float, tuple[Controller | Index, Lookahead | Index]]]


@dataclass(frozen=True, eq=False, repr=False)
class Plan(BuiltInPolicy):
    """A policy, with bounds on the discounted value of a new worker.

    Attributes
    ----------
    lower, upper
        `lower` <= the value of this policy <= the best value of any policy <= `upper`.
    confidence
        1 if `lower` is proven. Otherwise it comes from simulation, and holds at this confidence.
    reached
        Whether `gap` is as small as was asked. If not, the effort ran out first.
    method
        "exact" or "index".
    history
        A table of `lower` and `upper` against the `effort` spent so far.

    Examples
    --------
    >>> import crowdlib as cl
    >>> policy = cl.plan(cl.TeachingModel())
    >>> policy.gap <= 0.005, policy.start().next().kind
    (True, 'test')
    """

    model: TeachingModel
    lower: float
    upper: float
    confidence: float
    reached: bool
    method: str
    history: pd.DataFrame
    program: Controller | Index
    advisor: Lookahead | Index

    def __repr__(self) -> str:
        proof = "proven" if self.confidence == 1 else f"lower at {self.confidence:.1%} confidence"
        outcome = "reached" if self.reached else "not reached"
        return f"Plan({self.lower:.4f} to {self.upper:.4f}, {proof}, gap {outcome})"

    @property
    def gap(self) -> float:
        """The most that any policy could earn above this one."""
        return self.upper - self.lower

    def action(self, belief: ArrayLike, tested: int | None = None) -> Action:
        """Return the best action for a worker with any past, on this policy's path or off it.

        `belief` is the probability of knowing each rule, or one worker's `WorkerBeliefs.belief`.
        `tested` is the rule that the worker has just been tested on, so that its lesson may follow.

        Examples
        --------
        >>> import crowdlib as cl
        >>> cl.plan(cl.TeachingModel()).action([0.9, 0.1])
        Action(kind='test', rule=1)
        """
        return Action.of(*self._advice(belief, tested)[:2])

    def value(self, belief: ArrayLike, tested: int | None = None) -> float:
        """Return the discounted reward to come from such a worker; rough for an index policy."""
        return self._advice(belief, tested)[2]

    def expected_reward(self, *, discounted: bool = False) -> float:
        """Return the exact mean reward of a new worker, for a plan of the exact method."""
        if isinstance(self.program, Index):
            raise ValueError("An index policy has no exact reward: use simulate_teaching")
        return expected_reward(self.model.problem, self.program, discounted)

    def _advice(self, belief: ArrayLike, tested: int | None) -> tuple[int, int, float]:
        rule = NONE if tested is None else _checks.count("tested", tested, 0, self.model.rules - 1)
        array, given = new_worker(self.model.rates), np.asarray(belief, dtype=float)
        rules, in_range = self.model.rules, np.all(abs(given - 0.5) <= 0.5 + 1e-9)
        if given.shape not in (array.shape, (rules,)) or not in_range:
            raise ValueError(f"belief must be {rules} probabilities, one a rule, not {belief!r}")
        array[:, : given.shape[-1]] = given  # One row of rules holds for every class.
        return self.advisor.advice(array, rule)


def plan(
    model: TeachingModel,
    gap: float = 0.005,
    *,
    relative_gap: float = 0.0,
    effort: float = 1.0,
    method: str = "auto",
    rng: Seed = 0,
) -> Plan:
    """Return the best policy found, with a lower and an upper bound on the optimal value.

    Parameters
    ----------
    gap, relative_gap
        Stop when `upper - lower` is at most `gap`, or at most this share of `lower`.
    effort
        Stop in any case after this much work, counted in operations and never by the clock.
        One unit takes a few seconds.
    method
        "exact" values every combination of class and skills, and proves its lower bound. "index"
        handles any number of rules, and simulates it. "auto" is exact up to 128 combinations.
    rng
        The seed for the beliefs that the search visits.

    Examples
    --------
    >>> import crowdlib as cl
    >>> policy = cl.plan(cl.TeachingModel(), gap=0.005)
    >>> policy.reached, round(policy.lower, 1)
    (True, 2.4)
    """
    problem, stream = checked(model).problem, _checks.generator(rng)
    gap = _checks.number("gap", gap, 0)
    relative_gap = _checks.number("relative_gap", relative_gap, 0)
    budget = _UNIT * _checks.number("effort", effort, 0, 1e4, above=True)

    if _checks.choice("method", method, ("auto", "exact", "index")) == "auto":
        method = "exact" if problem.states <= _AUTO_STATES else "index"
    if method == "exact" and problem.states > MOST_STATES:
        raise ValueError(
            f'method="exact" is limited to {MOST_STATES} combinations of class and skills'
        )

    below = _controllers(problem, stream) if method == "exact" else _index(problem, budget, stream)
    above = _upper_bounds(problem, budget)
    (lower, work, programs), (upper, other_work) = next(below), next(above)
    spent, searching = [work, other_work], [0, 1]
    weights = (3 if sum(live_axes(problem)) <= _FINE_AXES else 0.5, 1)  # Favour the slower side.
    history = [(sum(spent), lower, upper)]
    while searching and sum(spent) < budget and upper - lower > max(gap, relative_gap * lower):
        side = min(searching, key=lambda side: spent[side] * weights[side])
        try:
            if side == 0:
                bound, work, found = next(below)
                lower, programs = (bound, found) if bound > lower else (lower, programs)
            else:
                bound, work = above.send(upper - lower)
                upper = min(upper, bound)
        except StopIteration:
            searching.remove(side)
            continue
        spent[side] += work
        history.append((sum(spent), lower, upper))

    reached = bool(upper - lower <= max(gap, relative_gap * lower))
    confidence = 1.0 if method == "exact" or lower == 0 else CONFIDENCE
    table = pd.DataFrame(np.array(history) / [_UNIT, 1, 1], columns=["effort", "lower", "upper"])
    bounds = float(min(lower, upper)), float(upper)
    return Plan(model, *bounds, confidence, reached, method, table, *programs)


def _controllers(problem: Problem, rng: np.random.Generator) -> _Policies:
    for lower, work, ahead in lower_bounds(problem, rng):
        first = best_node(ahead.table, new_worker(problem.rates))[0]
        if lower <= 0:  # Rejecting everyone earns exactly nothing.
            lower, first = 0.0, REJECTING
        yield lower, work, (Controller(ahead.nodes, ahead.runs.lengths, first), ahead)


def _index(problem: Problem, budget: float, rng: np.random.Generator) -> _Policies:
    index, lower = tuned_index(problem, budget, rng)
    yield lower, 0.5 * budget, (index, index)


def _upper_bounds(problem: Problem, budget: float) -> Generator[tuple[float, float], float, None]:
    """Yield the product bound where a grid has too many axes to be fine, and then the grids'."""
    if sum(live_axes(problem)) > _FINE_AXES:
        per_call = 2e6 * len(problem.rates.share) + 3e5 * problem.rates.know.size
        calls = int(np.clip(budget / per_call, 8, 120))
        yield product_bound(problem, calls), min(calls * per_call, 0.25 * budget)
    yield from grid_bounds(problem)
