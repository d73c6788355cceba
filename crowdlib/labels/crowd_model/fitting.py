"""From votes and known answers to a `CrowdFit`."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from crowdlib import _checks
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.crowd_model.calibration import Calibration, calibrate
from crowdlib.labels.crowd_model.confusions import Confusions, Fitter, first_belief, odds
from crowdlib.labels.crowd_model.content import Content, classify
from crowdlib.labels.crowd_model.copies import merge_copies
from crowdlib.labels.crowd_model.fitted import CrowdFit, vote_weights
from crowdlib.labels.crowd_model.guessing import guessing
from crowdlib.labels.crowd_model.head_start import Sources, contrary, gather, learn
from crowdlib.labels.crowd_model.mirror import orient
from crowdlib.labels.crowd_model.shared_errors import severity_chances, skills
from crowdlib.labels.tally import add_rows, arrange, gold_tasks, normalise, softmax
from crowdlib.labels.votes import Votes

_SINGLED_OUT = 24  # The most workers whom an audit weighs on their own.
_NOISE = 0.3  # On random labels, EM finds a mean squared skill below this.
_LEAST_SKILL = 0.02  # What a crowd that guesses is credited with, so that its answers are not ties.

_SWEEPS = 5  # Of EM with the head start. With one label a task, it would drift if left to run.
_CROSS_CHECKED = 25  # Tasks with a second label or an audit, before people count as measured.
_LEAST_WORTH = 0.1  # A head start worth less than this share of a label cannot measure workers.


def fit_crowd(
    votes: Votes,
    gold: Bools | None = None,
    *,
    audit: Bools | None = None,
    predictions: Floats | None = None,
    content: Content | None = None,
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
    predictions : Models' probabilities, model by task by class. A row of zeros means none.
    content : Features of the tasks that have some, for a classifier.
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
    gold, audit = votes.accepted(gold), votes.accepted(audit, "audit")
    tally, (prior, by_vote) = arrange(votes), _outside(votes, expected)

    known = known_answers(gold, audit)
    run = Fitter(tolerance, max_iterations, known, prior)
    counted, rows, copied = merge_copies(tally, run)
    crowd = orient(run(counted, _resume(first_belief(counted), start)), audit, run)
    shift = 0.0 if by_vote is None else by_vote[tally.order][rows]
    head, scores = np.zeros((votes.n_tasks, votes.n_classes + 1)), None
    if predictions is not None or content is not None:
        predictions = np.zeros((0, *gold.shape)) if predictions is None else predictions
        crowd, head, scores = _with_head_start(crowd, run, shift, audit, predictions, content)
    fit = _weigh(crowd, shift, audit, head)
    if not head.any() and fit.calibration.sharing.typical < _NOISE and guessing(votes, known):
        fit = _as_guesses(fit)
    return replace(
        fit,
        probabilities=normalise(fit.posterior(fit.state), known),
        accuracies=fit.accuracies[copied],
        skills=fit.skills[copied],
        copied=copied,
        miss_cost=fit.miss_cost if miss_cost is None else miss_cost,
        content=scores,
    )


def _with_head_start(
    crowd: Confusions,
    run: Fitter,
    shift: Floats | float,
    audit: Bools,
    predictions: Floats,
    content: Content | None,
) -> tuple[Confusions, Floats, Floats | None]:
    """Return the crowd refitted with the head start, the head start, and the content's scores.

    Gold trains the classifier. It is no fair sample, so it does not say how far to trust anything.
    """
    blank, audited = np.zeros((len(audit), audit.shape[1] + 1)), audit.any(axis=1)
    sizes = np.diff(crowd.tally.starts)
    assumed = sizes.any() and np.count_nonzero((sizes > 1) | audited) < _CROSS_CHECKED
    if assumed:
        # Read backwards, a model could overrule people whose accuracy nothing has measured.
        predictions = predictions[~contrary(predictions, crowd.tally.votes)]
    covered = predictions.sum(axis=(0, 2)) > 0
    checked = (sizes > 0) | audited
    fit, scores = _weigh(crowd, shift, audit & False, blank), None
    if content is not None:
        scores, tasks = np.zeros(audit.shape), content.tasks
        answers = normalise(fit.posterior(fit.state), run.known)[tasks]
        taught = np.flatnonzero((checked | run.known.any(axis=1))[tasks])
        scores[tasks], covered[tasks] = classify(content.features, answers, taught), True
    if not covered.any():
        return crowd, blank, scores
    sources, rows = gather(predictions, scores), np.flatnonzero(checked & covered)

    def learnt(fit: CrowdFit, sources: Sources) -> tuple[Floats, Floats, float]:
        """Return the head start, its log-odds for each class, and its worth in labels, up to 1."""
        weights, _, sharing, _ = fit.calibration
        likelihood = softmax(fit.state[:, :-1] * sharing.power(fit.state[:, -1:]))
        likelihood[audited] = audit[audited]
        chances, trust = learn(sources, likelihood, rows)
        shares = chances[covered].mean(axis=0)
        skill = chances[covered].var(axis=0).sum() / (1 - shares @ shares + 1e-9)
        if assumed and skill > sharing.typical:
            # Their agreement shows only the product of two skills, so they share what is extra.
            trust *= (sharing.typical / skill) ** 0.25  # Both are squared skills.
        worth = trust * (min(skill / sharing.typical, 1) if len(fit.votes) else 1)
        lift = trust * covered[:, None] * np.log(chances / shares)
        # As far as it is worth a label, it sets the classes' shares and is exposed as one is.
        common = np.append(np.log(shares) - weights[0] * np.log(fit.prevalence), sharing.typical)
        head = np.pad(lift, [(0, 0), (0, 1)]) + worth * np.outer(covered, common)
        return head, lift, worth

    # Confusions that people and models could either have made go to the people first.
    _, lift, worth = learnt(fit, sources.pooled())
    if len(fit.votes) and worth > _LEAST_WORTH:
        run = replace(run, lift=lift, worth=worth, max_iterations=_SWEEPS)
        helped = run(crowd.tally, normalise(crowd.belief * np.exp(lift)))
        crowd = replace(helped, converged=crowd.converged, iterations=crowd.iterations)
        fit = _weigh(crowd, shift, audit & False, blank)
    return crowd, learnt(fit, sources)[0], scores


def _weigh(crowd: Confusions, shift: Floats | float, audit: Bools, head: Floats) -> CrowdFit:
    """Add up the evidence on each task, with the weights that the audit supports."""
    tally, votes, shift = crowd.tally, crowd.tally.votes, shift - crowd.own
    skill = skills(crowd.recalls)
    given = np.bincount(votes.worker, minlength=votes.n_workers)
    typical = float((given @ skill**2 + skills(np.diag(crowd.crowd)) ** 2) / (len(votes) + 1))
    exposure = head[:, -1] + np.bincount(votes.task, (skill**2)[votes.worker], votes.n_tasks)
    audited = gold_tasks(audit)
    part = np.flatnonzero(np.isin(votes.task, audited)) if len(audited) else audited
    by_vote = vote_weights(skill, typical, votes.n_classes)[tally.worker]
    usual = vote_weights(np.sqrt(typical), typical, votes.n_classes)[0]
    regulars = _most_audited(votes.worker[part], len(audited))
    by_vote = np.column_stack([by_vote, usual * (tally.worker[:, None] == regulars)])

    def evidence(weights: Floats, part: Ints | slice, row: Ints, size: int) -> Floats:
        """Sum these votes into rows, weighing the confusions, the two votes and each regular."""
        table = weights[0] * np.log(crowd.chances)
        table[np.arange(len(table)), tally.label] += by_vote @ weights[1:]
        sums = add_rows(tally.answer[part], row, table, size)
        if shift.any():
            np.add.at(sums, (row, votes.label[part]), weights[:3].sum() * shift[part])
        return sums

    features = np.empty((len(audited), votes.n_classes, 5 + len(regulars)))
    if len(audited):
        row = np.searchsorted(audited, votes.task[part])
        features[:, :, 0] = np.log(crowd.prevalence)
        features[:, :, -1] = head[audited, :-1]
        for kind, unit in enumerate(np.eye(3 + len(regulars)), 1):
            features[:, :, kind] = evidence(unit, part, row, len(audited))
    sample = features, exposure[audited], audit[audited]
    calibration, held_out = calibrate(*sample, crowd.prevalence, severity_chances(crowd), typical)
    head = head * np.append(np.full(votes.n_classes, calibration.weights[-1]), 1)
    sums = head[:, :-1] + evidence(
        calibration.weights[1:-1], slice(None), votes.task, votes.n_tasks
    )
    return CrowdFit(
        probabilities=sums,
        state=np.column_stack([sums, exposure]),
        held_out=held_out,
        accuracies=crowd.recalls @ crowd.prevalence,
        skills=skill,
        copied=np.arange(votes.n_workers),
        prevalence=crowd.prevalence,
        confusion=crowd.crowd,
        calibration=calibration,
        miss_cost=np.ones(votes.n_classes),
        votes=votes,
        iterations=crowd.iterations,
        converged=crowd.converged,
        head_start=head,
    )


def _as_guesses(fit: CrowdFit) -> CrowdFit:
    """Return the fit of a crowd that guesses: the same answers, with next to no confidence."""
    weights, offsets, sharing, severities = fit.calibration
    factor = min(_LEAST_SKILL / np.sqrt(sharing.typical), 1)
    state = fit.state * np.append(np.full(len(offsets), factor), 1)
    faint = Calibration(weights * factor, offsets * factor, sharing, severities)
    held_out = normalise(fit.held_out**factor)
    return replace(fit, state=state, calibration=faint, held_out=held_out, guessing=True)


def known_answers(gold: Bools, audit: Bools) -> Bools:
    """Return the accepted answers, task by class. Where a task has both, its gold stands."""
    known, rows = audit.copy(), gold_tasks(gold)
    known[rows] = gold[rows]
    return known


def _most_audited(workers: Ints, n_audited: int) -> Ints:
    """Return the workers who answered enough of the audit for it to weigh each on their own."""
    answered = np.bincount(workers)
    busiest = np.argsort(-answered, kind="stable")[:_SINGLED_OUT]
    return busiest[answered[busiest] >= max(n_audited / 8, 10)]


def _resume(belief: Floats, start: CrowdFit | None) -> Floats:
    if start is not None:
        if len(start.state) > len(belief) or len(start.prevalence) != belief.shape[1]:
            raise ValueError("start must be a fit with the same classes, and no more tasks")
        had = np.flatnonzero(start.state[:, -1] > 0)
        belief[had] = softmax(start.state[had, :-1] + np.log(start.prevalence))
    return belief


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
    by_vote = np.log(odds(values) / odds(means[votes.worker]))
    return np.nan_to_num(odds(means) / odds(mean), nan=1), by_vote
