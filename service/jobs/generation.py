"""Generating a text by many short calls, so that it can be streamed and outlasts a lost worker."""

import secrets
from collections.abc import Iterator

from service.context import Context
from service.jobs import live_predictions
from service.protocol import Generate, Generated
from service.specs.generation import Generation, GenerationRequest

STREAM_SECONDS = 0.15
WHOLE_SECONDS = 0.5


def generate(
    context: Context, job_id: str, name: str | int, request: GenerationRequest, is_streamed: bool
) -> Iterator[tuple[int, Generation]]:
    """The checkpoint's step and the text so far, until that has a `finish_reason`."""
    if request.seed is None:
        request = request.model_copy(update={"seed": secrets.randbits(63)})
    seconds, latest = STREAM_SECONDS if is_streamed else WHOLE_SECONDS, Generation()
    call = Generate(id=secrets.token_hex(16), request=request, token_ids=[], seconds=seconds)
    while not latest.finish_reason:
        call = call.model_copy(update={"token_ids": latest.token_ids})
        # From now on by its step, as another checkpoint may become the best.
        name, answer = live_predictions.ask(context, job_id, name, call)
        assert isinstance(answer, Generated)
        yield name, (latest := answer.generation)
