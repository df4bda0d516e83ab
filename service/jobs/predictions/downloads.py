"""A prediction's stored parts as one file, made a few thousand rows at a time."""

import io
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from service.data.formats.conversion import as_written
from service.errors import NotFound
from service.storage import Storage

FormatName = Literal["csv", "parquet", "jsonl"]

_CELLS_AT_ONCE = 200_000
_ROW_GROUP_BYTES = 8 << 20
# Spreadsheets also take the full-width signs, and skip what stands before a sign.
_FORMULA = r"^[\t\r\n]|^[\s\x00]*[-=+@\x{ff0d}\x{ff1d}\x{ff0b}\x{ff20}]"
_NUMBER = r"^[-+](\d+([.,]\d+)*\.?|\.\d+)([eE][-+]?\d+)?%?$"
_NEEDS_QUOTES = r'[",;\t\r\n]'


def stored_batches(storage: Storage, keys: Sequence[str]) -> Iterator[pa.RecordBatch]:
    for key in keys:
        if (found := storage.find(key)) is None:
            raise NotFound("the prediction's rows are no longer in storage")
        content = found.read_bytes() if isinstance(found, Path) else b"".join(found.read())
        part = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        rows = max(1, _CELLS_AT_ONCE // len(part.schema_arrow))
        yield from part.iter_batches(rows, use_threads=False)


def _as_csv(batches: Iterator[pa.RecordBatch]) -> Iterator[bytes]:
    first = next(batches)
    yield _csv_lines([pa.array([name]) for name in first.schema.names])
    for batch in chain([first], batches):
        yield _csv_lines(batch.columns)


def _csv_lines(columns: Sequence[pa.Array]) -> bytes:
    lines = pc.binary_join_element_wise(*map(_csv_cells, columns), ",", null_handling="replace")
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    return bytes(joined[0].as_buffer()) + b"\n"


def _csv_cells(cells: pa.Array) -> pa.Array:
    text = as_written(cells)
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return text
    # A label stands in many rows, and is looked at once.
    distinct = text.dictionary_encode()
    return _escaped(distinct.dictionary).take(distinct.indices)


def _escaped(text: pa.Array) -> pa.Array:
    is_formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER)
    )
    text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, _NEEDS_QUOTES), quoted, text)


def _as_json_lines(batches: Iterator[pa.RecordBatch]) -> Iterator[bytes]:
    for batch in batches:
        rows = pa.record_batch(list(map(_for_json, batch.columns)), batch.schema.names).to_pylist()
        yield b"".join(
            orjson.dumps(row, default=str, option=orjson.OPT_APPEND_NEWLINE) for row in rows
        )


def _for_json(cells: pa.Array) -> pa.Array:
    if pa.types.is_float32(cells.type):
        # By way of its shortest decimal, or 0.1 would be written as 0.10000000149011612.
        return cells.cast(pa.string()).cast(pa.float64())
    is_plain = pa.types.is_primitive(cells.type) and not pa.types.is_temporal(cells.type)
    return cells if is_plain or pa.types.is_nested(cells.type) else as_written(cells)


class _Drain(io.RawIOBase):
    """Holds what was written to it only until that is taken."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._pieces.append(data)
        return len(data)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def _as_parquet(batches: Iterator[pa.RecordBatch]) -> Iterator[bytes]:
    group, sink = [next(batches)], _Drain()
    with pq.ParquetWriter(sink, group[0].schema) as writer:
        for batch in batches:
            if sum(each.nbytes for each in group) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group = []
                yield sink.take()
            group.append(batch)
        writer.write_table(pa.Table.from_batches(group))
    yield sink.take()


class Download(NamedTuple):
    media_type: str
    write: Callable[[Iterator[pa.RecordBatch]], Iterator[bytes]]


DOWNLOADS: dict[FormatName, Download] = {
    "csv": Download("text/csv", _as_csv),
    "parquet": Download("application/vnd.apache.parquet", _as_parquet),
    "jsonl": Download("application/jsonl", _as_json_lines),
}
