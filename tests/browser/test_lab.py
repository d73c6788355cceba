"""What a reader meets under `make lab`."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_make_lab_serves_the_whole_project():
    command = subprocess.check_output(["make", "--dry-run", "lab"], cwd=ROOT, text=True)
    assert f'root_dir="{ROOT.resolve()}"' in command


def test_a_link_from_a_notebook_opens_the_manual(lab, page):
    page.goto(lab.address("notebooks/00-start.ipynb"))
    page.get_by_role("link", name="Equations").click()
    heading = page.get_by_role("heading", name="From the papers to the code")
    heading.wait_for()
    assert heading.is_visible()
