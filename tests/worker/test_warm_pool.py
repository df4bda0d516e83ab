"""Real trainer processes, forked and spawned."""

import os
import signal
from contextlib import closing

import pytest

from service import protocol
from service.devices import Device
from service.processes import is_running
from service.worker import warm_pool
from tests.support.servers import wait_for
from tests.support.stack import children


@pytest.fixture(scope="module")
def pool():
    with closing(warm_pool.WarmPool()) as opened:
        yield opened


def parent_of(process):
    return next(
        pid for pid in [os.getpid(), *children(os.getpid())] if process.pid in children(pid)
    )


def weights_from(pool, trainer, job):
    process, folder = pool.take(), trainer.folder / str(len(list(trainer.folder.glob("*"))))
    process.send(protocol.Permit(until=1e18, silence_seconds=600))
    process.send(
        protocol.Train(
            job_id="job_test", inputs=trainer.inputs(job), folder=folder, devices=[Device()]
        )
    )
    while not isinstance(entry := process.next_entry(120), protocol.Outcome | None):
        if isinstance(entry, protocol.Fetch):
            process.send(protocol.Fetched())
    process.end()
    assert isinstance(entry, protocol.Finished), entry
    return max(folder.glob("step-*/weights.safetensors")).read_bytes()


def test_a_forked_trainer_gives_the_bytes_of_a_new_one_whatever_ran_before(
    pool, trainer, penguins, monkeypatch
):
    job = {
        "task": "classification",
        "model": {"type": "mlp", "hidden": [8], "dropout": 0.5},
        "data": {"train": penguins, "target": "species"},
        "train": {"steps": 9},
    }
    other = job | {"train": {"steps": 9, "precision": "mixed_bfloat16", "seed": 1}}
    before, forked = (weights_from(pool, trainer, each) for each in (other, job))
    monkeypatch.setattr(warm_pool, "has_libtpu", lambda: True)
    with closing(warm_pool.WarmPool()) as without_forks:
        assert before != forked == weights_from(without_forks, trainer, job)


def test_the_worker_learns_how_a_forked_trainer_ended(pool):
    process = pool.take()
    assert parent_of(process) != os.getpid()
    os.kill(process.pid, signal.SIGUSR1)
    wait_for(lambda: not process.is_alive, "its end")
    process.end()
    assert "crashed with SIGUSR1" in process.explain_exit().message


def test_a_shutdown_reaches_a_trainer_by_its_own_signal_alone(pool):
    process = pool.take()
    os.kill(server := parent_of(process), signal.SIGTERM)
    later = pool.take()
    assert parent_of(later) == server and process.is_alive
    process.end(), later.end()


def test_a_tpu_job_gets_a_new_process(pool):
    process = pool.take(takes_tpu=True)
    assert parent_of(process) == os.getpid()
    process.end()


def test_a_killed_fork_server_takes_its_trainers_along_and_is_replaced(pool):
    lost = pool.take()
    os.kill(server := parent_of(lost), signal.SIGKILL)
    wait_for(lambda: not lost.is_alive, "its end")
    lost.end()
    assert lost.explain_exit().code == "worker_lost" and not is_running(lost.pid)
    process = pool.take()
    assert parent_of(process) not in (server, os.getpid())
    process.end()


def test_a_failed_import_shows_in_the_trainers_log(tmp_path, monkeypatch):
    (tmp_path / "tensorflow.py").write_text("raise ImportError('no libtensorflow')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with closing(warm_pool.WarmPool()) as broken:
        process = broken.take()
        wait_for(lambda: not process.is_alive, "its end")
        process.end()
        assert "no libtensorflow" in process.explain_exit().message
