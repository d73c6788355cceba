"""Choosing the shape of a crowd: add one thing at a time, and keep it if the evidence rises."""

from collections.abc import Callable
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from crowdlib._types import Floats, Seed
from crowdlib.teaching import family
from crowdlib.teaching.chains import Chains, arrange
from crowdlib.teaching.family import KNOW, LEARN, LOSE, MAX_KINDS, Shape
from crowdlib.teaching.log import Log
from crowdlib.teaching.model import MAX_CLASSES
from crowdlib.teaching.posterior import Point, Posterior, ascend

_MARGIN = 1.0  # The log Bayes factor that a change must earn.
_ROUGH, _FINE = 1e-2, 1e-5  # Gains in log posterior that count as none.
_SAMPLE_STEPS, _SAMPLE_WORKERS = 20_000, 200  # The least on which restarts are compared.
_HOPELESS = 15.0  # A shape this far behind on the sample is not tried on the whole log.


class Search(NamedTuple):
    """Starting points per shape, the most passes from each, and the seed."""

    restarts: int = 3
    iterations: int = 300
    rng: Seed = 0


class Choice(NamedTuple):
    """The chosen peak, whether its climb ended, and the evidence or a bound on it by shape."""

    point: Point
    converged: bool
    tried: dict[Shape, Point]


def choose(
    log: Log,
    start: Shape,
    changes: list[Callable[[Shape], Shape]],
    restarts: int,
    iterations: int,
    seed: Seed,
) -> Choice:
    """Return the best shape that `changes` lead to from `start`, at its highest peak found."""
    rng = np.random.default_rng(seed)
    chains = arrange(log.events, log.starts, log.links)
    if not start.leaving:
        chains.workers[:, 2:] = 0
    sample = _sample(chains, rng)

    def explore(shape: Shape, near: Floats) -> Point:
        posterior = Posterior(sample, shape)
        jitter = rng.normal(size=(restarts, len(posterior.free))) * posterior.sd
        jitter[:, posterior.n_head :] = 0
        jitter[0] *= posterior.mean == near[posterior.free] if shape.kinds > 1 else 0
        places = [near[posterior.free] + jitter[0], *(posterior.mean + jitter[1:])]
        peaks = [ascend(posterior.at(place), iterations, _ROUGH)[0] for place in places]
        return max(peaks, key=lambda peak: peak.height)

    def on_whole(point: Point) -> Point:
        if sample is chains:
            return point
        return ascend(Posterior(chains, point.shape).at(point.place), iterations, _ROUGH)[0]

    scout = explore(start, family.prior(start.rules)[0])
    best = on_whole(scout)
    tried = {start: best}
    while shapes := [s for change in changes if (s := change(best.shape)) not in tried]:
        shape = shapes[0]
        tried[shape] = rival = explore(shape, best.vector)
        if rival.height < scout.height - _HOPELESS:
            continue
        tried[shape] = whole = on_whole(rival)
        if len(whole.place) > len(best.place) and whole.height < best.height + _MARGIN:
            continue
        if whole.evidence > best.evidence + _MARGIN:
            scout, best = rival, whole
    return Choice(*ascend(best, iterations, _FINE), tried)


def by_class(log: Log) -> list[Callable[[Shape], Shape]]:
    """Return the ways in which workers may differ."""
    tests = log.tests
    typical = tests @ tests / max(tests.sum(), 1)  # The length of the history that a test is in.
    levels = min(max(ceil(1.5 * sqrt(typical)), 3), MAX_CLASSES)
    return [
        lambda shape: shape._replace(
            kinds=1, spammers=False, levels=levels, static=True, by_rule=frozenset()
        ),
        lambda shape: shape._replace(kinds=1, spammers=False, levels=levels, static=False),
        lambda shape: shape._replace(levels=1, static=False, spammers=True),
        lambda shape: shape._replace(levels=1, static=False, kinds=min(shape.kinds + 1, MAX_KINDS)),
        lambda shape: shape._replace(
            levels=1, static=False, spammers=False, kinds=min(shape.kinds + 1, MAX_KINDS)
        ),
    ]


def by_rule() -> list[Callable[[Shape], Shape]]:
    """Return the ways in which rules may differ."""

    def toggle(field: int) -> Callable[[Shape], Shape]:
        return lambda shape: shape._replace(by_rule=shape.by_rule ^ {field}, static=False)

    return [toggle(field) for field in (KNOW, LEARN, LOSE)]


def _sample(chains: Chains, rng: np.random.Generator) -> Chains:
    """Return the chains of a random share of the workers, or all of them if they are few."""
    workers = len(chains.workers)
    size = max(ceil(workers * _SAMPLE_STEPS / max(len(chains.steps), 1)), _SAMPLE_WORKERS)
    if 2 * size > workers:
        return chains
    return chains._replace(workers=chains.workers[np.sort(rng.choice(workers, size, False))])
