"""A chat or a pair as tokens, and which of those the model is to learn."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from service.data.tokenizer import TextTokenizer
from service.inputs.text.tokens import encode_plainly
from service.tasks.language_modeling.messages import (
    BadChat,
    Message,
    is_trained,
    reasoning_of,
    without_reasoning,
)
from service.tasks.language_modeling.template import FIELD, MARK, ChatTemplate, encode_marked


class Dialogue(NamedTuple):
    ids: list[int]
    replies: Iterator[range]
    """The places of each, with the token that ends it. Each is found only when it is asked for."""
    texts: Sequence[str]
    """What the user wrote, to warn of."""
    has_empty_reply: bool
    loses_reasoning: bool = False


def encode_prompt(tokenizer: TextTokenizer, text: str) -> list[int]:
    """With the model's start token once, even if the text has one of its own."""
    (ids,), start = encode_plainly(tokenizer, [text]), tokenizer.generation.start_ids
    return ids if ids[: len(start)] == start else start + ids


def encode_pair(tokenizer: TextTokenizer, prompt: str, completion: str) -> Dialogue:
    """A token that straddles the two is split, as generation begins after the prompt's own."""
    start = encode_prompt(tokenizer, prompt) or [tokenizer.end_id]
    ids = encode_prompt(tokenizer, prompt + completion)
    if ids[: len(start)] != start:
        ids = start + _encode_continuation(tokenizer, completion)
    if len(ids) == len(start) or ids[-1] != tokenizer.end_id:
        ids = [*ids, tokenizer.end_id]
    reply = range(len(start), len(ids))
    return Dialogue(ids, iter([reply]), [prompt, completion], not completion.strip())


def _encode_continuation(tokenizer: TextTokenizer, text: str) -> list[int]:
    """Without the space that SentencePiece puts before a text."""
    lead, led, alone = encode_plainly(tokenizer, ["\n", "\n" + text, text])
    return led[len(lead) :] if led[: len(lead)] == lead else alone


def encode_chat(
    tokenizer: TextTokenizer, template: ChatTemplate, messages: list[Message], tools: list[Any]
) -> Dialogue:
    text = template.render_whole(messages, tools, opens_reply=False)
    (ids, ends), stops = encode_marked(tokenizer, text), template.stop_ids
    spelt_stops = re.compile(
        "|".join(re.escape(at) for at in map(tokenizer.backend.id_to_token, stops) if at)
    )

    def reply(at: int) -> range:
        # The first token has nothing before it to be predicted from.
        first = max(bisect_right(ends, _start_of_reply(template, messages, tools, at, text)), 1)
        in_content = len(spelt_stops.findall(messages[at]["content"]))
        endings = (place for place in range(first, len(ids)) if ids[place] in stops)
        for count, place in enumerate(endings):
            if count == in_content:
                return range(first, place + 1)
        raise BadChat(f"the chat template does not end messages[{at}] with its end-of-turn token")

    trained = [at for at, each in enumerate(messages) if is_trained(each)]
    is_empty = (
        not (messages[at]["content"].strip() or "tool_calls" in messages[at]) for at in trained
    )
    lost = [at for at in trained if reasoning_of(messages[at]) not in text]
    if lost and lost[-1] == trained[-1]:
        raise BadChat(
            f"the chat template leaves out the reasoning of messages[{lost[-1]}], so it would not "
            f"be learnt; remove it, or give a {FIELD} that writes it"
        )
    texts = [each["content"] for each in messages]
    return Dialogue(ids, map(reply, trained), texts, any(is_empty), bool(lost))


def _start_of_reply(
    template: ChatTemplate, messages: list[Message], tools: list[Any], at: int, text: str
) -> int:
    """Where generation would take over, or else where the template has put the content."""
    asked = template.render(messages[:at], tools, opens_reply=True) if at else ""
    if asked and text.startswith(asked):
        return len(asked)
    content = messages[at]["content"]
    for kept in dict.fromkeys([content, without_reasoning(content)]):
        lead = len(content) - len(kept.lstrip())
        marked = messages[at] | {"content": content[:lead] + MARK + content[lead:]}
        before, found, _ = template.render(
            [*messages[:at], marked, *messages[at + 1 :]], tools, opens_reply=False
        ).partition(MARK)
        if found and text.startswith(before):
            break
    else:
        raise BadChat(f"the chat template does not write messages[{at}] as the model would")
    if not asked or asked.rstrip()[-1:] != before.rstrip()[-1:]:
        return len(before) - lead if before.endswith(content[:lead]) else len(before)
    # The spaces before the content are the model's to write, unless its prompt ends in them.
    return min(len(before.rstrip()) + len(asked) - len(asked.rstrip()), len(before))
