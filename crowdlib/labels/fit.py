"""What `next_batch` and `forecast` ask of a fitted crowd, whatever the kind of question."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from crowdlib._types import Floats, Ints


class Fit(Protocol):
    """A fitted crowd. Its methods take rows of `state`, and return one entry for each."""

    @property
    def state(self) -> Floats:
        """A row per task, in a private layout. A task of which nothing is known has zeros."""

    @property
    def head_start(self) -> Floats:
        """The part of `state` that is there before any person's label: what models say."""

    @property
    def worth(self) -> Floats:
        """For each worker, how many typical labels one of theirs is worth."""

    @property
    def copied(self) -> Ints:
        """For each worker, the worker with whom they count as one; themselves if none."""

    @property
    def guessing(self) -> bool:
        """Whether the labels rule out any usable skill, so that more of them are worth nothing."""

    def confidence(self, state: Floats, agreeing: int = 0) -> Floats:
        """Return the chance that each answer is right, were more typical labels to agree."""

    def value(self, state: Floats, pending: ArrayLike = 0) -> Floats:
        """Return the errors that a typical label should prevent, after `pending` on order."""

    def draw(self, state: Floats, rng: np.random.Generator) -> Floats:
        """Return the states after one more label each, drawn as the model predicts it."""

    def alternatives(self) -> Sequence[tuple[float, "Fit"]]:
        """Return the crowds that this one may really be, each after its probability.

        Where there are several, the first is the one whose workers err independently.
        """
