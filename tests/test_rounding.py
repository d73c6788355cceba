"""No choice may turn on the last bits of a number, which differ between processors."""

import numpy as np
import pandas as pd
import pytest

import crowdlib as cl
from crowdlib.experiments.simulated_campaign import Scenario, SimulatedCrowd
from crowdlib.experiments.simulated_labels import simulate_ratings
from crowdlib.labels.crowd_model import CrowdFit
from crowdlib.report import findings
from crowdlib.teaching.fitting.held_out import MODELS
from crowdlib.teaching.fitting.log import read_log
from crowdlib.teaching.planning.factors import minimise


def shaken(function, seed=0):
    """Return `function` as another processor might compute it."""
    rng = np.random.default_rng(seed)

    def other(*arguments):
        exact = function(*arguments)
        return exact * (1 + 4e-16 * rng.integers(-1, 2, np.shape(exact)))

    return other


@pytest.fixture
def on_two_processors(monkeypatch):
    def run(compute):
        first = compute()
        monkeypatch.setattr(CrowdFit, "posterior", shaken(CrowdFit.posterior))
        return first, compute()

    return run


def test_a_campaign_checks_workers_on_the_same_tasks(on_two_processors):
    def labels():
        world = Scenario(cl.TeachingModel(p_guess=0.7, p_slip=0.3), tasks=150)
        for seed in range(4):
            crowd = SimulatedCrowd(world, seed)
            campaign = cl.Campaign.create(None, **crowd.job | {"gold": None}, budget=60, rng=seed)
            crowd.run(campaign)
            yield campaign.labels()

    pd.testing.assert_frame_equal(*on_two_processors(lambda: pd.concat(labels())))


@pytest.mark.parametrize("name", ["workers", "classes"])
def test_a_report_orders_and_chooses_among_equals_alike(on_two_processors, name):
    rows = [(t, w, "abcd"[(t + w * (t > 7)) % 4]) for t in range(16) for w in range(4)]
    table = pd.DataFrame(rows, columns=["task", "worker", "label"])
    reports = on_two_processors(lambda: cl.write_report(table, None, max_labels=4))
    assert len(getattr(reports[0], name)) >= 4
    pd.testing.assert_frame_equal(*(getattr(report, name) for report in reports))


def test_of_equal_runners_up_the_first_is_named(on_two_processors):
    table = pd.DataFrame({"task": range(30), "worker": "p", "label": list("abc") * 10})
    for review in on_two_processors(lambda: cl.write_report(table, None).review):
        assert review["runner_up"].tolist() == list("baa") * 10


def test_tasks_for_an_expert_keep_their_order(on_two_processors):
    rows = [(task, worker, (task + worker) % 2) for task in range(20) for worker in range(2)]
    table = pd.DataFrame(rows, columns=["task", "worker", "label"])
    for tasks in on_two_processors(lambda: cl.expert_tasks(table, max_labels=2)):
        assert tasks["task"].tolist() == list(range(20))


def test_a_search_crosses_a_plateau_by_the_same_path():
    def terraces(point):
        return 1 + np.floor(3 * np.sum((point - 1) ** 2))

    found = [minimise(shaken(terraces, seed), np.zeros(3), 60) for seed in range(8)]
    assert len({point.tobytes() for point, _ in found}) == 1
    assert found[0][1] == pytest.approx(terraces(found[0][0]), rel=1e-14)
    assert found[0][1] < terraces(np.zeros(3))


def test_the_beta_bernoulli_baseline_does_not_depend_on_the_order_of_its_sums():
    table = cl.simulate_log(cl.TeachingModel(), workers=40)
    backwards = table.sort_values("worker", ascending=False, kind="stable")
    found = (MODELS["Beta-Bernoulli"](read_log(x), read_log(table)) for x in (table, backwards))
    np.testing.assert_allclose(*found, rtol=1e-10)


def test_a_score_beside_classes_is_written_to_six_decimals():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"task": np.arange(120) // 3, "worker": np.arange(120) % 3})
    table["tree"] = rng.choice(["oak", "elm"], 120)
    table["height"] = (table["task"] + rng.normal(size=120)).round(1)
    labels = cl.write_report(table, None).labels.query("question == 'height'")
    assert labels["label"].str.fullmatch(r"-?\d+\.\d{1,6}").all()
    np.testing.assert_allclose(labels["label"].astype(float), labels["score"], atol=1e-6)


def test_a_number_that_rounds_to_zero_has_no_sign(tmp_path, monkeypatch):
    table = findings._workers
    monkeypatch.setattr(findings, "_workers", lambda result: table(result).assign(leniency=-1e-17))
    report = cl.write_report(simulate_ratings(tasks=20).table, tmp_path, kind="rating")
    assert set(pd.read_csv(tmp_path / "workers.csv", dtype=str)["leniency"]) == {"0"}
    assert ">0.00<" in report.html and "-0.00" not in report.html
