"""A worker's requests, in the test's own process and with trainers that answer when told to."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from service import protocol
from service.errors import Unavailable
from service.jobs import requests
from service.jobs.reaper import orphans
from service.models import Request
from service.scheduling import fleet
from service.worker.request_runner import RequestRunner
from service.worker.threads import start_thread
from tests.support.installation import PLANNED, body_of, refusal, spec
from tests.support.servers import wait_for


class WaitingTrainer:
    is_alive = True

    def __init__(self, commands):
        self._commands, self.entries = commands, []

    def send(self, command):
        self._commands.put((self, command))

    def take_entries(self):
        return [self.entries.pop()] if self.entries else []

    def end(self):
        self.is_alive = False


@pytest.fixture
def commands(install):
    """Of two workers, each with the trainer that got it."""
    site, sent, leaving = install(poll_seconds=0.02), queue.SimpleQueue(), threading.Event()
    pool = SimpleNamespace(take=lambda: WaitingTrainer(sent))
    runners = [RequestRunner(site.context, site.add_worker(each), pool, leaving) for each in "ab"]
    threads = [start_thread(runner.run) for runner in runners]
    yield sent
    leaving.set()
    for thread in threads:
        thread.join()


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as pool:
        yield pool


def write_export(command):
    command.folder.mkdir(parents=True)
    size = (path := command.folder / "export.zip").write_bytes(b"export")
    return protocol.Finished(export=protocol.ExportFile(step=1, path=path, size=size))


def test_a_plan_that_nobody_waits_for_gives_way(site, pool, commands):
    job, has_gone = site.job(site.submit()), threading.Event()
    asked = pool.submit(requests.plan, site.context, job["spec"], [], None, has_gone.is_set)
    trainer, _ = commands.get(timeout=60)
    has_gone.set()
    assert isinstance(asked.exception(), Unavailable)
    wait_for(lambda: not trainer.is_alive, "the trainer's end")

    asked = pool.submit(site.post, spec(), path="/jobs/plan")
    commands.get(timeout=60)[0].entries.append(PLANNED)
    assert body_of(asked.result())["steps"] == 10


def test_a_trainers_own_fault_reaches_the_workers_log(site, pool, commands, caplog):
    asked = pool.submit(site.post, site.job(site.submit())["spec"], {}, path="/jobs/plan")
    trainer, _ = commands.get(timeout=60)
    # Its output has a pipe of its own, and may come after its answer.
    trainer.entries += ["Traceback: line 7", protocol.Failed(code="internal", message="KeyError")]
    assert "KeyError" in asked.result().text
    assert "Traceback: line 7" in caplog.text and not trainer.is_alive


def test_four_requests_for_one_export_build_it_once(site, pool, commands):
    (attempt := site.start()).save(1)
    url, headers = f"{attempt.url}/exports", site.token("submit", "ada")
    asked = [pool.submit(site.app.test_client().post, url, headers=headers) for _ in range(4)]
    trainer, command = commands.get(timeout=60)
    wait_for(lambda: len(site.database.ask(select(Request.id))) == 4, "all four")
    trainer.entries.append(write_export(command))
    assert len({body_of(each.result(), 201)["url"] for each in asked}) == 1
    assert commands.empty()
    events = site.client.get(f"{attempt.url}/events?type=exported", headers=headers).json["data"]
    assert [event["by"] for event in events] == ["ada"]
    assert orphans(site.context, attempt.job_id, time.time() + 60) == []


def test_an_export_whose_worker_is_lost_leaves_no_files(site, pool):
    (attempt := site.start()).save(1)
    before, asked = site.stored_files(), pool.submit(site.client.post, f"{attempt.url}/exports")

    def take():
        with site.database.write() as session:
            return requests.take(session, "worker_a")

    folder = f"jobs/{attempt.job_id}/exports/{wait_for(take, 'the request')[0]}"
    write_export(SimpleNamespace(folder=site.storage.path(folder)))
    assert orphans(site.context, attempt.job_id, time.time() + 60) == []
    with site.database.write() as session:
        fleet.check_out(session, "worker_a")
    assert "stopped" in refusal(asked.result(), 503)
    assert site.stored_files() == before

    # As if the API had been killed too.
    write_export(SimpleNamespace(folder=site.storage.path(folder)))
    assert orphans(site.context, attempt.job_id, time.time() + 60) == [folder]
