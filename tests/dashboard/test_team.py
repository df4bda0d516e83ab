"""Roles, signing out, usage and webhooks."""

from playwright.sync_api import expect

from tests.support.browser import allow_errors, button
from tests.support.servers import wait_for


def sign_in(page, headers, address):
    page.goto(address)
    page.get_by_label("Token").fill(headers["Authorization"].removeprefix("Bearer "))
    page.keyboard.press("Enter")
    expect(button(page, "Sign out")).to_be_visible()


def test_a_reader_sees_who_they_are_and_is_offered_nothing_to_change(site, page):
    (failed := site.start()).save(1)
    failed.fail()
    sign_in(page, site.token("read", "<b>ada"), f"/#{failed.url}?tab=checkpoints")
    expect(page.locator("#account")).to_have_text("<b>adareadSign out")
    expect(button(page, "Weights")).to_be_visible()
    offered = page.locator("main").locator("button, a").all_inner_texts()
    assert not {"Resume", "Adjust", "Fork", "Delete", "SavedModel", "Keras", "Try"} & set(offered)
    expect(page.get_by_label("Edit the name")).to_have_count(0)
    page.get_by_role("link", name="Predictions").click()
    expect(page.get_by_text("No predictions")).to_be_visible()
    expect(page.get_by_label("Upload a file")).to_have_count(0)
    for address, shown in (("jobs", failed.job_id), ("workers", "cpu:0"), ("usage", "CPU time")):
        page.goto(f"/#/{address}")
        expect(page.locator("main").get_by_text(shown)).to_be_visible()
        for name in ("New job", "Drain", "Preview", "Webhooks"):
            expect(page.get_by_text(name, exact=True)).to_be_hidden()
    page.goto("/#/new")
    expect(page.get_by_text("This needs the role submit")).to_be_visible()
    allow_errors(page, "401")


def test_only_its_owner_is_offered_to_delete_a_job(site, page):
    (others := site.start()).finish()
    headers = site.token("submit", "ada")
    own = site.post(site.client.get(others.url, headers=headers).json["spec"], {}, headers=headers)
    site.client.post(f"{own.location}/cancel", headers=headers)
    sign_in(page, headers, f"/#{others.url}")
    expect(button(page, "Fork")).to_be_visible()
    expect(button(page, "Delete")).to_have_count(0)
    page.goto("/#/jobs")
    button(page, "Mine").click()
    expect(page.locator("tbody .name")).to_have_text([own.json["id"]])
    page.locator("tbody .name").click()
    expect(button(page, "Delete")).to_be_visible()
    page.get_by_role("link", name="Events").click()
    expect(page.locator(".events tbody tr").first).to_contain_text("By ada.")
    allow_errors(page, "401")


def test_no_reply_is_left_to_see_after_signing_out(site, page):
    site.submit(name="confidential")
    sign_in(page, site.token("read"), "/docs")
    other_tab = page.context.new_page()
    other_tab.goto("/#/jobs")
    expect(other_tab.get_by_text("confidential")).to_be_visible()
    page.bring_to_front()
    button(page.locator("#list_jobs"), "Run it").click()
    expect(page.locator("#list_jobs .reply")).to_contain_text("confidential")
    page.evaluate("window.isKept = true")
    page.get_by_role("link", name="Workers", exact=True).first.click()
    page.wait_for_url("**/#/workers")
    button(page, "Sign out").click()
    page.go_back(wait_until="commit")
    wait_for(lambda: page.url.endswith("/docs"), "the page before")
    assert page.evaluate("window.isKept"), "the browser should have kept the page for Back"
    wait_for(lambda: page.evaluate("!!document.querySelector('.sign-in')"), "the sign-in form")
    assert "confidential" not in page.evaluate("document.body.innerText")
    expect(other_tab.get_by_label("Token")).to_be_visible()
    allow_errors(page, "401")


def test_usage_is_shown_by_label_and_an_admin_prunes(site, page):
    attempt = site.start(name="old", labels={"team": "<i>vision"})
    for step in (1, 2):
        attempt.save(step)
    attempt.finish(2)
    page.goto("/#/usage")
    expect(page.locator(".usage td").first).to_have_text("Without a token")
    page.get_by_label("Label").fill("team")
    page.keyboard.press("Enter")
    expect(page.locator(".usage td")).to_contain_text(["<i>vision", "1", "s", "50 B"])
    expect(page.locator(".usage th")).to_have_text(["team", "Jobs", "CPU time", "Stored now"])
    page.get_by_label("Older than").fill("soon")
    button(page, "Preview").click()
    expect(page.locator("[data-path=older_than] .fault")).to_contain_text("such as 30d")
    page.get_by_label("Older than").fill("0s")
    button(page, "Preview").click()
    expect(page.get_by_role("row", name="Checkpoint 1")).to_contain_text("old")
    button(page, "Prune").click()
    button(page.get_by_role("dialog"), "Prune").click()
    expect(page.locator("#toasts")).to_contain_text("Pruned 1 checkpoint and 0 files (17 B)")
    expect(page.get_by_role("row", name="vision")).to_contain_text("33 B")
    page.get_by_role("link", name="<i>vision").click()
    expect(page.locator("tbody .name")).to_have_text(["old"])
    allow_errors(page, "422")


def test_a_webhook_is_added_tested_and_deleted(site, page):
    page.goto("/")
    page.get_by_role("link", name="Webhooks").click()
    button(page, "New webhook").click()
    page.get_by_label("URL").fill("nowhere")
    button(page, "Add").click()
    expect(page.locator("[data-path=url] .fault")).to_contain_text("URL")
    page.get_by_label("URL").fill("http://127.0.0.1:9/hook")
    page.get_by_label("Labels").fill("version: 1.10")
    page.get_by_label("job.started").uncheck()
    button(page, "Add").click()
    expect(page.locator(".notice pre")).to_contain_text("whsec_")
    (webhook,) = site.get("/webhooks")["data"]
    assert (webhook["labels"], len(webhook["events"])) == ({"version": "1.10"}, 5)
    button(page, "Send a test").click()
    expect(page.get_by_role("row", name="webhook.test")).to_contain_text("Pending")
    page.get_by_label("Delete the webhook").click()
    button(page, "Delete it").click()
    expect(page.get_by_text("No webhooks")).to_be_visible()
    allow_errors(page, "422")
