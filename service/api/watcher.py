"""One thread that notices changes to jobs, and wakes the streams that follow them."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from redis import RedisError
from redis.client import PubSub
from sqlalchemy import bindparam, select

from service.context import Context
from service.errors import TooMany
from service.messaging.live import CHANGES_CHANNEL
from service.models import Job
from service.models.database import UNAVAILABLE

logger = logging.getLogger(__name__)

MAX_STREAMS = 500
POLL_SECONDS = 0.1
# In its first second, as a job that has just been submitted changes quickly.
FIRST_POLL_SECONDS = 0.02
# With Redis to tell of changes, the database is asked only for those that it missed.
SAFETY_POLL_SECONDS = 1.0
# Many followers hear of changes less often, and more at a time, which leaves time for requests.
REST_SECONDS_A_FOLLOWER = 0.002

Result = TypeVar("Result")
Versions = dict[threading.Event, list[object]]

_VERSIONS = select(Job.id, Job.sequence, Job.log_size).where(
    Job.id.in_(bindparam("ids", expanding=True))
)


class Watcher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._followers: dict[threading.Event, Collection[str]] = {}
        self._thread: threading.Thread | None = None
        self._subscription: PubSub | None = None
        self._reads: dict[Hashable, tuple[threading.Lock, list[Any]]] = {}

    @property
    def stream_count(self) -> int:
        return len(self._followers)

    def check_limit(self) -> None:
        if self.stream_count >= MAX_STREAMS:
            raise TooMany(f"{MAX_STREAMS} streams are open already, which is the limit")

    @contextmanager
    def following(self, job_ids: Collection[str]) -> Iterator[threading.Event]:
        """An event that is set whenever one of the jobs may have changed."""
        changed = threading.Event()
        with self._lock:
            self._followers[changed] = job_ids
            if self._thread is None:
                self._thread = threading.Thread(target=self._watch, daemon=True)
                self._thread.start()
        try:
            yield changed
        finally:
            with self._lock:
                del self._followers[changed]

    def shared(self, key: Hashable, read: Callable[[], Result]) -> Result:
        """For a follower that has been woken: one read serves all who are at the same place.

        It is no older than the look that woke the follower, and a later change wakes it again.
        """
        turn, found = self._reads.setdefault(key, (threading.Lock(), []))
        with turn:
            if not found:
                found.append(read())
        result: Result = found[0]
        return result

    def _watch(self) -> None:
        # For each follower, as one may join between a change and the look that finds it.
        told: Versions = {}
        began = time.monotonic()
        while True:
            with self._lock:
                if not (followers := dict(self._followers)):
                    self._thread, self._reads = None, {}
                    self._unsubscribe()
                    return
            try:
                told = self._wake(followers, told)
                self._wait(FIRST_POLL_SECONDS if time.monotonic() < began + 1 else POLL_SECONDS)
            except Exception as error:
                if not isinstance(error, UNAVAILABLE):
                    logger.exception("The streams could not be woken")
                time.sleep(SAFETY_POLL_SECONDS)

    def _wake(self, followers: dict[threading.Event, Collection[str]], told: Versions) -> Versions:
        versions = self._versions({each for ids in followers.values() for each in ids})
        seen = {changed: [versions[each] for each in ids] for changed, ids in followers.items()}
        woken = [changed for changed in seen if seen[changed] != told.get(changed)]
        self._reads = {}
        for changed in woken:
            changed.set()
        time.sleep(len(woken) * REST_SECONDS_A_FOLLOWER)
        return seen

    def _versions(self, job_ids: set[str]) -> dict[str, object]:
        rows = self._context.database.ask(_VERSIONS, ids=list(job_ids))
        return dict.fromkeys(job_ids) | {row.id: tuple(row) for row in rows}

    def _wait(self, seconds_without_redis: float) -> None:
        if redis := self._context.live.redis:
            try:
                if self._subscription is None:
                    self._subscription = redis.pubsub()
                    self._subscription.subscribe(CHANGES_CHANNEL)
                self._subscription.get_message(timeout=SAFETY_POLL_SECONDS)
                time.sleep(0.01)
                while self._subscription.get_message():
                    pass
                return
            except Exception as error:
                self._unsubscribe()
                if not isinstance(error, RedisError):
                    raise
        time.sleep(seconds_without_redis)

    def _unsubscribe(self) -> None:
        subscription, self._subscription = self._subscription, None
        if subscription:
            subscription.close()
