"""Short jobs share a CPU's cores, and every other job has its device to itself."""

import numpy as np
import pytest

from service.devices import Device
from service.protocol import Train
from service.training import loading
from service.training.model.threads import is_short
from service.worker.slots import Slots
from tests.support.servers import wait_for
from tests.support.trainer import Trainer
from tests.worker.beside import LIMIT_SECONDS, NEVER, worker_beside


def cpu(cores=3, memory_gib=16):
    return (Device(cores=cores, memory_gib=memory_gib),)


def short_jobs_at_once(slots):
    count = 0
    while slots.free.slots and slots.free.devices:
        slots.take(count, ["cpu:0"])
        slots.mark_short(count)
        count += 1
    return count


@pytest.mark.parametrize(
    ("devices", "limit", "expected"),
    [(cpu(), None, 3), (cpu(cores=1), None, 1), (cpu(memory_gib=2.5), None, 2), (cpu(), 1, 1)],
)
def test_cores_memory_and_the_option_limit_the_sharing(devices, limit, expected):
    assert short_jobs_at_once(Slots(devices, limit)) == expected


def test_a_job_keeps_its_device_until_it_is_known_to_be_short():
    slots = Slots(cpu(), None)
    slots.take("first", ["cpu:0"])
    assert slots.free == (0, set())
    slots.mark_short("first")
    assert slots.free == (1, {"cpu:0"})
    slots.take("second", ["cpu:0"])
    slots.release("first")
    assert slots.free == (0, set())


def test_wake_ups_start_jobs_beside_a_short_one_and_none_beside_a_long_one(install):
    site = install()

    def started(name):
        url = f"/jobs/{site.submit(name=name)}"
        wait_for(lambda: site.get(f"{url}/checkpoints")["data"], name, LIMIT_SECONDS)
        return url

    with worker_beside(site, poll_seconds=NEVER):
        short, long = started("short"), started("long")
        waiting = f"/jobs/{site.submit(name='short')}"
        site.client.post(f"{short}/cancel")
        wait_for(lambda: site.get(short)["state"] == "cancelled", "the cancel", LIMIT_SECONDS)
        assert site.get(waiting)["state"] == "queued"
        site.client.post(f"{long}/cancel")
        wait_for(lambda: site.get(waiting)["state"] == "running", "the third", LIMIT_SECONDS)


@pytest.mark.parametrize(
    ("train", "options", "expected"),
    [
        ({"steps": 10_000}, {}, True),
        ({"steps": 10_001}, {}, False),
        ({"steps": 10**6}, {"pause_at": 100}, True),
        ({"steps": 100}, {"devices": [Device(kind="gpu")]}, False),
    ],
)
def test_an_attempt_is_short_by_the_steps_that_it_has_left(tmp_path, train, options, expected):
    np.savez(path := tmp_path / "rows.npz", x=np.eye(8, dtype="float32"), y=np.arange(8) % 2)
    spec = {"task": "classification", "model": "mlp", "data": {"train": path}, "train": train}
    inputs = Trainer(tmp_path).inputs(spec)
    command = Train(job_id="job", inputs=inputs, folder=tmp_path, **options)
    _, dataset, order, _ = loading.build_from_files(command, print)
    assert is_short(command, dataset, order) == expected
