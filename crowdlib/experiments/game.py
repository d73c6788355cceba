"""A simulated campaign with one seat for a person, and questions that a person can answer.

A card has three digits, and the question is whether its last digit is even or odd. Each of two
marks stands for a rule that adds another digit first, so whoever lacks the rule can only guess.
"""

from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Seed
from crowdlib.campaign.campaign import Campaign
from crowdlib.experiments.simulated_campaign import Scenario, SimulatedCrowd

PLAYER = "you"
ANSWERS, MARKS, DIGITS = ("even", "odd"), "▲■", ("first", "middle")


class Game:
    """The `campaign`, its simulated `crowd`, and the player's current `step`.

    Examples
    --------
    >>> game = Game(Scenario(tasks=20), budget=5, rng=0)
    >>> game.play(game.right_answer, rounds=0)
    >>> game.history[["turn", "spent"]].values.tolist()
    [[0.0, 0.0], [1.0, 0.1]]
    """

    def __init__(self, world: Scenario, budget: float, rng: Seed) -> None:
        if (world.model.rules, world.classes) != (len(MARKS), len(ANSWERS)):
            raise ValueError("The cards are made for a world with two rules and two classes")
        stream = _checks.generator(rng)
        self.crowd = crowd = SimulatedCrowd(world, stream)
        self.campaign = Campaign.create(None, **crowd.job, budget=budget, rng=stream, expires=None)
        self._digits = stream.integers(1, 10, (len(crowd.truth), 3))
        parity = (crowd.truth + (self._digits[:, :2] * crowd.needs).sum(axis=1)) % 2
        self._digits[:, 2] = self._digits[:, 2] // 2 * 2 + parity
        self._rows: list[dict[Any, Any]] = []
        self.wait(0)

    @property
    def prompt(self) -> str:
        """What the player sees. It does not tell a gold question from work."""
        step = self.step
        if step.task is None:
            return f"{step.kind.capitalize()}: {step.reason}"
        marks = np.array(list(MARKS))[self.crowd.needs[step.task]]
        card = " ".join(["".join(map(str, self._digits[step.task])), *marks])
        if step.kind != "teach":
            return f"{card}: even or odd?"
        rule = f"{MARKS[step.rule]} means: add the {DIGITS[step.rule]} digit to the last"
        return f"Lesson. {rule}. So {card} is {ANSWERS[step.answer]}."

    @property
    def right_answer(self) -> str | None:
        """The answer to the current question, or None if the step is no question."""
        asked = self.step.kind in ("work", "test")
        return ANSWERS[self.crowd.truth[self.step.task]] if asked else None

    @property
    def history(self) -> pd.DataFrame:
        """A row per turn: what is believed of the player, the money, and the labels' accuracy."""
        return pd.DataFrame(self._rows)

    def play(self, answer: str | None, rounds: int) -> None:
        """Answer "even" or "odd", or None after a lesson. Then `wait`."""
        label = answer and ANSWERS.index(_checks.choice("answer", answer, ANSWERS))
        self.campaign.record(PLAYER, label)
        self.wait(rounds)

    def wait(self, rounds: int) -> None:
        """Give each simulated worker this many turns, and fetch the player's step."""
        campaign = self.campaign
        self.crowd.run(campaign, rounds)
        self.step, workers = campaign.next(PLAYER), campaign.workers()
        beliefs = workers.reindex([PLAYER]).iloc[0][["knows 0", "knows 1", "spammer"]]
        on_work = workers["labels"].sum() * self.crowd.world.model.cost
        accuracy = self.crowd.accuracy(campaign.results().labels)
        row = {"spent": campaign.spent, "on work": on_work, "accuracy": accuracy}
        self._rows.append({"turn": len(self._rows), **beliefs.to_dict(), **row})
