"""Point-based policy iteration: the planner's policy, and so its lower bound.

Each node of a controller has a witness, a belief at which it is meant to be used. `improved`
gives every node the run, action and successors that are best at its witness. `grown` adds nodes
for beliefs that workers really reach. Nothing here has to be exact, because the controller that
comes out is evaluated exactly.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crowdlib._jit import ONE, kernel, light_kernel
from crowdlib._types import Floats, Ints
from crowdlib.teaching.actions import REJECT, TEACH, TEST, WORK
from crowdlib.teaching.belief import new_worker, observe, stay, teach
from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.planning.backup import EVERY_RUN, Lookahead, backup, best_node, lookahead
from crowdlib.teaching.planning.controller import (
    COLUMNS,
    KIND,
    LESSON,
    NEXT,
    RULE,
    RUN,
    Problem,
    evaluate,
    horizon,
    problem_of,
    settle,
    sweep,
)
from crowdlib.teaching.planning.index import beliefs_met

# Node 0 is for a new worker. The nodes that reject and that work for ever never change.
REJECTING, _FOR_EVER, _FIXED = 1, 2, 3
_MOST_NODES = 4096
_RUNG = 1.07


class Draft(NamedTuple):
    """A controller being improved, with each node's value and `witness[node]`, a belief."""

    nodes: Ints
    value: Floats
    witness: Floats


def lower_bounds(
    model: TeachingModel, rng: np.random.Generator
) -> Iterator[tuple[float, float, Lookahead]]:
    """Yield ever larger controllers, each after its value and the operations that it took."""
    problem = planning_problem(model)
    draft = first_draft(problem)
    size, states = 16, problem.earned[0].size
    if model.rules > 3:  # Teaching may pay only after more lessons than a random search strings up.
        met = beliefs_met(model, 24 * model.rules, rng)
        draft = improved(
            problem, _extended(draft, met, np.full(len(met), _FOR_EVER)), horizon(model)
        )
        size += len(met)
    while size <= _MOST_NODES:
        reach = EVERY_RUN if size * size * states < 40_000 else 1
        draft = improved(problem, grown(problem, draft, size, rng), horizon(model), reach)
        error, sweeps = evaluate(problem, draft.nodes, draft.value, 100_000)
        ahead = lookahead(problem, draft.nodes.copy(), draft.value)
        used = len(draft.nodes)
        work = used * (used * 4 * (states + 5 * model.rules) + sweeps * 0.7 * states * model.rules)
        yield best_node(ahead.table, draft.witness[0])[1] - error, work + 5e5, ahead
        size = round(size * 1.6)


def planning_problem(model: TeachingModel) -> Problem:
    """Return the problem with runs of work from none to so long that nothing later counts."""
    rungs = math.ceil(math.log(16 * horizon(model), _RUNG))
    runs = np.append(0, _RUNG ** np.arange(rungs + 1))
    return problem_of(model, np.unique(runs.astype(np.int64)))


def first_draft(problem: Problem) -> Draft:
    """Return the controller that rejects everyone."""
    nodes = np.zeros((_FIXED, COLUMNS), dtype=np.int64)
    nodes[:, KIND] = REJECT
    nodes[_FOR_EVER, [RUN, KIND, NEXT]] = len(problem.runs) - 1, WORK, _FOR_EVER
    value = np.zeros((_FIXED, *problem.earned.shape[1:]))
    value[_FOR_EVER] = problem.earned[-1]
    return Draft(nodes, value, np.array([new_worker(problem.rates)] * _FIXED))


def grown(problem: Problem, draft: Draft, size: int, rng: np.random.Generator) -> Draft:
    """Return the draft with up to `size` nodes. Each new one starts as a copy of an old one."""
    ahead = lookahead(problem, draft.nodes, draft.value)
    beliefs, used = _visits(ahead, draft.witness[0], 4 * size, rng)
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


def improved(problem: Problem, draft: Draft, questions: float, reach: int = 1) -> Draft:
    """Improve the draft in place, for workers who stay for about this many questions."""
    for places in (reach, 3, 1):
        _improve(problem, draft, lookahead(problem, draft.nodes, draft.value).table, places)
        settle(problem, draft.nodes, draft.value, 1e-4 * problem.cost, min(int(questions), 2000))
    return draft


@light_kernel
def _improve(problem: Problem, draft: Draft, table: Floats, reach: int) -> None:
    nodes, value, witness = draft
    for node in range(len(nodes) - 1, -1, -1):
        if 0 < node < _FIXED:
            continue
        backup(problem, table, witness[node], reach, nodes[node])
        sweep(problem, nodes, value, node, node + 1)
        for group in range(value.shape[1]):
            for skills in range(value.shape[2]):
                table[group, skills, node] = value[node, group, skills]


@kernel
def _visits(
    ahead: Lookahead, start: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Return beliefs that simulated workers reach, in order, and the node used at each.

    Now and then, and always where the controller would stop trying, a step is instead a test of
    a random rule, and usually its lesson. That finds teaching which pays only when it is long.
    """
    problem, nodes, table = ahead
    _, learn, lose, slip, guess, leave, _ = problem.rates
    rules = lose.shape[1]
    beliefs, used = np.empty((count, *start.shape)), np.empty(count, np.int64)
    belief, node, steps = start.copy(), 0, 0
    for visit in range(count):
        run, kind, rule = problem.runs[nodes[node, RUN]], nodes[node, KIND], nodes[node, RULE]
        final = kind in (REJECT, WORK)
        strays = final or rng.random() < 0.1
        if strays:
            run = int(min(run, 1 / (1 - problem.carry[1].max())) * rng.random() ** 2)
            kind, rule = TEST, int(rng.random() * rules)
        alive = problem.discount ** (run + 1) * stay(belief, lose, leave, run)
        correct = 0
        if kind == TEST:
            correct = int(rng.random() < observe(belief.copy(), slip, guess, rule, ONE))
            observe(belief, slip, guess, rule, correct)
            alive *= stay(belief, lose, leave, ONE)
        if rng.random() < 0.75 if strays else kind == TEACH or nodes[node, LESSON + correct]:
            teach(belief, learn, rule)
        node = best_node(table, belief)[0] if strays else nodes[node, NEXT + correct]
        for group in range(len(belief)):
            for column in range(rules + 1):
                beliefs[visit, group, column] = belief[group, column]
        used[visit], steps = node, steps + 1
        if final:
            alive *= 1 - 0.1 / rules
        if rng.random() > alive or steps > count // 4:
            belief, node, steps = start.copy(), 0, 0
    return beliefs, used
