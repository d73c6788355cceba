"""Choosing the kind of question, and what holds for every kind."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import crowdlib as cl
from crowdlib.experiments.simulated_labels import simulate_ratings, simulate_ticks

WORLDS = {
    "long": lambda **size: simulate_ratings(**size),
    "short": lambda **size: simulate_ratings(top=4, **size),
    "ticks": simulate_ticks,
}
WORDS = ["awful", "poor", "fair", "good", "great"]


@pytest.fixture(params=WORLDS)
def world(request):
    """The labels, the truth, and a function that gives each answer's being right."""
    data = WORLDS[request.param](tasks=1000, labels_per_task=3, rng=1)
    truth = data.truth.set_index("task")["label"]
    if request.param == "long":
        return data.table, truth, lambda result: (result.labels - truth).abs() <= reach(result)
    truth = truth.round().astype(int) if request.param == "short" else truth
    return data.table, truth, lambda result: result.labels == truth


def reach(result):
    return np.ptp(result.probabilities.columns) / 10


def one_task(*labels):
    return pd.DataFrame({"task": 1, "worker": range(len(labels)), "label": labels})


@pytest.mark.parametrize("classes", [3, 5, 10, 40])
@pytest.mark.parametrize("depth", [1, 2, 5])
def test_class_numbers_are_no_scale(classes, depth):
    data = cl.simulate_labels([0.6] * 10, classes=classes, labels_per_task=depth, hard=0.3)
    result = cl.aggregate(data.table)
    assert (result.kind, result.scores) == ("class", None)
    assert 'kind="rating"' in result.notes[0]


def test_lookalikes_with_adjacent_numbers_are_no_scale():
    table = cl.simulate_labels([0.95] * 10, classes=6).table
    table["label"] ^= np.random.default_rng(0).random(len(table)) < 0.25
    assert cl.aggregate(table).kind == "class"


@pytest.mark.parametrize("top", [2, 4, 10, 100])
def test_ratings_are_recognised_as_numbers_or_text_unless_overruled(top):
    table = simulate_ratings(top=top).table
    numbers, text = cl.aggregate(table), cl.aggregate(table.astype({"label": str}))
    assert numbers.kind == text.kind == "rating"
    assert np.allclose(numbers.scores, text.scores)
    assert cl.aggregate(table, kind="class").kind == "class"
    assert cl.aggregate(cl.Labels(table, kind="class")).kind == "class"
    assert cl.aggregate(table, method="majority").kind == "class"


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((f"labels/{name}", "class") for name in ("dog", "music", "weather", "weather_amt")),
        *((name, "rating") for name in ("labels/web", "ratings/joy", "judges/cebab_stars")),
        ("ticks/medical", "multiple"),
    ],
)
def test_real_sets_get_their_kind(real_data, name, kind):
    table = pd.read_csv(real_data / name / "label.csv").rename(columns={"item": "task"})
    assert cl.aggregate(table.groupby("task").head(3)).kind == kind


def test_a_rare_middle_class_is_no_scale():
    rng, table = np.random.default_rng(0), cl.simulate_labels([1] * 9, tasks=3000).table
    guesses = rng.integers(3, size=len(table))
    table["label"] = np.where(rng.random(len(table)) < 0.6, 2 * table["label"], guesses)
    assert cl.aggregate(table).kind == "class"


def test_a_bar_in_a_name_is_no_tick():
    table = one_task("Pet|Cat", "Pet|Cat", "Pet|Dog", "Wild|Fox")
    assert cl.aggregate(table).labels[1] == "Pet|Cat"
    assert cl.aggregate(table, kind="multiple").probabilities.shape == (1, 5)
    assert cl.aggregate(one_task("a", "a|b"), classes=["a", "a|b"]).kind == "class"


def test_worded_scales_take_their_order_from_classes():
    table = simulate_ratings(top=4).table
    worded = table.assign(label=np.array(WORDS)[table["label"]])
    result, numbered = cl.aggregate(worded, {0: "poor"}, classes=WORDS), cl.aggregate(table, {0: 1})
    assert np.allclose(result.scores, numbered.scores + 1)
    assert result.labels.tolist() == [WORDS[n] for n in numbered.labels]
    assert "classes" in cl.aggregate(cl.Labels(worded, kind="rating")).notes[0]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a", "b"], {"kind": "ranking"}, "kind must be one of"),
        ([1, "unsure"], {"kind": "rating"}, "'unsure' need `classes`"),
        ([1, 2], {"kind": "rating", "gold": {1: "high"}}, "known answers include 'high'"),
        ([1, 2, 70], {"kind": "rating", "miss_cost": {1: 2}}, "long scale"),
        (["a|b", "a"], {"classes": ["a", "c"]}, "not among the classes: 'b'"),
        (["a|b", "a"], {"gold": {1: "A|b"}}, "Spell them alike"),
    ],
)
def test_bad_input_names_its_cause(labels, options, message):
    with pytest.raises(ValueError, match=message):
        cl.aggregate(one_task(*labels), **options)


@pytest.mark.parametrize("kind", ["rating", "multiple"])
@pytest.mark.parametrize("labels", [["3"], ["3", "3"], ["1", "5"], ["0.5", "80", "81"]])
def test_the_smallest_inputs_give_finite_results(kind, labels):
    for known in {}, {"gold": {1: labels[0]}}, {"audit": {1: labels[0]}}:
        result = cl.aggregate(one_task(*labels), kind=kind, **known)
        assert result.kind == kind
        assert 0 < result.confidence[1] <= 1
        assert result.workers.notna().all(axis=None)
        assert len(result.classes) == len(result.confusion) == result.probabilities.shape[1]


def test_confidence_is_honest_and_the_fit_agrees_with_it(world):
    table, _, right = world
    result = cl.aggregate(table)
    assert result.accuracy.low < right(result).mean() < result.accuracy.high
    assert np.allclose(result.fit.confidence(result.fit.state), result.confidence)
    sure = result.confidence > result.confidence.median()
    assert right(result)[sure].mean() > right(result)[~sure].mean()


def test_batches_pool_in_any_order(world):
    table, truth, _ = world
    whole = cl.aggregate(table, truth[:20], audit=truth[20:60])
    first = cl.aggregate(table[:1500], truth[:20], audit=truth[20:60])
    pooled = cl.aggregate(table[1500:].sample(frac=1, random_state=0), earlier=first)
    assert np.allclose(pooled.probabilities, whole.probabilities)
    assert pooled.labels[:60].tolist() == truth[:60].tolist()


def test_gold_of_nothing_but_mistakes_leaves_the_rest_alone(world):
    table, truth, right = world
    before = cl.aggregate(table)
    after = cl.aggregate(table, truth[~right(before)][:50])
    rest = ~after.is_gold
    assert after.confidence[rest].mean() == pytest.approx(before.confidence[rest].mean(), abs=0.02)
    assert right(after)[rest].mean() > right(before)[rest].mean() - 0.04


@pytest.mark.filterwarnings("ignore:Known answers name classes")
def test_an_audit_corrects_a_crowd_that_leans_one_way(world):
    table, truth, right = world
    if truth.dtype.kind in "if":
        top = table["label"].max()
        table = table.assign(label=np.minimum(table["label"] + top // 4, top))
    else:
        wrong = np.random.default_rng(0).random(len(table)) < 0.4 * (table["task"] % 2)
        table = table.assign(label=table["label"].mask(wrong, table["label"] + "|box 5"))
    before = cl.aggregate(table)
    sample = cl.audit_sample(before, 150)
    after = cl.aggregate(table, audit=sample.assign(label=sample["task"].map(truth)))
    found = right(after)[~after.is_audit].mean()
    assert found > right(before).mean() + 0.02
    assert after.accuracy.audited
    assert after.accuracy.estimate == pytest.approx(found, abs=0.07)


def test_a_good_model_helps_and_a_useless_one_does_not_hurt(world):
    table, truth, right = world
    noise = truth.sample(frac=1, random_state=0).set_axis(truth.index)
    good = truth.where(truth.index % 5 > 0, noise)
    plain = right(cl.aggregate(table)).mean()
    helped = cl.aggregate(table, models={"good": good, "noise": noise})
    assert right(helped).mean() > plain + 0.01
    assert helped.models["accuracy"].idxmax() == "good"
    assert helped.labels_saved > 100
    assert right(cl.aggregate(table, models={"noise": noise})).mean() > plain - 0.01


def test_content_helps_where_each_task_has_one_label(world):
    table, truth, right = world
    table, kind = table[::3], cl.aggregate(table).kind
    signal = truth.str.get_dummies() if kind == "multiple" else truth.to_frame() / truth.std()
    content = signal + np.random.default_rng(0).normal(0, 0.3, signal.shape)
    plain, helped = (cl.aggregate(table, kind=kind, content=x) for x in (None, content))
    assert right(helped).mean() > right(plain).mean() + 0.04


def test_buying_and_forecasting_follow_the_kind(world):
    table, _, _ = world
    result = cl.aggregate(table)
    bought = cl.next_batch(result, size=100)["task"]
    assert len(bought) == 100
    assert result.confidence[bought].mean() < result.confidence.mean() - 0.02
    curves = cl.forecast(result, labels_per_task=[3, 6]).query("policy == 'uniform'")["accuracy"]
    assert curves.iloc[0] == pytest.approx(result.accuracy.estimate, abs=0.02)
    assert curves.iloc[1] > curves.iloc[0] + 0.03
    fit, rng = result.fit, np.random.default_rng(0)
    state = fit.state.repeat(20, axis=0)
    gain = fit.confidence(fit.draw(state, rng)).mean() - fit.confidence(state).mean()
    assert gain == pytest.approx(fit.value(state).mean(), rel=0.5)


def test_an_export_that_says_its_kind_is_believed():
    export = cl.Labels(one_task("1", "2", "2"))
    assert cl.aggregate(export).kind == "class"
    assert cl.aggregate(replace(export, kind="rating")).scores["score"][1] > 1.5
