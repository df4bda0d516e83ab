"""The jobs that OpenAI's routes make. tests/faults trains them with OpenAI's own client."""

import json

import pytest

from tests.support.installation import LANGUAGE_MODEL, body_of

JOBS = "/v1/fine_tuning/jobs"
CHAT = {"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]}


@pytest.mark.parametrize(
    ("parent", "rate"),
    [(None, 1e-3), ({"lora": {"rank": 2}}, 1e-3), ({}, 1e-4)],
    ids=["a base", "a parent with LoRA", "a parent that was trained whole"],
)
def test_the_multiplier_is_of_the_default_rate_of_the_jobs_own_model(site, parent, rate):
    model = LANGUAGE_MODEL["model"]["name"]
    if parent is not None:
        attempt = site.start(**LANGUAGE_MODEL | {"model": LANGUAGE_MODEL["model"] | parent})
        attempt.save(4), attempt.finish(4)
        model = attempt.job_id
    file = body_of(site.upload(f"{json.dumps(CHAT)}\n".encode() * 3, "chats.jsonl"), 201)["id"]
    twice = {"learning_rate_multiplier": 2}
    wanted = {"model": model, "training_file": file, "hyperparameters": twice}
    job = body_of(site.client.post(JOBS, json=wanted))
    assert site.job(job["id"])["spec"]["schedule"]["learning_rate"] == rate
    assert job["hyperparameters"]["learning_rate_multiplier"] == 2
