"""Deliveries as rows: recorded in the transaction of their event, and pending until accepted."""

import html
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from service import strict_json
from service.models import Delivery, Event, Json, State, Webhook, new_id, now
from service.models.database import Clock, Database, clock
from service.webhooks.subscriptions import EventType

STATE_EVENTS: dict[str, EventType] = {
    State.RUNNING: "job.started",
    State.SUCCEEDED: "job.succeeded",
    State.FAILED: "job.failed",
    State.CANCELLED: "job.cancelled",
}
TIMEOUT_SECONDS = 10
# If its sender dies, a delivery is due again after this.
LEASE_SECONDS = 2 * TIMEOUT_SECONDS
MAX_BACKOFF_SECONDS = 600
GIVE_UP_AFTER = timedelta(days=3)
KEEP_FOR = timedelta(days=30)
MAX_TEXT_LENGTH = 1000


class Message(NamedTuple):
    id: str
    webhook_id: str
    url: str
    secret: str
    body: bytes


class Result(NamedTuple):
    status: int | None
    error: str | None


def record(session: Session, kind: EventType, event: Event, job: Json) -> bool:
    """`job` is its view. False if no webhook asks for the event."""
    # A sweep's trials would flood a channel.
    if job["sweep"]:
        return False
    text = event.message
    if job["state"] == State.SUCCEEDED and (best := job["best"]):
        text += f" The best {best['metric']} is {best['value']:.4g}, at step {best['step']:,}."
    return _record(session, kind, event.time, text, job, job["id"])


def record_sweep(session: Session, text: str, sweep: Json) -> bool:
    return _record(session, "sweep.finished", now(), text, sweep, None)


def _record(
    session: Session, kind: EventType, time: datetime, text: str, view: Json, job_id: str | None
) -> bool:
    # Locked against deletion, or the change itself would fail on the foreign key.
    webhooks = session.scalars(select(Webhook).with_for_update(read=True, key_share=True))
    wanting = [each for each in webhooks if kind in each.events and _has(view, each.labels)]
    if wanting:
        subject = f"{view['name']} ({view['id']})" if view["name"] else view["id"]
        # Slack would take <...> for a link or a mention.
        text = html.escape(f"{subject}: {text}"[:MAX_TEXT_LENGTH], quote=False)
        body = _body(kind, time, text, view)
        for webhook in wanting:
            _add(session, webhook, kind, job_id, body)
    return bool(wanting)


def record_test(session: Session, webhook: Webhook) -> Delivery:
    kind, text = "webhook.test", "This is a test of a Trainop webhook."
    return _add(session, webhook, kind, None, _body(kind, now(), text, {"id": webhook.id}))


def _has(view: Json, labels: Json) -> bool:
    own = view["labels"]
    return all(key in own and value in (None, own[key]) for key, value in labels.items())


def _body(kind: str, time: datetime, text: str, data: Json) -> bytes:
    return strict_json.dumps({"type": kind, "timestamp": time, "text": text, "data": data})


def _add(session: Session, to: Webhook, kind: str, job_id: str | None, body: bytes) -> Delivery:
    delivery = Delivery(
        id=new_id("delivery"),
        webhook_id=to.id,
        type=kind,
        job_id=job_id,
        body=body,
        due=clock(session),
    )
    session.add(delivery)
    return delivery


def seconds_until_due(database: Database, skipped_webhooks: Collection[str]) -> float | None:
    """Of the first pending delivery. It is negative if that is overdue."""
    pending = select(Delivery.due - Clock()).where(
        Delivery.due.is_not(None), Delivery.webhook_id.not_in(skipped_webhooks)
    )
    return next((row[0] for row in database.ask(pending.order_by(Delivery.due).limit(1))), None)


def claim(session: Session, skipped_webhooks: Collection[str]) -> Message | None:
    time = clock(session)
    due = select(Delivery).where(Delivery.due <= time, Delivery.webhook_id.not_in(skipped_webhooks))
    first = due.order_by(Delivery.due, Delivery.id).limit(1).with_for_update(skip_locked=True)
    if not (delivery := session.scalar(first)):
        return None
    delivery.due, delivery.attempts = time + LEASE_SECONDS, delivery.attempts + 1
    webhook = session.get_one(Webhook, delivery.webhook_id)
    return Message(delivery.id, webhook.id, webhook.url, webhook.secret, delivery.body)


def settle(session: Session, delivery_id: str, result: Result) -> None:
    delivery = session.get(Delivery, delivery_id, with_for_update=True)
    if delivery is None or delivery.state != "pending":
        return
    delivery.status, delivery.error = result
    if result.error and now() - delivery.created_at < GIVE_UP_AFTER:
        delivery.due = clock(session) + min(2 ** (delivery.attempts - 1), MAX_BACKOFF_SECONDS)
    else:
        delivery.state = "failed" if result.error else "delivered"
        delivery.due, delivery.finished_at = None, now()


def forget_old(session: Session) -> None:
    session.execute(delete(Delivery).where(Delivery.finished_at < now() - KEEP_FOR))
