"""Following jobs live: Server-Sent Events, and the log."""

import re
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from typing import AnyStr

from flask import Response, current_app, request
from sqlalchemy import select
from sqlalchemy.orm import Session
from werkzeug.exceptions import BadRequest

from service.api.access import caller
from service.api.feeds import Feed, Message, read_next
from service.api.openapi import Resource
from service.api.shared import CommaList, Query, Step, context
from service.api.sockets import hang_up_check
from service.api.watcher import Watcher
from service.auth.tokens import Caller, is_still_valid
from service.jobs.job_logs import read_log
from service.jobs.states import get_job
from service.models import FINISHED, Job
from service.models.database import UNAVAILABLE, Database
from service.specs.faults import refuse

blueprint = Resource("streams", __name__)

EVENT_STREAM = "text/event-stream"
KEEP_ALIVE_SECONDS = 10
MAX_JOBS = 100
UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
RESUMING = {"Last-Event-ID": "Go on after this message, with none missed or repeated."}


class StreamQuery(Query):
    from_step: Step = 0
    """Leave out the metrics before this step."""
    past: bool = True
    """If false, tell only what happens from now on."""


class SeveralQuery(StreamQuery):
    jobs: CommaList
    """Ids, separated by commas."""


class LogQuery(Query):
    follow: bool = False


@blueprint.operation("GET /jobs/<job_id>/stream", EVENT_STREAM, also={204: ()}, headers=RESUMING)
def stream_job(job_id: str, query: StreamQuery) -> Response:
    """Follow a job: its past, thinned, and then live until it ends.

    The messages are `metrics`, `event` and `state`.
    """
    return _stream([job_id], query)


@blueprint.operation("GET /stream", EVENT_STREAM, also={204: ()}, headers=RESUMING)
def stream_jobs(query: SeveralQuery) -> Response:
    """Follow several jobs in one stream."""
    if not 1 <= len(query.jobs) <= MAX_JOBS:
        raise refuse("jobs", f"should name from 1 to {MAX_JOBS} jobs")
    return _stream(query.jobs, query)


def _stream(job_ids: list[str], query: StreamQuery) -> Response:
    positions = _positions(len(job_ids))
    with context().database.read() as session:
        jobs = [get_job(session, job_id) for job_id in job_ids]
    pairs = [
        (job, job.sequence if position is None and not query.past else position)
        for job, position in zip(jobs, positions, strict=True)
    ]
    if all(job.state in FINISHED and (position or 0) >= job.sequence for job, position in pairs):
        return Response(status=204)
    feeds = [Feed(job.id, query.from_step, at or 0, is_new=at is None) for job, at in pairs]
    body = _messages(context().database, _watcher(), feeds)
    return live_reply(body, EVENT_STREAM)


def live_reply(body: Generator[AnyStr, None, None], media_type: str) -> Response:
    allowed = _until_revoked(body, context().database, caller())
    return Response(allowed, headers=UNBUFFERED, mimetype=media_type)


def _until_revoked(
    body: Generator[AnyStr, None, None], database: Database, reader: Caller
) -> Iterator[AnyStr]:
    """An idle `body` yields every `KEEP_ALIVE_SECONDS`, so it ends within twice that."""
    checked = time.monotonic()
    with closing(body):
        for piece in body:
            if time.monotonic() - checked >= KEEP_ALIVE_SECONDS:
                checked = time.monotonic()
                with suppress(*UNAVAILABLE):
                    if not is_still_valid(database, reader):
                        return
            yield piece


def _positions(count: int) -> list[int | None]:
    """An id holds one position for each job. 0 is before the job's first message."""
    if not (last_id := request.headers.get("Last-Event-ID", "").strip()):
        return [None] * count
    parts = last_id.split(",")
    if len(parts) != count or not all(re.fullmatch("[0-9]{1,18}", part) for part in parts):
        raise BadRequest("Last-Event-ID is not the id of a message of this stream")
    return list(map(int, parts))


def _messages(
    database: Database, watcher: Watcher, feeds: list[Feed]
) -> Generator[bytes, None, None]:
    with watcher.following([feed.job_id for feed in feeds]) as changed:
        yield b"retry: 1000\n\n"
        is_first = True
        while True:
            changed.clear()
            for place, feed in enumerate(feeds):
                if not feed.is_over:
                    read = partial(read_next, database, feed)
                    messages, feeds[place] = read() if is_first else watcher.shared(feed, read)
                    if messages:
                        yield _frames(messages, place, feeds)
            if all(feed.is_over for feed in feeds):
                return
            is_first, is_idle = False, not any(feed.is_behind for feed in feeds)
            if not changed.wait(KEEP_ALIVE_SECONDS if is_idle else 0.01) and is_idle:
                yield b": keep-alive\n\n"


def _frames(messages: list[Message], place: int, feeds: list[Feed]) -> bytes:
    positions = ["%d" if at == place else str(feed.position) for at, feed in enumerate(feeds)]
    frame = f"id: {','.join(positions)}\nevent: %s\ndata: %s\n\n".encode()
    return b"".join(frame % (sequence, kind.encode(), data) for sequence, kind, data in messages)


@blueprint.operation("GET /jobs/<job_id>/logs", "text/plain")
def get_logs(session: Session, job_id: str, query: LogQuery) -> Response:
    """Read the trainer's output."""
    get_job(session, job_id)
    if not query.follow:
        return Response(read_log(session, job_id)[0], mimetype="text/plain")
    return live_reply(_log(context().database, _watcher(), job_id, hang_up_check()), "text/plain")


def _log(
    database: Database, watcher: Watcher, job_id: str, has_hung_up: Callable[[], bool]
) -> Generator[str, None, None]:
    position, is_first = 0, True
    with watcher.following([job_id]) as changed:
        # Plain text has no keep-alive message whose failure would tell.
        while not has_hung_up():
            changed.clear()
            read = partial(_read_next_log, database, job_id, position)
            news = read() if is_first else watcher.shared((job_id, position), read)
            text, position, is_over = news
            yield text
            if is_over:
                return
            is_first = False
            changed.wait(KEEP_ALIVE_SECONDS)


def _read_next_log(database: Database, job_id: str, position: int) -> tuple[str, int, bool]:
    """The text after `position`, the position after that, and whether no more will come."""
    news = "", position, False
    with suppress(*UNAVAILABLE), database.read() as session:
        state = session.scalar(select(Job.state).where(Job.id == job_id))
        news = *read_log(session, job_id, position), state is None or state in FINISHED
    return news


def _watcher() -> Watcher:
    watcher: Watcher = current_app.extensions["watcher"]
    watcher.check_limit()
    return watcher
