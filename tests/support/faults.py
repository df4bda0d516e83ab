"""What the fault tests and the fault run share: a job, its result, and killing processes."""

import os
import signal
from contextlib import suppress
from typing import NamedTuple

from service.processes import is_running
from tests.support.servers import wait_for
from tests.support.stack import children

STEPS = 120
LEASE_SECONDS = 5


def gated_spec(name, seed=0, block_seconds=0, **fields):
    """For penguins.csv: epochs of 10 steps, blocks of up to 5, and a checkpoint every 20."""
    arguments = {"name": name, "block_seconds": block_seconds}
    return {
        "name": name,
        "task": "classification",
        "model": {"type": "plugin", "name": "gated", "args": arguments},
        "data": {"train": "penguins.csv", "target": "species"},
        "schedule": {"type": "cosine", "learning_rate": 0.05, "warmup": {"steps": 30}},
        "train": {"steps": STEPS, "batch_size": 32, "seed": seed},
        "evaluation": {"metric": "accuracy"},
        "checkpoint": {"every_steps": 20},
        "summaries": {"variables_every_steps": 5},
        "max_attempts": 50,
    } | fields


class Result(NamedTuple):
    """All that a fault must leave as it would have been."""

    weights: bytes
    best_weights: bytes
    best: dict
    history: dict
    events: list

    @classmethod
    def of(cls, client, job_id):
        def weights(step):
            reply = client.http.get(f"/jobs/{job_id}/checkpoints/{step}/weights")
            return reply.raise_for_status().content

        timed = ("examples_per_second", "device/")
        history = {k: v for k, v in client.series(job_id).items() if not k.startswith(timed)}
        events = []
        for event in client.get(f"/jobs/{job_id}/events", limit=1000)["data"]:
            if event["type"] == "rewind":
                events = [each for each in events if each[0] <= event["step"]]
            elif event["type"] in ("epoch", "evaluation"):
                events.append((event["step"], event["message"]))
        return cls(weights("latest"), weights("best"), client.job(job_id)["best"], history, events)


def process_tree(pid):
    """The process and all that descend from it."""
    return [pid, *(each for child in children(pid) for each in process_tree(child))]


def send(number, *pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def wait_until_gone(*pids):
    wait_for(lambda: not any(map(is_running, pids)), f"the end of processes {pids}")


def kill(*pids):
    """All at one moment, as in a power cut: none lives to see another die."""
    send(signal.SIGSTOP, *pids)
    send(signal.SIGKILL, *reversed(pids))
    wait_until_gone(*pids)


def kill_trainers(client):
    """The children of the worker's fork server."""
    (worker,) = client.workers()
    _, _, *trainers = process_tree(worker.pid)
    for pid in trainers:
        os.kill(pid, signal.SIGKILL)
