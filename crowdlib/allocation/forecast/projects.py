"""Projects simulated in one of a pilot's worlds, bought and aggregated as real ones would be.

So a forecast counts what `aggregate` and `next_batch` really achieve with workers whom they must
get to know. A project has the pilot's size and its workers, each with their share of the work.
"""

import math

import numpy as np

from crowdlib._types import Floats, Ints
from crowdlib.allocation.forecast.model import World
from crowdlib.allocation.forecast.pilot import Pilot
from crowdlib.allocation.orders import fill
from crowdlib.allocation.value import outlook
from crowdlib.labels.crowd_model import CrowdFit, fit_crowd
from crowdlib.labels.scoring import TIE
from crowdlib.labels.tally import add_rows, normalise, row_maxima
from crowdlib.labels.votes import Votes

MAX_BUDGET = 100
# The budgets that are simulated; others are interpolated. Uniform accuracy rises unevenly at first,
# since a second or fourth label may only make a tie.
_DEEP = [10, 12, 15, 20, 25, 30, 40, 50, 70, MAX_BUDGET]
_UNIFORM, _ADAPTIVE = np.array([*range(1, 10), *_DEEP]), np.array([1, 1.5, 2, 3, 4, 6, 8, *_DEEP])
_BATCH, _ROUNDS = 0.25, 6  # Labels per task in a batch, and the most batches between two fits.
_MOST_GOLD, _MOST_COPIES = 0.03, 60


class Project:
    """Separate copies of a pilot's project, with about `tasks` tasks in all.

    If the pilot has gold, so do a few tasks. They keep the fit right way up, and are not scored.
    """

    def __init__(
        self, world: World, like: Pilot, tasks: float, stream: np.random.Generator
    ) -> None:
        pilot = like.votes
        copies = min(max(round(tasks / pilot.n_tasks), 1), _MOST_COPIES)
        self._world, self._pilot, self._size = world, pilot, copies * pilot.n_tasks
        self._worker, beliefs = pilot.worker, world.workers
        if like.stand_ins:
            self._worker = stream.integers(like.stand_ins, size=len(pilot))
            beliefs = beliefs[stream.choice(pilot.worker, like.stand_ins)]
        lots = stream.random((copies, len(beliefs)))
        self._types, self._staff = (
            np.concatenate([_pick(beliefs, lot) for lot in lots]),
            len(beliefs),
        )
        even = (np.arange(self._size) + stream.random()) / self._size  # Each kind has its due.
        self._kinds = stream.permutation(np.searchsorted(world.kinds.cumsum()[:-1], even))
        # A task meets the team of some task of the pilot, then further teams, in a random order.
        places = stream.permutation(pilot.n_tasks)[pilot.task]
        self._ring = np.argsort(places + stream.random(len(pilot)) / 2)
        teams = np.flatnonzero(np.diff(pilot.task[self._ring], prepend=-1))
        self._first = stream.choice(teams, self._size)
        self._luck, self._seed = stream.random((self._size, 2 * MAX_BUDGET)), stream.integers(2**63)
        truth = _pick(world.truths[0, self._kinds], stream.random(self._size))
        self._known = stream.random(self._size) < min(like.gold_share, _MOST_GOLD)
        self._gold = np.eye(pilot.n_classes, dtype=bool)[truth] & self._known[:, None]

    def uniform(self, budgets: Floats) -> Floats:
        """Return the accuracy, severity by budget, when every task gets the same labels."""
        below = np.searchsorted(_UNIFORM, budgets, "right") - 1
        depths, scores = _UNIFORM[np.union1d(below, np.searchsorted(_UNIFORM, budgets))], []
        for depth in depths:
            task, turn = np.divmod(np.arange(self._size * depth), depth)
            scores.append(self._score(self._fit(np.stack([task, *self._ask(task, turn)]))))
        return _interpolate(budgets, depths, scores)

    def adaptive(self, budgets: Floats, max_labels: float) -> Floats:
        """Return the same when `next_batch` chooses. Between fits, workers keep their weights."""
        stops = _ADAPTIVE[: np.searchsorted(_ADAPTIVE, budgets.max()) + 1]
        task, counts = np.arange(self._size), np.ones(self._size, np.int64)
        bought = [np.stack([task, *self._ask(task, counts - 1)])]
        stream = np.random.default_rng(self._seed)
        fit = self._fit(bought[0])
        scores, cap = [self._score(fit)], min(max_labels, self._luck.shape[1])
        for stop in stops[1:]:
            state, total = fit.state, round(stop * self._size)
            size = math.ceil(max(_BATCH * self._size, (total - counts.sum()) / _ROUNDS))
            while due := min(size, total - counts.sum()):
                view = outlook(fit, state, counts)
                room = np.where(view.hopeless(), 0, cap - counts)
                task = np.sort(fill(view, room, due, stream)[0])
                if not len(task):
                    break
                repeat = np.arange(len(task)) - np.searchsorted(task, task)
                worker, label = self._ask(task, counts[task] + repeat)
                bought.append(np.stack([task, worker, label]))
                counts += np.bincount(task, minlength=self._size)
                steps = fit.step(label, worker)
                state = state + add_rows(np.arange(len(task)), task, steps, self._size)
            fit = self._fit(np.hstack(bought))
            scores.append(self._score(fit))
        return _interpolate(budgets, stops, scores)

    def _ask(self, task: Ints, turn: Ints) -> tuple[Ints, Ints]:
        """Return the worker and the label that these tasks get at these turns, under any policy."""
        pilot, world = self._pilot, self._world
        worker = self._worker[self._ring[(self._first[task] + turn) % len(pilot)]]
        worker += task // pilot.n_tasks * self._staff
        looks, confusions = world.looks[self._kinds[task]], world.confusions[self._types[worker]]
        return worker, _pick(np.einsum("nk,nkl->nl", looks, confusions), self._luck[task, turn])

    def _fit(self, columns: Ints) -> CrowdFit:
        task, worker, label = columns
        votes = Votes(task, worker, label, self._size, len(self._types), self._pilot.n_classes)
        return fit_crowd(votes, self._gold)

    def _score(self, fit: CrowdFit) -> Floats:
        """Return the expected accuracy at each severity. A tie of k counts 1/k."""
        found = fit.probabilities[~self._known]
        answers = normalise((found >= row_maxima(found) - TIE).astype(float))
        truths = self._world.truths[:, self._kinds[~self._known]]
        return np.asarray(np.einsum("stk,tk->s", truths, answers) / len(answers))


def _pick(chances: Floats, luck: Floats) -> Ints:
    """Return a column for each row of chances, given a uniform number for each."""
    return np.asarray(np.count_nonzero(chances.cumsum(axis=1)[:, :-1] < luck[:, None], axis=1))


def _interpolate(budgets: Floats, stops: Floats | Ints, scores: list[Floats]) -> Floats:
    return np.array(
        [np.interp(np.log(budgets), np.log(stops), row) for row in np.transpose(scores)]
    )
