"""Reading a trainer's pipes. A shell plays the trainer."""

import subprocess

from service import protocol
from service.worker import process


def test_an_unreadable_report_fails_the_attempt_and_is_logged(monkeypatch):
    def spawn(pipes, output, takes_tpu):
        script = """echo '{"kind": "unheard_of"}'; sleep 60"""
        return subprocess.Popen(["/bin/sh", "-c", script], stdout=pipes[1], process_group=0)

    monkeypatch.setattr(process, "spawn", spawn)
    trainer = process.TrainerProcess()
    trainer.wait(30)
    trainer.end()
    logged, failure = trainer.take_entries()
    assert "unheard_of" in logged
    assert failure == protocol.Failed(code="internal", message=process.UNREADABLE_REPORT)
