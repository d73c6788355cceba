"""Point-based policy iteration: the planner's policy, and so its lower bound.

Each node of a controller has a witness, a belief at which it is meant to be used. `_improved`
gives every node the run, action and successors that are best at its witness. `_grown` adds nodes
for beliefs that workers really reach. Nothing here has to be exact, because the controller that
comes out is evaluated exactly.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crowdlib._jit import kernel
from crowdlib._types import Floats, Ints
from crowdlib.teaching.actions import REJECT, TEACH, TEST, WORK
from crowdlib.teaching.belief import assign, new_worker, observe, p_pass, stay, teach
from crowdlib.teaching.planning.backup import EVERY_RUN, Lookahead, backup, best_node
from crowdlib.teaching.planning.controller import COLUMNS, KIND, LESSON, NEXT, RULE, RUN
from crowdlib.teaching.planning.evaluation import WorkRuns, evaluate, settle, work_runs
from crowdlib.teaching.planning.index import beliefs_met
from crowdlib.teaching.pomdp import Problem

# Node 0 is for a new worker. The nodes that reject and that work for ever never change.
REJECTING, _FOR_EVER, _FIXED = 1, 2, 3
_MOST_NODES = 4096
_RUNG = 1.07


class Draft(NamedTuple):
    """A controller being improved, with each node's value and `witness[node]`, a belief."""

    nodes: Ints
    value: Floats
    witness: Floats

    def lookahead(self, runs: WorkRuns) -> Lookahead:
        """Return a copy of the nodes and values, laid out for backups."""
        return Lookahead(runs, self.nodes.copy(), self.value.transpose(1, 2, 0).copy())


def lower_bounds(
    problem: Problem, rng: np.random.Generator
) -> Iterator[tuple[float, float, Lookahead]]:
    """Yield ever larger controllers, each after its value and the operations that it took."""
    rungs = math.ceil(math.log(16 * problem.horizon, _RUNG))  # Nothing later than that counts.
    runs = work_runs(problem, np.unique(np.append(0, _RUNG ** np.arange(rungs + 1)).astype(int)))
    draft, size, states, rules = _first_draft(runs), 16, problem.states, len(problem.need)
    if rules > 3:  # Teaching may pay only after more lessons than a random search strings up.
        met = beliefs_met(problem, 24 * rules, rng)
        draft = _improved(runs, _extended(draft, met, np.full(len(met), _FOR_EVER)), 1)
        size += len(met)
    while size <= _MOST_NODES:
        reach = EVERY_RUN if size * size * states < 40_000 else 1
        draft = _improved(runs, _grown(runs, draft, size, rng), reach)
        error, sweeps = evaluate(runs, draft.nodes, draft.value, 100_000)
        ahead, used = draft.lookahead(runs), len(draft.nodes)
        work = used * (used * 4 * (states + 5 * rules) + sweeps * 0.7 * states * rules)
        yield best_node(ahead.table, draft.witness[0])[1] - error, work + 5e5, ahead
        size = round(size * 1.6)


def _first_draft(runs: WorkRuns) -> Draft:
    """Return the controller that rejects everyone."""
    nodes = np.zeros((_FIXED, COLUMNS), dtype=np.int64)
    nodes[:, KIND] = REJECT
    nodes[_FOR_EVER, [RUN, KIND, NEXT]] = len(runs.lengths) - 1, WORK, _FOR_EVER
    value = np.zeros((_FIXED, *runs.earned.shape[1:]))
    value[_FOR_EVER] = runs.earned[-1]
    return Draft(nodes, value, np.array([new_worker(runs.problem.rates)] * _FIXED))


def _grown(runs: WorkRuns, draft: Draft, size: int, rng: np.random.Generator) -> Draft:
    """Return the draft with up to `size` nodes. Each new one starts as a copy of an old one."""
    beliefs, used = np.empty((4 * size, *draft.witness.shape[1:])), np.empty(4 * size, np.int64)
    start, stay = draft.witness[0], runs.problem.horizon
    _visit(draft.lookahead(runs), stay, start, start.copy(), beliefs, used, rng)
    witness = np.concatenate([draft.witness, beliefs])
    # Beliefs count as one if they agree to within a step that shrinks as the draft grows.
    keys = np.rint(witness.reshape(len(witness), -1) * max(100, size / 2)).astype(np.int16)
    first = np.unique(keys.view(f"V{keys[0].nbytes}"), return_index=True)[1]
    old = len(draft.nodes)
    new = np.sort(first[first >= old])[: size - old]
    return _extended(draft, witness[new], used[new - old])


def _extended(draft: Draft, witness: Floats, like: Ints) -> Draft:
    rows = np.concatenate([np.arange(len(draft.nodes)), like])
    return Draft(draft.nodes[rows], draft.value[rows], np.concatenate([draft.witness, witness]))


def _improved(runs: WorkRuns, draft: Draft, reach: int) -> Draft:
    """Improve the draft in place."""
    nodes, value, witness = draft
    tolerance, sweeps = 1e-4 * runs.problem.cost, min(int(runs.problem.horizon), 2000)
    for places in (reach, 3, 1):
        table = draft.lookahead(runs).table
        for node in [*range(len(nodes) - 1, _FIXED - 1, -1), 0]:
            backup(runs, table, witness[node], places, nodes[node])
            settle(runs, nodes, value, node, node + 1, 0.0, 1)
            table[..., node] = value[node]
        settle(runs, nodes, value, 0, len(nodes), tolerance, sweeps)
    return draft


@kernel
def _visit(
    ahead: Lookahead,
    horizon: float,
    start: Floats,
    belief: Floats,
    beliefs: Floats,
    used: Ints,
    rng: np.random.Generator,
) -> None:
    """Fill `beliefs` with those that simulated workers reach, and `used` with the node at each.

    Now and then, and always where the controller would stop trying, a step is instead a test of
    a random rule, and usually its lesson. That finds teaching which pays only when it is long.
    """
    (problem, lengths, _, _, _), nodes, table = ahead
    _, learn, lose, slip, guess, leave, _ = problem.rates
    rules, node, steps = lose.shape[1], 0, 0
    for visit in range(len(used)):
        run, kind, rule = lengths[nodes[node, RUN]], nodes[node, KIND], nodes[node, RULE]
        final = kind != TEST and kind != TEACH
        strays = final or rng.random() < 0.1
        if strays:
            run = int(min(run, horizon) * rng.random() ** 2)
            kind, rule = TEST, int(rng.random() * rules)
        alive = problem.discount ** (run + 1) * stay(belief, lose, leave, run)
        correct = 0
        if kind == TEST:
            correct = int(rng.random() < p_pass(belief, slip, guess, rule))
            observe(belief, slip, guess, rule, correct)
            alive *= stay(belief, lose, leave, 1)
        if rng.random() < 0.75 if strays else kind == TEACH or nodes[node, LESSON + correct]:
            teach(belief, learn, rule)
        node = best_node(table, belief)[0] if strays else nodes[node, NEXT + correct]
        assign(beliefs[visit], belief)
        used[visit], steps = node, steps + 1
        if final:
            alive *= 1 - 0.1 / rules
        if rng.random() > alive or steps > len(used) // 4:
            assign(belief, start)
            node = steps = 0
