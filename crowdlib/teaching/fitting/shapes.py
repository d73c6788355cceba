"""The crowds that a fit chooses among, each a smooth map from a vector to a table of rates.

The vector holds log-odds and has independent normal priors. Its parts are:

- 7 for the crowd's middle: know, learn, lose, guess, gap, leave and one unused. Knowing a rule
  adds log(1 + e^gap) to the log-odds of a right answer, so guessing never beats knowing.
- 7 for each further kind of worker: how it differs from the kinds before it, and its share.
- 3 for spammers: their accuracy, leaving and share.
- 1 for the spread of accuracy. Levels are the Gauss quadrature nodes of a Beta distribution, so n
  of them give exactly the Beta-Bernoulli likelihood for up to 2n - 1 answers.
- For each of know, learn and lose, how each rule differs from the middle.

A `Shape` frees some parts. The rest stay at the means of their priors.
"""

from typing import NamedTuple

import numpy as np

from crowdlib._types import Bools, Floats

MAX_KINDS = 4
KNOW, LEARN, LOSE, GUESS, GAP, LEAVE, SHARE = range(7)
SLIP = GAP  # The column that it takes once the vector has become log-odds.
SPAM = 7 * MAX_KINDS
SPREAD = SPAM + 3
HEAD = SPREAD + 1  # The entries before those of single rules.
NEVER = -40.0  # Log-odds of something that does not happen.

# Priors, as (mean, standard deviation).
_STAY = (-np.log(99), 2.0)  # The paper's p_leave of 0.01.
_MIDDLE = {
    KNOW: (-0.5, 1.5),
    LEARN: (-0.5, 1.5),
    LOSE: (-3.5, 1.5),
    GUESS: (0.0, 1.2),
    GAP: (1.5, 1.5),
    LEAVE: _STAY,
    SHARE: (0.0, 1.0),
}
# Where levels explain why workers differ, knowing a rule is expected to add only a little.
_SLIGHT_LEARNING = {KNOW: (-1.5, 1.5), LEARN: (-1.0, 1.5), LOSE: (-4.5, 1.5), GAP: (-0.5, 1.2)}
_SPAMMERS = [(0.0, 1.0), _STAY, (-1.5, 1.2)]
_KIND, _SPREAD, _RULE = (0.0, 1.0), (-2.0, 1.5), (0.0, 0.7)

# Helmert's contrasts: row k is kind k, and column j sets kind j against those before it.
_CONTRASTS = np.array(
    [
        [1.0] + [((k < j) - j * (k == j)) / np.sqrt(j * (j + 1)) for j in range(1, MAX_KINDS)]
        for k in range(MAX_KINDS)
    ]
)


class Shape(NamedTuple):
    """What differs within a crowd.

    Attributes
    ----------
    rules
        The number of rules.
    leaving
        Whether the likelihood includes leaving.
    kinds
        The number of classes with rates of their own.
    spammers
        Whether a further class has one accuracy whatever it is taught.
    levels
        Above 1, the one kind splits into this many classes that differ in accuracy alone.
    static
        Whether knowing a rule makes no difference, so that lessons do nothing.
    by_rule
        Which of KNOW, LEARN and LOSE differ by rule.
    """

    rules: int
    leaving: bool
    kinds: int = 1
    spammers: bool = False
    levels: int = 1
    static: bool = False
    by_rule: frozenset[int] = frozenset()

    @property
    def classes(self) -> int:
        """The number of rows in the table."""
        return self.kinds * self.levels + self.spammers


def prior(shape: Shape) -> tuple[Floats, Floats]:
    """Return the mean and standard deviation of each entry of the vector."""
    middle = _MIDDLE | _SLIGHT_LEARNING if shape.levels > 1 else _MIDDLE
    kinds, rules = [_KIND] * 7 * (MAX_KINDS - 1), [_RULE] * 3 * shape.rules
    mean, sd = np.array([*middle.values(), *kinds, *_SPAMMERS, _SPREAD, *rules]).T
    return mean, sd


def free(shape: Shape) -> Bools:
    """Return which entries of the vector are fitted."""
    mask = np.zeros(HEAD + 3 * shape.rules, bool)
    kinds = mask[:SPAM].reshape(MAX_KINDS, 7)
    kinds[: shape.kinds] = True
    kinds[0, SHARE] = False
    kinds[:, LEAVE] &= shape.leaving
    kinds[:, [KNOW, LEARN, LOSE, GAP]] &= not shape.static
    mask[SPAM:SPREAD] = np.array([True, shape.leaving, True]) & shape.spammers
    mask[SPREAD] = shape.levels > 1
    mask[HEAD:].reshape(3, -1)[list(shape.by_rule)] = not shape.static
    return mask


def class_odds(shape: Shape, heads: Floats) -> Floats:
    """Return log-odds [n, class, 7] for n vectors, with the log of the share in the last place."""
    n, kinds = len(heads), shape.kinds
    odds = np.empty((n, shape.classes, 7))
    own = odds[:, : kinds * shape.levels]
    own[:] = _CONTRASTS[:kinds, :kinds] @ heads[:, : 7 * kinds].reshape(n, kinds, 7)
    if shape.levels > 1:
        nodes, weights = _beta_levels(heads[:, GUESS], heads[:, SPREAD], shape.levels)
        own[..., GUESS], own[..., SHARE] = np.log(nodes / (1 - nodes)), np.log(weights)
    gap = 0 if shape.static else np.logaddexp(0, own[..., GAP])
    own[..., SLIP] = -(own[..., GUESS] + gap)
    if shape.spammers:
        accuracy, leave, share = heads[:, SPAM:SPREAD].T
        odds[:, -1, :GUESS] = NEVER
        odds[:, -1, GUESS], odds[:, -1, SLIP], odds[:, -1, LEAVE] = accuracy, -accuracy, leave
        odds[:, -1, SHARE] = share + np.logaddexp.reduce(own[..., SHARE], axis=1)
    if not shape.leaving:
        odds[..., LEAVE] = NEVER
    odds[..., SHARE] -= np.logaddexp.reduce(odds[..., SHARE], axis=1, keepdims=True)
    return odds


def to_table(odds: Floats, vector: Floats) -> Floats:
    """Return the table of `baum_welch` for one vector and its `class_odds`."""
    by_rule = odds[:, :GUESS, None] + vector[HEAD:].reshape(3, -1)
    table = np.hstack([by_rule.reshape(len(odds), -1), odds[:, [SLIP, GUESS, LEAVE, SHARE]]])
    table = probability(table)
    table[:, -1] = np.exp(odds[:, SHARE])
    return table


def probability(odds: Floats) -> Floats:
    """Return the probabilities with these log-odds, never exactly 0 or 1."""
    from scipy.special import expit

    return np.asarray(expit(odds.clip(NEVER, 30)))


def _beta_levels(mean_odds: Floats, spread: Floats, levels: int) -> tuple[Floats, Floats]:
    """Return Gauss nodes, best first, and weights for Beta(a, b) with a + b = e^-spread.

    They come from the Jacobi matrix (Golub and Welsch, 1969), here built from the distribution's
    canonical moments, which have no special cases.
    """
    total = np.exp(-spread.clip(-12, 4))[:, None]
    a = probability(mean_odds.clip(-12, 12))[:, None] * total
    order = np.arange(1, 2 * levels)
    moments = (order // 2 + a * (order % 2)) / (total + order - 1)
    zeta = np.hstack([0 * a, moments])
    zeta[:, 2:] *= 1 - moments[:, :-1]
    matrix, i = np.zeros((len(a), levels, levels)), np.arange(levels)
    matrix[:, i, i] = zeta[:, ::2] + zeta[:, 1::2]
    matrix[:, i[1:], i[:-1]] = np.sqrt(zeta[:, 1:-1:2] * zeta[:, 2::2])
    nodes, vectors = np.linalg.eigh(matrix)
    return nodes[:, ::-1].clip(1e-9, 1 - 1e-9), np.maximum(vectors[:, 0, ::-1] ** 2, 1e-30)
