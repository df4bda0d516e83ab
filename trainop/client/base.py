"""What all of the client's methods use: its connection, typed calls, pages and paths."""

import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any, Literal, Protocol, Self, TypedDict, TypeVar, cast
from urllib.parse import quote

from trainop.client import replies
from trainop.client.errors import NotFound, TimedOut
from trainop.client.replies import Json
from trainop.client.specs import Spec, as_json, load_spec
from trainop.client.transport import TRANSIENT_ERRORS, Outage, ReplyT, Transport
from trainop.client.uploads import OnUpload, Uploader

DEFAULT_URL = "http://localhost:8700"
MAX_FILES_SEARCHED = 5000
# Between these, a wait asks again after a twentieth of the time that it has taken so far.
MIN_POLL_SECONDS, MAX_POLL_SECONDS = 0.05, 1

CheckpointName = Literal["best", "latest"] | int


class ReadOptions(TypedDict, total=False):
    header: bool | None
    separator: str | None
    encoding: str | None
    sheet: str | None


class HasId(Protocol):
    id: str


class HasState(HasId, Protocol):
    state: replies.State


Work = TypeVar("Work", bound=HasState)


class BaseClient:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 60,
        retries: int = 5,
        reconnect_seconds: float = 600,
        page_size: int = 1000,
    ) -> None:
        url = (url or os.environ.get("TRAINOP_URL") or DEFAULT_URL).strip()
        token = (os.environ.get("TRAINOP_TOKEN", "") if token is None else token).strip()
        self._transport = Transport(url, token, timeout, retries)
        self._reconnect_seconds, self._page_size = reconnect_seconds, page_size
        self.url = self._transport.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def _call(self, model: type[ReplyT], method: str, path: str, **options: Any) -> ReplyT:
        return self._transport.parse(model, self._transport.call(method, path, **options))

    def _pages(
        self,
        model: type[ReplyT],
        path: str,
        filters: Json,
        limit: int | None = None,
        cursor: str = "id",
    ) -> Iterator[ReplyT]:
        def items() -> Iterator[ReplyT]:
            params = {**filters, "limit": min(limit or self._page_size, self._page_size)}
            while True:
                page = self._call(replies.Page, "GET", path, params=params)
                yield from (self._transport.parse(model, item) for item in page.data)
                if not (page.has_more and page.data):
                    return
                params["after"] = page.data[-1][cursor]

        return islice(items(), limit)

    def _submit(
        self,
        model: type[ReplyT],
        path: str,
        spec: Spec,
        key: str | None,
        on_upload: OnUpload | None,
    ) -> ReplyT:
        body = self._with_stored_files(spec, on_upload)
        headers = {"Idempotency-Key": quote(os.fsencode(key or uuid.uuid4().hex))}
        return self._call(
            model, "POST", path, json=body, headers=headers, idempotent=True, is_slow=True
        )

    def _wait(
        self,
        resource: str,
        work: Work,
        timeout: float | None,
        on_progress: Callable[[Work], object] | None = None,
    ) -> Work:
        def has_finished(now: Work) -> bool:
            if on_progress:
                on_progress(now)
            return now.state in replies.FINISHED

        return self._poll(resource, work, has_finished, timeout)

    def _poll(
        self,
        resource: str,
        work: Work,
        is_done: Callable[[Work], bool],
        timeout: float | None = None,
    ) -> Work:
        began, outage = time.monotonic(), self._outage()
        path, model = path_of(resource, work), cast(Any, type(work))
        while not is_done(work):
            left = MAX_POLL_SECONDS if timeout is None else began + timeout - time.monotonic()
            if left <= 0:
                raise TimedOut(f"{work.id} is still {work.state} after {timeout:g} seconds")
            interval = max((time.monotonic() - began) / 20, MIN_POLL_SECONDS)
            time.sleep(min(interval, MAX_POLL_SECONDS, left))
            try:
                work = self._transport.parse(model, self._transport.once("GET", path))
                outage.end()
            except TRANSIENT_ERRORS as error:
                outage.back_off(error)
        return work

    def _outage(self) -> Outage:
        return Outage(self._reconnect_seconds)

    def _uploader(self, on_upload: OnUpload | None) -> Uploader:
        stored = partial(self._pages, replies.File, "/files", {}, MAX_FILES_SEARCHED)
        return Uploader(self._transport, stored, on_upload)

    def _with_stored_files(self, spec: Spec, on_upload: OnUpload | None) -> Json:
        document = as_json(spec) if isinstance(spec, Mapping) else load_spec(spec)
        self._uploader(on_upload).store_files_of(document)
        return document


def id_of(item: HasId | str) -> str:
    return item if isinstance(item, str) else item.id


def path_of(*parts: HasId | str) -> str:
    names = list(map(id_of, parts))
    for name in names:
        # Such a name would lead to another route.
        if not name.strip(".") or "/" in name:
            raise NotFound(f'"{name}" is not an id', 404)
    return "".join(f"/{quote(name, errors='replace')}" for name in names)


def listed(values: str | Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)
