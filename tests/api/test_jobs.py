import pytest

from service import protocol
from tests.support.installation import PLANNED, body_of, faults, on_both_databases, refusal

pytestmark = on_both_databases


def listed(site, **query):
    return [job["id"] for job in site.get("/jobs", **query)["data"]]


def paged(site, **query):
    ids, page = [], {"has_more": True}
    while page["has_more"]:
        page = site.get("/jobs", limit=1, **query, **({"after": ids[-1]} if ids else {}))
        assert page["data"][0]["id"] not in ids
        ids.append(page["data"][0]["id"])
    return ids


def test_a_job_shows_its_progress_and_result(site):
    attempt = site.start()
    attempt.report(protocol.Status(message="reading\0the data"), PLANNED)
    attempt.train(1, [0.5, 0.1], **{"grad_norm/head/kernel": [1, 2]})
    attempt.save(2, best=(2, 0.75))
    job = site.job(attempt.job_id)
    assert (job["state"], job["attempt"], job["worker"]) == ("running", 1, "worker_a")
    assert (job["step"], job["metrics"], job["eta_seconds"]) == (2, {"loss": 0.1}, 1)
    assert job["best"] == {"metric": "accuracy", "value": 0.75, "step": 2}
    assert job["warnings"] == PLANNED.warnings

    attempt.finish()
    job = site.job(attempt.job_id)
    assert (job["state"], job["status_message"], job["eta_seconds"]) == ("succeeded", None, None)
    assert job["started_at"] and job["finished_at"]


def test_a_failed_job_shows_its_error_until_it_is_resumed(site):
    attempt = site.start()
    attempt.fail("storage", "The disk\0is full.")
    assert site.job(attempt.job_id)["error"] == {"code": "storage", "message": "The disk\0is full."}
    job = body_of(site.steer(attempt.job_id, "resume"))
    assert (job["state"], job["error"], job["finished_at"]) == ("queued", None, None)
    assert job["status_message"] == "waiting for a free worker"


def test_filters_and_pages(site):
    a = site.submit(name="a", labels={"team": "x", "git:ref": "v1:2"})
    b = site.submit(name="b", labels={"team": "x"})
    c = site.submit(name="b", labels={"team": "100%"})
    site.steer(b, "pause")
    site.steer(c, "cancel")
    assert listed(site) == paged(site) == [c, b, a]
    assert listed(site, state="paused") == [b]
    assert listed(site, state="queued,paused") == listed(site, state=["queued", "paused"]) == [b, a]
    assert paged(site, name="b") == [c, b]
    assert listed(site, label="team:x") == [b, a]
    assert listed(site, label=["team:x", "git:ref:v1:2"]) == listed(site, label="git:ref") == [a]
    assert listed(site, label="team:%") == listed(site, name="b", state="queued") == []


def test_a_wrong_query_names_its_parameter(site):
    assert 'did you mean "running"' in faults(site.client.get("/jobs?state=runing"))["state"]
    assert set(faults(site.client.get("/jobs?limit=1001&sort=x"))) == {"limit", "sort"}
    assert "at most 100" in faults(site.client.get("/jobs?" + "label=a&" * 101))["label"]
    assert "NUL" in refusal(site.client.get("/jobs?name=%00"), 400)
    assert "NUL" in refusal(site.client.get("/jobs/%00"), 400)


@pytest.mark.parametrize(("metric", "order"), [("accuracy", [1, 4, 0, 3]), ("loss", [3, 4, 0, 1])])
def test_the_best_come_first_and_those_without_a_score_last(site, metric, order):
    ids = []
    for score in (0.5, 0.9, None, 0.1, 0.5, None):
        attempt = site.start(evaluation={"metric": metric})
        attempt.save(1, best=score and (1, score))
        ids.append(attempt.job_id)
    expected = [ids[place] for place in (*order, 5, 2)]
    assert listed(site, sort="best") == paged(site, sort="best") == expected


def test_only_a_finished_job_is_deleted_and_all_it_made_goes_with_it(site):
    attempt = site.start(labels={"a": "b"})
    attempt.report(PLANNED, "output\n")
    attempt.train(1, [1.0])
    attempt.save(1)
    assert "cancel it first" in refusal(site.client.delete(attempt.url), 409)

    attempt.finish()
    assert site.client.delete(attempt.url).status_code == 204
    for ending in ("", "/metrics", "/events", "/logs", "/stream", "/checkpoints", "/export"):
        assert attempt.job_id in refusal(site.client.get(attempt.url + ending), 404)
    assert site.stored_files() == [file["id"] for file in site.get("/files")["data"]]


def test_workers_are_listed_and_a_drained_one_takes_nothing(site):
    attempt = site.start()
    site.add_worker("worker_b")
    workers = [(each["state"], each["jobs"]) for each in site.get("/workers")["data"]]
    assert workers == [("busy", [attempt.job_id]), ("idle", [])]

    site.submit()
    assert body_of(site.client.post("/workers/worker_b/drain"))["state"] == "draining"
    assert site.claim("worker_b") is None
    assert "no worker" in refusal(site.client.post("/workers/worker_c/drain"), 404)


def test_a_finding_is_a_warning_for_as_long_as_it_holds(site):
    attempt = site.start()
    assert site.job(attempt.job_id)["clipped_share"] is None
    attempt.train(1, [1], **{"update_ratio/head/kernel": [0.1]})
    attempt.find(1, "Too often.")
    job = site.job(attempt.job_id)
    assert (job["warnings"], job["clipped_share"], job["metrics"]) == (
        ["Too often."],
        0.975,
        {"loss": 1},
    )
    assert job["findings"] == [
        {"type": "mostly_clipped", "field": "clip.norm", "message": "Too often."}
    ]
    attempt.find(2)
    assert site.job(attempt.job_id)["warnings"] == []
