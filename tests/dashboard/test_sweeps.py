"""A sweep's page, with played trials."""

from playwright.sync_api import expect

from tests.support.browser import button
from tests.support.sweeps import RATE, PlayedSweep


def test_a_sweep_is_followed_steered_and_deleted(page, site):
    search = {RATE: {"log": [1e-4, 1]}, "labels.note": {"choice": ["<b>bold</b>", "plain"]}}
    played = PlayedSweep(site, search=search, trials=12, halving={"first_steps": 10})
    played.run(trials=3)
    page.goto("/#/sweeps")
    page.get_by_role("link", name="tune").click()
    expect(page.get_by_text("9 trials have yet to reach the rung of step 10")).to_be_visible()
    button(page, "Pause").click()
    button(page, "Resume").click()
    expect(button(page, "Pause")).to_be_visible()

    best, board = played.run()["best"], page.get_by_role("region", name="Leaderboard")
    expect(board.get_by_role("row").nth(1)).to_contain_text("succeeded", ignore_case=True)
    expect(board.get_by_role("row").nth(1)).to_contain_text(f"Trial {best['number']}")
    button(page, "Show 2 more").click()
    expect(board.get_by_role("row")).to_have_count(13)
    expect(board).to_contain_text("<b>bold</b>")
    expect(page.get_by_text("The winner's spec")).to_be_visible()

    button(page, "More trials").click()
    button(page, "Apply").click()
    expect(page.get_by_text("of 24")).to_be_visible()
    assert played.run()["state"] == "succeeded"
    button(page, "Delete").click()
    button(page, "Delete the sweep").click()
    expect(page.get_by_text("No sweeps yet")).to_be_visible()
