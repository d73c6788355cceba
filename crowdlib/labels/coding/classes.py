"""Which classes, grades or options a question has, from everything that names any."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib.labels.coding.kind import GRADES, is_short, nearest, numbers
from crowdlib.labels.coding.predictions import ByTask, likeliest
from crowdlib.tables.ids import Names, as_texts, factorize, listing, positions, union
from crowdlib.tables.ticks import split

OTHER = "(other)"  # Stands for the classes not seen, when only one was.
_FEW, _STRAY = 10, 0.005  # See `with_predicted`.


class ClassSources(NamedTuple):
    """What workers `voted` for, the known `answers`, and the classes that the caller `listed`."""

    voted: Names
    answers: "pd.Series[Any]"
    listed: "Names | None"


def listed_classes(classes: Iterable[Any] | None) -> "Names | None":
    """Return the caller's `classes`, checked."""
    if classes is None:
        return None
    names = list(_checks.items("classes", classes))
    listed: Names = pd.Index(names, name="label", tupleize_cols=False)
    if len(factorize(listed.to_series())[0]) != len(listed) or not len(listed):
        raise ValueError("classes must name each class once, and none may be empty")
    return listed


def all_classes(named: ClassSources, notes: list[str]) -> Names:
    """Return the listed classes, or else those of the votes and the known answers."""
    voted, given, listed = named.voted, factorize(named.answers)[0], named.listed
    if listed is not None:
        for what, values in ("labels", voted), ("known answers", given):
            if len(unknown := values[positions(values, listed) < 0]):
                raise ValueError(f"These {what} are not among the classes: {listing(unknown)}")
        return listed
    if not len(voted) and not len(given):
        raise ValueError("There are no labels, predictions or known answers to learn from")
    if not len(voted) or not len(unvoted := given[positions(given, voted) < 0]):
        return voted if len(voted) else given
    _check_spelling("The known answers have", unvoted, voted, len(unvoted) == len(given) > 1)
    notes.append(f"Known answers name classes that no worker chose: {listing(unvoted)}")
    return factorize(pd.Series([*voted, *unvoted], name="label"))[0]


def with_predicted(
    named: ClassSources, models: Mapping[Any, ByTask], labelled: Names
) -> ClassSources:
    """Add to the votes' classes those of the models that people have not met yet.

    Such a class is predicted for at least 1 task in 200, most of which have no label, and under
    ten of which have one. Any other answer that only models give, like a refusal, is no class.
    """
    if not models or named.listed is not None:
        return named
    said = pd.concat([likeliest(each) for each in models.values()]).rename("label")
    names, code = factorize(said)
    new = positions(names, named.voted) < 0
    all_new = new.all() and len(names) > 1 and len(labelled) >= _FEW
    _check_spelling("The models predict", names[new], named.voted, bool(all_new))
    seen, total = np.bincount(code, positions(said.index, labelled) >= 0), np.bincount(code)
    unmet = (seen < np.minimum(_FEW * len(models), total / 2)) & (total >= _STRAY * len(said))
    return named._replace(voted=union(named.voted, names[unmet], "label"))


def as_grades(named: ClassSources) -> ClassSources:
    """Put a short scale's grades in order, and round known answers that fall between them."""
    voted, answers, listed = named
    grades = voted[np.argsort(numbers(voted))] if listed is None else listed
    if np.isnan(points := numbers(grades)).any():
        return named
    values, rounded = numbers(answers), grades[nearest(numbers(answers), points)]
    other = (values % 1 == 0) & ~np.isin(values, points) & (listed is None)
    answers = answers.astype(object).where(other, rounded)
    return ClassSources(grades if listed is None else voted, answers, listed)


def tick_options(named: ClassSources, notes: list[str]) -> Names:
    """Return the options of a question with tick boxes."""
    ticked, known = (
        pd.Series(split("|".join(as_texts(x).tolist())), name="label") for x in named[:2]
    )
    return all_classes(ClassSources(factorize(ticked)[0], known, named.listed), notes)


def scale_levels(named: ClassSources) -> "Names | None":
    """Return even levels that span a long scale of ratings, or None for a short one."""
    voted, answers, listed = named
    if np.isnan(values := numbers(voted if listed is None else listed)).any():
        return None
    if len(words := answers[np.isnan(numbers(answers))]):
        raise ValueError(f"The labels are ratings, but known answers include {listing(words)}")
    if is_short(values):
        return None
    ends = np.concatenate([values, numbers(voted), numbers(answers)])
    return pd.Index(np.linspace(ends.min(), ends.min() + (np.ptp(ends) or 1), GRADES), name="label")


def _check_spelling(subject: str, new: Names, voted: Names, all_new: bool) -> None:
    """Refuse classes in other words than the labels: they would prove every worker wrong."""
    theirs, ours = (as_texts(names).str.strip().str.lower() for names in (new, voted))
    if all_new or theirs.isin(ours).any():
        raise ValueError(
            f"{subject} {listing(new)}, but the labels are {listing(voted)}. "
            "Spell them alike, or list them all in `classes` if they really differ."
        )
