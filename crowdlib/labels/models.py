"""Models and content in a result: what goes to the fit, and what is said of them."""

from typing import Any

import numpy as np
import pandas as pd

from crowdlib._types import Bools, Ints
from crowdlib.labels.coding import Coded
from crowdlib.labels.crowd_model import CrowdFit
from crowdlib.labels.crowd_model.content import Content, number_features, text_features
from crowdlib.labels.intervals import Audited, accuracy
from crowdlib.labels.predictions import as_array, likeliest
from crowdlib.tables.ids import listing, positions


def sources(coded: Coded) -> dict[str, Any]:
    """Return the arguments of `fit_crowd` that give tasks a head start."""
    found: dict[str, Any] = {}
    if coded.models:
        arrays = [as_array(each, coded.tasks, coded.classes) for each in coded.models.values()]
        found["predictions"] = np.array(arrays)
    if (content := coded.content) is not None and len(content):
        tasks = positions(content.index, coded.tasks)
        content, tasks = content.iloc[np.argsort(tasks)], np.sort(tasks)
        if isinstance(content, pd.Series):
            found["content"] = Content(tasks, text_features(content))
        else:
            found["content"] = Content(tasks, number_features(content.to_numpy()))
    return found


def describe_models(coded: Coded, fit: CrowdFit | None) -> pd.DataFrame:
    """Return a row per model, and one for the content: labels, accuracy, low and high.

    Accuracy is measured as the result's own is, so an audit corrects it. If nothing has checked
    a model, its interval is from 0 to 1.
    """
    rows, audited = {}, coded.is_audit
    for name, said in _answers(coded, fit).items():
        assert fit is not None
        given, cells = said >= 0, (np.arange(len(said)), said)
        audit = Audited(fit.held_out, coded.audit[audited], coded.audit_weight[audited])
        audit = audit.of(said[audited]).among(given[audited])
        found = accuracy(fit.probabilities[cells][given], audit)
        ends = (found.low, found.high) if _checked(coded)[given].any() else (0, 1)
        rows[name] = given.sum(), found.estimate, *ends
    table = pd.DataFrame.from_dict(rows, "index", columns=["labels", "accuracy", "low", "high"])
    return table.rename_axis("model")


def model_notes(coded: Coded, fit: CrowdFit | None) -> tuple[str, ...]:
    """Say what was left out of the predictions and content, and what has checked them."""
    if fit is None or not (answers := _answers(coded, fit)):
        return ()
    notes, given = [], np.any([said >= 0 for said in answers.values()], axis=0)
    subject = "models" if coded.models else "content's classifier"
    votes = coded.votes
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


def _answers(coded: Coded, fit: CrowdFit | None) -> dict[Any, Ints]:
    """Return each model's class for each task, or -1."""
    if fit is None:
        return {}
    answers = {name: np.full(len(coded.tasks), -1) for name in coded.models}
    for name, said in coded.models.items():
        rows = positions(said.index, coded.tasks)
        answers[name][rows] = positions(likeliest(said), coded.classes)
    if fit.content is not None and coded.content is not None:
        best = (fit.content + fit.prevalence).argmax(axis=1)
        name = "content" if "content" not in answers else "(content)"
        answers[name] = np.where(positions(coded.tasks, coded.content.index) >= 0, best, -1)
    return answers


def _checked(coded: Coded) -> Bools:
    return (np.bincount(coded.votes.task, minlength=len(coded.tasks)) > 0) | coded.is_audit
