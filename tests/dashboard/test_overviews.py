import subprocess

from playwright.sync_api import expect

from service import protocol
from service.jobs import live_predictions
from tests.support.browser import button
from tests.support.installation import LANGUAGE_MODEL, PLANNED, TABLE, WITHOUT_ITS_GPU
from tests.support.predictions import PlayedPrediction, queue
from tests.support.reports import label_report
from tests.support.servers import wait_for
from tests.support.sweeps import PlayedSweep


def test_jobs_are_filtered_and_compared(site, page):
    attempts = []
    for name, rate in (("slow", 0.01), ("fast", 0.1)):
        attempts.append(site.start(name=name, labels={"a": "b"}, schedule={"learning_rate": rate}))
        attempts[-1].train(1, [3, rate])
        if name == "slow":
            attempts[-1].finish()
    page.goto("/")
    names = page.locator("tbody .name")
    expect(names).to_have_text(["fast", "slow"])
    waiting = site.job(site.submit(name="later", resources={"device": "gpu"}))["status_message"]
    expect(page.get_by_role("row", name="later")).to_contain_text(waiting)
    button(page, "Succeeded").click()
    expect(names).to_have_text(["slow"])
    button(page, "All").click()
    page.get_by_label("Search").fill("A:B")
    page.reload()
    expect(names).to_have_text(["fast", "slow"])

    for name in ("slow", "fast"):
        page.get_by_label(f"Select {name}").check()
    button(page, "Compare 2").click()
    # Each has an upload of its own, but of the same table.
    expect(page.locator(".differences td")).to_have_text(["schedule.learning_rate", "0.01", "0.1"])

    def points_at_both():
        # The chart is made anew as each job's history comes.
        if box := page.locator(".u-over").bounding_box():
            page.mouse.move(box["x"] + box["width"] - 2, box["y"] + 9)
        return page.locator(".tooltip tr").count() == 2

    page.get_by_role("img", name="Loss").scroll_into_view_if_needed()
    wait_for(points_at_both, "the tooltip", 30)
    expect(page.locator(".tooltip tr")).to_contain_text(["slow0.01", "fast0.1"])
    attempts[1].train(3, [0.05])
    expect(page.get_by_label("Last step")).to_have_attribute("placeholder", "3")


def test_a_worker_shows_its_job_and_is_drained(site, page):
    site.add_worker(resources=WITHOUT_ITS_GPU)
    site.start(name="busy one")
    page.goto("/#/workers")
    expect(page.get_by_label("Warnings")).to_have_text("Cannot use gpu:0 (Z1): no <b>cuDNN</b>.")
    expect(page.get_by_role("row", name="cpu:0")).to_contain_text("busy one")
    button(page, "Drain").click()
    button(page.get_by_role("dialog"), "Drain").click()
    expect(page.locator(".badge")).to_have_text("Draining")
    expect(page.locator(".notice.info")).to_have_text(site.worker("worker_a")["drain"]["reason"])
    button(page, "Undo the drain").click()
    expect(page.locator(".badge")).to_have_text("Busy")


def test_the_reference_has_every_route_and_its_examples_run(site, page, tmp_path, monkeypatch):
    monkeypatch.setattr(live_predictions, "ask", lambda *_: (1, protocol.Loaded(columns=[])))
    (tuned := site.start(**LANGUAGE_MODEL)).save(1)
    tuned.finish(1)
    attempt = site.start()
    attempt.report(PLANNED)
    attempt.train(1, [0.25])
    attempt.save(1)
    attempt.finish(1, reports=[label_report(step=1)])
    queue(site, attempt.job_id)
    (played := PlayedPrediction(site)).save()
    played.finish()
    PlayedSweep(site, trials=1).run()
    site.client.post("/webhooks", json={"url": "http://127.0.0.1:9/hook"})
    site.submit(name="queued, and so without an export")
    page.goto("/docs")
    operations = [each for path in site.get("/openapi.json")["paths"].values() for each in path]
    expect(page.locator(".operation")).to_have_count(len(operations))
    button(page.locator("#get_metrics"), "Run it").click()
    expect(page.locator("#get_metrics .reply")).to_contain_text("0.25")
    page.locator("#submit_job").get_by_text("Fields of Submission").click()
    expect(page.locator("#submit_job").get_by_text("Fields of AdamW")).to_be_visible()

    (tmp_path / "job.yaml").write_text(page.locator("pre").first.inner_text())
    (tmp_path / "train.csv").write_bytes(TABLE)

    def run(command):
        shell = f"{command} --fail --max-time 30"
        done = subprocess.run(shell, shell=True, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, (command, done.stdout)

    for command in page.locator(".operation:has(.get) .code pre").all_inner_texts():
        run(command)
    download = page.locator("#download_export pre").inner_text().replace(attempt.job_id, "job_0")
    before = set(tmp_path.iterdir())
    assert subprocess.run(download, shell=True, cwd=tmp_path, capture_output=True).returncode
    assert set(tmp_path.iterdir()) == before
    for name in ("upload_file", "submit_job"):
        run(page.locator(f"#{name} pre").inner_text())
    job_id = site.get("/jobs")["data"][0]["id"]
    run(
        page.locator(".operation:has(.patch) pre", has_text="JOB_ID")
        .inner_text()
        .replace("JOB_ID", job_id)
    )
    assert site.job(job_id)["learning_rate_scale"] == 0.5
