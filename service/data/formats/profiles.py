"""Tells what a column's values are, in the same way for every format."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from service.data.files import Profile
from service.data.formats.arrays import is_list
from service.data.formats.batches import Batch, Cell, quoted
from service.data.formats.conversion import as_numbers, as_text
from service.data.formats.dates import (
    ORDERS,
    Order,
    is_date,
    may_be_date,
    may_be_time_ranges,
    typed_seconds,
    written_seconds,
)
from service.data.formats.numbers import (
    DECIMAL_MARKS,
    MAX_EXACT_WHOLE,
    DecimalMark,
    NumberParser,
    first_missing_spelling,
    missing_as_null,
    zero_padded,
)

_MAX_KEPT_CHARACTERS = 64
_DATES_PER_TYPO = 10
_NUMBER = r"-?\d[\d.]*(e[-+]?\d+)?"
# As pandas writes lists and objects into a CSV file.
_WRITTEN_NESTED = {
    "written list": rf"""(?s)^\[\s*(["'{{\[].*["'}}\]]|{_NUMBER}([,\s]+{_NUMBER})*)?\s*\]$""",
    "written object": r"""(?s)^\{\s*(["'].*["']\s*:.*)?\}$""",
}


class _Extent(NamedTuple):
    """Of some finite numbers. Low is above high while there is none."""

    low: float = math.inf
    high: float = -math.inf
    is_whole: bool = True

    @property
    def is_long(self) -> bool:
        """Whether float64 fails to hold every integer within it."""
        return max(-self.low, self.high) >= MAX_EXACT_WHOLE

    def __or__(self, other: "_Extent") -> "_Extent":
        is_whole = self.is_whole and other.is_whole
        return _Extent(min(self.low, other.low), max(self.high, other.high), is_whole)


class Profiler:
    """Is shown one column batch by batch, and stops looking once the column is plainly text."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_code = False
        self._kinds: set[str] = set()
        self._extents = dict.fromkeys(DECIMAL_MARKS, _Extent())
        """Under each decimal mark, since a later cell may be the first to show which it is."""
        self._times = _Extent()
        self._spellings: dict[str, str] = {}
        self._sample: list[pa.Array] = []
        self._dates = 0
        self._date_ranges = dict.fromkeys(ORDERS, _Extent())
        """Under each order that has fitted every cell."""
        self._ambiguous_date: Cell | None = None
        self._stray: Cell | None = None
        self._time_range: Cell | None = None
        """The first date, while all may be ranges of time."""
        self._missing_spelling: str | None = None

    def keep(self, cells: pa.Array) -> None:
        """Adds to the cells whose distinct values are counted."""
        if pa.types.is_nested(cells.type):
            return
        if is_date(cells.type) or pa.types.is_duration(cells.type):
            cells = typed_seconds(cells)
        if pa.types.is_string(cells.type) and cells.nbytes > _MAX_KEPT_CHARACTERS * len(cells):
            cells = pa.array(map(_shortened, cells.to_pylist()), pa.string())
        # A copy, as a slice would hold on to its whole batch.
        self._sample.append(pa.concat_arrays([cells]))

    def add_numbers(self, cells: pa.Array, values: pa.Array, with_comma: pa.Array | None) -> None:
        """`values` are the `cells` as float64, and `with_comma` their other reading, if any."""
        if pa.types.is_boolean(cells.type):
            self.add_other(cells, None)
            return
        numbers = values.to_numpy(zero_copy_only=False)
        is_whole = any(extent.is_whole for extent in self._extents.values())
        extent = other = _extent(numbers, is_whole)
        if extent.low > extent.high and np.isnan(numbers).all():
            return
        self._kinds.add("number")
        if pa.types.is_string(cells.type) and not self.is_code:
            self.is_code = not np.isnan(numbers[zero_padded(cells)]).all()
        if extent.is_long and extent.is_whole and not self.is_code:
            are_digits = self._check_long(cells.filter(np.abs(numbers) >= MAX_EXACT_WHOLE))
            extent = other = extent._replace(is_whole=are_digits)
        if with_comma is not None:
            other = _extent(with_comma.to_numpy(zero_copy_only=False), is_whole)
        self._extents["."] |= extent
        self._extents[","] |= other

    def add_other(self, cells: pa.Array, batch: Batch | None) -> None:
        """Cells that are not all numbers."""
        type_ = cells.type
        if pa.types.is_string(type_) and not self._missing_spelling:
            self._missing_spelling = first_missing_spelling(cells)
        if batch and self.name in batch.nested:
            self._kinds.add(batch.nested[self.name])
        elif pa.types.is_nested(type_):
            self._kinds.add("list" if is_list(type_) else "object")
        elif "text" in self._kinds:
            return
        elif pa.types.is_boolean(type_):
            self._add_booleans(pc.unique(cells).drop_null().cast(pa.string()))
        elif is_date(type_) or pa.types.is_duration(type_):
            self._kinds.add("date" if is_date(type_) else "duration")
            self._times |= _extent(typed_seconds(cells).to_numpy(zero_copy_only=False))
        elif batch and pa.types.is_string(type_):
            self._add_text(missing_as_null(cells), batch)
        else:
            self._kinds.add("text")

    @property
    def date_order(self) -> Order | None:
        """None unless the cells prove it."""
        return next(iter(self._date_ranges)) if len(self._date_ranges) == 1 else None

    @property
    def warnings(self) -> list[str]:
        column = f"column {quoted(self.name)}"
        if self._stray:
            return [
                f"{self._stray.place}: {quoted(self._stray.text)} is not a date like the other "
                f"cells of {column}, so the column is read as text"
            ]
        if self._kinds == {"date"} and self._ambiguous_date and not self.date_order:
            place, text = self._ambiguous_date
            return [
                f"{place}: {quoted(text)} in {column} may have its day or its month first, and no "
                "other cell tells which, so the column is read as text; write dates as 2024-12-31"
            ]
        if self._kinds == {"date"} and self._time_range:
            place, text = self._time_range
            return [
                f"{place}: {quoted(text)} in {column} is read as a time with its zone; if it is a "
                "range of time, give its start and its end a column each"
            ]
        return []

    def profile(self, kind: str | None, mark: DecimalMark) -> Profile:
        """`kind` is given where the caller knows more than the cells show."""
        kind = kind or self._kind(mark)
        found: dict[str, Any] = {"kind": kind}
        dates = self._date_ranges.get(self.date_order or ORDERS[0], _Extent())
        low, high, _ = self._extents[mark] | self._times | dates
        if kind in ("number", "integer", "date", "duration") and low <= high:
            found |= {"low": low, "high": high}
        if kind == "text":
            found["missing_spelling"] = self._missing_spelling
        if kind == "boolean":
            found["spellings"] = self._spellings
        if self._sample and kind not in ("array", "list", "object", "empty"):
            values = pa.chunked_array(self._comparable(each, kind, mark) for each in self._sample)
            found["sampled"] = len(values) - values.null_count
            found["distinct"] = pc.count_distinct(values).as_py()
        return Profile(**found)

    @property
    def has_fractions(self) -> bool:
        return not any(extent.is_whole for extent in self._extents.values())

    @property
    def holds_numbers(self) -> bool:
        return self._kinds == {"number"}

    def _kind(self, mark: DecimalMark) -> str:
        if nested := self._kinds & {"list", "object"}:
            return min(nested)
        if len(self._kinds) != 1:
            return "text" if self._kinds else "empty"
        (kind,) = self._kinds
        if kind == "number":
            return (
                "code" if self.is_code else "integer" if self._extents[mark].is_whole else "number"
            )
        if kind == "date" and self._ambiguous_date and not self.date_order:
            return "text"
        return kind.removeprefix("written ")

    def _comparable(self, cells: pa.Array, kind: str, mark: DecimalMark) -> pa.Array:
        if kind == "number" or (kind == "integer" and not self._extents[mark].is_long):
            numbers = as_numbers(cells)
            numbers = NumberParser(as_text(cells)).values(mark) if numbers is None else numbers
            return pc.add(numbers, 0.0)  # Makes -0.0 equal to 0.0.
        text = as_text(cells) if kind == "text" else missing_as_null(as_text(cells))
        return pc.ascii_lower(text) if kind == "boolean" else text

    def _check_long(self, cells: pa.Array) -> bool:
        """Whether these large numbers are integers, unlike 1e30. Beyond int64 they are codes."""
        if pa.types.is_floating(cells.type):
            return False
        text = cells.cast(pa.string())
        if pc.match_substring_regex(text, r"^[-+]?\d+(\.0*)?$").false_count:
            return False
        try:
            pc.replace_substring_regex(text, r"^\+|\.0*$", "").cast(pa.int64())
        except pa.ArrowInvalid:
            self.is_code = True
        return True

    def _add_text(self, cells: pa.Array, batch: Batch) -> None:
        present = cells.drop_null()
        if not len(present):
            return
        first = present[0].as_py()
        if first.lower() in ("true", "false"):
            self._add_booleans(pc.unique(present))
        elif self._dates or may_be_date(first):
            self._add_dates(cells, batch)
        else:
            kinds = (
                kind
                for kind, pattern in _WRITTEN_NESTED.items()
                if self.name not in batch.strings
                and re.match(r"[\[{]", first)
                and not pc.match_substring_regex(present, pattern).false_count
            )
            self._kinds.add(next(kinds, "text"))

    def _add_booleans(self, spellings: pa.Array) -> None:
        for spelling in spellings.to_pylist():
            if spelling.lower() not in ("true", "false"):
                self._kinds.add("text")
                return
            self._kinds.add("boolean")
            self._spellings.setdefault(spelling.lower(), spelling)

    def _add_dates(self, cells: pa.Array, batch: Batch) -> None:
        readings, is_present = written_seconds(cells), np.asarray(cells.is_valid())
        misfits = {order: np.isnan(readings[order]) & is_present for order in self._date_ranges}
        fewest = min(misfits.values(), key=np.count_nonzero)
        if not self._dates:
            self._time_range = batch.cell(cells, int(is_present.argmax()))
        if self._time_range and not may_be_time_ranges(cells):
            self._time_range = None
        self._dates += int(is_present.sum())
        if fewest.any():
            self._kinds.add("text")
            if self._dates > _DATES_PER_TYPO * fewest.sum():
                self._stray = batch.cell(cells, int(fewest.argmax()))
        else:
            self._kinds.add("date")
        self._date_ranges = {
            order: extent | _extent(readings[order])
            for order, extent in self._date_ranges.items()
            if not misfits[order].any()
        }
        differs = np.abs(readings[ORDERS[0]] - readings[ORDERS[1]]) > 0
        if self._ambiguous_date is None and differs.any():
            self._ambiguous_date = batch.cell(cells, int(differs.argmax()))


def _extent(numbers: NDArray[np.float64], may_be_whole: bool = False) -> _Extent:
    is_whole = may_be_whole and not ((np.floor(numbers) < numbers) | np.isinf(numbers)).any()
    low, high = float(numbers.min()), float(numbers.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        finite = numbers[np.isfinite(numbers)]
        low, high = float(finite.min(initial=math.inf)), float(finite.max(initial=-math.inf))
    return _Extent(low, high, is_whole)


def _shortened(text: str | None) -> str | None:
    return text if text is None or len(text) <= _MAX_KEPT_CHARACTERS else f"#{hash(text)}"
