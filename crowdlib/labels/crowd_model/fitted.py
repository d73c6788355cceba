"""A fitted crowd: each task's posterior, and what one more label would add."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.crowd_model.calibration import Calibration
from crowdlib.labels.crowd_model.confusions import odds, tilted
from crowdlib.labels.crowd_model.shared_errors import SEVERITIES, Sharing, skills
from crowdlib.labels.crowd_model.walk import information, label_values
from crowdlib.labels.tally import row_maxima, softmax
from crowdlib.labels.votes import Votes

_WEAK = 0.25  # Below this share of the typical weight, a label counts less in the plain vote too.
_SIMULATED, _MOST_SAVED = 4_000, 10  # Tasks, and labels for each, in `labels_saved`.


@dataclass(frozen=True, eq=False, repr=False)
class CrowdFit:
    """A fitted crowd, and what its labels say about each task. See `fit_crowd`.

    A task's `state` is a row of numbers whose layout is private. States add: a task with no
    label has zeros, and one more label adds `step(label, worker)`.

    Attributes
    ----------
    probabilities : P(class | labels and known answers), task by class.
    state : A row per task. It leaves the task's own known answer out.
    held_out : For each audited task in order, its probabilities had it not been audited.
    accuracies : Each worker's chance of a right answer, shrunk toward the crowd's.
    skills : Each worker's mean recall, scaled so that chance is 0 and perfection is 1.
    copied : For each worker, the worker with whom they count as one; themselves if none.
    prevalence : The share of tasks in each class.
    confusion : A typical worker's P(label | class), class by label.
    calibration : How evidence becomes probabilities.
    miss_cost : For each class, the cost of giving another answer when it is the truth.
    votes : The labels that count, sorted by task.
    head_start : The part of `state` that models and content give; zeros if there are none.
    content : The content's own scores, task by class, out of fold. None if there is no content.
    guessing : Whether the labels rule out any usable skill. More of them are then worth nothing.
    iterations, converged : The sweeps made, and whether the last met the tolerance.

    Examples
    --------
    >>> from crowdlib.labels.crowd_model import fit_crowd
    >>> fit = fit_crowd(Votes([0, 0, 1, 1], [0, 1, 0, 1], [0, 0, 1, 1], 2, 2, 2))
    >>> fit.posterior(fit.step(0) + fit.step(1)).round(2).tolist()
    [0.5, 0.5]
    """

    probabilities: Floats
    state: Floats
    held_out: Floats
    accuracies: Floats
    skills: Floats
    copied: Ints
    prevalence: Floats
    confusion: Floats
    calibration: Calibration
    miss_cost: Floats
    votes: Votes
    iterations: int
    converged: bool
    head_start: Floats
    content: Floats | None = None
    guessing: bool = False

    @property
    def worth(self) -> Floats:
        """For each worker, how many typical labels one of theirs is worth."""
        typical, n_classes = np.sqrt(self.calibration.sharing.typical), len(self.prevalence)
        return information(self.skills, n_classes) / (information(typical, n_classes) + 1e-12)

    def posterior(self, state: Floats) -> Floats:
        """Return P(class | state). The last axis of `state` becomes the classes."""
        return self.calibration.sharing.blur(self._unless_misleading(state), self.prevalence)

    def confidence(self, state: Floats, agreeing: int = 0) -> Floats:
        """Return the chance that each answer is right, were more typical labels to agree."""
        chances = self.posterior(state)
        answer = (chances * self.miss_cost).argmax(axis=1)
        if agreeing:
            steps = agreeing * self.step(np.arange(len(self.prevalence)))
            chances = self.posterior(state + steps[answer])
        return np.asarray(chances[np.arange(len(state)), answer])

    def step(
        self,
        label: ArrayLike,
        worker: ArrayLike | None = None,
        *,
        accuracy: ArrayLike | None = None,
    ) -> Floats:
        """Return what each label adds to a state.

        It comes from `worker`, or from someone of this `accuracy`, or from a typical worker.
        Only a worker's accuracy is used here; a refit also uses their own confusions.
        """
        chances, hit, skill = self._label(label, worker, accuracy)
        _, by_confusion, *by_vote = self.calibration.weights[:4]
        vote = vote_weights(skill, self.calibration.sharing.typical, hit.shape[-1]) @ by_vote
        evidence = by_confusion * np.log(chances) + hit * vote[..., None]
        return np.concatenate([evidence, skill[..., None] ** 2], axis=-1)

    def value(self, state: Floats, pending: ArrayLike = 0) -> Floats:
        """Return the errors that a typical label should prevent, after `pending` on order.

        An error counts as its `miss_cost`.
        """
        sharing = self.calibration.sharing
        skill = np.sqrt(sharing.typical)
        stakes = self._unless_misleading(state) * self.miss_cost
        total = np.einsum("...k->...", stakes)
        power = 1 / (1 + sharing.damping * state[..., -1])
        first = information(skill, len(self.prevalence)) * power**2
        fading = sharing.damping * skill**2 * power
        chance = row_maxima(stakes)[..., 0] / total
        values = label_values(chance, first, fading, np.asarray(pending, float))
        return np.asarray((1 - sharing.misleading) * total * values * (not self.guessing))

    def labels_saved(self) -> float:
        """Return how many more labels would prevent as many errors as the head start does.

        They are spread evenly over the tasks, and counted up to `_MOST_SAVED` a task.
        """
        if not self.head_start.any():
            return 0.0
        rng = np.random.default_rng(0)
        rows = np.resize(rng.permutation(len(self.state)), _SIMULATED)
        goal = self.confidence(self.state[rows]).mean()
        state = self.state[rows] - self.head_start[rows]
        reached = [self.confidence(state).mean()]
        while reached[-1] < goal and len(reached) <= _MOST_SAVED:
            state = self.draw(state, rng)
            reached.append(max(self.confidence(state).mean(), reached[-1]))
        return float(np.interp(goal, reached, np.arange(len(reached))) * len(self.state))

    def draw(self, state: Floats, rng: np.random.Generator) -> Floats:
        """Return the states after one more label each, from a worker drawn by their workload.

        Shared errors leave the label only part of its information. So it acts as an independent
        vote that is, with a matching chance, replaced by noise. The update is Bayes' rule, so the
        posterior is a martingale, and the mean confidence is the accuracy to expect.
        """
        weights, offsets, sharing, _ = self.calibration
        belief, noise = self._unless_misleading(state), self.prevalence @ self.confusion
        recall, accuracy = np.diag(self.confusion), None
        if len(self.votes):
            accuracy = self.accuracies[rng.choice(self.votes.worker, len(state))]
        truth = _pick(belief, rng)
        chances, hit, skill = self._label(truth, None, accuracy)
        right = chances[hit][:, None]
        said = np.where(hit, right, self.confusion[truth] * (1 - right) / (1 - recall[truth, None]))
        exposure = state[:, -1:] + skill[:, None] ** 2
        kept = np.sqrt(sharing.power(state[:, -1:]) * sharing.power(exposure))
        label = _pick(kept * said + (1 - kept) * noise, rng)
        belief *= kept * self._label(label, None, accuracy)[0] + (1 - kept) * noise[label, None]
        scores = (np.log(belief + 1e-300) - offsets) / sharing.power(exposure)
        return np.hstack([scores - weights[0] * np.log(self.prevalence), exposure])

    def alternatives(self) -> list[tuple[float, "CrowdFit"]]:
        """Return this crowd at each severity of shared errors, after its probability."""
        known = self.calibration
        sharings = (Sharing.at(severity, known.sharing.typical) for severity in SEVERITIES)
        fits = (replace(self, calibration=known._replace(sharing=each)) for each in sharings)
        return list(zip(known.severities.tolist(), fits, strict=True))

    def _unless_misleading(self, state: Floats) -> Floats:
        weights, offsets, sharing, _ = self.calibration
        scores = state[..., :-1] + weights[0] * np.log(self.prevalence)
        scores *= sharing.power(state[..., -1:])
        scores += offsets
        return softmax(scores)

    def _label(
        self, label: ArrayLike, worker: ArrayLike | None, accuracy: ArrayLike | None
    ) -> tuple[Floats, Bools, Floats]:
        """Return P(label | class), whether the label is that class, and its worker's skill."""
        recall = np.diag(self.confusion)
        if accuracy is None and worker is not None:
            accuracy = self.accuracies[np.asarray(worker)]
        typical = self.prevalence @ recall
        tilt = odds(np.asarray(typical if accuracy is None else accuracy)) / odds(typical)
        label, tilt = np.broadcast_arrays(label, tilt)
        hit, tilt = label[..., None] == np.arange(len(recall)), tilt[..., None]
        chances = self.confusion.T[label] * np.where(hit, tilt, 1) / (1 + (tilt - 1) * recall)
        return chances, hit, skills(tilted(recall, tilt))


def vote_weights(skill: Floats, typical: float, n_classes: int) -> Floats:
    """Return a label's weight in the weighted vote and in the plain vote, along a new last axis.

    The first is the paper's log-odds of being right. The second is that of the `typical` squared
    skill for all but those near chance, who count less, or below it, who count against.
    """

    def log_odds(skill: Floats) -> Floats:
        return np.log(odds((1 + (n_classes - 1) * skill) / n_classes) * (n_classes - 1))

    weight, usual = log_odds(skill), log_odds(np.sqrt(typical))
    return np.stack([weight, np.clip(weight / _WEAK, -usual, usual)], axis=-1)


def _pick(chances: Floats, rng: np.random.Generator) -> Ints:
    """Draw one column from each row."""
    return np.asarray((chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1))
