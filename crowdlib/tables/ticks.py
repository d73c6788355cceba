"""An answer with tick boxes, as one label: the ticked options, sorted and joined by |."""

from collections.abc import Iterable

NOTHING = "(none)"  # The label of a worker who answered by ticking no box.


def join(options: Iterable[str]) -> str:
    """Return the label for these ticks. A bar within an option becomes a broken bar.

    >>> join(["dog", "cat"]), join([])
    ('cat|dog', '(none)')
    """
    ticked = {option.strip().replace("|", "¦") for option in options} - {"", NOTHING}
    return "|".join(sorted(ticked)) or NOTHING


def split(label: str) -> list[str]:
    """Return the options that a label ticks, sorted."""
    return sorted({option.strip() for option in label.split("|")} - {"", NOTHING})
