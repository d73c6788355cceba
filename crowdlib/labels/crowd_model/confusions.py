"""Each worker's confusion matrix, drawn around the crowd's, and fitted by EM from the votes.

Worker j is expected to confuse classes as the crowd does, C, tilted by an accuracy r and habits b:

    usual[k, l] is proportional to C[k, l] * b[l] * (r if l == k else 1)

Their own counts n pull each row away from that: (c * usual[k, l] + n[k, l]) / (c + n[k]).
"""

from dataclasses import dataclass

import numpy as np

from crowdlib._jit import kernel
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.crowd_model.shrinkage import prior_strengths
from crowdlib.labels.tally import Tally, gold_tasks, normalise

_KNOWS = 0.6  # Before any label, a crowd is taken to know this share of answers, and guess others.
_LABELS = 10.0  # The labels per class that this is worth.
_TASKS = 200.0  # The tasks per class that the prior on the prevalence is worth at most.
_UNEVEN = 0.1  # The variance of that prior grows by this share of its squared distance from even.
_LONE = 10.0  # Tasks with one label weigh at most this many times the others.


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
    table = np.log(_prior_confusion(shares)).T.copy()[tally.label]
    table *= trust[tally.worker, None]
    belief = np.zeros((votes.n_tasks, votes.n_classes))
    tally.sweep(table, np.log(shares), belief)
    return belief


@dataclass(frozen=True, eq=False)
class Fitter:
    """How to fit: EM's limits, the `known` answers, and the tilt `expected` of each worker.

    Known answers may be easy, hard or nothing but mistakes. So unless they are taken to be `fair`,
    they show only who does better than the others, and say nothing of the crowd as a whole.
    A head start adds its `lift` to each task's log-prior. It checks a lone label as far as it is
    `worth` another.
    """

    tolerance: float
    max_iterations: int
    known: Bools
    expected: Floats | float = 1.0
    fair: bool = False
    lift: Floats | float = 0.0
    worth: float = 0.0

    def __call__(self, tally: Tally, belief: Floats) -> Confusions:
        """Run EM from `belief`, in place.

        A task with one label cannot show its worker to be wrong. It must still count, since second
        opinions may have been bought for doubtful answers alone. But such tasks slow EM down and
        let it drift, so together they weigh no more than a few times the others.
        """
        votes, sizes = tally.votes, np.diff(tally.starts)
        lone, labelled = np.flatnonzero(sizes == 1), (sizes > 0).astype(float)
        weight = min(_LONE * np.count_nonzero(sizes > 1) / max(len(lone), 1), 1)
        weight = max(weight, self.worth)
        tasks = gold_tasks(self.known)
        tested = np.flatnonzero(np.isin(votes.task, tasks)) if len(tasks) else tasks
        cells, takers = (votes.task[tested], votes.label[tested]), votes.worker[tested]
        strengths = prior_strengths(tally, takers, self.known[cells])
        compared = np.bincount(votes.worker, (sizes > 1)[votes.task], votes.n_workers)
        voice = 1 / (1 + compared / (2 * strengths.accuracy))  # The weights of a hierarchical mean.
        spare = (1 - weight) * (sizes[cells[0]] == 1)  # A test counts in full toward an accuracy.
        extra = strengths.accuracy + np.bincount(takers, spare, votes.n_workers).astype(float)
        shares = normalise(labelled @ belief + np.ones((1, votes.n_classes)))[0]
        # Errors even the labels out, so uneven shares understate how uneven the classes are.
        imagined = 1 / (1 / (_TASKS * len(shares)) + _UNEVEN * len(shares) * shares.var())
        prior = _LABELS * _prior_confusion(_label_shares(tally))
        tilt, habit = np.ones(votes.n_workers), np.ones((votes.n_workers, votes.n_classes))
        counts = np.empty((len(tally.worker), votes.n_classes))

        iterations, moved = 0, np.inf
        while moved > self.tolerance and iterations < self.max_iterations:
            prevalence = normalise((labelled @ belief + imagined * shares)[None])[0]
            tally.count(belief if weight == 1 else _scaled(belief, lone, weight), counts)
            crowd = normalise(tally.by_label(counts, voice) + prior)
            centre = tilted(prevalence @ np.diag(crowd), self.expected)
            gaps = self.known[cells] - belief[cells]
            gaps -= 0 if self.fair or not len(gaps) else gaps.mean()
            by_tests = np.bincount(takers, spare * belief[cells] + gaps, votes.n_workers)
            record = _Record(tally, counts, extra, strengths.accuracy * centre + by_tests)
            for _ in range(2):
                tilt, habit = record.scale(crowd, prevalence, tilt, habit, strengths.habit)
            chances, recalls = record.confusions(crowd, tilt, habit, strengths.row)
            moved = tally.sweep(np.log(chances), np.log(prevalence) + self.lift, belief)
            iterations += 1

        accuracy, own = (recalls @ prevalence)[takers], np.zeros(len(votes))
        own[tested] = np.log(odds(accuracy) / odds(accuracy - gaps / record.given[takers]))
        fields = belief, prevalence, crowd, chances, recalls, own
        return Confusions(tally, *fields, iterations, moved <= self.tolerance)


class _Record:
    """What each worker has `seen` of each class, has `said`, and has got right (`hits`).

    Their accuracy also rests on `extra` labels, of the prior and of tests, with `right` right.
    """

    def __init__(self, tally: Tally, counts: Floats, extra: Floats, right: Floats) -> None:
        self.tally, self.counts, self.seen = tally, counts, tally.by_worker(counts)
        self.said, self.hits = np.zeros((2, *self.seen.shape))
        self.said[tally.worker, tally.label] = np.einsum("ak->a", counts)
        self.hits[tally.worker, tally.label] = counts[np.arange(len(counts)), tally.label]
        self.extra, self.given = extra, np.einsum("jk->j", self.seen) + extra
        self.right = np.einsum("jk->j", self.hits) + right

    def scale(
        self, crowd: Floats, prevalence: Floats, tilt: Floats, habit: Floats, strength: float
    ) -> tuple[Floats, Floats]:
        """Return the tilts and habits after one step of iterative proportional scaling."""
        recall, totals = np.diag(crowd), _row_totals(crowd, tilt, habit)
        fitted = tilt * np.einsum("jk,jk,k->j", self.seen / totals, habit, recall)
        fitted += self.extra * tilted(prevalence @ recall, tilt)
        tilt = tilt * odds(self.right / self.given) / odds(fitted / self.given)
        spread = self.seen / _row_totals(crowd, tilt, habit)
        fitted = spread @ crowd + (tilt[:, None] - 1) * recall * spread
        return tilt, (self.said + strength) / (fitted + strength)

    def confusions(
        self, crowd: Floats, tilt: Floats, habit: Floats, strength: float
    ) -> tuple[Floats, Floats]:
        """Return P(label | class) for each answer, in place of the counts, and the recalls."""
        weight, total = strength / _row_totals(crowd, tilt, habit), strength + self.seen
        answers = self.tally.worker, self.tally.label
        _add_prior(self.counts, *answers, crowd.T.copy(), tilt, habit, weight, 1 / total)
        return self.counts, (weight * np.diag(crowd) * habit * tilt[:, None] + self.hits) / total


@kernel
def _add_prior(
    counts: Floats,
    worker: Ints,
    label: Ints,
    crowd: Floats,
    tilt: Floats,
    habit: Floats,
    weight: Floats,
    scale: Floats,
) -> None:
    for row in range(len(counts)):
        j, said = worker[row], label[row]
        for k in range(counts.shape[1]):
            usual = crowd[said, k] * habit[j, said] * (tilt[j] if k == said else 1.0)
            counts[row, k] = (counts[row, k] + weight[j, k] * usual) * scale[j, k]


def odds(p: Floats | float) -> Floats:
    """Return the odds of an accuracy. Nobody is surer to be right, or wrong, than 999 to 1."""
    p = np.clip(p, 0.001, 0.999)
    return np.asarray(p / (1 - p))


def tilted(accuracy: Floats | float, tilt: Floats | float) -> Floats:
    """Return the accuracy whose odds are `tilt` times as large."""
    return np.asarray(accuracy * tilt / (1 + accuracy * (tilt - 1)))


def _scaled(belief: Floats, rows: Ints, weight: float) -> Floats:
    scaled = belief.copy()
    scaled[rows] *= weight
    return scaled


def _row_totals(crowd: Floats, tilt: Floats, habit: Floats) -> Floats:
    return np.asarray(habit @ crowd.T + (tilt[:, None] - 1) * np.diag(crowd) * habit)


def _label_shares(tally: Tally, weights: Floats | float = 1.0) -> Floats:
    said = np.bincount(tally.label, np.bincount(tally.answer) * weights, tally.votes.n_classes) + 1
    return np.asarray(said / said.sum())


def _prior_confusion(shares: Floats) -> Floats:
    return np.asarray(_KNOWS * np.eye(len(shares)) + (1 - _KNOWS) * shares)
