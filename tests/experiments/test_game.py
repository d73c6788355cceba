"""The cards of the game say what the simulated tasks say."""

import pytest

from crowdlib.experiments.game import Game
from crowdlib.experiments.simulated_campaign import Scenario


def test_a_player_who_reads_the_cards_by_the_rules_is_always_right():
    game, seen = Game(Scenario(tasks=40), budget=20, rng=1), set()
    for _ in range(25):
        text = game.prompt
        seen.add(game.step.kind)
        if text.startswith("Lesson"):
            game.play(None, rounds=0)
            continue
        first, middle, last = map(int, text[:3])
        answer = ["even", "odd"][(last + first * ("▲" in text) + middle * ("■" in text)) % 2]
        assert answer == game.right_answer
        game.play(answer, rounds=0)
    assert seen == {"work", "test", "teach"}
    assert game.history["spent"].iloc[-1] == 2.5


def test_other_worlds_are_refused():
    with pytest.raises(ValueError, match="two rules and two classes"):
        Game(Scenario(classes=3), budget=1, rng=0)
