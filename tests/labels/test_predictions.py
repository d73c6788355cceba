"""The forms that models= and content= take, and what is said of bad ones."""

import numpy as np
import pandas as pd
import pytest

import crowdlib as cl

PETS = ["cat", "dog"] * 10
LABELS = pd.DataFrame({"task": range(20), "worker": "ann", "label": PETS})
SAID = pd.Series([*PETS, "dog", "cat"])


def test_every_form_of_the_same_predictions_gives_one_result():
    long = pd.DataFrame({"task": SAID.index, "worker": "m", "label": SAID})
    forms = [SAID, SAID.to_dict(), SAID[::-1], long, pd.get_dummies(SAID)[["dog", "cat"]]]
    expected = cl.aggregate(LABELS, models=long)
    assert expected.labels.tolist() == SAID.tolist()
    assert expected.counts.tolist() == [1] * 20 + [0, 0]
    for form in forms:
        found = cl.aggregate(LABELS, models={"m": form})
        np.testing.assert_allclose(found.probabilities, expected.probabilities)


def test_new_ids_are_text_where_the_labels_have_text():
    result = cl.aggregate(LABELS.astype(str), models={"m": SAID})
    assert result.labels[["19", "20", "21"]].tolist() == ["dog", "dog", "cat"]


def test_earlier_results_and_exports_bring_their_models_and_content():
    text = SAID + " food"
    first = cl.aggregate(LABELS[:10], models={"m": SAID[:12]}, content=text[:12])
    later = {"m": pd.get_dummies(SAID[12:])}
    pooled = cl.aggregate(LABELS[10:], models=later, content=text[12:], earlier=first)
    whole = cl.aggregate(LABELS, models={"m": SAID}, content=text)
    np.testing.assert_allclose(pooled.probabilities, whole.probabilities)

    export = cl.Labels(LABELS, models=pd.DataFrame({"task": [30], "worker": "m", "label": "dog"}))
    assert cl.aggregate(export).models["labels"].to_dict() == {"m": 1}
    assert len(cl.aggregate(export, method="majority").labels) == 20


def test_a_refusal_is_no_class_but_one_that_people_have_not_met_is():
    said = pd.Series(["Sorry"] + PETS[1:] + ["fox"] * 5)
    result = cl.aggregate(LABELS, models={"m": said})
    assert list(result.probabilities.columns) == ["cat", "dog", "fox"]
    assert result.labels[22] == "fox"
    assert result.models.loc["m", "labels"] == 24
    assert any("'Sorry'" in note for note in result.notes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": {"m": pd.get_dummies(SAID) * 2}}, "sum to 1"),
        ({"models": {"m": pd.get_dummies(SAID) * 3 - 1}}, "from 0 to 1"),
        ({"models": {"m": SAID.to_frame()}}, "only numbers"),
        ({"models": {"m": SAID.str.upper()}}, "Spell them alike"),
        ({"models": {"m": SAID.map({"cat": 0, "dog": 1})}}, "Spell them alike"),
        ({"models": {"m": SAID.add_prefix("t")}}, "no task in common"),
        ({"models": {"m": PETS}}, "labels by task"),
        ({"models": SAID}, "a dict of predictions"),
        ({"models": pd.get_dummies(SAID)}, "it has cat, dog"),
        ({"models": {"m": SAID}, "method": "majority"}, "default method"),
        ({"content": PETS}, "indexed by task"),
        ({"content": SAID.add_prefix("t")}, "no task in common"),
        ({"content": pd.DataFrame({"a": SAID, "b": 1})}, "only numbers"),
        ({"content": pd.DataFrame({"a": [np.inf, 1]})}, "finite"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cl.aggregate(LABELS, **arguments)


@pytest.mark.parametrize(
    "content",
    [
        pd.Series(["?", None, " "] * 5),
        pd.Series([None] * 20),
        pd.Series(["one"]),
        pd.DataFrame({"same": [1.0] * 20, "none": np.nan}),
    ],
)
def test_content_that_is_missing_or_says_nothing_changes_no_answer(content):
    assert cl.aggregate(LABELS, content=content).labels.tolist() == PETS


def test_missing_text_is_counted():
    result = cl.aggregate(LABELS, content=pd.Series([None, " ", *PETS[2:]]))
    assert result.models.loc["content", "labels"] == 18
    assert any(note.startswith("2 tasks have no content") for note in result.notes)
