"""Converts a column's cells to the kind of value that is asked for."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from service.data.files import BOOLEAN_SPELLINGS, InvalidData
from service.data.formats.arrays import to_numpy
from service.data.formats.batches import Batch, quoted
from service.data.formats.conversion import as_arrays, as_numbers, as_text
from service.data.formats.dates import (
    ORDERS,
    Order,
    epoch_seconds,
    is_date,
    iso_text,
    typed_seconds,
    written_out,
    written_seconds,
)
from service.data.formats.numbers import (
    DECIMAL_MARKS,
    DecimalMark,
    NumberParser,
    missing_as_null,
)
from service.data.formats.pictures import as_pictures
from service.data.formats.schema import Schema
from service.data.formats.units import Units
from service.data.row_schema import Notation

Kind = Literal["number", "integer", "boolean", "date", "text", "code", "array", "image"]

_TRUE, _FALSE = (pa.array(BOOLEAN_SPELLINGS[value]) for value in (True, False))


class ColumnReader:
    """Converts one column, batch after batch, in the same way."""

    def __init__(
        self, name: str, kind: Kind, schema: Callable[[], Schema], is_typed: bool, is_legacy: bool
    ) -> None:
        """`schema` reads the whole file ahead, and is called only to settle a doubt."""
        self._name = name
        self._schema = schema
        self._is_typed = is_typed
        self._is_legacy = is_legacy
        self._convert = {
            "number": self._numbers,
            "integer": self._integers,
            "boolean": self._booleans,
            "date": self._dates,
            "text": self._text,
            "code": self._codes,
            "array": self._arrays,
            "image": self._pictures,
        }[kind]
        self._decimal_mark: DecimalMark | None = None
        self._units = Units(name)
        self._unit_names: list[str] = []
        self._date_order: Order | None = None
        self._epoch_unit: int | None = None
        self._shape: list[int] | None = None

    @property
    def notation(self) -> Notation:
        return Notation(
            decimal_marks=[self._decimal_mark] if self._decimal_mark else [],
            units=self._unit_names,
            date_orders=[self._date_order] if self._date_order else [],
        )

    def read(self, batch: Batch) -> pa.Array:
        cells = batch.columns.get(self._name)
        return self._convert(pa.nulls(batch.rows, pa.string()) if cells is None else cells, batch)

    def _text(self, cells: pa.Array, batch: Batch) -> pa.Array:
        if self._is_legacy:
            return as_text(cells)
        if is_date(cells.type):
            return iso_text(cells)
        if pa.types.is_duration(cells.type):
            return as_text(typed_seconds(cells))
        if batch.spelt and pa.types.is_floating(cells.type):
            return batch.spelt(self._name)
        return as_text(cells)

    def _pictures(self, cells: pa.Array, batch: Batch) -> pa.Array:
        return as_pictures(cells)

    def _codes(self, cells: pa.Array, batch: Batch) -> pa.Array:
        return missing_as_null(self._text(cells, batch))

    def _arrays(self, cells: pa.Array, batch: Batch) -> pa.Array:
        is_written = pa.types.is_string(cells.type) and self._name not in batch.strings
        is_temporal = pa.types.is_duration(cells.type)
        if not pa.types.is_nested(cells.type) and (
            not self._is_typed or ((is_written or is_temporal) and not self._is_legacy)
        ):
            cells = self._numbers(cells, batch)
        arrays = as_arrays(cells, self._name, batch, self._shape)
        self._shape = list(to_numpy(arrays[:1]).shape[1:])
        return arrays

    def _numbers(self, cells: pa.Array, batch: Batch) -> pa.Array:
        if (numbers := as_numbers(cells)) is not None:
            return numbers
        if pa.types.is_duration(cells.type) and not self._is_legacy:
            return typed_seconds(cells)
        return self._values(*self._written(cells, batch), batch)

    def _written(self, cells: pa.Array, batch: Batch) -> tuple[NumberParser, pa.Array]:
        cells = cells if pa.types.is_string(cells.type) else self._text(cells, batch)
        written = NumberParser(cells)
        if written.non_numeric and not self._is_legacy:
            lower = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
            ones = pc.if_else(pc.equal(lower, "true"), "1", cells)
            written = NumberParser(pc.if_else(pc.equal(lower, "false"), "0", ones))
        return written, cells

    def _values(self, written: NumberParser, cells: pa.Array, batch: Batch) -> pa.Array:
        return written.values(self._checked_mark(written, cells, batch))

    def _plain_numbers(self, written: NumberParser, cells: pa.Array, batch: Batch) -> pa.Array:
        return written.plain_text(self._checked_mark(written, cells, batch))

    def _checked_mark(self, written: NumberParser, cells: pa.Array, batch: Batch) -> DecimalMark:
        if self._decimal_mark is None:
            proven = (mark for mark in DECIMAL_MARKS if written.first_requiring(mark) is not None)
            self._decimal_mark = next(proven, None)
        if self._decimal_mark is None and written.first_ambiguous() is not None:
            self._decimal_mark = self._schema().decimal_mark(self._name)
        mark = self._decimal_mark or "."
        self._refuse(written.invalid(mark), cells, batch, "is not a number")
        self._unit_names = self._unit_names or list(written.units)[:1]
        if not self._is_legacy:
            self._units.add(written, cells, batch)
            self._units.refuse_mixed()
        return mark

    def _integers(self, cells: pa.Array, batch: Batch) -> pa.Array:
        if pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type):
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.int64())
        plain = self._plain_numbers(*self._written(cells, batch), batch)
        with suppress(pa.ArrowInvalid):
            return plain.cast(pa.int64())
        numbers = [None if text is None else Decimal(text) for text in plain.to_pylist()]
        numbers = [None if number is None or number.is_nan() else number for number in numbers]
        misfits = [
            number is not None
            and not (-(2**63) <= number < 2**63 and number == number.to_integral_value())
            for number in numbers
        ]
        self._refuse(misfits, cells, batch, "is not a whole number of 64 bits")
        pairs = zip(numbers, misfits, strict=True)
        return pa.array(
            [None if n is None or is_bad else int(n) for n, is_bad in pairs], pa.int64()
        )

    def _booleans(self, cells: pa.Array, batch: Batch) -> pa.Array:
        if pa.types.is_boolean(cells.type):
            return cells.cast(pa.float64())
        text = pc.ascii_lower(pc.ascii_trim_whitespace(missing_as_null(as_text(cells))))
        is_true, is_false = pc.is_in(text, _TRUE), pc.is_in(text, _FALSE)
        misfits = pc.and_not(text.is_valid(), pc.or_(is_true, is_false))
        self._refuse(misfits, cells, batch, "is neither true nor false")
        return pc.if_else(text.is_valid(), is_true, None).cast(pa.float64())

    def _dates(self, cells: pa.Array, batch: Batch) -> pa.Array:
        if is_date(cells.type):
            return typed_seconds(cells)
        text = pc.ascii_trim_whitespace(missing_as_null(as_text(cells)))
        is_present = np.asarray(text.is_valid())
        readings = written_seconds(text)
        if (np.isnan(np.fmax(*readings.values())) & is_present).any():
            readings = written_seconds(written_out(text))
            counts = pc.if_else(np.isnan(np.fmax(*readings.values())), text, None)
            epoch, self._epoch_unit = epoch_seconds(counts, self._epoch_unit)
            readings = {order: np.fmax(each, epoch) for order, each in readings.items()}
        misfits = np.isnan(np.fmax(*readings.values())) & is_present
        cause = "is not a date, or not plainly one; write dates as 2024-12-31"
        self._refuse(misfits, cells, batch, cause)
        return pa.array(self._in_order(readings, cells, batch), from_pandas=True)

    def _in_order(
        self, readings: Mapping[Order, NDArray[np.float64]], cells: pa.Array, batch: Batch
    ) -> NDArray[np.float64]:
        if self._date_order is None:
            self._settle_order(readings, cells, batch)
        seconds = readings[self._date_order or ORDERS[0]]
        cause = f"is not a date with the {self._date_order}, as others in the column are"
        misfits = np.isnan(seconds) & ~np.isnan(np.fmax(*readings.values()))
        self._refuse(misfits, cells, batch, cause)
        return seconds

    def _settle_order(
        self, readings: Mapping[Order, NDArray[np.float64]], cells: pa.Array, batch: Batch
    ) -> None:
        day_first, month_first = (readings[order] for order in ORDERS)
        if (proofs := np.isnan(day_first) != np.isnan(month_first)).any():
            self._date_order = ORDERS[int(np.isnan(day_first[proofs.argmax()]))]
        elif (differs := np.abs(day_first - month_first) > 0).any():
            self._date_order = self._schema().date_orders.get(self._name)
            if self._date_order is None:
                cause = (
                    "may have its day or its month first, and no other cell tells which; "
                    "write dates as 2024-12-31"
                )
                self._refuse(differs, cells, batch, cause)

    def _refuse(self, misfits: Any, cells: pa.Array, batch: Batch, cause: str) -> None:
        """`misfits` has a boolean for each row."""
        if len(rows := np.flatnonzero(misfits)):
            place, text = batch.cell(self._text(cells, batch), int(rows[0]))
            raise InvalidData(f"{place}: {quoted(text)} in column {quoted(self._name)} {cause}")
