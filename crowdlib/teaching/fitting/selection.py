"""Choosing the shape of a crowd: change one thing at a time, and keep it if the evidence rises.

Starting points are compared on a sample of workers. Unless a shape is hopeless there, its best
peak is then climbed on the whole log, which alone decides.
"""

from math import ceil, inf, sqrt
from typing import NamedTuple

import numpy as np

from crowdlib._types import Floats, Seed
from crowdlib.teaching.chains import Chains, arrange
from crowdlib.teaching.fitting.log import Log
from crowdlib.teaching.fitting.posterior import Point, Posterior, ascend
from crowdlib.teaching.fitting.shapes import KNOW, LEARN, LOSE, MAX_KINDS, Shape
from crowdlib.teaching.model import MAX_CLASSES

_HOPELESS = 10.0  # A shape this far behind on the sample is not tried on the whole log.
# The least that a sample holds.
_SAMPLE_TESTS, _SAMPLE_TESTS_PER_RULE, _SAMPLE_WORKERS = 6000, 200, 50
_FEW_LEVELS = 4  # Enough to tell whether accuracy is spread out.


class Effort(NamedTuple):
    """Starting points per shape, the most passes from each, and their seed."""

    restarts: int = 3
    iterations: int = 300
    rng: Seed = 0


def choose(
    log: Log, start: Shape, classes: bool, per_rule: bool, effort: Effort
) -> tuple[Point, bool]:
    """Return the highest peak of the best shape found, and whether its climb ended."""
    search = _Search(log, start, effort)
    classes = classes and log.tests.max() > 1
    fields = (LEARN, KNOW, LOSE) if per_rule and start.rules > 1 else ()
    if classes:  # These come first: unless they have a class, poor workers distort every rate.
        _vary_levels(search, start, log)
        search.consider(start._replace(spammers=True))
    _vary_rules(search, fields)
    if classes:
        _vary_kinds(search, start._replace(by_rule=search.best.shape.by_rule))
        _vary_rules(search, fields)
    return ascend(search.best, effort.iterations, search.best.root(), tolerance=1e-3)


def _vary_rules(search: "_Search", fields: tuple[int, ...]) -> None:
    for field in fields * 2:  # One field may have stood in for a later one.
        shape = search.best.shape
        changed = shape._replace(by_rule=shape.by_rule ^ {field}, static=False)
        search.consider(changed, restart=not shape.by_rule and shape.kinds + shape.spammers == 1)


def _vary_levels(search: "_Search", alike: Shape, log: Log) -> None:
    typical = log.tests @ log.tests / log.tests.sum()  # The length of the history around a test.
    levels = min(max(ceil(1.5 * sqrt(typical)), _FEW_LEVELS), MAX_CLASSES)
    coarse = alike._replace(levels=_FEW_LEVELS)
    static = coarse._replace(static=True)
    search.consider(static, restart=False)
    learning = search.consider(coarse, restart=False)
    if search.best.shape.levels > 1:  # Learning may only have made up for too few levels.
        for shape in (static, coarse) if learning else (static,):
            lenience = _HOPELESS * (search.best.shape == shape)
            search.consider(shape._replace(levels=levels), restart=False, lenience=lenience)


def _vary_kinds(search: "_Search", alike: Shape) -> None:
    search.consider(alike)  # Classes may have stood in for differences between rules.
    search.consider(alike._replace(spammers=True))
    for kinds in range(2, MAX_KINDS + 1):
        kept = search.consider(alike._replace(kinds=kinds))
        if kept or search.best.shape.spammers:
            kept |= search.consider(alike._replace(kinds=kinds, spammers=True))
        if not kept:
            return


def _margin(new: Shape, old: Shape) -> float:
    """Return the log Bayes factor by which `new` must beat `old`.

    Each departure from the paper's model costs 1. Giving up levels costs 2 more: a few free
    classes that barely beat them predict new workers worse.
    """
    more, fewer = (s.kinds + s.spammers + (s.levels > 1) + len(s.by_rule) for s in (new, old))
    return more - fewer + 2 * (old.levels > 1 and new.levels == 1)


class _Search:
    """The best peak so far on the whole log, and the same shape's peak on the sample."""

    def __init__(self, log: Log, start: Shape, effort: Effort) -> None:
        self.effort, self.rng = effort, np.random.default_rng(effort.rng)
        self.chains, sample = _chains(log, start.leaving), _sample(log, self.rng)
        self.sample = self.chains if sample is log else _chains(sample, start.leaving)
        # About the least and the most evidence that an informed parameter costs.
        self.penalties = np.log1p(log.tests.sum() * np.array([0.01, 1])) / 2
        self.tried = {start}
        posterior = Posterior(self.sample, start)
        self.on_sample = self._explore(posterior, [posterior.mean], effort.restarts, -inf)
        self.best = self._on_whole(self.on_sample, -inf)

    def consider(self, shape: Shape, restart: bool = True, lenience: float = 0.0) -> bool:
        """Fit `shape`, and return whether it became the best."""
        if shape in self.tried:
            return False
        self.tried.add(shape)
        best, posterior = self.best, Posterior(self.sample, shape)
        margin = _margin(shape, best.shape) - lenience
        # Evidence is height less a penalty for each informed parameter, and takes many passes to
        # measure. So heights decide, unless they are close.
        extra = len(posterior.free) - len(best.place)
        goal = best.height + margin
        least, most = self.penalties
        goal += least * (shape.levels == 1) if extra > 0 else (extra - 1) * most
        first_goal = goal if self.sample is self.chains else self.on_sample.height
        restarts = self.effort.restarts if restart else 1
        on_sample = self._explore(posterior, [self._near_best(posterior)], restarts, first_goal)
        if on_sample.height < first_goal - _HOPELESS:
            return False
        rival = self._on_whole(on_sample, goal)
        clear = rival.height > best.height + (max(extra, 0) + 2) * most
        if rival.height < goal or not (clear or rival.evidence > best.evidence + margin):
            return False
        self.on_sample, self.best = on_sample, rival
        return True

    def _near_best(self, posterior: Posterior) -> Floats:
        """Return the best peak's place in another shape. New kinds must start apart."""
        known = np.isin(posterior.free, self.best.posterior.free)
        place = np.where(known, self.best.vector[posterior.free], posterior.mean)
        if posterior.shape.kinds > self.best.shape.kinds:
            place += ~known * self._jitter(posterior) / 2
        return place

    def _jitter(self, posterior: Posterior) -> Floats:
        jitter = self.rng.normal(size=len(posterior.free)) * posterior.sd
        jitter[posterior.n_head :] = 0
        return jitter

    def _explore(
        self, posterior: Posterior, places: list[Floats], restarts: int, goal: float
    ) -> Point:
        places += [posterior.mean + self._jitter(posterior) for _ in range(restarts - 1)]
        peaks = []
        for place in places:
            peaks.append(ascend(posterior.at(place), self.effort.iterations, goal=goal)[0])
            goal = max(goal, peaks[-1].height)
        return max(peaks, key=lambda peak: peak.height)

    def _on_whole(self, on_sample: Point, goal: float) -> Point:
        if self.sample is self.chains:
            return on_sample
        start = Posterior(self.chains, on_sample.shape).at(on_sample.place)
        root = on_sample.root(len(self.chains.workers) / len(self.sample.workers))
        return ascend(start, self.effort.iterations, root, goal)[0]


def _chains(log: Log, leaving: bool) -> Chains:
    chains = arrange(log.events, log.starts, log.links)
    return chains if leaving else chains.without_leaving()


def _sample(log: Log, rng: np.random.Generator) -> Log:
    """Return a random share of the workers, or all of them if they are few."""
    workers = len(log.workers)
    tests = max(_SAMPLE_TESTS, _SAMPLE_TESTS_PER_RULE * len(log.rules))
    enough = ceil(workers * tests / max(log.tests.sum(), 1))
    size = max(enough, _SAMPLE_WORKERS, workers // 50)
    return log if 3 * size > workers else log.select(rng.permutation(workers) < size)
