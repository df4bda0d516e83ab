"""What a column is taken for: a number, a category, a date, a boolean, or an id to leave out."""

import re

import numpy as np

from service.data.files import Column, Profile

CHOSEN = "data.types says so"
MAX_EXACT_FLOAT32 = 2**24
MAX_EXACT_FLOAT64 = 2**53
MIN_RELATIVE_RANGE = 1e-3
"""Values that lie closer together than this are centred before they are rounded to float32."""

_MIN_FLOAT32 = 1e-37
_MIN_ROWS_OF_AN_ID = 20
_YEARS = range(1800, 2200)
_ID_NAME = re.compile(
    r"(?i:(^|[\W_]|user|customer|client|patient|order|row|item|product)(id|uuid|guid)$|^id[\W_])"
    r"|[a-z](Id|ID)$"
)
_INDEX_NAME = re.compile(r"Unnamed: \d+(\.\d+)?|level_\d+|__index_level_\d+__")
_TYPES = {
    "number": ("number", "it holds numbers"),
    "integer": ("number", "it holds whole numbers"),
    "duration": ("number", "it holds durations, which are taken in seconds"),
    "boolean": ("boolean", "it holds true and false"),
    "date": ("date", "it holds dates"),
    "code": ("category", "it holds codes that would change as numbers, such as 007"),
    "text": ("category", "it holds text"),
    "empty": ("category", "it holds no values"),
    "array": ("array", "it holds arrays of numbers"),
    "image": ("image", "it holds pictures"),
    "list": ("list", "it holds lists"),
    "object": ("object", "it holds objects"),
}
_NUMERIC = {"number", "integer", "duration", "boolean"}


class JobColumn(Column):
    """A column as a job takes it. Its `type` is the kind of value that the reader gives."""

    meaning: str
    """The type that the user sees."""
    reason: str
    profile: Profile | None = None
    """Over the training files. None under the old reading."""

    def read_as(self, kind: str) -> "JobColumn":
        return self.model_copy(update={"type": kind})

    def taken_as(self, meaning: str, reason: str, *, as_text: bool = False) -> "JobColumn":
        kind = meaning if meaning in ("number", "date", "boolean", "array", "image") else "text"
        # Among digits, NA is a missing cell and no category.
        is_digits = self.profile and self.profile.kind in {*_NUMERIC, "code"}
        if meaning == "category" and is_digits and not as_text:
            kind = "code"
        return self.model_copy(update={"type": kind, "meaning": meaning, "reason": reason})

    @property
    def is_long_integer(self) -> bool:
        return self._is("integer") and self._size > MAX_EXACT_FLOAT64

    @property
    def is_rounding_noise(self) -> bool:
        """Its values differ only as one number does when it is computed in several ways."""
        profile = self.profile
        if not (profile and self._is("number") and self._range) or self.reason == CHOSEN:
            return False
        low, high = profile.low or 0, profile.high or 0
        is_zero = low <= 0 <= high and self._range < 1e-15
        is_one_float32 = _MIN_FLOAT32 < self._size < 2**20 and np.float32(low) == np.float32(high)
        is_one_float64 = self._range <= 1e-15 * self._size
        return is_one_float64 or (profile.distinct <= 4 and bool(is_zero or is_one_float32))

    @property
    def needs_centring(self) -> bool:
        """Whether float32 could hardly tell its values apart."""
        if self.is_rounding_noise or (self._is("integer") and self._size <= MAX_EXACT_FLOAT32):
            return False
        return 0 < self._range < MIN_RELATIVE_RANGE * self._size

    @property
    def is_named_as_id(self) -> bool:
        return bool(_ID_NAME.search(self.name))

    def why_useless(self, rows: int) -> str | None:
        """Why a model should not read it unasked."""
        profile = self.profile
        if profile is None or profile.kind not in ("integer", "code", "text", "empty"):
            return None
        if profile.kind == "empty":
            return "it holds no values"
        if profile.kind == "integer" and (profile.is_unnamed or _INDEX_NAME.fullmatch(self.name)):
            return "it is a table's index"
        if profile.sampled < 2 or not _hardly_repeats(profile):
            return None
        if self.is_named_as_id or self.name.lower() == "index":
            return "it is named as an id, and its values hardly repeat"
        if profile.sampled < _MIN_ROWS_OF_AN_ID:
            return None
        if profile.kind != "integer":
            return "it looks like an id or free text: its values hardly repeat"
        are_years = int(profile.low or 0) in _YEARS and int(profile.high or 0) in _YEARS
        if profile.distinct == profile.sampled and self._range < 2 * rows and not are_years:
            return "it looks like an id: it numbers the rows"
        return None

    def _is(self, kind: str) -> bool:
        return self.profile is not None and self.profile.kind == kind

    @property
    def _size(self) -> float:
        return max(abs(self.profile.low or 0), abs(self.profile.high or 0)) if self.profile else 0

    @property
    def _range(self) -> float:
        return (self.profile.high or 0) - (self.profile.low or 0) if self.profile else 0


def inferred(column: Column, profile: Profile | None) -> JobColumn:
    typed = JobColumn(**dict(column), meaning="", reason="", profile=profile)
    if typed.is_long_integer and profile and not _hardly_repeats(profile):
        return typed.taken_as("category", "it holds whole numbers too long for a quantity")
    if profile and profile.kind == "text" and (word := profile.missing_spelling):
        reason = f'it holds text, in which "{word}" counts as a value and not as missing'
        return typed.taken_as("category", reason)
    return typed.taken_as(*_TYPES[profile.kind if profile else column.type])


def merged(profiles: list[Profile]) -> Profile:
    """Of one column in several files."""
    profiles = [each for each in profiles if each.kind != "empty"] or profiles
    kinds = {each.kind for each in profiles}
    if len(kinds) == 1 or kinds & {"list", "object"}:
        kind = min(kinds & {"list", "object"} or kinds)
    elif kinds <= _NUMERIC:
        kind = "number"
    else:
        kind = "code" if kinds <= {*_NUMERIC, "code"} else "text"
    ends = [end for each in profiles for end in (each.low, each.high) if end is not None]
    bounds = {"low": min(ends, default=None), "high": max(ends, default=None)}
    word = next(filter(None, (each.missing_spelling for each in profiles)), None)
    largest = max(profiles, key=lambda each: each.sampled)
    return largest.model_copy(update={"kind": kind, "missing_spelling": word, **bounds})


def _hardly_repeats(profile: Profile) -> bool:
    return profile.distinct >= 0.98 * profile.sampled
