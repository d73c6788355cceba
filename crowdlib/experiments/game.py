"""A simulated campaign with one seat for a person, and questions that a person can answer.

A card has three digits, and the question is whether its last digit is even or odd. Each of two
marks stands for a rule that adds another digit first, so whoever lacks the rule can only guess.
"""

from typing import Any

import numpy as np

from crowdlib import _checks
from crowdlib._types import Seed
from crowdlib.campaign.campaign import Campaign
from crowdlib.experiments.simulated_campaign import Scenario, SimulatedCrowd

PLAYER = "you"
ANSWERS, MARKS, DIGITS = ("even", "odd"), "▲■", ("first", "middle")


class Game:
    """The `campaign`, its simulated `crowd`, the player's `step`, and which answers were `right`.

    `world` has two rules and two classes. `options` go to `Campaign.create`.
    """

    def __init__(self, world: Scenario, rng: Seed, **options: Any) -> None:
        stream = _checks.generator(rng)
        self.crowd = crowd = SimulatedCrowd(world, stream)
        self.campaign = Campaign.create(None, **crowd.job, **options, rng=stream, expires=None)
        self._digits = stream.integers(1, 10, (len(crowd.truth), 3))
        parity = (crowd.truth + (self._digits[:, :2] * crowd.needs).sum(axis=1)) % 2
        self._digits[:, 2] = self._digits[:, 2] // 2 * 2 + parity
        self.right: list[bool] = []
        self.wait(0)

    @property
    def prompt(self) -> str:
        """What the player sees. It does not tell a gold question from work."""
        step = self.step
        if step.task is None:
            return f"{'You are dismissed. ' if step.kind == 'reject' else ''}{step.reason}"
        marks = np.array(list(MARKS))[self.crowd.needs[step.task]]
        card = " ".join(["".join(map(str, self._digits[step.task])), *marks])
        if step.kind != "teach":
            return f"{card}: even or odd?"
        verdict = f"Your answer was {'right' if self.right[-1] else 'wrong'}"
        rule = f"{MARKS[step.rule]} means: add the {DIGITS[step.rule]} digit to the last"
        return f"Lesson. {verdict}. {rule}. So {card} is {ANSWERS[step.answer]}."

    @property
    def right_answer(self) -> str | None:
        """The answer to the current question, or None if the step is no question."""
        asked = self.step.kind in ("work", "test")
        return ANSWERS[self.crowd.truth[self.step.task]] if asked else None

    def play(self, answer: str | None, rounds: int) -> None:
        """Answer "even" or "odd", or None after a lesson. Then `wait`."""
        self.campaign.record(PLAYER, answer and ANSWERS.index(answer))
        if answer:
            self.right.append(answer == self.right_answer)
        self.wait(rounds)

    def wait(self, rounds: int) -> None:
        """Give each simulated worker this many turns, and fetch the player's step."""
        self.crowd.run(self.campaign, rounds)
        self.step = self.campaign.next(PLAYER)
