"""The shape of the library: who may import whom, and what every public name owes its reader."""

import ast
import builtins
import doctest
import re
import subprocess
import symtable
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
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
    "teaching.planning",
    "teaching.fitting",
    "teaching.learning",
    "labels",
    "labels.reading",
    "allocation",
    "allocation.forecast",
    "campaign",
    "report",
    "experiments",
]
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
    if path.parent != PACKAGE or not path.stem.startswith("__")
}


def imports(module):
    """Return the modules of crowdlib that a module imports, at its top or inside a function."""
    names = []
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    found = set()
    for name in (name[9:] for name in names if name.split(".")[0] == "crowdlib"):
        home = name.rpartition(".")[0]
        known = [one for one in (name, home, f"{home}.__init__") if one in TREES]
        assert known, f"{module} imports {name or 'crowdlib'} through the top of the package"
        found.add(known[0])
    return found


def layer(module):
    """Return a module's place in ORDER. Those outside any folder come first."""
    folder = module.rpartition(".")[0]
    within = [place for place, name in enumerate(ORDER) if f"{folder}.".startswith(f"{name}.")]
    assert within or not folder, f"{folder} has no place in the order of folders"
    return max(within, default=-1)


def test_a_folder_imports_only_those_before_it():
    pairs = [(module, other) for module in TREES for other in imports(module)]
    assert ("allocation.online", "allocation.tree") in pairs
    assert not [(module, other) for module, other in pairs if layer(other) > layer(module)]


def test_no_imports_go_in_a_circle():
    TopologicalSorter({module: imports(module) for module in TREES}).prepare()  # Or CycleError.


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(module)
    assert not {name: modules for name, modules in homes.items() if len(modules) > 1}


def test_importing_loads_nothing_heavy_or_optional():
    code = "import sys, crowdlib; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = ["IPython", "distributed", "hmmlearn", "matplotlib", "scipy.optimize", "scipy.stats"]
    heavy += ["label_studio_sdk", "sklearn"]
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
