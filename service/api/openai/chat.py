"""`/v1/models` and `/v1/chat/completions`"""

import time
from collections.abc import Iterator
from typing import Annotated, Literal

from flask import Response
from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy.orm import Session

from service import strict_json
from service.api.bodies import read_json
from service.api.generate import Progress, event_stream, finished, pieces, started
from service.api.openai.models import FINE_TUNES, find_model
from service.api.openai.shared import Body, Listed, blueprint, error_of, listed
from service.api.openapi import checked
from service.api.shared import context, reply
from service.api.streams import EVENT_STREAM
from service.models import Job, Json, State, new_id
from service.specs.base import Name
from service.specs.faults import Fault
from service.specs.generation import Generation, GenerationRequest, Messages, TokenCount
from service.specs.patterns import one_as_list

MAX_MODELS_LISTED = 1000
DEFAULT_MAX_TOKENS = 1024
# Each is accepted only with its default, which changes nothing.
_UNSUPPORTED = (
    "n",
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "logprobs",
    "response_format",
    "tools",
    "store",
)


class ChatRequest(Body):
    model: Name
    """A job's `fine_tuned_model`, one of its checkpoints, or the base that it started from."""
    messages: Messages
    max_completion_tokens: TokenCount | None = None
    max_tokens: TokenCount = DEFAULT_MAX_TOKENS
    temperature: float = 1
    top_p: float = 1
    seed: int | None = None
    stop: Annotated[list[str], BeforeValidator(one_as_list)] = []
    stream: bool = False
    stream_options: dict[str, bool] = {}
    user: Annotated[str | None, Field(description="It is not used.")] = None
    n: int = 1
    frequency_penalty: float = 0
    presence_penalty: float = 0
    logit_bias: Json = {}
    logprobs: bool = False
    response_format: Json = {"type": "text"}
    tools: list[Json] = []
    store: bool = False

    def faults(self) -> Iterator[Fault]:
        yield from (Fault(name, "is not supported") for name in self.changed(*_UNSUPPORTED))


class ModelObject(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: str


class ChatCompletion(BaseModel):
    id: str
    object: str
    created: int
    model: str
    choices: list[Json]
    usage: dict[str, int] | None = None


def _model(name: str, job: Job) -> ModelObject:
    created = int(job.created_at.timestamp())
    return ModelObject(id=name, created=created, owned_by=job.created_by or "trainop")


@blueprint.operation("GET /v1/models", Listed[ModelObject])
def list_models(session: Session) -> Response:
    """List the newest 1,000 language models that were fine-tuned here."""
    jobs = FINE_TUNES.where(Job.state == State.SUCCEEDED).limit(MAX_MODELS_LISTED)
    return listed([_model(job.id, job) for job in session.scalars(jobs)], MAX_MODELS_LISTED)


@blueprint.operation("GET /v1/models/<path:name>", ModelObject)
def get_model(session: Session, name: str) -> Response:
    """Describe a model."""
    return reply(_model(name, find_model(session, name)[0]))


@blueprint.operation("POST /v1/chat/completions", ChatCompletion, EVENT_STREAM, body=ChatRequest)
def create_chat_completion() -> Response:
    """Answer a chat, as `POST /jobs/{id}/generate` does."""
    wanted = checked(ChatRequest, read_json()[1])
    fields = wanted.model_dump(include=set(GenerationRequest.model_fields) - {"tools"})
    fields["max_tokens"] = wanted.max_completion_tokens or wanted.max_tokens
    request = checked(GenerationRequest, fields)
    with context().database.read() as session:
        job, checkpoint = find_model(session, wanted.model)
    progress = started(job.id, checkpoint, request, wanted.stream)
    head = {"id": new_id("chatcmpl"), "created": int(time.time()), "model": wanted.model}
    if wanted.stream:
        chunks = _chunks(progress, head, wanted.stream_options.get("include_usage", False))
        return event_stream(chunks, lambda problem: _message(error_of(problem)))
    _, whole = finished(progress)
    message = {"role": "assistant", "content": whole.text, "refusal": None}
    choice = {
        "index": 0,
        "message": message,
        "logprobs": None,
        "finish_reason": whole.finish_reason,
    }
    return reply(head | {"object": "chat.completion", "choices": [choice], "usage": _usage(whole)})


def _chunks(progress: Progress, head: Json, with_usage: bool) -> Iterator[bytes]:
    head = head | {"object": "chat.completion.chunk"}

    def chunk(reason: str | None = None, **delta: str) -> bytes:
        return _message(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

    yield chunk(role="assistant", content="")
    for piece, _, latest in pieces(progress):
        yield chunk(content=piece) if piece else b":\n\n"
        if latest.finish_reason:
            yield chunk(latest.finish_reason)
        if latest.finish_reason and with_usage:
            yield _message(head | {"choices": [], "usage": _usage(latest)})
    yield b"data: [DONE]\n\n"


def _usage(whole: Generation) -> dict[str, int]:
    prompt, new = whole.prompt_tokens, len(whole.token_ids)
    return {"prompt_tokens": prompt, "completion_tokens": new, "total_tokens": prompt + new}


def _message(data: object) -> bytes:
    return b"data: %s\n\n" % strict_json.dumps(data)
