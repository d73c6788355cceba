"""The file's promises, against real processes, signals and limits."""

import itertools
import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from crowdlib import Campaign, CampaignError, Step, next_batch
from crowdlib.campaign.store import Store, is_campaign
from crowdlib.campaign.tables import read_campaign
from tests.campaign.jobs import GOLD, play, small, turn

posix = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job #1?.db"


def forked(target, *args):
    process = multiprocessing.get_context("fork").Process(target=target, args=args)
    process.start()
    return process


@pytest.fixture
def stored(path):
    """A copy of a simulated campaign that release 0.1.0 wrote. Never regenerate it."""
    shutil.copyfile(Path(__file__).with_name("campaign-1.db"), path)
    return json.loads(Path(__file__).with_name("campaign-1.json").read_text("utf-8"))


def version(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def killed_after(statements, action):
    """Run `action` in a process that dies after so many SQL statements. Say whether it did."""

    def doomed():
        run, count = Store._run, itertools.count(1)

        def counted(store, *arguments):
            rows = run(store, *arguments)
            if next(count) == statements:
                os.kill(os.getpid(), signal.SIGKILL)
            return rows

        Store._run = counted
        action()

    (process := forked(doomed)).join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


@pytest.mark.parametrize("text", ["precious", "x"])
def test_create_never_overwrites(path, text):
    path.write_text(text)
    with pytest.raises(FileExistsError, match="exists already"):
        small(path)
    assert path.read_text() == text


@posix
def test_a_kill_during_create_leaves_nothing_in_the_way(path):
    tasks, spilled = [f"{n}{'.' * 100_000}" for n in range(30)], False  # More than SQLite caches.
    small(tasks=tasks)
    for statements in itertools.count(1):
        killed = killed_after(statements, lambda: small(path, tasks=tasks))
        if killed and not path.with_name(f"{path.name}-journal").exists() and is_campaign(path):
            break  # The commit was the last statement.
        assert killed
        spilled |= path.stat().st_size > 0
        if statements % 2:
            with pytest.raises(FileNotFoundError, match="no campaign"):
                Campaign.open(path)
        with small(path) as campaign:
            assert len(campaign.results().unlabelled) == 20
        path.unlink()
    assert spilled and list(Campaign.open(path).results().unlabelled) == tasks


def test_bad_arguments_and_a_failed_open_leave_no_file(path):
    with pytest.raises(ValueError, match="cost"):
        small(path, cost=0)
    with pytest.raises(FileNotFoundError, match="no campaign"):
        Campaign.open(path)
    assert not path.exists()


def test_a_copy_of_the_one_file_carries_on_exactly_as_the_original(path, tmp_path):
    campaign = small(path, gold=GOLD, tasks=range(200), budget=60)
    play(campaign, 27)
    held = campaign.next("s")
    assert list(tmp_path.iterdir()) == [path]
    twin = Campaign.open(shutil.copy(path, tmp_path / "copy"))
    assert (twin.next("s"), twin.spent, twin.reserved) == (held, 2.7, 0.1)
    assert play(twin, 16) == play(campaign, 16)
    assert twin.results().probabilities.equals(campaign.results().probabilities)


def work_and_report(path, worker, pipe):
    campaign = Campaign.open(path)
    while True:
        os.write(pipe, f"{turn(campaign, worker).id} ".encode())


@posix
def test_answers_survive_kill_9(path):
    small(path, tasks=range(5000), gold=GOLD, budget=1000).close()
    confirmed = set()
    for attempt, delay in enumerate(np.random.default_rng(0).random(8) * 0.08):
        reader, writer = os.pipe()
        process = forked(work_and_report, path, attempt // 2, writer)
        os.close(writer)
        with os.fdopen(reader, "rb", buffering=0) as pipe:
            first = pipe.read(1)
            time.sleep(delay)
            os.kill(process.pid, signal.SIGKILL)
            confirmed |= set(map(int, (first + pipe.read()).split()))
        process.join()
        with Campaign.open(path) as campaign:
            stored = set(campaign.events().query("event == 'answer'")["step"])
            assert confirmed <= stored
            assert len(stored - confirmed) <= attempt + 1  # Killed between storing and reporting.
            assert campaign.spent == len(stored) / 10


def work_to_the_end(campaign, worker):
    campaign = campaign if isinstance(campaign, Campaign) else Campaign.open(campaign)
    while turn(campaign, worker).kind not in ("done", "reject"):
        pass


@posix
def test_processes_share_the_file_and_the_budget(path):
    campaign = small(path, tasks=range(60), budget=6)
    processes = [forked(work_to_the_end, way, n) for n, way in enumerate([path, path, campaign])]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0, 0]
    assert campaign.spent == 6
    assert sorted(campaign.labels()["task"]) == list(range(60))


def test_threads_share_the_object():
    campaign = small(tasks=range(100), gold=GOLD, budget=30)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work_to_the_end, [campaign] * 4, range(4)))
    assert campaign.spent == 30
    assert not campaign.labels().duplicated(["task", "worker"]).any()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"task,worker,label\n" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:-100],
        lambda data: data[:4096] + b"\xff" * 4096 + data[8192:],
        lambda data: data.replace(b'"cost": 0.1', b'"cost": 0.7'),
        lambda data: data.replace(b"answer", b"an\xffwer", 1),
        lambda data: data.replace(b"events", b"evenXs"),
    ],
)
def test_a_damaged_file_is_refused_and_left_alone(path, spoil):
    with small(path, tasks=range(2000)) as campaign:
        play(campaign, 2)
    path.write_bytes(damaged := spoil(path.read_bytes()))
    with pytest.raises(CampaignError, match="is damaged, or is not a campaign"):
        Campaign.open(path)
    assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 3", "newer format version 3"),
        ("UPDATE events SET label = 1 - label", "event 5 is missing or altered"),
        ("DELETE FROM events WHERE number = 4", "event 4 is missing or altered"),
    ],
)
def test_a_newer_or_edited_file_is_refused_and_left_alone(path, statement, message):
    with small(path) as campaign:
        play(campaign, 2)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)
    before = path.read_bytes()
    with pytest.raises(CampaignError, match=message):
        Campaign.open(path)
    assert path.read_bytes() == before


def fill_the_disk(path):
    import resource

    campaign, unlimited = Campaign.open(path), resource.getrlimit(resource.RLIMIT_FSIZE)
    step = campaign.next("p")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, unlimited[1]))
    with pytest.raises(CampaignError, match="disk is full"):
        campaign.record("p", "yes")
    with pytest.raises(CampaignError, match="disk is full"):
        small(path.with_name("another"))
    assert (campaign.spent, campaign.next("p")) == (0.3, step)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 20_000, unlimited[1]))
    with pytest.raises(CampaignError, match="disk is full"):
        campaign.add_tasks(range(20_000))  # This one fails halfway through the file itself.
    resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
    assert campaign.record("p", "yes")


@posix
def test_a_full_disk_loses_nothing_and_the_call_can_be_repeated(path):
    with small(path) as campaign:
        play(campaign, 3)
    process = forked(fill_the_disk, path)
    process.join()
    assert process.exitcode == 0
    small(path.with_name("another")).close()
    result = Campaign.open(path).results()
    assert (result.counts.sum(), len(result.labels) + len(result.unlabelled)) == (4, 20)


def test_an_interrupt_in_the_middle_of_an_event_does_no_harm(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    campaign, twin = small(gold=GOLD), small(gold=GOLD)
    play(twin, 1)
    step = campaign.next("p")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("crowdlib.campaign.estimates.update_belief", interrupt)
        turn(campaign, "p")
    assert step.kind == "test"
    assert campaign.workers().equals(twin.workers())


def test_a_stored_campaign_opens_whole(path, stored):
    campaign = Campaign.open(path)
    assert (campaign.spent, campaign.budget) == (stored["spent"], stored["budget"])
    assert campaign.labels().to_numpy().tolist() == stored["labels"]
    assert list(campaign.workers().query("status == 'rejected'").index) == stored["rejected"]
    result = campaign.results(audit={"7": "no"})
    assert result.counts.to_dict() == Counter(task for task, _, _ in stored["labels"])
    assert (result.is_audit[7], result.is_audit["7"]) == (False, True)
    assert len(next_batch(result, size=5)) == 5
    play(campaign, 30, answer=lambda _: "no")
    assert version(path) == 1  # So the release that wrote it can still carry on.


def test_reading_a_file_for_a_report_changes_nothing(path, stored):
    before = path.read_bytes()
    export, result = read_campaign(path, gold={"t0": "no"})
    assert export.table["task"].nunique() == len({task for task, _, _ in stored["labels"]})
    assert {"7", '"7"'} < set(result.labels.index) and result.is_gold["t0"]
    assert result.labels["t0"] == "no" and result.counts.sum() == len(stored["labels"])
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]
    assert is_campaign(path) and not any(map(is_campaign, [__file__, path.parent, GOLD]))


@posix
@pytest.mark.parametrize("event", ["skip", "reinstate"])
def test_a_new_kind_of_event_and_the_new_format_are_stored_together(path, stored, event):
    worker = stored["rejected"][0] if event == "reinstate" else "p"
    with Campaign.open(path) as campaign:
        campaign.next(worker)
    for statements in itertools.count(1):
        killed = killed_after(statements, lambda: getattr(Campaign.open(path), event)(worker))
        with Campaign.open(path) as campaign:
            assert version(path) == 1 + (campaign.events()["event"] == event).sum()
            assert campaign.labels().to_numpy().tolist() == stored["labels"]
        if not killed:
            break
    assert version(path) == 2


def test_a_version_1_file_still_opens(path):
    """Every release must pass this. Never regenerate the dump."""
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(Path(__file__).with_name("every-event-1.sql").read_text("utf-8"))
    campaign = Campaign.open(path)
    assert (campaign.budget, campaign.spent, campaign.reserved) == (9, 2.05, 0.1)
    answers = {3: "yes", 4: "no", "5": "yes", "2": "no", 0: "no"}
    assert campaign.labels().values.tolist() == [[task, 7, answers[task]] for task in answers]
    assert campaign.results().labels.to_dict() == answers
    assert list(campaign.results().unlabelled) == [1]
    assert campaign.workers()[["status", "tests", "right", "lessons"]].T.to_dict("list") == {
        "late": ["working", 0, 0, 0],
        7: ["working", 3, 3, 3],
        "slow": ["working", 3, 3, 2],
        "zoë": ["left", 0, 0, 0],
        "poor": ["rejected", 5, 0, 4],
        "never came back": ["working", 0, 0, 0],
    }
    assert campaign.events().query("event == 'unpaid'")["label"].tolist() == ["yes"]
    assert campaign.next("poor").reason.startswith("0 of 5 gold questions right")
    assert campaign.next("never came back") == Step("test", "g6", "b", id=66)
    assert campaign.record("never came back", "no")
    assert Campaign.open(path).spent == 2.15
