"""Patterns over variable names."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any

import re2
from pydantic import AfterValidator, BeforeValidator, Field

from service.specs.base import ByShape, Name, Section
from service.specs.faults import MAX_HINTS, Fault, listing, nearest

MAX_PATTERNS = 1000


def _compile(expression: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(expression, options)


def _check(expression: str) -> str:
    try:
        _compile(expression)
    except re2.error as error:
        cause = error.args[0]
        cause = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
        raise ValueError(f"is not an RE2 regular expression: {cause}") from None
    return expression


Expression = Annotated[Name, AfterValidator(_check)]


class OptionalPattern(Section):
    pattern: Expression
    optional: bool = False
    """Whether it may match nothing."""


def one_as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Pattern = Annotated[Expression | OptionalPattern, ByShape()]
Patterns = Annotated[list[Pattern], Field(max_length=MAX_PATTERNS), BeforeValidator(one_as_list)]


def _expression(pattern: Pattern) -> str:
    return pattern if isinstance(pattern, str) else pattern.pattern


def is_required(pattern: Pattern) -> bool:
    return isinstance(pattern, str) or not pattern.optional


def matching(patterns: Sequence[Pattern], names: Collection[str]) -> set[str]:
    compiled = [_compile(_expression(pattern)) for pattern in patterns]
    return {name for name in names if any(regex.search(name) for regex in compiled)}


def unmatched(
    fields: Mapping[str, Sequence[Pattern] | None], names: Collection[str]
) -> Iterator[Fault]:
    """A fault for each pattern that must match one of `names` and does not."""
    missed = (
        (f"{field}[{position}]", _expression(pattern))
        for field, patterns in fields.items()
        for position, pattern in enumerate(patterns or ())
        if is_required(pattern) and not matching([pattern], names)
    )
    for before, (field, expression) in enumerate(missed):
        message = f'"{expression}" matches no variable'
        if before < MAX_HINTS:
            closest = listing(nearest(expression, names, count=5, cutoff=0))
            message += f"; the nearest names are {closest}"
        yield Fault(field, message)
