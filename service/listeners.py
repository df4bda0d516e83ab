"""What follows a change of a job's state, its creation included.

A listener is called with the change's event, inside the change's transaction: what it writes is
committed or rolled back with the change. What cannot be undone, it leaves to `after_commit`.
"""

import logging

from sqlalchemy.orm import Session

from service.context import Context
from service.models import Event, State
from service.models.database import after_commit
from service.sweeps.trials import follow_job
from service.webhooks import deliveries

logger = logging.getLogger(__name__)


def log_change(context: Context, session: Session, event: Event) -> None:
    fields = {"job": event.job_id, "attempt": event.attempt}
    after_commit(session, lambda: logger.info(event.message, extra=fields))


def wake_worker(context: Context, session: Session, event: Event) -> None:
    if event.data["to"] == State.QUEUED:
        after_commit(session, context.dispatcher.wake_for_job)


def wake_streams(context: Context, session: Session, event: Event) -> None:
    # No stream follows a job that did not exist.
    if event.data["from"]:
        after_commit(session, lambda: context.live.announce(event.job_id))


def tell_webhooks(context: Context, session: Session, event: Event) -> None:
    kind = deliveries.STATE_EVENTS.get(event.data["to"])
    if kind and event.job and deliveries.record(session, kind, event, event.job):
        after_commit(session, context.dispatcher.wake_for_delivery)


def tell_sweep(context: Context, session: Session, event: Event) -> None:
    if event.data["from"] and event.job and event.job["sweep"] and follow_job(session, event):
        after_commit(session, context.dispatcher.wake_for_sweep)


STATE_LISTENERS = (log_change, wake_worker, wake_streams, tell_webhooks, tell_sweep)
