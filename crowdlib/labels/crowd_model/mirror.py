"""Votes fit a crowd and its mirror image equally well. Known answers can tell them apart.

Gold that the majority gets wrong may be test questions, which expose inverted workers, or the
majority's rare mistakes, which someone corrected. Mistakes fall mostly on doubtful tasks, and under
the mirror image a good part of the workers must do well.
"""

from dataclasses import replace

import numpy as np

from crowdlib._types import Bools, Floats
from crowdlib.labels.crowd_model.confusions import Confusions, Fitter, first_belief
from crowdlib.labels.crowd_model.shared_errors import Sharing, skills
from crowdlib.labels.tally import gold_tasks, softmax

_MINORITY, _SKILLED = (
    0.1,
    0.2,
)  # The least share of labels from skilled workers, and their least skill.
_Z = 3.0  # Standard errors below chance at which a worker has surely failed.


def orient(crowd: Confusions, audit: Bools, refit: Fitter) -> Confusions:
    """Return `crowd`, or the fit that starts from the known answers if they prefer it."""
    tally, votes, known = crowd.tally, crowd.tally.votes, refit.known
    if not len(tasks := gold_tasks(known)) or not len(votes):
        return crowd
    tested = np.isin(votes.task, tasks)
    beyond_chance = known[votes.task, votes.label] - tested / votes.n_classes
    hits, tests = (np.bincount(votes.worker, x, votes.n_workers) for x in (beyond_chance, tested))
    right = known[tasks, crowd.belief[tasks].argmax(axis=1)]
    failed = hits < -_Z * np.sqrt(tests * (votes.n_classes - 1)) / votes.n_classes
    if right.mean() >= 0.5 and not np.any(failed & (skills(crowd.recalls) > 0)):
        return crowd
    mirror = replace(refit, fair=True)(tally, first_belief(tally, hits / (tests + 2)))

    plain, mirrored = _as_if_real(crowd), _as_if_real(mirror)
    accuracy, share = plain.max(axis=1).mean(), (right.sum() + 0.5) / (len(tasks) + 1)
    picked = np.where(right, share / accuracy, (1 - share) / (1 - accuracy))  # For being wrong.
    picked[audit[tasks].any(axis=1)] = 1
    before, after = (np.sum(belief[tasks] * known[tasks], axis=1) for belief in (plain, mirrored))
    minority = np.mean(skills(mirror.recalls)[votes.worker] > _SKILLED) >= _MINORITY or audit.any()
    return mirror if minority and np.log(after / (before * picked)).sum() > 0 else crowd


def _as_if_real(crowd: Confusions) -> Floats:
    """Return the posterior under the shared errors of a typical real crowd."""
    votes = crowd.tally.votes
    skill = skills(crowd.recalls)[votes.worker] ** 2
    sharing = Sharing.at(1, skill.mean())
    power = sharing.power(np.bincount(votes.task, skill, votes.n_tasks).astype(float))
    return sharing.blur(softmax(np.log(crowd.belief + 1e-300) * power[:, None]), crowd.prevalence)
