import math
import threading
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import NamedTuple

import pytest
from sqlalchemy.exc import OperationalError

from service import protocol
from service.api import feeds, streams
from service.api.watcher import MAX_STREAMS
from service.auth.tokens import revoke_token
from tests.support.installation import faults, on_both_databases, refusal, strict_loads
from tests.support.servers import wait_for


class Message(NamedTuple):
    id: str
    kind: str
    data: dict


def parse(body):
    frames = [
        dict(line.split(": ", 1) for line in frame.split("\n"))
        for frame in body.decode().split("\n\n")
        if frame
    ]
    return [
        Message(frame["id"], frame["event"], strict_loads(frame["data"]))
        for frame in frames
        if "data" in frame
    ]


def read(site, url, after=None):
    response = site.client.get(url, headers={"Last-Event-ID": after} if after else {})
    assert (response.status_code, response.mimetype) == (200, "text/event-stream")
    return parse(response.data)


def losses(messages):
    parts = [each.data["series"].get("loss") for each in messages if each.kind == "metrics"]
    return [
        point
        for part in filter(None, parts)
        for point in zip(part["steps"], part["values"], strict=True)
    ]


@pytest.fixture
def follow(monkeypatch):
    """Opens a reply, whose `next` is all that the server has to say so far.

    A stream that was not woken would say keep-alive instead.
    """
    monkeypatch.setattr(streams, "KEEP_ALIVE_SECONDS", 60)
    with ExitStack() as stack:
        yield lambda site, url: stack.enter_context(closing(site.client.get(url))).iter_encoded()


def eventful_job(site):
    attempt = site.start()
    attempt.train(1, [3, 2], grad_norm=[1, 1])
    attempt.save(2)
    attempt.train(3, [math.nan], grad_norm=[math.inf])
    attempt.report(protocol.Event(type="bad_step", step=3, message="two\n\nid: lines"))
    attempt.train(4, [1], grad_norm=[1])
    attempt.finish()
    return attempt


@on_both_databases
def test_the_past_is_told_in_order_and_ends_with_the_job(site):
    attempt = eventful_job(site)
    messages = read(site, f"{attempt.url}/stream")
    assert [int(each.id) for each in messages] == list(range(1, len(messages) + 1))
    assert losses(messages) == [(1, 3), (2, 2), (3, "NaN"), (4, 1)]
    states = [each.data["state"] for each in messages if each.kind == "state"]
    assert states == ["queued", "running", "succeeded"]
    assert messages[-1].data == site.job(attempt.job_id)
    events = [each.data for each in messages if each.kind == "event"]
    listed = site.get(f"{attempt.url}/events")["data"]
    assert events == [event | {"job": attempt.job_id} for event in listed]
    assert losses(read(site, f"{attempt.url}/stream?from_step=4")) == [(4, 1)]


@on_both_databases
@pytest.mark.parametrize("count", [1, 2])
def test_from_every_id_nothing_is_missed_or_repeated(site, count, monkeypatch):
    monkeypatch.setattr(feeds, "SEQUENCES_AT_ONCE", 5)
    ids = [eventful_job(site).job_id for _ in range(count)]
    url = f"/stream?jobs={','.join(ids)}" if count > 1 else f"/jobs/{ids[0]}/stream"

    def by_job(messages):
        pairs = [(each.data.get("job") or each.data["id"], each[1:]) for each in messages]
        return [[message for job, message in pairs if job == job_id] for job_id in ids]

    messages = read(site, url)
    for place, last in enumerate(messages[:-1], 1):
        assert by_job(read(site, url, after=last.id)) == by_job(messages[place:])
    assert site.client.get(url, headers={"Last-Event-ID": messages[-1].id}).status_code == 204


@pytest.mark.parametrize("uses_redis", [False, True])
def test_a_follower_hears_each_change_until_the_end(install, follow, request, uses_redis):
    site = install(redis_url=request.getfixturevalue("redis_server").url if uses_redis else None)
    attempt = site.start()
    stream = follow(site, f"{attempt.url}/stream")
    assert next(stream).startswith(b"retry:")
    assert parse(next(stream))[-1].data["state"] == "running"
    for step in (1, 2):
        attempt.train(step, [step / 2])
        assert losses(parse(next(stream))) == [(step, step / 2)]
    attempt.rewind(1)
    assert [each.data["type"] for each in parse(next(stream))] == ["rewind"]
    attempt.fail()
    assert parse(b"".join(stream))[-1].data["error"]["code"] == "diverged"


def test_a_follower_that_joins_while_the_watcher_looks_is_woken(site, monkeypatch):
    job_id, watcher = site.submit(), site.app.extensions["watcher"]
    is_looking, has_joined, versions = threading.Event(), threading.Event(), watcher._versions

    def slow_versions(job_ids):
        is_looking.set()
        has_joined.wait(60)
        return versions(job_ids)

    monkeypatch.setattr(watcher, "_versions", slow_versions)
    with watcher.following([job_id]):
        is_looking.wait(60)
        with watcher.following([job_id]) as changed:
            site.steer(job_id, "cancel")
            has_joined.set()
            assert changed.wait(60)


def test_the_past_is_thinned_but_what_follows_an_id_is_whole(site):
    attempt = site.start()
    attempt.train(1, [float(step % 7) for step in range(5000)])
    attempt.finish()
    assert len(losses(read(site, f"{attempt.url}/stream"))) <= 2000
    assert len(losses(read(site, f"{attempt.url}/stream", after="1"))) == 5000


def test_a_quiet_stream_is_kept_alive(site, follow, monkeypatch):
    monkeypatch.setattr(streams, "KEEP_ALIVE_SECONDS", 0.01)
    stream = follow(site, f"/jobs/{site.submit()}/stream")
    assert [next(stream) for _ in range(3)][-1] == b": keep-alive\n\n"


@pytest.mark.parametrize("route", ["stream", "logs?follow=true"])
def test_a_connection_that_fails_after_its_read_loses_nothing(site, monkeypatch, route):
    attempt = site.start()
    attempt.report("a line\n")
    attempt.finish()
    whole, read_database = site.client.get(f"{attempt.url}/{route}").data, site.database.read

    @contextmanager
    def failing_at_the_end():
        with read_database() as session:
            yield session
        if threading.current_thread() is threading.main_thread():
            monkeypatch.undo()
            raise OperationalError(None, None, ConnectionResetError())

    following = site.app.extensions["watcher"].following

    def follow_with_a_fault(job_ids):
        monkeypatch.setattr(site.database, "read", failing_at_the_end)
        return following(job_ids)

    monkeypatch.setattr(site.app.extensions["watcher"], "following", follow_with_a_fault)
    assert site.client.get(f"{attempt.url}/{route}").data == whole


def test_wrong_requests_for_a_stream(site):
    job_id, many = site.submit(), ",".join(map(str, range(101)))
    for last_id in ("x", "1,2", "-1", "9" * 30):
        response = site.client.get(f"/jobs/{job_id}/stream", headers={"Last-Event-ID": last_id})
        assert "Last-Event-ID" in refusal(response, 400)
    assert "job_none" in refusal(site.client.get(f"/stream?jobs={job_id},job_none"), 404)
    assert "1 to 100" in faults(site.client.get(f"/stream?jobs={many}"))["jobs"]


def test_open_streams_are_limited_and_a_closed_one_makes_room(site):
    url, watcher = f"/jobs/{site.submit()}", site.app.extensions["watcher"]
    with ExitStack() as others:
        for _ in range(MAX_STREAMS - 1):
            others.enter_context(watcher.following([]))
        with closing(site.client.get(f"{url}/stream")):
            assert "500 streams" in refusal(site.client.get(f"{url}/logs?follow=true"), 429)
        with closing(site.client.get(f"{url}/stream")) as response:
            assert response.status_code == 200


@on_both_databases
def test_the_log_is_read_and_followed(site, follow):
    attempt = site.start()
    attempt.report("<b>one</b>\0\n")
    log = follow(site, f"{attempt.url}/logs?follow=true")
    assert next(log).decode() == "<b>one</b>\ufffd\n"
    attempt.report("tw", "ø\n")
    assert next(filter(None, log)).decode() == "twø\n"
    attempt.report("three\n", protocol.Failed(code="internal", message="Crashed."))
    assert b"".join(log) == b"three\n"

    response = site.client.get(f"{attempt.url}/logs")
    assert response.text == "<b>one</b>\ufffd\ntwø\nthree\n"
    assert response.mimetype == "text/plain"
    assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_a_very_long_log_keeps_its_start_and_its_end(site):
    attempt, parts = site.start(), [letter * 2**20 for letter in "abcdefghijklmnopqrst"]
    for part in parts:
        attempt.report(part)
    start, gap, end = site.client.get(f"{attempt.url}/logs").text.split("\n")
    assert gap == f"[{4 * 2**20:,} characters were left out]"
    assert (start == parts[0], end == "".join(parts[-15:])) == (True, True)


def test_without_the_past_only_what_follows_is_told(site, follow):
    attempt = site.start()
    attempt.train(1, [3, 2])
    chunks = follow(site, f"{attempt.url}/stream?past=false")
    attempt.train(3, [1])
    attempt.finish()
    assert losses(parse(b"".join(chunks))) == [(3, 1)]
    assert site.client.get(f"{attempt.url}/stream?past=false").status_code == 204
    assert losses(read(site, f"{attempt.url}/stream?past=false", after="0"))[0] == (1, 3)


def test_followers_at_the_same_place_share_one_read(site, follow, monkeypatch):
    attempt, watcher = site.start(), site.app.extensions["watcher"]
    followers = [follow(site, f"{attempt.url}/stream") for _ in range(3)]
    later = follow(site, f"{attempt.url}/stream?from_step=2")
    for stream in (*followers, later):
        assert next(stream).startswith(b"retry:") and next(stream)
    # One last look, or the watcher's next would end the sharing before the slowest has read.
    is_resting, is_over, look = threading.Event(), threading.Event(), watcher._versions
    reads, read_next = [], streams.read_next
    monkeypatch.setattr(streams, "read_next", lambda *given: reads.append(1) or read_next(*given))

    def look_after_a_report(job_ids):
        attempt.train(1, [3, 2])
        monkeypatch.setattr(watcher, "_wait", lambda _: is_resting.set() or is_over.wait(60))
        monkeypatch.setattr(watcher, "_versions", look)
        return look(job_ids)

    monkeypatch.setattr(watcher, "_versions", look_after_a_report)
    assert is_resting.wait(60)
    heard = [losses(parse(next(stream))) for stream in (*followers, later)]
    monkeypatch.undo()
    is_over.set()
    assert heard == [[(1, 3), (2, 2)]] * 3 + [[(2, 2)]]
    assert len(reads) == 2


def test_a_long_past_has_one_message_of_metrics_between_two_events(site, monkeypatch):
    monkeypatch.setattr(feeds, "SEPARATE_BATCHES", 4)
    attempt = site.start()
    for step in range(1, 7):
        attempt.train(step, [step])
        if step == 3:
            attempt.save(3)
    attempt.finish()
    messages = read(site, f"{attempt.url}/stream")
    first, second = (each for each in messages if each.kind == "metrics")
    assert losses([first, second]) == [(step, step) for step in range(1, 7)]
    rest = read(site, f"{attempt.url}/stream", after=first.id)
    assert (rest[0].data["type"], losses(rest)) == ("checkpoint", losses([second]))


@pytest.mark.parametrize("route", ["stream?past=false", "logs?follow=true"])
@pytest.mark.parametrize("proof", ["token", "ticket", "nothing"])
def test_a_stream_ends_once_its_reader_may_no_longer_read(site, monkeypatch, route, proof):
    monkeypatch.setattr(streams, "KEEP_ALIVE_SECONDS", 0.01)
    url, headers = f"{site.start().url}/{route}", {}
    if proof != "nothing":
        headers = site.token("read")
    if proof == "ticket":
        ticket = site.client.post("/tickets", headers=headers).json["ticket"]
        url, headers = f"{url}&ticket={ticket}", {}
    with closing(site.client.get(url, headers=headers)) as response:
        pieces = response.iter_encoded()
        assert len(list(islice(pieces, 5))) == 5
        if proof != "nothing":
            with site.database.write() as session:
                revoke_token(session, "read")
        site.token("read")
        assert len(list(islice(pieces, 5))) <= 1


def test_streams_are_still_woken_after_an_unexpected_error(site, follow, monkeypatch):
    attempt, ask, errors = site.start(), site.database.ask, [ZeroDivisionError()]

    def fail_once(query, **parameters):
        if "ids" in parameters and errors:
            raise errors.pop()
        return ask(query, **parameters)

    monkeypatch.setattr(site.database, "ask", fail_once)
    stream = follow(site, f"{attempt.url}/stream?past=false")
    next(stream)
    wait_for(lambda: not errors, "the error")
    for step in (1, 2):
        attempt.train(step, [0.5])
        assert losses(parse(next(stream))) == [(step, 0.5)]
