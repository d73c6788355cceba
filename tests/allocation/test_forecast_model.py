"""The forecast's model of workers against enumeration, and against crowds that are known."""

from itertools import product

import numpy as np
import pytest

import crowdlib as cl
from crowdlib.allocation.forecast.model import Prior, fit_worlds, weigh_worlds
from crowdlib.allocation.forecast.pilot import condense
from crowdlib.allocation.forecast.workers import Workers
from crowdlib.labels.coding import code_labels
from crowdlib.labels.votes import Votes


def pilot_of(skills, **options):
    coded = code_labels(cl.simulate_labels(skills, **options).table)
    return condense(coded.votes, coded.gold, np.random.default_rng(0))


def test_a_vote_is_judged_by_its_workers_other_votes_alone():
    votes = Votes([0, 1, 2, 3], [0, 0, 0, 0], [0, 0, 1, 2], 4, 1, 3)
    messages = np.random.default_rng(0).dirichlet(np.ones(3), 4)
    workers = Workers(votes, np.full((3, 3), 0.1) + 0.7 * np.eye(3))
    found = workers.update(messages)

    said = workers.confusions[:, :, votes.label].transpose(2, 0, 1)  # Vote by type by class.
    prior = workers.belief[0] / np.einsum("ntk,nk->nt", said, messages).prod(axis=0)
    expected = np.zeros(3)
    for seen in product(range(3), repeat=3):
        others = np.prod([said[n, :, k] * messages[n, k] for n, k in enumerate(seen)], axis=0)
        expected += (prior * others) @ said[3]
    np.testing.assert_allclose(found[3] / found[3].sum(), expected / expected.sum())


def test_the_spread_of_skills_is_found_from_few_labels_per_worker():
    for spread in 0, 0.2:
        skills = 0.75 + spread * np.tile([-1, 1], 300)
        (world,) = fit_worlds(pilot_of(skills, tasks=1200, labels_per_task=4), independent=1)
        accuracy, types = np.einsum("tkk->t", world.confusions) / 2, world.workers.mean(axis=0)
        assert types @ accuracy == pytest.approx(0.75, abs=0.02)
        assert np.sqrt(types @ (accuracy - 0.75) ** 2) == pytest.approx(spread, abs=0.07)


@pytest.mark.parametrize("hard", [0, 0.3])
def test_deep_labels_show_hard_tasks_without_gold(hard):
    pilot = pilot_of([0.88] * 30, labels_per_task=10, hard=hard)
    worlds = fit_worlds(pilot, Prior.independent)
    weights = weigh_worlds(worlds, pilot.votes, Prior()).sum(axis=1)
    assert weights @ [world.kinds[2:].sum() for world in worlds] == pytest.approx(hard, abs=0.06)
