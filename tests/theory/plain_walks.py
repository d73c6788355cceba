"""Slow, obvious versions of the two walks, and random crowds to try them on."""

import math
from collections import defaultdict

import numpy as np
from hypothesis import strategies as st

from crowdlib import Crowd

shapes = st.floats(math.log(0.3), math.log(60)).map(math.exp)
beta_crowds = st.builds(Crowd.beta, shapes, shapes)
percents = st.integers(0, 100).map(lambda percent: percent / 100)
few_workers = st.lists(percents, min_size=1, max_size=3).map(Crowd.empirical)
many_workers = st.lists(percents, min_size=4, max_size=40).map(Crowd.empirical)
crowds = beta_crowds | few_workers | many_workers


def one_more_label(crowd, chances):
    """Return the law of z after another label, given its law as a dictionary."""
    after, places = defaultdict(float), {}
    for p in crowd.accuracies:
        weight = math.log(p / (1 - p)) if 0 < p < 1 else math.copysign(1e6, p - 0.5)
        for z, chance in chances.items():
            for step, share in [(weight, p), (-weight, 1 - p)]:
                place = places.setdefault(round(z + step, 8), z + step)
                after[place] += chance * share / len(crowd.accuracies)
    return after


def enumerated_uniform(crowd, labels):
    chances = {0.0: 1.0}
    for _ in range(labels):
        chances = one_more_label(crowd, chances)
    return sum(chance * (0.5 if abs(z) < 1e-7 else z > 0) for z, chance in chances.items())


def enumerated_walk(crowd, threshold):
    """Eq. 8 to 11, one convolution at a time. Returns the expected labels and the accuracy."""
    going, labels, accuracy = {0.0: 1.0}, 0.0, 0.0
    while going:
        labels += sum(going.values())
        after = one_more_label(crowd, going)
        accuracy += sum(chance for z, chance in after.items() if z > threshold - 1e-10)
        going = {z: c for z, c in after.items() if abs(z) < threshold - 1e-10 and c > 1e-13}
    return labels, accuracy


def simulated_walk(crowd, threshold, tasks, rng):
    """Return each task's number of labels and final log-odds."""
    z, labels, going = np.zeros(tasks), np.zeros(tasks), np.arange(tasks)
    while len(going):
        p = crowd.sample(len(going), rng).clip(1e-16, 1 - 1e-16)
        z[going] += np.where(rng.random(len(going)) < p, 1, -1) * np.log(p / (1 - p))
        labels[going] += 1
        going = going[np.abs(z[going]) < threshold]
    return labels, z
