"""Timing a job from outside, by its stream."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.speed.turns import Bench
from tests.support.faults import process_tree
from tests.support.stack import Stack

QUIET_SECONDS = 0.5


class Service:
    def __init__(self, stack: Stack, pid: int) -> None:
        self.client, self.pid = stack.client, pid

    def upload(self, path: Path) -> str:
        with path.open("rb") as file:
            return self.client.post("/files", files={"file": file})["id"]

    def arrivals(self, job_id: str) -> Iterator[tuple[int, float]]:
        """The last step of each message with a loss, and when it came."""
        with self.client.http.stream("GET", f"/jobs/{job_id}/stream") as stream:
            for line in stream.iter_lines():
                series = json.loads(line[5:]).get("series", {}) if line.startswith("data:") else {}
                if "loss" in series:
                    yield series["loss"]["steps"][-1], time.perf_counter()

    def steps_per_second(self, spec: dict, first: int, last: int) -> float:
        with self._job(spec) as job_id:
            marks = []
            for step, moment in self.arrivals(job_id):
                marks += [(step, moment)] if step >= first else []
                if step >= last:
                    return (step - marks[0][0]) / (moment - marks[0][1])
        raise AssertionError(self.client.job(job_id)["error"])

    def examples_per_second(self, spec: dict, batch_size: int, first: int, last: int) -> float:
        return batch_size * self.steps_per_second(spec, first, last)

    def seconds_to_first_step(self, spec: dict) -> float:
        self.wait_until_idle()
        began = time.perf_counter()
        with self._job(spec) as job_id:
            return next(self.arrivals(job_id))[1] - began

    def wait_until_idle(self) -> None:
        """A new worker takes some seconds to load TensorFlow."""
        before, after = -100, self._clock_ticks()
        while abs(after - before) > 5:
            time.sleep(QUIET_SECONDS)
            before, after = after, self._clock_ticks()

    @contextmanager
    def _job(self, spec: dict) -> Iterator[str]:
        job_id = self.client.post("/jobs", json=spec)["id"]
        yield job_id
        self.client.post(f"/jobs/{job_id}/cancel")
        self.client.wait(job_id, "cancelled")
        time.sleep(QUIET_SECONDS)
        self.wait_until_idle()

    def _clock_ticks(self) -> int:
        stats = (Path(f"/proc/{pid}/stat") for pid in process_tree(self.pid))
        fields = [stat.read_text().rpartition(")")[2].split() for stat in stats if stat.exists()]
        return sum(int(each[11]) + int(each[12]) for each in fields)


@contextmanager
def running_service(bench: Bench) -> Iterator[Service]:
    with Stack(bench.scratch / "home") as stack:
        service = Service(stack, stack.up().pid)
        service.wait_until_idle()
        yield service
