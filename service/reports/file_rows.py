"""Fetching a few rows of a user's file, as the file has them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import JsonValue

from service.data.examples import Indices
from service.data.files import Source
from service.data.formats import FORMATS, find_column
from service.data.formats.base import TableFormat
from service.data.formats.batches import Batch
from service.data.formats.detection import detect_format
from service.data.formats.pictures import PICTURE
from service.data.formats.reading import file_errors
from service.reports.builder import FileRow

MAX_COLUMNS = 50
MAX_CHARACTERS = 500
MAX_VALUES = 16


def read_rows(
    source: Source, rows: Indices, inputs: Sequence[str], target: str | None
) -> list[FileRow]:
    """`rows` ascend. The file is read up to the last of them, and long values are cut."""
    found: list[FileRow] = []
    with file_errors(source.name):
        table = FORMATS[detect_format(source)]
        if not isinstance(table, TableFormat):
            return [FileRow(source.name, row, None, {}, None) for row in rows.tolist()]
        batches, first = table.rows(source), 0
        while len(found) < len(rows):
            batch = next(batches)
            here = rows[len(found) : np.searchsorted(rows, first + batch.rows)]
            if len(here):
                found += _rows_in(source, batch, first, here, inputs[:MAX_COLUMNS], target)
            first += batch.rows
    return found


def shortened(value: Any) -> JsonValue:
    """As JSON of a bounded size."""
    if isinstance(value, list | np.ndarray):
        flat = np.ravel(value) if isinstance(value, np.ndarray) else _flattened(value)
        return [*map(shortened, flat[:MAX_VALUES]), *(["…"] if len(flat) > MAX_VALUES else [])]
    if isinstance(value, np.floating):
        value = float(str(value))
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int) or (type(value) is float and math.isfinite(value)):
        return value
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text[:MAX_CHARACTERS] + ("…" if len(text) > MAX_CHARACTERS else "")


def _flattened(values: list[Any]) -> list[Any]:
    while values and all(isinstance(each, list) for each in values):
        values = [item for each in values for item in each]
    return values


def _rows_in(
    source: Source,
    batch: Batch,
    first: int,
    rows: Indices,
    inputs: Sequence[str],
    target: str | None,
) -> Iterator[FileRow]:
    def cells(column: str | None) -> list[JsonValue]:
        if column is None or (name := find_column(column, list(batch.columns))) is None:
            return [None] * len(rows)
        return [shortened(_value(each)) for each in batch.columns[name].take(rows - first)]

    columns, targets = {column: cells(column) for column in inputs}, cells(target)
    for at, row in enumerate(rows.tolist()):
        values = {column: each[at] for column, each in columns.items()}
        yield FileRow(source.name, row, batch.place(row - first), values, targets[at])


def _value(cell: pa.Scalar) -> Any:
    if cell.type == PICTURE:
        return cell["path"].as_py()
    if cell.is_valid and pa.types.is_float32(cell.type):
        return np.float32(cell.as_py())
    return cell.as_py()
