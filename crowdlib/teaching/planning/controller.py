"""Policies as finite-state controllers, and their exact value.

A controller is a table with a row per node. At a node the worker first
does a run of work, and then is tested, taught or rejected, unless the node's kind is WORK. After
a test, its result says whether a lesson follows and which node is next. Work reveals nothing, so
a whole run of it is one step here.

A node's value, as a function of the worker's class and skills, solves a linear system. Skills
are numbered so that bit r of the number says whether rule r is known.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdlib._jit import ZERO, kernel, light_kernel
from crowdlib._types import Floats, Ints
from crowdlib.teaching.actions import REJECT, TEACH, TEST
from crowdlib.teaching.belief import new_worker
from crowdlib.teaching.model import Rates, TeachingModel

# The columns of a controller. LESSON and NEXT each have two: after a wrong and a right answer.
RUN, KIND, RULE, LESSON, NEXT, COLUMNS = 0, 1, 2, 3, 5, 7
MOST_STATES = 4096


class Controller(NamedTuple):
    """A policy that needs no belief. It starts at node `first`; RUN is an index into `runs`.

    Tests that follow work are scored. After `grace` of them, a worker whose share of right
    answers is below `pass_mark` is rejected.
    """

    nodes: Ints
    runs: Ints
    first: int = 0
    pass_mark: float = 0.0
    grace: int = 0


class Problem(NamedTuple):
    """A model as kernels need it, with what each length of a run of work does.

    `earned[run, class, skills]` is the discounted reward of `runs[run]` work actions,
    `carry[run, class]` the discounted probability of staying through them, and
    `keep[run, class, rule]` that of not forgetting. `runs` starts with 0 and 1.
    """

    rates: Rates
    cost: float
    teach_cost: float
    discount: float
    tell: bool
    runs: Ints
    earned: Floats
    carry: Floats
    keep: Floats


def skill_table(rules: int) -> Floats:
    """Return `known[skills, rule]`, 0 or 1, for every combination of skills."""
    return (np.arange(2**rules)[:, None] >> np.arange(rules) & 1).astype(float)


def work_reward(model: TeachingModel) -> Floats:
    """Return `reward[class, skills]` of one answer to a real question, net of its pay."""
    skills = skill_table(model.rules)
    accuracy = [model.accuracy(skills, group) for group in range(len(model.rates.share))]
    return model.utility * model.gain(accuracy) - model.cost


def problem_of(model: TeachingModel, runs: Ints) -> Problem:
    """Return the problem for runs of work of these lengths, which start 0, 1."""
    rates = model.rates
    survive = model.discount * (1 - rates.leave)
    earned = _earned((1 - rates.leave[:, None]) * work_reward(model), survive, 1 - rates.lose, runs)
    carry, keep = survive ** runs[:, None], (1 - rates.lose) ** runs[:, None, None]
    costs = (model.cost, model.teach_cost, model.discount, bool(model.tell))
    return Problem(rates, *costs, runs, earned, carry, keep)


def horizon(model: TeachingModel) -> float:
    """Return the discounted number of questions of the class that stays longest."""
    return 1 / (1 - model.discount * float(1 - model.rates.leave.min()))


def evaluate(problem: Problem, nodes: Ints, value: Floats, sweeps: int) -> tuple[float, int]:
    """Bring `value` to the controller's own. Return a bound on its error, and the sweeps made."""
    staying = 1.0 if problem.tell else float(1 - problem.rates.leave.min())
    reach = 1 / (1 - problem.discount * staying)  # Each sweep is a contraction.
    scale = float(np.abs(problem.earned).max()) + problem.cost + problem.teach_cost
    change, made = settle(problem, nodes, value, 1e-8 * scale / reach, sweeps)
    return change * reach, made


def expected_reward(model: TeachingModel, controller: Controller, discounted: bool) -> float:
    """Return the exact mean reward of a new worker under a controller that has no pass mark."""
    if not fits(model, MOST_STATES):
        raise ValueError("There are too many rules for an exact reward: use simulate_teaching")
    if not discounted:
        if model.rates.leave.min() < 1e-9:
            raise ValueError("With a p_leave of 0, only the discounted reward is finite")
        model = replace(model, discount=1, tell=False)
    problem = problem_of(model, controller.runs)
    value = np.zeros((len(controller.nodes), *problem.earned.shape[1:]))
    evaluate(problem, controller.nodes, value, 10**7)
    chances = np.empty_like(value[0])
    spread(new_worker(model.rates), chances)
    return float(model.rates.share @ (chances * value[controller.first]).sum(axis=1))


def fits(model: TeachingModel, states: int) -> bool:
    """Return whether the model has at most this many combinations of class and skills."""
    return len(model.rates.share) << model.rules <= states


@light_kernel
def _forget(value: Floats, rule: int, keep: float) -> None:
    """Turn a value after forgetting into the value before it."""
    bit = 1 << rule
    for low in range(len(value) // 2):
        unknown = ((low >> rule) << (rule + 1)) | (low & (bit - 1))
        value[unknown + bit] = value[unknown] + keep * (value[unknown + bit] - value[unknown])


@kernel
def _earned(once: Floats, survive: Floats, keep: Floats, runs: Ints) -> Floats:
    earned = np.zeros((len(runs), once.shape[0], once.shape[1]))
    later = np.empty(once.shape[1])
    for run in range(len(runs)):
        for group in range(len(once)):
            total, done = earned[run, group], 0
            for digit in range(62, -1, -1):  # Double the run, and add one, as its digits say.
                for extra in (done, (runs[run] >> digit) & 1):
                    if extra == 0:
                        continue
                    for skills in range(len(total)):
                        later[skills] = once[group, skills] if extra == 1 else total[skills]
                    for rule in range(keep.shape[1]):
                        _forget(later, rule, keep[group, rule] ** done)
                    for skills in range(len(total)):
                        total[skills] += survive[group] ** done * later[skills]
                    done += extra
    return earned


@kernel
def sweep(problem: Problem, nodes: Ints, value: Floats, first: int, last: int) -> float:
    """Recompute `value[node, class, skills]` from node `last` - 1 down. Return the top change."""
    _, learn, lose, slip, guess, leave, _ = problem.rates
    earned, carry, keep, discount = problem.earned, problem.carry, problem.keep, problem.discount
    groups, rules = lose.shape
    states = value.shape[2]
    then = np.empty(states)  # The value once the run is over.
    change = 0.0
    for node in range(last - 1, first - 1, -1):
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
                    skills = ((low >> rule) << (rule + 1)) | (low & (bit - 1))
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
                _forget(then, other, kept)
            for skills in range(states):
                new = earned[run, group, skills] + carry[run, group] * then[skills]
                change = max(change, abs(new - value[node, group, skills]))
                value[node, group, skills] = new
    return change


@light_kernel
def settle(
    problem: Problem, nodes: Ints, value: Floats, tolerance: float, sweeps: int
) -> tuple[float, int]:
    """Sweep until no value changes by more than `tolerance`. Return the change and the count."""
    change, made = np.inf, 0
    while made < sweeps and change > tolerance:
        change = sweep(problem, nodes, value, ZERO, len(nodes))
        made += 1
    return change, made


@light_kernel
def spread(belief: Floats, chances: Floats) -> None:
    """Fill `chances[class, skills]` with the probability of the skills given the class."""
    for group in range(len(belief)):
        chances[group, 0] = 1.0
        for rule in range(belief.shape[1] - 1):
            for skills in range(1 << rule):
                chances[group, skills + (1 << rule)] = chances[group, skills] * belief[group, rule]
                chances[group, skills] *= 1 - belief[group, rule]
