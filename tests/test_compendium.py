"""What nbval and papermill would let pass, and the command that copies the notebooks out."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
import yaml

import crowdlib as cl
from crowdlib.__main__ import main
from crowdlib.plotting import panels, show

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("[1-9]*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_its_parameters_and_outputs(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.metadata.get("tags") for cell in cells if cell.metadata.get("tags")] == [
        ["parameters"]
    ]
    assert cells[0].metadata.tags == ["parameters"]
    assert cells[1].source.endswith("start(In)")
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not any("NBVAL" in cell.source for cell in cells)
    streams = {output.get("name") for cell in cells for output in cell.outputs} - {None}
    assert streams == {"stdout"}


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/full/*")), ids=lambda path: path.stem)
def test_full_sizes_name_real_parameters(path):
    cells = nbformat.read(path.parents[1] / f"{path.stem}.ipynb", 4).cells
    source = next(cell.source for cell in cells if cell.cell_type == "code")
    known = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    assert set(yaml.safe_load(path.read_text())) <= known


def test_a_misspelt_parameter_stops_the_notebook(tmp_path):
    notebook = ROOT / "notebooks" / "31-allocation.ipynb"
    command = [sys.executable, "-m", "papermill", notebook, tmp_path / "out.ipynb"]
    done = subprocess.run([*command, "-p", "rums", "3"], capture_output=True, text=True)
    assert done.returncode
    assert "no parameter rums. Did you mean runs?" in done.stderr


def test_a_broken_formula_makes_nbval_fail(tmp_path):
    package = tmp_path / "crowdlib"
    shutil.copytree(Path(cl.__file__).parent, package)
    formulas = package / "theory" / "homogeneous.py"
    source = formulas.read_text()
    assert "math.comb(labels, right)" in source
    formulas.write_text(source.replace("math.comb(labels, right)", "labels"))
    shutil.copy(ROOT / "notebooks" / "21-random-walks.ipynb", tmp_path)
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-x",
            "--nbval",
            "--nbval-current-env",
            "--ignore=crowdlib",
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "Cell outputs differ" in done.stdout


def test_the_same_figure_is_saved_as_the_same_bytes(tmp_path):
    for folder in "ab":
        figure, axes = panels()
        axes.plot([1, 2], [3, 5])
        show(figure, "line", pd.DataFrame({"x": [1, 2]}), tmp_path / folder)
    first, second = ({p.name: p.read_bytes() for p in (tmp_path / f).iterdir()} for f in "ab")
    assert sorted(first) == ["line.csv", "line.pdf", "line.png"]
    assert first == second
    assert b"CreationDate" not in first["line.pdf"]


def test_copying_the_notebooks_overwrites_nothing(tmp_path, capsys):
    mine = tmp_path / NOTEBOOKS[0].name
    mine.write_text("mine")
    main(["notebooks", str(tmp_path)])
    assert mine.read_text() == "mine"
    assert mine.name in capsys.readouterr().out
    assert (tmp_path / NOTEBOOKS[1].name).read_bytes() == NOTEBOOKS[1].read_bytes()
    assert (tmp_path / "full" / "31-allocation.yaml").exists()


def test_copying_onto_a_file_is_a_clear_error(tmp_path, capsys):
    (tmp_path / "file").write_text("")
    with pytest.raises(SystemExit):
        main(["notebooks", str(tmp_path / "file")])
    assert "cannot write to" in capsys.readouterr().err
