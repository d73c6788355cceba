def test_a_notebook_opens(lab, page):
    page.goto(lab.address("notebooks/00-start.ipynb"))
    page.get_by_role("link", name="51 Report").first.click()
    assert page.get_by_role("heading", name="What do my labels say").first.inner_text()
