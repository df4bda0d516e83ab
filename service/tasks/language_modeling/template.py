"""A model's chat template. It is code from the hub, so it runs in Jinja's sandbox."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NoReturn

from jinja2 import TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from service.data.tokenizer import TextTokenizer
from service.specs.faults import refuse
from service.tasks.language_modeling.messages import BadChat, Message, without_reasoning

FIELD = "data.chat_template"
PLAIN = (
    "{{ bos_token }}{% for message in messages %}"
    "{{ message.role | capitalize }}:{{ '\\n' + message.content }}"
    "{{ eos_token if message.role == 'assistant' else '\\n' }}{{ '\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ 'Assistant:\\n' }}{% endif %}"
)
MARK = "\U000f0000"
"""A character for private use, which shows where a template puts a message."""


def with_template(tokenizer: TextTokenizer, written: str | None) -> TextTokenizer:
    """With `data.chat_template` in place of its own."""
    if written is None:
        return tokenizer
    if written == "plain":
        # A model that was trained without its start token is better off without.
        written = PLAIN if tokenizer.generation.start_ids else PLAIN.removeprefix("{{ bos_token }}")
    elif "strftime_now" in written and not tokenizer.generation.date:
        raise refuse(FIELD, "should hold the date itself, as strftime_now changes between attempts")
    return tokenizer.with_generation(templates={"default": written})


class ChatTemplate:
    """Raises `InvalidSpec` for `field` if the tokenizer has none that can be trained with."""

    def __init__(self, tokenizer: TextTokenizer, field: str = FIELD) -> None:
        self._tokenizer, self._field, settings = tokenizer, field, tokenizer.generation
        if "default" not in settings.templates:
            raise refuse(
                field,
                "the model has no chat template. Choose one that was trained to chat, or train "
                f"with {FIELD} set to plain or to a template in Jinja",
            )
        end = tokenizer.backend.id_to_token(tokenizer.end_id)
        self._variables = {"eos_token": end, **settings.special_tokens}
        today = datetime.fromisoformat(settings.date) if settings.date else datetime.now(UTC)
        environment = _environment(today.strftime)
        try:
            self._templates = {
                name: environment.from_string(text)
                for name, text in settings.templates.items()
                if name in ("default", "tool_use")
            }
        except TemplateSyntaxError as error:
            problem = f"the chat template is not Jinja: line {error.lineno}: {error.message}"
            raise refuse(field, problem) from None

    def render(
        self, messages: Sequence[Message], tools: list[Any] | None, opens_reply: bool
    ) -> str:
        """With its start token, so the tokenizer must add none. Raises `BadChat`."""
        name = "tool_use" if tools and "tool_use" in self._templates else "default"
        if "developer" not in self._tokenizer.generation.templates[name]:
            system = {"role": "system"}
            messages = [each | system if each["role"] == "developer" else each for each in messages]
        chat = {"messages": messages, "tools": tools or None, "documents": None}
        try:
            return self._templates[name].render(
                self._variables | chat, add_generation_prompt=opens_reply
            )
        except Exception as error:  # A template can raise anything.
            raise BadChat(f"the chat template refuses the chat: {str(error)[:300]}") from None

    def render_whole(
        self, messages: Sequence[Message], tools: list[Any] | None, opens_reply: bool
    ) -> str:
        """Many templates pass over what they do not know, and that must not go unnoticed."""
        plain = self.render(messages, tools, opens_reply)
        text = plain if opens_reply else self._with_system_message(messages, tools, plain)
        for at, message in enumerate(messages):
            if not _is_written(message, text):
                raise BadChat(f"the chat template leaves out messages[{at}] ({message['role']})")
        calling = [at for at, each in enumerate(messages) if "tool_calls" in each]
        # Each check writes the whole chat again.
        for at in dict.fromkeys(calling[:1] + calling[-1:]):
            if self.render(_without_calls(messages, at), tools, opens_reply) == plain:
                raise BadChat(f"the chat template leaves out the tool_calls of messages[{at}]")
        if tools and self.render(messages, None, opens_reply) == plain:
            raise BadChat("the chat template leaves out the tools")
        return text

    def _with_system_message(
        self, messages: Sequence[Message], tools: list[Any] | None, text: str
    ) -> str:
        """Mistral's templates write it only while the last question has no reply."""
        has_one = messages[0]["role"] in ("system", "developer") and len(messages) > 2
        if not has_one or _is_written(messages[0], text):
            return text
        asked, bare = (self.render(messages[at:-1], tools, opens_reply=True) for at in (0, 1))
        return asked + text[len(bare) :] if text.startswith(bare) else text

    @cached_property
    def stop_ids(self) -> list[int]:
        """With the token that ends a reply, which need not be one that the model's files name."""
        chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": MARK}]
        try:
            ending = self.render(chat, None, opens_reply=False).partition(MARK)[2]
        except BadChat as error:
            raise refuse(self._field, str(error)) from None
        backend, stops = self._tokenizer.backend, self._tokenizer.stop_ids
        added = backend.get_added_tokens_decoder()
        for each in encode_marked(self._tokenizer, ending)[0]:
            if each in stops or each in added:
                return list(dict.fromkeys([*stops, each]))
        raise refuse(
            self._field,
            "the chat template ends a reply with no special token, so the model could not learn "
            "to stop; end it with {{ eos_token }}",
        )


def encode_marked(tokenizer: TextTokenizer, text: str) -> tuple[list[int], list[int]]:
    """The ids of what a template wrote, and where in it each token ends."""
    if not tokenizer.is_bytes:
        encoding = tokenizer.backend.encode(text, add_special_tokens=False)
        return encoding.ids, [end for _, end in encoding.offsets]
    ids, ends, end = list[int](), list[int](), 0
    # No text gives the end token of bytes, but a template must be able to.
    for piece in text.split(marker := tokenizer.backend.id_to_token(tokenizer.end_id)):
        for place, character in enumerate(piece, end + 1):
            ids += (encoded := character.encode())
            ends += [place] * len(encoded)
        end += len(piece) + len(marker)
        ids.append(tokenizer.end_id)
        ends.append(end)
    return ids[:-1], ends[:-1]


def _is_written(message: Message, text: str) -> bool:
    """A template may drop a reply's reasoning, and may write a tool's answer as JSON."""
    content = without_reasoning(message["content"]).strip()
    return content in text or _to_json(content)[1:-1] in text


def _without_calls(messages: Sequence[Message], at: int) -> list[Message]:
    bare = {key: value for key, value in messages[at].items() if key != "tool_calls"}
    return [*messages[:at], bare, *messages[at + 1 :]]


class _GenerationTag(Extension):
    """Some templates mark their replies with it. Ours are found without."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _environment(strftime: Callable[[str], str]) -> ImmutableSandboxedEnvironment:
    """With the settings and the functions that templates expect."""

    def raise_exception(message: str) -> NoReturn:
        raise ValueError(message)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, loopcontrols]
    )
    environment.filters["tojson"] = _to_json
    environment.globals |= {"raise_exception": raise_exception, "strftime_now": strftime}
    return environment


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)
