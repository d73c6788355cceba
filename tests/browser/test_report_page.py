import pandas as pd

import crowdlib as cl

LONG = "The start. " + "Words in between. " * 80 + "The middle. " + "More words. " * 80 + "The end."
TEXTS = {"t1": LONG, "t2": "<img src=x> see https://example.invalid/a?b=1&c=2.", "t3": "cat 1.png"}


def write(folder):
    """Write a report on three disputed tasks, and return its page."""
    rows = [(t, text, w, w * 20) for t, text in TEXTS.items() for w in "pq"]
    export = folder / "export.csv"
    pd.DataFrame(rows, columns=["task", "text", "worker", "label"]).to_csv(export, index=False)
    (folder / "cat 1.png").touch()
    return cl.write_report(export, folder / "report").page


def test_a_task_can_be_read_in_full_on_a_phone(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(write(tmp_path).as_uri())
    review = page.locator(".review")
    assert "The start." in review.inner_text() and "The middle." not in review.inner_text()
    review.get_by_text("Read it all").click()
    assert LONG in review.inner_text()
    too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    assert page.locator("html, .scroll:has(.rows)").evaluate_all(too_wide) == 0


def test_addresses_are_links_but_nothing_is_fetched(page, tmp_path):
    requests, address = [], write(tmp_path).as_uri()
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert requests == [address] and TEXTS["t2"] in page.locator(".review").inner_text()
    links = page.locator(".review .task a").evaluate_all("all => all.map(a => a.href)")
    assert links == ["https://example.invalid/a?b=1&c=2", (tmp_path / "cat 1.png").as_uri()]
    with page.expect_download() as download:
        page.get_by_role("link", name="review.csv").first.click()
    assert download.value.suggested_filename == "review.csv"


def test_no_link_leads_out_of_jupyterlabs_frame(lab, page):
    write(lab.folder)
    page.goto(lab.address("report/report.html"))
    frame = page.frame_locator(".jp-HTMLViewer iframe")
    assert "review.csv" in frame.locator(".files").inner_text()
    assert frame.locator("a:visible:not([target=_blank])").count() == 0
