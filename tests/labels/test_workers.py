import numpy as np
import pandas as pd
import pytest

import crowdlib as cl
from tests.labels.crowds import real_set, simulate


def test_each_kind_of_worker_gets_its_flag():
    recalls = [[0.85, 0.85]] * 6 + [[0.68, 0.68], [0.5, 0.5], [0.1, 0.1], [0.98, 0.05]]
    workers = cl.aggregate(cl.simulate_labels(recalls, tasks=600).table).workers
    assert workers["flag"].tolist() == ["none"] * 7 + ["random", "inverted", "one-sided"]
    assert workers["labels"].sum() == 3000


def test_agreeing_with_a_common_class_is_not_one_sided():
    data = cl.simulate_labels([0.98] * 5, tasks=2000)
    rare = data.truth["task"][(data.truth["label"] == 0) | (data.truth["task"] < 60)]
    assert set(cl.aggregate(data.table[data.table["task"].isin(rare)]).workers["flag"]) == {"none"}


def test_a_few_labels_earn_no_flag():
    rows = pd.DataFrame({"task": [1, 1, 2, 2], "worker": list("pqpq"), "label": list("abab")})
    assert set(cl.aggregate(rows, {1: "a", 2: "a"}).workers["flag"]) == {"none"}


@pytest.mark.parametrize(("classes", "depth"), [(2, 3), (2, 8), (4, 5)])
def test_intervals_cover_about_nine_workers_in_ten(classes, depth):
    skills = np.random.default_rng(1).beta(6, 2, 300)
    data = cl.simulate_labels(skills, tasks=5000, labels_per_task=depth, classes=classes)
    workers = cl.aggregate(data.table).workers
    assert 0.85 < np.mean((workers["low"] <= skills) & (skills <= workers["high"])) < 0.97


def test_agreement_by_hand():
    tasks = {1: "aaa", 2: "ab", 3: "bb", 4: "a"}
    rows = [(task, w, label) for task, labels in tasks.items() for w, label in enumerate(labels)]
    result = cl.aggregate(pd.DataFrame(rows, columns=["task", "worker", "label"]))
    # Of seven labels that have a partner, five agree with it; four are a and three are b.
    assert result.agreement == pytest.approx(5 / 7)
    assert result.alpha == pytest.approx(1 - (2 / 7) / (2 * 4 * 3 / (7 * 6)))


def test_a_rare_class_does_not_make_good_workers_look_random():
    table, _ = simulate([0.9] * 40, 4000, 3, prevalence=0.01)
    assert set(cl.aggregate(table).workers["flag"]) == {"none"}


def test_a_small_team_with_little_overlap_has_honest_intervals():
    covered = []
    for seed in range(10):
        table, _ = simulate([0.97] * 4, 2000, 2, seed=seed)
        workers = cl.aggregate(table[(table["task"] < 300) | ~table["task"].duplicated()]).workers
        covered += list((workers["low"] <= 0.97) & (workers["high"] >= 0.97))
    assert np.mean(covered) >= 0.85


def test_a_worker_who_mostly_says_the_rare_class_is_one_sided(real_data):
    workers = cl.aggregate(real_set("product", real_data)[0]).workers
    assert workers.loc["52", "flag"] == "one-sided"
