"""Notebook 54's buttons, in JupyterLab."""

import nbformat
import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_double_click_answers_one_card(lab, page):
    notebook = nbformat.read(lab.folder / "notebooks" / "54-play-a-worker.ipynb", 4)
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"][:-1]
    # With no money for lessons, every card is a question that a second click could answer.
    source = "\n".join([cells[0], "budget = 0.1 * tasks", *cells[1:]])
    notebook.cells = [nbformat.v4.new_code_cell(source)]
    nbformat.write(notebook, lab.folder / "notebooks" / "board.ipynb")

    page.goto(lab.address("notebooks/board.ipynb"))
    page.get_by_text("| Idle").wait_for()
    page.locator('[data-command="notebook:run-cell-and-select-next"]').first.click()
    score = page.locator(".widget-html-content", has_text="Your score")
    even = page.get_by_role("button", name="Even", exact=True)
    score.wait_for()
    for answers, gap in enumerate([0, 300], 1):  # Milliseconds between the two clicks.
        page.wait_for_timeout(700)
        even.dblclick(delay=gap / 2)
        expect(score).not_to_contain_text(f"of {answers - 1} right", timeout=30_000)
        page.wait_for_timeout(1000)
        expect(score).to_contain_text(f"of {answers} right")
