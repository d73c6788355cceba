"""The exact value of a controller.

A node's value, as a function of the worker's class and skills, solves a linear system. Skills
are numbered as in `skill_table`.
"""

from typing import NamedTuple

import numpy as np

from crowdlib._jit import borrowed, helper, kernel
from crowdlib._types import Floats, Ints
from crowdlib.teaching.actions import REJECT, TEACH, TEST
from crowdlib.teaching.belief import new_worker
from crowdlib.teaching.planning.controller import KIND, LESSON, NEXT, RULE, RUN, Controller
from crowdlib.teaching.pomdp import Problem, reward_table, skill_table

MOST_STATES = 4096


class WorkRuns(NamedTuple):
    """What each length of a run of work does in a problem. `lengths` starts with 0 and 1.

    `earned[run, class, skills]` is the discounted reward of `lengths[run]` work actions,
    `carry[run, class]` the discounted probability of staying through them, and
    `keep[run, class, rule]` that of not forgetting.
    """

    problem: Problem
    lengths: Ints
    earned: Floats
    carry: Floats
    keep: Floats


def work_runs(problem: Problem, lengths: Ints) -> WorkRuns:
    """Return the runs of these lengths.

    The reward is a sum over sets of rules, each term of which needs its whole set to be known.
    Such a term decays geometrically, so its total over a run has a closed form.
    """
    stays, keep = 1 - problem.rates.leave, 1 - problem.rates.lose
    survive, sets = problem.discount * stays, skill_table(len(problem.need))
    decay = survive[:, None] * np.prod(keep[:, None] ** sets, axis=-1)
    terms = _over_subsets(stays[:, None] * reward_table(problem), -1) / (1 - decay)
    earned = _over_subsets(terms * (1 - decay ** lengths[:, None, None]), 1)
    carry, keep = survive ** lengths[:, None], keep ** lengths[:, None, None]
    return WorkRuns(problem, lengths, earned, carry, keep)


def _over_subsets(table: Floats, sign: int) -> Floats:
    """Replace each set's entry by the sum over its subsets or, with a `sign` of -1, undo that."""
    for rule in range(table.shape[-1].bit_length() - 1):
        pairs = table.reshape(-1, 2, 1 << rule)
        pairs[:, 1] += sign * pairs[:, 0]
    return table


def evaluate(runs: WorkRuns, nodes: Ints, value: Floats, sweeps: int) -> tuple[float, int]:
    """Bring `value` to the controller's own. Return a bound on its error, and the sweeps made."""
    problem = runs.problem
    reach = 1 / (1 - problem.discount) if problem.tell else problem.horizon  # A sweep contracts.
    scale = float(np.abs(runs.earned).max()) + problem.cost + problem.teach_cost
    change, made = settle(runs, nodes, value, 0, len(nodes), 1e-8 * scale / reach, sweeps)
    return change * reach, made


def expected_reward(problem: Problem, controller: Controller, discounted: bool) -> float:
    """Return the exact mean reward of a new worker under a controller that has no pass mark."""
    if problem.states > MOST_STATES:
        raise ValueError("There are too many rules for an exact reward: use simulate_teaching")
    if not discounted:
        if problem.rates.leave.min() < 1e-9:
            raise ValueError("With a p_leave of 0, only the discounted reward is finite")
        problem = problem._replace(discount=1.0, tell=False)
    runs = work_runs(problem, controller.runs)
    value = np.zeros((len(controller.nodes), *runs.earned.shape[1:]))
    evaluate(runs, controller.nodes, value, 10**7)
    chances = np.empty_like(value[0])
    spread(new_worker(problem.rates), chances)
    return float(problem.rates.share @ (chances * value[controller.first]).sum(axis=1))


@kernel
def settle(
    runs: WorkRuns, nodes: Ints, value: Floats, first: int, last: int, tolerance: float, sweeps: int
) -> tuple[float, int]:
    """Recompute `value[node, class, skills]`, from node `last` - 1 down to `first`, repeatedly.

    Stop when no value changes by more than `tolerance`. Return the change and the sweeps made.
    """
    (problem, _, earned, carry, keep), nodes, value = borrowed((runs, nodes, value))
    _, learn, lose, slip, guess, leave, _ = problem.rates
    (groups, rules), states, discount = lose.shape, value.shape[2], problem.discount
    then = np.empty(states)  # The value once the run is over.
    change, made, node = 0.0, 1, last
    while True:
        if node == first:
            if made >= sweeps or change <= tolerance:
                return change, made
            change, made, node = 0.0, made + 1, last
        node -= 1
        run, kind, rule = nodes[node, RUN], nodes[node, KIND], nodes[node, RULE]
        bit, tested = 1 << rule, kind == TEST
        for group in range(groups):
            for skills in range(states):
                then[skills] = -(1 - leave[group]) * problem.cost if tested else 0.0
            for correct in range(0 if kind == REJECT else 2 if tested else 1):
                after = nodes[node, NEXT + correct]
                lesson = kind == TEACH or nodes[node, LESSON + correct] == 1
                if_unknown, if_known, lost = 1.0, 1.0, 0.0
                if tested:
                    goes_on, lost = (1 - leave[group]) * discount, lose[group, rule]
                    if_unknown = goes_on * (guess[group] if correct else 1 - guess[group])
                    if_known = goes_on * (1 - slip[group] if correct else slip[group])
                for low in range(states // 2):
                    skills = _without(low, rule)
                    unknown, known = value[after, group, skills], value[after, group, skills + bit]
                    if lesson:
                        unknown += learn[group, rule] * (known - unknown)
                        unknown = discount * unknown - problem.teach_cost
                        known = discount * known - problem.teach_cost
                    then[skills] += if_unknown * unknown
                    then[skills + bit] += if_known * (known + lost * (unknown - known))
            # The other rules are forgotten over the test and the run at once.
            for other in range(rules):
                kept = keep[run, group, other]
                if tested and other != rule:
                    kept *= keep[1, group, other]
                for low in range(states // 2):
                    skills = _without(low, other)
                    then[skills + (1 << other)] *= kept
                    then[skills + (1 << other)] += (1 - kept) * then[skills]
            for skills in range(states):
                new = earned[run, group, skills] + carry[run, group] * then[skills]
                change = max(change, abs(new - value[node, group, skills]))
                value[node, group, skills] = new


@helper
def _without(number: int, rule: int) -> int:
    """Return the skills that come at this place among those that lack `rule`."""
    return number + (number >> rule << rule)


@helper
def spread(belief: Floats, chances: Floats) -> None:
    """Fill `chances[class, skills]` with the probability of the skills given the class."""
    for group in range(len(belief)):
        chances[group, 0] = 1.0
        for rule in range(belief.shape[1] - 1):
            for skills in range(1 << rule):
                chances[group, skills + (1 << rule)] = chances[group, skills] * belief[group, rule]
                chances[group, skills] *= 1 - belief[group, rule]
