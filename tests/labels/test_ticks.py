import numpy as np
import pandas as pd
import pytest

import crowdlib as cl
from crowdlib.experiments.simulated_labels import simulate_ticks
from crowdlib.labels.methods import METHODS


def one_task(*labels):
    return pd.DataFrame({"task": 1, "worker": range(len(labels)), "label": labels})


def boxes(labels):
    return labels.str.get_dummies().drop(columns="(none)", errors="ignore")


@pytest.mark.parametrize("method", ["crowdlib", "majority"])
def test_three_who_agree_on_two_boxes_beat_two_who_chose_another(method):
    table = one_task("cat|dog", "dog|cat", "cat|dog|bird", "none", "none")
    assert cl.aggregate(table, method=method).labels[1] == "cat|dog"


@pytest.mark.parametrize("nothing", ["", None, "(none)"])
def test_ticking_nothing_is_an_answer(nothing):
    result = cl.aggregate(one_task("a|b", "b", *[nothing] * 5))
    assert (result.labels[1], result.counts[1]) == ("(none)", 7)


def test_a_blank_in_a_file_of_ticks_is_an_answer(tmp_path):
    one_task("a|b", "b", *[""] * 5).to_csv(tmp_path / "ticks.csv", index=False)
    result = cl.aggregate(cl.read_labels(tmp_path / "ticks.csv"))
    assert (result.labels.iloc[0], result.counts.iloc[0]) == ("(none)", 7)


def test_the_order_of_ticks_never_matters():
    table = simulate_ticks().table
    backward = table["label"].str.split("|").str[::-1].str.join(" | ")
    mixed = cl.aggregate(table.assign(label=backward.where(table.index % 2 == 0, table["label"])))
    plain = cl.aggregate(table)
    assert np.allclose(mixed.probabilities, plain.probabilities)
    assert (mixed.agreement, mixed.alpha) == pytest.approx((plain.agreement, plain.alpha))


@pytest.mark.parametrize("depth", [3, 5])
def test_ticks_beat_a_majority_for_each_option(depth):
    data = simulate_ticks(tasks=2000, labels_per_task=depth)
    truth, result = boxes(data.truth["label"]), cl.aggregate(data.table)
    majority = boxes(data.table["label"]).groupby(data.table["task"]).mean()
    assert np.allclose(cl.aggregate(data.table, method="majority").probabilities, majority)
    errors = [((each > 0.5) != truth).sum(axis=None) for each in (result.probabilities, majority)]
    assert errors[0] < 0.9 * errors[1]
    assert np.allclose(result.classes["share"], truth.mean(), atol=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_sets_and_keeps_known_answers(method):
    data = simulate_ticks()
    result = cl.aggregate(data.table, {0: ["box 4", "box 1"], 1: "(none)"}, method=method)
    assert result.labels[:2].tolist() == ["box 1|box 4", "(none)"]
    assert (result.labels == data.truth["label"]).mean() > 0.6


def test_a_worker_who_ticks_everything_or_nothing_is_flagged():
    table = simulate_ticks(labels_per_task=5).table
    table.loc[table["worker"] == 0, "label"] = "|".join(f"box {n}" for n in range(6))
    table.loc[table["worker"] == 1, "label"] = "(none)"
    workers = cl.aggregate(table).workers
    assert workers["ticks"][:2].tolist() == [6, 0]
    assert workers.index[workers["flag"] != "none"].tolist() == [0, 1]


def test_a_costly_miss_is_ticked_more_often():
    table = simulate_ticks().table
    plain, keen = (boxes(cl.aggregate(table, miss_cost={"box 5": n}).labels).sum() for n in (1, 9))
    assert keen["box 5"] > 1.3 * plain["box 5"]
    assert keen[:5].equals(plain[:5])


def test_alpha_of_one_box_is_krippendorffs():
    krippendorff = pytest.importorskip("krippendorff")
    table = cl.simulate_labels([0.8] * 6, tasks=50).table.sample(frac=0.6, random_state=0)
    wide = table.pivot(index="worker", columns="task", values="label")
    result = cl.aggregate(table.assign(label=table["label"].map({0: "", 1: "a"})), kind="multiple")
    assert result.alpha == pytest.approx(krippendorff.alpha(wide, level_of_measurement="nominal"))


def test_real_ticks_beat_a_majority_for_each_option(real_data):
    table = pd.read_csv(real_data / "ticks/medical/label.csv").rename(columns={"item": "task"})
    truth = pd.read_csv(real_data / "more/medical_cause/truth.csv", index_col=0)["truth"] == "yes"
    labels = (cl.aggregate(table, method=method).labels for method in ("crowdlib", "majority"))
    ours, majority = (x.str.contains("CAUSES|SYMPTOM|MANIFESTATION|SIDE_EFFECT") for x in labels)
    assert (ours == truth).mean() > (majority == truth).mean()


@pytest.mark.filterwarnings("error")
def test_gold_on_a_task_where_nobody_ticked_is_used_without_a_warning():
    rows = pd.DataFrame({"task": [1, 1, 2], "worker": list("pqp"), "label": ["a|b", "a", ""]})
    result = cl.aggregate(rows, {2: "b"}, kind="multiple")
    assert (result.labels[2], result.is_gold[2], len(result.dropped)) == ("b", True, 0)


def test_a_model_that_nothing_has_checked_has_the_widest_interval():
    data = simulate_ticks(tasks=200)
    truth = data.truth.set_index("task")["label"]
    models = {"checked": truth[:100], "unchecked": truth[100:]}
    ends = cl.aggregate(data.table.query("task < 100"), models=models).models[["low", "high"]]
    assert ends.loc["unchecked"].tolist() == [0, 1] and ends.loc["checked", "low"] > 0.5
