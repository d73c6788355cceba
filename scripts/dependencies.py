"""Print make's rule for when a notebook's figures are stale: NOTEBOOK TARGET

They are stale when one of them is missing, or a module that the notebook can reach has changed.
"""

import ast
import json
import sys
from inspect import getmodule
from pathlib import Path

import crowdlib
from crowdlib._sources import source_files

ROOT = Path(__file__).parents[1]


def sources(notebook):
    """Return the files of crowdlib that a notebook uses, directly or not."""
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    modules = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("crowdlib"):
            modules |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "cl":
            modules.add(getmodule(getattr(crowdlib, node.attr)).__name__)
    return sorted(source_files(modules).values())


if __name__ == "__main__":
    notebook, target = Path(sys.argv[1]), sys.argv[2]
    for path in [*sources(notebook), *sorted(ROOT.glob(f"figures/{notebook.name[:2]}-*"))]:
        print(f"{target}: {path.relative_to(ROOT)}\n{path.relative_to(ROOT)}:")
