"""The shape of the library: who may import whom, and what every public name owes its reader."""

import ast
import builtins
import doctest
import re
import subprocess
import symtable
import sys
from pathlib import Path

import pytest

import crowdlib as cl

PACKAGE = Path(cl.__file__).parent
ROOT = Path(__file__).parents[1]
# A folder imports only those before it.
ORDER = [
    "tables",
    "plotting",
    "theory",
    "teaching",
    "labels",
    "allocation",
    "campaign",
    "report",
    "experiments",
]
MAY_IMPORT = {subject: set(ORDER[:place]) for place, subject in enumerate(ORDER)}


def subjects_imported(path):
    names = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    ours = [name.split(".")[1:2] for name in names if name.split(".")[0] == "crowdlib"]
    assert all(name and name[0] not in set(cl.__all__) - set(MAY_IMPORT) for name in ours), path
    return {name[0] for name in ours} & set(MAY_IMPORT)


def test_every_folder_is_a_known_subject():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= set(MAY_IMPORT)


@pytest.mark.parametrize("subject", MAY_IMPORT)
def test_a_subject_imports_only_what_it_may(subject):
    for path in (PACKAGE / subject).rglob("*.py"):
        assert subjects_imported(path) <= MAY_IMPORT[subject] | {subject}, path


def test_the_shared_modules_import_no_subject():
    for path in set(PACKAGE.glob("*.py")) - set(PACKAGE.glob("__*__.py")):
        assert not subjects_imported(path), path


def test_importing_loads_nothing_heavy_or_optional():
    code = "import sys, crowdlib; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = ["IPython", "distributed", "hmmlearn", "matplotlib", "scipy.optimize", "scipy.stats"]
    assert "crowdlib.teaching" in loaded
    assert not set(heavy) & set(loaded)


@pytest.mark.parametrize("name", cl.__all__)
def test_a_public_name_has_an_example_that_imports_what_it_uses(name):
    examples = doctest.DocTestParser().get_examples(getattr(cl, name).__doc__)
    assert examples  # pytest runs them, but among the globals of their module.
    code = "".join(example.source for example in examples)
    table = symtable.symtable(code, name, "exec")
    unbound = {s.get_name() for s in table.get_symbols() if not s.is_assigned() | s.is_imported()}
    assert unbound <= set(dir(builtins))


def test_the_api_page_lists_the_public_names():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    first_cells = re.findall(r"^\| ([^|]*)", page, flags=re.MULTILINE)
    assert set(re.findall(r"`(\w+)", " ".join(first_cells))) == set(cl.__all__)
