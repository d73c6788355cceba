"""Time the theory beside the plain ways to get the same numbers, and try its hardest crowds."""

import subprocess
import sys
from functools import partial

import numpy as np
from scipy.optimize import brentq
from scipy.signal import fftconvolve

import crowdlib as cl
from benchmarks.timing import timed
from crowdlib.theory.steps import step_density
from tests.theory.plain_walks import enumerated_uniform, enumerated_walk

FIRST_CURVE = """
import time, numpy, crowdlib as cl
crowd, start = cl.Crowd.{crowd}, time.process_time()
for labels in range(1, 21):
    cl.uniform_accuracy(crowd, labels), cl.adaptive_accuracy(crowd, labels)
print(time.process_time() - start)
"""


def plain_walk(crowd, threshold, cells=1001):
    """Eq. 8 to 11 as printed: convolve and cut until no mass is left."""
    width = 2 * threshold / cells
    z = width * (np.arange(cells) - cells // 2)
    moves = width * step_density(crowd, width * np.arange(1 - cells, cells))
    going, labels = (z == 0).astype(float), 0.0
    while going.sum() > 1e-8:
        labels += going.sum()
        going = fftconvolve(going, moves, mode="valid")
    return labels


def plain_threshold(crowd, labels):
    return brentq(lambda threshold: plain_walk(crowd, threshold) - labels, 0.01, labels, xtol=1e-6)


def simulated(crowd, policy, per_task, per_worker, runs):
    sizes = {"tasks": 4000, "labels_per_task": per_task, "labels_per_worker": per_worker}
    return cl.simulate_allocation(crowd, policy, runs=runs, **sizes).accuracy


def exact_curves():
    print("Both exact curves at 20 budgets, first call in a new process (CPU seconds)")
    listed = "empirical(numpy.random.default_rng(0).beta(4, 2, 1000))"
    for crowd in [
        "beta(4, 2)",
        "beta(800, 200)",
        "homogeneous(0.7)",
        "empirical([0.6, 0.8])",
        listed,
    ]:
        code = FIRST_CURVE.format(crowd=crowd)
        print(f"  {float(subprocess.check_output([sys.executable, '-c', code])):.2f}  {crowd}")

    crowd, budgets = cl.Crowd.beta(5, 3), range(2, 21)
    cl.adaptive_threshold(crowd, 1.5)
    ours, fast = timed(lambda: [cl.adaptive_threshold(crowd, labels) for labels in budgets])
    plain, slow = timed(lambda: [plain_threshold(crowd, labels) for labels in budgets])
    gap = np.abs(np.subtract(ours, plain)).max()
    print(f"Thresholds: {slow / fast:.0f} times faster than plain convolution, and {gap:.0e} apart")


def unknown_skills():
    crowd = cl.Crowd.beta(4, 2)
    print("Unknown skills, 5 labels per task and 10 per worker (CPU seconds)")
    for policy, theory in [("uniform", cl.uniform_accuracy), ("uncertainty", cl.adaptive_accuracy)]:
        simulated(crowd, policy, 2, 2, 1), theory(crowd, 2, 2)  # Compile and import.
        runs, spent = timed(simulated, crowd, policy, 5, 10, 40)
        needed = spent * (runs.sem() / 0.0005) ** 2
        seconds = timed(partial(theory, crowd, 5, 10))[1]
        print(f"  {policy}: {seconds:.2f}; simulating to a standard error of 0.0005: {needed:.1f}")


def walks():
    rng, misses = np.random.default_rng(0), []
    for _ in range(30):
        crowd = cl.Crowd.empirical(rng.uniform(0.55, 0.95, rng.integers(2, 4)))
        threshold, labels = rng.uniform(0.5, 3), int(rng.integers(1, 12))
        walk = cl.adaptive_walk(crowd, threshold)
        found = walk.labels_per_task, walk.accuracy, cl.uniform_accuracy(crowd, labels)
        exact = *enumerated_walk(crowd, threshold), enumerated_uniform(crowd, labels)
        misses.append(np.abs(np.subtract(found, exact)))
    worst = ", ".join(f"{miss:.0e}" for miss in np.max(misses, axis=0))
    print(f"Worst miss of enumeration, 30 crowds (labels, adaptive and uniform accuracy): {worst}")


def hardest_crowds():
    print("label_bound / truth at threshold 2, for guessers and one worker of accuracy 0.9")
    for workers in [20, 300, 1000]:
        walk = cl.adaptive_walk(cl.Crowd.empirical([0.5] * (workers - 1) + [0.9]), 2)
        print(f"  {walk.labels_per_task:.0f} labels: {walk.label_bound / walk.labels_per_task:.2f}")

    print("Predicted - simulated (standard error), by labels per task and per worker")
    for policy, theory, runs, shape, sizes in [
        ("uniform", cl.uniform_accuracy, 200, (1.2, 0.8), (3, 3)),
        ("uniform", cl.uniform_accuracy, 200, (0.6, 0.4), (2, 3)),
        ("uniform", cl.uniform_accuracy, 100, (2.2, 2), (5, 5)),
        ("uniform", cl.uniform_accuracy, 100, (3, 2.5), (5, 10)),
        ("uncertainty", cl.adaptive_accuracy, 60, (4, 2), (3, 10)),
        ("uncertainty", cl.adaptive_accuracy, 30, (1.2, 0.8), (5, 10)),
        ("uncertainty", cl.adaptive_accuracy, 30, (1.3, 1), (5, 10)),
    ]:
        crowd = cl.Crowd.beta(*shape)
        found = simulated(crowd, policy, *sizes, runs)
        miss = theory(crowd, *sizes) - found.mean()
        print(f"  {policy}, {crowd}, {sizes}: {miss:+.3f} ({found.sem():.3f})")


if __name__ == "__main__":
    exact_curves()
    walks()
    unknown_skills()
    hardest_crowds()
