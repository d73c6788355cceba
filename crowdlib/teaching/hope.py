"""The crowd that a learner plans for, given what it has seen."""

from dataclasses import replace
from typing import Any

import numpy as np

from crowdlib._types import Ints
from crowdlib.teaching import baum_welch
from crowdlib.teaching.model import TeachingModel


def hopeful_model(
    events: Ints,
    starts: Ints,
    prices: TeachingModel,
    last: TeachingModel | None,
    rng: np.random.Generator,
) -> TeachingModel:
    """Return the model to plan for. It may have classes, and more or fewer than `last`.

    Parameters
    ----------
    events, starts
        Rows of (kind, rule, correct) in the codes of `actions`. Worker w owns the rows
        `starts[w]:starts[w + 1]`. Workers come oldest first, and may still be at work.
    prices
        Gives the rules, p_need, costs, utility, discount, prior and tell. Its rates are not read.
    last
        What the previous call returned, which saves time, or None.
    """
    start = baum_welch.prior_rates(prices.rules) if last is None else last.rates
    rates = baum_welch.refit(events, starts, start)[0]
    names = ("know", "learn", "lose", "slip", "guess", "leave")
    fitted: dict[str, Any] = {f"p_{name}": getattr(rates, name).flat[0] for name in names}
    return replace(prices, classes=(), **fitted)
