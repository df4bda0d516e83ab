"""SQLite and the storage on a small disk of their own, which the tests fill to the last byte."""

import os
import shutil
from contextlib import closing

import pytest

from tests.support.disks import fill, small_disk
from tests.support.installation import LANGUAGE_MODEL, Installation, body_of, refusal, spec
from tests.support.stack import Stack


@pytest.fixture
def site(tmp_path, migrated_sqlite):
    with small_disk(tmp_path / "home") as home:
        if not home.is_mount():
            pytest.skip("this user may not mount a small disk")
        shutil.copy(migrated_sqlite, home)
        with closing(Installation(home)) as opened:
            yield opened


def fill_up(site):
    """With the log emptied, or SQLite would write into the room that the log already has."""
    with site.database.engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    fill(site.context.settings.home)


def large_job(site):
    attempt = site.start()
    attempt.train(1, [1.5] * 300_000)
    attempt.save(1)
    attempt.save(2)
    for weights in site.storage.path(f"jobs/{attempt.job_id}").rglob("*.safetensors"):
        weights.write_bytes(os.urandom(2**20))
    attempt.finish(2)
    return attempt.url


@pytest.mark.parametrize("has_reserve", [True, False])
def test_a_full_disk_says_so_and_deleting_frees_it(site, has_reserve):
    url, file = large_job(site), body_of(site.upload(), 201)["id"]
    if has_reserve:
        site.context.reserve.hold()
    fill_up(site)
    assert "full" in refusal(site.client.get("/readyz"), 507)
    assert "delete jobs" in refusal(site.post(spec(file), {}), 507)
    assert "full" in refusal(site.upload(), 507)
    assert "full" in refusal(site.client.patch(url, json={"name": "other"}), 507)
    assert site.get(url)["state"] == "succeeded"

    assert site.client.delete(url).status_code == 204
    assert site.get("/jobs")["data"] == []
    assert not any(site.storage.children("jobs"))
    assert site.get("/readyz")["database"]
    assert site.post(spec(file), {}).status_code == 201


def test_a_full_disk_can_be_pruned_and_a_refused_deletion_removes_nothing(site):
    url, running = large_job(site), site.start()
    running.save(1)
    before = site.stored_files()
    fill_up(site)
    assert "cancel it first" in refusal(site.client.delete(running.url), 409)
    assert site.stored_files() == before
    assert body_of(site.client.post("/prune", json={"older_than": "0s"}))["checkpoints"] == 1
    assert [each["step"] for each in site.get(f"{url}/checkpoints")["data"]] == [2]


def test_a_deletion_that_frees_too_little_says_what_is_left_to_do(site):
    url, file = large_job(site), f"/files/{site.upload().json['id']}"
    fill_up(site)
    assert "delete something larger, and then this again" in refusal(site.client.delete(file), 507)
    assert [site.client.delete(each).status_code for each in (url, file)] == [204, 204]


@pytest.mark.parametrize("jobs", ["/jobs", "/v1/fine_tuning/jobs"])
def test_a_waiting_job_can_be_cancelled_on_a_full_disk(site, jobs):
    job_id = site.submit(**LANGUAGE_MODEL)
    site.context.reserve.hold()
    fill_up(site)
    body_of(site.client.post(f"{jobs}/{job_id}/cancel"))
    assert site.job(job_id)["state"] == "cancelled"


@pytest.mark.slow
def test_the_api_starts_on_a_full_disk(site):
    url, home = large_job(site), site.context.settings.home
    site.context.reserve.hold()
    site.close()
    fill(home)
    with Stack(home) as stack:
        stack.api()
        assert stack.client.http.delete(url).status_code == 204
