"""Which kind of question do these labels answer?"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdlib._types import Floats, Ints
from crowdlib.tables.ids import Names, as_texts, listing, positions
from crowdlib.tables.ticks import split

GRADES = 11  # The most points of a short scale.

_SAMPLE, _LAGS = 30_000, 9  # The votes looked at, and the later ones that each is paired with.
_BANDS = 5  # A longer scale is cut into this many bands of equal use.
_CLOSER = np.array([0.8, 0.25])  # The rate to beat, from those of distant pairs and of neighbours.
_Z = 2.5  # The standard errors by which it must be beaten.
_UNMATCHED = 0.25  # Krippendorff's alpha below which exact matches are too rare to be classes.


class KindChoice(NamedTuple):
    """The `kind`; `why`, unless it goes without saying; and what the caller or export `said`."""

    kind: str
    why: str = ""
    said: str | None = None


def choose_kind(
    task: Ints,
    label: Ints,
    names: Names,
    listed: "Names | None",
    kind: str | None,
    said: str | None,
) -> KindChoice:
    """Return the caller's `kind`, or what the export `said`, or what these votes show.

    The votes are sorted by task. `names` are their labels, and `listed` the caller's classes.
    """
    if kind == "class" or not len(names):
        return KindChoice("class", said=kind or said)
    words = names[np.isnan(numbers(names))]
    ordered = not len(words) or (listed is not None and np.all(positions(names, listed) >= 0))
    if (said := kind or said) == "rating" and not ordered:
        why = f"Ratings such as {listing(words, 3)} need `classes`, to list the scale in order."
        if kind:
            raise ValueError(why)
        return KindChoice("class", f"{why} They were taken as classes.", said)
    if said == "multiple" and not any(map(split, as_texts(names))):
        return KindChoice("class", "Nobody ticked any box.", said)
    if said:
        return KindChoice(said, said=said)
    barred = [] if ordered else [name for name in as_texts(words) if "|" in name]
    if barred and _recombined(barred, names):
        return KindChoice("multiple", "The labels were taken as ticked boxes, joined by |.")
    if barred:
        why = f"Labels such as {listing(barred, 1)} were taken as whole classes."
        return KindChoice("class", f'{why} If they are ticked boxes, give kind="multiple".')
    if not ordered or len(names) < 3:
        return KindChoice("class")
    values = (
        scale(names)
        if listed is None or not len(words)
        else scale(listed)[positions(names, listed)]
    )
    first, second, weight = _pairs(task, label)
    if len(names) > GRADES and _measured(values, first, second, weight):
        why = "The labels were taken as ratings, since they are many numbers that seldom match."
    elif _on_neighbours(values[first], values[second], weight):
        why = "The labels were taken as ratings, since disagreements fall on neighbours."
    else:
        why = "The numbers were taken as classes, since the votes do not show them to be a scale."
        return KindChoice("class", "" if len(words) else f'{why} If they are, give kind="rating".')
    return KindChoice("rating", f'{why} If they are not, give kind="class".')


def numbers(labels: "Names | pd.Series[Any]") -> Floats:
    """Return each label as a finite number, or else NaN."""
    plain: Any = labels if labels.dtype.kind in "iuf" else as_texts(labels)
    values = np.asarray(pd.to_numeric(plain, errors="coerce"), float)
    return np.where(np.isfinite(values), values, np.nan)


def scale(classes: Names) -> Floats:
    """Return each class's place on a scale: its own number, or for words 1, 2, 3 and so on."""
    values = numbers(classes)
    return np.arange(1.0, len(values) + 1) if np.isnan(values).any() else values


def is_short(values: Floats) -> bool:
    """Say whether these numbers fit on a scale of a few even steps."""
    if not 1 < len(values) <= GRADES:
        return False
    steps = np.diff(np.unique(values))
    return bool(steps.sum() < (GRADES - 0.5) * steps.min(initial=np.inf))


def nearest(values: Floats, points: Floats) -> Ints:
    """Return the place of the point that is nearest to each value."""
    order = np.argsort(points)
    return order[np.searchsorted((points[order][1:] + points[order][:-1]) / 2, values)]


def _recombined(barred: list[str], names: Names) -> bool:
    """Say whether some part also stands alone or in another place, as no part of a name would."""
    places = defaultdict(set)
    for name in barred[:: len(barred) // 500 + 1]:
        for place, part in enumerate(name.split("|")):
            places[part.strip()].add(place)
    moved = sum(len(each) > 1 for each in places.values())
    return bool(4 * (moved + as_texts(names).isin(places).sum()) >= len(places))


def _pairs(task: Ints, label: Ints) -> tuple[Ints, Ints, Floats]:
    """Return pairs of labels of one task. A task's pairs weigh one less than its labels."""
    sizes = np.bincount(task)
    shared = sizes > 1
    shared &= shared.cumsum() % (len(task) // _SAMPLE + 1) == 0
    task, label = task[rows := shared[task]], label[rows]
    by_lag = [np.flatnonzero(task[lag:] == task[:-lag]) for lag in range(1, _LAGS + 1)]
    first = np.concatenate(by_lag)
    second = np.concatenate([each + lag for lag, each in enumerate(by_lag, 1)])
    owner = task[first]
    return label[first], label[second], (sizes[owner] - 1) / np.bincount(owner)[owner]


def _measured(values: Floats, first: Ints, second: Ints, weight: Floats) -> bool:
    """Say whether many numbers seldom match, and either leave gaps or come close instead."""
    whole = np.all(values % 1 == 0)
    if not len(first):
        return bool(not whole)
    both = np.append(first, second)
    shares, size = np.bincount(both) / len(both), weight.sum()
    differ = weight @ (first != second) / size / (1 - shares @ shares + 1e-12)
    apart = weight @ (values[first] - values[second]) ** 2 / size / (2 * values[both].var() + 1e-12)
    close = apart < differ * (1 - _Z / np.sqrt(size)) - 0.05  # Each is 1 by chance.
    gaps = not whole or np.ptp(values) >= 1.1 * len(values)
    return bool(differ >= 1 - _UNMATCHED and (gaps or close))


def _on_neighbours(first: Floats, second: Floats, weight: Floats) -> bool:
    """Say whether neighbours are confused more than others, all along the scale.

    Classes often have a few lookalikes with adjacent numbers. So the test is on the less confused
    half of the neighbours.
    """
    _, band, used = np.unique(np.append(first, second), return_inverse=True, return_counts=True)
    if len(used) > _BANDS:
        bands = (used.cumsum() - used / 2) * _BANDS // used.sum()
        band = np.unique(bands, return_inverse=True)[1][band]
    if (size := band.max(initial=0) + 1) < 3:
        return False
    met = np.zeros((size, size))
    np.add.at(met, (band, np.roll(band, len(first))), np.tile(weight, 2))
    use = met.sum(axis=0)
    # Wrong classes may be chosen by how common they are, or evenly. Neither must explain it.
    by_use, evenly = np.outer(use, use), np.add.outer(use, use)
    return _stand_out(met, by_use, (size - 1) // 2) and _stand_out(met, evenly, size - 1)


def _stand_out(met: Floats, chance: Floats, links: int) -> bool:
    """Say whether so many of the least confused neighbours still exceed more distant pairs."""
    near, near_chance = np.diag(met, 1), np.diag(chance, 1)
    far, far_chance = np.triu(met, 2).sum(), np.triu(chance, 2).sum()
    rate = (near.sum() + 1e-9) / near_chance.sum()
    weakest = np.argsort((near + 1) / (near_chance + 1 / rate), kind="stable")[:links]
    seen, odds = near[weakest].sum(), near_chance[weakest].sum() / far_chance
    least = _CLOSER @ [odds * far, rate * near_chance[weakest].sum()]
    return bool(seen - least > _Z * np.sqrt(odds * (seen + far)))
