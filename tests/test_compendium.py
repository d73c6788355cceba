"""What nbval and papermill would let pass, and the command that copies the notebooks out."""

import ast
import os
import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml

import crowdlib as cl
import crowdlib.plotting
from crowdlib.__main__ import main
from crowdlib.plotting import panels, print_table, save_table, show
from scripts.dependencies import sources
from scripts.gallery import gallery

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


@pytest.mark.parametrize(
    "path",
    sorted(ROOT.glob("notebooks/*/*.yaml")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_sets_of_parameters_name_real_parameters(path):
    cells = nbformat.read(path.parents[1] / f"{path.stem}.ipynb", 4).cells
    source = next(cell.source for cell in cells if cell.cell_type == "code")
    known = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    assert set(yaml.safe_load(path.read_text())) <= known


def corners(sliders):
    """Return every corner of up to three sliders, and otherwise the ends of each and of all."""
    ends = {name: (low, high) for name, (_, low, high, _) in sliders.items()}
    if len(ends) <= 3:
        return [dict(zip(ends, values, strict=True)) for values in product(*ends.values())]
    usual = {name: slider[0] for name, slider in sliders.items()}
    alone = [usual | {name: value} for name in ends for value in ends[name]]
    return alone + [{name: ends[name][side] for name in ends} for side in (0, 1)]


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_with_other_parameters_and_at_its_sliders_corners(
    path, monkeypatch, capsys
):
    """It runs in this process, which saves starting a kernel and importing everything again."""

    def explore(draw, **sliders):
        drawn = 0
        for values in corners(sliders):
            try:
                figure = draw(**values)
            except ValueError as error:  # A refusal is fine, if it speaks of a slider.
                assert any(name in str(error) for name in sliders), (values, error)
            else:
                figure.set_layout_engine("none")
                figure.draw_without_rendering()
                drawn += 1
        assert drawn

    def show(figure, name="", data=None, output=None, *, caption=""):
        assert caption or data is None, f"{name} needs a caption for the gallery"
        figure.draw_without_rendering()

    stand_ins = {"explore": explore, "show": show, "say": print, "show_full_size": print}
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(crowdlib.plotting, name, stand_in)
    monkeypatch.chdir(path.parent)
    first, *rest = [c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code"]
    names = {"In": [first], "__name__": "__main__"}
    exec(first, names)
    names |= yaml.safe_load((path.parent / "other" / f"{path.stem}.yaml").read_text())
    for number, source in enumerate(rest, 2):
        exec(compile(source, f"{path.name}, cell {number}", "exec"), names)
    lines = capsys.readouterr().out.splitlines()
    assert not [line for line in lines if re.search(r"Empty DataFrame|\bnan\b", line)]


def test_make_keeps_its_log_and_reports_a_misspelt_parameter_in_one_line(tmp_path):
    log, notebook = tmp_path / "log", ROOT / "notebooks" / "31-allocation.ipynb"
    command = [sys.executable, "-m", "scripts.run_notebooks", tmp_path, "1", notebook, "--"]
    with log.open("w") as file:
        print("earlier", file=file, flush=True)
        done = subprocess.run([*command, "-p", "rums", "3"], stdout=file, stderr=file)
    earlier, _running, error = log.read_text().splitlines()
    assert done.returncode and earlier == "earlier" and not (tmp_path / notebook.name).exists()
    assert "no parameter rums. Did you mean runs?" in error


def test_figures_depend_on_the_modules_that_their_notebook_can_reach():
    walks, skills = (
        {path.stem for path in sources(next(ROOT.glob(f"notebooks/{number}-*")))}
        for number in (21, 24)
    )
    assert {"bounds", "walk_solvers", "style"} <= walks and "online" in skills - walks


def test_the_gallery_is_up_to_date_and_starts_with_the_papers_figures():
    page = (ROOT / "figures" / "README.md").read_text(encoding="utf-8")
    assert page == gallery()
    assert re.findall(r"^### Figure (\d)", page, re.MULTILINE) == [*"12", *"123456"]


def test_saved_and_printed_digits_do_not_depend_on_the_last_bits(tmp_path, capsys):
    values = np.array([0.9825, 0.123455, 0, 1234567.0])
    for name, noise in ("up", 1e-14), ("down", -1e-14):
        table = pd.DataFrame({"x": values * (1 + noise) + noise})
        save_table(table, name, tmp_path)
        print_table(table)
    assert (tmp_path / "up.csv").read_text() == (tmp_path / "down.csv").read_text()
    assert pd.read_csv(tmp_path / "up.csv").x.tolist() == pytest.approx(values, rel=1e-4)
    lines = capsys.readouterr().out.splitlines()
    assert lines[:5] == lines[5:]


def test_a_broken_formula_makes_nbval_fail(tmp_path):
    package = tmp_path / "crowdlib"
    shutil.copytree(Path(cl.__file__).parent, package)
    shutil.copytree(ROOT / "figures", tmp_path / "figures")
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
