"""Count whom a campaign dismisses, in simulated teams and crowds."""

import sys

import numpy as np
import pandas as pd

import crowdlib as cl
from crowdlib.experiments.simulated_campaign import Scenario, SimulatedCrowd
from crowdlib.plotting import print_table
from tests.campaign.jobs import team

SEED = 9000  # No setting of the campaign was chosen on these draws.
LATE = {"tasks": 1000, "budget": 500, "joins": dict.fromkeys(range(20, 26), 1500)}
RUSH = {"tasks": 600, "budget": 200, "visitors": 20}
LESSONS = {"gold": 30, "rules": 2}
# Each worker's accuracy, the options of `team`, and the share of the runs.
TEAMS = {
    "four at 90%": ([0.9] * 4, {}, 1),
    "four at 90%, gold": ([0.9] * 4, {"gold": 30}, 1),
    "four at 90%, lessons": ([0.9] * 4, LESSONS, 1),
    "three at 80%, gold": ([0.8] * 3, {"gold": 30}, 0.5),
    "six from 80% to 95%": (np.linspace(0.8, 0.95, 6), {}, 0.5),
    "20 at 85%, 6 late guessers": ([0.85] * 20 + [0.5] * 6, LATE, 0.2),
    "visitors, 5 at 90%, 3 guessers": ([0.9] * 5 + [0.5] * 3, RUSH, 0.5),
    "the same with lessons": ([0.9] * 5 + [0.5] * 3, RUSH | LESSONS, 0.25),
}
USELESS = {
    "teaching is useless": cl.TeachingModel(p_learn=0),
    "the same, with three rules half known": cl.TeachingModel(3, p_learn=0, p_know=0.5),
}


def teams(runs):
    for name, (accuracies, options, share) in TEAMS.items():
        guessers = [worker for worker, accuracy in enumerate(accuracies) if accuracy == 0.5]
        right, unjust, lasted = [], 0, []
        for run in range(count := max(round(share * runs), 1)):
            campaign, accuracy = team(accuracies, SEED + run, **options)
            workers = campaign.workers()
            gone = workers["status"] == "rejected"
            steps = workers[["labels", "tests", "lessons"]].sum(axis=1).where(gone, np.inf)
            right.append(accuracy)
            unjust += gone.drop(guessers).any()
            lasted += list(steps.loc[guessers])
        row = {"team": name, "runs": count, "accuracy": np.mean(right), "runs losing one": unjust}
        if guessers:
            within = np.mean(np.less_equal(lasted, 40))
            row |= {"guesser's median": np.median(lasted), "within 40": within, "most": max(lasted)}
        yield row


def crowds(runs):
    for name, model in USELESS.items():
        statuses = []
        for run in range(max(runs // 4, 1)):
            crowd = SimulatedCrowd(Scenario(model), SEED + run)
            crowd.run(campaign := cl.Campaign.create(None, **crowd.job, budget=420))
            statuses += list(campaign.workers()["status"])
        yield {"crowd": name, "workers": len(statuses), "dismissed": statuses.count("rejected")}


if __name__ == "__main__":
    for part in teams, crowds:
        print_table(pd.DataFrame(part(int(sys.argv[1]) if sys.argv[1:] else 24)))
