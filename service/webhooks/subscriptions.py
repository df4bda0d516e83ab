"""Creating and finding webhooks."""

import base64
import secrets
from ipaddress import ip_address, ip_network
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field, HttpUrl
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from service.errors import Conflict, NotFound
from service.job_spec.spec import LabelText
from service.models import Webhook, new_id, now
from service.specs.base import Section

MAX_WEBHOOKS = 100
SECRET_PREFIX = "whsec_"
METADATA_NAMES = ("metadata", "metadata.google.internal", "metadata.goog")
# Those that are not link-local: AWS's and Google's for IPv6, and Alibaba's.
METADATA_ADDRESSES = tuple(map(ip_address, ["fd00:ec2::254", "fd20:ce::254", "100.100.100.200"]))
# Their addresses end in an IPv4 address: mapped, compatible, and translated by NAT64.
EMBEDDING_IPV4 = tuple(map(ip_network, ["::ffff:0:0/96", "::/96", "64:ff9b::/96"]))

EventType = Literal[
    "job.started",
    "job.succeeded",
    "job.failed",
    "job.cancelled",
    "job.rolled_back",
    "sweep.finished",
]


def _is_metadata_server(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host in METADATA_NAMES
    if any(address in network for network in EMBEDDING_IPV4):
        address = ip_address(address.packed[-4:])
    return address.is_link_local or address in METADATA_ADDRESSES


def _refuse_metadata_server(url: HttpUrl) -> HttpUrl:
    if _is_metadata_server((url.host or "").strip("[].")):
        raise ValueError("should not be a link-local address or a cloud's metadata server")
    return url


class Subscription(Section):
    url: Annotated[
        HttpUrl,
        AfterValidator(_refuse_metadata_server),
        Field(examples=["http://localhost:9000/trainop"]),
    ]
    events: Annotated[list[EventType], Field(min_length=1)] = list(get_args(EventType))
    labels: Annotated[dict[LabelText, LabelText | None], Field(max_length=100)] = {}
    """Only jobs that have all of them count. Null stands for any value."""


def create_webhook(session: Session, wanted: Subscription, created_by: str | None) -> Webhook:
    if session.execute(select(func.count(Webhook.id))).scalar_one() >= MAX_WEBHOOKS:
        raise Conflict(f"there are {MAX_WEBHOOKS} webhooks already, which is the limit")
    webhook = Webhook(
        id=new_id("webhook"),
        url=str(wanted.url),
        secret=SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode(),
        events=list(dict.fromkeys(wanted.events)),
        labels=wanted.labels,
        created_by=created_by,
        created_at=now(),
    )
    session.add(webhook)
    return webhook


def get_webhook(session: Session, webhook_id: str, *, lock: bool = False) -> Webhook:
    if webhook := session.get(Webhook, webhook_id, with_for_update=lock or None):
        return webhook
    raise NotFound(f"there is no webhook {webhook_id}")
