"""The same simulated answers in many shapes: each gives them back, or a refusal that helps."""

import json
import random

import pandas as pd
import pytest

from crowdlib import read_labels, read_questions
from tests.labels.reading.samples import annotation, counts, rows, saved, suggested

RNG, TEAM, TREES = random.Random(0), ["ann", "bo", "cy"], ["oak", "elm", "ash"]
TRUTH = {f"t{n}": RNG.choice(TREES) for n in range(30)}
BY_TASK = {t: {w: RNG.choice([a] * 9 + TREES) for w in TEAM} for t, a in TRUTH.items()}
ANSWERS = [(t, w, a) for t in BY_TASK for w, a in BY_TASK[t].items()]
LONG = pd.DataFrame(ANSWERS, columns=["task", "worker", "label"])
FORM = LONG.pivot(index="worker", columns="task", values="label").reset_index()


def qualtrics():
    about = {"StartDate": "2024-03-01 10:00:00", "Status": "IP Address", "Finished": "True"}
    body = pd.concat([FORM, FORM[:1].assign(worker="me")]).rename(columns={"worker": "ResponseId"})
    body = body.assign(**about, IPAddress="192.0.2.1", Age=list("1234")).reset_index(drop=True)
    body.loc[3, "Status"] = "Survey Preview"
    heads = [[f"About {c}" for c in body], [json.dumps({"ImportId": c}) for c in body]]
    return pd.concat([pd.DataFrame(heads, columns=body.columns), body])


def argilla(task, **responses):
    listed = {q: [{"value": v, "user_id": w} for w, v in by.items()] for q, by in responses.items()}
    return {"id": task, "fields": {"text": task}, "suggestions": {}, "responses": listed}


def each_task(shape):
    return [{"id": task, **shape(given)} for task, given in BY_TASK.items()]


RECOGNISED = {
    "google.csv": FORM.rename(columns={"worker": "Email Address"}).pipe(
        lambda form: pd.concat(
            [pd.Series("3/1/2024 10:00", form.index, name="Timestamp"), form], axis=1
        )
    ),
    "qualtrics.csv": qualtrics(),
    "row_per_rater.csv": FORM,
    "timed.csv": LONG.rename(columns={"label": "tree"}).assign(taken=range(len(LONG))),
    "records.json": each_task(
        lambda given: {"annotations": [{"annotator": w, "label": a} for w, a in given.items()]}
    ),
    "deep.jsonl": each_task(
        lambda given: {"work": [{"by": {"worker_id": w}, "tree": a} for w, a in given.items()]}
    ),
    "by_worker.jsonl": each_task(lambda given: {"labels": given}),
    "side_by_side.jsonl": each_task(lambda g: {"worker_ids": [*g], "answers": [*g.values()]}),
    "fields.jsonl": each_task(lambda g: {"annotators": {"label": [*g.values()], "rater": [*g]}}),
    "nested.jsonl": [
        {"item": {"id": t, "n": 1}, "rater": {"id": w}, "out": {"label": a}} for t, w, a in ANSWERS
    ],
    "by_task.json": BY_TASK,
    "argilla.json": [argilla(task, tree=given) for task, given in BY_TASK.items()],
}
ASKED = {
    "own_names.csv": LONG.set_axis(["sentence", "person", "verdict"], axis=1),
    "german.csv": LONG.set_axis(["Bild", "Bewerter", "Urteil"], axis=1).assign(Nr=LONG.index),
    "row_ids.csv": LONG.rename(columns={"task": "pair"}).assign(id=LONG.index),
    "row_per_person.csv": FORM.rename(columns={"worker": "Wer"}),
    "no_header.csv": LONG.to_csv(index=False, header=False),
}


@pytest.mark.parametrize("name", RECOGNISED)
def test_recognised(name, tmp_path):
    assert rows(read_labels(saved(tmp_path / name, RECOGNISED[name])).table) == sorted(ANSWERS)


@pytest.mark.parametrize("name", ASKED)
def test_the_first_suggestion_gives_the_answers(name, tmp_path):
    path = saved(tmp_path / name, ASKED[name])
    assert rows(read_labels(path, **suggested(path)).table) == sorted(ANSWERS)


def test_a_second_column_that_names_the_task_is_suggested():
    frame = pd.concat([LONG.assign(aspect=aspect) for aspect in "abc"])
    assert counts(read_labels(frame, **suggested(frame))) == "270/90/3"


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (LONG.assign(label=[f"tree {n}" for n in LONG.index]), "out of scope"),
        (LONG.assign(label=[f"[{n}, 2, 30, 40]" for n in LONG.index]), "out of scope"),
        (LONG.assign(label='[{"start": 1, "end": 4}]'), "out of scope"),
        (LONG.assign(label=[json.dumps(RNG.sample(TREES, 3)) for _ in ANSWERS]), "out of scope"),
        (
            LONG.assign(left=LONG.task + "0", right=LONG.task + "1").assign(
                label=LONG.task + (LONG.index % 2).astype(str)
            ),
            "out of scope",
        ),
        (LONG.assign(label=LONG.worker.str.upper()), "one value for each worker"),
        (LONG.drop(columns="label").assign(source=LONG.task.map(TRUTH)), "may be an input"),
        (pd.crosstab(LONG.task, LONG.label), "counts of votes"),
    ],
)
def test_what_is_no_answer_is_refused(frame, message):
    with pytest.raises(ValueError, match=message):
        read_labels(frame)


def test_a_numeric_scale_is_read():
    scores = [f"{RNG.random():.4f}" for _ in ANSWERS]
    assert read_labels(LONG.assign(label=scores)).table.label.tolist() == scores


@pytest.mark.parametrize(
    ("cells", "labels", "kind"),
    [
        (["b;a", "a", "b"], ["a|b", "a", "b"], "multiple"),
        (["b, a", "a, b", "a"], ["a|b", "a|b", "a"], "multiple"),
        (["Yes, surely", "Yes, maybe", "Yes"], ["Yes, surely", "Yes, maybe", "Yes"], None),
    ],
)
def test_tick_boxes_in_a_form(cells, labels, kind):
    found = read_labels(pd.DataFrame({"rater": TEAM, "q1": cells, "q2": cells}))
    assert (found.table.label[::2].tolist(), found.kind) == (labels, kind)


def test_columns_of_tick_boxes():
    frame = LONG[:3].drop(columns="label").assign(cat=[1, 0, 0], dog=[1, 1, 0])
    labels = read_labels(frame, **suggested(frame))
    assert labels.table.label.tolist() == ["cat|dog", "dog", "(none)"]


def test_argillas_kinds_of_question(tmp_path):
    ticks = dict(zip(TEAM, [["b", "a"], ["a"], []], strict=True))
    stars, spans = dict(zip(TEAM, [1, 2, 2], strict=True)), {"bo": [{"start": 0, "end": 1}]}
    record = argilla("t0", tree=BY_TASK["t0"], stars=stars, tags=ticks, spans=spans)
    found = read_questions(saved(tmp_path / "a.json", [record]))
    kinds = {name: labels.kind for name, labels in found.items()}
    assert kinds == {"tree": "class", "stars": "rating", "tags": "multiple"}
    assert found["tags"].table.label.tolist() == ["a|b", "a", "(none)"]


def test_prodigys_interfaces(tmp_path):
    def read(**fields):
        record = {"text": "x", "_task_hash": 1, "_session_id": "p", "answer": "accept"}
        return read_labels(saved(tmp_path / "a.jsonl", [record | fields] * 2)).table.label[0]

    assert read(_view_id="classification", label="OAK") == "accept"
    assert read(accept=[], config={"choice_style": "multiple"}) == "(none)"
    assert read(accept=["b", "a"]) == "a|b"
    with pytest.raises(ValueError, match="out of scope"):
        read(_view_id="ner_manual", spans=[])


def test_tick_boxes_that_only_some_were_shown(tmp_path):
    def answers(n):
        return {"tree": "no"} if n % 2 else {"tree": "yes", "parts": ["bark", "leaf"][: n % 3]}

    tasks = [
        {"id": n, "data": {"text": f"t{n}"}, "annotations": [annotation(n, 1, **answers(n))]}
        for n in range(60)
    ]
    found = read_questions(saved(tmp_path / "a.json", tasks))
    assert found["parts"].table.task.tolist() == [str(n) for n in range(0, 60, 2)]
    assert (found["parts"].table.label == "(none)").sum() == 10
    assert found["parts"].inputs.index.equals(found["tree"].inputs.index)


def test_predictions_are_models_unless_an_annotator_saw_them(tmp_path):
    guess = annotation(0, None, tree="oak") | {"model_version": "m1"}
    answers = [annotation(1, 1, tree="elm"), annotation(2, 1, tree="oak") | {"prediction": guess}]
    tasks = [
        {"id": n, "data": {"n": n}, "annotations": answers[n : n + 1], "predictions": [guess]}
        for n in range(3)
    ]
    labels = read_labels(saved(tmp_path / "a.json", tasks))
    assert rows(labels.models) == [("0", "m1", "oak"), ("2", "m1", "oak")]
    assert "may have copied" in labels.notes[0]

    suggestions = {"suggestions": {"tree": {"value": "oak", "agent": "m2"}}}
    records = [argilla("t0", tree={"p": "elm"}) | suggestions, argilla("t1") | suggestions]
    assert rows(read_labels(saved(tmp_path / "b.json", records)).models) == [("t1", "m2", "oak")]
