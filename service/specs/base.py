"""The base of every spec section, and the value types that sections share."""

import json
import operator
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from functools import reduce
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    JsonValue,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import CoreSchema, InitErrorDetails, PydanticCustomError, core_schema

from service.specs.faults import NO_EFFECT, Fault, Hints, choices_hint, printable

MAX_COUNT = 2**31 - 1
MAX_UNKNOWN_FIELDS = 20
MAX_FLOAT32 = 3.4e38

checks_between_fields = ContextVar("checks_between_fields", default=True)

Location = tuple[int | str, ...]
_SHAPE_TAGS = ("<plain>", "<compound>")


def _refuse_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("should not contain a NUL character")
    return text


def _storable_json(value: object) -> object:
    try:
        encoded = json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError):
        raise ValueError("should hold only JSON values, and finite numbers") from None
    if rb"\u0000" in encoded.replace(rb"\\", b""):
        raise ValueError("should not contain a NUL character")
    return value


_NOT_BOOLEAN = BeforeValidator(_refuse_boolean)
Integer = Annotated[int, Field(ge=-MAX_COUNT, le=MAX_COUNT), _NOT_BOOLEAN]
Index = Annotated[int, Field(ge=0, le=MAX_COUNT), _NOT_BOOLEAN]
Count = Annotated[int, Field(ge=1, le=MAX_COUNT), _NOT_BOOLEAN]
Number = Annotated[float, Field(ge=-MAX_FLOAT32, le=MAX_FLOAT32), _NOT_BOOLEAN]
NonNegative = Annotated[float, Field(ge=0, le=MAX_FLOAT32), _NOT_BOOLEAN]
Positive = Annotated[float, Field(gt=0, le=MAX_FLOAT32), _NOT_BOOLEAN]
Fraction = Annotated[float, Field(ge=0, lt=1), _NOT_BOOLEAN]
Factor = Annotated[float, Field(gt=0, le=1), _NOT_BOOLEAN]
Text = Annotated[str, Field(max_length=1000), AfterValidator(_storable)]
Name = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_storable)]
StorableJson = BeforeValidator(_storable_json)
JsonObject = Annotated[dict[str, JsonValue], StorableJson]


def _validation_error(problems: list[tuple[Location, str]]) -> ValidationError:
    details = [
        InitErrorDetails(
            type=PydanticCustomError("spec", "{message}", {"message": message}),
            loc=location,
            input=None,
        )
        for location, message in problems
    ]
    return ValidationError.from_exception_data("spec", details)


def _problems(error: ValidationError) -> list[tuple[Location, str]]:
    problems = []
    for detail in error.errors():
        message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if detail["type"] == "missing":
            message = "is required"
        elif detail["type"] in ("model_type", "dict_type"):
            message = "should be a mapping of fields to values"
        elif detail["type"] == "less_than_equal" and detail["ctx"]["le"] == MAX_FLOAT32:
            message = "should be a finite number that fits in float32"
        problems.append((detail["loc"], message))
    return problems


def faults_of(error: ValidationError, under: str = "") -> list[Fault]:
    faults = []
    for location, message in _problems(error):
        parts = (
            f"[{part}]" if isinstance(part, int) else f".{printable(part)}"
            for part in location
            if part not in _SHAPE_TAGS
        )
        faults.append(Fault((under + "".join(parts)).removeprefix("."), message))
    return faults


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        # Or a default of 0 would be stored as 0, and as 0.0 once the spec is submitted again.
        validate_default=True,
    )
    shorthands: ClassVar[tuple[str, ...]] = ()
    """Names that a user may write here, but that are expanded before this section is checked."""

    def faults(self) -> Iterator[Fault]:
        """What is wrong between this section's fields, each of which is valid alone."""
        yield from ()

    def changed(self, *fields: str) -> list[str]:
        """Those of `fields` that differ from their defaults."""
        declared = type(self).model_fields
        return [name for name in fields if getattr(self, name) != declared[name].default]

    def without_effect(self, reason: str, *fields: str) -> Iterator[Fault]:
        for name in self.changed(*fields):
            yield Fault(name, f"{NO_EFFECT} {reason}")

    @model_validator(mode="wrap")
    @classmethod
    def _report_every_fault(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        problems: list[tuple[Location, str]] = []
        if isinstance(data, dict):
            names = [field.alias or name for name, field in cls.model_fields.items()]
            hints, unknown = Hints(), [key for key in data if key not in names]
            for key in map(printable, unknown[:MAX_UNKNOWN_FIELDS]):
                hint = hints(key, [*names, *cls.shorthands], "fields here")
                problems.append(((key,), f"unknown field{hint}"))
            if rest := unknown[MAX_UNKNOWN_FIELDS:]:
                others = f", as are {len(rest) - 1:,} more" * (len(rest) > 1)
                problems.append(((printable(rest[0]),), f"unknown field{others}"))
            data = {key: value for key, value in data.items() if key in names}
        try:
            section = handler(data)
        except ValidationError as error:
            raise _validation_error(_problems(error) + problems) from None
        between = section.faults() if checks_between_fields.get() else ()
        problems += [((field,) if field else (), message) for field, message in between]
        if problems:
            raise _validation_error(problems)
        return section


class ByType:
    """Marks sections as chosen by their `type`, which may have a default.

    They are the members of the annotated union, or else those `among`.
    """

    def __init__(self, default: str | None = None, among: Iterable[type[Section]] = ()) -> None:
        self.default, self.among = default, tuple(among)

    def __get_pydantic_core_schema__(self, union: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        members = self.among or get_args(union)
        sections = by_type(members)

        def choose(data: Any) -> Any:
            if isinstance(data, members):
                return data
            if isinstance(data, str):
                data = {"type": data}
            if not isinstance(data, dict):
                raise _validation_error([((), "should be a mapping of fields to values")])
            tag = data.get("type", self.default)
            if not isinstance(tag, str) or tag not in sections:
                cause = "is required" if tag is None else f'"{printable(tag)}" is unknown'
                hint = choices_hint(str(tag or ""), sections, "types")
                raise _validation_error([(("type",), f"{cause}; {hint}")])
            return sections[tag].model_validate({**data, "type": tag})

        schema = handler.generate_schema(reduce(operator.or_, members))
        return core_schema.no_info_before_validator_function(choose, schema)


def by_type(sections: Iterable[Any]) -> dict[str, Any]:
    return {get_args(each.model_fields["type"].annotation)[0]: each for each in sections}


class ByShape:
    """Marks `plain | compound`: only the form that was written is checked, and reported on."""

    def __get_pydantic_core_schema__(self, union: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        def shape(value: object) -> str:
            return _SHAPE_TAGS[isinstance(value, list | tuple | dict | BaseModel)]

        forms = [handler.generate_schema(form) for form in get_args(union)]
        return core_schema.tagged_union_schema(dict(zip(_SHAPE_TAGS, forms, strict=True)), shape)


Names = Annotated[Name | Annotated[list[Name], Field(min_length=1)], ByShape()]


def as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])
