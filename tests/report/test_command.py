import os
import shutil
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

import nbformat
import pytest

from crowdlib.__main__ import main
from crowdlib.report import command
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
        (["a.csv", "--size", "1", "--size", "2"], "--size is given twice"),
        (["a.csv", "--prices", "ann=cheap"], "prices needs a number"),
        (["a.csv", "--variable", "SIZES=3"], "no option SIZES"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(batches, arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["report", *arguments])
    assert not Path("report").exists()


def test_flags_and_makes_variables_give_the_same_options(batches):
    flags = "--gold a.csv --gold b.csv --no-header --miss-cost x=5 --workers p,q --prices 0.5"
    variables = ["GOLD=a.csv b.csv", "HEADER=0", "MISS_COST=x=5", "WORKERS=p,q", "PRICES=0.5"]
    expected = {"gold": ["a.csv", "b.csv"], "header": False, "miss_cost": {"x": 5}}
    parser = ArgumentParser()
    command.add_arguments(parser, live=False)
    for words in flags.split(), [f"--variable={each}" for each in variables]:
        chosen = command.chosen(parser.parse_args(["a.csv", *words]), live=False)
        assert chosen == expected | {"workers": ["p", "q"], "prices": 0.5}


def test_the_notebook_and_the_manual_have_every_option():
    options, root = command.options(), Path(__file__).parents[2]
    parameters = {}
    exec(nbformat.read(root / "notebooks/51-report.ipynb", 4).cells[1].source, {}, parameters)
    defaults = {name: default for name, (default, _) in options.items()}
    assert parameters == defaults | dict.fromkeys(["labels", "project", "output"]) | {
        "apply": False
    }
    manual = (root / "docs/report.md").read_text("utf-8")
    assert all(meaning and f"`{name}`" in manual for name, (_, meaning) in options.items())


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
