"""The workers behind a pilot, as a posterior over a grid of types.

A worker who sees class k gives label l with a chance in proportion to

    slips[k, l] * exp(skill * (l == k) + habit * (l == favourite))

where `slips` is the crowd's own. Skills are normal, apart from a share of spammers at 0.

`aggregate` needs one good estimate of each worker. A forecast needs their true spread, which
decides how much there is to gain from learning who is good. Such estimates get it wrong when
workers have few labels each, so labels are weighed here by belief propagation.
"""

from itertools import product

import numpy as np

from crowdlib._types import Floats
from crowdlib.labels.tally import add_rows, normalise, row_maxima, softmax
from crowdlib.labels.votes import Votes

_SKILLS = np.arange(-2, 6.6, 0.5)
_MEANS, _SPREADS = np.arange(-1, 6.1, 0.5), (0.1, 0.4, 0.7, 1.1, 1.7)
_SPAMMERS = {0.0: 0.6, 0.15: 0.25, 0.45: 0.15}  # Their share, and its prior chance.
_USUAL_ODDS, _ODDS_SPREAD = 1.5, 1.0  # The prior on the mean log-odds of a right answer.
_BIASED = np.array([0.001, 0.1, 0.3, 0.7])  # The share of workers who have a habit.
_SLIP_PRIOR = 6.0  # The slips of each kind that an even spread of errors is worth.


class Workers:
    """What is believed of the workers who gave `votes`, which are sorted by label.

    Attributes
    ----------
    confusions : P(label | class seen), type by class by label.
    belief : P(type), worker by type.
    score : The workers' term of the log-evidence.
    """

    def __init__(self, votes: Votes, confusion: Floats) -> None:
        n, self._votes = votes.n_classes, votes
        eye, ends = np.eye(n), np.bincount(votes.label, minlength=n).cumsum()
        self._rows = [slice(*pair) for pair in zip([0, *ends], ends, strict=False)]
        strengths = (1.0, 2.3) if n <= 3 else (1.6,)
        habits = np.vstack([np.zeros(n), *(strength * eye for strength in strengths)])
        tilts = _SKILLS[:, None, None, None] * eye + habits[:, None]
        self._tilts = np.exp(tilts).reshape(-1, n, n)
        self._habits = np.column_stack(
            [1 - _BIASED, np.outer(_BIASED, np.ones(len(habits) - 1)) / (len(habits) - 1)]
        )
        self._habit = self._habits.mean(axis=0)
        self._skills, self._log_prior = _skill_priors(n)
        odds = confusion / np.diag(confusion)[:, None]
        self._slips = np.where(eye, 1, odds / odds[eye == 0].mean())

    def update(self, messages: Floats) -> Floats:
        """Return P(label | class seen) for each vote, as judged by its worker's other votes.

        `messages` holds, for each vote, P(class seen) as judged by the task's other votes, times
        any constant. The `score` counts those constants.
        """
        votes, weights = self._votes, self._slips * self._tilts
        totals = weights.sum(axis=2, keepdims=True)
        self.confusions = weights / totals
        by_label = self.confusions.transpose(2, 0, 1).copy()
        fits = np.empty((len(votes), len(weights)))
        for label, rows in enumerate(self._rows):
            np.matmul(messages[rows], by_label[label].T, out=fits[rows])
        self._weigh(add_rows(np.arange(len(votes)), votes.worker, np.log(fits), votes.n_workers))

        np.divide(self.belief[votes.worker], fits, out=fits)  # Each vote's own part is taken out.
        chances, counts = np.empty_like(messages), np.empty_like(by_label)
        for label, rows in enumerate(self._rows):
            chances[rows] = fits[rows] @ by_label[label]
            counts[label] = (fits[rows].T @ messages[rows]) * by_label[label]
        expected = np.einsum("tk,tkl->kl", counts.sum(axis=0), self._tilts / totals)
        self._slips = (counts.sum(axis=1).T + _SLIP_PRIOR) / (expected + _SLIP_PRIOR)
        np.fill_diagonal(self._slips, 1)
        self.score += _SLIP_PRIOR * float(np.sum(np.log(self._slips) - self._slips))
        return np.asarray(chances / np.einsum("nt->n", fits)[:, None])

    def _weigh(self, scores: Floats) -> None:
        """Set `belief` from log P(votes | type), learning how common each type is on the way."""
        top = row_maxima(scores)
        fits = (np.exp(scores - top) + 1e-200).reshape(len(scores), len(_SKILLS), -1)
        crowds = np.log(fits @ self._habit @ self._skills.T).sum(axis=0) + self._log_prior
        skill = softmax(crowds) @ self._skills
        self._habit = softmax(np.log(skill @ fits @ self._habits.T).sum(axis=0)) @ self._habits
        self.belief = normalise((fits * np.outer(skill, self._habit)).reshape(scores.shape))
        self.score = float(np.logaddexp.reduce(crowds) + top.sum())


def _skill_priors(n_classes: int) -> tuple[Floats, Floats]:
    """Return a row over the skills for each crowd that is thought possible, and its log-prior."""
    mean, spread, spam = np.array(list(product(_MEANS, _SPREADS, _SPAMMERS))).T[:, :, None]
    rows = (1 - spam) * softmax(-(((_SKILLS - mean) / spread) ** 2) / 2) + spam * (_SKILLS == 0)
    unusual = (mean[:, 0] - np.log(n_classes - 1) - _USUAL_ODDS) / _ODDS_SPREAD
    return rows + 1e-6, np.log([_SPAMMERS[share] for share in spam[:, 0]]) - unusual**2 / 2
