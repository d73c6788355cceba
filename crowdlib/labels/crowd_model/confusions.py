"""Each worker's confusion matrix, drawn around the crowd's, and fitted by EM from the votes.

Worker j is expected to confuse classes as the crowd does, C, tilted by an accuracy r and habits b:

    usual[k, l] is proportional to C[k, l] * b[l] * (r if l == k else 1)

Their own counts n pull each row away from that: (c * usual[k, l] + n[k, l]) / (c + n[k]).
"""

import itertools
from dataclasses import dataclass

import numpy as np

from crowdlib._types import Bools, Floats
from crowdlib.labels.crowd_model.shrinkage import Strengths, prior_strengths
from crowdlib.labels.tally import Tally, gold_tasks, normalise

_KNOWS = 0.6  # Before any label, a crowd is taken to know this share of answers, and guess others.
_LABELS = 10.0  # The labels per class that this is worth.
_TASKS = 30.0  # The tasks per class that the prior on the prevalence is worth.
_LAST_SWEEPS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Confusions:
    """A crowd of workers who err independently, and the answers that they give.

    Attributes
    ----------
    tally : The votes.
    belief : P(class | labels), task by class. It leaves known answers out.
    prevalence : The share of tasks in each class.
    crowd : The typical worker's P(label | class), class by label.
    chances : P(label | class) for each of the tally's answers, answer by class.
    recalls : P(right | class), worker by class.
    own : For each vote, the weight in log-odds that it owes to its own known answer.
    iterations, converged : The sweeps made, and whether the last met the tolerance.
    """

    tally: Tally
    belief: Floats
    prevalence: Floats
    crowd: Floats
    chances: Floats
    recalls: Floats
    own: Floats
    iterations: int
    converged: bool

    def log_likelihood(self) -> float:
        """Return log P(votes): log P(votes, class) - log P(class | votes), for any class."""
        best, tally = self.belief.argmax(axis=1), self.tally
        joint = np.log(self.chances[tally.answer, best[tally.votes.task]]).sum()
        return float(joint + np.log(self.prevalence[best] / self.belief.max(axis=1)).sum())


def first_belief(tally: Tally, trust: Floats | None = None) -> Floats:
    """Return the posterior under the prior's confusion, counting each worker `trust` times.

    By default that is once, or less for one whose labels hardly vary, since those say nothing.
    """
    votes = tally.votes
    said, given = np.bincount(tally.answer), np.bincount(votes.worker, minlength=votes.n_workers)
    if trust is None:
        variety = 1 - np.sum(_label_shares(tally) ** 2)
        unlike = given**2 - np.bincount(tally.worker, said**2, votes.n_workers)  # Pairs of labels.
        trust = np.minimum(2 * (unlike + 2 * variety) / (given * (given - 1) + 2) / variety, 1)
    shares = _label_shares(tally, np.abs(trust)[tally.worker])
    table = np.log(_prior_confusion(shares)).T[tally.label] * trust[tally.worker, None]
    belief = np.zeros((votes.n_tasks, votes.n_classes))
    tally.sweep(table, shares, belief)
    return belief


@dataclass(frozen=True, eq=False)
class Fitter:
    """How to fit: EM's limits, the `known` answers, and the tilt `expected` of each worker.

    Known answers may be easy, hard or nothing but mistakes. So unless they are taken to be `fair`,
    they show only who does better than the others, and say nothing of the crowd as a whole.
    """

    tolerance: float
    max_iterations: int
    known: Bools
    expected: Floats | None = None
    fair: bool = False

    def __call__(self, tally: Tally, belief: Floats) -> Confusions:
        """Run EM from `belief`, in place.

        A task with one label cannot show its worker to be wrong, and would make EM drift. Such
        tasks join for the last few sweeps only. They show habits, and undo the bias that comes
        where second opinions were bought for doubtful answers alone.
        """
        votes, sizes = tally.votes, np.diff(tally.starts)
        checked, labelled = sizes > 1, (sizes > 0).astype(float)
        checked[tasks := gold_tasks(self.known)] = True
        tested = np.flatnonzero(np.isin(votes.task, tasks)) if len(tasks) else tasks
        cells = votes.task[tested], votes.label[tested]
        strengths = prior_strengths(tally, votes.worker[tested], self.known[cells])
        checks = np.bincount(votes.worker, checked[votes.task], votes.n_workers)
        voice = 1 / (1 + checks / (2 * strengths.accuracy))  # The weights of a hierarchical mean.
        shares = normalise(labelled @ belief + np.ones((1, votes.n_classes)))[0]
        prior = _LABELS * _prior_confusion(shares)
        tilt, habit = np.ones(votes.n_workers), np.ones((votes.n_workers, votes.n_classes))
        counts = np.empty((len(tally.worker), votes.n_classes))

        left_out, last = np.flatnonzero(~checked & (sizes > 0)), self.max_iterations
        for iteration in itertools.count(1):
            gaps = self.known[cells] - belief[cells]
            gaps -= 0 if self.fair or not len(gaps) else gaps.mean()
            belief[left_out] = 0
            prevalence = normalise((labelled @ belief + _TASKS * len(shares) * shares)[None])[0]
            tally.count(belief, counts)
            pooled = tally.by_label(counts * voice[tally.worker, None]) + prior
            centre = np.full(votes.n_workers, np.trace(pooled) / pooled.sum())
            if self.expected is not None:
                centre = tilted(centre, self.expected)
            crowd = normalise(pooled)
            record = _Record(tally, counts, np.bincount(votes.worker[tested], gaps, len(tilt)))
            for _ in range(2):
                tilt, habit = record.scale(crowd, prevalence, tilt, habit, centre, strengths)
            chances, recalls = record.confusions(crowd, tilt, habit, strengths.row)
            moved = tally.sweep(np.log(chances), prevalence, belief)
            moved = moved * len(belief) - len(left_out) / 2  # Those left out moved from zero.
            settled = moved <= self.tolerance * max(len(belief) - len(left_out), 1)
            if iteration == last or (settled and not len(left_out)):
                break
            if len(left_out) and (settled or iteration >= max(last - _LAST_SWEEPS, last // 2)):
                left_out, last = left_out[:0], min(iteration + _LAST_SWEEPS, last)

        accuracy, own = (recalls @ prevalence)[votes.worker[tested]], np.zeros(len(votes))
        without = accuracy - gaps / (checks + strengths.accuracy)[votes.worker[tested]]
        own[tested] = np.log(odds(accuracy) / odds(without))
        converged = settled or iteration < self.max_iterations
        fields = belief, prevalence, crowd, chances, recalls, own, iteration, converged
        return Confusions(tally, *fields)


class _Record:
    """What each worker has `seen` of each class, has `said`, and has got right (`hits`)."""

    def __init__(self, tally: Tally, counts: Floats, surplus: Floats) -> None:
        self.tally, self.counts, self.seen = tally, counts, tally.by_worker(counts)
        self.said, self.hits = np.zeros((2, *self.seen.shape))
        self.said[tally.worker, tally.label] = np.einsum("ak->a", counts)
        self.hits[tally.worker, tally.label] = counts[np.arange(len(counts)), tally.label]
        self.given = np.einsum("jk->j", self.seen)
        self.right = np.einsum("jk->j", self.hits) + surplus

    def scale(
        self,
        crowd: Floats,
        prevalence: Floats,
        tilt: Floats,
        habit: Floats,
        centre: Floats,
        strengths: Strengths,
    ) -> tuple[Floats, Floats]:
        """Return the tilts and habits after one step of iterative proportional scaling."""
        recall, extra = np.diag(crowd), strengths.accuracy
        given = self.given + extra
        totals = _row_totals(crowd, tilt, habit)
        fitted = tilt * np.einsum("jk,jk,k->j", self.seen / totals, habit, recall)
        fitted += extra * tilted(prevalence @ recall, tilt)
        tilt = tilt * odds((self.right + extra * centre) / given) / odds(fitted / given)
        spread = self.seen / _row_totals(crowd, tilt, habit)
        fitted = spread @ crowd + (tilt[:, None] - 1) * recall * spread
        return tilt, (self.said + strengths.habit) / (fitted + strengths.habit)

    def confusions(
        self, crowd: Floats, tilt: Floats, habit: Floats, strength: float
    ) -> tuple[Floats, Floats]:
        """Return P(label | class) for each answer, and each worker's recalls."""
        worker, label = self.tally.worker, self.tally.label
        weight = strength / _row_totals(crowd, tilt, habit)
        table = crowd.T[label] * habit[worker, label, None] * weight[worker]
        table[np.arange(len(table)), label] *= tilt[worker]
        table += self.counts
        table /= (strength + self.seen)[worker]
        right = weight * np.diag(crowd) * habit * tilt[:, None] + self.hits
        return table, right / (strength + self.seen)


def odds(p: Floats | float) -> Floats:
    """Return the odds of an accuracy. Nobody is surer to be right, or wrong, than 999 to 1."""
    p = np.clip(p, 0.001, 0.999)
    return np.asarray(p / (1 - p))


def tilted(accuracy: Floats | float, tilt: Floats) -> Floats:
    """Return the accuracy whose odds are `tilt` times as large."""
    return np.asarray(accuracy * tilt / (1 + accuracy * (tilt - 1)))


def _row_totals(crowd: Floats, tilt: Floats, habit: Floats) -> Floats:
    return np.asarray(habit @ crowd.T + (tilt[:, None] - 1) * np.diag(crowd) * habit)


def _label_shares(tally: Tally, weights: Floats | float = 1.0) -> Floats:
    said = np.bincount(tally.label, np.bincount(tally.answer) * weights, tally.votes.n_classes) + 1
    return np.asarray(said / said.sum())


def _prior_confusion(shares: Floats) -> Floats:
    return np.asarray(_KNOWS * np.eye(len(shares)) + (1 - _KNOWS) * shares)
