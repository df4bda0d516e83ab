"""The pages at a phone's width."""

from playwright.sync_api import expect

from tests.support.installation import PLANNED
from tests.support.reports import label_report

SCROLLED_SIDEWAYS = """() => [...document.querySelectorAll("html, .top nav, .scroll")]
  .filter((element) => element.scrollWidth > element.clientWidth)
  .map((element) => element.innerText)"""


def test_a_job_needs_no_sideways_scrolling(site, page):
    (attempt := site.start()).report(PLANNED)
    attempt.train(1, [4, 3, 2, 1])
    attempt.save(4, best=(4, 0.75))
    attempt.finish(4, reports=[label_report()])
    page.set_viewport_size({"width": 390, "height": 800})
    for address, shown in (
        (f"{attempt.url}?tab=report", "The worst rows"),
        (f"{attempt.url}?tab=layers", "head/kernel"),
        (f"{attempt.url}?tab=checkpoints", "Keras"),
        ("/usage", "Without a token"),
        ("/jobs", "0.75"),
    ):
        page.goto(f"/#{address}")
        expect(page.get_by_text(shown)).to_be_visible()
        assert page.evaluate(SCROLLED_SIDEWAYS) == []

    page.goto("/#/new")
    expect(page.get_by_role("button", name="Submit")).to_be_in_viewport()
