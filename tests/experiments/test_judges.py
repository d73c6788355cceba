import json

import pandas as pd
import pytest

import crowdlib as cl
from crowdlib.experiments.judges import agreement, buy_recorded, load_judges


def test_the_published_format_is_read_from_a_clone(tmp_path):
    folder = tmp_path / "data" / "wax"
    folder.mkdir(parents=True)
    (folder / "human_annotations.json").write_text(json.dumps({"ann": {"a": 1, "b": 2}}))
    (folder / "llm_annotations.json").write_text(json.dumps({"m": {"a": 2}}))
    people, models = load_judges("wax", tmp_path)
    assert people.to_numpy().tolist() == [["a", "ann", "1"], ["b", "ann", "2"]]
    assert models.to_numpy().tolist() == [["a", "m", "2"]]
    with pytest.raises(cl.DownloadError):
        load_judges("wax", download=False)


def test_agreement_weighs_tasks_alike():
    judges = pd.DataFrame({"task": [1, 1, 1, 1, 2], "label": list("aaabb")})
    assert agreement(pd.Series({1: "a", 2: "a"}), judges) == 0.375


def test_buying_spends_each_budget_and_stops_at_what_was_recorded():
    data = cl.simulate_labels([0.8] * 5, tasks=60, labels_per_task=2)
    model = data.table.drop_duplicates("task").assign(worker="m")
    results = buy_recorded(data.table, [0, 0.5, 3], models=model)
    none, half, most = (result.counts.sum() for result in results)
    assert (none, half) == (0, 30)
    assert half < most <= 120


def test_one_person_and_six_models_beat_that_person(real_data):
    people, models = load_judges("framing", real_data)
    people = people.sample(frac=1, random_state=0)
    one, others = people[~(later := people.duplicated("task"))], people[later]
    both = agreement(cl.aggregate(one, models=models).labels, others)
    assert both > agreement(one.set_index("task")["label"], others)
