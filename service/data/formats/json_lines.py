"""JSON Lines, and the same records in one JSON array."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from service.data.files import InvalidData, Source
from service.data.formats.arrays import nest
from service.data.formats.base import Sample, TableFormat
from service.data.formats.batches import BATCH_BYTES, Batch, check_width, numbered, quoted
from service.data.formats.conversion import spell
from service.data.formats.json_keys import repeated_key_fault
from service.data.formats.json_stream import JsonStream
from service.data.formats.numbers import MAX_EXACT_WHOLE
from service.data.formats.streams import line_chunks, text_chunks
from trainop.encodings import without_surrogates

_MAX_RECORDS_IN_BATCH = 4096
_MAX_CELLS_IN_BATCH = 1_000_000
_SPELLING_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)


class _Record(NamedTuple):
    line: int
    spelling: str
    value: Any
    fault: str | None = None


class JsonLines(TableFormat):
    contents = "JSON Lines"
    suffixes = (".json", ".jsonl", ".ndjson")
    is_text = True
    has_fixed_columns = False

    def recognises(self, sample: Sample) -> bool:
        starts_with_key = re.match(r'(\[\s*)?\{\s*"[^"\n]*"\s*:', sample.text)
        return sample.suffix in self.suffixes or bool(starts_with_key)

    def batches(self, source: Source, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        first, _, rest = next(text_chunks(source), "").lstrip().partition("\n")
        if first.startswith("[") or first.rstrip() == "{" or (first.startswith("{") and not rest):
            return _batches_of(_stream_records(source), source)
        return _read_lines(source)


def _read_lines(source: Source) -> Iterator[Batch]:
    # pyarrow is only given a schema that earlier lines have shown. Left to infer one, it would
    # turn text into timestamps and follow any depth of nesting.
    schema = None
    line = 1
    for chunk in line_chunks(source):
        lines = chunk.count("\n")
        table = _parse_with_pyarrow(chunk, schema) if schema else None
        if table is not None and table.num_rows == lines:
            columns = {name: table[name].combine_chunks() for name in table.column_names}
            batch = Batch(lines, columns, numbered("line", line), strings=columns)
            yield batch if source.is_legacy else _exact(batch, partial(chunk.split, "\n"))
        else:
            for batch in _batches_of(_line_records(chunk, line), source):
                yield batch
                schema = pa.schema((n, _parsed_type(c.type)) for n, c in batch.columns.items())
        line += lines


def _parsed_type(type_: pa.DataType) -> pa.DataType:
    if pa.types.is_fixed_size_list(type_):
        return pa.list_(_parsed_type(type_.value_type))
    return type_


def _parse_with_pyarrow(text: str, schema: pa.Schema) -> pa.Table | None:
    # pyarrow would take a line that holds only null for a record.
    if not text.startswith("{") or text.count("\n{") + 1 != text.count("\n"):
        return None
    if text.count("\n") * len(schema) > 4 * _MAX_CELLS_IN_BATCH:
        return None
    data = text.encode()
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    return table


def _line_records(text: str, first_line: int) -> Iterator[_Record]:
    for line, raw in enumerate(text.split("\n"), first_line):
        raw = raw.strip(" \t\ufeff").removesuffix(",")
        if not raw or raw.startswith(("//", "```")):
            continue
        try:
            yield _Record(line, raw, orjson.loads(raw))
        except orjson.JSONDecodeError:
            yield _parse_leniently(raw, line)


def _parse_leniently(raw: str, line: int) -> _Record:
    """Also reads what Python's own encoder writes: NaN, Infinity and lone surrogates."""
    try:
        return _Record(line, raw, json.loads(raw, strict=False))
    except json.JSONDecodeError as error:
        rest = raw[error.pos :]
        where = quoted(rest, 30) if rest else "the end of the line"
        return _Record(
            line, raw, None, f"not valid JSON at {where}: {error.msg.removesuffix(' at')}"
        )
    except RecursionError:
        return _Record(line, raw, None, "nested too deeply")


def _stream_records(source: Source) -> Iterator[_Record]:
    stream = JsonStream(text_chunks(source))

    def record() -> _Record:
        stream.peek()
        line, value = stream.line, stream.value()
        return _Record(line, stream.spelling, value)

    if stream.peek() == "[":
        yield from (record() for _ in stream.items())
        stream.take("")
        return
    first = record()
    values = first.value.values() if isinstance(first.value, dict) else []
    values = [] if any(map(_is_chat, values)) else values
    if not stream.peek() and any(map(_holds_rows, values)):
        raise InvalidData(
            f"line {first.line}: the file is one JSON object, and not in SQuAD's layout; write "
            'one object for each row, as pandas does with to_json(orient="records", lines=True)'
        )
    yield first
    while stream.peek():
        yield record()


def _is_chat(value: object) -> bool:
    messages = (each for each in value if isinstance(each, dict)) if isinstance(value, list) else ()
    return any("role" in each or {"from", "value"} <= each.keys() for each in messages)


def _holds_rows(value: object) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict | list | str) for item in value)
    return isinstance(value, dict) and "0" in value


def _batches_of(records: Iterable[_Record], source: Source) -> Iterator[Batch]:
    rows: list[_Record] = []
    names: dict[str, Any] = {}
    total, is_legacy = 0, source.is_legacy
    for line, spelling, record, fault in records:
        if isinstance(record, dict) and not is_legacy:
            fault = repeated_key_fault(spelling, record)
        if fault or not isinstance(record, dict):
            fault = f"line {line}: " + (
                fault
                or 'a row should be an object such as {"text": "...", "label": "..."}, '
                f"not {quoted(json.dumps(record))}"
            )
            if not source.keeps_bad_rows:
                raise InvalidData(fault)
            spelling, record = "{}", {}
        rows.append(_Record(line, spelling, record, fault))
        names.update(record)
        check_width(len(names))
        total += len(spelling)
        if (
            total >= BATCH_BYTES
            or len(rows) >= _MAX_RECORDS_IN_BATCH
            or len(rows) * len(names) >= _MAX_CELLS_IN_BATCH
        ):
            yield _batch(rows, names, is_legacy)
            rows, names, total = [], {}, 0
    if rows:
        yield _batch(rows, names, is_legacy)


def _batch(rows: list[_Record], names: Iterable[str], is_legacy: bool) -> Batch:
    columns, nested, strings, mixed = {}, {}, set(), []
    for key in names:
        name, values = without_surrogates(key), [row.value.get(key) for row in rows]
        types = set(map(type, values)) - {type(None)}
        columns[name] = cells = _column(values, types, is_legacy)
        if types <= {str}:
            strings.add(name)
        elif types & {list, dict}:
            nested[name] = "list" if list in types else "object"
        elif float in types and pa.types.is_string(cells.type):
            mixed.append(name)
    batch = Batch(len(rows), columns, lambda row: f"line {rows[row].line}", strings, nested)
    batch = batch._replace(faults={at: row.fault for at, row in enumerate(rows) if row.fault})
    return batch if is_legacy else _exact(batch, lambda: [row.spelling for row in rows], mixed)


def _column(values: list[Any], types: set[type], is_legacy: bool) -> pa.Array:
    """JSON has one type of number, so arrays are float64 however their values are written."""
    try:
        if types <= {str}:
            return pa.array(values, pa.string())
        if types <= {int, float} or types == {bool}:
            return pa.array(values)
        if types == {list}:
            array = np.array(values, np.float64)
            # NumPy reads strings of digits as numbers.
            if array.size and (is_legacy or not _holds_string(values, array.ndim)):
                return nest(pa.array(array.ravel()), array.shape[1:])
    except (ValueError, TypeError, OverflowError):
        pass  # Ragged, huge or broken values are kept as they are spelt.
    return pa.array([spell(value) for value in values], pa.string())


def _holds_string(lists: list[Any], depth: int) -> bool:
    for _ in range(depth - 2):
        lists = list(chain.from_iterable(lists))
    try:
        sum(map(sum, lists))  # Many times faster than a look at each type.
    except TypeError:
        return str in map(type, chain.from_iterable(lists))
    return False


def _exact(batch: Batch, spellings: Callable[[], list[str]], mixed: Collection[str] = ()) -> Batch:
    """With the numbers as they are written, at once where float64 may have rounded an integer."""

    @cache
    def records() -> list[dict[str, Any]]:
        return [_SPELLING_DECODER.decode(each) for each in spellings()[: batch.rows]]

    def spelt(name: str) -> pa.Array:
        return pa.array([spell(record.get(name)) for record in records()], pa.string())

    inexact = {
        name: spelt(name)
        for name, cells in batch.columns.items()
        if name in mixed
        or (
            pa.types.is_float64(cells.type)
            and (pc.max(pc.abs(cells)).as_py() or 0) >= MAX_EXACT_WHOLE
        )
    }
    strings = set(batch.strings) - inexact.keys()
    return batch._replace(columns=batch.columns | inexact, strings=strings, spelt=spelt)
