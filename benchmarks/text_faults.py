"""Puts one fine-tuning job through every kind of interruption, beside an undisturbed twin.

    python -m benchmarks.text_faults BANKING77_TEST_CSV

It downloads MiniLM from the Hugging Face Hub, and starts its own PostgreSQL.
"""

import os
import signal
import sys
import tempfile
from pathlib import Path

from tests.support.faults import Result, kill, process_tree, send, wait_until_gone
from tests.support.servers import Postgres
from tests.support.stack import Stack, children

LEASE_SECONDS = 5
STEPS_PER_FAULT = 25


class Faults:
    def __init__(self, stack: Stack) -> None:
        self._stack, self._client, self._up = stack, stack.client, stack.up()

    def kill_trainer(self, job: dict) -> None:
        fork_server = children(self._worker(job))[0]
        kill(*children(fork_server))

    def kill_worker(self, job: dict) -> None:
        kill(self._worker(job))

    def kill_everything(self, job: dict) -> None:
        kill(*process_tree(self._up.pid))
        self._up = self._stack.up()

    def terminate(self, job: dict) -> None:
        processes = process_tree(self._up.pid)
        self._up.terminate()
        wait_until_gone(*processes)
        self._up = self._stack.up()

    def pause_and_truncate(self, job: dict) -> None:
        self._client.post(f"/jobs/{job['id']}/pause")
        step = self._client.wait(job["id"], "paused")["step"]
        (newest,) = self._stack.home.glob(f"storage/jobs/{job['id']}/*/step-{step}.*/weights*")
        os.truncate(newest, 1000)
        self._client.post(f"/jobs/{job['id']}/resume")

    def freeze_worker(self, job: dict) -> None:
        send(signal.SIGSTOP, worker := self._worker(job))
        self._client.wait(job["id"], "queued")
        send(signal.SIGCONT, worker)

    def _worker(self, job: dict) -> int:
        workers = self._client.get("/workers")["data"]
        return next(each["pid"] for each in workers if each["id"] == job["worker"])


def run(stack: Stack, data: Path) -> bool:
    faults, client = Faults(stack), stack.client
    kinds = [name for name in vars(Faults) if not name.startswith("_")]
    spec = {
        "task": "classification",
        "model": {"type": "pretrained", "name": "sentence-transformers/all-MiniLM-L6-v2"},
        "data": {"train": data.name, "text": "text", "target": "category"},
        "schedule": {"type": "linear", "learning_rate": 2e-4, "warmup": {"ratio": 0.1}},
        "freeze": {"embeddings": True, "layers": 2},
        "train": {"steps": STEPS_PER_FAULT * (len(kinds) + 2), "batch_size": 8},
        "evaluation": {"every_steps": 50, "max_batches": 4},
        "checkpoint": {"every_steps": 20},
        "max_attempts": 10,
    }
    undisturbed, job_id = (client.submit(spec, data) for _ in range(2))
    client.wait(undisturbed, seconds=900)
    for number, kind in enumerate(kinds, 1):
        job = client.wait_until(
            job_id,
            lambda job, n=number: job["attempt"] >= n and job["step"] >= n * STEPS_PER_FAULT,
        )
        print(f"Step {job['step']}: {kind}", flush=True)
        getattr(faults, kind)(job)
    attempts = client.wait(job_id, seconds=900)["attempt"]
    is_same = Result.of(client, job_id) == Result.of(client, undisturbed)
    print(f"After {attempts} attempts, the weights and the history are the same: {is_same}")
    return is_same


if __name__ == "__main__":
    database = Postgres()
    settings = {"database_url": database.new_database(), "lease_seconds": LEASE_SECONDS}
    try:
        with tempfile.TemporaryDirectory() as home, Stack(Path(home), **settings) as stack:
            sys.exit(not run(stack, Path(sys.argv[1])))
    finally:
        database.remove()
