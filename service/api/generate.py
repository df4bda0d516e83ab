"""Text from a language model, whole or as it is written."""

from collections.abc import Callable, Generator, Iterator
from itertools import chain
from typing import ClassVar

from flask import Response
from pydantic import BaseModel

from service import strict_json
from service.api.bodies import read_json
from service.api.openapi import Resource, checked
from service.api.predict import waiting_for_a_model
from service.api.problems import as_problem
from service.api.shared import context, reply
from service.api.sockets import hang_up_check
from service.api.streams import EVENT_STREAM, live_reply
from service.context import Context
from service.errors import Unavailable
from service.jobs import generation
from service.specs.generation import FinishReason, Generation, GenerationRequest
from service.specs.init import CheckpointName

blueprint = Resource("generate", __name__)

Progress = Iterator[tuple[int, Generation]]


class GenerateRequest(GenerationRequest):
    media_types: ClassVar[tuple[str, ...]] = ("application/json",)

    stream: bool = False
    """Send the text in pieces, as Server-Sent Events."""
    checkpoint: CheckpointName = "best"
    """0 is the model before training."""


class GenerationView(BaseModel):
    text: str
    finish_reason: FinishReason
    """`length` if the text has reached `max_tokens`, or the model's longest row."""
    tokens: int
    token_ids: list[int]
    prompt_tokens: int
    step: int


@blueprint.operation(
    "POST /jobs/<job_id>/generate", GenerationView, EVENT_STREAM, body=GenerateRequest
)
def generate(job_id: str) -> Response:
    """Answer a chat or continue a text, with a kept checkpoint of a language model.

    A stream has `text` messages, and then `done` with the other fields, or `error` with a problem.
    """
    wanted = checked(GenerateRequest, read_json()[1])
    request = GenerationRequest(**wanted.model_dump(exclude={"stream", "checkpoint"}))
    progress = started(job_id, wanted.checkpoint, request, wanted.stream)
    if not wanted.stream:
        return reply(_view(*finished(progress)))

    def messages() -> Iterator[bytes]:
        for piece, step, latest in pieces(progress):
            yield _message("text", {"text": piece}) if piece else b":\n\n"
            if latest.finish_reason:
                yield _message("done", _view(step, latest).model_dump(exclude={"text"}))

    return event_stream(messages(), lambda problem: _message("error", problem.json))


def started(
    job_id: str, checkpoint: str | int, request: GenerationRequest, is_streamed: bool
) -> Progress:
    """Makes the first call at once, while a refusal can still have its own status."""

    def calls(installation: Context) -> Progress:
        with waiting_for_a_model():
            yield from generation.generate(installation, job_id, checkpoint, request, is_streamed)

    progress = calls(context())
    return chain([next(progress)], progress)


def finished(progress: Progress) -> tuple[int, Generation]:
    has_hung_up = hang_up_check()
    for step, latest in progress:
        if latest.finish_reason:
            return step, latest
        if has_hung_up():
            break
    raise Unavailable("the client closed its side of the connection")


def pieces(progress: Progress) -> Iterator[tuple[str, int, Generation]]:
    """With the text that each call has added."""
    sent = 0
    for step, latest in progress:
        yield latest.text[sent:], step, latest
        sent = max(sent, len(latest.text))


def event_stream(messages: Iterator[bytes], as_message: Callable[[Response], bytes]) -> Response:
    """A failure on the way becomes the last message."""

    def body() -> Generator[bytes, None, None]:
        try:
            yield from messages
        except Exception as error:
            yield as_message(as_problem(error))

    return live_reply(body(), EVENT_STREAM)


def _view(step: int, latest: Generation) -> GenerationView:
    return GenerationView(**dict(latest), tokens=len(latest.token_ids), step=step)


def _message(event: str, data: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (event.encode(), strict_json.dumps(data))
