"""Converts new cells of a column in the way that its training cells were converted."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from service.data.formats.arrays import is_list, nest, unnest
from service.data.formats.batches import Batch, quoted
from service.data.formats.column_reader import ColumnReader, Kind
from service.data.formats.dates import ORDERS, Order
from service.data.formats.numbers import DECIMAL_MARKS, DecimalMark, NumberParser
from service.data.formats.units import is_currency
from service.data.row_schema import KnownColumn

_MARK_NAMES = {".": "point", ",": "comma"}


class KnownReader(ColumnReader):
    """No cell changes how another is read, and a bad one is noted and does not stop the rest."""

    def __init__(self, column: KnownColumn, is_legacy: bool, has_decimal_points: bool) -> None:
        """`has_decimal_points` where the format itself writes the numbers."""
        super().__init__(column.name, cast(Kind, column.type), _unknown_schema, False, is_legacy)
        self._column, self._notation = column, column.notation
        marks = [] if has_decimal_points else column.notation.decimal_marks
        self._marks: list[DecimalMark] = marks or ["."]
        self.errors: dict[int, str] = {}
        """By row of the last batch, like `warnings`."""
        self.warnings: dict[int, str] = {}

    def read(self, batch: Batch) -> pa.Array:
        self.errors, self.warnings, self._epoch_unit = {}, {}, None
        return super().read(batch)

    def _refuse(self, misfits: Any, cells: pa.Array, batch: Batch, cause: str) -> None:
        self.errors = self._described(misfits, cells, batch, cause) | self.errors

    def _described(self, mask: Any, cells: pa.Array, batch: Batch, cause: str) -> dict[int, str]:
        if not len(rows := np.flatnonzero(mask)):
            return {}
        texts = self._text(cells, batch).take(rows).to_pylist()
        return {
            row: f"{quoted(text or '')} in column {quoted(self._name)} {cause}"
            for row, text in zip(rows.tolist(), texts, strict=True)
        }

    def _numbers(self, cells: pa.Array, batch: Batch) -> pa.Array:
        numbers = super()._numbers(cells, batch)
        if not pa.types.is_string(cells.type):
            self._note_bare(numbers, None, cells, batch)
        return numbers

    def _plain_numbers(self, written: NumberParser, cells: pa.Array, batch: Batch) -> pa.Array:
        # JSON's own numbers have a point, and become text where the column also holds strings.
        is_mixed = batch.spelt and self._name not in batch.strings
        marks: Sequence[DecimalMark] = self._marks
        marks = DECIMAL_MARKS if is_mixed and "," in marks else marks
        readings = [written.plain_text(mark) for mark in marks]
        plain = pc.coalesce(*readings) if len(readings) > 1 else readings[0]
        misfits = np.all([written.invalid(mark) for mark in marks], axis=0)
        if misfits.any():
            is_no_number = np.isin(np.arange(len(cells)), written.non_numeric)
            self._refuse(is_no_number, cells, batch, "is not a number")
            cause = f"is not written with a decimal {_MARK_NAMES[marks[0]]}, as in training"
            self._refuse(misfits, cells, batch, cause)
        if len(readings) > 1:
            cause = "has two readings, as its column is written with both decimal marks"
            self._refuse(pc.not_equal(*readings).fill_null(False), cells, batch, cause)
        self._check_units(written, cells, batch)
        self._note_bare(plain, written.row_units, cells, batch)
        return plain

    def _values(self, written: NumberParser, cells: pa.Array, batch: Batch) -> pa.Array:
        if self._marks == ["."] and written.is_plain(".") and not self._notation.units:
            return written.values(".")
        numbers = self._plain_numbers(written, cells, batch).cast(pa.float64())
        return pc.if_else(pc.is_nan(numbers), None, numbers)

    def _check_units(self, written: NumberParser, cells: pa.Array, batch: Batch) -> None:
        known = self._notation.units
        # A currency's sign is often left off, and never changes a number's size.
        foreign = [u for u in written.units if u not in known and (known or not is_currency(u))]
        if foreign:
            cause = f"has another unit than the training rows: {known[0] if known else 'none'}"
            self._refuse(pc.is_in(written.row_units, pa.array(foreign)), cells, batch, cause)

    def _note_bare(
        self, numbers: pa.Array, units: pa.Array | None, cells: pa.Array, batch: Batch
    ) -> None:
        if unit := next((each for each in self._notation.units if not is_currency(each)), None):
            is_bare = np.asarray(numbers.is_valid())
            is_bare = is_bare if units is None else is_bare & np.asarray(pc.equal(units, ""))
            self.warnings |= self._described(is_bare, cells, batch, f"is taken to be in {unit}")

    def _in_order(
        self, readings: Mapping[Order, NDArray[np.float64]], cells: pa.Array, batch: Batch
    ) -> NDArray[np.float64]:
        orders = self._notation.date_orders or ORDERS
        first, last = readings[orders[0]], readings[orders[-1]]
        cause = "may have its day or its month first; write dates as 2024-12-31"
        self._refuse(np.abs(first - last) > 0, cells, batch, cause)
        seconds: NDArray[np.float64] = np.fmax(first, last)
        misfits = np.isnan(seconds) & ~np.isnan(np.fmax(*readings.values()))
        self._refuse(misfits, cells, batch, f"is not a date with the {orders[0]}, as in training")
        return seconds

    def _arrays(self, cells: pa.Array, batch: Batch) -> pa.Array:
        shape = self._column.shape or []
        if (found := unnest(cells)) and found[1] == shape:
            return nest(*found)
        if not shape and not is_list(cells.type):
            return self._numbers(cells, batch)
        rows = [_array(cell, shape) for cell in cells.to_pylist()]
        cause = f"is not an array of numbers of shape {shape}"
        self._refuse([row is None for row in rows], cells, batch, cause)
        arrays = np.stack([np.zeros(shape, bool) if row is None else row for row in rows])
        return nest(pa.array(arrays.ravel()), shape)


def _array(cell: Any, shape: list[int]) -> NDArray[Any] | None:
    try:
        array = np.array(json.loads(cell) if isinstance(cell, str) else cell)
        # With a null in it.
        array = array.astype(np.float64) if array.dtype == object else array
    except (ValueError, TypeError, OverflowError, RecursionError):
        return None
    return array if list(array.shape) == shape and array.dtype.kind in "biuf" else None


def _unknown_schema() -> NoReturn:
    raise AssertionError("the training rows have settled every doubt")
