"""Several workers and API processes over Redis and PostgreSQL, while each of them fails."""

import json
import signal
import time
from contextlib import contextmanager, suppress

import httpx
import pytest

from service.processes import is_running
from tests.support.client import Client
from tests.support.faults import (
    LEASE_SECONDS,
    STEPS,
    Result,
    gated_spec,
    process_tree,
    wait_until_gone,
)
from tests.support.servers import free_port, wait_for

VISIBILITY_SECONDS = 3600


def start_in_a_celery_task(client, redis, gates, penguins):
    """Now and then the worker's own look at the queue comes before the wake-up."""
    for number in range(5):
        name = f"handed-{number}"
        wait_for(lambda: "brpop" in {c["cmd"] for c in redis.client.client_list()}, "Celery")
        gates.close(f"{name}-25", f"{name}-65")
        job_id = client.submit(gated_spec(name), penguins)
        held = gates.wait_at(f"{name}-25")
        if redis.client.zcard("unacked_index"):
            return name, job_id, held
        client.post(f"/jobs/{job_id}/cancel")
        client.wait(job_id, "cancelled")
    return pytest.fail("no job was started by its wake-up")


def test_one_worker_at_a_time_owns_a_job(stack, redis, gates, penguins, undisturbed):
    first, client = stack.start("worker"), stack.client
    stack.api()
    name, job_id, sleeper = start_in_a_celery_task(client, redis, gates, penguins)

    # A starting worker has Celery deliver again each message that is older than the timeout.
    (message,) = redis.client.zrange("unacked_index", 0, -1)
    redis.client.zincrby("unacked_index", -2 * VISIBILITY_SECONDS, message)
    second = stack.start("worker")
    wait_for(lambda: not redis.client.exists("unacked", "trainop"), "the second delivery")
    assert client.job(job_id)["attempt"] == 1
    assert is_running(sleeper.pid)

    first.send_signal(signal.SIGSTOP)
    successor = gates.wait_at(f"{name}-65")
    sleeper.release()
    sleeper.wait_until_it_logs("Waiting until")
    (unrecorded,) = stack.home.glob(f"storage/jobs/{job_id}/attempt-1/step-25.*")
    first.send_signal(signal.SIGCONT)
    wait_until_gone(sleeper.pid)
    wait_for(lambda: not unrecorded.exists(), "the removal of the refused checkpoint")
    assert 25 not in [event["step"] for event in client.events(job_id, "checkpoint")]
    assert client.job(job_id)["attempt"] == 2

    client.post(f"/workers/{client.job(job_id)['worker']}/drain")
    successor.release_when_asked_to_stop()
    job = client.wait(job_id)
    workers = {worker["pid"]: worker for worker in client.get("/workers")["data"]}
    assert (job["attempt"], job["worker"]) == (3, workers[first.pid]["id"])
    assert workers[second.pid]["state"] == "draining"
    assert client.events(job_id, "rewind")[-1]["step"] == 65
    assert Result.of(client, job_id) == undisturbed
    assert not gates.ran_twice_at_once(name)


@contextmanager
def following(client, job_id, last_id=None):
    def messages(reply):
        fields = {}
        with suppress(httpx.TransportError):
            for line in reply.iter_lines():
                if line:
                    fields.update([line.partition(": ")[::2]])
                elif "id" in fields:
                    yield fields.pop("id"), fields["event"], json.loads(fields["data"])

    headers = {"Last-Event-ID": last_id} if last_id else {}
    with client.http.stream("GET", f"/jobs/{job_id}/stream", headers=headers) as reply:
        yield messages(reply.raise_for_status())


def loss_steps(messages):
    series = (data["series"] for _, kind, data in messages if kind == "metrics")
    return [step for each in series if "loss" in each for step in each["loss"]["steps"]]


def test_jobs_and_streams_outlast_every_server(
    stack, redis, database, gates, penguins, undisturbed
):
    worker, port = stack.start("worker"), free_port()
    stack.start("api", "--port", port)
    api, client, other = stack.api(), stack.client, Client(f"http://127.0.0.1:{port}")
    gates.close("outage-25", "outage-45", "outage-65", "outage-85", "next-15")
    job_id = client.submit(gated_spec("outage"), penguins)

    with following(client, job_id) as messages:
        held, seen = gates.wait_at("outage-25"), []
        while 25 not in loss_steps(seen):
            seen.append(next(messages))
        redis.client.flushall()
        held.release()
        held = gates.wait_at("outage-45")
        api.kill()
        seen += messages

    redis.stop()
    unwanted = other.submit(gated_spec("unwanted", priority=1), penguins)
    waiting = other.submit(gated_spec("next"), penguins)
    stack.api()
    client.post(f"/jobs/{unwanted}/cancel")

    with following(client, job_id, last_id=seen[-1][0]) as messages:
        database.stop()
        held.release()
        time.sleep(2 * LEASE_SECONDS)
        assert other.http.get(f"/jobs/{job_id}").status_code == 503
        gates.open("outage-65")
        held.wait_until_it_logs("Waiting until")
        database.start()
        gates.wait_at("outage-85").release()
        seen += messages

    assert other.job(job_id)["attempt"] == 1
    assert Result.of(other, job_id) == undisturbed
    assert loss_steps(seen) == list(range(1, STEPS + 1))
    with following(other, job_id, last_id="0") as messages:
        assert seen == list(messages)

    # Redis is still away.
    held, processes = gates.wait_at("next-15"), process_tree(worker.pid)
    worker.terminate()
    held.release_when_asked_to_stop()
    assert worker.wait(120) == 0
    assert not any(map(is_running, processes))
    assert other.job(waiting)["state"] == "queued"
    assert other.get(f"/jobs/{waiting}/checkpoints")["data"][-1]["step"] == 15
    assert (other.job(unwanted)["state"], other.job(unwanted)["attempt"]) == ("cancelled", 0)
