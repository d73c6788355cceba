"""Fixed routines: the paper's tutorials, and the gold checks that requesters add to them."""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np

from crowdlib import _checks
from crowdlib.teaching.actions import TEST, WORK
from crowdlib.teaching.model import TeachingModel, checked
from crowdlib.teaching.planning.controller import Controller
from crowdlib.teaching.planning.evaluation import expected_reward
from crowdlib.teaching.tutor import BuiltInPolicy

_FOR_EVER = 2**40
_LESSONS = {"never": (0, 0), "after a miss": (1, 0), "always": (1, 1)}


@dataclass(frozen=True)
class Tutorial(BuiltInPolicy):
    """Test and teach each rule `repeats` times, one rule after the other, and then give work.

    Attributes
    ----------
    gold_every
        After the tutorial, one question in this many is gold, on each rule in turn.
    refresh
        When a lesson follows that gold: "always", "after a miss" or "never".
    dismiss_below, grace
        Reject a worker whose share of right answers is below this, once they have answered
        `grace` gold questions. The tutorial's own questions do not count.

    Examples
    --------
    >>> import crowdlib as cl
    >>> round(cl.Tutorial(cl.TeachingModel(), repeats=2).expected_reward(), 4)
    1.7002
    """

    model: TeachingModel = field(repr=False)
    repeats: int = 2
    _: KW_ONLY
    gold_every: int | None = None
    refresh: str = "after a miss"
    dismiss_below: float = 0.0
    grace: int = 3
    tells = False

    def __post_init__(self) -> None:
        checked(self.model)
        _checks.count("repeats", self.repeats, 0, 1000)
        if self.gold_every is not None:
            _checks.count("gold_every", self.gold_every, 2, _FOR_EVER)
        _checks.choice("refresh", self.refresh, _LESSONS)
        _checks.count("grace", self.grace)
        if _checks.probability("dismiss_below", self.dismiss_below) and self.gold_every is None:
            raise ValueError("dismiss_below needs gold_every, or no worker would have a score")

    @cached_property
    def program(self) -> Controller:  # type: ignore[override]
        """The routine as kernels run it."""
        rules = range(self.model.rules)
        taught = np.repeat(rules, int(self.repeats))
        rows = [(0, TEST, rule, 1, 1, node + 1, node + 1) for node, rule in enumerate(taught)]
        loop = len(rows)
        if self.gold_every is None:
            rows.append((2, WORK, 0, 0, 0, loop, loop))
        else:
            for rule in rules:
                after = loop + (rule + 1) % len(rules)
                rows.append((2, TEST, rule, *_LESSONS[self.refresh], after, after))
        runs = np.array([0, 1, _FOR_EVER if self.gold_every is None else int(self.gold_every) - 1])
        scoring = (float(self.dismiss_below), int(self.grace))
        return Controller(np.array(rows), runs, 0, *scoring)

    def expected_reward(self, *, discounted: bool = False) -> float:
        """Return the exact mean reward of a worker, for a routine that dismisses nobody."""
        if self.dismiss_below:
            raise ValueError("With dismiss_below there is no exact reward: use simulate_teaching")
        return expected_reward(self.model.problem, self.program, discounted)


def best_tutorial(model: TeachingModel, most: int = 10, *, discounted: bool = False) -> Tutorial:
    """Return the tutorial, of up to `most` repeats, that earns the most."""
    tutorials = (Tutorial(model, repeats) for repeats in range(most + 1))
    return max(tutorials, key=lambda tutorial: tutorial.expected_reward(discounted=discounted))
