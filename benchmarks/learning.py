"""The learners' speed, and the default's reward where notebook 13 does not look."""

from time import perf_counter, process_time

import joblib
import numpy as np
import pandas as pd

import crowdlib as cl
from crowdlib.experiments.teaching_trials import learner_for, learner_trials
from crowdlib.plotting import print_table
from crowdlib.teaching.learning.learner import EXPLORATIONS
from tests.teaching.plain_teaching import together

Model = cl.TeachingModel
HOPELESS = {
    "spammers": Model(p_know=0, p_learn=0, p_slip=0.5),
    "barely learn": Model(p_need=0.9, p_know=0.05, p_learn=0.02),
    "careless": Model(p_know=0.1, p_slip=0.45),
    "forgetful": Model(p_need=0.8, p_lose=0.3),
    "leave quickly": Model(p_need=0.8, p_leave=0.2),
}


def speed(exploration, rules=2, runs=20):
    model = Model(rules, p_need=1 / rules, p_lose=0.1 / rules)
    learner, row = learner_for(model, exploration), {"learner": exploration, "rules": rules}
    cl.simulate_teaching(model, learner, 20, 2)
    for threads in 1, 2:
        with joblib.parallel_config(n_jobs=threads):
            wall, cpu = perf_counter(), process_time()
            cl.simulate_teaching(model, learner, 100, runs)
            row[f"CPU ms, {threads}"] = 10 * (process_time() - cpu) / runs
            row[f"wall ms, {threads}"] = 10 * (perf_counter() - wall) / runs
    return row


def open_at_once(tutors, runs=20):
    start = process_time()
    totals = pd.Series([together(Model(), cl.Learner(), 100, tutors, seed) for seed in range(runs)])
    spent = 10 * (process_time() - start) / runs
    return {"open": tutors, "reward": totals.mean() / 100, "error": totals.sem() / 100, "ms": spent}


def hopeless(name, model):
    reward = (
        cl.simulate_teaching(model, learner_for(model), runs=30).groupby("worker").reward.mean()
    )
    return {
        "crowd": name,
        "planned": cl.plan(model, effort=0.05).expected_reward(),
        "first 100": reward.mean(),
        "last 50": reward[50:].mean(),
        "tutorial of 2": cl.Tutorial(model, 2).expected_reward(),
    }


def harder_cases(count=30):
    """Yield plans for crowds that slip more, guess further from chance, or leave sooner."""
    rng = np.random.default_rng(300)  # No crowd of this seed was used to choose a constant.
    while count:
        model = Model(
            rng.integers(1, 4),
            p_need=rng.uniform(0.2, 0.9),
            p_know=rng.uniform(0.05, 0.7),
            p_learn=rng.uniform(0.1, 0.9),
            p_lose=rng.uniform(0, 0.1),
            p_slip=rng.uniform(0.02, 0.25),
            p_guess=rng.uniform(0.3, 0.6),
            p_leave=np.exp(rng.uniform(np.log(0.005), np.log(0.05))),
        )
        if (case := cl.plan(model, effort=0.05)).expected_reward() >= 2:
            count -= 1
            yield case


if __name__ == "__main__":
    rows = [*map(speed, EXPLORATIONS), speed("hopeful", 20, runs=4)]
    print("A worker, on one thread and on two:")
    print_table(pd.DataFrame(rows), 2)
    print_table(pd.DataFrame(map(open_at_once, (1, 10, 50))), 2)
    print_table(pd.DataFrame(map(hopeless, HOPELESS, HOPELESS.values())), 2)
    trials = learner_trials(list(harder_cases()), runs=15)
    bands = trials.groupby(pd.cut(trials.planned, [0, 4, 8, np.inf]), observed=True).share
    print_table(bands.agg(["size", "mean", "median", "min"]).reset_index(), 2)
