"""The ways to read a file, whatever its format."""

import struct
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from tokenize import TokenError

import pyarrow as pa

from service.data.files import FileInfo, InvalidData, Source
from service.data.formats.base import Format, TableFormat, suffix_of
from service.data.formats.batches import Batch, quoted
from service.data.formats.column_reader import ColumnReader, Kind
from service.data.formats.conversion import written_column
from service.data.formats.detection import detect_format
from service.data.formats.partitions import partition_values
from service.data.formats.registry import FORMATS
from service.data.formats.schema import Schema, infer_schema
from service.data.formats.squad import Question, Squad, questions_in_table, read_squad
from service.data.formats.streams import encoding_of, looks_like_utf8, text_chunks
from service.data.names import ColumnNames
from service.data.row_schema import Notation
from service.specs.faults import choices_hint
from trainop.encodings import UndecodableText
from trainop.picture_folders import TooLarge

_BATCHES_IN_A_START = 4
_MAX_WARNINGS = 20
QUESTION_COLUMNS = ("id", "question", "context")
"""Those that SQuAD's JSON has, as rows to predict for."""
# What the libraries raise on a damaged file.
_DAMAGE = (
    EOFError,
    NotImplementedError,
    OSError,
    OverflowError,
    RecursionError,
    SyntaxError,
    TokenError,
    ValueError,
    pa.ArrowException,
    struct.error,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def reading_key(source: Source) -> list[object]:
    """Everything but its content that decides how a file is read, as JSON."""
    options = source.read.model_dump(exclude_none=True)
    return [suffix_of(source), options, source.is_legacy, list(partition_values(source).items())]


def inspect_file(source: Source) -> FileInfo:
    """Reads the whole file, in bounded memory."""
    with _opened(source) as (key, format_):
        if isinstance(format_, TableFormat):
            schema = format_.schema(source)
            if not schema.columns:
                raise InvalidData("has no column of numbers, text or arrays")
            return _info(source, key, format_, schema.rows, schema)
        return _info(source, key, format_, format_.check(source), None)


def inspect_start(source: Source) -> FileInfo:
    """Like `inspect_file`, for a plan that cannot wait. Later rows may prove a type wrong."""
    try:
        with _opened(source) as (key, format_):
            schema = None
            if isinstance(format_, TableFormat):
                batches = islice(format_.rows(source), _BATCHES_IN_A_START)
                schema = infer_schema(batches, format_.conventions(source), source.is_legacy)
            return _info(source, key, format_, None, schema, _BATCHES_IN_A_START)
    except InvalidData:
        # The whole file either settles the doubt or gives the message that an upload would.
        return inspect_file(source)


@contextmanager
def _opened(source: Source) -> Iterator[tuple[str, Format]]:
    with file_errors(source.name), FORMATS[key := detect_format(source)].opened(source) as format_:
        yield key, format_


def _info(
    source: Source,
    key: str,
    format_: Format,
    rows: int | None,
    schema: Schema | None,
    chunks: int | None = None,
) -> FileInfo:
    """The encoding is told from so many `chunks` of the file, or from all."""
    info = FileInfo(format=key, rows=rows, columns=schema.columns if schema else None)
    if source.is_legacy:
        return info
    reading = format_.reading(source)
    read, warnings = reading.read, [*reading.warnings, *(schema.warnings if schema else [])]
    if format_.is_text:
        encoding, doubts = encoding_of(source, chunks)
        read, warnings = read.model_copy(update={"encoding": encoding}), doubts + warnings
    if len(warnings) > _MAX_WARNINGS:
        warnings[_MAX_WARNINGS:] = [f"{len(warnings) - _MAX_WARNINGS:,} more warnings are left out"]
    profiles = {
        name: profile.model_copy(update=reading.profiles.get(name))
        for name, profile in (schema.profiles if schema else {}).items()
    }
    return info.model_copy(update={"profiles": profiles, "read": read, "warnings": warnings})


def read_columns(
    source: Source, kinds: Mapping[str, Kind], notations: dict[str, Notation] | None = None
) -> Iterator[pa.RecordBatch]:
    """The named columns of a table, in the order of `kinds`, a few megabytes at a time.

    Rows come in file order; the header and empty rows are not among them. By kind:

    - `number`: float64, null where the value is missing or NaN. A boolean is 0 or 1, and a
      duration is in seconds.
    - `integer`: int64, exactly.
    - `boolean`: float64, 0 or 1.
    - `date`: float64, in seconds since 1970 in UTC.
    - `text`: string, as the file spells it, and null only where the cell is empty or absent.
    - `code`: as `text`, but also null where the cell is a missing value such as NA.
    - `array`: one `fixed_size_list` for each dimension of a row, around the file's own type:
      int32 rows of shape [2, 3] are `fixed_size_list<fixed_size_list<int32>[3]>[2]`, and rows of
      shape [] are plain int32. Numbers from CSV and JSON are float64. See `to_numpy`.
    - `image`: a struct of the encoded `bytes` and the `path`, either of which may be null.

    After the last row, `notations` has each column's.
    """
    with file_errors(source.name):
        table = _table_format(detect_format(source))
        schema = cache(lambda: table.schema(source))
        readers = {
            name: ColumnReader(name, kind, schema, table.is_typed, source.is_legacy)
            for name, kind in kinds.items()
        }
        unseen = set(kinds)
        for batch in table.rows(source, kinds):
            unseen -= batch.columns.keys()
            if unseen and table.has_fixed_columns:
                break
            yield pa.record_batch({name: reader.read(batch) for name, reader in readers.items()})
        if unseen:
            name, names = min(unseen), [column.name for column in schema().columns]
            raise InvalidData(
                f"has no column {quoted(name)}; {choices_hint(name, names, 'columns')}"
            )
        if notations is not None:
            notations |= {name: reader.notation for name, reader in readers.items()}


def read_cells(source: Source, names: Sequence[str]) -> Iterator[tuple[str, list[str | None]]]:
    """Each row's place, and its cells to the letter. A list or an object is spelt as JSON."""

    def texts(batch: Batch, wanted: str) -> list[str | None]:
        if (name := ColumnNames(batch.columns).find(wanted)) is None:
            return [None] * batch.rows
        return list(written_column(batch, name).to_pylist())

    with file_errors(source.name):
        for batch in _table_format(detect_format(source)).rows(source):
            rows = zip(*(texts(batch, name) for name in names), strict=True)
            yield from ((batch.place(at), list(cells)) for at, cells in enumerate(rows))


def column_names(source: Source, wanted: Collection[str]) -> list[str]:
    """Reads past bad rows, and only as far as it takes to tell whether all `wanted` are there."""
    source, names, has_rows = source._replace(keeps_bad_rows=True), dict[str, None](), False
    with file_errors(source.name):
        if isinstance(FORMATS[format_ := detect_format(source)], Squad):
            return list(QUESTION_COLUMNS)
        for batch in (table := _table_format(format_)).rows(source):
            names, has_rows = names | dict.fromkeys(batch.columns), True
            if table.has_fixed_columns or all(map(ColumnNames(names).find, wanted)):
                break
        if not has_rows:
            raise InvalidData("has no rows of data")
    return list(names)


def count_rows(source: Source) -> int:
    """Of a table, or its questions. Raises `InvalidData` if there are none."""
    with file_errors(source.name):
        if isinstance(squad := FORMATS[format_ := detect_format(source)], Squad):
            return squad.check(source)
        if rows := sum(batch.rows for batch in _table_format(format_).rows(source, ())):
            return rows
        raise InvalidData("has no rows of data")


def reading_warnings(source: Source) -> list[str]:
    """Of a header, a sheet or an encoding that is not certain."""
    with file_errors(source.name):
        format_, encoding = FORMATS[detect_format(source)], source.read.encoding
        warnings = list(format_.reading(source).warnings)
        if format_.is_text:
            warnings += encoding_of(source, None)[1]
            if encoding and "utf" not in encoding.lower() and looks_like_utf8(source):
                warnings.append(f"was read as {encoding}, but seems to be UTF-8; set read.encoding")
    return warnings


def read_text(source: Source) -> Iterator[str]:
    """The file's text in chunks, with every line end as LF."""
    with file_errors(source.name):
        format_ = detect_format(source)
        if not FORMATS[format_].is_text:
            raise InvalidData(f"is a {format_} file, not text")
        yield from text_chunks(source)


def read_questions(source: Source) -> Iterator[Question]:
    """From SQuAD JSON, or a table with the columns question, context and answers."""
    with file_errors(source.name):
        format_ = detect_format(source)
        if isinstance(FORMATS[format_], Squad):
            yield from read_squad(source)
        else:
            yield from questions_in_table(_table_format(format_).batches(source))


@contextmanager
def file_errors(name: str) -> Iterator[None]:
    """Turns every fault of a file into `InvalidData` that starts with its name."""
    try:
        yield
    except (InvalidData, TooLarge, UndecodableText) as error:
        raise InvalidData(f"{name}: {error}") from None
    except _DAMAGE as error:
        # Not the error's own text for a system error, which would show the server's path.
        cause = (error.strerror if isinstance(error, OSError) else None) or str(error)
        raise InvalidData(f"{name}: is damaged or cut short: {quoted(cause, 200)}") from error


def _table_format(format_: str) -> TableFormat:
    if not isinstance(table := FORMATS[format_], TableFormat):
        raise InvalidData(f"is a {format_} file, not a table")
    return table
