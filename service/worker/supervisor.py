"""One attempt: starting its trainer, passing on its reports and ending it in time."""

import math
import threading
import time
from abc import abstractmethod
from concurrent.futures import Future
from contextlib import suppress

from sqlalchemy.orm import Session

from service import protocol
from service.context import Context
from service.data.files import InvalidData
from service.files.sources import Sources
from service.jobs import leases
from service.jobs.recording import Entry
from service.models import State
from service.models.database import UNAVAILABLE
from service.protocol import Failed, Outcome, Permit, Stopped
from service.storage import StorageError
from service.worker.attempt_store import AttemptStore
from service.worker.commands import failure_of
from service.worker.outbox import Outbox
from service.worker.rendezvous import NoPort
from service.worker.role import AttemptContext, Role
from service.worker.threads import start_thread

TICK_SECONDS = 0.1
RETRY_SECONDS = 0.5
# A cancelled trainer gets this long to save where it stands, and other hosts to end theirs.
CANCEL_SECONDS = 10
SILENCE_SECONDS = 60


class Supervisor(Role):
    def __init__(self, context: Context, attempt: AttemptContext) -> None:
        super().__init__(context, attempt)
        self._outbox = Outbox(context.storage, self._retrier)
        self._store = AttemptStore(context, self._claim, self._record, self._announce, self._log)
        self._command: Future[tuple[protocol.DeviceCommand, Sources]] | None = None
        self._sources: Sources | None = None
        self._fetch: Future[None] | None = None
        self._can_save = self._is_held_back = False
        self._saved: set[str] = set()
        self._is_over = threading.Event()
        self._heard_at, self._kill_at = time.monotonic(), math.inf
        self._times_out_at = math.inf

    @abstractmethod
    def _prepare(self) -> Future[tuple[protocol.DeviceCommand, Sources]]: ...

    @abstractmethod
    def _take(self, entry: Entry) -> None:
        """Puts a report in the outbox, and notes `_saved` and `_can_save`."""

    @abstractmethod
    def _record(self, session: Session, entries: list[Entry]) -> None:
        """The row is locked, and its lease renewed."""

    @abstractmethod
    def _orphans(self) -> list[str]:
        """The keys to remove once the attempt has ended."""

    def _announce(self, entries: list[Entry]) -> None:
        """After their commit."""

    def _steer(self) -> None:
        """Passes on to the running trainer what users have changed."""

    def run(self) -> Outcome | None:
        outcome = None
        self._context.reserve.hold()
        start_thread(self._keep_alive)
        try:
            try:
                self._conclude(outcome := self._supervise())
            except leases.LeaseLost:
                raise
            except Exception as error:
                self._give_up(error)
        except leases.LeaseLost:
            self._log.warning("The work is no longer this worker's; its trainer was ended")
        finally:
            self._is_over.set()
            self._trainer.end()
            self._outbox.close()
            self._retrier.end()
        self._clean_up()
        return outcome

    def _supervise(self) -> Outcome:
        self._command = self._prepare()
        self._command.add_done_callback(self._trainer.wake)
        try:
            while True:
                is_connected = self._store.can_wait or self._exchange()
                self._send_messages()
                self._trainer.wait(TICK_SECONDS if is_connected else RETRY_SECONDS)
                if outcome := self._collect() or self._enforce_deadlines():
                    return outcome
        except (InvalidData, StorageError, NoPort) as error:
            return failure_of(error, self._log)

    def _send_messages(self) -> None:
        if self._command:
            if not self._command.done():
                return
            command, self._sources = self._command.result()
            if not self._start(command, self._store.peers.members, self._store.changes):
                return
            self._command = None
        self._steer()
        if self._fetch and self._fetch.done():
            self._fetch.result()
            self._fetch = None
            self._trainer.send(protocol.Fetched())

    def _collect(self) -> Outcome | None:
        """Takes the trainer's reports, and returns how the attempt ended if it has."""
        has_exited = not self._trainer.is_alive
        if has_exited:
            self._trainer.end()
        outcome = self._take_reports() or (self._trainer.explain_exit() if has_exited else None)
        if outcome is None:
            self._store.pending += self._outbox.take()
            outcome = self._store.peers.failure()
        # A machine that shuts down signals the trainer too, which is no fault to count.
        if isinstance(outcome, Stopped) or (_is_lost(outcome) and self._is_leaving):
            return self._stopped()
        return outcome

    def _take_reports(self) -> Outcome | None:
        outcome = None
        for entry in self._trainer.take_entries():
            if not isinstance(entry, str):
                self._heard_at = time.monotonic()
            if isinstance(entry, Outcome):
                outcome = entry
            elif isinstance(entry, protocol.Fetch):
                self._fetch = self._outbox.fetch(entry.folder)
                self._fetch.add_done_callback(self._trainer.wake)
            else:
                self._take(entry)
        return outcome

    @property
    def _is_leaving(self) -> bool:
        is_preempted = self._store.desired.preempted_for is not None
        return self._is_called_off() or is_preempted or self._store.peers.want_to_stop

    def _enforce_deadlines(self) -> Outcome | None:
        now, state = time.monotonic(), self._store.desired.state
        if state != State.RUNNING or self._is_leaving or now >= self._times_out_at:
            if self._kill_at == math.inf:
                self._trainer.send(protocol.Stop())
            grace = CANCEL_SECONDS if state == State.CANCELLING else self._settings.stop_seconds
            self._kill_at = min(self._kill_at, now + grace if self._can_save else now)
        if now >= self._kill_at:
            return self._stopped()
        if now - self._heard_at > (stall := self._settings.stall_seconds):
            message = (
                f"the trainer showed no progress for {stall:g} seconds (TRAINOP_STALL_SECONDS)"
            )
            return Failed(code="worker_lost", message=message)
        return None

    def _stopped(self) -> Outcome:
        if time.monotonic() >= self._times_out_at and self._store.desired.state == State.RUNNING:
            message = "The job ran for its timeout_seconds. Resuming it gives it as long again."
            return Failed(code="timeout", message=message)
        return Stopped()

    def _exchange(self) -> bool:
        lease_ends = self._store.lease_ends
        is_connected = self._store.exchange()
        self._is_held_back = self._outbox.is_behind
        # A trainer that waits for a permit, or for storage, has not stalled.
        if time.monotonic() > lease_ends or self._is_held_back or self._fetch:
            self._heard_at = time.monotonic()
        self._permit()
        return is_connected

    def _keep_alive(self) -> None:
        """A database that hangs holds up the main loop, and the trainer must not give up on it."""
        while not self._is_over.wait(SILENCE_SECONDS / 10):
            self._permit()

    def _permit(self) -> None:
        until = 0 if self._is_held_back else self._store.lease_ends
        silence = max(2 * self._settings.lease_seconds, SILENCE_SECONDS)
        self._trainer.send(Permit(until=until, silence_seconds=silence))

    def _conclude(self, outcome: Outcome) -> None:
        """Ends the trainers first, so no state says that the job is over while it still runs."""
        self._trainer.end()
        self._take_reports()
        if not isinstance(outcome, protocol.Finished) and not self._context.storage.is_remote:
            self._remove_unfinished_files()
        if isinstance(outcome, Failed) and outcome.code == "storage":
            self._context.reserve.release()
        if len(self._claim.members) > 1:
            cause = self._wait_for_peers()
            outcome = cause if cause and _is_lost(outcome) else outcome
        self._store_outcome(self._flush(outcome))

    def _wait_for_peers(self) -> Failed | None:
        """Gives the failure of another host that came before this one's."""
        failure, deadline = self._store.peers.failure(), time.monotonic() + CANCEL_SECONDS
        self._store.changes["state"] = "ended"
        while not self._store.peers.have_ended and time.monotonic() < deadline:
            self._store.exchange()
            time.sleep(TICK_SECONDS)
        latest = self._store.peers.failure()
        return failure if _is_lost(latest) else latest

    def _flush(self, outcome: Outcome) -> Outcome:
        """Waits for storage to have all that was reported. Gives the outcome that then holds."""
        self._outbox.put(outcome)
        try:
            while not self._outbox.is_empty:
                self._store.pending += self._outbox.take()
                if not self._outbox.is_empty:
                    self._store.exchange()
                    time.sleep(TICK_SECONDS)
                    # The uploads get as long again as the trainer had.
                    if self._is_out_of_time(self._store.desired.state == State.CANCELLING):
                        self._log.warning("A checkpoint was not stored in TRAINOP_STOP_SECONDS")
                        return outcome if isinstance(outcome, Failed) else Stopped()
        except StorageError as error:
            return outcome if isinstance(outcome, Failed) else failure_of(error, self._log)
        self._store.pending.pop()
        return outcome

    def _give_up(self, error: Exception) -> None:
        self._trainer.end()
        # Later reports go too: a checkpoint after a gap in the metrics would keep that gap.
        self._store.pending = []
        self._store_outcome(failure_of(error, self._log))

    def _remove_unfinished_files(self) -> None:
        """On a full disk, SQLite needs the room that half a checkpoint takes."""
        storage = self._context.storage
        written = dict(storage.children(self._attempt.key))
        storage.remove(*written.keys() - self._saved)

    def _store_outcome(self, outcome: Outcome) -> None:
        self._store.pending.append(outcome)
        while not self._store.exchange():
            waited = time.monotonic() - self._store.away_since
            if self._is_called_off() and waited > self._settings.lease_seconds:
                self._log.error("The database is away; the job will go on from its last checkpoint")
                return
            time.sleep(RETRY_SECONDS)

    def _clean_up(self) -> None:
        storage = self._context.storage
        storage.evict(self._attempt.key)
        with suppress(StorageError, *UNAVAILABLE):
            storage.remove(*self._orphans())


def _is_lost(outcome: Outcome | None) -> bool:
    return isinstance(outcome, Failed) and outcome.code == "worker_lost"
