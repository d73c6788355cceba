"""The teaching problem as a flat POMDP in Cassandra's format, for other solvers.

There the observation may depend only on the action and the next state, while a test's result
depends on the skills before forgetting. So a state is (class, skills, last), where `last` is the
rule just tested and its result, or nothing. One more state, `gone`, ends the episode. Every
action must be allowed everywhere, so a lesson that is not allowed acts as rejection.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import product

import numpy as np

from crowdlib._files import replacing
from crowdlib._types import Floats, PathName
from crowdlib.teaching.pomdp import Problem, p_correct, reward_table, skill_table

MAX_TRANSITIONS = 5_000_000


def write_pomdp(problem: Problem, path: PathName) -> None:
    """Write the problem, or refuse one of more than `MAX_TRANSITIONS` lines."""
    classes, rules = problem.rates.know.shape
    if classes * 3**rules * (2 * rules + 1) ** 2 > MAX_TRANSITIONS:
        raise ValueError(
            f"A model of {rules} rules and {classes} classes is too large to write "
            f"out: the limit is {MAX_TRANSITIONS:,} transitions, which is 8 rules with one class"
        )
    with replacing(path) as draft, draft.open("w", encoding="ascii", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _lines(problem))


def _lines(problem: Problem) -> Iterator[str]:
    rates, rules, known = problem.rates, range(len(problem.need)), skill_table(len(problem.need))
    lasts = ["none", *(f"{result}{rule}" for rule in rules for result in ("wrong", "right"))]
    groups = range(len(rates.share))
    states = list(product(groups, range(len(known)), lasts))
    start = np.where(known, rates.know[:, None], 1 - rates.know[:, None]).prod(axis=-1)
    shares = [rates.share[c] * start[c, skills] * (last == "none") for c, skills, last in states]
    actions = ["work", *(f"{kind}{rule}" for kind in ("test", "teach") for rule in rules), "reject"]

    def name(group: int, skills: int, last: str) -> str:
        return f"c{group}_k{''.join(str(int(bit)) for bit in known[skills])}_{last}"

    yield f"discount: {_decimal(problem.discount)}"
    yield "values: reward"
    yield f"states: {' '.join(name(*state) for state in states)} gone"
    yield f"actions: {' '.join(actions)}"
    yield "observations: nothing wrong right left"
    yield f"start: {' '.join(map(_decimal, [*shares, 0.0]))}"
    for action in actions:
        yield f"T: {action} : gone : gone 1.0"
        yield f"O: {action} : gone : left 1.0"
    forgetting, earned = [_forgetting(lose) for lose in rates.lose], reward_table(problem)
    for (group, skills, last), action in product(states, actions):
        here, kind = name(group, skills, last), action.rstrip("0123456789")
        rule, stays = int(action.removeprefix(kind) or 0), 1 - rates.leave[group]
        moves, reward = {"gone": 1.0}, 0.0
        if kind in ("work", "test"):
            right = p_correct(known[skills, rule], rates.slip[group], rates.guess[group])
            results = {f"wrong{rule}": 1 - right, f"right{rule}": right}
            moves = {"gone": rates.leave[group]} | {
                name(group, after, result): stays * chance * forgetting[group][skills, after]
                for result, chance in (results if kind == "test" else {"none": 1.0}).items()
                for after in np.flatnonzero(forgetting[group][skills]).tolist()
            }
            reward = stays * (earned[group, skills] if kind == "work" else -problem.cost)
        elif kind == "teach" and (problem.tell or last in (f"wrong{rule}", f"right{rule}")):
            learn = 1.0 if known[skills, rule] else rates.learn[group, rule]
            moves = {name(group, skills, "none"): 1 - learn}
            moves[name(group, skills | 1 << rule, "none")] = learn
            reward = -problem.teach_cost
        for there, chance in moves.items():
            if chance > 0:
                yield f"T: {action} : {here} : {there} {_decimal(chance)}"
        yield f"O: {action} : {here} : {'nothing' if last == 'none' else last[:5]} 1.0"
        if reward:
            yield f"R: {action} : {here} : * : * {_decimal(reward)}"


def _forgetting(lose: Floats) -> Floats:
    """Return `chance[skills, skills after one question]`."""
    return np.asarray(reduce(np.kron, [np.array([[1, 0], [p, 1 - p]]) for p in lose[::-1]]))


def _decimal(value: float) -> str:
    """Return a number with no exponent, which the older parsers cannot read."""
    return np.format_float_positional(value, precision=17, trim="0")
