"""What to generate, and what has been generated."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from service.specs.base import ByShape, Count, JsonObject, NonNegative, Section, StorableJson
from service.specs.faults import Fault

MAX_TOKENS = 32_768
MAX_PROMPT_CHARACTERS = 1 << 20

PromptText = Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS), StorableJson]
Messages = Annotated[list[JsonObject], Field(min_length=1)]
Prompt = Annotated[PromptText | Messages, ByShape()]
TokenCount = Annotated[Count, Field(le=MAX_TOKENS)]
FinishReason = Literal["stop", "length"]


class GenerationRequest(Section):
    messages: Messages | None = None
    """A chat, as in the training file. The model's template writes it out."""
    prompt: PromptText | None = None
    """A text to continue as it stands."""
    tools: list[JsonObject] | None = None
    """For the template, beside `messages`."""
    max_tokens: TokenCount = 256
    temperature: NonNegative = 0
    """At 0, each token is the likeliest."""
    top_p: Annotated[NonNegative, Field(le=1)] = 1
    """Draw from the likeliest tokens that together have this probability."""
    seed: Annotated[int, Field(ge=-(2**63), lt=2**64)] | None = None
    """The same seed draws the same text."""
    stop: Annotated[list[Annotated[str, Field(min_length=1)]], Field(max_length=16)] = []
    """The text ends before the first of these."""

    def faults(self) -> Iterator[Fault]:
        if (self.messages is None) == (self.prompt is None):
            yield Fault("messages", "give one of messages and prompt")
        if self.prompt is not None:
            yield from self.without_effect("beside prompt", "tools")


class Generation(BaseModel):
    """All that has been generated so far."""

    text: str = ""
    """Without an end that later tokens may still change."""
    token_ids: list[int] = []
    """Without the token that ends the text."""
    prompt_tokens: int = 0
    finish_reason: FinishReason | None = None
