import math
import re

from playwright.sync_api import expect
from sqlalchemy import update

from service import protocol
from service.auth.tokens import revoke_token
from service.jobs.recording import add_export
from service.jobs.states import get_job
from service.models import Ticket
from tests.support.browser import allow_errors, button, chart
from tests.support.installation import PLANNED, histogram

MARKUP = """<img src=x onerror=alert(1)><u id="injected">'x' &amp;"""
SET_HIDDEN = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def bad_step(step, name):
    rows = [{"file": name, "row": row} for row in (7, 3)]
    data = {"last_step": step, "variables": [name], "rows": rows, "non_finite_rows": rows[:1]}
    return protocol.Event(type="bad_step", step=step, message=f"Bad: {name}", data=data)


def test_markup_shows_as_text(site, page):
    attempt = site.start(
        name=MARKUP, labels={MARKUP: MARKUP}, summaries={"histograms_every_steps": 1}
    )
    variable = PLANNED.variables[0].model_copy(update={"name": MARKUP})
    attempt.report(PLANNED.model_copy(update={"warnings": [MARKUP], "variables": [variable]}))
    attempt.train(1, [1], **{f"eval/{MARKUP}": [1], f"grad_norm/{MARKUP}": [2]})
    histograms = protocol.Histograms(step=1, histograms=[histogram(MARKUP)])
    attempt.report(MARKUP, bad_step(1, MARKUP), histograms)
    attempt.fail(message=MARKUP)
    job = f"/#{attempt.url}"
    places = {
        "/": [".name", ".chip", ".reason"],
        job: ["h1", ".chip", ".failure > p", ".evidence", ".notice", ".panel h2"],
        f"{job}?tab=layers": [".legend", "td", "option"],
        f"{job}?tab=events": ["summary"],
        f"{job}?tab=log": [".log"],
        f"{job}?tab=spec": ["pre"],
        f"/#/compare?jobs={attempt.job_id},{site.submit()}": [".name", ".legend", "td code"],
    }
    for url, selectors in places.items():
        page.goto(url)
        for selector in selectors:
            expect(page.locator(selector, has_text=MARKUP).first).to_be_attached()
        assert page.locator("main img, #injected").count() == 0

    page.goto("/#/new")
    column = MARKUP.replace('"', "")
    table = {"name": "<u>.csv", "mimeType": "text/csv", "buffer": f"{column},b\n1,2\n".encode()}
    page.get_by_label("Upload a file").set_input_files(table)
    expect(page.get_by_label("Target")).to_contain_text(column)
    expect(page.get_by_label("Training data")).to_contain_text("<u>.csv")
    assert page.locator("main img, main u").count() == 0


def test_charts_follow_a_rollback_and_a_failure_is_explained_first(site, page):
    attempt = site.start()
    attempt.train(1, [3, 2])
    page.goto(f"/#{attempt.url}")
    expect(chart(page, "Loss: 2 at step 2")).to_be_visible()
    attempt.train(3, [3e38, math.nan])
    attempt.report(bad_step(4, "voided"))
    expect(chart(page, "Loss: NaN at step 4")).to_be_visible()
    expect(page.locator(".legend > :not(.optional)")).to_contain_text(["Bad step", "NaN or ∞"])

    attempt.rewind(1, rollback=protocol.Rollback(step=1, learning_rate_scale=0.5))
    attempt.train(2, [1.5])
    expect(chart(page, "Loss: 1.5 at step 2")).to_be_visible()
    expect(page.locator(".legend > :not(.optional)")).to_have_text(["Rewind"])

    attempt.train(3, [math.inf])
    attempt.report(bad_step(3, "wine"))
    attempt.fail()
    expect(chart(page, "Loss: ∞ at step 3")).to_be_visible()
    failure = page.locator(".heading + .failure")
    expect(failure).to_contain_text("The loss is NaN.")
    expect(failure.locator(".evidence > * > div")).to_have_text(["wine: 7", "wine", "wine: 3, 7"])


def test_a_zoom_reads_its_steps_again_and_is_kept_in_the_url(site, page):
    attempt = site.start()
    attempt.train(1, list(range(1, 20_001)))
    attempt.finish()
    page.goto(f"/#{attempt.url}")
    box = page.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50, steps=2)
    page.mouse.up()
    page.wait_for_url(re.compile("steps="))
    first, last = map(int, page.url.rpartition("?steps=")[2].split("-"))
    assert (round(first, -3), round(last, -3)) == (5000, 10_000)
    expect(chart(page, f"Loss: .* at step {last:,}")).to_be_visible()

    page.get_by_label("Last step").fill("7777")
    button(page, "Log scale for Loss").click()
    page.reload()
    expect(chart(page, "Loss: 7777 at step 7,777")).to_be_visible()
    expect(button(page, "Log scale for Loss")).to_have_attribute("aria-pressed", "true")
    button(page, "Show all").click()
    expect(chart(page, "Loss: 20,000 at step 20,000")).to_be_visible()


def test_signing_in_and_outliving_tickets_and_outages(site, page):
    attempt = site.start()
    attempt.train(1, [3])
    token = site.token("read")["Authorization"].removeprefix("Bearer ")
    page.goto(f"/#{attempt.url}")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("unknown or revoked")).to_be_visible()
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(chart(page, "Loss: 3 at step 1")).to_be_visible()
    expect(button(page, "Pause")).to_have_count(0)

    # A hidden tab gives up its stream.
    with page.expect_event("requestfailed", lambda request: "/stream" in request.url):
        page.evaluate(SET_HIDDEN, True)
    page.context.set_offline(True)
    page.evaluate(SET_HIDDEN, False)
    expect(page.locator("#connection")).to_contain_text("Reconnecting")
    with site.database.write() as session:
        session.execute(update(Ticket).values(expires=0))
    attempt.train(2, [2])
    with page.expect_response(lambda response: "/stream" in response.url and response.ok):
        page.context.set_offline(False)
    expect(chart(page, "Loss: 2 at step 2")).to_be_visible()
    expect(page.locator("#connection")).to_be_empty()

    attempt.finish()
    with page.expect_download() as download:
        button(page, "Download model").click()
    assert download.value.path().read_bytes() == b"export of step 10"
    assert token not in download.value.url
    with site.database.write() as session:
        revoke_token(session, "read")
    expect(page.get_by_text("Your token is no longer valid.")).to_be_visible()
    for expected in ("401", "ERR_INTERNET_DISCONNECTED"):
        allow_errors(page, expected)


def test_a_checkpoint_offers_the_formats_that_fit(site, page):
    attempt = site.start()
    attempt.save(4)
    path = site.storage.path(f"jobs/{attempt.job_id}/keras.zip")
    made = protocol.ExportFile(step=4, path=path, size=path.write_bytes(b"keras"), format="keras")
    with site.database.write() as session:
        add_export(session, site.storage, get_job(session, attempt.job_id, lock=True), made)
    page.goto(f"/#{attempt.url}?tab=checkpoints")
    expect(page.locator("td .actions button")).to_have_text(["Weights", "SavedModel", "Keras"])
    with page.expect_download() as download:
        button(page, "Keras").click()
    assert download.value.suggested_filename == f"{attempt.job_id}-step-4-keras.zip"
    assert download.value.path().read_bytes() == b"keras"


def test_a_job_is_edited_cancelled_and_deleted(site, page):
    job_id = site.submit(labels={"old": "1"}, resources={"device": "gpu"})
    page.goto(f"/#/jobs/{job_id}")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Labels", exact=True).fill("new: 2")
    page.get_by_label("Device", exact=True).select_option("cpu")
    page.get_by_label("Priority", exact=True).fill("high")
    button(page, "Apply").click()
    expect(page.get_by_label("Priority", exact=True)).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Priority", exact=True).fill("5")
    button(page, "Apply").click()
    expect(page.locator(".chip")).to_have_text(["new: 2"])
    job = site.job(job_id)
    assert (job["priority"], job["spec"]["resources"]["device"]) == (5, "cpu")

    for verb in ("Cancel", "Delete"):
        button(page, verb).click()
        button(page, f"{verb} the job").click()
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    # The page may look once more before it hears of the deletion.
    for expected in ("422", "404"):
        allow_errors(page, expected)


def test_a_zoom_is_typed_one_end_after_the_other(site, page):
    (attempt := site.start()).train(1, list(range(1, 201)))
    page.goto(f"/#{attempt.url}")
    page.get_by_label("First step").click()
    page.keyboard.type("50")
    page.get_by_label("Last step").click()
    page.keyboard.type("100\n")
    expect(chart(page, "Loss: 100 at step 100")).to_be_visible()
    page.get_by_label("First step").fill("150")
    page.get_by_label("Last step").fill("180")
    page.keyboard.press("Enter")
    expect(chart(page, "Loss: 180 at step 180")).to_be_visible()
    expect(page).to_have_url(re.compile("steps=150-180$"))


def test_a_clean_resume_is_no_trouble(site, page):
    (attempt := site.start()).train(1, [3, 2])
    attempt.rewind(2)
    attempt.train(3, [1])
    page.goto(f"/#{attempt.url}")
    expect(chart(page, "Loss: 1 at step 3")).to_be_visible()
    expect(page.locator(".legend > :not(.optional)")).to_have_count(0)
    page.get_by_role("link", name="Events").click()
    expect(page.locator(".events .badge").first).to_have_text("resumed")
    button(page, "Trouble").click()
    expect(page.get_by_text("No such events")).to_be_visible()
    attempt.rewind(2)
    expect(page.locator(".events .badge")).to_have_text(["rewind"])
