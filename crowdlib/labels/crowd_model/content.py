"""A classifier of the tasks' content, trained out of fold so that no label vouches for itself.

It is a least-squares (ridge) classifier, which takes doubtful answers as they are. Its scores are
not probabilities: `head_start` learns how far to trust them.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdlib._types import Floats, Ints

_PENALTY = 3.0  # For rows of length 1, it expects content to explain a quarter of the variance.
_CHARACTERS, _NGRAMS = 2_000, 100_000  # The most that are read of a text, and that are kept.
_SMALL = 5_000  # Beyond this many answers, more folds would add only time.
_ANSWERS = 40_000  # The most that one fold learns from.
_WORD = r"\w+|[^\w\s]"


class Content(NamedTuple):
    """The `tasks` that have content, and a row of `features` for each."""

    tasks: Ints
    features: Any


def text_features(texts: "pd.Series[str]") -> Any:
    """Return a sparse row per text: the TF-IDF of its words' runs of 2 to 5 characters."""
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

    # Cutting up each distinct word once is many times faster than cutting up each text.
    words = CountVectorizer(token_pattern=_WORD, dtype=np.float32)
    counts = words.fit_transform(texts.str.lstrip().str[:_CHARACTERS])
    cutter = CountVectorizer(analyzer="char_wb", ngram_range=(2, 5), dtype=np.float32)
    ngrams = cutter.fit_transform(words.get_feature_names_out())
    uses = ngrams.T @ counts.getnnz(axis=0)
    kept = np.argsort(-uses, kind="stable")[: np.clip(np.count_nonzero(uses > 1), 1, _NGRAMS)]
    counts = counts @ ngrams[:, kept]
    return TfidfTransformer(sublinear_tf=True).fit(counts).transform(counts, copy=False)


def number_features(table: Floats) -> Floats:
    """Return the columns standardised, so that rows have a length near 1. A gap is the mean."""
    from sklearn.preprocessing import StandardScaler

    filled = table[:, ~np.isnan(table).all(axis=0)]
    return np.asarray(
        np.nan_to_num(StandardScaler().fit_transform(filled)) / filled.shape[1] ** 0.5
    )


def folds(rows: Ints, n_rows: int) -> list[tuple[Ints, Ints]]:
    """Deal the rows that have an answer into folds, and the others into the first.

    Returns each fold's rows to learn from, in random order, and its own rows.
    """
    count = 10 if len(rows) < _SMALL else 3
    rows, fold = np.random.default_rng(0).permutation(rows), np.zeros(n_rows, int)
    fold[rows] = np.arange(len(rows)) % count
    return [(rows[fold[rows] != k], np.flatnonzero(fold == k)) for k in np.unique(fold)]


def classify(features: Any, answers: Floats, rows: Ints) -> Floats:
    """Return a score for each task and class, from the `answers` of other tasks among `rows`."""
    from sklearn.linear_model import Ridge

    scores = np.zeros(answers.shape)
    for train, test in folds(rows, len(answers)):
        if len(train := train[:_ANSWERS]) > 1:
            # Scores sum to 0, so the last class needs no fit. The mean is left out as well: it
            # is lower in a fold just when that fold's own answers are higher.
            targets = answers[train, :-1].astype(features.dtype)
            ridge = Ridge(_PENALTY, tol=0.01).fit(features[train], targets)
            found = ridge.predict(features[test]).reshape(len(test), -1) - targets.mean(axis=0)
            scores[test] = np.column_stack([found, -found.sum(axis=1)])
    # Scores that run against the answers have learnt only which fold a task is in.
    covariance = np.sum(scores[rows] * (answers[rows] - answers.mean(axis=0)))
    return scores if covariance > 1e-6 else 0 * scores  # Text is fitted in single precision.
