import pytest

from service import protocol
from service.models import Job
from tests.support.installation import body_of, faults, on_both_databases, refusal

NO_CLIP = dict.fromkeys(["first_global_norm", "value", "norm", "global_norm", "adaptive", "auto"])


def patch(site, job_id, **change):
    return site.client.patch(f"/jobs/{job_id}", json=change)


@on_both_databases
def test_a_name_labels_and_a_priority_change_in_any_state(site):
    first, second = site.submit(), site.submit(name="old", labels={"a": "1", "b": "2", "c": "3"})
    job = body_of(patch(site, second, priority=5, labels={"a": "9", "b": None, "d": "4"}))
    assert (job["name"], job["labels"]) == ("old", {"a": "9", "c": "3", "d": "4"})
    assert (job["spec"]["priority"], job["spec"]["labels"]) == (5, job["labels"])
    attempt = site.claim()
    assert attempt.job_id == second != first
    attempt.finish()
    assert body_of(patch(site, second, name="new"))["name"] == "new"
    assert [job["id"] for job in site.get("/jobs", name="new", label="a:9")["data"]] == [second]
    assert "init.job" in refusal(patch(site, second, learning_rate_scale=2), 409)


@on_both_databases
def test_an_adjustment_is_journalled_with_the_step_that_the_trainer_chose(site):
    attempt = site.start(clip={"value": 3, "norm": 2})
    change = {"learning_rate_scale": 0.5, "clip": {"global_norm": 1}}
    clip = NO_CLIP | {"value": 3, "global_norm": 1}
    for _ in range(2):
        job = body_of(patch(site, attempt.job_id, **change))
    assert (job["learning_rate_scale"], job["clip"], job["spec"]["clip"]["norm"]) == (0.5, clip, 2)
    entry = {"number": 1, "step": None, "by": None, "learning_rate_scale": 0.5, "clip": clip}
    assert job["adjustments"] == [entry]

    attempt.report(protocol.Adjusted(number=1, step=7))
    (event,) = site.get(f"{attempt.url}/events", type="adjusted")["data"]
    assert (event["step"], event["data"]["clip"]) == (7, clip)
    assert event["message"] == (
        "From step 7, the rate is scaled by 0.5 and the clip is value 3, global_norm 1."
    )
    attempt.rewind(0)
    job = body_of(patch(site, attempt.job_id, clip=None))
    assert job["adjustments"] == [
        entry | {"step": 7},
        {"number": 2, "step": None, "by": None, "learning_rate_scale": None, "clip": NO_CLIP},
    ]
    assert (job["learning_rate_scale"], job["clip"]) == (0.5, NO_CLIP)


def test_the_clips_that_set_themselves_are_switched_on_and_off(site):
    attempt = site.start()
    with site.database.write() as session:
        stored = session.get(Job, attempt.job_id)
        stored.spec = stored.spec | {"clip": dict.fromkeys(list(NO_CLIP)[:4])}
    assert body_of(patch(site, attempt.job_id, clip={"auto": False}))["adjustments"] == []
    job = body_of(patch(site, attempt.job_id, clip={"auto": True, "adaptive": 0.1}))
    assert job["clip"] == NO_CLIP | {"auto": True, "adaptive": 0.1}
    attempt.report(protocol.Adjusted(number=1, step=2))
    (event,) = site.get(f"{attempt.url}/events", type="adjusted")["data"]
    assert event["message"] == "From step 2, the clip is adaptive 0.1, auto."
    assert body_of(patch(site, attempt.job_id, clip={"auto": False}))["clip"]["auto"] is None


def test_a_value_that_came_too_late_can_be_asked_for_again(site):
    attempt = site.start()
    patch(site, attempt.job_id, learning_rate_scale=0.1)
    attempt.report(protocol.Adjusted(number=1, step=1))
    attempt.fail()
    for _ in range(2):
        job = body_of(patch(site, attempt.job_id, learning_rate_scale=0.1))
    assert [each["step"] for each in job["adjustments"]] == [1, None]


def test_resources_change_only_while_the_job_does_not_run(site):
    attempt = site.start()
    assert "pause it" in refusal(patch(site, attempt.job_id, resources={"count": 2}), 409)
    attempt.stop()
    job = body_of(patch(site, attempt.job_id, resources={"device": "gpu"}))
    assert job["status_message"] == "no worker has a GPU"
    job = body_of(patch(site, attempt.job_id, resources={"device": None}))
    assert (job["spec"]["resources"]["device"], site.claim().job_id) == ("auto", job["id"])


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"learning_rate": 0.1}, "learning_rate", "learning_rate_scale"),
        ({"learning_rate_scale": -1}, "learning_rate_scale", "greater than or equal to 0"),
        ({"learning_rate_scale": None}, "learning_rate_scale", "number"),
        ({"clip": {"global_nrm": None}}, "clip.global_nrm", "global_norm"),
        ({"clip": {"norm": 1, "global_norm": 1}}, "clip.global_norm", "choose one"),
        ({"clip": 1.0}, "clip", "mapping"),
        ({"resources": {"count": 64}}, "train.batch_size", "among 64 devices"),
        ({"resources": {"cont": None}}, "resources.cont", "count"),
        ({"labels": {str(n): "" for n in range(101)}}, "labels", "100"),
    ],
)
def test_a_wrong_change_is_refused_whole(site, change, field, words):
    job_id = site.submit()
    before = site.job(job_id)
    assert words in faults(patch(site, job_id, name="new", **change))[field]
    assert site.job(job_id) == before
