"""Rounds against Label Studio itself. `make label-studio-test` installs it and runs this file."""

import os
import secrets
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import pytest

import crowdlib as cl
from crowdlib import label_studio_round
from crowdlib.__main__ import main

PROGRAM = Path(__file__).parents[2] / "build/label-studio/bin/label-studio"
QUIET = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false"}
QUIET |= {"SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
FORM = """<View><Text name="text" value="$text"/>
<Choices name="entails" toName="text"><Choice value="0"/><Choice value="1"/></Choices></View>"""
TEAM = ["ann@example.org", "bo@example.org", "cy@example.org"]
LEGACY_TOKEN, PASSWORD = secrets.token_hex(20), secrets.token_hex()


def signed_in(url, token):
    return httpx.Client(base_url=url, headers={"Authorization": f"Token {token}"}, timeout=120)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("label-studio")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"""start --no-browser --internal-host 127.0.0.1 --port {port} --password {PASSWORD}
        --username lead@example.org --user-token {LEGACY_TOKEN} --enable-legacy-api-token"""
    settings = os.environ | QUIET | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder), "PYTHONPATH": ""}
    with (folder / "log").open("w") as log:
        server = subprocess.Popen([PROGRAM, *options.split()], env=settings, stdout=log, stderr=log)
    try:
        while True:
            assert server.poll() is None, f"Label Studio did not start: see {folder / 'log'}"
            with suppress(httpx.TransportError):
                httpx.get(f"http://127.0.0.1:{port}/health")
                break
            time.sleep(1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


@pytest.fixture(scope="module")
def team(url):
    def sign_up(email):
        with httpx.Client(base_url=url, timeout=120) as web:
            web.get("/user/signup/")
            form = {"email": email, "password": PASSWORD}
            web.post("/user/signup/", data=form | {"csrfmiddlewaretoken": web.cookies["csrftoken"]})
            return signed_in(url, web.get("/api/current-user/token").json()["token"])

    return [sign_up(email) for email in TEAM]


@pytest.fixture
def lead(url, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_URL", url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LEGACY_TOKEN)
    return signed_in(url, LEGACY_TOKEN)


@pytest.fixture(scope="module")
def recorded():
    """By task of the set rte, its recorded labels. Annotator k gives the k-th."""
    data = cl.load_dataset("rte", os.environ.get("CROWDLIB_TEST_DATA") or None)
    return data.table.groupby("task", sort=False).label.agg(list)


def new_project(lead, tasks, **settings):
    made = lead.post("/api/projects/", json={"title": "rte", "label_config": FORM} | settings)
    project = made.raise_for_status().json()["id"]
    lead.post(
        f"/api/projects/{project}/import", json=[{"text": t} for t in tasks]
    ).raise_for_status()
    return project


def work(team, project, recorded):
    """Have the team take turns until the server offers nobody a task. Return the tasks served."""
    served, busy = [], True
    while busy:
        busy = False
        for place, person in enumerate(team):
            if (offer := person.get(f"/api/projects/{project}/next")).status_code == 404:
                continue
            task, busy = offer.raise_for_status().json(), True
            value = {"choices": [recorded[task["data"]["text"]][place]]}
            result = [
                {"from_name": "entails", "to_name": "text", "type": "choices", "value": value}
            ]
            person.post(f"/api/tasks/{task['id']}/annotations/", json={"result": result})
            served.append(task["id"])
    return served


def exported(lead, project):
    tasks = lead.get(f"/api/projects/{project}/export?download_all_tasks=true").json()
    rows = [
        (
            a["id"],
            task["id"],
            a["completed_by"],
            str(a["result"]),
            a["updated_at"],
            str(task["data"]),
        )
        for task in tasks
        for a in task["annotations"]
    ]
    return pd.DataFrame(rows, columns=["id", "task", "worker", "result", "updated", "data"])


def test_three_rounds_with_no_repeat(lead, team, recorded, tmp_path, monkeypatch, capsys):
    project = new_project(lead, recorded.index[:60])
    assert len(work(team, project, recorded)) == 60
    personal_token = lead.post("/api/token/").raise_for_status().json()["token"]
    command = [
        "label-studio",
        str(project),
        "--size=20",
        "--confidence=0.97",
        f"--output={tmp_path}",
    ]
    for token in LEGACY_TOKEN, personal_token, personal_token:
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", token)
        before = exported(lead, project)
        shown = label_studio_round(project, None, size=20, confidence=0.97).reopen
        assert not work(team, project, recorded)  # Showing a round opens nothing.
        main([*command, "--apply"])
        assert label_studio_round(project, None, size=20, confidence=0.97, apply=True).reopen.empty
        served = pd.Series(work(team, project, recorded))
        assert served.value_counts().to_dict() == dict(shown[["task", "to_buy"]].values) != {}
        after = exported(lead, project)
        assert len(after.merge(before)) == len(before)  # No annotation or data has changed.
        assert not after.duplicated(["task", "worker"]).any()
        written = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        assert token not in str(capsys.readouterr()) and token.encode() not in written
        with capsys.disabled():
            print(f"\n{len(served)} labels on {len(shown)} tasks, {len(after)} in all, no repeat")
    assert set(pd.read_csv(tmp_path / "workers.csv").worker) == set(TEAM)


def test_the_most_valuable_task_is_served_first(lead, team, recorded):
    project = new_project(lead, recorded.index[60:72], sampling="Uncertainty sampling")
    work(team[:1], project, recorded)
    done = label_studio_round(project, None, workers=TEAM[:2], confidence=0.97, apply=True)
    assert work(team[1:2], project, recorded) == done.reopen.task.tolist() != []
    assert done.reopen.task.tolist() != sorted(done.reopen.task)
    assert label_studio_round(project, None).report.dropped.empty


def test_repeating_until_the_budget_is_spent(lead, team, recorded):
    project = new_project(lead, recorded.index[72:90])
    work(team, project, recorded)
    with ThreadPoolExecutor() as pool:
        options = {"size": 4, "budget": 28, "confidence": 0.97, "apply": True, "repeat": 0.5}
        running = pool.submit(label_studio_round, project, None, **options)
        while not running.done():
            work(team, project, recorded)
            time.sleep(0.5)
    assert "budget" in running.result().summary
    assert len(exported(lead, project)) == 28


def test_a_wrong_token_or_project(lead, monkeypatch):
    with pytest.raises(ConnectionError, match="no such project"):
        label_studio_round(999, None)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "0" * 40)
    with pytest.raises(ConnectionError, match="refused the token"):
        label_studio_round(1, None)
