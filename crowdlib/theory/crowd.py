"""A crowd is a distribution of worker accuracies, the paper's f_p."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from crowdlib import _checks
from crowdlib._types import Floats, Seed

MIN_SHAPE, MAX_SHAPE = 0.01, 1_000_000


@dataclass(frozen=True, repr=False)
class Crowd:
    """The distribution of p, the chance that a worker gives the right one of two answers.

    Build one with `beta`, `homogeneous` or `empirical`.

    Attributes
    ----------
    shape
        The (alpha, beta) of a Beta crowd, or None.
    accuracies
        The equally likely accuracies of any other crowd, in ascending order.

    Examples
    --------
    >>> import crowdlib as cl
    >>> crowd = cl.Crowd.beta(4, 2)
    >>> crowd, round(crowd.mean, 3), round(crowd.variance, 3)
    (Crowd.beta(4, 2), 0.667, 0.032)
    """

    shape: tuple[float, float] | None = None
    accuracies: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if (self.shape is None) == (not self.accuracies):
            raise ValueError("Build a crowd with Crowd.beta, Crowd.homogeneous or Crowd.empirical")

    @classmethod
    def beta(cls, alpha: float, beta: float) -> "Crowd":
        """Return the crowd whose accuracies follow Beta(alpha, beta)."""
        alpha = _checks.number("alpha", alpha, MIN_SHAPE, MAX_SHAPE)
        return cls(shape=(alpha, _checks.number("beta", beta, MIN_SHAPE, MAX_SHAPE)))

    @classmethod
    def homogeneous(cls, p: float) -> "Crowd":
        """Return the crowd in which every worker has accuracy `p`."""
        return cls(accuracies=(_checks.probability("p", p),))

    @classmethod
    def empirical(cls, accuracies: Iterable[float]) -> "Crowd":
        """Return the crowd in which each label comes from a random one of these `accuracies`."""
        if isinstance(accuracies, str | Mapping) or not isinstance(accuracies, Iterable):
            raise TypeError(f"accuracies must be a list of numbers, not {accuracies!r}")
        values = sorted(_checks.probability("each of accuracies", p) for p in accuracies)
        if not values:
            raise ValueError("accuracies must hold at least one worker")
        return cls(accuracies=tuple(values))

    @property
    def mean(self) -> float:
        """The mean accuracy."""
        if self.shape is None:
            return float(np.mean(self.accuracies))
        return self.shape[0] / sum(self.shape)

    @property
    def variance(self) -> float:
        """The variance of the accuracy between workers."""
        if self.shape is None:
            return float(np.var(self.accuracies))
        return self.mean * (1 - self.mean) / (sum(self.shape) + 1)

    @property
    def prior(self) -> tuple[float, float] | None:
        """The Beta with this mean and variance, or None if all workers are alike."""
        if self.shape is not None or self.variance < 1e-12:
            return self.shape
        # A crowd of accuracies 0 and 1 alone has strength 0, which is no Beta.
        strength = max(self.mean * (1 - self.mean) / self.variance - 1, 1e-3)
        return self.mean * strength, (1 - self.mean) * strength

    def sample(self, size: int, rng: Seed) -> Floats:
        """Return the accuracies of `size` independent workers."""
        size, stream = _checks.count("size", size, 0), _checks.generator(rng)
        if self.shape is None:
            return stream.choice(np.array(self.accuracies), size)
        return stream.beta(*self.shape, size)

    def __repr__(self) -> str:
        if self.shape is not None:
            return f"Crowd.beta({self.shape[0]:g}, {self.shape[1]:g})"
        if len(self.accuracies) == 1:
            return f"Crowd.homogeneous({self.mean:g})"
        return f"Crowd.empirical(<{len(self.accuracies)} workers, mean {self.mean:.3f}>)"


def checked(crowd: Crowd) -> Crowd:
    """Return `crowd`, if it is one."""
    if not isinstance(crowd, Crowd):
        raise TypeError(f"crowd must be a Crowd, such as Crowd.beta(4, 2), not {crowd!r}")
    return crowd
