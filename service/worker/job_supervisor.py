"""What an attempt at a job has beyond a `Supervisor`: steering, a timeout, and checkpoints."""

import math
import time
from concurrent.futures import Future

from sqlalchemy.orm import Session

from service import protocol
from service.context import Context
from service.devices import explain
from service.files.sources import Sources
from service.jobs.reaper import orphans
from service.jobs.recording import Entry, Recorder
from service.models import Job
from service.worker.commands import prepare_command
from service.worker.role import AttemptContext
from service.worker.supervisor import Supervisor


class JobSupervisor(Supervisor):
    def __init__(self, context: Context, attempt: AttemptContext) -> None:
        super().__init__(context, attempt)
        job, self._mark_short = attempt.claim.job, attempt.mark_short
        self._recorder = Recorder(context.storage, self._outbox.discard)
        self._adjustments_sent = len(job.adjustments)
        timeout = job.spec["timeout_seconds"] or math.inf
        self._times_out_at = self._store.began + timeout - job.run_seconds

    def _prepare(self) -> Future[tuple[protocol.DeviceCommand, Sources]]:
        return prepare_command(self._context, self._claim, self._devices, self._retrier)

    def _record(self, session: Session, entries: list[Entry]) -> None:
        job = session.get_one(Job, self._attempt.id)
        job.run_seconds = self._claim.job.run_seconds + time.monotonic() - self._store.began
        if self._sources and any(isinstance(entry, protocol.Planned) for entry in entries):
            for stored, file in zip(job.inputs, self._sources.files, strict=True):
                stored.sha256 = file.sha256
        if entries:
            self._recorder.record(session, job, entries)

    def _announce(self, entries: list[Entry]) -> None:
        metrics = [entry for entry in entries if isinstance(entry, protocol.Metrics)]
        self._context.live.announce(*self._attempt, metrics)

    def _steer(self) -> None:
        for stored in self._store.desired.adjustments[self._adjustments_sent :]:
            adjustment = protocol.Adjustment.model_validate(stored)
            self._trainer.send(protocol.Adjust(adjustment=adjustment))
            self._adjustments_sent += 1

    def _take(self, entry: Entry) -> None:
        if isinstance(entry, protocol.Short):
            self._mark_short()
            return
        if isinstance(entry, protocol.Planned):
            entry, self._can_save = self._with_device_warnings(entry), True
        elif isinstance(entry, protocol.Saved):
            self._saved.add(self._context.storage.key(entry.checkpoint.folder))
        self._outbox.put(entry)

    def _with_device_warnings(self, planned: protocol.Planned) -> protocol.Planned:
        """A job that left the choice to the worker hears why it got no accelerator."""
        asked = self._claim.job.spec.get("resources", {}).get("device", "auto")
        if asked != "auto" or self._devices[0].kind != "cpu":
            return planned
        added = [f"The job trains on the CPU. {text}" for text in explain(self._left_out)]
        return planned.model_copy(update={"warnings": [*planned.warnings, *added]})

    def _orphans(self) -> list[str]:
        return orphans(self._context, self._attempt.id, math.inf)
