"""From the route to a worker's pool and back, over both transports. The trainers are played."""

import json
import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from service import protocol
from service.api.bodies import MAX_JSON_BYTES
from service.jobs import live_predictions
from service.messaging.rpc import NoReply
from service.messaging.rpc.over_sockets import SocketRpc
from service.models import new_id
from service.scheduling import fleet
from service.worker import loaded_model, model_pool
from service.worker.model_pool import ModelPool
from service.worker.threads import start_thread
from tests.support.installation import body_of, faults, refusal
from tests.support.servers import wait_for

on_both_transports = pytest.mark.parametrize("transport", ["socket", "redis"])


class PlayedTrainer:
    """Answers with the contents of its weights. A row's `do` may have it die, hang or refuse."""

    pid = os.getpid()

    def __init__(self):
        self.is_alive, self.weights, self._entries = True, None, queue.SimpleQueue()

    def send(self, message):
        if isinstance(message, protocol.Load):
            self.weights = (message.checkpoint.folder / protocol.WEIGHTS_FILE).read_text()
            columns = [{"name": "length", "type": "number"}]
            self._entries.put(protocol.Loaded(columns=columns))
            return
        (row, *_) = json.loads(message.body)["rows"]
        if row.get("do") == "die":
            self._entries.put("Its last ")
            self.is_alive = False
        elif row.get("do") == "refuse":
            fault = ("rows[0].do", "is bad")
            self._entries.put(protocol.Failed(code="invalid_data", message="", faults=[fault]))
        elif row.get("do") != "hang":
            predictions = json.dumps([{"label": self.weights, "row": row}])
            self._entries.put(protocol.Predicted(predictions=predictions))

    def next_entry(self, seconds):
        try:
            return self._entries.get(timeout=seconds)
        except queue.Empty:
            return None

    def take_entries(self):
        return ["words"]

    def end(self):
        self.is_alive = False

    def explain_exit(self):
        return protocol.Failed(code="internal", message="It crashed.")


class Worker:
    def __init__(self, site, name):
        self.trainers, self.closed = [], threading.Event()
        self.pool = ModelPool(site.context, self)
        self.thread = start_thread(site.context.rpc.serve, name, self.pool.handle, self.closed)
        site.add_worker(name)
        wait_for(lambda: answers(site.context.rpc, name), "the worker")

    def take(self):
        self.trainers.append(PlayedTrainer())
        return self.trainers[-1]

    @property
    def loaded(self):
        return [each.weights for each in self.trainers if each.is_alive]


def answers(rpc, name):
    call = live_predictions.Call(job_id="", step=0, key="", question=None)
    try:
        with mock.patch.object(ModelPool, "_answer", return_value=protocol.Stopped()):
            return rpc.call(name, call.model_dump_json().encode(), lambda: None)
    except NoReply:
        return None


@pytest.fixture
def transport():
    return "socket"


@pytest.fixture
def start(install, transport, request, monkeypatch):
    """Gives a site, an attempt with checkpoints 1, 2 and 3, and workers."""
    monkeypatch.setattr(live_predictions, "RETRY_SECONDS", 0)
    url = request.getfixturevalue("redis_server").url if transport == "redis" else None
    started = []

    def start(count=1, **settings):
        # A played trainer's memory is this process's, which depends on the tests that ran before.
        site = install(redis_url=url, **{"predict_memory_gib": 1e3} | settings)
        attempt = site.start()
        for step in (1, 2, 3):
            attempt.save(step, best=(min(step, 2), 0.5))
        names = [new_id("worker") for _ in range(count)]
        with site.database.write() as session:
            fleet.check_out(session, "worker_a")
        started.extend(workers := [Worker(site, name) for name in names])
        return site, attempt, *workers

    yield start
    for worker in started:
        worker.closed.set()


def predict(site, attempt, row=None, **more):
    return site.client.post(f"{attempt.url}/predict", json={"rows": [row or {}], **more})


def label(site, attempt, **more):
    return body_of(predict(site, attempt, **more))["predictions"][0]["label"]


@on_both_transports
def test_a_model_is_loaded_once_and_answers_many_callers(start):
    site, attempt, worker = start()

    def ask(number):
        row = {"number": number, "text": "é" * 2**20 * (number == 0)}
        reply = site.app.test_client().post(f"{attempt.url}/predict", json={"rows": [row]})
        assert body_of(reply) == {
            "step": 2,
            "predictions": [{"label": worker.loaded[0], "row": row}],
        }

    with ThreadPoolExecutor(8) as callers:
        list(callers.map(ask, range(24)))
    assert site.get(f"{attempt.url}/inputs")["columns"][0]["name"] == "length"
    assert faults(predict(site, attempt, {"do": "refuse"})) == {"rows[0].do": "is bad"}
    assert [each.weights for each in worker.trainers] == ["weights of step 2"]
    assert not list(site.storage.children("errands"))


def test_a_warm_prediction_writes_nothing(start):
    site, attempt, _ = start()
    with mock.patch.object(site.database, "write", side_effect=AssertionError):
        assert label(site, attempt, checkpoint="latest") == "weights of step 3"


def test_a_replaced_or_voided_checkpoint_or_a_deleted_job_is_never_served(start):
    site, attempt, worker = start()
    assert label(site, attempt, checkpoint=3) == "weights of step 3"
    attempt.rewind(1, best=(1, 0.5))
    assert "has no checkpoint 3" in refusal(predict(site, attempt, checkpoint=3), 404)
    assert label(site, attempt) == "weights of step 1"
    attempt.save(3)
    label(site, attempt, checkpoint=3)
    assert len(worker.trainers) == 3
    worker.pool.sweep()
    assert [each.is_alive for each in worker.trainers] == [False, True, True]
    attempt.finish(3)
    site.client.delete(attempt.url)
    refusal(predict(site, attempt), 404)
    worker.pool.sweep()
    assert worker.loaded == []


def test_the_model_that_was_used_longest_ago_makes_room(start):
    site, attempt, worker = start(predict_models=2)
    for step in (1, 2, 1, 3):
        label(site, attempt, checkpoint=step)
    assert worker.loaded == ["weights of step 1", "weights of step 3"]


@pytest.mark.parametrize(
    ("settings", "left"),
    [
        ({"predict_memory_gib": 1e3}, [1, 2]),
        ({"predict_memory_gib": 1e-9}, [2]),
        ({"predict_idle_seconds": 1e-9}, []),
    ],
)
def test_memory_and_idle_time_are_bounded(start, settings, left):
    site, attempt, worker = start(**settings)
    for step in (1, 2):
        label(site, attempt, checkpoint=step)
    worker.pool.sweep()
    assert worker.loaded == [f"weights of step {step}" for step in left]


def test_a_model_that_dies_or_hangs_gives_a_retry_or_503(start, monkeypatch, caplog):
    site, attempt, worker = start()
    label(site, attempt)
    worker.trainers[0].is_alive = False
    assert label(site, attempt) == "weights of step 2"
    assert "has ended" in refusal(predict(site, attempt, {"do": "die"}), 503)
    assert "Its last words" in caplog.text
    monkeypatch.setattr(loaded_model, "ANSWER_SECONDS", 0.2)
    assert "gave no answer" in refusal(predict(site, attempt, {"do": "hang"}), 503)
    assert worker.loaded == []


@on_both_transports
def test_every_api_prefers_one_worker_and_turns_to_another_when_it_is_gone(start, install):
    site, attempt, *workers = start(2)
    for each in (site, install(redis_url=site.context.settings.redis_url), site):
        label(each, attempt)
    other, first = sorted(workers, key=lambda worker: len(worker.trainers))
    assert (len(other.trainers), len(first.trainers)) == (0, 1)
    first.closed.set()
    first.thread.join()
    assert label(site, attempt) == other.loaded[0]
    other.closed.set()
    other.thread.join()
    assert "no worker answered" in refusal(predict(site, attempt), 503)


@on_both_transports
def test_a_frozen_worker_is_given_up_on(start, monkeypatch):
    site, attempt, worker = start()
    monkeypatch.setattr(live_predictions, "ANSWER_SECONDS", -5)
    monkeypatch.setattr(worker.pool, "_answer", lambda _: worker.closed.wait() and model_pool.BUSY)
    assert "within the limit" in refusal(predict(site, attempt), 503)


def test_a_checkpoint_that_cannot_be_loaded_says_why(start):
    site, attempt, worker = start()
    site.storage.remove(f"jobs/{attempt.job_id}/attempt-1/step-2.2")
    assert "checkpoint 2 cannot predict: it is no longer" in refusal(predict(site, attempt), 409)
    assert worker.loaded == []


def test_bad_requests_are_refused_without_a_worker(install):
    attempt = (site := install()).start()
    assert "no checkpoint yet" in refusal(predict(site, attempt), 404)

    def post(body):
        return site.client.post(f"{attempt.url}/predict", data=body)

    for rows in ([], [{}] * 1001, [7], {"a": 1}):
        assert next(iter(faults(post(json.dumps({"rows": rows}))))).startswith("rows")
    for body in ("rows: []", b"\xff", "[" * 10**5, ""):
        refusal(post(body), 400)
    refusal(post("[]"), 422)
    assert "16 MiB" in refusal(post(b" " * (MAX_JSON_BYTES + 1)), 413)


def test_sockets_work_in_a_long_path_and_those_of_killed_workers_are_removed(tmp_path):
    (folder := tmp_path / ("long" * 40)).mkdir()
    (folder / "killed.sock").touch()
    rpc, closed = SocketRpc(folder), threading.Event()
    thread = start_thread(rpc.serve, "worker", bytes.upper, closed)
    wait_for((folder / "worker.sock").exists, "the socket")
    assert rpc.call("worker", b"hello", lambda: None) == b"HELLO"
    closed.set()
    thread.join()
    assert not list(folder.iterdir())
