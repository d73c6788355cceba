"""From votes and known answers to a `CrowdFit`."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from crowdlib import _checks
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.crowd_model.calibration import calibrate
from crowdlib.labels.crowd_model.confusions import Fitter, first_belief, odds
from crowdlib.labels.crowd_model.copies import merge_copies
from crowdlib.labels.crowd_model.fitted import CrowdFit, vote_weights
from crowdlib.labels.crowd_model.mirror import orient
from crowdlib.labels.crowd_model.shared_errors import severity_chances, skills
from crowdlib.labels.tally import add_rows, arrange, gold_tasks, normalise, softmax
from crowdlib.labels.votes import Votes

_REGULARS = 24


def fit_crowd(
    votes: Votes,
    gold: Bools | None = None,
    *,
    audit: Bools | None = None,
    predictions: Floats | None = None,
    miss_cost: Floats | None = None,
    start: CrowdFit | None = None,
    expected: ArrayLike | None = None,
    tolerance: float = 5e-4,
    max_iterations: int = 200,
) -> CrowdFit:
    """Fit the model to coded votes.

    Parameters
    ----------
    votes : At most one per task and worker, in any order. Tasks and workers may have none.
    gold, audit : Task by class: which answers are accepted. A row of False means none is known.
        Gold may have been chosen in any way. The choice of audited tasks ignored their answers.
    miss_cost : For each class, the cost of missing it. By default, 1.
    start : An earlier fit with the same codes, to begin from. Tasks and workers may be added.
    expected : For each vote, an outside estimate of the chance that it is right. It says which
        votes are better than others. For one per worker, pass `values[votes.worker]`.
    tolerance : Stop once a sweep moves less than this much probability per task.
    max_iterations : Stop after this many sweeps in any case.

    Examples
    --------
    >>> votes = Votes([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2, [1, 1, 0, 0, 0, 0], 2, 3, 2)
    >>> fit = fit_crowd(votes)
    >>> fit.probabilities.argmax(axis=1).tolist()
    [1, 0]
    >>> bool(fit.posterior(fit.state[0] + fit.step(1))[1] > fit.probabilities[0, 1])
    True
    """
    max_iterations = _checks.count("max_iterations", max_iterations)
    tolerance = _checks.number("tolerance", tolerance, 0)
    gold, audit = _check_known(votes, "gold", gold), _check_known(votes, "audit", audit)
    tally, (prior, shift) = arrange(votes, None), _outside(votes, expected)

    known = known_answers(gold, audit)
    run = Fitter(tolerance, max_iterations, known, prior)
    crowd, rows, copied = merge_copies(run(tally, _resume(first_belief(tally), start)), run)
    crowd = orient(crowd, audit, run)
    shift = -crowd.own if shift is None else shift[tally.order][rows] - crowd.own
    tally, votes = crowd.tally, crowd.tally.votes

    skill = skills(crowd.recalls)
    given = np.bincount(votes.worker, minlength=votes.n_workers)
    typical = float((given @ skill**2 + skills(np.diag(crowd.crowd)) ** 2) / (len(votes) + 1))
    exposure = np.bincount(votes.task, (skill**2)[votes.worker], votes.n_tasks)
    audited = gold_tasks(audit)
    part = np.flatnonzero(np.isin(votes.task, audited)) if len(audited) else audited
    by_vote = vote_weights(skill, typical, votes.n_classes)[tally.worker]
    usual = vote_weights(np.sqrt(typical), typical, votes.n_classes)[0]
    regulars = _regulars(votes.worker[part], len(audited))
    by_vote = np.column_stack([by_vote, usual * (tally.worker[:, None] == regulars)])

    def evidence(weights: Floats, part: Ints | slice, row: Ints, size: int) -> Floats:
        """Sum these votes into rows, weighing the confusions, the two votes and each regular."""
        table = weights[0] * np.log(crowd.chances)
        table[np.arange(len(table)), tally.label] += by_vote @ weights[1:]
        sums = add_rows(tally.answer[part], row, table, size)
        if shift.any():
            np.add.at(sums, (row, votes.label[part]), weights[:3].sum() * shift[part])
        return sums

    features = np.empty((len(audited), votes.n_classes, 4 + len(regulars)))
    if len(audited):
        row = np.searchsorted(audited, votes.task[part])
        features[:, :, 0] = np.log(crowd.prevalence)
        for kind, unit in enumerate(np.eye(3 + len(regulars)), 1):
            features[:, :, kind] = evidence(unit, part, row, len(audited))
    sample = features, exposure[audited], audit[audited]
    calibration, held_out = calibrate(*sample, crowd.prevalence, severity_chances(crowd), typical)
    sums = evidence(calibration.weights[1:], slice(None), votes.task, votes.n_tasks)
    fit = CrowdFit(
        probabilities=sums,
        state=np.column_stack([sums, exposure]),
        held_out=held_out,
        accuracies=(crowd.recalls @ crowd.prevalence)[copied],
        skills=skill[copied],
        copied=copied,
        prevalence=crowd.prevalence,
        confusion=crowd.crowd,
        calibration=calibration,
        miss_cost=np.ones(votes.n_classes) if miss_cost is None else miss_cost,
        votes=votes,
        iterations=crowd.iterations,
        converged=crowd.converged,
        head_start=np.zeros((votes.n_tasks, votes.n_classes + 1)),
    )
    probabilities = normalise(fit.posterior(fit.state), known)
    return replace(fit, probabilities=probabilities)


def known_answers(gold: Bools, audit: Bools) -> Bools:
    """Return the accepted answers, task by class. Where a task has both, its gold stands."""
    known, rows = audit.copy(), gold_tasks(gold)
    known[rows] = gold[rows]
    return known


def _regulars(workers: Ints, n_audited: int) -> Ints:
    """Return the workers who answered enough of the audit for it to weigh each on their own."""
    answered = np.bincount(workers)
    busiest = np.argsort(-answered, kind="stable")[:_REGULARS]
    return busiest[answered[busiest] >= max(n_audited / 8, 10)]


def _resume(belief: Floats, start: CrowdFit | None) -> Floats:
    if start is not None:
        if len(start.state) > len(belief) or len(start.prevalence) != belief.shape[1]:
            raise ValueError("start must be a fit with the same classes, and no more tasks")
        had = np.flatnonzero(start.state[:, -1] > 0)
        belief[had] = softmax(start.state[had, :-1] + np.log(start.prevalence))
    return belief


def _check_known(votes: Votes, name: str, known: Bools | None) -> Bools:
    shape = votes.n_tasks, votes.n_classes
    known = np.zeros(shape, bool) if known is None else np.asarray(known)
    if known.shape != shape or known.dtype != bool:
        raise ValueError(f"{name} must be an array of booleans, task by class, of shape {shape}")
    return known


def _outside(votes: Votes, expected: ArrayLike | None) -> tuple[Floats | float, Floats | None]:
    """Return each worker's odds over the crowd's, and each vote's log-odds over its worker's."""
    if expected is None:
        return 1.0, None
    values = np.asarray(expected, float)
    if values.shape != (len(votes),) or not np.all((values >= 0) & (values <= 1)):
        raise ValueError(f"expected must be {len(votes):,} numbers from 0 to 1, one for each vote")
    given = np.bincount(votes.worker, minlength=votes.n_workers)
    means = np.bincount(votes.worker, values, votes.n_workers) / np.where(given, given, np.nan)
    mean = values.sum() / max(len(values), 1)
    return np.nan_to_num(odds(means) / odds(mean), nan=1), np.log(
        odds(values) / odds(means[votes.worker])
    )
