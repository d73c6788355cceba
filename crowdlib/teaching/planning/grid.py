"""An upper bound on the optimal value, from value iteration on a grid of beliefs.

The value is convex in the joint belief, and a belief inside a cell is exactly the multilinear
mixture of the cell's corners. So interpolation can only overestimate, and every iterate that
starts from an upper bound is one.

Interpolating after each small step of forgetting would pile up error. Here the grid drifts
instead: its points decay just as beliefs do, so that work needs no interpolation and a test needs
it along one rule only. An axis is put back in place after it has drifted by a few cells.

The axes are the classes' shares (each as a fraction of what the earlier ones leave), and then,
rule by rule, each class's belief in that rule.
"""

import math
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdlib._jit import kernel
from crowdlib._types import Floats, Ints
from crowdlib.teaching.belief import bayes, taught
from crowdlib.teaching.pomdp import Problem, reward_table

_LONGEST_CYCLE = 24
_DRIFT = 2.5  # In cells.
_LEAST_KEEP = 1e-8  # Coordinates are divided by the share that is not forgotten.
_MOST_STATES, _MOST_CELLS, _MOST_WEIGHTS = 2**14, 5e6, 8e6


class Grid(NamedTuple):
    """The points of each axis, and an upper bound on the value at each combination of them."""

    axes: list[Floats]
    value: Floats


class _Move(NamedTuple):
    """An action on one rule. For `[shares, beliefs, outcome, option]`: a reward, and corners."""

    reward: Floats
    shares: Ints
    beliefs: Ints
    weights: Floats


def live_axes(problem: Problem) -> list[bool]:
    """Return whether the belief moves, and matters, along each axis."""
    know, learn, lose, slip, guess, _, share = problem.rates
    fixed = ((know == 0) | (lose == 0) & (know == 1)) & ((learn == 0) | (know == 1))
    fixed |= np.isclose(guess, 1 - slip, rtol=0, atol=1e-15)[:, None]
    return [True] * (len(share) - 1) + [not axis for axis in fixed.T.flat]


def _start(problem: Problem) -> Floats:
    return np.concatenate([_fractions(problem.rates.share), problem.rates.know.T.ravel()])


def grid_bounds(problem: Problem) -> Generator[tuple[float, float], float, None]:
    """Yield ever lower bounds on a new worker's value, each with the operations that it took.

    The caller sends back the gap that is left. A finer grid takes over when this one has
    little more to give against that gap, until the grids grow too large.
    """
    if problem.states > _MOST_STATES:
        return
    most = max(0.0, float(reward_table(problem).max())) * problem.horizon
    # What rounding, and the floor under the share that is not forgotten, could hide.
    margin = most * (1e-10 + _LEAST_KEEP * problem.horizon * (problem.rates.lose > 0.99).sum())
    live = live_axes(problem)
    grid = Grid([np.zeros(1) for _ in live], np.full([1] * len(live), most))
    gap = yield most, 0.0
    points = {0: 2, 1: 64, 2: 16, 3: 8, 4: 5}.get(sum(live), 3 if sum(live) < 8 else 2)
    while True:
        axes = _axes(problem, points)
        cells, weights = _sizes(problem, axes)
        if cells > _MOST_CELLS or weights > _MOST_WEIGHTS:
            return
        steps = _cycle(problem, axes, points)
        corners = sum(move.weights[0, 0].size for moves in steps[0].moves for move in moves)
        per_step = cells * (0.4 * corners + 2 * len(live)) + 1e4 * len(problem.need)
        work = len(set(steps)) * (30 * weights + 3e5 * len(problem.need))
        value, bound = _resampled(grid, axes), np.inf
        rest = 1 / (1 - (1 - 1 / problem.horizon) ** len(steps)) - 1  # All later cycles, over this.
        while True:
            before, last = value.copy(), bound
            for step in steps:
                value = step(value)
            # Later cycles move no value up by more than `rest` times this one's top change. If
            # that is a fall, long stays need not wait for it: the next cycle checks the guess.
            change = rest * float((value - before).max())
            grid = Grid(axes, value)
            bound = _resampled(grid, list(_start(problem)[:, None])).item() + max(change, 0)
            gap = yield bound + margin, work + per_step * len(steps)
            work, value = 0, value + 0.9 * min(change, 0)
            if abs(last - bound) * (1 + rest) <= 0.1 * gap:
                break
        if not any(live):
            return
        points = max(points + 1, round(points * 3 ** (1 / max(sum(live), 2))))


def _losses(problem: Problem) -> Floats:
    """Return the share that is forgotten along each axis."""
    lose = np.concatenate([np.zeros(len(problem.rates.share) - 1), problem.rates.lose.T.ravel()])
    return np.where(live_axes(problem), np.minimum(lose, 1 - _LEAST_KEEP), 0)


def _axes(problem: Problem, points: int) -> list[Floats]:
    """Return `points` even points for each live axis, one of them moved to a new worker's belief.

    A lesson can lift a belief above what forgetting leaves of 1. Where that span is wide, the
    axis gains points past 1 that forgetting brings into it. Otherwise they behave as 1 does.
    """
    axes = []
    for start, live, lose in np.array([_start(problem), live_axes(problem), _losses(problem)]).T:
        axis = np.linspace(0, 1, points) if live else np.array([start])
        if live and 0 < start < 1 and points > 2:
            axis[1 + np.abs(axis[1:-1] - start).argmin()] = start
        if lose * points > _DRIFT:
            axis = np.append(axis, np.linspace(1 - lose, 1, round(lose * points))[1:] / (1 - lose))
        axes.append(axis)
    return axes


def _sizes(problem: Problem, axes: list[Floats]) -> tuple[float, float]:
    """Return the number of cells, and of weights in the tables of one step."""
    points, shares = np.array([len(axis) for axis in axes], float), len(problem.rates.share) - 1
    corners = points * np.minimum(points, 2)
    by_rule = corners[shares:].reshape(len(problem.need), -1).prod(axis=1)
    return float(points.prod()), float(4 * corners[:shares].prod() * by_rule.sum())


def _cycle(problem: Problem, axes: list[Floats], points: int) -> list["_Backup"]:
    """Return a dozen backups or more, after which each axis is in its place again."""
    lose = _losses(problem)
    longest = np.clip(_MOST_WEIGHTS // _sizes(problem, axes)[1], 1, _LONGEST_CYCLE)
    wanted = np.clip(_DRIFT / points / np.maximum(lose, 1e-12), 1, longest)
    cycle = round(wanted[lose > 0].max(initial=1))
    divisors = np.array([n for n in range(1, cycle + 1) if cycle % n == 0])
    periods = divisors[np.abs(np.log(wanted[:, None] / divisors)).argmin(axis=1)]
    steps = [_Backup(problem, axes, lose, periods, phase) for phase in reversed(range(cycle))]
    return steps * math.ceil(12 / len(steps))


def _drifted(points: Floats, keep: float) -> Floats:
    """Return the points after forgetting. The top one stays, so that every belief is covered."""
    return np.append(points[:-1] * keep, points[-1])


class _Backup:
    """One backup, at one phase of the axes' drift."""

    def __init__(
        self, problem: Problem, axes: list[Floats], lose: Floats, periods: Ints, phase: int
    ) -> None:
        rates, groups, rules = problem.rates, len(problem.rates.share), len(problem.need)
        keep, ages = 1 - lose, phase % periods
        now = [_drifted(*pair) for pair in zip(axes, keep**ages, strict=True)]
        # How to read the next step's values at these points, after forgetting.
        self.reads = []
        for axis in np.flatnonzero(lose).tolist():
            if axes[axis][-1] > 1:
                self.reads.append((axis, *_locate(axes[axis], keep[axis] * axes[axis])))
                continue
            moved = _drifted(now[axis], keep[axis])
            if ages[axis] == periods[axis] - 1:
                self.reads.append((axis, *_locate(axes[axis], moved)))
            self.reads.append((axis, *_locate(moved, keep[axis] * moved[-1:])))

        blocks = [now[groups - 1 + rule * groups :][:groups] for rule in range(rules)]
        sizes = [math.prod(map(len, block)) for block in blocks]
        fractions = now[: groups - 1]
        shares = _shares(_combinations(fractions))
        self.shape = (len(shares), *sizes)
        self.discount = problem.discount

        staying = shares * (1 - rates.leave)
        cells, weights = _corners(fractions, _fractions(staying))
        self.stay = (cells, weights * staying.sum(axis=1, keepdims=True))
        self.reward = _work_rewards(problem, staying, [_combinations(block) for block in blocks])
        by_rule = keep[groups - 1 :].reshape(rules, groups)
        self.moves = [
            [_test(problem, rule, fractions, blocks[rule], by_rule[rule]) for rule in range(rules)]
        ]
        if problem.tell:
            self.moves.append(
                [_tell(problem, rule, len(shares), blocks[rule]) for rule in range(rules)]
            )

    def __call__(self, value: Floats) -> Floats:
        """Return the values one step earlier. `value` is used up."""
        shape = value.shape
        for axis, lower, part in self.reads:
            value = _along(value, axis, lower, part, len(lower) if len(lower) > 1 else 0)
        value = value.reshape(self.shape[0], self.shape[1], -1)
        best, later = np.empty_like(value), np.empty_like(value)
        _work(value, *self.stay, *self.reward, self.discount, later, best)
        # The inner loops want long rows, so the last rules are handled on the transpose.
        half = len(self.shape) // 2
        order = (list(range(half)), list(range(half, len(self.shape) - 1)))
        for moves in self.moves:
            for rules, others in (order, order[::-1]):
                before = 1
                for rule in rules:
                    view = (self.shape[0], before, self.shape[1 + rule], -1)
                    source = later if moves is self.moves[0] else best
                    _act(source.reshape(view), *moves[rule], best.reshape(view))
                    before *= self.shape[1 + rule]
                best = _transposed(best, before)
                if others is order[1] and moves is self.moves[0]:
                    later = _transposed(later, before)
        return best.reshape(shape)


def _transposed(value: Floats, rows: int) -> Floats:
    return np.ascontiguousarray(value.reshape(len(value), rows, -1).swapaxes(1, 2))


def _work_rewards(
    problem: Problem, staying: Floats, beliefs: list[Floats]
) -> tuple[Floats, Floats]:
    """Return work's reward as `sum_k scale[shares, first rule, k] * rest[k, other rules]`."""
    groups = staying.shape[1]
    rest = reward_table(problem).reshape(groups, 1, -1)  # [class, grid so far, skills left]
    for known in beliefs[:0:-1]:
        low, high = rest.reshape(groups, 1, rest.shape[1], 2, -1).transpose(3, 0, 1, 2, 4)
        rest = (low + known.T[:, :, None, None] * (high - low)).reshape(groups, -1, low.shape[-1])
    scale = staying[:, None, :, None] * np.stack([1 - beliefs[0], beliefs[0]], axis=-1)
    terms = np.ascontiguousarray(rest.swapaxes(1, 2)).reshape(2 * groups, -1)
    return scale.reshape(len(staying), -1, 2 * groups), terms


def _test(
    problem: Problem, rule: int, fractions: list[Floats], block: list[Floats], keep: Floats
) -> _Move:
    """Return a test and its optional lesson, in the coordinates from before the forgetting."""
    rates, discount = problem.rates, problem.discount
    shares, known = _shares(_combinations(fractions)), _combinations(block)[:, None]
    results = (bayes(known, rates.slip, rates.guess, correct) for correct in (0, 1))
    chance, after = np.concatenate(list(map(np.array, results)), axis=2)
    # Where a lesson leads past the top point, the top cell extends its line. That is exact: the
    # line was itself read from the cell that ends at 1.
    lifted = after + (1 / keep - after) * rates.learn[:, rule]
    beliefs, along = _corners(block, np.stack([after, lifted], axis=2))
    joint = shares[:, None, None] * chance  # [shares, beliefs, outcome, class]
    cells, across = _corners(fractions, _fractions(joint))
    across = across * joint.sum(axis=-1, keepdims=True)
    weights = np.einsum("sboi,bolj,l->sbolij", across, along, [discount, discount**2])
    paid = [problem.cost, problem.cost + discount * problem.teach_cost]
    reward = -(joint * (1 - rates.leave)).sum(axis=-1, keepdims=True) * paid
    return _move(reward, cells[:, :, :, None, :, None], beliefs[:, :, :, None], weights)


def _tell(problem: Problem, rule: int, shares: int, block: list[Floats]) -> _Move:
    """Return a lesson without a test. Its pull on its own point is solved for."""
    known = _combinations(block)
    beliefs, weights = _corners(block, taught(known, problem.rates.learn[:, rule]))
    own = beliefs == np.arange(len(known))[:, None]
    scale = 1 / (1 - problem.discount * (weights * own).sum(axis=1, keepdims=True))
    weights = np.tile(
        (problem.discount * scale * weights * ~own)[:, None, None, None], (shares, 1, 1, 1, 1, 1)
    )
    reward = np.tile(-problem.teach_cost * scale[:, None], (shares, 1, 1, 1))
    cells = np.arange(shares).reshape(-1, 1, 1, 1, 1, 1)
    return _move(reward, cells, beliefs[:, None, None, None], weights)


def _move(reward: Floats, shares: Ints, beliefs: Ints, weights: Floats) -> _Move:
    def flat(corners: NDArray[Any]) -> NDArray[Any]:
        return np.broadcast_to(corners, weights.shape).reshape(*reward.shape, -1).copy()

    return _Move(reward, flat(shares), flat(beliefs), flat(weights))


def _combinations(axes: Sequence[Floats]) -> Floats:
    """Return `[combination, axis]`, with the last axis running fastest."""
    if not axes:
        return np.empty((1, 0))
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    return np.minimum(points.reshape(-1, len(axes)), 1.0)


def _shares(fractions: Floats) -> Floats:
    one = np.ones((len(fractions), 1))
    left = np.hstack([one, np.cumprod(1 - fractions, axis=1)])
    return np.asarray(np.hstack([fractions, one]) * left)


def _fractions(shares: Floats) -> Floats:
    left = np.cumsum(shares[..., ::-1], axis=-1)[..., ::-1]
    return np.divide(shares, left, out=np.zeros_like(shares), where=left > 0)[..., :-1]


def _locate(points: Floats, at: Floats) -> tuple[Ints, Floats]:
    """Return the cell of each position, and how far across it the position lies."""
    lower = np.clip(np.searchsorted(points, at, side="right") - 1, 0, len(points) - 2)
    return lower, (at - points[lower]) / (points[lower + 1] - points[lower])


def _corners(axes: Sequence[Floats], at: Floats) -> tuple[Ints, Floats]:
    """Return the flat index and the weight of each corner around `at[..., axis]`."""
    index, weight = np.zeros((*at.shape[:-1], 1), dtype=np.int64), np.ones((*at.shape[:-1], 1))
    for axis, points in enumerate(axes):
        if len(points) > 1:
            lower, part = _locate(points, at[..., axis, None])
            index = index * len(points) + lower
            index = np.concatenate([index, index + 1], axis=-1)
            weight = np.concatenate([weight * (1 - part), weight * part], axis=-1)
    return index, weight


def _resampled(grid: Grid, axes: list[Floats]) -> Floats:
    value = grid.value
    for axis, (old, new) in enumerate(zip(grid.axes, axes, strict=True)):
        if len(old) == 1:
            value = np.repeat(value, len(new), axis)
        else:
            value = _along(value, axis, *_locate(old, np.minimum(new, 1)), len(new))
    return value


def _along(value: Floats, axis: int, lower: Ints, part: Floats, points: int = 0) -> Floats:
    """Return `points` interpolated along an axis or, by default, rewrite its last one in place."""
    view = value.reshape(math.prod(value.shape[:axis]), value.shape[axis], -1)
    out = np.empty((len(view), points, view.shape[2])) if points else view
    _interpolate(view, lower, part, out)
    return out.reshape(*value.shape[:axis], -1, *value.shape[axis + 1 :])


@kernel
def _interpolate(value: Floats, lower: Ints, part: Floats, out: Floats) -> None:
    """Fill the last `len(lower)` points of the middle axis of `out`."""
    skip = out.shape[1] - len(lower)
    for outer in range(len(value)):
        for point in range(len(lower)):
            cell, across = lower[point], part[point]
            for inner in range(value.shape[2]):
                low = value[outer, cell, inner]
                out[outer, skip + point, inner] = low + across * (
                    value[outer, cell + 1, inner] - low
                )


@kernel
def _work(
    value: Floats,
    cells: Ints,
    weights: Floats,
    scale: Floats,
    rest: Floats,
    discount: float,
    later: Floats,
    best: Floats,
) -> None:
    """Fill `later` with the value allowing for leaving, and `best` with that of work or reject."""
    width = value.shape[2]
    for share in range(len(value)):
        for point in range(value.shape[1]):
            for inner in range(width):
                later[share, point, inner] = 0.0
            for corner in range(cells.shape[1]):
                cell, weight = cells[share, corner], weights[share, corner]
                if weight != 0:
                    for inner in range(width):
                        later[share, point, inner] += weight * value[cell, point, inner]
            for inner in range(width):
                best[share, point, inner] = discount * later[share, point, inner]
            for term in range(len(rest)):
                weight = scale[share, point, term]
                for inner in range(width):
                    best[share, point, inner] += weight * rest[term, inner]
            for inner in range(width):
                best[share, point, inner] = max(best[share, point, inner], 0.0)


@kernel
def _act(
    later: Floats, reward: Floats, shares: Ints, beliefs: Ints, weights: Floats, best: Floats
) -> None:
    """Raise `best[shares, outer, belief, inner]` to a move's value, from the top belief down."""
    _, points, outcomes, options, corners = weights.shape
    width = best.shape[3]
    worth = np.empty((outcomes, options, width))
    for share in range(len(best)):
        for outer in range(best.shape[1]):
            for point in range(points - 1, -1, -1):
                for outcome in range(outcomes):
                    for option in range(options):
                        paid = reward[share, point, outcome, option]
                        for inner in range(width):
                            worth[outcome, option, inner] = paid
                        for corner in range(corners):
                            at = (share, point, outcome, option, corner)
                            cell, belief, weight = shares[at], beliefs[at], weights[at]
                            for inner in range(width):
                                worth[outcome, option, inner] += (
                                    weight * later[cell, outer, belief, inner]
                                )
                for inner in range(width):
                    total = max(worth[0, 0, inner], worth[0, options - 1, inner])
                    if outcomes == 2:
                        total += max(worth[1, 0, inner], worth[1, 1, inner])
                    best[share, outer, point, inner] = max(best[share, outer, point, inner], total)
