"""The planner beside SARSOP, the index policy beside the exact one, and the simulator."""

import random
import re
import shutil
import subprocess
import tempfile
import tracemalloc
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import crowdlib as cl
from benchmarks.timing import timed
from tests.teaching.plain_teaching import tutorial_reward

Model = cl.TeachingModel
UNEQUAL = {"p_learn": [0.7, 0.2], "p_know": [0.1, 0.5], "p_need": [0.8, 0.3]}

# Name: the model, the gap to ask for, and SARSOP's bounds after 30 s as recorded on two cores.
CASES = {
    "the paper's": (Model(), {"gap": 0.005}, (2.4433, 4.948)),
    "the paper's, closer": (Model(), {"gap": 0.001}, (2.4433, 4.948)),
    "1 rule": (Model(1, p_need=1), {}, (4.4636, 4.476)),
    "no forgetting": (Model(p_lose=0), {}, (9.3324, 9.493)),
    "unequal": (Model(**UNEQUAL, p_lose=[0.02, 0.06]), {}, (5.4852, 6.506)),
    "slow, long stays": (Model(p_lose=0.001, p_leave=1e-4, discount=0.9999), 0.005, None),
    "3 rules": (Model(3, p_need=1 / 3, p_lose=0.1 / 3), 0.005, (2.5025, 5.086)),
    "4 rules": (Model(4, p_need=1 / 4, p_lose=0.1 / 4), {}, (2.5115, 4.641)),
    "6 rules": (Model(6, p_need=1 / 6, p_lose=0.1 / 6), {}, (2.6388, 3.369)),
}


def sarsop(model):
    """Return SARSOP's bounds after 30 s, from the last row of the table that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        model.write_pomdp(Path(folder, "model.pomdp"))
        command = ["pomdpsol", "--timeout", "30", "model.pomdp"]
        text = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=True
        ).stdout
    row = re.findall(r"^\s*[\d.e+-]+(?:\s+[\d.e+-]+){7}\s*$", text, flags=re.MULTILINE)[-1].split()
    return float(row[3]), float(row[4])


def few_rules():
    live = shutil.which("pomdpsol")
    for name, (model, asked, recorded) in CASES.items():
        asked = asked if isinstance(asked, dict) else {"relative_gap": asked}
        policy, seconds = timed(lambda: cl.plan(model, **asked))  # noqa: B023
        low, high = sarsop(model) if live else recorded or (np.nan, np.nan)
        yield {
            "case": name,
            "lower": policy.lower,
            "upper": policy.upper,
            "gap %": 100 * policy.gap / policy.lower,
            "seconds": seconds,
            f"SARSOP at 30 s ({'measured' if live else 'recorded'})": f"{low} to {high}",
        }


def guidelines(rules, seed, **settings):
    """Return unequal rules, of which a question needs 0.7 to 1.5, for stays of 100 to 500."""
    draw = np.random.default_rng([rules, seed])
    need = draw.uniform(0.5, 1.5, rules) / np.arange(1, rules + 1) ** draw.uniform(0, 1.2)
    need = np.minimum(need / need.sum() * draw.uniform(0.7, 1.5), 0.9)
    know, learn, lose = draw.uniform([0.1, 0.2, 0.05], [0.6, 0.7, 0.15], (rules, 3)).T
    stay = 100 * 5 ** draw.random()
    rates = {"p_know": know, "p_learn": learn, "p_lose": lose / rules, "p_leave": 1 / stay}
    return Model(rules, p_need=need, discount=1 - 1 / stay, **rates, **settings)


def on_the_same_workers(model, policy):
    def earned(*arguments, **options):
        return value(cl.Tutorial(model, *arguments, **options))

    def value(policy):
        return cl.simulate_teaching(model, policy, 2500, 4).discounted.mean()

    refreshers = product(range(4), (3, 6, 12, 25), ("always", "after a miss"))
    return {
        "planned": value(policy),
        "tutorial": max(earned(repeats) for repeats in range(4)),
        "refreshers": max(earned(k, gold_every=n, refresh=when) for k, n, when in refreshers),
    }


def many_rules():
    spammers = {"classes": [cl.WorkerClass.spammers(0.2)]}
    for rules, seed, settings in product((10, 20, 50), range(3), ({}, spammers)):
        model = guidelines(rules, seed, **settings)
        policy, seconds = timed(lambda: cl.plan(model))  # noqa: B023
        tutor = policy.start()
        yield {
            "rules": rules,
            "spammers": bool(settings),
            "lower": policy.lower,
            "gap %": 100 * policy.gap / policy.lower,
            **on_the_same_workers(model, policy),
            "seconds": seconds,
            "decision ms": 1000 * timed(tutor.next)[1],
        }


def both_methods():
    for rules, seed in product((3, 5, 8), range(3)):
        model = guidelines(rules, seed)
        exact, index = (cl.plan(model, method=method).lower for method in ("exact", "index"))
        yield {
            "rules": rules,
            "exact": exact,
            "index": index,
            "behind %": 100 * (1 - index / exact),
        }


def simulator():
    model, rng = Model(), random.Random(0)
    plain = timed(lambda: [tutorial_reward(model, 2, rng) for _ in range(2000)])[1] / 2000
    for name, policy in {"tutorial": cl.Tutorial(model), "planned": cl.plan(model)}.items():
        ours = timed(lambda: cl.simulate_teaching(model, policy))[1] / 100_000  # noqa: B023
        yield {"policy": name, "µs a worker": 1e6 * ours, "times the plain tutorial": plain / ours}


if __name__ == "__main__":
    for method in "exact", "index":  # Compile everything first.
        warm = cl.plan(guidelines(5, 0), method=method, effort=0.05)
        cl.simulate_teaching(warm.model, warm, runs=1)
        warm.start().next()
    for part in few_rules, many_rules, both_methods, simulator:
        print(pd.DataFrame(part()).round(4).to_string(index=False), end="\n\n", flush=True)
    tracemalloc.start()
    cl.plan(guidelines(50, 0))
    print(f"Planning 50 rules allocates at most {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
