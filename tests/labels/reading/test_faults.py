"""Files that were once misread or refused, each with its right result."""

import gzip

import pandas as pd
import pytest

from crowdlib import read_labels, read_questions
from crowdlib.tables import sources
from tests.labels.reading.samples import FAULTS, counts, rows, saved, suggested, table

USUAL = ["oak", "elm", "oak", "elm", "oak", "oak"]


def majority(labels):
    votes = labels.table.groupby("task", sort=False)["label"]
    return votes.agg(lambda given: given.mode()[0]).tolist()


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("prodigy_choice.jsonl", "17/6/3"),
        ("form_row_per_worker.csv", "18/6/3"),
        ("label_list.jsonl", "18/6/18"),
        ("doccano", "17/6/3"),
        ("doccano_export.zip", "17/6/3"),
        ("argilla_flat.jsonl", "17/6/3"),
        ("sheet_per_rater.xlsx", "18/6/3"),
        ("potato.tsv", "18/6/3"),
        ("one_hot_long.csv", "18/6/3"),
        ("json_by_task.json", "18/6/3"),
        ("appen_echoed_field.csv", "18/6/3"),
        ("wide_pair_id.tsv", "18/6/3"),
    ],
)
def test_the_usual_answers(name, size):
    labels = read_labels(FAULTS / name)
    assert (counts(labels), majority(labels)) == (size, USUAL)


@pytest.mark.parametrize(
    ("name", "size", "classes", "gold"),
    [
        ("worker_column_as_answer.tsv", "18/6/3", {"0", "1"}, 6),
        ("mturk_pick_from_grid.csv", "18/6/3", {"yes", "no"}, 0),
        ("r_na_wide.csv", "10/6/3", {"oak", "elm"}, 0),
        ("pairwise_named_raters.json", "18/6/3", {"1", "2"}, 0),
        ("appen_with_explanations.csv", "20/4/5", {"oak", "elm", "none"}, 0),
        ("imported.json", "15/5/3", {"pos", "neg"}, 0),
        ("round2.json", "43/14/4", {"pos", "neg"}, 1),
    ],
)
def test_other_answers(name, size, classes, gold):
    labels = read_labels(FAULTS / name)
    assert (counts(labels), set(labels.table.label), len(labels.gold)) == (size, classes, gold)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("headerless_long.tsv", "18/6/3"),
        ("headerless_wide.csv", "14/6/3"),
        ("mturk_items_with_context.csv", "18/6/3"),
        ("mturk_noinput.csv", "18/6/3"),
    ],
)
def test_the_first_suggestion_works(name, size):
    assert counts(read_labels(FAULTS / name, **suggested(FAULTS / name))) == size


@pytest.mark.parametrize(
    ("name", "sets"), [("mturk_ticks_json_order", 4), ("appen_ticks_order", 2)]
)
def test_the_order_of_ticks_does_not_matter(name, sets):
    labels = read_labels(FAULTS / f"{name}.csv")
    assert labels.kind == "multiple"
    assert len(labels.table[["task", "label"]].drop_duplicates()) == sets == len(labels.inputs)


def test_an_example_that_nobody_labelled_is_an_open_task():
    assert len(read_labels(FAULTS / "doccano").inputs) == 7


def test_an_export_with_no_answers_is_refused():
    with pytest.raises(ValueError, match="no column holds answers"):
        read_labels(FAULTS / "ls_no_result.json")


def test_a_cumulative_export_is_its_rounds():
    both = read_labels([FAULTS / "round1.json", FAULTS / "round2.json"])
    assert rows(both.table) == rows(read_labels(FAULTS / "round2.json").table)
    mixed = read_labels([FAULTS / "questions1.json", FAULTS / "questions2.csv"], label="kind")
    assert counts(mixed) == "24/8/3"


@pytest.mark.parametrize("name", ["questions1.json", "questions2.csv"])
def test_every_question_is_read_with_its_kind(name):
    found = read_questions(FAULTS / name)
    kinds = {question: labels.kind for question, labels in found.items()}
    assert kinds == {"kind": None, "stars": "rating", "tags": "multiple"}
    assert {counts(labels) for labels in found.values()} == {"24/8/3"}
    assert set(found["tags"].table.label) == {"a", "a|b", "(none)"}
    assert list(read_questions(FAULTS / name, label="stars")) == ["stars"]


def test_ticking_nothing_is_an_answer():
    labels = read_labels(FAULTS / "questions1.json", label="tags")
    assert (labels.table.label == "(none)").sum() == 6


def test_na_in_a_gold_column_is_no_gold():
    frame = pd.DataFrame({"task": range(100), "worker": "p", "label": "a", "gold": "NA"})
    frame.loc[:9, "gold"] = "a"
    assert len(read_labels(frame).gold) == 10
    assert len(read_labels(frame.drop(columns="gold"), gold=frame[["task", "gold"]]).gold) == 10


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ('"task","worker","label"\n1,"p",NA\n1,"q","oak"\n', ["oak"]),
        ('"task","worker","label"\n1,"p","NA"\n1,"q","oak"\n', ["NA", "oak"]),
        ("task,worker,label\n1,p,NA\n1,q,3\n", ["3"]),
        ("task,worker,label\n1,p,NA\n1,q,EU\n", ["NA", "EU"]),
        ("task,worker,label\n1,p,NA\n1,q,oak\n1,r,\n", ["NA", "oak"]),
    ],
)
def test_what_the_file_shows_about_na(text, kept, tmp_path):
    assert read_labels(saved(tmp_path / "a.csv", text)).table.label.tolist() == kept


def test_na_is_asked_about_when_the_file_does_not_show():
    agreed = table("item,ann,bo", "1,NA,NA", "2,oak,oak", "3,NA,NA", "4,elm,oak")
    assert suggested(agreed) == {"missing": "NA"}
    assert [len(read_labels(agreed, missing=m).table) for m in ("NA", "")] == [4, 8]


@pytest.mark.parametrize("separator", "\t,")
def test_a_stray_quotation_mark_loses_no_row(separator, tmp_path):
    texts = dict.fromkeys(range(1000), "plain") | {50: '"Open', 940: 'about 6"'}
    lines = [("task", "worker", "label", "text"), *((t, "p", "a", texts[t]) for t in texts)]
    path = saved(tmp_path / "a.txt", "".join(separator.join(map(str, r)) + "\n" for r in lines))
    labels = read_labels(path, **suggested(path))
    assert labels.inputs["text"].tolist() == list(texts.values())


@pytest.mark.parametrize(
    ("classes", "encoding"),
    [
        (["да", "нет"], "cp1251"),
        (["café", "thé"], "cp1252"),
        (["błąd", "żółć"], "cp1250"),
        (["δέντρο", "όχι"], "cp1253"),
        (["はい", "いいえ"], "cp932"),
    ],
)
def test_another_encoding_is_read(classes, encoding, tmp_path):
    text = "task,worker,label\n1,p,{}\n1,q,{}\n".format(*classes)
    path = saved(tmp_path / "a.csv", text.encode(encoding))
    options = {} if encoding in ("cp1251", "cp1252", "cp1253") else {"encoding": encoding}
    assert read_labels(path, **options).table.label.tolist() == classes
    if options:  # Too few words to be sure of.
        with pytest.raises(ValueError, match=f"in {encoding}"):
            read_labels(path)


def test_an_unclear_encoding_is_asked_about(tmp_path):
    path = saved(tmp_path / "a.csv", "task,worker,label\n1,p,€5\n1,q,£3\n".encode("cp1252"))
    with pytest.raises(ValueError, match="'€5 £3' in cp1252"):
        read_labels(path)
    assert read_labels(path, encoding="cp1252").table.label.tolist() == ["€5", "£3"]


def test_bytes_that_windows_1252_lacks(tmp_path):
    path = saved(tmp_path / "a.csv", b"task,worker,label,text\n1,p,a,caf\xe9 \x9d\n")
    assert read_labels(path).inputs["text"].iloc[0].startswith("café ")


@pytest.mark.parametrize("units", [",cm,cm", "(id),(cm),(cm)"])
def test_a_row_of_units_is_no_task(units):
    labels = read_labels(table("item,ann,bo", units, "a,3,4", "b,4,4"))
    assert list(labels.inputs.index) == ["a", "b"]


def test_a_packed_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", 2**16)
    with pytest.raises(ValueError, match="more than the limit"):
        read_labels(saved(tmp_path / "a.csv.gz", gzip.compress(b"1,p,a\n" * 2**16)))
