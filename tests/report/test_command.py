import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crowdlib.__main__ import main
from tests.labels.reading.samples import FOLDER


@pytest.fixture
def batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for i, name in enumerate(["a.csv", "b.csv", "Jo's [1].csv", "my export.csv"]):
        Path(name).write_text(f"task,worker,label\n1,w{i},x\n")


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("my export.csv", 1),
        ("Jo's [1].csv", 1),
        ("a.csv b.csv", 2),
        ("a.csv 'my export.csv' \"Jo's [1].csv\"", 3),
        ("*.csv", 4),
    ],
)
def test_one_argument_may_name_several_files(batches, capsys, text, files):
    main(["report", text])
    assert f"from {files} worker" in capsys.readouterr().out
    assert Path("report/report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["no such.csv"], "There is no file no such.csv"),
        (["a.csv typo.csv"], "There is no file typo.csv"),
        (["a.csv", "--label", "kind"], "label='kind' is none of .*\n.*LABEL="),
        (["a.csv", "--confidence", "90"], "confidence must be"),
        (["a.csv", "--output", "b.csv"], "b.csv is a file"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(batches, arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["report", *arguments])
    assert not Path("report").exists()


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_passes_names_as_they_are(tmp_path):
    name = 'it\'s "$(error no)" `x`; #1'
    source = shutil.copy(FOLDER / "wide.csv", tmp_path / f"{name}.csv")
    settings = [f"LABELS={source}", f"OUTPUT={tmp_path / name}", "WORKER=rater_a, rater_b"]
    done = subprocess.run(
        ["make", "report", f"VENV={sys.prefix}", *settings],
        cwd=Path(__file__).parents[2],
        env={key: value for key, value in os.environ.items() if key != "MAKEFLAGS"},
        capture_output=True,
        text=True,
    )
    assert "from 2 workers" in done.stdout, done.stderr
    assert (tmp_path / name / "report.html").exists()
