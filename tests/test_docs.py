"""The README and the docs say true things about this checkout."""

import doctest
import re
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def prose(path):
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    cells = nbformat.read(path, 4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def examples(path):
    return re.findall(r"^```python\n(.*?)^```", prose(path), flags=re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/teaching.md", "docs/extending.md"])
def test_the_examples_print_what_their_comments_say(page, capsys):
    code = "\n".join(examples(ROOT / page))
    exec(code, {"__name__": "example"})
    promised = "".join(re.findall(r"^print\(.*\)  # (.*\n)", code, flags=re.MULTILINE))
    printed = capsys.readouterr().out
    assert promised
    assert doctest.OutputChecker().check_output(promised, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize("path", PAGES + NOTEBOOKS, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose(path))
    assert not [target for target in targets if not (path.parent / target).exists()]


def test_the_readme_lists_every_page_and_the_start_page_every_notebook():
    assert not [page for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])]
    assert not [path for path in NOTEBOOKS[1:] if f"({path.name})" not in prose(NOTEBOOKS[0])]
