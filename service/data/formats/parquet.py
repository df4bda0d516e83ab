"""Parquet."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import reduce
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from service.data.files import InvalidData, Source
from service.data.formats.arrays import is_list, nest
from service.data.formats.base import RangeReader, Reading, Sample, TableFormat
from service.data.formats.batches import (
    BATCH_BYTES,
    MAX_ROW_BYTES,
    Batch,
    check_width,
    numbered,
    quoted,
)
from service.data.formats.numbers import first_true
from service.data.formats.partitions import partition_values
from service.data.formats.pictures import as_pictures, holds_pictures, may_hold_pictures
from service.data.formats.schema import Schema, infer_schema
from service.data.formats.streams import check_expansion, is_gzip, open_seekable

_MAX_ROWS_IN_BATCH = 16_384
_BUFFER_BYTES = 64 * 1024
_COLUMNS_AT_A_TIME = 12
_ROWS_SHOWING_PICTURES = 16


class Parquet(TableFormat):
    contents = "Parquet"
    suffixes = (".parquet",)
    is_typed = True

    def recognises(self, sample: Sample) -> bool:
        head = sample.head
        return head.startswith(b"PAR1") and not head[4:5].decode("latin-1").isprintable()

    def batches(self, source: Source, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        with open_seekable(source.path) as file:
            whole = pq.ParquetFile(file)
            names = _column_names(whole.schema_arrow)
            fields = {} if source.is_legacy else _struct_fields(whole.schema_arrow)
            classes = {} if source.is_legacy else _class_names(whole.schema_arrow)
            if wanted is not None:
                parents = {name for name in fields if any(f in wanted for f in fields[name])}
                names = [name for name in names if name in wanted or name in parents] or names[:1]
            groups = [whole.metadata.row_group(i) for i in range(whole.num_row_groups)]
            check_expansion(sum(group.total_byte_size for group in groups), source.path)
            reader = pq.ParquetFile(
                file,
                metadata=whole.metadata,
                read_dictionary=_repetitive_columns(groups, names),
                buffer_size=_BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            row = expanded = 0
            pictures = [] if source.is_legacy else _picture_columns(whole, names)
            for index, group in enumerate(groups):
                batches = reader.iter_batches(
                    _rows_in_batch(group), [index], names, use_threads=False
                )
                for batch in chain.from_iterable(map(_bounded, batches)):
                    place, columns = numbered("row", row + 1), {}
                    for name in names:
                        columns[name] = cells = _plain(batch[name], source.is_legacy)
                        if name in pictures:
                            columns[name] = as_pictures(cells)
                        elif name in classes:
                            columns[name] = _named(cells, classes[name], name, place)
                        elif name in fields:
                            parts = (_plain(part, is_legacy=False) for part in cells.flatten())
                            columns |= zip(fields[name], parts, strict=True)
                    expanded += sum(column.nbytes for column in columns.values())
                    check_expansion(expanded, source.path)
                    yield Batch(batch.num_rows, columns, place)
                    row += batch.num_rows

    def schema(self, source: Source) -> Schema:
        parts = (
            infer_schema(self.rows(source, names), self.conventions(source), source.is_legacy)
            for names in _column_groups(source)
        )
        return reduce(Schema.beside, parts, Schema(0, [], {}, {}, {}, []))

    def reading(self, source: Source) -> Reading:
        schema = _arrow_schema(source.path)
        profiles: dict[str, dict[str, object]] = {
            name: {"kind": "object", "fields": fields}
            for name, fields in _struct_fields(schema).items()
        }
        for name, names in _class_names(schema).items():
            profiles[name] = {"kind": "text", "class_names": names, "spellings": {}}
        profiles |= {name: {"item_names": names} for name, names in _item_names(schema).items()}
        return Reading(profiles=profiles)

    def peek_columns(self, start: Source, read: RangeReader, size: int) -> list[str] | None:
        end = read(max(0, size - 8), size)
        footer_bytes = int.from_bytes(end[:4], "little") + 8
        if not end.endswith(b"PAR1") or footer_bytes > min(size, MAX_ROW_BYTES):
            return None
        footer = read(size - footer_bytes, size)
        try:
            schema = pq.read_schema(pa.BufferReader(b"PAR1" + footer))
        except (pa.ArrowException, OSError, ValueError):
            return None
        # Whether a column of bytes counts depends on its cells.
        has_bytes = any("binary" in str(each) for each in schema.types)
        fields = chain.from_iterable(_struct_fields(schema).values())
        return None if has_bytes else [*_column_names(schema), *fields]


def _picture_columns(file: pq.ParquetFile, names: list[str]) -> list[str]:
    """By their first rows."""
    schema = file.schema_arrow
    names = [name for name in names if may_hold_pictures(schema.field(name).type)]
    batches = file.iter_batches(_ROWS_SHOWING_PICTURES, columns=names) if names else iter(())
    first = next(batches, None)
    return [name for name in names if first and holds_pictures(_plain(first[name], False))]


def _arrow_schema(path: Path) -> pa.Schema:
    with open_seekable(path) as file:
        return pq.ParquetFile(file).schema_arrow


def _column_groups(source: Source) -> list[list[str]]:
    """Each open column holds a few megabytes of pages, so a wide table is best read in parts."""
    names = _column_names(_arrow_schema(source.path))
    # Each part would unpack a gzipped file, and read the footer, again.
    size = len(names) if is_gzip(source.path) else len(names) // 100
    size = max(size, _COLUMNS_AT_A_TIME)
    groups = [names[start : start + size] for start in range(0, len(names), size)]
    if groups:
        groups[-1] += [name for name in partition_values(source) if name not in names]
    return groups


def _struct_fields(schema: pa.Schema) -> dict[str, list[str]]:
    """The columns, such as geo.lat, that each struct of scalars also gives."""
    found, taken = {}, set(schema.names)
    for struct in (field for field in schema if pa.types.is_struct(field.type)):
        names = [f"{struct.name}.{field.name}" for field in struct.type]
        are_scalars = not any(
            pa.types.is_nested(field.type) or "binary" in str(field.type) for field in struct.type
        )
        if names and are_scalars and len(set(names) - taken) == len(names):
            found[struct.name] = names
            taken.update(names)
    return found


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Of the columns that Hugging Face's datasets saved as a ClassLabel."""
    return _names_where(schema, pa.types.is_integer)


def _item_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Of those that it saved as a list of them."""
    return _names_where(
        schema, lambda type_: is_list(type_) and pa.types.is_integer(type_.value_type)
    )


def _names_where(
    schema: pa.Schema, has_type: Callable[[pa.DataType], bool]
) -> dict[str, list[str]]:
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            name: [str(each) for each in feature["names"]]
            for name, feature in zip(features, map(_innermost, features.values()), strict=True)
            if isinstance(feature, dict)
            and feature.get("_type") == "ClassLabel"
            and feature.get("names")
            and name in schema.names
            and has_type(schema.field(name).type)
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        return {}


def _innermost(feature: object) -> object:
    """A list is written as [item], or as a Sequence or a List with a `feature`."""
    if isinstance(feature, list) and len(feature) == 1:
        return feature[0]
    return feature.get("feature", feature) if isinstance(feature, dict) else feature


def _named(
    indices: pa.Array, names: list[str], column: str, place: Callable[[int], str]
) -> pa.Array:
    indices = indices.cast(pa.int64())
    row = first_true(pc.or_(pc.less(indices, -1), pc.greater_equal(indices, len(names))))
    if row is not None:
        raise InvalidData(
            f"{place(row)}: column {quoted(column)} holds class {indices[row]}, but the file's "
            f"metadata names only {len(names)} classes"
        )
    return pa.array(names).take(pc.if_else(pc.equal(indices, -1), None, indices))


def _column_names(schema: pa.Schema) -> list[str]:
    # pandas stores an index that has no name under this one.
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    check_width(len(names))
    for name in names:
        if schema.get_field_index(name) < 0:
            raise InvalidData(f"two columns are both named {quoted(name)}; rename one")
    return names


def _chunks(group: pq.RowGroupMetaData) -> list[pq.ColumnChunkMetaData]:
    return [group.column(index) for index in range(group.num_columns)]


def _rows_in_batch(group: pq.RowGroupMetaData) -> int:
    size = sum(max(c.total_uncompressed_size, 8 * c.num_values) for c in _chunks(group))
    return int(min(_MAX_ROWS_IN_BATCH, max(1, 4 * BATCH_BYTES * group.num_rows // (size + 1))))


def _repetitive_columns(groups: list[pq.RowGroupMetaData], names: list[str]) -> list[str]:
    """Text that is stored once and used by many rows: its size on disk tells nothing."""
    repetitive = set(names)
    for chunk in (chunk for group in groups for chunk in _chunks(group)):
        is_small = chunk.total_uncompressed_size <= 4 * BATCH_BYTES
        if not (chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page and is_small):
            repetitive.discard(chunk.path_in_schema)
    leaves = {chunk.path_in_schema for group in groups[:1] for chunk in _chunks(group)}
    return sorted(repetitive & leaves)


def _bounded(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Slices that stay small once their repeated text is written out."""
    row_bytes = 1 + sum(
        pc.max(pc.binary_length(column.dictionary)).as_py() or 0
        for column in batch.columns
        if pa.types.is_dictionary(column.type)
        and column.type.value_type in (pa.string(), pa.large_string(), pa.binary())
    )
    rows = max(1, 8 * BATCH_BYTES // row_bytes)
    return (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))


def _plain(column: pa.Array, is_legacy: bool) -> pa.Array:
    type_ = column.type
    if isinstance(type_, pa.FixedShapeTensorType) and not column.null_count:
        tensors = column.to_numpy_ndarray()
        return nest(pa.array(tensors.ravel()), tensors.shape[1:])
    if isinstance(type_, pa.BaseExtensionType):
        return _plain(column.storage, is_legacy)
    if pa.types.is_dictionary(type_):
        return _plain(column.dictionary_decode(), is_legacy)
    if pa.types.is_decimal(type_):
        text = column.cast(pa.string())
        if type_.scale or is_legacy:
            return text.cast(pa.float64())
        # Databases export their long integers as decimals.
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
        return text
    if type_ in (pa.large_string(), pa.string_view(), pa.null()):
        column = column.cast(pa.string())
    column.validate(full=True)
    return column
