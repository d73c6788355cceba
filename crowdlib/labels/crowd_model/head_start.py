"""Where each task's walk starts: P(class | models' predictions, content), before any label.

Models err together, so they are not workers. One softmax regression weighs them all at once. The
class of a row is not known, but people's labels give it a likelihood, and an audit fixes it.
Each task's head start comes from a regression on other tasks.
"""

from typing import NamedTuple

import numpy as np

from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.crowd_model.content import folds
from crowdlib.labels.crowd_model.regression import predict, regress
from crowdlib.labels.tally import normalise, row_maxima, softmax
from crowdlib.labels.votes import Votes

# Prior standard deviations: of the weight of the models' vote, of all their own weights together,
# of a weight by class, of the content's weight, and of a class's offset.
_VOTE, _OWN, _BY_CLASS, _CONTENT, _OFFSET = 2.0, 1.5, 0.7, 1.0, 1.5
_MOST_BY_CLASS = 60  # Weights by class are pooled until there are no more than this.
_ALIKE = 0.2  # Models that disagree less than this, as a share of chance, are partly one.
_CELLS = 1_000_000  # The most numbers that the regression holds at once.
_ROWS = 1_000, 10_000  # The fewest and the most tasks to which that may limit it.
_TOLERANCE = 0.003


class Sources(NamedTuple):
    """What the regression learns from, and the `mean` and `sd` of its prior.

    `plain` features are task by class by feature. Each of the features by class lets one column
    of `said` (task by prediction) speak for one class: `pairs` has their columns and classes.
    """

    plain: Floats
    said: Floats
    pairs: Ints
    mean: Floats
    sd: Floats

    def features(self, rows: Ints) -> Floats:
        """Return all the features of these tasks."""
        column, target = self.pairs
        speaks_for = np.arange(self.plain.shape[1])[:, None] == target
        return np.concatenate([self.plain[rows], self.said[rows][:, None, column] * speaks_for], 2)

    def pooled(self) -> "Sources":
        """Return these sources without the weights by class."""
        kept = np.delete(
            np.arange(len(self.sd)), self.plain.shape[2] + np.arange(self.pairs.shape[1])
        )
        return self._replace(pairs=self.pairs[:, :0], mean=self.mean[kept], sd=self.sd[kept])


def gather(predictions: Floats, scores: Floats | None) -> Sources:
    """Return the features of the models' `predictions` and of the content's `scores`.

    The models' vote is expected to count as one typical label, and the rest to add nothing. Each
    model's own log-probabilities pick out the better models, and recalibrate them. The weights
    by class find what models confuse.
    """
    n_models, n_tasks, n_classes = predictions.shape
    plain = [] if scores is None else [(scores / (scores.std() + 1e-3), 0.5, _CONTENT)]
    said, pairs = np.zeros((n_tasks, 0)), np.zeros((2, 0), int)
    if n_models:
        shares = _shares(predictions)
        said = _filled(np.einsum("m,mtk->tk", shares, predictions))
        plain.append((said, np.log1p(1.5 * n_classes), _VOTE))
        for model, share in zip(predictions, shares, strict=True):
            plain.append((_log_odds(model), 0, _OWN * np.sqrt(share)))
        if n_models * n_classes**2 <= _MOST_BY_CLASS and n_classes > 2:
            said = np.hstack([_filled(model) for model in predictions])
        if n_classes**2 <= _MOST_BY_CLASS:
            pairs = np.indices((said.shape[1], n_classes)).reshape(2, -1)
        elif n_classes <= _MOST_BY_CLASS:
            pairs = np.tile(np.arange(n_classes), (2, 1))
    features, mean, sd = zip(*plain, strict=True)
    others = np.repeat([_BY_CLASS, _OFFSET], [pairs.shape[1], n_classes])
    prior = np.append(mean, 0 * others), np.append(sd, others)
    return Sources(np.stack(features, axis=2), said, pairs, *prior)


def learn(sources: Sources, likelihood: Floats, rows: Ints) -> tuple[Floats, float]:
    """Return P(class | sources) for each task, and the chance that the sources say anything.

    `likelihood` is P(labels | class), task by class, and only these `rows` have one. With no rows,
    the sources are taken on trust.
    """
    n_classes, prior = likelihood.shape[1], (sources.mean, sources.sd)
    most = int(np.clip(_CELLS // (n_classes * (len(sources.mean) - n_classes)), *_ROWS))
    sample = np.random.default_rng(0).permutation(rows)[:most]
    features = sources.features(sample)
    whole = regress(features, likelihood[sample], *prior, None, _TOLERANCE)
    offsets = sources.mean[-n_classes:], sources.sd[-n_classes:]
    blind = regress(features[:, :, :0], likelihood[sample], *offsets)
    chances = np.empty(likelihood.shape)
    for train, test in folds(sample, len(chances)):
        found = regress(
            sources.features(train), likelihood[train], *prior, whole.weights, _TOLERANCE
        )
        for part in np.array_split(test, len(test) // most + 1):
            chances[part] = predict(sources.features(part), found.weights)
    trust = softmax(np.array([whole.log_evidence, blind.log_evidence]))[0] if len(rows) else 1
    return chances + 1e-12, float(trust)


def contrary(predictions: Floats, votes: Votes) -> Bools:
    """Say which models agree with people's labels less often than chance."""
    agreed = predictions[:, votes.task, votes.label].sum(axis=1)
    said = np.bincount(votes.task, minlength=votes.n_tasks) @ predictions
    return np.asarray(
        agreed * len(votes) < said @ np.bincount(votes.label, minlength=votes.n_classes)
    )


def _shares(predictions: Floats) -> Floats:
    """Return each model's share of the vote. Models that give the same answers split one share."""
    sample = predictions[:, :: predictions.shape[1] // 2_000 + 1]
    chosen = ((sample == row_maxima(sample)) & (sample > 0)).reshape(len(sample), -1) * 1.0
    spoke = np.asarray(sample.any(axis=2), float)
    differ = 1 - np.minimum(chosen @ chosen.T / np.maximum(spoke @ spoke.T, 1), 1)
    by_chance = 1 - np.sum(normalise(sample.sum(axis=(0, 1))[None]) ** 2) + 1e-9
    alike = np.maximum(1 - differ / by_chance / _ALIKE, 0).sum(axis=1)
    return np.asarray(normalise(1 / np.maximum(alike, 1)[None])[0])


def _filled(model: Floats) -> Floats:
    """Return rows that sum to 1. Where a model is silent, it gives its mean."""
    return normalise(np.where(model.any(axis=1, keepdims=True), model, model.sum(axis=0)))


def _log_odds(model: Floats) -> Floats:
    """Return log-probabilities, scaled to span 1 on average as a hard label does."""
    given = model.any(axis=1)
    if not given.any():
        return model
    logs = np.log(model + max(model[model > 0].min() / 2, 1e-30))
    logs -= row_maxima(logs)
    logs[~given] = logs[given].mean(axis=0)
    return np.asarray(logs / (1e-9 - logs[given].min(axis=1).mean()))
