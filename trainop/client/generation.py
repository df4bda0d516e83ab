"""Text from a language model."""

import json
from collections.abc import Generator, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, Literal, TypedDict, Unpack

from trainop.client.base import BaseClient, path_of
from trainop.client.errors import ApiError, Unreachable
from trainop.client.replies import Job, Json, Reply
from trainop.client.specs import as_json
from trainop.client.streams import frames

Prompt = str | Iterable[Mapping[str, Any]]
"""A text to continue as it stands, or a chat's messages."""


class Generation(Reply):
    text: str
    finish_reason: str
    tokens: int
    token_ids: list[int]
    prompt_tokens: int
    step: int


class GenerationOptions(TypedDict, total=False):
    checkpoint: Literal["best", "latest"] | int
    max_tokens: int
    temperature: float
    top_p: float
    seed: int | None
    stop: list[str]
    tools: list[Json]


class GenerationClient(BaseClient):
    def generate(
        self, job: Job | str, prompt: Prompt, **options: Unpack[GenerationOptions]
    ) -> Generation:
        """Greedy unless it has a `temperature`. `checkpoint=0` is the model before training."""
        path, body = path_of("jobs", job, "generate"), _body(prompt, options)
        return self._call(Generation, "POST", path, json=body, idempotent=True, is_slow=True)

    def generate_stream(
        self, job: Job | str, prompt: Prompt, **options: Unpack[GenerationOptions]
    ) -> Generator[str | Generation, None, None]:
        """Gives each piece of the text as it is written, and last the whole `Generation`."""
        path, text = path_of("jobs", job, "generate"), ""
        body = _body(prompt, options) | {"stream": True}
        with ExitStack() as stack:
            opening = partial(self._transport.open, "POST", path, json=body, is_slow=True)
            response = self._transport.retrying(lambda: stack.enter_context(opening()))
            for frame in frames(response.iter_bytes(), lambda: None):
                event, data = frame.get("event"), json.loads(frame.get("data", "null"))
                if event == "text":
                    text += data["text"]
                    yield data["text"]
                elif event == "done":
                    yield self._transport.parse(Generation, data | {"text": text})
                    return
                elif event == "error":
                    raise ApiError(data["detail"], data["status"])
        raise Unreachable(f"{self.url} closed the stream before the text had ended")


def _body(prompt: Prompt, options: GenerationOptions) -> Json:
    asked = {"prompt": prompt} if isinstance(prompt, str) else {"messages": list(prompt)}
    return as_json({**asked, **options})
