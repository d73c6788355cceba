import traceback
from copy import deepcopy

import numpy as np
import pytest

from crowdlib import label_studio_round
from crowdlib.__main__ import main
from crowdlib.report import next_round
from crowdlib.report.label_studio import rounds

pytest.importorskip("label_studio_sdk")
from tests.report.stand_in import LEGACY_TOKEN, USERS, StandIn, signed

WRONG = np.random.default_rng(0).random((31, 5)) < 0.15


def answer(task, user):
    return "ab"[(task + WRONG[task, user]) % 2]


@pytest.fixture
def server(monkeypatch):
    """Thirty tasks in five pages, with one label each."""
    monkeypatch.setattr(next_round, "_futile", lambda _: None)  # A forecast each run is slow.
    with StandIn(30) as running:
        monkeypatch.setenv("LABEL_STUDIO_URL", running.url)
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", LEGACY_TOKEN)
        running.work(answer)
        yield running
        running.shutdown()


def play(**options):
    return label_studio_round(1, None, **{"apply": True, "confidence": 0.97} | options)


def test_a_round_is_only_shown_until_it_is_applied(server):
    shown = play(apply=False, size=10)
    assert not server.changes and len(shown.report.labels) == 30
    assert set(shown.report.workers.worker) == set(USERS.values())
    play(size=10)
    assert server.changes == [
        ("PATCH", f"tasks/{task}", {"overlap": 1 + more, "is_labeled": False})
        for task, more in shown.reopen[["task", "to_buy"]].values
    ]
    assert server.work(answer) == shown.reopen.to_buy.sum() == 10


def test_a_second_run_changes_nothing_even_halfway_through_the_round(server):
    task = server.tasks[play(size=10).reopen.task[0]]
    server.changes.clear()
    assert play(size=10).waiting == 10 and not server.changes
    server.annotate(task, min(USERS.keys() - server.met(task)), "a")
    play(size=10)
    assert server.work(answer) <= 10


def test_an_interrupted_run_is_completed(server):
    start = deepcopy(server.tasks)
    play(size=10)
    whole, server.tasks, server.changes, server.breaks_after = server.changes, start, [], 2
    with pytest.raises(ConnectionError, match="refused the token"):
        play(size=10)
    server.breaks_after = None
    play(size=10)
    assert server.changes == whole


@pytest.mark.parametrize(
    ("options", "annotations"),
    [({"budget": 45}, 45), ({"budget": 4.5, "prices": dict.fromkeys(USERS.values(), 0.1)}, 45)],
)
def test_repeating_stops_at_the_budget(server, monkeypatch, options, annotations):
    monkeypatch.setattr(rounds.time, "sleep", lambda _: server.work(answer))
    assert "budget" in play(size=8, repeat=60, **options).summary
    assert server.count == annotations
    assert play(**options).reopen.empty


def test_repeating_ends_when_nobody_is_left_to_ask(server, monkeypatch):
    def sleep(_):
        assert server.work(lambda task, user: None if task == 1 else answer(task, user))

    monkeypatch.setattr(rounds.time, "sleep", sleep)  # The others skip task 1.
    report = play(repeat=60).report
    assert all(task["is_labeled"] for task in list(server.tasks.values())[1:])
    assert "1" in set(report.expert.task) == set(report.review.task)


def test_nothing_is_reopened_against_the_forecast(server, monkeypatch):
    monkeypatch.setattr(next_round, "_futile", lambda _: (0.8, 7, 0.801))
    assert "unlikely to help" in play(size=1).report.summary and not server.changes


def test_uncertainty_sampling_gets_the_order_unless_a_model_has_it(server):
    server.project |= {"sampling": "Uncertainty sampling", "model_version": "theirs"}
    play(size=2)
    assert {path.split("/")[0] for _, path, _ in server.changes} == {"tasks"}
    server.project["model_version"] = ""
    order = play(size=8).report.next_batch.task.astype(int).unique()
    assert (np.diff([server.tasks[task]["predictions"][0]["score"] for task in order]) > 0).all()
    server.changes.clear()
    assert play(size=8).report.dropped.empty and not server.changes


@pytest.mark.parametrize("token", [LEGACY_TOKEN, signed("refresh", 3600)], ids=["old", "personal"])
def test_a_token_works_and_is_written_nowhere(server, token, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", f"{token}\n")
    main(["label-studio", "1", "--apply", "--size=5", f"--output={tmp_path}"])
    printed = capsys.readouterr().out
    assert "for 5 more labels" in printed and not (tmp_path / "upload.json").exists()
    written = printed.encode() + b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(each.split()[-1].encode() in written for each in [token, *server.tokens])


@pytest.mark.parametrize("token", ["not-this-one", "two\nlines", signed("refresh", -60)], ids=len)
def test_a_bad_token_is_not_quoted(server, token, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token)
    with pytest.raises((ConnectionError, ValueError), match="LABEL_STUDIO_API_KEY") as caught:
        play()
    assert token.split()[-1] not in "".join(traceback.format_exception(caught.value))


def test_mistakes_get_a_message(server, monkeypatch):
    with pytest.raises(ValueError, match="email address 'di'"):
        play(workers=["di"])
    with pytest.raises(ConnectionError, match="no such project"):
        label_studio_round(2, None)
    server.shutdown()
    server.server_close()
    monkeypatch.setattr(rounds.time, "sleep", lambda _: None)  # The SDK waits between its tries.
    with pytest.raises(SystemExit, match="cannot be reached"):
        main(["label-studio", "1"])
