"""Reading a recipe's params: typed values, every fault, and the keys that nobody asked for."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from service.specs.base import Count, NonNegative, faults_of
from service.specs.faults import Fault, choices_hint, nearest, printable
from service.specs.patterns import MAX_PATTERNS, Expression, one_as_list

ROOT = "recipe.params"
DEEPEST_KEY_NAMED = 8
# Stands in for a faulty number, so that the translation can go on and find the other faults.
PLACEHOLDER = 1
# How config files name the files that they build on: in Jack, in the Model Garden, and with the
# libraries that the other trainers are often run through.
INCLUDE_KEYS = (
    "parent_config",
    "base_config",
    "config_file",
    "params_override",
    "flagfile",
    "_base_",
    "_BASE_",
    "defaults",
    "extends",
    "include",
    "includes",
)

Keys = tuple[object, ...]
_Expressions = Annotated[
    list[Expression], Field(max_length=MAX_PATTERNS), BeforeValidator(one_as_list)
]
# TensorFlow ends a variable's name in ":0", so a pattern that ends so is anchored there.
_OUTPUT_SUFFIX = re.compile(r"(?<!\(\?):0\$?(?=$|[|)])")


@dataclass
class _Reading:
    """What all the sections of one recipe share."""

    written: Mapping[Any, Any]
    """The fields that the user wrote beside the recipe."""
    faults: list[Fault] = field(default_factory=list)
    quirks: list[tuple[str, str]] = field(default_factory=list)
    asked: defaultdict[Keys, set[str]] = field(default_factory=lambda: defaultdict(set))
    opened: set[Keys] = field(default_factory=set)


class Params:
    """One mapping in a recipe. Null counts as absent, and a value with no default is required."""

    def __init__(
        self,
        values: Mapping[Any, Any],
        keys: Keys = (),
        reading: _Reading | None = None,
        written: Mapping[Any, Any] | None = None,
    ) -> None:
        self._values = values
        self._keys = keys
        self._reading = reading or _Reading(written or {})
        self.written = self._reading.written
        self.faults = self._reading.faults
        self.quirks = self._reading.quirks

    def __contains__(self, name: str) -> bool:
        return self._values.get(name) is not None

    def first_of(self, *names: str) -> str:
        """Of the names that one setting goes by, the one that was written."""
        return next((name for name in names if name in self), names[0])

    def section(self, name: str, shorthand: str | None = None) -> "Params":
        """The mapping under `name`. A string there is short for `{shorthand: string}`."""
        values = self._take(name)
        if shorthand and isinstance(values, str):
            values = {shorthand: values}
        elif values is not None and not isinstance(values, dict):
            self.refuse(name, "should be a mapping of keys to values")
            values = None
        self._reading.opened.add((*self._keys, name))
        return Params(values or {}, (*self._keys, name), self._reading)

    def within(self, *names: str) -> "Params":
        """Descends through those of a config file's nested sections that were written."""
        params = self
        for name in names:
            params = params.section(name) if name in params else params
        return params

    def optional(self, name: str, kind: Any) -> Any:
        """The value as a `kind`, or None where it is absent or faulty."""
        value = self._take(name)
        if value is None:
            return None
        try:
            return _adapter(kind).validate_python(value)
        except ValidationError as error:
            faults = faults_of(error)
        if isinstance(value, str):
            # Pydantic reads "1e5" as a float, but not as a count.
            with suppress(ValueError):
                return _adapter(kind).validate_python(float(value))
        for place, message in faults:
            self.refuse(name + place, message)
        return None

    def required(self, name: str, kind: Any) -> Any:
        if name not in self:
            self.refuse(name, "is required")
        return self.optional(name, kind)

    def number(self, name: str, default: float | None = None, kind: Any = NonNegative) -> float:
        return float(self._scalar(name, default, kind))

    def count(self, name: str, default: int | None = None, kind: Any = Count) -> int:
        return int(self._scalar(name, default, kind))

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self._scalar(name, default, bool))

    def choice(self, name: str, choices: Collection[str], default: str | None = None) -> str | None:
        """One of `choices`, or None after a fault."""
        if default and self._take(name) is None:
            return default
        value = self.required(name, str)
        return None if value is None else self.check_choice(name, value, choices)

    def check_choice(self, name: str, value: str, choices: Collection[str]) -> str | None:
        if value in choices:
            return value
        hint = choices_hint(value, choices, "choices")
        self.refuse(name, f'"{printable(value)}" is not supported; {hint}')
        return None

    def patterns(self, name: str) -> list[str]:
        if self._take(name) == "":
            return []
        return [_OUTPUT_SUFFIX.sub("$", text) for text in self.optional(name, _Expressions) or []]

    def refuse_if_set(self, *names: str) -> None:
        """For the switches of the original that we cannot follow."""
        for name in names:
            if self._take(name) not in (None, 0, "0", "false", "False", {}):
                self.refuse(name, "is not supported; leave it out or switch it off")

    def refuse_includes(self) -> None:
        """Defaults would silently take the place of the settings in the other files."""
        for name in INCLUDE_KEYS:
            if self._values.get(name):
                self._take(name)
                self.refuse(
                    name,
                    "names other config files, which are not read; merge their settings into "
                    f"params, and remove {name}",
                )

    def refuse(self, name: str, message: str) -> None:
        self.faults.append(Fault(_path((*self._keys, name)), message))

    def warn(self, spec_field: str, warning: str) -> None:
        """Notes a quirk, which is shown while `spec_field` keeps the recipe's value."""
        self.quirks.append((spec_field, warning))

    def unused(self) -> Iterator[str]:
        """A warning for each key that the translation did not read."""
        return self._unused(self._values, self._keys)

    def _unused(self, values: Mapping[Any, Any], keys: Keys) -> Iterator[str]:
        asked = self._reading.asked.get(keys, set())
        for key, value in values.items():
            here = (*keys, key)
            if key in asked and here not in self._reading.opened:
                continue
            if isinstance(value, dict) and value and len(here) < DEEPEST_KEY_NAMED:
                yield from self._unused(value, here)
            elif key not in asked:
                missed = nearest(printable(key), sorted(asked - values.keys()), cutoff=0.85)
                guess = "".join(f' Did you mean "{name}"?' for name in missed)
                yield f"{_path(here)} was not used.{guess}"

    def _take(self, name: str) -> Any:
        self._reading.asked[self._keys].add(name)
        return self._values.get(name)

    def _scalar(self, name: str, default: object, kind: Any) -> Any:
        value = self.required(name, kind) if default is None else self.optional(name, kind)
        if value is not None:
            return value
        return PLACEHOLDER if default is None else default


def _path(keys: Keys) -> str:
    return ".".join([ROOT, *map(printable, keys)])


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config={"allow_inf_nan": False})
