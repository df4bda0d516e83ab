"""Following a job's stream and its log, across broken connections."""

import json
from collections.abc import Callable, Generator, Iterable, Iterator

import httpx

from trainop.client.errors import Unreachable
from trainop.client.replies import Event, Job, Json, Metrics
from trainop.client.transport import TRANSIENT_ERRORS, Outage, Transport

Message = Metrics | Event | Job

REPLY_TYPES: dict[str, type[Message]] = {"metrics": Metrics, "event": Event, "state": Job}


def messages(
    transport: Transport, outage: Outage, path: str, params: Json
) -> Generator[Message, None, None]:
    headers: dict[str, str] = {}
    while True:
        last_id = headers.get("Last-Event-ID")
        try:
            with transport.open("GET", path, params=params, headers=headers) as response:
                # Only this says that the end has come: a proxy may close a stream cleanly.
                if response.status_code == 204:
                    return
                _check_type(transport, response, "text/event-stream")
                for frame in frames(response.iter_bytes(), outage.end):
                    if "id" in frame:
                        headers["Last-Event-ID"] = frame["id"]
                    if model := REPLY_TYPES.get(frame.get("event", "")):
                        yield transport.parse(model, json.loads(frame["data"]))
            if headers.get("Last-Event-ID") == last_id:
                raise Unreachable(f"{transport.url} keeps closing the stream")
        except TRANSIENT_ERRORS as error:
            outage.back_off(error)


def followed_log(transport: Transport, outage: Outage, path: str) -> Generator[str, None, None]:
    """Each connection starts at the log's start, so what was given before is passed over."""
    given = 0
    while True:
        try:
            with transport.open("GET", path, params={"follow": True}, is_slow=True) as response:
                _check_type(transport, response, "text/plain")
                outage.end()
                read = 0
                for text in response.iter_text():
                    if new := text[max(given - read, 0) :]:
                        given += len(new)
                        yield new
                    read += len(text)
            return
        except TRANSIENT_ERRORS as error:
            outage.back_off(error)


def _check_type(transport: Transport, response: httpx.Response, media_type: str) -> None:
    if not response.headers.get("Content-Type", "").startswith(media_type):
        raise transport.not_the_api(f"its answer is not {media_type}")


def frames(chunks: Iterable[bytes], on_chunk: Callable[[], None]) -> Iterator[dict[str, str]]:
    """Whole Server-Sent Events only. httpx's own lines would also end at U+2028 in a name."""
    frame: dict[str, str] = {}
    rest = b""
    for chunk in chunks:
        on_chunk()
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if line := line.removesuffix(b"\r"):
                field, _, value = line.decode().partition(":")
                frame[field] = value.removeprefix(" ")
            else:
                yield frame
                frame = {}
