"""Following each worker through a log under a given model: the forward filter.

Given the class, rules that no gold question links are independent. Each group of linked rules
keeps a probability for each of its joint states, and forgetting is applied when a rule is next
needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, inf, log, log1p

import numpy as np

from crowdlib._jit import borrowed, helper, kernel
from crowdlib._types import Bools, Floats, Ints
from crowdlib.tables.sources import Source
from crowdlib.teaching.actions import LEAVE, NONE, REJECT, TEACH, TEST, WORK
from crowdlib.teaching.baum_welch import GUESS, LEAVING, SHARE, SLIP, to_table
from crowdlib.teaching.belief import bayes
from crowdlib.teaching.chains import ALSO
from crowdlib.teaching.fitting.log import Log, read_log
from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.pomdp import Rates, p_correct


@dataclass(frozen=True, eq=False, repr=False)
class WorkerBeliefs:
    """What a log says of each worker after their last row.

    Attributes
    ----------
    workers, rules
        Names, in the order of the arrays' axes.
    belief
        [worker, class, rules + 1]: the probability of knowing each rule given the class, then the
        probability of the class. After gold that needs several rules these are marginals.
    tested
        The rule of the worker's last row if that was a test, so that a lesson may follow, else -1.
        Of several rules, it is the one least likely to be known.
    active
        False where the last row is "leave" or "reject".
    tests, right
        The number of tests taken and passed.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> log = pd.DataFrame({"worker": ["ann"], "action": ["test"], "correct": [True]})
    >>> beliefs = cl.worker_beliefs(log, cl.TeachingModel(rules=1))
    >>> beliefs.workers, beliefs.right.tolist()
    (('ann',), [1])
    """

    workers: tuple[str, ...]
    rules: tuple[str, ...]
    belief: Floats
    tested: Ints
    active: Bools
    tests: Ints
    right: Ints

    def __repr__(self) -> str:
        return f"WorkerBeliefs({len(self.workers)} workers, {self.active.sum()} active)"


def worker_beliefs(
    log: Source, model: TeachingModel, rules: Sequence[str | int] | None = None
) -> WorkerBeliefs:
    """Return the current belief about each worker of `log`, a path or a table, under `model`.

    `rules` names the model's rules in index order, as `fit.rules` does. Without it the log must
    name them all, which are then sorted, or number them from 0. An event that the model holds
    impossible leaves the belief as it was.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> log = pd.DataFrame({"worker": ["ann"], "action": "test", "rule": 1, "correct": True})
    >>> now = cl.worker_beliefs(log, cl.TeachingModel(rules=2))
    >>> now.belief.round(2), now.tested
    (array([[[0.19, 0.29, 1.  ]]]), array([1]))
    """
    read = read_log(log, model.rules if rules is None else rules)
    if len(read.rules) != model.rules:
        raise ValueError(f"rules must name each of the model's {model.rules}, not {read.rules}")
    belief = np.empty((len(read.workers), len(model.class_names), model.rules + 1))
    _run(read, to_table(model.rates), belief)
    last = read.events[read.starts[1:] - 1, 0]
    active = (last != LEAVE) & (last != REJECT)
    tested = _just_tested(read, belief)
    return WorkerBeliefs(
        tuple(read.workers), read.rules, belief, tested, active, read.tests, read.right
    )


def predictions(log: Log, rates: Rates) -> Floats:
    """Return P(correct | the worker's earlier rows) for each test, in the order given."""
    result = np.empty(len(log.test_order))
    result[log.test_order] = _run(log, to_table(rates), np.empty((0, 0, 0)))
    return result


def _just_tested(log: Log, belief: Floats) -> Ints:
    kind, rule, _ = log.events.T
    row = log.starts[1:] - 1
    tested = np.where(kind[row] == TEST, rule[row], NONE).astype(np.int64)
    known = np.einsum("wkr,wk->wr", belief[..., :-1], belief[..., -1])
    who = np.flatnonzero(tested != NONE)
    while len(who):  # Walk back over the other rules that the test needed.
        row[who] -= 1
        who = who[(row[who] >= log.starts[who]) & (kind[row[who]] == ALSO)]
        weaker = who[known[who, rule[row[who]]] < known[who, tested[who]]]
        tested[weaker] = rule[row[weaker]]
    return tested


def _run(log: Log, table: Floats, belief: Floats) -> Floats:
    group, bit, width = log.links
    sizes = np.where(group == np.arange(len(group)), width, 0)
    layout = np.column_stack([(sizes.cumsum() - sizes)[group], bit, width, group])
    chances = np.empty(len(log.test_order))
    scratch = np.empty((len(table), sizes.sum())), np.empty((2, len(table))), np.empty_like(group)
    _trace(log.events, log.starts, layout, table, *scratch, chances, belief)
    return chances


@kernel
def _trace(
    events: Ints,
    starts: Ints,
    layout: Ints,
    table: Floats,
    state: Floats,
    weights: Floats,
    clock: Ints,
    chances: Floats,
    belief: Floats,
) -> None:
    """Fill `chances`, and `belief` unless it is empty.

    `layout[rule]` is the first state of the rule's group, its bit, the group's number of states
    and its first rule. `weights` holds each class's log weight, and a draft of the next.
    """
    layout, state, weights = borrowed((layout, state, weights))
    classes, rules, tests = len(table), len(layout), 0
    for w in range(len(starts) - 1):
        state.fill(0.0)
        clock.fill(0)
        for k in range(classes):
            weights[0, k] = log(table[k, SHARE])
            for r in range(rules):
                if layout[r, 3] == r:
                    state[k, layout[r, 0]] = 1.0
                _move(state, k, layout, r, table[k, r], 0.0)
        questions = needed = 0
        for i in range(starts[w], starts[w + 1]):
            kind, r, correct = events[i, 0], events[i, 1], events[i, 2]
            if r != NONE:
                for k in range(classes):
                    lost = 1 - (1 - table[k, 2 * rules + r]) ** (questions - clock[r])
                    _move(state, k, layout, r, 0.0, lost)
                    if kind == TEACH:
                        _move(state, k, layout, r, table[k, rules + r], 0.0)
                clock[r] = questions
                needed = 0 if kind == TEACH else needed | layout[r, 1]
            if kind == WORK or kind == TEST or kind == LEAVE:  # noqa: SIM109
                for k in range(classes):
                    leave = table[k, LEAVING]
                    weights[1, k] = weights[0, k] + (log(leave) if kind == LEAVE else log1p(-leave))
                _accept(weights)
                questions += kind != LEAVE
            if kind != TEST:
                continue
            first, width = layout[r, 0], layout[r, 2]
            right = total = 0.0
            for k in range(classes):
                z = 0.0
                for s in range(width):
                    z += state[k, first + s] * (s & needed == needed)
                z, slip, guess = min(z, 1.0), table[k, SLIP], table[k, GUESS]
                weight = exp(weights[0, k])
                right, total = right + weight * p_correct(z, slip, guess), total + weight
                mass = bayes(z, slip, guess, correct)[0]
                for s in range(width if mass > 0 else 0):
                    able = 1.0 * (s & needed == needed)
                    state[k, first + s] *= bayes(able, slip, guess, correct)[0] / mass
                weights[1, k] = weights[0, k] + log(mass)
            _accept(weights)
            chances[tests] = right / total
            tests, needed = tests + 1, 0
        if not len(belief):
            continue
        total = 0.0
        for k in range(classes):
            total += exp(weights[0, k])
        for k in range(classes):
            belief[w, k, rules] = exp(weights[0, k]) / total
            for r in range(rules):
                known = 0.0
                for s in range(layout[r, 2]):
                    known += state[k, layout[r, 0] + s] if s & layout[r, 1] else 0.0
                kept = (1 - table[k, 2 * rules + r]) ** (questions - clock[r])
                belief[w, k, r] = min(known * kept, 1.0)


@helper
def _move(state: Floats, k: int, layout: Ints, rule: int, gain: float, loss: float) -> None:
    """Make an unknown rule known with probability `gain`, and a known one unknown with `loss`."""
    first, bit = layout[rule, 0], layout[rule, 1]
    for half in range(layout[rule, 2] // 2):
        s = first + half + (half & -bit)
        without, known = state[k, s], state[k, s + bit]
        state[k, s] = without * (1 - gain) + known * loss
        state[k, s + bit] = without * gain + known * (1 - loss)


@helper
def _accept(weights: Floats) -> None:
    """Take the draft, with its largest at 0, unless no class allows the event."""
    best = -inf
    for k in range(weights.shape[1]):
        best = max(best, weights[1, k])
    if best > -inf:
        for k in range(weights.shape[1]):
            weights[0, k] = weights[1, k] - best
