"""What models and content do to a result, on simulated tasks whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import crowdlib as cl
from crowdlib.labels.crowd_model.content import classify
from crowdlib.labels.crowd_model.head_start import gather, learn
from crowdlib.labels.tally import softmax

N = 1500
TRUTH = pd.Series(np.random.default_rng(1).integers(3, size=N))


def noisy(accuracy, seed, truth=TRUTH):
    rng = np.random.default_rng(seed)
    return truth.where(rng.random(N) < accuracy, (truth + rng.integers(1, 3, N)) % 3)


def people(*accuracies):
    """One label from each on every task."""
    parts = (noisy(accuracy, 100 + n).rename(n) for n, accuracy in enumerate(accuracies))
    return (
        pd.concat(parts, axis=1).stack().rename_axis(["task", "worker"]).reset_index(name="label")
    )


def right(result):
    return (result.labels == TRUTH).mean()


def test_the_regression_recovers_bayes_rule_from_noisy_labels():
    said, label = np.eye(3)[noisy(0.8, 2)], np.eye(3)[noisy(0.7, 3)]
    chances, trust = learn(gather(said[None], None), 0.15 + 0.55 * label, np.arange(N))
    assert chances[said > 0].mean() == pytest.approx(0.8, abs=0.04)
    assert trust > 0.99


def test_no_label_vouches_for_itself():
    rng, rows, answers = np.random.default_rng(0), np.arange(60), np.eye(3)[TRUTH[:60]]
    features, changed = answers + rng.normal(size=(60, 3)) / 2, answers.copy()
    changed[7] = np.roll(changed[7], 1)
    sources = gather(softmax(features)[None], None)
    for fit in (lambda y: classify(features, y, rows), lambda y: learn(sources, y, rows)[0]):
        np.testing.assert_allclose(fit(answers)[7], fit(changed)[7], atol=1e-3)
        assert np.abs(fit(answers) - fit(changed)).max() > 0.01


def test_ten_prompts_of_one_model_count_as_about_one():
    labels, model = people(0.75, 0.75), noisy(0.7, 2)
    prompts = {n: noisy(0.98, 10 + n, model) for n in range(10)}
    one, ten = (cl.aggregate(labels, models=models) for models in ({0: model}, prompts))
    assert right(ten) == pytest.approx(right(one), abs=0.01)
    assert right(ten) > right(cl.aggregate(labels)) + 0.04
    assert ten.confidence.mean() == pytest.approx(one.confidence.mean(), abs=0.01)
    assert ten.models["accuracy"].mean() == pytest.approx(0.69, abs=0.05)

    others = {"b": noisy(0.8, 3), "c": noisy(0.8, 4)}
    copied = cl.aggregate(None, models={**dict.fromkeys(range(10), model), **others})
    agreed = others["b"] == others["c"]
    assert (copied.labels == others["b"])[agreed].all()


def test_overconfident_probabilities_are_recalibrated():
    scores = 1.5 * (1.5 * np.eye(3)[TRUTH] + np.random.default_rng(2).normal(size=(N, 3)))
    labels = people(0.85, 0.85, 0.85).query("task < 700")
    result = cl.aggregate(labels, models={"m": pd.DataFrame(softmax(6 * scores))})
    exact = softmax(scores)[700:]
    assert np.abs(result.probabilities[700:] - exact).to_numpy().mean() < 0.05
    assert np.abs(softmax(6 * scores)[700:] - exact).mean() > 0.1


def test_a_model_that_mixes_up_its_classes_is_put_right():
    labels = people(0.75, 0.75)
    result = cl.aggregate(labels, models={"m": (noisy(0.9, 2) + 1) % 3})
    assert right(result) > 0.9
    assert result.models.loc["m", "high"] < 0.2


def test_an_inverted_model_does_not_overrule_people_whom_nothing_has_measured():
    labels = people(0.95)
    assert right(cl.aggregate(labels, models={"m": (noisy(0.85, 2) + 1) % 3})) > 0.94


@pytest.mark.parametrize("depth", [1, 3])
def test_useless_models_and_random_content_cost_nothing(depth):
    labels, rng = people(*[0.7] * depth), np.random.default_rng(5)
    alone = cl.aggregate(labels)
    models = {n: pd.Series(rng.integers(3, size=N)) for n in range(6)}
    for extra in {"models": models}, {"content": pd.DataFrame(rng.normal(size=(N, 200)))}:
        result = cl.aggregate(labels, **extra)
        assert right(result) > right(alone) - 0.01  # Three-way ties fall by chance.
        assert result.confidence.mean() == pytest.approx(alone.confidence.mean(), abs=0.005)
        assert result.labels_saved < 0.05 * N


def test_text_answers_the_tasks_that_have_no_label():
    words = noisy(0.9, 2).map(dict(enumerate(["sunny", "raining", "snowed"])))
    result = cl.aggregate(people(0.7).query("task < 500"), content="It is " + words)
    assert (result.labels == TRUTH)[500:].mean() > 0.87
    assert result.models.loc["content", "low"] > 0.5  # Chance is a third.


def test_a_head_start_exposes_a_random_worker_at_one_label_a_task():
    labels = people(0.85, 0.85, 0.85, 1 / 3).query("task % 4 == worker")
    result = cl.aggregate(labels, models={"m": noisy(0.8, 2)})
    assert result.workers["accuracy"][3] < 0.5 < 0.75 < result.workers["accuracy"][:3].min()
    theirs = labels.query("worker == 3")["task"]
    assert (result.labels == TRUTH)[theirs].mean() > 0.75


def test_unchecked_models_say_so_and_an_audit_alone_finds_the_good_one():
    poor = noisy(0.5, 2)
    models = {"good": noisy(0.92, 3), **{n: noisy(0.8, 10 + n, poor) for n in range(4)}}
    blind = cl.aggregate(people(1)[:0], models=models)
    assert blind.notes[0].startswith("Nothing has checked")
    assert blind.confidence.max() < 0.8
    assert blind.models.loc["good", ["low", "high"]].tolist() == [0, 1]

    audited = cl.aggregate(None, models=models, audit=TRUTH[:100])
    assert not audited.notes
    assert right(blind) < 0.7 < 0.88 < right(audited)
    assert audited.accuracy.low < (audited.labels == TRUTH)[100:].mean() < audited.accuracy.high


def test_an_audit_stops_models_from_overruling_an_expert():
    labels, models = people(1), {n: noisy(0.75, n + 2) for n in range(3)}
    assert any("overruled" in note for note in cl.aggregate(labels, models=models).notes)
    assert right(cl.aggregate(labels, models=models, audit=TRUTH[:100])) > 0.99


def test_a_model_as_good_as_a_person_saves_about_a_label_a_task():
    result = cl.aggregate(people(0.7, 0.7, 0.7, 0.7), models={"m": noisy(0.7, 2)})
    assert 0.5 < result.labels_saved / N < 2
    assert cl.aggregate(people(0.7)).labels_saved == 0
