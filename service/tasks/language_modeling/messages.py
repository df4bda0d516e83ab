"""A chat's messages, from the ways in which people write them."""

import json
from contextlib import suppress
from typing import Any

from service.data.formats.batches import quoted
from service.specs.faults import listing
from trainop.encodings import without_surrogates

Message = dict[str, Any]

ROLES = ("system", "developer", "user", "assistant", "tool")
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}
_EXAMPLE = '{"role": "user", "content": "Hello"}'


class BadChat(Exception):
    pass


def parsed_list(cell: str | None, column: str) -> list[Any]:
    """A table holds it as JSON."""
    try:
        value = json.loads(cell or "null")
        if cell and "\\ud" in cell.lower():
            value = json.loads(without_surrogates(json.dumps(value, ensure_ascii=False)))
    except (ValueError, RecursionError):
        value = cell
    if not isinstance(value, list):
        found = "is missing" if value is None else f"is {quoted(cell or '')}"
        raise BadChat(f"{column} {found}, and should be a list in JSON, such as [{_EXAMPLE}]")
    return value


def checked_messages(written: list[Any], name: str = "messages") -> list[Message]:
    """Each has a `role` and a `content` that is text. Raises `BadChat`."""
    if not written:
        raise BadChat(f"{name} is empty")
    return [_checked(each, f"{name}[{at}]") for at, each in enumerate(written)]


def without_nulls(value: Any) -> Any:
    """Parquet gives each object every key that any has."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def is_trained(message: Message) -> bool:
    return bool(message["role"] == "assistant" and message.get("weight", 1))


def without_reasoning(content: str) -> str:
    return content.rpartition("</think>")[2]


def reasoning_of(message: Message) -> str:
    written = message["content"].rpartition("</think>")[0].rpartition("<think>")[2]
    beside = (message.get(key) for key in ("reasoning_content", "reasoning", "thinking"))
    return str(next(filter(None, beside), written)).strip()


def _checked(written: object, name: str) -> Message:
    if not isinstance(written, dict):
        raise BadChat(f"{name} should be an object such as {_EXAMPLE}")
    message = {key: value for key, value in written.items() if value is not None}
    if "role" not in message and "from" in message:
        speaker = str(message.pop("from"))
        message |= {"role": _SHAREGPT_ROLES.get(speaker, speaker), "content": written.get("value")}
    if (role := message.get("role")) not in ROLES:
        found = "no role" if role is None else f"the role {quoted(str(role))}"
        raise BadChat(f"{name} has {found}; the roles are {listing(ROLES)}")
    if message.get("weight", 1) not in (0, 1):
        raise BadChat(f"{name}.weight should be 0 or 1")
    if role != "assistant" and message.get("weight") == 1:
        raise BadChat(f"{name} has weight 1, but only the assistant's messages are trained")
    if "function_call" in message:
        raise BadChat(f"{name} has a function_call; write it as one of its tool_calls")
    if calls := message.pop("tool_calls", None):
        message["tool_calls"] = _tool_calls(calls, name)
    return message | {"content": _text(message.get("content", "" if calls else None), name)}


def _text(content: object, name: str) -> str:
    if isinstance(content, list):
        texts = [part.get("text") if isinstance(part, dict) else None for part in content]
        if not all(isinstance(text, str) for text in texts):
            raise BadChat(f"{name} has a part that is not text, and the model reads only text")
        return "".join(map(str, texts))
    if not isinstance(content, str):
        raise BadChat(f"{name} has no content" if content is None else f"{name}.content is no text")
    return content


def _tool_calls(calls: object, name: str) -> list[Message]:
    """OpenAI writes the arguments as JSON in a string, and templates expect an object."""
    checked = []
    written: list[Any] = calls if isinstance(calls, list) else [None]
    for call in written:
        function = call.get("function", call) if isinstance(call, dict) else None
        if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
            raise BadChat(f"{name}.tool_calls should be a list of calls, each of a named function")
        if isinstance(arguments := function.get("arguments", {}), str):
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments)
        checked.append(
            {"type": "function", **call, "function": function | {"arguments": arguments}}
        )
    return checked
