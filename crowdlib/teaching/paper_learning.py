"""The learners of Bragg et al., section 3.2: one class of workers, and rules that are alike."""

from dataclasses import replace
from typing import Any

import numpy as np

from crowdlib._types import Ints
from crowdlib.teaching import baum_welch
from crowdlib.teaching.chains import arrange, unlinked
from crowdlib.teaching.model import Rates, TeachingModel


def drawn_rates(events: Ints, starts: Ints, fitted: Rates, rng: np.random.Generator) -> Rates:
    """Return a draw for Thompson sampling: each rate from its Beta, given the expected counts."""
    rules = fitted.know.shape[1]
    tie, prior = baum_welch.structure(1, rules, (False,) * 3, (True,) * 7)
    chains = arrange(events, starts, unlinked(rules))
    counts = baum_welch.expect(chains, baum_welch.to_table(fitted))[1] + prior
    no, yes = (np.bincount(tie.ravel(), counts[..., side].ravel()) + 1 for side in (0, 1))
    return baum_welch.to_rates(rng.beta(yes, no)[tie])


def with_rates(prices: TeachingModel, rates: Rates) -> TeachingModel:
    """Return the model with these prices, and the rates of the first class and rule."""
    names = ("know", "learn", "lose", "slip", "guess", "leave")
    fitted: dict[str, Any] = {f"p_{name}": getattr(rates, name).item(0) for name in names}
    return replace(prices, **fitted)
