"""The cards of the game say what the simulated tasks say."""

from crowdlib.experiments.game import Game
from crowdlib.experiments.simulated_campaign import Scenario


def test_a_player_who_reads_the_cards_by_the_rules_is_always_right():
    game, seen = Game(Scenario(tasks=40), rng=1, budget=20), set()
    for _ in range(25):
        text = game.prompt
        seen.add(game.step.kind)
        if text.startswith("Lesson"):
            assert "Your answer was right" in text
            game.play(None, rounds=0)
            continue
        first, middle, last = map(int, text[:3])
        answer = ["even", "odd"][(last + first * ("▲" in text) + middle * ("■" in text)) % 2]
        game.play(answer, rounds=0)
    assert seen == {"work", "test", "teach"}
    assert len(game.right) > 12 and all(game.right)


def test_a_lesson_says_that_the_answer_was_wrong():
    game = Game(Scenario(tasks=40), rng=0, budget=20)
    game.play({"even": "odd", "odd": "even"}[game.right_answer], rounds=0)
    assert game.prompt.startswith("Lesson. Your answer was wrong.") and game.right == [False]
