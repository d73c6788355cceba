"""The best next step at one belief, given what each node of a controller is worth."""

from typing import NamedTuple

import numpy as np

from crowdlib._jit import borrowed, helper, kernel
from crowdlib._types import Floats, Ints
from crowdlib.teaching.actions import NONE, REJECT, TEACH, TEST, WORK
from crowdlib.teaching.belief import bayes, taught, teach
from crowdlib.teaching.planning.controller import COLUMNS, KIND, LESSON, NEXT, RULE, RUN
from crowdlib.teaching.planning.evaluation import WorkRuns, spread

EVERY_RUN = -1
TIE = 1e-10  # Rounding must not decide between equals.


class Lookahead(NamedTuple):
    """A controller's nodes, and their values as `table[class, skills, node]`."""

    runs: WorkRuns
    nodes: Ints
    table: Floats

    def advice(self, belief: Floats, tested: int) -> tuple[int, int, float]:
        """Return the kind and rule of the best action at `belief`, and the worker's value.

        `tested` is the rule whose test has just been answered, or NONE.
        """
        problem, (node, worth) = self.runs.problem, best_node(self.table, belief)
        if tested != NONE:
            teach(later := belief.copy(), problem.rates.learn, tested)
            after = problem.discount * best_node(self.table, later)[1] - problem.teach_cost
            if after > worth + TIE:
                return TEACH, tested, after
        row = np.zeros(COLUMNS, np.int64)
        row[RUN] = 1
        most = backup(self.runs, self.table, belief, 0, row)
        if row[RUN] > 0 or (self.nodes[node, RUN] > 0 and worth > most + TIE):
            return WORK, NONE, max(most, worth)
        return int(row[KIND]), NONE if row[KIND] == REJECT else int(row[RULE]), most


@kernel
def backup(runs: WorkRuns, table: Floats, belief: Floats, reach: int, row: Ints) -> float:
    """Rewrite `row` as the node that is worth the most at `belief`, and return that worth.

    Rejection is tried after every run of work. Tests and lessons are tried after no work, after
    the row's own run, and after the runs that are `reach` places longer and shorter, or
    else after `EVERY_RUN`.
    """
    (problem, _, earned, carry, keep), table, belief = borrowed((runs, table, belief))
    _, learn, lose, slip, guess, leave, _ = problem.rates
    (groups, states, size), rules, discount = table.shape, lose.shape[1], problem.discount
    slopes, folded = np.empty((groups, rules + 1, size)), np.empty((states, size))
    start, chances = np.empty((groups, states)), np.empty((groups, states))
    later, weight, shift = np.empty((groups, rules + 1)), np.empty(groups), np.empty(groups)
    worth, trial = np.empty(size), np.empty(COLUMNS, np.int64)
    spread(belief, start)
    own, most = row[RUN], -np.inf
    for run in range(len(earned)):
        before = 0.0
        for group in range(groups):
            for skills in range(states):
                before += belief[group, -1] * start[group, skills] * earned[run, group, skills]
        tried = run == 0 or run == own or abs(run - own) == reach or reach == EVERY_RUN
        for kind in (REJECT, TEST, TEACH):
            tested = kind == TEST
            if kind != REJECT:
                if not (tried and (tested or problem.tell)):
                    continue
                for group in range(groups):
                    for rule in range(rules):
                        kept = keep[run, group, rule] * keep[int(tested), group, rule]
                        later[group, rule] = belief[group, rule] * kept
                spread(later, chances)
                _slopes(table, later, chances, folded, slopes)
            for rule in range(1 if kind == REJECT else rules):
                total = before
                trial[RUN], trial[KIND], trial[RULE] = run, kind, rule
                trial[LESSON] = trial[LESSON + 1] = trial[NEXT] = trial[NEXT + 1] = 0
                for correct in range(0 if kind == REJECT else 2 if tested else 1):
                    top = -np.inf
                    for lesson in range(0 if tested else 1, 2):
                        mass = 0.0
                        for group in range(groups):
                            known = belief[group, rule] * keep[run, group, rule]
                            weight[group] = belief[group, -1] * carry[run, group]
                            if tested:
                                chance, known = bayes(known, slip[group], guess[group], correct)
                                weight[group] *= chance * (1 - leave[group])
                                known *= 1 - lose[group, rule]
                            known = taught(known, lesson * learn[group, rule])
                            shift[group] = known - later[group, rule]
                            mass += weight[group]
                        _price(slopes, rule, weight, shift, worth)
                        after = _first_best(worth)
                        branch = worth[after]
                        if lesson:
                            branch = discount * branch - mass * problem.teach_cost
                        if tested:
                            branch = discount * branch - mass * problem.cost
                        if branch > top + TIE:
                            top = branch
                            trial[LESSON + correct], trial[NEXT + correct] = lesson * tested, after
                    total += top
                if total > most + TIE:
                    most = total
                    for column in range(COLUMNS):
                        row[column] = trial[column]
    return most


@kernel
def best_node(table: Floats, belief: Floats) -> tuple[int, float]:
    """Return the node that is worth the most at `belief`, and that worth."""
    groups, states, size = table.shape
    chances, worth = np.empty((groups, states)), np.zeros(size)
    spread(belief, chances)
    for group in range(groups):
        for skills in range(states):
            chance = belief[group, -1] * chances[group, skills]
            for node in range(size):
                worth[node] += chance * table[group, skills, node]
    best = _first_best(worth)
    return best, worth[best]


@helper
def _slopes(table: Floats, belief: Floats, chances: Floats, folded: Floats, slopes: Floats) -> None:
    """Fill `slopes[class, rule, node]` with d value / d belief, and `[class, -1]` with value.

    A value is linear in each rule's belief, and an action changes that of one rule beyond the
    forgetting. So this one pass over `table[class, skills, node]` prices every action.
    """
    rules, size = belief.shape[1] - 1, table.shape[2]
    for group in range(len(belief)):
        source = table[group]
        for rule in range(rules - 1, -1, -1):
            half, known, slope = 1 << rule, belief[group, rule], slopes[group, rule]
            for node in range(size):
                slope[node] = 0.0
            for skills in range(half):
                chances[group, skills] += chances[group, skills + half]
                chance = chances[group, skills]
                low, high = source[skills], source[skills + half]
                # Levels write to rows of their own, which lets the compiler use vectors.
                out = folded[half + skills] if rule else slopes[group, rules]
                for node in range(size):
                    step = high[node] - low[node]
                    slope[node] += chance * step
                    out[node] = low[node] + known * step
            source = folded[half:]


@helper
def _price(slopes: Floats, rule: int, weight: Floats, shift: Floats, worth: Floats) -> None:
    """Fill each node's `worth` when each class has `weight` and its belief in `rule` has moved."""
    for group in range(len(weight)):
        level, slope = slopes[group, -1], slopes[group, rule]
        scale, moved = weight[group], shift[group]
        for node in range(len(worth)):
            so_far = worth[node] if group else 0.0
            worth[node] = so_far + scale * (level[node] + moved * slope[node])


@helper
def _first_best(worth: Floats) -> int:
    best, bar = 0, -np.inf
    for block in range(0, len(worth), 16):
        part, better = worth[block : block + 16], False
        for node in range(len(part)):  # This loop runs on vectors, and most blocks end with it.
            better |= part[node] > bar
        for node in range(len(part) if better else 0):
            if part[node] > bar:
                best, bar = block + node, part[node] + TIE
    return best
