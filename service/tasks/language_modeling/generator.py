"""Generating text one token at a time, with a cache of the keys and values so far."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from service.data.tokenizer import TextTokenizer
from service.networks.network import Network
from service.networks.transformer.layout import CachedLayout
from service.networks.transformer.lora import dense_layers
from service.specs.faults import refuse
from service.specs.generation import FinishReason, Generation, GenerationRequest
from service.tasks.language_modeling.messages import BadChat, checked_messages
from service.tasks.language_modeling.replies import encode_prompt
from service.tasks.language_modeling.template import ChatTemplate, encode_marked

# A long prompt is read in pieces, which bounds its attention's memory and each call's time.
PROMPT_TOKENS_AT_ONCE = 256
_TOKENS_OF_CONTEXT = 8
_INCOMPLETE = "\N{REPLACEMENT CHARACTER}"


class TextGenerator:
    def __init__(self, network: Network, tokenizer: TextTokenizer) -> None:
        self._network, self._root, self._tokenizer = network, network.root, tokenizer
        self._architecture = network.root.architecture

    def merge_adapters(self) -> None:
        for layer in dense_layers(self._network).values():
            layer.merge_adapter()

    def start(
        self, request: GenerationRequest, earlier: Sequence[int] = ()
    ) -> Iterator[Generation]:
        if request.messages is None:
            field, stops = "prompt", self._tokenizer.stop_ids
            prompt = encode_prompt(self._tokenizer, request.prompt or "") or stops[:1]
        else:
            field, stops, prompt = "messages", self._template.stop_ids, self._chat(request)
        if len(prompt) >= (longest := self._architecture.longest_row):
            problem = f"has {len(prompt):,} tokens, and the model's longest row has {longest:,}"
            raise refuse(field, problem)
        return self._generate(request, prompt, list(earlier), stops)

    def _chat(self, request: GenerationRequest) -> list[int]:
        try:
            messages = checked_messages(request.messages or [])
            text = self._template.render_whole(messages, request.tools, opens_reply=True)
        except BadChat as error:
            raise refuse("messages", str(error)) from None
        return encode_marked(self._tokenizer, text)[0]

    def _generate(
        self, request: GenerationRequest, prompt: list[int], new: list[int], stops: list[int]
    ) -> Iterator[Generation]:
        limit = min(request.max_tokens, self._architecture.longest_row - len(prompt))
        # Some tokenizers drop the space that begins a text, which a continuation must keep.
        context = self._end_of(prompt) if request.messages is None else []
        before = len(self._decode(context))
        reason: FinishReason | None = None
        unread, cache = prompt + new, self._empty_cache()
        while not reason:
            piece, unread = unread[:PROMPT_TOKENS_AT_ONCE], unread[PROMPT_TOKENS_AT_ONCE:]
            logits, *cache = self._advance(tf.constant(piece, tf.int32), *cache)
            if not unread:
                unread = [draw(logits.numpy(), request, len(new))]
                new = new if unread[0] in stops else new + unread
                reason = "stop" if unread[0] in stops else "length" if len(new) >= limit else None
            text, reason = _settled(self._decode(context + new)[before:], request.stop, reason)
            yield Generation.model_construct(
                text=text, token_ids=new, prompt_tokens=len(prompt), finish_reason=reason
            )

    def _end_of(self, prompt: list[int]) -> list[int]:
        """From the start of a character, which may be spelt as up to four bytes."""
        ends = [prompt[-_TOKENS_OF_CONTEXT - more :] for more in range(4)]
        return next((each for each in ends if _INCOMPLETE not in self._decode(each)), ends[0])

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.backend.decode(ids))

    @cached_property
    def _template(self) -> ChatTemplate:
        return ChatTemplate(self._tokenizer, "messages")

    def _empty_cache(self) -> list[tf.Tensor]:
        architecture = self._architecture
        shape = [1, architecture.key_heads or architecture.heads, 0, architecture.head_width]
        return [tf.zeros(shape, self._root.compute_dtype)] * (2 * architecture.layers)

    @cached_property
    def _advance(self) -> Any:
        """From the next tokens and the cache to the last one's logits and the new cache."""

        def advance(token_ids: tf.Tensor, *cache: tf.Tensor) -> list[tf.Tensor]:
            layout = CachedLayout(self._architecture, token_ids, cache)
            last = self._root.decode(layout, training=False)[-1:]
            return [self._root.vocabulary(last.dtype).logits(last)[0], *layout.cache]

        cache = (
            tf.TensorSpec([1, each.shape[1], None, each.shape[3]], each.dtype)
            for each in self._empty_cache()
        )
        function = tf.function(advance, autograph=False)
        return function.get_concrete_function(tf.TensorSpec([None], tf.int32), *cache)


def draw(logits: NDArray[np.float32], request: GenerationRequest, number: int) -> int:
    """It follows from the seed and the token's `number`, so another worker can take over."""
    if not request.temperature:
        return int(logits.argmax())
    with np.errstate(over="ignore"):
        weights = np.exp((logits.astype(np.float64) - logits.max()) / request.temperature)
    order = np.argsort(-logits) if request.top_p < 1 else np.arange(len(logits))
    sums = np.cumsum(weights[order])
    total = sums[np.searchsorted(sums[:-1], request.top_p * sums[-1])]
    share = np.random.default_rng([(request.seed or 0) % 2**64, number]).random()
    return int(order[np.searchsorted(sums[:-1], share * total, side="right")])


def _settled(
    text: str, stops: Sequence[str], reason: FinishReason | None
) -> tuple[str, FinishReason | None]:
    """Up to the first of `stops`, and without an end that may yet become a letter or a stop."""
    if found := [text.index(stop) for stop in stops if stop in text]:
        return text[: min(found)], "stop"
    if reason:
        return text, reason
    text = text.rstrip(_INCOMPLETE)
    return text[: max(len(text) - max(map(len, stops), default=1) + 1, 0)], None
