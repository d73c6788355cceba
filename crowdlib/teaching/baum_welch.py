"""Baum-Welch for the teaching model's input-output HMM (Bragg et al., section 3.2).

Every parameter is the probability of success in some hidden trial: knowing a rule at the start,
learning it in a lesson, slipping, and so on. The E-step counts the expected successes s and
failures f of each. The M-step takes the mode under a Beta(a, b) prior, (s + a - 1) /
(s + f + a + b - 2), pooled over tied parameters and subject to p_guess <= 1 - p_slip, so that a
right answer never counts against knowing a rule. Every two EM steps are extrapolated along their
path (SQUAREM), and the jump is kept only if it does not lower the objective. Notebook 15 has the
same algorithm in twenty plain lines.

Kernels see the parameters as one `table[class, column]`: p_know, p_learn and p_lose of each rule,
then the four columns named below.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import repeat
from math import exp, inf, log, log1p, sqrt
from os import cpu_count
from typing import NamedTuple

import numpy as np

from crowdlib._jit import borrowed, helper, kernel
from crowdlib._types import Floats, Ints
from crowdlib.teaching.belief import assign
from crowdlib.teaching.chains import (
    GUESSED_RIGHT,
    LESSON,
    MAX_LINKED,
    RIGHT,
    START,
    Chains,
    arrange,
    unlinked,
)
from crowdlib.teaching.pomdp import Rates

SLIP, GUESS, LEAVING, SHARE = range(-4, 0)

# Beta(a, b) for each field of Rates. The shares' Dirichlet prior uses a alone.
WEAK, LOW = (1.1, 1.1), (2.0, 5.0)
PAPER_PRIORS = (LOW, WEAK, LOW, LOW, WEAK, WEAK, (2.0, 1.0))

_EDGE = 1e-12  # Rates stay this far from 0 and 1, where EM could never move them again.
_TINY = 1e-60  # Forward variables are rescaled when their sum falls below this.
_PART, _MAX_PARTS = 200_000, 16  # The fewest steps that are worth a thread, and the most parts.
_ONE, _TWO = np.uint64(1), np.uint64(2)  # Unsigned indices spare the test for negative ones.


class Structure(NamedTuple):
    """Which parameters are one, and what is believed of them beforehand.

    Attributes
    ----------
    tie
        [class, column]: the number of the free parameter that the entry equals.
    prior
        [class, column, failure or success]: the prior's b - 1 and a - 1, spread over tied entries.
    """

    tie: Ints
    prior: Floats


class Climb(NamedTuple):
    """Where EM stopped. `objective` is the log-likelihood plus the unnormalised log prior."""

    table: Floats
    log_likelihood: float
    objective: float
    passes: int
    converged: bool


def prior_rates(rules: int) -> Rates:
    """Return the modes of the paper's priors for one class: the fit to an empty history."""
    prior = paper_structure(1, rules, False).prior
    return to_rates(prior[..., 1] / prior.sum(axis=-1))


def refit(
    events: Ints,
    starts: Ints,
    rates: Rates,
    *,
    tied: bool = True,
    iterations: int = 200,
    tolerance: float = 1e-3,
) -> tuple[Rates, float, bool]:
    """Return the most probable rates under the paper's priors, climbing from `rates`.

    Parameters
    ----------
    events, starts
        Rows of (kind, rule, correct) in the codes of `actions`. Worker w owns the rows
        `starts[w]:starts[w + 1]`. Work and tests are questions that the worker stayed for.
    rates
        The last fit, or `prior_rates(rules)`. It sets the number of classes and rules.
    tied
        Whether all rules share one p_know, p_learn and p_lose, as in the paper.
    iterations, tolerance
        The most passes over the history, and the gain in log posterior that counts as none.

    Returns
    -------
    The rates, their log-likelihood (test results and leaving), and whether EM converged.

    Examples
    --------
    >>> from crowdlib.teaching.actions import LEAVE, NONE, WORK
    >>> events = np.array([[WORK, NONE, NONE]] * 9 + [[LEAVE, NONE, NONE]])
    >>> refit(events, np.array([0, 10]), prior_rates(2))[0].leave.round(2)
    array([0.11])
    """
    classes, rules = rates.know.shape
    chains, shared = arrange(events, starts, unlinked(rules)), paper_structure(classes, rules, tied)
    result = climb(chains, to_table(rates), shared, iterations, tolerance)
    return to_rates(result.table), result.log_likelihood, result.converged


def climb(
    chains: Chains, table: Floats, structure: Structure, iterations: int, tolerance: float
) -> Climb:
    """Run EM from `table` for at most `iterations` updates. Up to two are plain Baum-Welch."""
    tables = np.empty((5, *table.shape))
    tables[0] = table.clip(_EDGE, 1 - _EDGE)
    work = _workspace(chains, tables[0])
    return Climb(tables[0], *_climb(chains, *structure, tables, work, iterations, float(tolerance)))


def expect(chains: Chains, table: Floats) -> tuple[float, Floats]:
    """Return the log-likelihood and the expected `counts[class, column, failure or success]`.

    A long history is shared among threads, in parts that depend on the history alone.
    """
    n_parts = min(len(chains.steps) // max(_PART, 20 * len(chains.moves)), _MAX_PARTS)
    if n_parts < 2:
        return _expect_part(chains, table)
    parts = [chains._replace(workers=rows) for rows in np.array_split(chains.workers, n_parts)]
    with ThreadPoolExecutor(min(cpu_count() or 1, n_parts)) as pool:
        likelihoods, counts = zip(*pool.map(_expect_part, parts, repeat(table)), strict=True)
    return sum(likelihoods), np.sum(counts, axis=0)


def _expect_part(chains: Chains, table: Floats) -> tuple[float, Floats]:
    work = _workspace(chains, table)
    return _expect(chains, np.ascontiguousarray(table), work), work.counts


def to_table(rates: Rates) -> Floats:
    """Return `rates` as one array [class, column]."""
    return np.concatenate([*rates[:3], np.array(rates[3:]).T], axis=1)


def to_rates(table: Floats) -> Rates:
    """Return the fields of a table, each as an array of its own."""
    rules = table.shape[1] // 3 - 1
    per_rule = [table[:, i * rules : (i + 1) * rules].copy() for i in range(3)]
    return Rates(*per_rule, *table[:, SLIP:].T.copy())


def structure(
    classes: int,
    rules: int,
    by_rule: tuple[bool, ...],
    by_class: tuple[bool, ...],
    priors: tuple[tuple[float, float], ...] = PAPER_PRIORS,
) -> Structure:
    """Return the structure in which each field of Rates differs by rule and by class, or not."""
    field = np.repeat(np.arange(7), [rules] * 3 + [1] * 4)
    rule = np.append(np.outer(by_rule[:3], np.arange(rules)), [0] * 4)
    group = np.outer(np.arange(classes), np.array(by_class)[field])
    keys = (field * classes + group) * rules + rule
    _, tie, size = np.unique(keys, return_inverse=True, return_counts=True)
    tie = tie.reshape(keys.shape)
    return Structure(tie, (np.array(priors)[field, ::-1] - 1) / size[tie][..., None])


@lru_cache
def paper_structure(classes: int, rules: int, tied: bool) -> Structure:
    """Return the structure with the paper's priors, whose rules share their rates if `tied`."""
    return structure(classes, rules, (not tied,) * 3, (True,) * 7)


class _Workspace(NamedTuple):
    counts: Floats  # [class, column, failure or success]
    pooled: Floats  # [parameter, failure or success]
    matrix: Floats  # [class, move, 2 * state + next state]
    flow: Floats  # The same shape: the derivative of the log-likelihood by each entry.
    alpha: Floats  # [class, room]: before each step, the forward variables and a scale.
    beta: Floats  # [state]
    weight: Floats  # [class]


def _workspace(chains: Chains, table: Floats) -> _Workspace:
    classes, moves = len(table), len(chains.moves)
    shapes = [(*table.shape, 2), (table.size, 2), (classes, moves, 4), (classes, moves, 4)]
    return _Workspace(*map(np.empty, [*shapes, (classes, chains.room), 2**MAX_LINKED, classes]))


@kernel
def _climb(
    chains: Chains,
    tie: Ints,
    prior: Floats,
    tables: Floats,
    work: _Workspace,
    iterations: int,
    tolerance: float,
) -> tuple[float, float, int, bool]:
    """Leave the result in `tables[0]`; the rest are two EM steps, a trial and a step from it."""
    chains, tie, prior, tables, work = borrowed((chains, tie, prior, tables, work))
    classes, columns = tie.shape
    passes, stage, calm = 0, 0, 0
    reach, length, last, reached = 4.0, 1.0, -inf, -inf
    while True:
        # Stages 0 and 1 are plain steps, and stage 2 judges the jump.
        table = tables[3 if stage == 2 else stage]
        likelihood = objective = _expect(chains, table, work)
        for k in range(classes):
            for j in range(columns):
                p = table[k, j]
                objective += prior[k, j, 1] * log(p) + prior[k, j, 0] * log1p(-p)
        if stage == 0:
            calm = calm + 1 if objective - last <= tolerance else 0
            last = objective
        if passes >= iterations or calm == 2:
            if stage == 2 and not objective >= reached:
                assign(tables[0], tables[2])
                stage = 0
                continue
            assign(tables[0], table)
            return likelihood, objective, passes, calm == 2
        passes += 1
        if stage < 2:
            _maximise(tie, prior, table, work, tables[stage + 1])
            reached = objective
            if stage == 1:
                length = _jump(tables, reach if passes < iterations else 1.0)
            stage += 1
            continue
        if objective >= reached:
            _maximise(tie, prior, table, work, tables[0])
            reach *= 4 if length == reach else 1
        else:
            assign(tables[0], tables[2])
            reach = max(length / 4, 2.0)
        stage = 0


@helper
def _jump(tables: Floats, reach: float) -> float:
    """Extrapolate tables 0, 1 and 2 in log-odds into table 3, and return the step's length."""
    classes, columns = tables[0].shape
    speed = bend = 0.0
    for k in range(classes):
        for j in range(columns):
            a, b, c = tables[0, k, j], tables[1, k, j], tables[2, k, j]
            first = log(b * (1 - a) / (a * (1 - b)))
            second = log(c * (1 - b) / (b * (1 - c))) - first
            tables[3, k, j], tables[4, k, j] = first, second
            speed += first * first
            bend += second * second
    length = min(max(sqrt(speed / (bend + 1e-300)), 1.0), reach)
    total = 0.0
    for k in range(classes):
        trial = tables[3, k]
        for j in range(columns):
            shift = length * (2 * trial[j] + length * tables[4, k, j])
            p = 1 / (1 + (1 / tables[0, k, j] - 1) * exp(-shift))
            trial[j] = min(max(p, _EDGE), 1 - _EDGE)
        trial[GUESS] = min(trial[GUESS], 1 - trial[SLIP])
        total += trial[SHARE]
    for k in range(classes):
        tables[3, k, SHARE] = min(tables[3, k, SHARE] / total, 1 - _EDGE)
    return length


@helper
def _maximise(tie: Ints, prior: Floats, old: Floats, work: _Workspace, new: Floats) -> None:
    classes, columns = tie.shape
    pooled = work.pooled
    pooled.fill(0.0)
    workers = 0.0
    for k in range(classes):
        for j in range(columns):
            for side in range(2):
                pooled[tie[k, j], side] += work.counts[k, j, side] + prior[k, j, side]
        workers += pooled[tie[k, SHARE], 1]
    for k in range(classes):
        pooled[tie[k, SHARE], 0] = workers - pooled[tie[k, SHARE], 1]
        slip, guess = pooled[tie[k, SLIP]], pooled[tie[k, GUESS]]
        if guess[1] * slip[1] > guess[0] * slip[0]:  # Guessing would beat knowing: they tie.
            wrong, right = slip[1] + guess[0], slip[0] + guess[1]
            slip[0], slip[1], guess[0], guess[1] = right, wrong, wrong, right
        for j in range(columns):
            trials = pooled[tie[k, j], 0] + pooled[tie[k, j], 1]
            p = pooled[tie[k, j], 1] / trials if trials > 0 else old[k, j]
            new[k, j] = min(max(p, _EDGE), 1 - _EDGE)


@kernel
def _expect(chains: Chains, table: Floats, work: _Workspace) -> float:
    """Fill `work.counts` and return the log-likelihood.

    Forward variables are not normalised at each step, which would cost a division. A chain of
    one rule, the usual case, keeps them in registers.
    """
    chains, table, work = borrowed((chains, table, work))
    moves, steps, spans, workers, _ = chains
    counts, _, matrix, flow, alpha, beta, weight = work
    classes = len(table)
    counts.fill(0.0)
    flow.fill(0.0)
    _convert(moves, table, work, False)
    total = 0.0
    for w in range(len(workers)):
        first, end, answered, left = workers[w, 0], workers[w, 1], workers[w, 2], workers[w, 3]
        best, at = -inf, 0
        for k in range(classes):
            product, rescaled, at = table[k, SHARE], 0, 0
            for c in range(first, end):
                if spans[c, 2] > 2:
                    at, mass, times = _forward(moves, steps, spans[c], matrix[k], alpha[k], at)
                    rescaled += times
                else:
                    a0, a1 = 1.0, 0.0
                    for t in range(spans[c, 0], spans[c, 1]):
                        m, u, scale = np.uint32(steps[np.uint64(t)]), np.uint64(at), 1.0
                        alpha[k, u], alpha[k, u + _ONE] = a0, a1
                        a0, a1 = (
                            a0 * matrix[k, m, 0] + a1 * matrix[k, m, 2],
                            a0 * matrix[k, m, 1] + a1 * matrix[k, m, 3],
                        )
                        if a0 + a1 < _TINY:
                            scale = 1 / _TINY
                            a0, a1, rescaled = a0 * scale, a1 * scale, rescaled + 1
                        alpha[k, u + _TWO] = scale
                        at += 3
                    mass = a0 + a1
                alpha[k, at] = mass
                at += 1
                product *= mass
                if product < _TINY:
                    product, rescaled = product / _TINY, rescaled + 1
            weight[k] = log(product) + rescaled * log(_TINY)
            weight[k] += answered * log1p(-table[k, LEAVING])
            if left:
                weight[k] += left * log(table[k, LEAVING])
            best = max(best, weight[k])
        mixture = 0.0
        for k in range(classes):
            weight[k] = exp(weight[k] - best)
            mixture += weight[k]
        total += best + log(mixture)

        top = at
        for k in range(classes):
            posterior, at = weight[k] / mixture, top
            if posterior < _EDGE:
                continue
            counts[k, SHARE, 1] += posterior
            counts[k, LEAVING, 0] += posterior * answered
            counts[k, LEAVING, 1] += posterior * left
            for c in range(end - 1, first - 1, -1):
                at -= 1
                b0 = b1 = posterior / alpha[k, at]
                if spans[c, 2] > 2:
                    beta[: spans[c, 2]].fill(b0)
                    at = _backward(moves, steps, spans[c], matrix[k], alpha[k], at, beta, flow[k])
                    continue
                for t in range(spans[c, 1] - 1, spans[c, 0] - 1, -1):
                    at -= 3
                    m, u = np.uint32(steps[np.uint64(t)]), np.uint64(at)
                    a0, a1, scale = alpha[k, u], alpha[k, u + _ONE], alpha[k, u + _TWO]
                    if scale != 1:
                        b0, b1 = b0 * scale, b1 * scale
                    flow[k, m, 0] += a0 * b0
                    flow[k, m, 1] += a0 * b1
                    flow[k, m, 2] += a1 * b0
                    flow[k, m, 3] += a1 * b1
                    b0, b1 = (
                        matrix[k, m, 0] * b0 + matrix[k, m, 1] * b1,
                        matrix[k, m, 2] * b0 + matrix[k, m, 3] * b1,
                    )
    _convert(moves, table, work, True)
    return total


@helper
def _convert(moves: Ints, table: Floats, work: _Workspace, counting: bool) -> None:
    """Turn the table into each move's matrix or, when `counting`, each move's flow into counts.

    A move forgets over its gap, then applies [[stay, rise], [0, hold]].
    """
    counts, matrix, flow = work.counts, work.matrix, work.flow
    rules = table.shape[1] // 3 - 1
    for k in range(len(table)):
        for m in range(len(moves)):
            rule, gap, outcome = moves[m, 0], moves[m, 1], moves[m, 2]
            lose = table[k, 2 * rules + rule]
            keep = (1 - lose) ** gap
            stay, rise, hold = 1.0, 0.0, 1.0
            column, right = rule + (rules if outcome == LESSON else 0), outcome & RIGHT
            if outcome <= GUESSED_RIGHT:
                stay = table[k, GUESS] if right else 1 - table[k, GUESS]
                hold = 1 - table[k, SLIP] if right else table[k, SLIP]
                hold = stay if outcome > RIGHT else hold
            elif outcome <= START:
                stay, rise = 1 - table[k, column], table[k, column]
            if not counting:
                matrix[k, m, 0], matrix[k, m, 1] = stay, rise
                matrix[k, m, 2], matrix[k, m, 3] = (
                    (1 - keep) * stay,
                    (1 - keep) * rise + keep * hold,
                )
                continue
            stayed = stay * (flow[k, m, 0] + (1 - keep) * flow[k, m, 2])
            rose = rise * (flow[k, m, 1] + (1 - keep) * flow[k, m, 3])
            held = keep * hold * flow[k, m, 3]
            if outcome <= RIGHT:
                counts[k, GUESS, right] += stayed
                counts[k, SLIP, 1 - right] += held
            elif outcome <= GUESSED_RIGHT:
                counts[k, GUESS, right] += stayed + held
            elif outcome <= START:
                counts[k, column, 0] += stayed
                counts[k, column, 1] += rose
            if gap:
                # A rule lost at question j + 1 of the gap survived j; this sums j q^j (1 - q).
                survived = max((1 - keep) * (1 - lose) / lose - gap * keep, 0.0) if gap > 1 else 0.0
                lost = stay * flow[k, m, 2] + rise * flow[k, m, 3]
                counts[k, 2 * rules + rule, 0] += gap * held + survived * lost
                counts[k, 2 * rules + rule, 1] += (1 - keep) * lost


@helper
def _forward(
    moves: Ints, steps: Ints, span: Ints, matrix: Floats, alpha: Floats, at: int
) -> tuple[int, float, int]:
    """Run a chain of linked rules; return where its variables end, their sum and the rescalings."""
    width, mass, rescaled = span[2], 1.0, 0
    alpha[at : at + width].fill(0.0)
    alpha[at] = 1.0
    for t in range(span[0], span[1]):
        bit, others = moves[steps[t], 3], moves[steps[t], 4]
        after, mass = at + width + 1, 0.0
        for half in range(width // 2):
            s = half + (half & -bit)  # The states without this rule.
            m = steps[t] + (s & others != others)
            a0, a1 = alpha[at + s], alpha[at + s + bit]
            alpha[after + s] = a0 * matrix[m, 0] + a1 * matrix[m, 2]
            alpha[after + s + bit] = a0 * matrix[m, 1] + a1 * matrix[m, 3]
            mass += alpha[after + s] + alpha[after + s + bit]
        alpha[at + width] = 1.0
        if mass < _TINY:
            alpha[at + width], mass, rescaled = 1 / _TINY, mass / _TINY, rescaled + 1
            for s in range(width):
                alpha[after + s] /= _TINY
        at = after
    return at, mass, rescaled


@helper
def _backward(
    moves: Ints,
    steps: Ints,
    span: Ints,
    matrix: Floats,
    alpha: Floats,
    at: int,
    beta: Floats,
    flow: Floats,
) -> int:
    """Add the flow of a chain of linked rules, and return where its variables begin."""
    width = span[2]
    for t in range(span[1] - 1, span[0] - 1, -1):
        bit, others = moves[steps[t], 3], moves[steps[t], 4]
        at -= width + 1
        for half in range(width // 2):
            s = half + (half & -bit)
            m = steps[t] + (s & others != others)
            a0, a1 = alpha[at + s], alpha[at + s + bit]
            b0, b1 = beta[s] * alpha[at + width], beta[s + bit] * alpha[at + width]
            flow[m, 0] += a0 * b0
            flow[m, 1] += a0 * b1
            flow[m, 2] += a1 * b0
            flow[m, 3] += a1 * b1
            beta[s] = matrix[m, 0] * b0 + matrix[m, 1] * b1
            beta[s + bit] = matrix[m, 2] * b0 + matrix[m, 3] * b1
    return at
