"""What an audit teaches: the severity of shared errors, the weight of each kind of evidence, and
an offset for each class, which corrects a crowd that leans one way.

Most crowds need little correction and a few need much. So the prior on the corrections is a
mixture: nothing much is wrong, the crowd as a whole is misjudged, or single workers are. A small
audit then moves little unless it shows a clear fault.
"""

from typing import NamedTuple

import numpy as np

from crowdlib._types import Bools, Floats
from crowdlib.labels.crowd_model.regression import predict, regress
from crowdlib.labels.crowd_model.shared_errors import INDEPENDENT, SEVERITIES, SHARED, Sharing
from crowdlib.labels.tally import softmax

# Standard deviations of the weight of a kind of evidence, of one source's, and of an offset.
WIDTHS = np.array([[0.1, 0.1, 0.1], [0.7, 0.1, 1.4], [0.3, 1.0, 0.5]])
_WIDTH_PRIOR = np.array([0.6, 0.25, 0.15])
# Crowds of one severity still differ in misleading tasks, by these factors, whose mean is 1.
_MISLEADING, _MISLEADING_PRIOR = np.array([0.03, 0.25, 1, 3]), np.array([0.25, 0.25, 0.28, 0.22])
_FOLDS = 10


class Calibration(NamedTuple):
    """How evidence becomes probabilities.

    Attributes
    ----------
    weights : Of each kind of evidence, then of each single source, and last of the head start.
    offsets : Added to each class's log-odds.
    sharing : At the mean severity, and the mean share of misleading tasks.
    severities : The probability of each of `SEVERITIES`.
    """

    weights: Floats
    offsets: Floats
    sharing: Sharing
    severities: Floats


def calibrate(
    features: Floats,
    exposure: Floats,
    answers: Bools,
    prevalence: Floats,
    severities: Floats,
    typical: float,
) -> tuple[Calibration, Floats]:
    """Return the calibration after an audit, and each audited task's probabilities without it.

    The rows are the audited tasks, and there may be none. `features` is task by class by kind of
    evidence: those that `SHARED` weighs, then single sources, whose weights start at 0, and last
    the head start. `answers` says which classes are accepted, and `severities` is the prior. The
    held-out probabilities come from ten-fold cross-validation.
    """
    n_tasks, n_classes, n_features = features.shape
    centres = np.zeros((len(SEVERITIES), n_features + n_classes))
    centres[:, : len(SHARED)] = np.where(SEVERITIES[:, None] > 0, SHARED, INDEPENDENT)
    centres[:, n_features - 1] = 1
    sizes = len(SHARED), n_features - len(SHARED) - 1, 1, n_classes
    widths = np.repeat(WIDTHS[:, [0, 1, 0, 2]], sizes, axis=1)

    def problem(sharing: Sharing) -> tuple[Floats, Floats]:
        likelihood = (1 - sharing.misleading) * answers
        likelihood += sharing.misleading * (answers @ prevalence)[:, None]
        return features * sharing.power(exposure)[:, None, None], np.asarray(likelihood)

    def weigh(options: list[Sharing], prior: Floats, centres: Floats) -> Floats:
        """Return the posterior of each option and width."""
        evidence = [
            regress(*problem(option), centre, width).log_evidence
            for option, centre in zip(options, centres, strict=True)
            for width in widths
        ]
        scores = np.log(np.outer(prior, _WIDTH_PRIOR).ravel() + 1e-300) + evidence
        return softmax(scores).reshape(len(options), -1)

    if n_tasks:
        options = [Sharing.at(severity, typical) for severity in SEVERITIES]
        severities = weigh(options, severities, centres).sum(axis=1)
    sharing = Sharing.at(float(severities @ SEVERITIES), typical)
    weights = centre = severities @ centres
    held_out = np.empty((n_tasks, n_classes))
    if n_tasks:
        rates = _MISLEADING * sharing.misleading
        options = [sharing._replace(misleading=rate) for rate in rates]
        chances = weigh(options, _MISLEADING_PRIOR, np.tile(centre, (len(rates), 1)))
        sharing = sharing._replace(misleading=float(chances.sum(axis=1) @ rates))
        rows, likelihood = problem(sharing)
        peaks = [regress(rows, likelihood, centre, width).weights for width in widths]
        weights, folds = chances.sum(axis=0) @ np.array(peaks), np.arange(n_tasks) % _FOLDS
        for fold in range(min(_FOLDS, n_tasks)):
            kept = folds != fold
            fits = [
                regress(rows[kept], likelihood[kept], centre, width, peak)
                for width, peak in zip(widths, peaks, strict=True)
            ]
            shares = softmax(np.log(_WIDTH_PRIOR) + [fit.log_evidence for fit in fits])
            held_out[~kept] = predict(rows[~kept], shares @ np.array([fit.weights for fit in fits]))
    found = Calibration(weights[:n_features], weights[n_features:], sharing, severities)
    return found, sharing.blur(held_out, prevalence)
