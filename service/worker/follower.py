"""A worker's part in an attempt of which another is the chief. It stores nothing but its log."""

import time
from typing import Any

from service.jobs import leases
from service.jobs.context import Context
from service.jobs.job_logs import append_log
from service.jobs.keys import attempt_key
from service.jobs.members import read_members, update_member
from service.models.database import UNAVAILABLE
from service.protocol import Failed, Outcome
from service.worker.orders import failure_of, prepare_order
from service.worker.role import Post, Role

TICK_SECONDS = 0.2


class Follower(Role):
    def __init__(self, context: Context, post: Post) -> None:
        super().__init__(context, post)
        self._members, self._output = post.claim.members, ""
        self._news: dict[str, Any] = {}

    def run(self) -> Outcome | None:
        outcome = None
        self._log.info("Joining the job as host %d", self._claim.rank)
        try:
            try:
                outcome = self._follow()
            except leases.LeaseLost:
                raise
            except Exception as error:
                outcome = failure_of(error, self._log)
            self._trainer.end()
            self._take_reports()
            failure = outcome if isinstance(outcome, Failed) else None
            self._news |= {"state": "ended", "failure": failure}
            while not self._exchange() and not self._is_out_of_time(self._leaving.is_set()):
                time.sleep(TICK_SECONDS)
        except leases.LeaseLost:
            self._log.info("The attempt is over")
        finally:
            self._trainer.end()
            self._patience.end()
            self._context.storage.evict(attempt_key(*self._attempt))
        return outcome

    def _follow(self) -> Outcome | None:
        self._news["state"] = "running"
        order = prepare_order(self._context, self._claim, self._devices, self._patience)
        is_sent = False
        while self._members[0].state != "ended" and not self._is_out_of_time(
            self._leaving.is_set()
        ):
            if self._leaving.is_set() and self._members[self._claim.rank].state == "running":
                self._news["state"] = "leaving"
            self._exchange()
            if not is_sent and order.done():
                is_sent = self._start_training(order.result()[0], self._members, self._news)
            time.sleep(TICK_SECONDS)
            if not self._trainer.is_alive:
                self._trainer.end()
                return self._take_reports() or self._trainer.explain_exit()
            if outcome := self._take_reports():
                return outcome
        return None

    def _take_reports(self) -> Outcome | None:
        entries = self._trainer.take_entries()
        self._output += "".join(entry for entry in entries if isinstance(entry, str))
        return next((entry for entry in entries if isinstance(entry, Outcome)), None)

    def _exchange(self) -> bool:
        """False while the database is away."""
        attempt, rank = self._attempt, self._claim.rank
        lines, newline, rest = self._output.rpartition("\n")
        try:
            if self._news or newline:
                with self._context.database.write() as session:
                    job = leases.lock(session, attempt)
                    update_member(job, rank, **self._news)
                    if newline:
                        marked = (f"[host {rank}] {line}\n" for line in lines.split("\n"))
                        append_log(session, job, "".join(marked))
                self._news, self._output = {}, rest
            with self._context.database.read() as session:
                self._members = read_members(leases.read_wishes(session, attempt).members)
        except UNAVAILABLE:
            return False
        return True
