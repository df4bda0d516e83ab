"""Pictures from a folder to answers, through each way into a running service."""

import csv
import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, visit
from tests.support.faults import kill_trainers
from tests.support.pictures import photos, write_folder, write_vision_model, write_zip
from tests.support.servers import wait_for

FILES = photos(8) | {"<b>odd/1.JPG": photos()["red/1.jpg"], "red/Thumbs.db": b"x"}


@pytest.fixture(scope="module")
def folder(data_root):
    return write_folder(data_root / "photos", FILES)


@pytest.fixture(scope="module")
def spec(folder, data_root):
    model = write_vision_model(data_root / "resnet", "resnet")
    return {
        "task": "classification",
        "model": {"type": "pretrained", "name": model.as_uri()},
        "data": {"train": folder, "augment": ["crop", "flip", "color"], "validation_fraction": 0.2},
        "schedule": {"learning_rate": 0.02},
        "train": {"steps": 400, "batch_size": 8},
        "evaluation": {"every_steps": 400},
        "checkpoint": {"every_steps": 20, "keep": 1},
    }


@pytest.fixture(scope="module")
def job(client, spec):
    return client.wait(client.submit(spec))


def test_a_killed_job_on_the_folders_url_ends_with_the_same_bytes(shared_stack, client, spec, job):
    again = client.submit(spec | {"data": spec["data"] | {"train": spec["data"]["train"].as_uri()}})
    wait_for(lambda: client.checkpoints(again), "a checkpoint")
    kill_trainers(client)
    assert client.wait(again).attempt == 2
    weights = (f"/jobs/{each.id}/checkpoints/latest/weights" for each in (job, again))
    assert len({shared_stack.client.http.get(at).raise_for_status().content for at in weights}) == 1


def test_a_picture_and_a_folder_are_predicted_for(shared_stack, client, job, folder, tmp_path):
    def run(*arguments):
        return shared_stack.run("predict", job.id, *map(str, arguments), "--url", client.url)

    (answer,) = client.predict(job, [{"image": FILES["blue/0.jpg"]}])
    assert answer.label == "blue"
    typed = json.loads(run("--row", f"image={folder / 'blue/0.jpg'}", "--json"))
    assert typed["probabilities"] == answer.probabilities
    for at, source in enumerate((folder / "green", f"{folder.as_uri()}/green")):
        run(source, "-o", path := tmp_path / f"{at}.csv")
        rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
        assert [(row["image"], row["label"]) for row in rows] == [
            (f"{n}.jpg", "green") for n in range(8)
        ]


def test_the_dashboard_shows_pictures_and_classifies_a_dropped_one(client, job, folder, tmp_path):
    with chromium() as browser, visit(browser, client.url) as page:
        page.goto(f"/#/jobs/{job.id}?tab=data")
        expect(page.locator(".pictures img")).to_have_count(16)
        expect(page.locator(".pictures img").first).to_have_js_property("naturalWidth", 16)
        page.get_by_role("link", name="Report").click()
        expect(page.locator("td .thumbnail").first).to_be_visible()
        page.get_by_role("link", name="Try").click()
        page.get_by_label("Upload a file").set_input_files(folder / "green/1.jpg")
        expect(page.locator("dl.answer")).to_contain_text("green")
        draft = {"task": "classification", "model": job.spec["model"], "train": {"steps": 1}}
        page.goto(f"/#/new?spec={json.dumps(draft)}")
        page.get_by_label("Upload a file").set_input_files(write_zip(tmp_path / "a.zip", FILES))
        expect(page.locator(".pictures figure", has_text="<b>odd")).to_have_count(1)
