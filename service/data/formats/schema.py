"""Reads a whole table to learn each column's type, and refuses what has two readings."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from service.data.files import PROFILED_ROWS, Column, InvalidData, Profile
from service.data.formats.arrays import is_list, is_numeric, unnest
from service.data.formats.batches import Batch, Cell, check_width, quoted
from service.data.formats.dates import Order
from service.data.formats.numbers import DECIMAL_MARKS, DecimalMark, NumberParser
from service.data.formats.pictures import first_too_large, is_pictures
from service.data.formats.profiles import Profiler
from service.data.formats.units import Units

# So few words among numbers are typos. More make a column of codes, such as 1, 2, X.
_MAX_TYPOS = 5
_WHOLE_NUMBERS_PER_TYPO = 100
# A very wide table has fewer than PROFILED_ROWS rows sampled.
_MAX_SAMPLED_CELLS = 2_000_000
_JOINED_IDS = re.compile(r"\d+(, ?\d+)+")
_TOTAL = re.compile(r"(grand |sub)?totals?\b.*|sum(me)?:?|gesamt.*|totale?:?|合计|合計", re.I)


class Schema(NamedTuple):
    rows: int
    columns: list[Column]
    profiles: dict[str, Profile]
    decimal_marks: dict[str, DecimalMark | InvalidData]
    """The error is that of a column of text or codes, for whoever reads it as numbers."""
    date_orders: dict[str, Order]
    warnings: list[str]

    def decimal_mark(self, name: str) -> DecimalMark:
        mark = self.decimal_marks.get(name, ".")
        if isinstance(mark, InvalidData):
            raise mark
        return mark

    def beside(self, other: "Schema") -> "Schema":
        """With other columns of the same rows."""
        return Schema(
            other.rows,
            self.columns + other.columns,
            self.profiles | other.profiles,
            self.decimal_marks | other.decimal_marks,
            self.date_orders | other.date_orders,
            self.warnings + other.warnings,
        )


class Conventions(NamedTuple):
    """What a format says about its cells."""

    is_typed: bool = False
    """The file gives each column a type."""
    comma_groups_digits: bool = True
    """1,234 is over a thousand unless other cells show otherwise."""
    has_decimal_points: bool = False


class _ColumnStats:
    """What the cells of one column have been so far."""

    def __init__(self, name: str, has_missing: bool, is_typed: bool, is_legacy: bool) -> None:
        self.name = name
        self.has_missing = has_missing
        self.is_typed = is_typed
        self.is_text = False
        self.is_binary = False
        self.has_pictures = False
        self.only_strings = not is_legacy
        self.shape: list[int] | None = None
        self.numbers = 0
        self.total = 0.0
        self.last_number: float | None = None
        self.starts_with_number = False
        self.units = Units(name)
        self.non_numeric: list[Cell] = []
        self.has_words = False
        self.evidence: dict[DecimalMark, Cell] = {}
        self.ambiguous: Cell | None = None
        self.bare_exponent: Cell | None = None
        self.profiler = None if is_legacy else Profiler(name)

    def add(self, cells: pa.Array, batch: Batch, is_first: bool, sampled_rows: int) -> None:
        self.last_number = None
        if is_pictures(cells):
            self.has_pictures = True
            if found_large := first_too_large(cells):
                raise batch.error_at(found_large[0], f"the picture {found_large[1]}")
            return
        if cells.null_count == len(cells):
            self.has_missing = True
            return
        if isinstance(cells, pa.BinaryArray | pa.LargeBinaryArray | pa.FixedSizeBinaryArray):
            try:
                cells = cells.cast(pa.string())
            except pa.ArrowInvalid:
                self.is_binary = True  # Bytes that are not text, such as images.
                return
        is_string = pa.types.is_string(cells.type)
        self.only_strings &= is_string and self.name in batch.strings
        values = with_comma = None
        if self.is_text:
            pass
        elif is_numeric(cells.type) or (self.is_typed and pa.types.is_boolean(cells.type)):
            values = cells.cast(pa.float64(), safe=False)
            self._add_numbers(values, is_first)
        elif is_list(cells.type) and (found := unnest(cells)):
            self.is_text = self.shape not in (None, found[1])
            self.shape = found[1]
        elif is_string and (self.profiler or not self.is_typed):
            values, with_comma = self._add_written(cells, batch, is_first)
        else:
            self.is_text = True
        if self.profiler:
            if sampled_rows > 0:
                self.profiler.keep(cells[:sampled_rows])
            if values is not None:
                self.profiler.add_numbers(cells, values, with_comma)
            if values is None or self.non_numeric:
                self.profiler.add_other(cells, batch)

    def _add_numbers(self, values: pa.Array, is_first: bool) -> None:
        self.numbers += len(values) - values.null_count
        self.total += pc.sum(values).as_py() or 0
        self.last_number = values[-1].as_py()
        self.starts_with_number |= is_first and values[0].is_valid

    def _add_written(
        self, cells: pa.Array, batch: Batch, is_first: bool
    ) -> tuple[pa.Array | None, pa.Array | None]:
        """Returns the numbers, unless the column is text, and any other reading of them."""
        written = NumberParser(cells)
        self.has_words = len(self.non_numeric) + len(written.non_numeric) > _MAX_TYPOS
        if not self.has_words:
            self.units.add(written, cells, batch)
            self.non_numeric += (batch.cell(cells, row) for row in written.non_numeric)
        if self.has_words or len(self.units) > 1:
            self.is_text = True
            return None, None
        for mark in DECIMAL_MARKS:
            if mark not in self.evidence and (row := written.first_requiring(mark)) is not None:
                self.evidence[mark] = batch.cell(cells, row)
        if not (self.evidence or self.ambiguous) and (row := written.first_ambiguous()) is not None:
            self.ambiguous = batch.cell(cells, row)
        is_settled = self.evidence or self.ambiguous or self.bare_exponent
        if not is_settled and (row := written.first_bare_exponent()) is not None:
            self.bare_exponent = batch.cell(cells, row)
        values = written.values(next(iter(self.evidence), "."))
        self._add_numbers(values, is_first)
        return values, written.values(",") if self.ambiguous and not self.evidence else None

    @property
    def may_be_numbers(self) -> bool:
        return not self.is_text and self.shape is None and self.numbers > 0

    @property
    def is_code(self) -> bool:
        return self.only_strings or bool(self.profiler and self.profiler.is_code)

    @property
    def may_be_joined_ids(self) -> bool:
        """As in 4, 0,27 and 3,4,27, of which only the last is no number."""
        cells = [*self.non_numeric, *self.evidence.values()]
        are_joined = all(_JOINED_IDS.fullmatch(cell.text) for cell in cells)
        return bool(self.profiler and self.non_numeric and are_joined)

    @property
    def is_array(self) -> bool:
        others = self.is_text or self.has_missing or self.numbers or self.non_numeric
        return bool(self.shape) and not others

    def column(self, profile: Profile | None) -> Column:
        if self.has_pictures:
            return Column(name=self.name, type="image")
        if self.is_array:
            return Column(name=self.name, type="array", shape=self.shape)
        is_number = self.may_be_numbers and not self.non_numeric
        if profile and profile.kind != "boolean":
            is_number = profile.kind in ("number", "integer", "duration")
        return Column(name=self.name, type="number" if is_number else "text")

    def profile(self, mark: DecimalMark | InvalidData) -> Profile | None:
        if self.profiler is None:
            return None
        kind = "image" if self.has_pictures else "array" if self.is_array else None
        if self.profiler.holds_numbers and self.only_strings:
            kind = "text" if len(self.units) else "code"
        profile = self.profiler.profile(kind, "." if isinstance(mark, InvalidData) else mark)
        return profile.model_copy(update={"unit": unit}) if (unit := self.units.scaled) else profile

    def strings_warnings(self, profile: Profile) -> list[str]:
        """Of quantities that a program has written as strings."""
        if not self.profiler or self.profiler.is_code or profile.kind != "code":
            return []
        if not self.profiler.has_fractions:
            return []
        return [
            f"column {quoted(self.name)} holds numbers as strings, which are read as text unless "
            "data.types gives it the type number"
        ]

    def exponent_warnings(self, profile: Profile) -> list[str]:
        """Of what may be codes, in a column without a decimal mark."""
        has_marks = self.evidence or self.ambiguous
        if has_marks or not self.bare_exponent or profile.kind not in ("number", "integer"):
            return []
        place, text = self.bare_exponent
        return [
            f"{place}: {quoted(text)} in column {quoted(self.name)} is read as a number with an "
            "exponent; if the column holds codes, give it the type category in data.types"
        ]

    def check_units(self) -> list[str]:
        """Refuses units among bare numbers. Warns of a column in which each number has its own."""
        if not self.profiler or self.is_code or self.has_words or self.non_numeric:
            return []
        if self.units.bare or not self.is_text:
            self.units.refuse_mixed()
        conflict = self.units.conflict
        return [f"{conflict}, so the column is read as text"] if conflict else []


def infer_schema(batches: Iterable[Batch], conventions: Conventions, is_legacy: bool) -> Schema:
    stats: dict[str, _ColumnStats] = {}
    rows, first_place, batch = 0, "", None
    for batch in batches:
        first_place = first_place or batch.place(0)
        sampled_rows = min(PROFILED_ROWS, _MAX_SAMPLED_CELLS // (len(batch.columns) or 1)) - rows
        for name, cells in batch.columns.items():
            if name not in stats:
                stats[name] = _ColumnStats(name, rows > 0, conventions.is_typed, is_legacy)
            stats[name].add(cells, batch, rows == 0, sampled_rows)
        for name in stats.keys() - batch.columns.keys():
            stats[name].has_missing = True
        check_width(len(stats))
        rows += batch.rows
    if batch is None:
        raise InvalidData("has no rows of data")
    kept = [found for found in stats.values() if not found.is_binary]
    numeric = [found for found in kept if found.may_be_numbers and not found.is_code]
    joined = [found for found in numeric if found.may_be_joined_ids and not conventions.is_typed]
    numeric = [found for found in numeric if found not in joined]
    if not conventions.is_typed:
        _refuse_units_row(numeric, first_place)
        _refuse_totals_row(numeric, batch, rows)
        for found in numeric:
            _refuse_typos(found)
    schema = Schema(rows, [], {}, _decimal_marks(kept, conventions), {}, [])
    schema.warnings.extend(
        f"{place}: {quoted(text)} is not a number, so column {quoted(found.name)} is read as text, "
        "such as labels joined by commas; if it holds quantities, correct that cell"
        for found in joined
        for place, text in found.non_numeric[:1]
    )
    for found in kept:
        schema.warnings.extend(found.check_units())
        profile = found.profile(schema.decimal_marks.get(found.name, "."))
        schema.columns.append(found.column(profile))
        if profile and found.profiler:
            schema.profiles[found.name] = profile
            schema.warnings.extend(found.profiler.warnings + found.strings_warnings(profile))
            schema.warnings.extend(found.exponent_warnings(profile))
            if order := found.profiler.date_order:
                schema.date_orders[found.name] = order
    return schema


def _refuse_units_row(numeric: list[_ColumnStats], first_place: str) -> None:
    headed = [
        f for f in numeric if f.numbers > 1 and [c.place for c in f.non_numeric] == [first_place]
    ]
    if headed and not any(found.starts_with_number for found in numeric):
        raise InvalidData(
            f"{first_place}: {quoted(headed[0].non_numeric[0].text)} stands above the numbers of "
            f"column {quoted(headed[0].name)}; if this row holds units or more headings, delete it"
        )


def _refuse_totals_row(numeric: list[_ColumnStats], last_batch: Batch, rows: int) -> None:
    last_cells = (cells[-1].as_py() for cells in last_batch.columns.values())
    label = next((c for c in last_cells if isinstance(c, str) and _TOTAL.fullmatch(c)), None)
    if label is None or rows < 3:
        return
    for found in numeric:
        if found.last_number and math.isclose(found.total, 2 * found.last_number, rel_tol=1e-3):
            raise last_batch.error_at(
                last_batch.rows - 1,
                f"the row {quoted(label)} adds up the rows above it and is not data; delete it",
            )


def _refuse_typos(found: _ColumnStats) -> None:
    numbers_per_typo = 1 if found.evidence else _WHOLE_NUMBERS_PER_TYPO
    if found.non_numeric and found.numbers > numbers_per_typo * len(found.non_numeric):
        place, text = found.non_numeric[0]
        raise InvalidData(
            f"{place}: {quoted(text)} is not a number, though {found.numbers:,} other cells of "
            f"column {quoted(found.name)} are; correct it, or leave the cell empty"
        )


def _decimal_marks(
    columns: list[_ColumnStats], conventions: Conventions
) -> dict[str, DecimalMark | InvalidData]:
    numeric = [found for found in columns if found.may_be_numbers and not found.non_numeric]
    proven = {mark for found in numeric if not found.is_code for mark in found.evidence}
    if conventions.has_decimal_points:
        proven = {"."}
    marks: dict[str, DecimalMark | InvalidData] = {}
    for found in numeric:
        try:
            marks[found.name] = _decimal_mark(found, proven, conventions.comma_groups_digits)
        except InvalidData as error:
            if not found.is_code:
                raise
            marks[found.name] = error
    return marks


def _decimal_mark(
    found: _ColumnStats, proven_in_file: set[DecimalMark], comma_groups_digits: bool
) -> DecimalMark:
    if len(found.evidence) > 1:
        point, comma = found.evidence["."], found.evidence[","]
        raise InvalidData(
            f"{comma.place}: {quoted(comma.text)} in column {quoted(found.name)} has a decimal "
            f"comma, but {quoted(point.text)} on {point.place} has a decimal point; use one of them"
        )
    if found.evidence or found.ambiguous is None:
        return next(iter(found.evidence), ".")
    if len(proven_in_file) == 1:
        return next(iter(proven_in_file))
    place, text = found.ambiguous
    if not proven_in_file and (comma_groups_digits or "," not in text):
        return "."
    raise InvalidData(
        f"{place}: {quoted(text)} in column {quoted(found.name)} may have a decimal mark or a "
        "thousands separator, and no other cell tells which; save the numbers with a decimal "
        "point and without thousands separators"
    )
