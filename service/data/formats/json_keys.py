"""A key that a JSON object has twice. Parsers keep its last value and say nothing."""

import json
from contextlib import suppress
from typing import Any

import orjson

from service.data.formats.batches import quoted


def repeated_key_fault(spelling: str, value: dict[str, Any]) -> str | None:
    """At any depth of the parsed `value`. A key that repeats its value has only one reading."""
    # A lost key takes its colon with it, so most objects need not be parsed again.
    if (colons := spelling.count(":")) == len(value):
        return None
    with suppress(orjson.JSONEncodeError):
        if colons == orjson.dumps(value).count(b":") and "\\u003" not in spelling:
            return None
    repeated: list[str] = []

    def note(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        kept = dict(pairs)
        if len(kept) < len(pairs):
            repeated.extend(key for key, each in pairs if repr(each) != repr(kept[key]))
        return kept

    json.loads(spelling, strict=False, object_pairs_hook=note)
    return f"the key {quoted(repeated[0])} has two values; keep one" if repeated else None
