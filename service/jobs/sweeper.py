"""Taking jobs back from lost workers, and removing what nothing names any more.

Every API process and worker sweeps, so a dead job is noticed as long as any of them runs.
"""

import logging
import threading
import time

from sqlalchemy import delete, select, union_all

from service.jobs import fleet, keys, leases
from service.jobs.context import Context
from service.memory import give_back_freed_memory
from service.models import ACTIVE, Checkpoint, Export, File, Job, Ticket, Worker
from service.models.database import UNAVAILABLE, clock
from service.processes import is_running, pid_space
from service.storage import StorageError

logger = logging.getLogger(__name__)

FIRST_TIDY_SECONDS = 600
TIDY_SECONDS = 6 * 3600
# Longer than any upload or export takes to reach its commit.
ORPHAN_SECONDS = 24 * 3600
WORKER_RECORD_SECONDS = 24 * 3600
# The folders of all jobs at once would keep a sweeper from the leases for minutes.
JOBS_TIDIED_A_SWEEP = 20


class Sweeper:
    def __init__(self, context: Context) -> None:
        self._context, self._database = context, context.database
        self._lease = context.settings.lease_seconds
        self._contact = leases.Contact(self._lease)
        self._tidy_at = time.monotonic() + FIRST_TIDY_SECONDS
        self._untidy: list[str] = []

    def run(self, stop: threading.Event) -> None:
        while True:
            try:
                self.sweep()
            except UNAVAILABLE:
                self._contact.lose()
            except StorageError as error:
                logger.warning("Storage could not be tidied: %s", error)
            except Exception:
                logger.exception("A sweep failed")
            give_back_freed_memory()
            if stop.wait(min(self._lease / 4, 2)):
                return

    def sweep(self) -> None:
        # As a writer, since a SQLite that is locked against renewals can still be read.
        with self._database.write() as session:
            here = select(Worker).where(Worker.pid_space == pid_space(), Worker.state != "stopped")
            dead = [worker.id for worker in session.scalars(here) if not is_running(worker.pid)]
            overdue = leases.expired(session)
        self._contact.note()
        if self._contact.is_fresh:
            overdue = []
        for worker_id in dead:
            with self._database.write() as session:
                fleet.check_out(session, worker_id)
                leases.take_back_from(session, worker_id)
        for job_id in overdue:
            with self._database.write() as session:
                leases.take_back_if_expired(session, job_id)
        if dead or overdue:
            self._context.dispatcher.wake()
        older_than = time.time() - ORPHAN_SECONDS
        if self._untidy:
            self._tidy_jobs(older_than, JOBS_TIDIED_A_SWEEP)
        elif time.monotonic() > self._tidy_at:
            self._tidy_at = time.monotonic() + TIDY_SECONDS
            self._begin_tidying(older_than)

    def tidy(self, older_than: float) -> None:
        """At once what the sweeps do bit by bit."""
        self._begin_tidying(older_than)
        self._tidy_jobs(older_than, len(self._untidy))

    def _begin_tidying(self, older_than: float) -> None:
        with self._database.write() as session:
            time_now = clock(session)
            session.execute(delete(Ticket).where(Ticket.expires < time_now))
            session.execute(delete(Worker).where(Worker.expires < time_now - WORKER_RECORD_SECONDS))
        storage = self._context.storage
        found = {top: dict(storage.children(top)) for top in (keys.FILES, keys.JOBS, keys.ERRANDS)}
        with self._database.read() as session:
            files = set(map(keys.file_key, session.scalars(select(File.id))))
            jobs = {keys.job_key(job_id): job_id for job_id in session.scalars(select(Job.id))}
        unnamed = found[keys.ERRANDS]
        # An empty database beside a full storage is more likely a wrong setting than the truth.
        if jobs:
            stored = found[keys.FILES] | found[keys.JOBS]
            unnamed |= {key: stored[key] for key in stored.keys() - files - jobs.keys()}
        self._untidy = [job_id for key, job_id in jobs.items() if key in found[keys.JOBS]]
        storage.remove(*(key for key, changed in unnamed.items() if changed < older_than))

    def _tidy_jobs(self, older_than: float, most: int) -> None:
        for _ in range(min(most, len(self._untidy))):
            self._context.storage.remove(*leftovers(self._context, self._untidy.pop(), older_than))


def leftovers(context: Context, job_id: str, older_than: float) -> list[str]:
    """What the job's ended attempts wrote and never got recorded."""
    storage, folders = context.storage, dict(context.storage.children(keys.job_key(job_id)))
    found = {folder: dict(storage.children(folder)) for folder in folders}
    with context.database.read() as session:
        job = session.get(Job, job_id)
        tables = (select(table.key).where(table.job_id == job_id) for table in (Checkpoint, Export))
        named = set(session.scalars(union_all(*tables)))
    in_use = [keys.init_key(job_id), keys.exports_key(job_id)]
    if job and job.state in ACTIVE:
        in_use.append(keys.attempt_key(job_id, job.attempt))
    return [
        key
        for folder, children in found.items()
        if folder not in in_use
        for key, changed in children.items()
        if key not in named and changed < older_than
    ]
