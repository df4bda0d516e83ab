import json
import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
from pydantic import ValidationError
from sqlalchemy import select, update
from standardwebhooks import Webhook as Verifier
from standardwebhooks import WebhookVerificationError

from service import protocol
from service.jobs import states
from service.models import Delivery, now
from service.webhooks import deliveries, posting
from service.webhooks.posting import post
from service.webhooks.sender import Sender
from service.webhooks.subscriptions import Subscription
from tests.support.installation import body_of, faults, on_both_databases
from tests.support.receiver import Receiver
from tests.support.servers import wait_for


def subscribe(site, receiver, **fields):
    return body_of(site.client.post("/webhooks", json={"url": receiver.url, **fields}), 201)


def listed(site, webhook):
    return site.get(f"/webhooks/{webhook['id']}/deliveries")["data"][::-1]


@contextmanager
def sending(site):
    sender, stop = Sender(site.database, poll_seconds=0.05), threading.Event()
    (thread := threading.Thread(target=sender.run, args=[stop])).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def try_next(site, **options):
    """Without waiting for its time."""
    with site.database.write() as session:
        session.execute(update(Delivery).where(Delivery.due.is_not(None)).values(due=0))
        message = deliveries.claim(session, ())
    result = post(message, **options)
    with site.database.write() as session:
        deliveries.settle(session, message.id, result)


@on_both_databases
def test_each_event_arrives_signed_and_in_order(site):
    with Receiver() as receiver:
        webhook = subscribe(site, receiver)
        attempt = site.start(name="<!channel> & co")
        attempt.save(2, best=(2, 0.75))
        rollback = protocol.Rollback(step=2, learning_rate_scale=0.5)
        attempt.rewind(2, best=(2, 0.75))
        attempt.rewind(2, best=(2, 0.75), rollback=rollback)
        attempt.finish(2)
        site.start().fail()
        site.steer(site.submit(), "cancel")
        with sending(site):
            bodies = receiver.verified(webhook["secret"], 6)
            wait_for(lambda: listed(site, webhook)[-1]["status"], "the record")

    kinds = ["started", "rolled_back", "succeeded", "started", "failed", "cancelled"]
    assert [body["type"] for body in bodies.values()] == [f"job.{kind}" for kind in kinds]
    assert {each["id"]: each["state"] for each in listed(site, webhook)} == dict.fromkeys(
        bodies, "delivered"
    )
    succeeded = list(bodies.values())[2]
    assert succeeded.keys() == {"type", "timestamp", "text", "data"}
    assert succeeded["data"] == site.job(attempt.job_id)
    assert succeeded["text"] == (
        f"&lt;!channel&gt; &amp; co ({attempt.job_id}): Succeeded. "
        "The best accuracy is 0.75, at step 2."
    )
    headers, body = receiver.requests[0]
    with pytest.raises(WebhookVerificationError):
        Verifier(webhook["secret"]).verify(body + b" ", headers)
    assert "secret" not in site.get("/webhooks")["data"][0] | site.get(f"/webhooks/{webhook['id']}")


def test_only_the_events_and_labels_that_were_asked_for_are_recorded(site):
    filters = {"events": ["job.cancelled"], "labels": {"team": "vision", "owner": None}}
    webhook = subscribe(site, Receiver(), **filters)
    wanted = site.start(labels={"team": "vision", "owner": "ada"})
    site.steer(wanted.job_id, "cancel")
    wanted.stop()
    for labels in ({"team": "vision"}, {"team": "speech", "owner": "ada"}):
        site.steer(site.submit(labels=labels), "cancel")
    assert [(each["type"], each["job"]) for each in listed(site, webhook)] == [
        ("job.cancelled", wanted.job_id)
    ]


@on_both_databases
def test_a_delivery_shares_the_fate_of_its_transaction_and_outlives_its_job(site):
    webhook, job_id = subscribe(site, Receiver()), site.submit()
    with pytest.raises(ZeroDivisionError), site.database.write() as session:
        states.cancel(session, states.get_job(session, job_id, lock=True))
        session.flush()
        raise ZeroDivisionError
    assert listed(site, webhook) == []
    site.steer(job_id, "cancel")
    assert site.client.delete(f"/jobs/{job_id}").status_code == 204
    assert [each["job"] for each in listed(site, webhook)] == [job_id]
    assert site.client.delete(f"/webhooks/{webhook['id']}").status_code == 204
    assert not site.database.ask(select(Delivery.id))


def test_failures_are_retried_with_backoff_and_no_redirect_is_followed(site):
    receiver = Receiver(500, 307, "drip")
    webhook, seen = subscribe(site, receiver), []
    sent = body_of(site.client.post(f"/webhooks/{webhook['id']}/test"), 202)

    def attempt(**options):
        try_next(site, **options)
        (found,) = listed(site, webhook)
        seconds = deliveries.seconds_until_due(site.database, ())
        seen.append((found["state"], found["status"], found["error"], seconds))

    attempt()
    with receiver:
        for options in ({}, {}, {"timeout_seconds": 0.5}, {}):
            attempt(**options)

    assert "the connection failed" in seen[0][2]
    assert [each[:3] for each in seen[1:]] == [
        ("pending", 500, "the receiver answered 500"),
        ("pending", 307, "the receiver answered 307, and redirects are not followed"),
        ("pending", None, "the receiver did not answer in 0.5 seconds"),
        ("delivered", 204, None),
    ]
    assert all(most / 2 < each[3] <= most for each, most in zip(seen[2:4], (4, 8), strict=True))
    assert [headers["webhook-id"] for headers, _ in receiver.requests] == [sent["id"]] * 4
    assert json.loads(receiver.requests[0][1])["type"] == "webhook.test"


def test_a_delivery_is_given_up_after_three_days_and_forgotten_after_thirty(site):
    webhook = subscribe(site, Receiver())
    site.client.post(f"/webhooks/{webhook['id']}/test")
    with site.database.write() as session:
        session.execute(update(Delivery).values(created_at=now() - timedelta(days=3, minutes=1)))
    try_next(site)
    for days, states_left in ((29, ["failed"]), (31, [])):
        with site.database.write() as session:
            session.execute(update(Delivery).values(finished_at=now() - timedelta(days=days)))
            deliveries.forget_old(session)
        assert [each["state"] for each in listed(site, webhook)] == states_left


def test_a_slow_receiver_holds_up_neither_jobs_nor_other_receivers(site):
    with Receiver(*["drip"] * 4) as slow, Receiver() as quick, sending(site):
        stuck, webhook = subscribe(site, slow), subscribe(site, quick)
        for _ in range(2):
            site.start().fail()
        assert len(quick.verified(webhook["secret"], 4)) == 4
        assert {each["state"] for each in listed(site, stuck)} == {"pending"}


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"url": "example.com/hook"}, "url"),
        ({"url": "file:///hook"}, "url"),
        # No sender runs here, and these are refused before anything is stored.
        ({"url": "http://169.254.0.1/"}, "url"),
        ({"url": "http://2851995649/"}, "url"),
        ({"url": "http://[::ffff:169.254.0.1]/"}, "url"),
        ({"events": ["job.done"]}, "events[0]"),
        ({"events": []}, "events"),
        ({"label": {}}, "label"),
    ],
)
def test_a_wrong_webhook_is_refused_by_field(site, fields, field):
    response = site.client.post("/webhooks", json={"url": "http://127.0.0.1:9/"} | fields)
    assert list(faults(response)) == [field]
    assert site.get("/webhooks")["data"] == []


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "ALL_PROXY"])
def test_a_wrong_proxy_or_certificate_setting_is_a_failed_try(site, monkeypatch, variable):
    monkeypatch.setattr(posting, "is_loopback", lambda _: False)
    monkeypatch.setenv(variable, "unknown://127.0.0.1:9")
    webhook = subscribe(site, Receiver())
    site.client.post(f"/webhooks/{webhook['id']}/test")
    try_next(site)
    assert "proxy or certificate" in listed(site, webhook)[0]["error"]


@pytest.mark.parametrize(
    "host",
    [
        "100.100.100.200",
        "0x646464c8",
        "[::ffff:100.100.100.200]",
        "[::100.100.100.200]",
        "[64:ff9b::169.254.0.1]",
        "[FD00:EC2:0::0254]",
        "Metadata.Google.Internal.",
    ],
)
def test_a_metadata_server_is_known_in_any_spelling(host):
    # This only parses text: nothing is resolved or sent.
    with pytest.raises(ValidationError, match="metadata server"):
        Subscription(url=f"http://{host}/")


@pytest.mark.parametrize("host", ["[::1]", "[::ffff:127.0.0.1]", "metadata.example.com"])
def test_other_hosts_are_not_taken_for_a_metadata_server(host):
    assert Subscription(url=f"http://{host}/hook").url.path == "/hook"
