"""A worker's life: checking in, and claiming work while it has free devices."""

import logging
import threading
from functools import partial

from service.context import Context
from service.devices import explain
from service.jobs import leases
from service.jobs.reaper import Reaper
from service.jobs.states import storable
from service.models import new_id
from service.models.database import UNAVAILABLE
from service.protocol import Failed
from service.scheduling import fleet
from service.scheduling.placement import may_have_work
from service.scheduling.requirements import WorkerResources, read_requirements
from service.sweeps.scheduler import Scheduler
from service.webhooks.sender import Sender
from service.worker.caches import run_cache_trimmer
from service.worker.follower import Follower
from service.worker.job_supervisor import JobSupervisor
from service.worker.model_pool import ModelPool
from service.worker.prediction_supervisor import PredictionSupervisor
from service.worker.request_runner import RequestRunner
from service.worker.role import AttemptContext
from service.worker.slots import Slots
from service.worker.threads import start_thread
from service.worker.warm_pool import WarmPool

logger = logging.getLogger(__name__)


class Agent:
    def __init__(self, context: Context, resources: WorkerResources, slots: int | None) -> None:
        self.id = new_id("worker")
        self.leaving = threading.Event()
        """Once set, running jobs checkpoint and go back to the queue, and no other is claimed."""
        self._drained = threading.Event()
        """As `leaving`, but undoing the drain puts a new one in its place."""
        self._fault: str | None = None
        """Why the worker has to drain itself, until the database knows."""
        self._context, self._resources = context, resources
        self.slots = Slots(resources.devices, slots)
        self._lease = context.settings.lease_seconds
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._warm_pool = WarmPool()
        self.requests = RequestRunner(context, self.id, self._warm_pool, self.leaving)
        self.webhooks = Sender(context.database, context.settings.poll_seconds)
        self.sweeps = Scheduler(context, context.settings.poll_seconds)
        self._models = ModelPool(context, self._warm_pool)
        self._log = logging.LoggerAdapter(logger, {"worker": self.id})
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        self._threads = [
            start_thread(self._context.rpc.serve, self.id, self._models.handle, self.leaving),
            start_thread(self._models.run, self.leaving),
        ]
        self._check_in()
        self._threads += map(start_thread, (self._heartbeat, self._poll, self.requests.run))
        start_thread(Reaper(self._context).run, self._closed)
        start_thread(self.webhooks.run, self._closed)
        start_thread(self.sweeps.run, self._closed)
        start_thread(run_cache_trimmer, self._context, self._closed)
        names = ", ".join(device.name for device in self._resources.devices)
        for warning in explain(self._resources.left_out):
            self._log.warning(warning)
        self._log.info("The worker is ready, with %s", names)

    def work(self) -> None:
        """Starts queued jobs and predictions until none is left that fits the free devices."""
        while claim := self._claim():
            start_thread(self._run_and_release, claim)
            # Devices may be left for another job.
            start_thread(self.work)
            self._wait_for_room(claim.attempt)

    def close(self) -> None:
        self.leaving.set()
        with self._changed:
            self._changed.wait_for(lambda: self.slots.is_idle)
        self._closed.set()
        self.requests.wake()
        self.webhooks.wake()
        self.sweeps.wake()
        for thread in self._threads:
            thread.join()
        self._warm_pool.close()
        try:
            with self._context.database.write() as session:
                fleet.check_out(session, self.id)
        except UNAVAILABLE:
            self._log.warning("The database is away, so the worker will show as lost")

    @property
    def _is_open(self) -> bool:
        return not (self.leaving.is_set() or self._drained.is_set())

    def _claim(self) -> leases.Claim | None:
        with self._changed:
            free = self.slots.free
            if not (self._is_open and free.slots and free.devices):
                return None
            try:
                with self._context.database.read() as session:
                    if not may_have_work(session, self.id):
                        return None
                self._warm_pool.wait_until_ready()
                if not self._is_open:
                    return None
                with self._context.database.write() as session:
                    claim = leases.claim(session, self.id, free, self._lease)
            except UNAVAILABLE:
                return None
            if claim:
                self.slots.take(claim.attempt, claim.members[claim.rank].devices)
            return claim

    def _wait_for_room(self, attempt: leases.Attempt) -> None:
        """Meanwhile Celery gives the wake-ups to other workers."""
        with self._changed:
            self._changed.wait_for(
                lambda: attempt not in self.slots or self.slots.has_room_beside(attempt)
            )

    def _run_and_release(self, claim: leases.Claim) -> None:
        try:
            self._run(claim)
        finally:
            with self._changed:
                self.slots.release(claim.attempt)
                self._changed.notify_all()
        self.work()

    def _mark_short(self, attempt: leases.Attempt) -> None:
        with self._changed:
            if attempt in self.slots:
                self.slots.mark_short(attempt)
                self._changed.notify_all()

    def _run(self, claim: leases.Claim) -> None:
        names = claim.members[claim.rank].devices
        count = read_requirements(claim.work.needs).devices_per_host
        devices = [device for device in self._resources.devices if device.name in names][:count]
        trainer = self._warm_pool.take(takes_tpu=devices[0].kind == "tpu")
        drained = self._drained

        def is_called_off() -> bool:
            return self.leaving.is_set() or drained.is_set()

        # In a thread, as a claim may hold the lock while it waits for the database.
        mark_short = partial(start_thread, self._mark_short, claim.attempt)
        left_out = self._resources.left_out
        attempt = AttemptContext(claim, devices, trainer, is_called_off, left_out, mark_short)
        chief = PredictionSupervisor if claim.prediction else JobSupervisor
        outcome = (Follower if claim.rank else chief)(self._context, attempt).run()
        if isinstance(outcome, Failed) and outcome.is_fault_of_host:
            self._log.error("The worker drains, or every job would fail: %s", outcome.message)
            self._fault = f"It drained itself, or every job would fail: {storable(outcome.message)}"
            self._drained.set()

    def _poll(self) -> None:
        """For a wake-up that was lost or went to another worker, and for jobs on several hosts."""
        while not self._closed.wait(self._context.settings.poll_seconds):
            # While the database hangs, one look is enough.
            if self._changed.acquire(blocking=False):
                self._changed.release()
                start_thread(self.work)

    def _heartbeat(self) -> None:
        while not self._closed.wait(min(self._lease / 4, 2)):
            try:
                self._check_in()
            except UNAVAILABLE:
                continue
            except Exception:
                self._log.exception("The worker could not check in")

    def _check_in(self) -> None:
        fault = self._fault
        with self._context.database.write() as session:
            worker = fleet.check_in(
                session, self.id, self.slots.count, self._resources, self._lease
            )
            # Or a job on several hosts could enlist it while its own jobs checkpoint.
            if self.leaving.is_set():
                fleet.begin_to_stop(worker)
            elif fault and worker.state != "stopped":
                fleet.drain(session, self.id, fault)
        if fault:
            self._fault = None
        if worker.state == "draining" and self._is_open:
            self._log.info("The worker is drained: its jobs go back to the queue")
            self._drained.set()
        elif worker.state == "active" and self._drained.is_set() and not self._fault:
            self._log.info("The drain is undone: the worker takes jobs again")
            self._drained = threading.Event()
            start_thread(self.work)
