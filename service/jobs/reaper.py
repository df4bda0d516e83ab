"""Taking work back from lost workers, and removing what nothing names any more.

Every API process and worker runs a reaper, so a dead job is noticed as long as any of them runs.
"""

import logging
import threading
import time

from sqlalchemy import delete, select, union_all

from service.context import Context
from service.jobs import leases
from service.jobs.predictions.leftovers import prediction_orphans
from service.memory import give_back_freed_memory
from service.models import (
    ACTIVE,
    Checkpoint,
    Export,
    File,
    Job,
    Prediction,
    Request,
    Sweep,
    Ticket,
    Worker,
    table_of,
)
from service.models.database import UNAVAILABLE, clock
from service.processes import is_running
from service.scheduling import fleet
from service.storage import StorageError, keys
from service.webhooks import deliveries

logger = logging.getLogger(__name__)

CLEANUP_SECONDS = 6 * 3600
# Longer than any upload or export takes to reach its commit.
ORPHAN_SECONDS = 24 * 3600
WORKER_RECORD_SECONDS = 24 * 3600
# The folders of all jobs at once would keep a reaper from the leases for minutes.
JOBS_CLEANED_AT_ONCE = 20


class Reaper:
    def __init__(
        self, context: Context, delay_seconds: float = 600, orphan_seconds: float = ORPHAN_SECONDS
    ) -> None:
        self._context, self._database = context, context.database
        self._lease, self._orphan_seconds = context.settings.lease_seconds, orphan_seconds
        self._uptime = leases.Uptime(self._lease)
        self._cleanup_at = time.monotonic() + delay_seconds
        self._to_clean: list[str] = []
        """The ids of jobs and predictions."""

    def run(self, stop: threading.Event) -> None:
        while True:
            try:
                self.reap()
            except UNAVAILABLE:
                self._uptime.lose()
            except StorageError as error:
                logger.warning("Storage could not be cleaned up: %s", error)
            except Exception:
                logger.exception("The reaper failed")
            give_back_freed_memory()
            if stop.wait(min(self._lease / 4, 2)):
                return

    def reap(self) -> None:
        # As a writer, since a SQLite that is locked against renewals can still be read.
        with self._database.write() as session:
            dead = [each.id for each in fleet.on_this_host(session) if not is_running(each.pid)]
            overdue = leases.expired(session)
        self._uptime.note()
        if self._uptime.is_fresh:
            overdue = []
        for worker_id in dead:
            with self._database.write() as session:
                fleet.check_out(session, worker_id)
                leases.take_back_from(session, worker_id)
        for work_id in overdue:
            with self._database.write() as session:
                leases.take_back_if_expired(session, work_id)
        older_than = time.time() - self._orphan_seconds
        if self._to_clean:
            for _ in range(min(JOBS_CLEANED_AT_ONCE, len(self._to_clean))):
                work_id = self._to_clean.pop()
                find = orphans if table_of(work_id) is Job else prediction_orphans
                self._context.storage.remove(*find(self._context, work_id, older_than))
        elif time.monotonic() > self._cleanup_at:
            self._cleanup_at = time.monotonic() + CLEANUP_SECONDS
            self._begin_cleanup(older_than)

    def _begin_cleanup(self, older_than: float) -> None:
        with self._database.write() as session:
            time_now = clock(session)
            session.execute(delete(Ticket).where(Ticket.expires < time_now))
            session.execute(delete(Worker).where(Worker.expires < time_now - WORKER_RECORD_SECONDS))
            deliveries.forget_old(session)
        storage = self._context.storage
        tops = (keys.FILES, keys.JOBS, keys.PREDICTIONS, keys.SWEEPS, keys.REQUESTS)
        found = {top: dict(storage.children(top)) for top in tops}
        with self._database.read() as session:
            named = set(map(keys.file_key, session.scalars(select(File.id))))
            named |= set(map(keys.sweep_key, session.scalars(select(Sweep.id))))
            work = {keys.job_key(each): each for each in session.scalars(select(Job.id))}
            predictions = session.scalars(select(Prediction.id))
            work |= {keys.prediction_key(each): each for each in predictions}
        unnamed = found[keys.REQUESTS]
        stored = found[keys.FILES] | found[keys.JOBS] | found[keys.PREDICTIONS] | found[keys.SWEEPS]
        # An empty database beside a full storage is more likely a wrong setting than the truth.
        if work:
            unnamed |= {key: stored[key] for key in stored.keys() - named - work.keys()}
        self._to_clean = [work_id for key, work_id in work.items() if key in stored]
        storage.remove(*(key for key, changed in unnamed.items() if changed < older_than))


def orphans(context: Context, job_id: str, older_than: float) -> list[str]:
    """What the job's ended attempts and exports wrote and never got recorded."""
    storage, folders = context.storage, dict(context.storage.children(keys.job_key(job_id)))
    found = {folder: dict(storage.children(folder)) for folder in folders}
    with context.database.read() as session:
        job = session.get(Job, job_id)
        tables = (select(table.key).where(table.job_id == job_id) for table in (Checkpoint, Export))
        named = set(session.scalars(union_all(*tables)))
        awaited = session.scalars(select(Request.id).where(Request.expires > clock(session)))
        # An export on demand has a folder of its own.
        named |= {key.rpartition("/")[0] for key in named}
        named |= {keys.requested_export_key(job_id, request_id) for request_id in awaited}
    in_use = [keys.init_key(job_id)]
    if job and job.state in ACTIVE:
        in_use.append(keys.attempt_key(job_id, job.attempt))
    return [
        key
        for folder, children in found.items()
        if folder not in in_use
        for key, changed in children.items()
        if key not in named and changed < older_than
    ]
