"""A spec's bytes, in JSON or YAML, as plain data."""

import json
import math
import re
import unicodedata
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode
from ruamel.yaml.reader import ReaderError

from trainop.encodings import UndecodableText, decode, without_surrogates
from trainop.text_fields import in_job, is_text_field

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_YAML_VALUES = 20_000

# Any other scalar stays text. The loader would also convert dates, .nan, 0b1 and 2024_01_02.
_WORDS = {"", "~", "null", "Null", "NULL", "true", "True", "TRUE", "false", "False", "FALSE"}
_INTEGER = re.compile(r"[-+]?[0-9]{1,3}(_[0-9]{3}){1,30}|0x[0-9a-fA-F]{1,64}|0o[0-7]{1,64}")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STANDARD_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {"str", "int", "float", "bool", "null", "seq", "map"}

_CODE_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_COMMENT_LINE = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_STRIPPED_NEWLINES = (
    "; the document is all on one line: `curl -d @job.yaml` strips a file's newlines, "
    "so send it with `--data-binary @job.yaml`"
)


class UnreadableDocument(Exception):
    """The message names the line and the cause."""


class _Number(str):
    """As it is written in JSON, until its field shows whether it is a number."""


def read_document(data: bytes) -> object:
    """Reads JSON or YAML 1.2 into dicts, lists, strings, finite numbers, booleans and None.

    In a spec's fields of text, what looks like a number stays as it was typed.
    """
    if len(data) > MAX_BYTES:
        raise UnreadableDocument(f"the document is larger than {MAX_BYTES // 1024**2} MiB")
    try:
        text = "".join(decode([data]))
    except UndecodableText as error:
        raise UnreadableDocument(str(error)) from None
    if text.lstrip().startswith("```"):
        text = _CODE_FENCE.sub("", text)
    without_comments = _COMMENT_LINE.sub("", text)
    if without_comments.lstrip().startswith(("{", "[")):
        return _read_braces(without_comments)
    try:
        return _read_yaml(text)
    except UnreadableDocument as error:
        if "\n" not in text.strip() and text.count(": ") > 1:
            raise UnreadableDocument(f"{error}{_STRIPPED_NEWLINES}") from None
        raise


def _read_braces(text: str) -> object:
    """JSON, or else YAML in flow style, which looks the same but is slow to parse."""
    try:
        parsed = json.loads(
            text, object_pairs_hook=_without_duplicates, parse_constant=str, parse_float=_Number
        )
        return _plain(parsed, (), depth=0)
    except json.JSONDecodeError as error:
        # YAML would read broken JSON such as {"a": 1 "b"} as something else.
        if re.match(r'\s*\{\s*"', text) and not _has_only_trailing_commas(text):
            raise UnreadableDocument(
                f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}"
            ) from None
    except (ValueError, RecursionError):
        pass  # The YAML reader meets the same fault, and knows its line.
    return _read_yaml(text.replace("\t", " "))


def _has_only_trailing_commas(text: str) -> bool:
    try:
        json.loads(re.sub(r",(?=\s*[}\]])", "", text))
    except (ValueError, RecursionError):
        return False
    return True


def _without_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = {_string(key): value for key, value in pairs}
    if len(mapping) < len(pairs):
        raise ValueError("duplicate key")
    return mapping


def _plain(value: object, path: tuple[str, ...], depth: int) -> object:
    if isinstance(value, dict | list) and depth >= MAX_DEPTH:
        raise ValueError("nested too deeply")
    match value:
        case dict():
            return {key: _plain(item, (*path, key), depth + 1) for key, item in value.items()}
        case list():
            return [_plain(item, path, depth + 1) for item in value]
        case _Number() if is_text_field(path):
            return str(value)
        case _Number():
            return number if math.isfinite(number := float(value)) else str(number)
        case str():
            return _string(value)
    return value


def _string(text: str) -> str:
    # PostgreSQL stores neither NUL nor a lone surrogate.
    text = without_surrogates(text).replace("\0", "\ufffd")
    # A URL's accents must stay as the file system spells them.
    return text if "://" in text else unicodedata.normalize("NFC", text)


def _read_yaml(text: str) -> object:
    # Text copied from a web page has no-break spaces where YAML needs plain ones.
    text = text.replace("\xa0", " ")
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer, yaml.max_depth = _SpecComposer, MAX_DEPTH + 1
    try:
        documents = [
            (yaml.composer.start, value) for value in yaml.load_all(text) if value is not None
        ]
    except MarkedYAMLError as error:
        raise UnreadableDocument(_describe(error, text)) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UnreadableDocument(
            f"line {line}: the control character U+{error.character:04X} is not allowed"
        ) from None
    except (YAMLError, LookupError, ValueError, OverflowError, AssertionError) as error:
        raise UnreadableDocument(f"not valid YAML: {error}") from None
    if not documents:
        raise UnreadableDocument("the document is empty")
    if len(documents) > 1:
        raise _fault(documents[1][0], "a second document starts here; send one at a time")
    return documents[0][1]


class _SpecComposer(Composer):
    """Refuses what a spec may not hold before the loader can expand it, and keeps text as text."""

    values = 0
    path: tuple[str, ...] = ()

    def compose_document(self) -> Any:
        self.start = self.parser.peek_event()
        return super().compose_document()

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        is_key = isinstance(parent, MappingNode) and index is None
        self.values += 1
        # The parser is slow enough that a megabyte of tiny values would hold up a request.
        if self.values > MAX_YAML_VALUES:
            raise _fault(event, f"more than {MAX_YAML_VALUES:,} values; send it as JSON")
        if isinstance(event, events.AliasEvent):
            advice = "write the value out, or quote it"
            raise _fault(event, f"aliases (*{event.anchor}) are not allowed; {advice}")
        if event.tag and (tag := event.tag.removeprefix(_STANDARD_TAG)) not in _PLAIN_TAGS:
            raise _fault(event, f"the tag {tag} is not allowed")
        if is_key and not isinstance(event, events.ScalarEvent):
            raise _fault(event, "a key should be plain text")
        outer = self.path
        self.path = path = (*outer, index.value) if isinstance(index, ScalarNode) else outer
        node = super().compose_node(parent, index)
        self.path = outer
        if not isinstance(node, ScalarNode):
            return node
        if is_key or _is_text(node.value, path):
            node.tag, node.value = f"{_STANDARD_TAG}str", _string(node.value)
        elif not (event.tag or event.style) and re.match(r"[-+]?\.[0-9]", node.value):
            node.tag = f"{_STANDARD_TAG}float"  # The loader takes .5e3 for text.
        return node


def _is_text(scalar: str, path: tuple[str, ...]) -> bool:
    if is_text_field(path):
        return scalar not in _WORDS or (
            in_job(path)[0] == "labels" and scalar.lower() in ("true", "false")
        )
    if _DECIMAL.fullmatch(scalar):
        return not math.isfinite(float(scalar))
    return scalar not in _WORDS and not _INTEGER.fullmatch(scalar)


def _describe(error: MarkedYAMLError, text: str) -> str:
    mark = error.problem_mark or error.context_mark
    cause = error.problem
    if isinstance(error, MaxDepthExceededError):
        return f"line {mark.line + 1}: nested more than {MAX_DEPTH} levels deep"
    if isinstance(error, DuplicateKeyError):
        key = cause.removeprefix("found duplicate key ").partition(" with value ")[0]
        return f"line {mark.line + 1}: the key {key} appears twice"
    if text[mark.index : mark.index + 1] == "\t":
        cause = "YAML is indented and separated by spaces, not tabs"
    elif error.context and error.context_mark:
        cause = f"{cause} ({error.context} from line {error.context_mark.line + 1})"
    return f"line {mark.line + 1}, column {mark.column + 1}: {cause}"


def _fault(event: Any, cause: str) -> UnreadableDocument:
    return UnreadableDocument(f"line {event.start_mark.line + 1}: {cause}")
