"""Chromium, and a JupyterLab that serves a copy of what `make lab` serves."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
OFFLINE = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def chromium_path():
    pytest.importorskip("playwright", reason="needs playwright")
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    if not found:
        pytest.skip("needs chromium on PATH")
    return found


@pytest.fixture(scope="module")  # Playwright's event loop must end before other tests run theirs.
def browser(chromium_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=chromium_path, args=OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A desktop's window. For a phone's, call `page.set_viewport_size`."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(60_000)
    yield context.new_page()
    context.close()


class Lab:
    """A running JupyterLab. Tests may write in `folder`, which it serves."""

    def __init__(self, folder, port, token):
        self.folder, self.port, self.token = folder, port, token

    def address(self, path):
        return f"http://127.0.0.1:{self.port}/lab/tree/{path}?token={self.token}&reset"


@pytest.fixture(scope="session")
def lab(chromium_path, tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("lab"), tmp_path_factory.mktemp("jupyter")
    for name in "docs", "notebooks":
        shutil.copytree(ROOT / name, folder / name)
    with socket.create_server(("127.0.0.1", 0)) as free:
        running = Lab(folder, free.getsockname()[1], secrets.token_hex())
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={running.port}"),
        *("--ServerApp.port_retries=0", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.news_url=None",
    ]
    places = ["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=folder,
        env=os.environ | dict.fromkeys(places, str(home)) | {"JUPYTER_TOKEN": running.token},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        while not list(home.glob("jpserver-*.json")):  # It writes this once it listens.
            assert server.poll() is None, "JupyterLab did not start"
            time.sleep(0.1)
        yield running
    finally:
        server.terminate()
        server.wait()
