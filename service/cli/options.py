"""Values on the command line: labels, checkpoints, and `--set path=value`."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import click

import trainop
from trainop.short_forms import spelled_out

Command = TypeVar("Command", bound=Callable[..., Any])
Pairs = list[tuple[str, str]]


def pairs(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Pairs:
    for text in texts:
        if "=" not in text[1:]:
            raise click.BadParameter(f"{text!r} should be {option.metavar}")
    return [(key, value) for key, _, value in (text.partition("=") for text in texts)]


pairs_option = partial(click.option, multiple=True, callback=pairs)
labels_option = pairs_option("--label", "labels", metavar="KEY=VALUE", help="Repeatable.")
set_option = partial(pairs_option, "--set", "settings", metavar="PATH=VALUE")
limit_option = click.option(
    "-L", "--limit", type=click.IntRange(1, 10**9), default=30, show_default=True
)


def label_filters(texts: Iterable[str]) -> dict[str, str | None]:
    """From `KEY=VALUE`, or a key alone, which matches any value."""
    return {key: value if sign else None for key, sign, value in (t.partition("=") for t in texts)}


def read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Those of `data.read`."""
    options = [
        click.option(
            "--header/--no-header", default=None, help="Whether the first row names the columns."
        ),
        click.option("--separator", metavar="CHARACTER", help="One character, or tab."),
        click.option("--encoding", metavar="NAME", help="Such as cp1251."),
        click.option("--sheet", metavar="NAME", help="Of an Excel workbook."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def given_options(names: Iterable[str]) -> list[str]:
    """Those that the user wrote, and did not leave at their defaults."""
    context, written = click.get_current_context(), click.core.ParameterSource.COMMANDLINE
    return [name for name in names if context.get_parameter_source(name) == written]


def checkpoint_option(
    default: str | None = "best", help: str | None = None
) -> Callable[[Command], Command]:
    options: dict[str, Any] = {"default": default, "show_default": True, "help": help}
    return click.option("--checkpoint", metavar="best|latest|STEP", callback=_checkpoint, **options)


def _checkpoint(_: click.Context, __: click.Parameter, text: str | None) -> str | int | None:
    if text is None or text in ("best", "latest"):
        return text
    if not (text.isdecimal() and len(text) < 19):
        raise click.BadParameter("should be best, latest or a step")
    return int(text)


def set_fields(document: dict[str, Any], settings: Iterable[tuple[str, str]]) -> None:
    for path, text in settings:
        # A label's key and a column's name may hold dots.
        splits = 1 if path.startswith("labels.") else 2 if path.startswith("data.types.") else -1
        *parents, last = path.split(".", splits)
        section = document
        for depth, name in enumerate(parents, 1):
            inner = spelled_out(parents[:depth], section.get(name))
            if not isinstance(inner, dict | None):
                message = f"cannot set {path!r}: {name!r} has no fields; set it as a whole"
                raise click.BadParameter(message, param_hint="--set")
            section[name] = section = inner or {}
        is_text = (path == "name" or parents == ["labels"]) and text != "null"
        section[last] = text if is_text else read_value(text, path)


def read_value(text: str, name: str) -> object:
    """As in a spec file, except that plain text needs no quotes."""
    from trainop.documents import UnreadableDocument, read_document
    from trainop.text_fields import is_text_field

    is_yaml = text.lstrip().startswith(("[", "{", '"', "'"))
    try:
        # The field decides whether 007 is a number.
        key = "name" if is_text_field(name.split(".")) else "value"
        document = read_document(f"{key}: {text}".encode(errors="replace"))
    except UnreadableDocument as error:
        if is_yaml:
            cause = str(error).partition(": ")[2].partition(";")[0]
            fault = trainop.Fault(name, f"{text} is not valid YAML: {cause}")
            raise trainop.Invalid([fault]) from None
        return text
    assert isinstance(document, dict)
    is_word = len(text.split()) == 1 and text[0] not in "#&!|>"
    value = document[key]
    return value if is_yaml or (is_word and not isinstance(value, str | list | dict)) else text
