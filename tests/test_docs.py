"""The README and the docs say true things about this checkout."""

import doctest
import pkgutil
import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHERS = [ROOT / "figures" / "README.md", *ROOT.glob("benchmarks/*.md")]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def prose(path):
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    cells = nbformat.read(path, 4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def examples(path):
    return re.findall(r"^```python\n(.*?)^```", prose(path), flags=re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/teaching.md", "docs/extending.md", "docs/theory.md"]
)
def test_the_examples_print_what_their_comments_say(page, capsys):
    code = "\n".join(examples(ROOT / page))
    exec(code, {"__name__": "example"})
    promised = "".join(re.findall(r"^print\(.*\)  # (.*\n)", code, flags=re.MULTILINE))
    printed = capsys.readouterr().out
    assert promised
    assert doctest.OutputChecker().check_output(promised, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize("path", PAGES + OTHERS + NOTEBOOKS, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    targets = re.findall(r"\]\((?!https?:)([^)# ]+)[^)]*\)", prose(path))
    assert not [target for target in targets if not (path.parent / target).exists()]


def test_the_readme_lists_every_page_and_the_start_page_every_notebook():
    assert not [page for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])]
    assert not [path for path in NOTEBOOKS[1:] if f"({path.name})" not in prose(NOTEBOOKS[0])]


def test_quoted_figures_agree_with_the_tables_in_figures():
    """A figure is quoted as [2.0%](figures/31-budget.csv "1 - uncertainty where tasks == 20").

    The title is a pandas expression, averaged over the rows that the optional query selects.
    """
    link = r'\[[^\]\d-]*(-?[\d,]+(?:\.(\d+))?)(%?)[^\]]*\]\((\S+\.csv)\s+"([^"]+)"\)'
    quotes = [(page, *one) for page in PAGES + OTHERS for one in re.findall(link, prose(page))]
    assert ROOT / "README.md" in [quote[0] for quote in quotes]
    for page, shown, decimals, percent, file, title in quotes:
        expression, _, rows = " ".join(title.split()).partition(" where ")
        table = pd.read_csv(page.parent / file)
        value = pd.Series((table.query(rows) if rows else table).eval(expression)).mean()
        value, unit = value * (100 if percent else 1), 10.0 ** -len(decimals)
        assert abs(value - float(shown.replace(",", ""))) <= 0.501 * unit, (page.name, title, value)


def test_every_equation_and_figure_of_both_papers_has_a_function_and_a_notebook():
    sections = prose(ROOT / "docs" / "equations.md").split("\n## ")[1:]
    for section, (equations, figures) in zip(sections, [(1, 2), (19, 6)], strict=True):
        covered = set()
        for row in re.findall(r"^\| (?:Eq|Fig|Sec).*", section, flags=re.MULTILINE):
            item, _, functions, notebook = row.strip("| ").split(" | ")
            kind, numbers = item.split()[0], [int(n) for n in re.findall(r"\d+", item)]
            covered |= {(kind, number) for number in range(numbers[0], numbers[-1] + 1)}
            names = re.findall(r"`([\w.]+)`", functions)
            assert names and all(callable(pkgutil.resolve_name(f"crowdlib.{n}")) for n in names)
            text = prose(ROOT / "docs" / re.findall(r"\((.*ipynb)\)", notebook)[0])
            cited = re.findall(rf"{kind}s? (\d+(?:(?:,| to| and) \d+)*)", " ".join(text.split()))
            assert kind == "Section" or str(numbers[0]) in re.findall(r"\d+", str(cited)), row
        assert covered >= {("Eq.", number + 1) for number in range(equations)}
        assert covered >= {("Figure", number + 1) for number in range(figures)}
