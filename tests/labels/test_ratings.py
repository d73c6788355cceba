import numpy as np
import pandas as pd
import pytest

import crowdlib as cl
from crowdlib.experiments.simulated_labels import simulate_ratings


def crowd(leniency, scale, noise, tasks=400):
    """Every worker rates every task, with no rounding."""
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.normal(50, 20, tasks))
    means = 50 + np.asarray(leniency) + np.outer(truth - 50, scale)
    ratings = pd.DataFrame(rng.normal(means, noise)).rename_axis(index="task", columns="worker")
    return ratings.stack().rename("label").reset_index(), truth


def error(scores, truth):
    return np.sqrt(np.mean((scores - truth) ** 2))


def test_two_slips_do_not_move_a_score():
    rows = [0, 70, 72, 75, 78, 0, 74], [10, 12, 15, 11, 14, 9, 13], [90, 88, 91, 95, 93, 89, 92]
    table = pd.DataFrame(rows).rename_axis(index="task", columns="worker").stack()
    result = cl.aggregate(table.rename("label").reset_index())
    assert result.labels.tolist() == pytest.approx([72, 12, 91], abs=2)


def test_workers_leniency_scale_and_noise_are_recovered():
    traits = [-10, 0, 10, -5, 5], [1, 0.8, 1, 1.2, 1], [4, 8, 12, 6, 16]
    table, truth = crowd(*traits, tasks=2000)
    result = cl.aggregate(table)
    assert result.workers["leniency"].tolist() == pytest.approx(traits[0], abs=1)
    assert result.workers["scale"].tolist() == pytest.approx(traits[1], abs=0.05)
    assert result.workers["noise"].tolist() == pytest.approx(traits[2], rel=0.1)
    best = (1 / 20**2 + np.sum(np.square(traits[1]) / np.square(traits[2]))) ** -0.5
    assert error(result.labels, truth) < 1.05 * best


@pytest.mark.parametrize(("top", "depth"), [(100, 3), (100, 10), (4, 3)])
def test_scores_beat_the_mean_and_their_intervals_cover(top, depth):
    ratios, covered = [], []
    for seed in range(8):
        data = simulate_ratings(top=top, labels_per_task=depth, rng=seed)
        scores, truth = cl.aggregate(data.table).scores, data.truth["label"]
        mean = data.table.groupby("task")["label"].mean()
        ratios.append(error(scores["score"], truth) / error(mean, truth))
        covered.append(truth.between(scores["low"], scores["high"]).mean())
    assert np.mean(ratios) < 0.9
    assert 0.85 < np.mean(covered) < 0.95


def test_guessing_and_inverted_workers_are_flagged_and_do_not_shrink_the_scale():
    table, truth = crowd(0, [1] * 7 + [0, 0, -1], [10] * 7 + [25, 25, 10])
    result = cl.aggregate(table)
    assert result.workers["flag"].tolist() == ["none"] * 7 + ["random", "random", "inverted"]
    assert error(result.labels, truth) < 1.1 * 10 / np.sqrt(8)


def test_gold_exposes_a_majority_of_inverted_workers():
    table, truth = crowd(0, [1] * 3 + [-1] * 7, 10)
    result = cl.aggregate(table, truth[:20])
    assert result.workers["flag"].tolist() == ["none"] * 3 + ["inverted"] * 7
    assert error(result.labels, truth) < 4


def test_gold_shows_leniency_where_each_task_has_one_rating():
    table, truth = crowd([-15, 15], [1, 1], 3)
    table = table[table["task"] % 2 == table["worker"]]
    result = cl.aggregate(table, truth[:30])
    assert result.workers["leniency"].tolist() == pytest.approx([-15, 15], abs=3)


def test_a_known_answer_between_grades_is_the_score():
    result = cl.aggregate(simulate_ratings(top=4).table, {0: 2.4})
    assert (result.labels[0], *result.scores.loc[0]) == (2, 2.4, 2.4, 2.4)


@pytest.mark.parametrize(("top", "level"), [(4, "ordinal"), (10, "ordinal"), (100, "interval")])
def test_alpha_is_krippendorffs(top, level):
    krippendorff = pytest.importorskip("krippendorff")
    table = simulate_ratings(top=top, tasks=60).table.sample(frac=0.7, random_state=0)
    wide = table.pivot(index="worker", columns="task", values="label")
    result = cl.aggregate(table, kind="rating")
    assert result.alpha == pytest.approx(krippendorff.alpha(wide, level_of_measurement=level))
    assert result.agreement == pytest.approx(cl.aggregate(table, kind="class").agreement)


def test_grades_lose_nothing_to_classes_on_web(real_data):
    table = pd.read_csv(real_data / "labels/web/label.csv").rename(columns={"item": "task"})
    truth = pd.read_csv(real_data / "labels/web/truth.csv", index_col=0)["truth"]
    right = [
        (cl.aggregate(table, kind=k).labels[truth.index] == truth).mean() for k in (None, "class")
    ]
    assert right[0] >= right[1]
