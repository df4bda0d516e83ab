"""Turns a column, as its file types it, into text, numbers or arrays."""

import json
import math
import unicodedata
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from service.data.formats.arrays import is_numeric, nest, unnest
from service.data.formats.batches import Batch, quoted
from service.data.formats.dates import is_date, iso_text, typed_seconds
from service.data.formats.numbers import MAX_EXACT_WHOLE, nan_as_null
from service.data.formats.pictures import is_pictures
from trainop.encodings import without_surrogates

# Combining marks and the parts of Hangul syllables.
_MAY_COMPOSE = r"[\pM\x{1100}-\x{11FF}]"
_EMPTY = pa.scalar("")


def spell(value: Any) -> str | None:
    """A value as text: a whole number without its point, a list or an object as JSON."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float):
        return str(int(value) if _is_whole(value) else value)
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return str(value) if value.isascii() else without_surrogates(value)


def _is_whole(value: float) -> bool:
    return value.is_integer() and abs(value) <= MAX_EXACT_WHOLE


def as_text(cells: pa.Array) -> pa.Array:
    if is_pictures(cells):
        return cells.field("path")
    if pa.types.is_nested(cells.type) or pa.types.is_float64(cells.type):
        return pa.array([spell(value) for value in cells.to_pylist()], pa.string())
    if pa.types.is_floating(cells.type):
        cells = nan_as_null(cells.cast(pa.float32()))
    text = cells.cast(pa.string())
    is_empty = pc.equal(text, _EMPTY)
    if is_empty.true_count:
        text = pc.if_else(is_empty, None, text)
    return _composed(text)


def as_written(cells: pa.Array) -> pa.Array:
    """For output. Unlike `as_text`, it leaves text as it is."""
    if pa.types.is_string(cells.type):
        return cells
    if is_date(cells.type):
        return iso_text(cells)
    if pa.types.is_duration(cells.type):
        return as_text(typed_seconds(cells))
    if "binary" in str(cells.type) and not pa.types.is_nested(cells.type):
        texts = (cell and cell.decode(errors="backslashreplace") for cell in cells.to_pylist())
        return pa.array(texts, pa.string())
    return as_text(cells)


def written_column(batch: Batch, name: str) -> pa.Array:
    cells = batch.columns.get(name, pa.nulls(batch.rows, pa.string()))
    return (
        batch.spelt(name) if batch.spelt and pa.types.is_floating(cells.type) else as_written(cells)
    )


def _composed(text: pa.Array) -> pa.Array:
    """In NFC, so that an accent that macOS stored apart from its letter makes no new label."""
    if not pc.string_is_ascii(text).false_count:
        return text
    affected = pc.match_substring_regex(text, _MAY_COMPOSE).fill_null(False)
    if not affected.true_count:
        return text
    composed = [unicodedata.normalize("NFC", cell) for cell in text.filter(affected).to_pylist()]
    return pc.replace_with_mask(text, affected, pa.array(composed, pa.string()))


def as_numbers(cells: pa.Array) -> pa.Array | None:
    """As float64; None if the file holds them as anything but numbers or booleans."""
    if is_numeric(cells.type) or pa.types.is_boolean(cells.type):
        return nan_as_null(cells.cast(pa.float64(), safe=False))
    return None


def as_arrays(cells: pa.Array, name: str, batch: Batch, shape: list[int] | None) -> pa.Array:
    """`shape` is that of earlier rows, if there were any."""
    found = unnest(cells)
    if found and shape in (None, found[1]):
        return nest(*found)
    rows = (unnest(cells[row : row + 1]) for row in range(len(cells)))
    for row, found in enumerate(rows):
        if found is None:
            value = quoted(spell(cells[row].as_py()) or "")
            raise batch.error_at(
                row, f"{value} in column {quoted(name)} is not an array of numbers"
            )
        shape = found[1] if shape is None else shape
        if found[1] != shape:
            break
    raise batch.error_at(row, f"column {quoted(name)} differs in shape from earlier rows ({shape})")
