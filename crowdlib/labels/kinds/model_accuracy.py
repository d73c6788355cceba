"""How right each model is, and what a reader should know about the models and the content."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Floats
from crowdlib.labels.coding.coded import Coded
from crowdlib.labels.coding.predictions import likeliest
from crowdlib.labels.crowd_model import CrowdFit
from crowdlib.labels.intervals import Audited, accuracy
from crowdlib.labels.kinds.solution import NO_MODELS
from crowdlib.tables.ids import listing, positions


def model_table(
    coded: Coded,
    models: Mapping[Any, Floats],
    right: Callable[[Floats, Any], Floats],
    held_out: Any,
    settled: Any,
) -> pd.DataFrame:
    """Return a row per model: labels, accuracy, low and high.

    `models` has each one's answers, a row per task, or NaN. `right` gives their chances under a
    posterior: one from which the audit is `held_out`, or one that known answers have `settled`. So
    an audit corrects this accuracy as it does the result's. If nothing has checked a model, its
    interval is from 0 to 1.
    """
    rows = {}
    for name, said in models.items():
        given = ~np.isnan(said[:, 0])
        before, after = (right(np.nan_to_num(said), each) for each in (held_out, settled))
        audit = Audited(before, after > 0, coded.audit_weight).among(given & coded.is_audit)
        found = accuracy(after[given], audit)
        ends = (found.low, found.high) if _checked(coded)[given].any() else (0, 1)
        rows[name] = given.sum(), found.estimate, *ends
    return pd.DataFrame.from_dict(rows, "index", columns=[*NO_MODELS]).rename_axis("model")


def class_models(coded: Coded, fit: CrowdFit) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return `model_table` for classes, with a row for the content, and the notes on them."""
    answers = {name: np.full(len(coded.tasks), -1) for name in coded.models}
    for name, said in coded.models.items():
        rows = positions(said.index, coded.tasks)
        answers[name][rows] = positions(likeliest(said), coded.classes)
    if fit.content is not None and coded.content is not None:
        best = (fit.content + fit.prevalence).argmax(axis=1)
        name = "content" if "content" not in answers else "(content)"
        answers[name] = np.where(positions(coded.tasks, coded.content.index) >= 0, best, -1)
    if not answers:
        return NO_MODELS, ()

    def right(said: Floats, chances: Floats) -> Floats:
        return np.take_along_axis(chances, said.astype(int), axis=1)[:, 0]

    held_out = fit.probabilities.copy()
    held_out[coded.is_audit] = fit.held_out
    columns = {name: np.where(said < 0, np.nan, said)[:, None] for name, said in answers.items()}
    notes = _notes(coded, fit, np.max([*answers.values()], axis=0) >= 0)
    return model_table(coded, columns, right, held_out, fit.probabilities), notes


def _notes(coded: Coded, fit: CrowdFit, given: Bools) -> tuple[str, ...]:
    """Say what was left out of the predictions and content, and what has checked those `given`."""
    notes, votes, subject = [], coded.votes, "models" if coded.models else "content's classifier"
    alone = fit.posterior(fit.state - fit.head_start).argmax(axis=1)
    changed = (fit.probabilities.argmax(axis=1) != alone) & ~coded.gold.any(axis=1)
    overruled = np.count_nonzero(changed[votes.task] & (alone[votes.task] == votes.label))
    if not _checked(coded)[given].any():
        notes.append(
            f"Nothing has checked the {subject}: no task with a prediction has a person's label "
            "or is in an audit. The confidence is a guess until one does."
        )
    elif overruled and np.bincount(votes.task).max() == 1 and not coded.audit.any():
        notes.append(
            f"{overruled:,} labels were overruled with the help of the {subject}, taking the "
            "people to be ordinary annotators. If they are experts, an audit or a second label on "
            "100 random tasks will show it."
        )
    for name, said in coded.models.items():
        named = said if isinstance(said, pd.Series) else said.columns.to_series()
        if len(other := named[positions(named, coded.classes) < 0]):
            notes.append(
                f"Predictions of {listing(other)} by {name!r} were left out, since they name no "
                "class. To keep them, list all the classes in `classes`."
            )
    if coded.content is not None and (missing := len(given) - len(coded.content)):
        notes.append(f"{missing:,} tasks have no content, so the classifier leaves them alone.")
    return tuple(notes)


def _checked(coded: Coded) -> Bools:
    return (np.bincount(coded.votes.task, minlength=len(coded.tasks)) > 0) | coded.is_audit
