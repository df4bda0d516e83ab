"""Reads the rows of delimited text, with pyarrow wherever they are well formed."""

from collections.abc import Callable, Generator, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice, zip_longest

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import re2

from service.data.files import InvalidData, Source
from service.data.formats.batches import MAX_ROW_BYTES, Batch, quoted
from service.data.formats.delimited.layout import NO_SEPARATOR, Layout, check_header, find_layout
from service.data.formats.delimited.records import PADDING, Dialect, Record, split_records
from service.data.formats.delimited.spaces import is_spaced_table, spacing_of
from service.data.formats.streams import count_lines, line_chunks

_CELLS_IN_SLOW_BATCH = 100_000
_PIECES = 12
_MIN_PIECE_CHARACTERS = 1 << 16


def read_layout(source: Source) -> Layout:
    start = list(islice(line_chunks(source), 2))
    return _layout(start[0] if start else "", len(start) < 2, source)


# One inspection asks for it several times.
@lru_cache(1)
def _layout(text: str, is_whole: bool, source: Source) -> Layout:
    if source.read.separator != " ":
        layout = find_layout(text, is_whole, source)
        separator = layout.dialect.separator
        # Columns that are lined up with spaces may have a tab among them.
        is_open = separator == NO_SEPARATOR or (
            separator == "\t" and "  " in text[: layout.header.end]
        )
        if source.is_legacy or source.read.separator or not (is_open and is_spaced_table(text)):
            return layout
    spacing = spacing_of(text)
    layout = find_layout(spacing.with_tabs(text), is_whole, source, spacing.dialect)
    return layout._replace(spacing=spacing)


def read_batches(source: Source) -> Iterator[Batch]:
    """Every cell as text without surrounding spaces, or null if that leaves nothing."""
    layout = read_layout(source)
    check_header(layout)
    chunks, keeps_bad_rows = line_chunks(source), source.keeps_bad_rows
    if layout.spacing:
        chunks = map(layout.spacing.with_tabs, chunks)
    text = next(chunks)
    line, text = text.count("\n", 0, layout.start) + 1, text[layout.start :]
    for following in chain(chunks, [None]):
        end = _end_of_well_formed(text, layout.dialect)
        if end and (batch := _parse_with_pyarrow(text[:end], layout, line, keeps_bad_rows)):
            if batch.rows:
                yield batch
        elif keeps_bad_rows:
            yield from _parse_in_pieces(text[:end], layout, line)
        else:
            end = 0
        line += count_lines(text[:end])
        text = text[end:]
        # A quote that stays open for longer than any row is not going to close.
        is_whole = following is None or len(text) > MAX_ROW_BYTES
        end = yield from _parse_in_python(text, layout, line, is_whole, keeps_bad_rows)
        line += text.count("\n", 0, end)
        text = text[end:] + (following or "")


def _parse_in_pieces(text: str, layout: Layout, line: int) -> Iterator[Batch]:
    """Of well-formed text, so that a bad row takes only the rows near it down the slow path."""
    size = max(len(text) // _PIECES, _MIN_PIECE_CHARACTERS)
    while text:
        end = _end_of_well_formed(text[: text.find("\n", size) + 1], layout.dialect) or len(text)
        if (batch := _parse_with_pyarrow(text[:end], layout, line, keeps_bad_rows=True)) is None:
            yield from _parse_in_python(
                text[:end], layout, line, is_whole=True, keeps_bad_rows=True
            )
        elif batch.rows:
            yield batch
        line, text = line + count_lines(text[:end]), text[end:]


def _end_of_well_formed(text: str, dialect: Dialect) -> int:
    """Where the complete records end that pyarrow can be trusted with."""
    if dialect.quoting == "none" or (dialect.quoting == "doubled" and '"' not in text):
        return len(text)
    # RE2 is slow to turn an offset in bytes into one in characters.
    data = text.encode()
    end = re2.match(dialect.well_formed.encode(), data).end()
    return len(text) - len(data[end:].decode())


def _parse_with_pyarrow(text: str, layout: Layout, line: int, keeps_bad_rows: bool) -> Batch | None:
    """None if a row needs a closer look."""
    width, dialect = layout.row_width, layout.dialect
    if any(layout.names[width:]):
        return None
    data = text.encode()
    positions = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=positions, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.quoting != "none" and '"',
                escape_char=dialect.quoting == "backslash" and "\\",
                newlines_in_values=True,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(positions, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    # Joining copies even a single chunk.
    cells = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
    if any(character in text for character in PADDING if character != dialect.separator):
        cells = [_trimmed(column) for column in cells]
    named = list(zip_longest(layout.names[:width], cells))
    if any(name is None and column.null_count < len(column) for name, column in named):
        return None
    columns = {name: column for name, column in named if name is not None}
    if (skipped := _skipped_rows(cells, layout)) is not None:
        if keeps_bad_rows:
            return None
        columns = {name: column.filter(pc.invert(skipped)) for name, column in columns.items()}
    rows = len(next(iter(columns.values())))
    return Batch(rows, columns, _locator(_lines_of_rows(text, layout, line, rows)))


def _lines_of_rows(text: str, layout: Layout, line: int, rows: int) -> Iterator[int]:
    if count_lines(text) == rows:
        yield from range(line, line + rows)
    else:
        records = split_records(text, layout.dialect, line, width=layout.row_width)
        yield from (record.line for record in records if not _is_skipped(record, layout))


def _trimmed(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim(cells, PADDING)
    is_empty = pc.equal(cells, "")
    return pc.if_else(is_empty, None, cells) if is_empty.true_count else cells


def _is_skipped(record: Record, layout: Layout) -> bool:
    """An empty row, or the header again, as in files that were joined end to end."""
    if record.is_empty:
        return True
    # The end of a Markdown code fence comes along with a table copied from a page.
    is_header = layout.has_header and record.cells == layout.header.cells
    return layout.row_width > 1 and (is_header or record.cells == ["```"])


def _skipped_rows(cells: list[pa.Array], layout: Layout) -> pa.Array | None:
    """`_is_skipped` for every row at once; None if there is no such row."""
    patterns = [[""] * len(cells)]
    if layout.has_header and len(layout.header.cells) == len(cells) > 1:
        patterns.append(layout.header.cells)
    skipped = None
    for pattern in patterns:
        matches = pa.scalar(True)
        for column, cell in zip(cells, pattern, strict=True):
            same = pc.equal(column, cell).fill_null(False) if cell else column.is_null()
            matches = pc.and_(matches, same)
            if not matches.true_count:
                break
        else:
            skipped = matches if skipped is None else pc.or_(skipped, matches)
    return skipped


def _parse_in_python(
    text: str, layout: Layout, line: int, is_whole: bool, keeps_bad_rows: bool
) -> Generator[Batch, None, int]:
    """Returns the offset at which the records that it read end."""
    end = 0

    def records() -> Iterator[Record]:
        nonlocal end
        for record in split_records(
            text,
            layout.dialect,
            line,
            width=layout.row_width,
            is_whole=is_whole,
            keeps_bad_rows=keeps_bad_rows,
        ):
            end = record.end
            yield record

    yield from batches_of(records(), layout, keeps_bad_rows)
    return end


def batches_of(records: Iterable[Record], layout: Layout, keeps_bad_rows: bool) -> Iterator[Batch]:
    rows: list[Record] = []
    for record in records:
        if keeps_bad_rows:
            rows += _with_fault(record, layout)
        elif not _is_skipped(record, layout):
            _check_row(record, layout)
            rows.append(record)
        if len(rows) * layout.row_width >= _CELLS_IN_SLOW_BATCH:
            yield _batch_of(rows, layout)
            rows = []
    if rows:
        yield _batch_of(rows, layout)


def _with_fault(record: Record, layout: Layout) -> Iterator[Record]:
    """Only a blank line is no row, as for pandas, so that answers line up with the file's rows."""
    if not record.fault:
        if record.is_empty or (record.cells == ["```"] and _is_skipped(record, layout)):
            return
        try:
            if _is_skipped(record, layout):
                raise InvalidData(f"line {record.line}: the row repeats the header")
            _check_row(record, layout)
        except InvalidData as error:
            record = record._replace(fault=str(error))
    yield record._replace(cells=record.cells + [""] * (len(layout.names) - len(record.cells)))


def _check_row(record: Record, layout: Layout) -> None:
    cells, expected = record.cells, len(layout.names)
    if len(cells) != expected and (
        any(layout.names[len(cells) :])
        or any(cells[expected:])
        or len(cells) > max(expected, layout.row_width)
    ):
        separator = layout.dialect.separator
        word = "a space" if layout.spacing else "a tab" if separator.isspace() else separator
        first = "the header" if layout.has_header else "the first row"
        advice = (
            f"put quotes around a cell that holds {word}"
            if len(cells) > expected
            else "give every column a cell, even an empty one"
        )
        raise InvalidData(
            f"line {record.line}: {quoted(separator.join(cells))} has {len(cells)} "
            f"{'cell' if len(cells) == 1 else 'cells'}, but {first} on line "
            f"{layout.header.line} has {expected}; {advice}"
        )
    if None in layout.names:
        for position, (name, cell) in enumerate(zip(layout.names, cells, strict=False), 1):
            if cell and name is None:
                raise InvalidData(
                    f"line {record.line}: {quoted(cell)} is in column {position}, which has no "
                    f"name on line {layout.header.line}; name the column or clear the cell"
                )


def _batch_of(rows: list[Record], layout: Layout) -> Batch:
    columns = {
        name: pa.array([row.cells[position] or None for row in rows], pa.string())
        for position, name in enumerate(layout.names)
        if name is not None
    }
    faults = {at: row.fault for at, row in enumerate(rows) if row.fault}
    return Batch(len(rows), columns, _locator([row.line for row in rows]), faults=faults)


def _locator(lines: Iterable[int]) -> Callable[[int], str]:
    """Takes from `lines` only as far as it is asked, since finding them may mean parsing again."""
    known: list[int] = []
    unknown = iter(lines)

    def place(row: int) -> str:
        known.extend(islice(unknown, max(0, row + 1 - len(known))))
        return f"line {known[row]}"

    return place
