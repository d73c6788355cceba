"""The law of a sum of independent messages, some sent with a right label and some with a wrong one.

Arrays of messages have the axes [side, point, member]. Side 0 is a right label and side 1 a
wrong one. A message is a function, tabulated at a few points. The members are the population
that stands for its law, and `shares[side, member]` are their probabilities. A kind of sum is a
row of `counts`: how many of its terms come from each side.
"""

from collections.abc import Callable

import numpy as np

from crowdlib._types import Floats, Ints

_CELLS = 128
_LINKS = 6  # Terms of each side that set a member's rank. More would only cost time.


def spread(places: Floats, masses: Floats, reach: int) -> Floats:
    """Share each mass between its two neighbours in -reach..reach, which keeps the mean."""
    places, size = np.clip(places, -reach, reach) + reach, 2 * reach + 1
    left = np.minimum(places.astype(int), size - 2)
    right = masses * (places - left)
    shared = np.bincount(left, masses - right, size) + np.bincount(left + 1, right, size)
    return shared.astype(float)


def sum_quantiles(messages: Floats, shares: Floats, counts: Ints, size: int) -> Floats:
    """Return `size` evenly spaced quantiles of each sum, [point, kind, quantile]."""
    means = messages @ shares[:, :, None]
    deviations = messages - means
    variances = (counts @ (deviations**2 @ shares[:, :, None])[..., 0]).T
    # Each sum is centred on a circular lattice that is wide enough for its tails not to meet.
    span = 2 * np.abs(deviations).max(axis=(0, 2)) + 7 * np.sqrt(variances.max(axis=1)) + 1e-12
    laws = [
        [spread(row, masses, _CELLS // 2) for row in side * (_CELLS / span[:, None])]
        for side, masses in zip(deviations, shares, strict=True)
    ]
    spectra = np.fft.rfft(np.fft.ifftshift(np.array(laws)[..., :-1], axes=-1)).transpose(1, 0, 2)
    sums = np.fft.fftshift(np.fft.irfft(np.exp(counts @ np.log(spectra + 1e-300))), axes=-1).clip(0)

    # Laid end to end, the laws have one rising distribution function, and so one inverse.
    below = np.cumsum(sums / sums.sum(axis=-1, keepdims=True))
    ranks = (np.arange(variances.size * size) + 0.5) / size
    quantiles = np.interp(ranks, below, np.arange(len(below))).reshape(*variances.shape, size)
    # The lattice adds variance and the quantiles lose some, so both moments are put right.
    quantiles -= quantiles.mean(axis=-1, keepdims=True)
    quantiles *= np.sqrt(variances / (quantiles**2).mean(axis=-1))[..., None]
    return np.asarray(quantiles + (counts @ means[..., 0]).T[..., None])


def adder(shares: Floats, counts: Ints, size: int) -> Callable[[Floats], Floats]:
    """Return a function from messages to their sums, [point, member], with `size` members a kind.

    Convolution gives the law at each point, but not which value goes with which at another point
    or in a later call. For that, each member is linked to a few fixed senders, and takes the
    quantile at the rank of their total. The links are a fixed pseudo-random design.
    """
    from scipy.sparse import csr_array

    design = np.random.default_rng(0)
    used = np.minimum(counts, _LINKS)
    kind, side, _ = np.nonzero(np.arange(_LINKS) < used[..., None])
    ranks = design.permuted(np.tile(np.arange(size), (len(kind), 1)), axis=1)
    ranks = (ranks + design.random(ranks.shape)) / size + side[:, None]
    senders = np.searchsorted(np.cumsum(shares)[:-1], ranks)
    members = size * kind[:, None] + np.arange(size)
    strengths = np.repeat(np.sqrt(counts[kind, side] / used[kind, side]), size)
    links = csr_array(
        (strengths, (members.ravel(), senders.ravel())), shape=(len(counts) * size, shares.size)
    )

    def add(messages: Floats) -> Floats:
        quantiles = sum_quantiles(messages, shares, counts, size)
        totals = links @ messages.transpose(0, 2, 1).reshape(shares.size, -1)
        sums = np.empty_like(quantiles)
        np.put_along_axis(sums, _order(totals.T.reshape(sums.shape)), quantiles, -1)
        return sums.reshape(len(sums), -1)

    return add


def _order(values: Floats) -> Ints:
    """Sort along the last axis. Values equal to nine digits keep their order on every machine."""
    size, scale = values.shape[-1], 1e9 / (np.abs(values).max() + 1e-200)
    keys = np.rint(values * scale).astype(np.int64, order="C") * size + np.arange(size)
    return np.asarray(np.sort(keys) % size)
