import numpy as np
import pytest

import crowdlib as cl
from tests.teaching.plain_teaching import random_model, read_pomdp


@pytest.mark.parametrize("seed", range(6))
def test_every_row_is_a_distribution(seed, tmp_path):
    random_model(seed).write_pomdp(tmp_path / "model.pomdp")
    flat = read_pomdp(tmp_path / "model.pomdp")
    for table in flat.start, flat.transition, flat.observation:
        np.testing.assert_allclose(table.sum(axis=-1), 1, atol=1e-12)


def test_a_tutorial_earns_the_same_in_the_flat_problem(tmp_path):
    model = random_model(3, rules=2, classes=[cl.WorkerClass("fickle", 0.4, p_leave=0.2)])
    model.write_pomdp(tmp_path / "model.pomdp")
    flat = read_pomdp(tmp_path / "model.pomdp")
    belief, total = flat.start, 0.0
    for name in ["test0", "teach0", "test1", "teach1"] + ["work"] * 1000:
        action = flat.actions.index(name)
        total += belief @ flat.reward[action]
        belief = flat.discount * belief @ flat.transition[action]
    assert cl.Tutorial(model, 1).expected_reward(discounted=True) == pytest.approx(total, abs=1e-6)


def test_a_model_too_large_is_refused_and_the_old_file_kept(tmp_path):
    (path := tmp_path / "model.pomdp").write_text("old")
    with pytest.raises(ValueError, match="too large"):
        cl.TeachingModel(rules=9).write_pomdp(path)
    assert path.read_text() == "old"
