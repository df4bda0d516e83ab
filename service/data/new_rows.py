"""Rows to predict for, from JSON or from a file, read as the training rows were."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from itertools import islice
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from service.data.files import InvalidData, Source
from service.data.formats import FORMATS, to_numpy
from service.data.formats.base import TableFormat
from service.data.formats.batches import Batch, numbered, quoted
from service.data.formats.conversion import spell, written_column
from service.data.formats.detection import detect_format
from service.data.formats.known_reader import KnownReader
from service.data.formats.numbers import MAX_EXACT_WHOLE
from service.data.formats.pictures import is_pictures
from service.data.formats.reading import QUESTION_COLUMNS, file_errors, read_questions
from service.data.names import ColumnNames
from service.data.row_schema import KnownColumn, RowSchema
from service.specs.faults import Fault, InvalidSpec, listing

MAX_FAULTS = 20
_QUESTIONS_AT_ONCE = 256


class JsonFloat(float):
    """Keeps its spelling: as in a file, 1.50 is another category than 1.5."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling


class CellError(NamedTuple):
    column: str | None
    message: str


@dataclass
class NewRows:
    """A row that cannot be scored keeps its place, and has an entry in `errors`."""

    count: int
    features: list[KnownColumn]
    cells: dict[str, pa.Array]
    """Of the features, by name, as `read_columns` gives them."""
    target: pa.Array | None = None
    """Where the rows have that column. Null for a cell that is missing or bad."""
    kept: dict[str, pa.Array] = field(default_factory=dict)
    """The columns that were asked for, as text, unless the file gives each a type."""
    errors: dict[int, CellError] = field(default_factory=dict)
    warnings: dict[int, list[str]] = field(default_factory=dict)
    weights: np.typing.NDArray[np.float32] | None = None
    """Where the rows have the column of `data.weight`. NaN for one that is missing or bad."""

    @property
    def is_sound(self) -> NDArray[np.bool_]:
        is_sound = np.ones(self.count, bool)
        is_sound[list(self.errors)] = False
        return is_sound

    def refuse(self, mask: Any, column: str | None, cause: str) -> None:
        for row, message in self._messages(mask, column, cause):
            self.errors.setdefault(row, CellError(column, message))

    def warn(self, mask: Any, column: str | None, cause: str) -> None:
        for row, message in self._messages(mask, column, cause):
            self.warnings.setdefault(row, []).append(message)

    def _messages(self, mask: Any, column: str | None, cause: str) -> Iterator[tuple[int, str]]:
        if rows := np.flatnonzero(mask).tolist():
            message = cause if column is None else f"column {quoted(column)} {cause}"
            yield from ((row, message) for row in rows)

    def pieces(self, size: int) -> Iterator["NewRows"]:
        return (self.slice(start, size) for start in range(0, self.count, size))

    def slice(self, start: int, size: int) -> "NewRows":
        rows = range(start, min(start + size, self.count))
        return NewRows(
            len(rows),
            self.features,
            {name: cells.slice(start, size) for name, cells in self.cells.items()},
            None if self.target is None else self.target.slice(start, size),
            {name: cells.slice(start, size) for name, cells in self.kept.items()},
            {row - start: self.errors[row] for row in _among(rows, self.errors)},
            {row - start: [*self.warnings[row]] for row in _among(rows, self.warnings)},
            None if self.weights is None else self.weights[start : start + size],
        )


class RowReader:
    def __init__(self, schema: RowSchema, is_legacy: bool) -> None:
        self._schema, self._is_legacy = schema, is_legacy
        self._features = {column.name: column for column in schema.features}

    def from_json(self, rows: Sequence[Mapping[str, Any]]) -> NewRows:
        """Raises `InvalidSpec` if a row lacks a column."""
        rows = [self._by_known_names(row) for row in rows]
        faults = (
            Fault(f"rows[{at}].{name}", "is missing; if it has no value, give null")
            for at, row in enumerate(rows)
            for name in self._features
            if name not in row
        )
        if missing := list(islice(faults, MAX_FAULTS)):
            raise InvalidSpec(missing)
        columns = {
            name: _json_cells([row[name] for row in rows], column)
            for name, column in self._features.items()
        }
        new = self._read(Batch(len(rows), columns, numbered("row", 0)), False)
        for name in (name for name, column in self._features.items() if not column.shape):
            is_nested = [isinstance(row[name], list | dict) for row in rows]
            if any(is_nested) and self._features[name].meaning != "text":
                new.refuse(is_nested, name, "takes one value, and no list or object")
        return new

    def from_file(self, source: Source, keep: Collection[str] = ()) -> Iterator[NewRows]:
        """A few megabytes at a time. Raises `InvalidData` for a fault of the file as a whole."""
        target, weight = self._schema.target, self._schema.weight
        names = [*self._features, *keep, *(each.name for each in (target, weight) if each)]
        unseen, types = {*self._features, *keep}, dict[str, pa.DataType]()
        with file_errors(source.name):
            format_ = FORMATS[detect_format(source)]
            table = format_ if isinstance(format_, TableFormat) else None
            has_points = bool(table and table.conventions(source).has_decimal_points)
        has_types = bool(table and table.is_typed and table.has_fixed_columns)
        for batch in _batches(source, table, partial(self._spellings_in, names)):
            batch = _renamed(batch, self._spellings_in(names, batch))
            unseen -= batch.columns.keys()
            if unseen and (table is None or table.has_fixed_columns):
                break
            new = self._read(batch, has_points)
            new.errors |= {row: CellError(None, fault) for row, fault in batch.faults.items()}
            for name in keep:
                cells = batch.columns[name] if has_types else written_column(batch, name)
                with file_errors(source.name):
                    new.kept[name] = cells.cast(types.setdefault(name, cells.type))
            if target and target.name in batch.columns:
                new.target = self._read_optional(target, batch, has_points, new)
            if weight and weight.name in batch.columns:
                weights = to_numpy(self._read_optional(weight, batch, has_points, new))
                is_fit = np.isfinite(weights) & (weights >= 0)
                new.warn(~is_fit, weight.name, "is not 0 or more, so the report leaves the row out")
                new.weights = np.where(is_fit, weights, np.nan).astype(np.float32)
            yield new
        if unseen:
            raise InvalidData(
                f"{source.name}: has no column {listing(map(quoted, sorted(unseen)))}"
            )

    def _spellings_in(self, names: list[str], batch: Batch) -> dict[str, str]:
        """A file's only column of pictures serves under any name."""
        pictures = [name for name, cells in batch.columns.items() if is_pictures(cells)]
        wanted = (each.name for each in self._schema.features if each.type == "image")
        only = dict.fromkeys(wanted, pictures[0]) if len(pictures) == 1 else {}
        return only | _spellings(names, batch.columns)

    def _read_optional(
        self, column: KnownColumn, batch: Batch, has_decimal_points: bool, new: NewRows
    ) -> pa.Array:
        """A bad cell is null, and only a warning."""
        reader = KnownReader(column, self._is_legacy, has_decimal_points)
        cells = reader.read(batch)
        for row, message in reader.errors.items():
            new.warnings.setdefault(row, []).append(message)
        is_bad = np.isin(np.arange(batch.rows), list(reader.errors))
        return cells.take(pa.array(np.arange(batch.rows), mask=is_bad))

    def _read(self, batch: Batch, has_decimal_points: bool) -> NewRows:
        new = NewRows(batch.rows, self._schema.features, {})
        for name, column in self._features.items():
            reader = KnownReader(column, self._is_legacy, has_decimal_points)
            new.cells[name] = reader.read(batch)
            for row, message in reader.errors.items():
                new.errors.setdefault(row, CellError(name, message))
            for row, message in reader.warnings.items():
                new.warnings.setdefault(row, []).append(message)
        return new

    def _by_known_names(self, row: Mapping[str, Any]) -> Mapping[str, Any]:
        if self._features.keys() <= row.keys():
            return row
        # Parquet makes a column of each field of an object.
        objects = ((name, value) for name, value in row.items() if isinstance(value, dict))
        row = {f"{name}.{key}": each for name, value in objects for key, each in value.items()} | {
            **row
        }
        return {name: row[given] for name, given in _spellings(self._features, row).items()}


def _among(rows: range, noted: Collection[int]) -> list[int]:
    return [row for row in rows if row in noted] if noted else []


def _spellings(wanted: Collection[str], given: Collection[str]) -> dict[str, str]:
    """The given name of each wanted one that is there."""
    exact = set(wanted).intersection(given)
    others = ColumnNames(name for name in given if name not in exact)
    found = {name: name if name in exact else others.find(name) for name in wanted}
    return {name: spelling for name, spelling in found.items() if spelling is not None}


def _batches(
    source: Source, table: TableFormat | None, spellings: Callable[[Batch], dict[str, str]]
) -> Iterator[Batch]:
    if table is None:
        questions = read_questions(source)
        while group := list(islice(questions, _QUESTIONS_AT_ONCE)):
            columns = {
                key: pa.array([getattr(each, key) for each in group]) for key in QUESTION_COLUMNS
            }
            yield Batch(len(group), columns, numbered("question", 0))
        return
    with file_errors(source.name):
        wanted: Iterable[str] | None = None
        if table.has_fixed_columns and (first := next(table.rows(source), None)):
            wanted = spellings(first).values()
        yield from table.rows(source, set(wanted or ()) or None)


def _renamed(batch: Batch, spellings: Mapping[str, str]) -> Batch:
    spelt = batch.spelt
    return batch._replace(
        columns={name: batch.columns[given] for name, given in spellings.items()},
        strings=[name for name, given in spellings.items() if given in batch.strings],
        spelt=spelt and (lambda name: spelt(spellings[name])),
    )


def _json_cells(values: list[Any], column: KnownColumn) -> pa.Array:
    if column.shape or column.type not in ("number", "integer", "array"):
        return pa.array([_spell_text(value) for value in values], pa.string())
    if column.type != "integer" and all(map(_is_float64, values)):
        return pa.array(values, pa.float64())
    return pa.array([_spell_number(value) for value in values], pa.string())


def _is_float64(value: Any) -> bool:
    return (
        value is None
        or isinstance(value, float)
        or (type(value) is int and abs(value) < MAX_EXACT_WHOLE)
    )


def _spell_text(value: Any) -> str | None:
    return value.spelling if isinstance(value, JsonFloat) else spell(value)


def _spell_number(value: Any) -> str | None:
    """1.5 as 15e-1, which is the same number under either decimal mark."""
    if not (isinstance(value, float) and isfinite(value) and value):
        return spell(value)
    sign, digits, exponent = Decimal(getattr(value, "spelling", repr(value))).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
