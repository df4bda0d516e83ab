"""Excel workbooks. A sheet's rows are read as those of a CSV file are."""

import datetime as dt
import re
import warnings
from collections.abc import Collection, Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

from service.data.files import InvalidData, Source
from service.data.formats.base import Reading, Sample, TableFormat
from service.data.formats.batches import Batch, quoted
from service.data.formats.conversion import spell
from service.data.formats.delimited.layout import (
    SAMPLE_CELLS,
    SAMPLE_RECORDS,
    Layout,
    check_header,
    layout_of,
    reading_of,
)
from service.data.formats.delimited.records import EMPTY_ROW, PADDING, Dialect, Record
from service.data.formats.delimited.rows import batches_of
from service.data.formats.schema import Conventions
from service.data.formats.streams import open_seekable
from service.data.formats.xlsx_gaps import gap_warnings
from service.data.formats.zips import open_archive
from service.specs.data import Read
from service.specs.faults import choices_hint, listing, printable

MAX_SHEET_BYTES = 256 * 1024**2
# The shared strings and the styles are held in memory, where sheets are streamed.
MAX_LOADED_BYTES = 32 * 1024**2
_MAX_ROWS = 2**20
_MAX_CELLS = 50_000_000


class Workbook(TableFormat):
    contents = "Excel"
    suffixes = (".xlsx", ".xlsm")

    def recognises(self, sample: Sample) -> bool:
        return "xl/workbook.xml" in (sample.members or [])

    def batches(self, source: Source, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        with _open(source) as book:
            sheet, *_ = _sheets(book, source)
            layout = _layout(sheet, source)
            check_header(layout)
            first_line = layout.header.line + layout.has_header
            with closing(_records(sheet)) as records:
                rows = (record for record in records if record.line >= first_line)
                kept = _with_gaps(rows, first_line) if source.keeps_bad_rows else rows
                padded = (_padded(row, len(layout.names)) for row in kept)
                yield from batches_of(padded, layout, source.keeps_bad_rows)

    def conventions(self, source: Source) -> Conventions:
        return Conventions(has_decimal_points=True)

    def reading(self, source: Source) -> Reading:
        with _open(source) as book:
            sheet, *others = _sheets(book, source)
            layout = _layout(sheet, source)
            with sheet._get_source() as xml:
                gaps = list(gap_warnings(xml, layout.header.line + layout.has_header))
        reading = reading_of(layout, Read(sheet=sheet.title))
        choice = (
            f"the sheet {quoted(sheet.title)} was read, and not "
            f"{listing(quoted(other.title) for other in others)}; set read.sheet to choose"
        )
        return reading._replace(warnings=[*[choice] * bool(others), *reading.warnings, *gaps])


@contextmanager
def _open(source: Source) -> Iterator[Any]:
    import openpyxl  # Here, as it takes a tenth of a second to load.

    with open_archive(source.path) as archive:
        for member in archive.infolist():
            is_sheet = re.fullmatch(r"xl/worksheets/[^/]*", member.filename)
            is_unread = re.match(r"xl/(media|embeddings|pivotCache|calcChain)", member.filename)
            limit = MAX_SHEET_BYTES if is_sheet or is_unread else MAX_LOADED_BYTES
            if member.file_size > limit:
                raise InvalidData(
                    f"is too large a workbook: {quoted(member.filename)} unpacks to more than "
                    f"{limit // 1024**2} MiB; save the sheet as CSV"
                )
    # It warns of every feature of Excel that it would not write back.
    warnings.filterwarnings("ignore", module="openpyxl")
    with open_seekable(source.path) as file:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            with closing(book):
                yield book
        except (AttributeError, LookupError, TypeError) as error:
            raise InvalidData(f"is a damaged workbook: {quoted(str(error), 200)}") from error


def _sheets(book: Any, source: Source) -> list[Any]:
    """The one that was asked for, or else the visible ones that hold anything."""
    if (wanted := source.read.sheet) is not None:
        # Excel allows no two names that differ only in case.
        sheets = [each for each in book.worksheets if each.title.casefold() == wanted.casefold()]
        if not sheets:
            hint = choices_hint(wanted, [printable(s.title) for s in book.worksheets], "sheets")
            raise InvalidData(f"has no sheet {quoted(wanted)}; {hint}")
        return sheets
    visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    if not (sheets := [sheet for sheet in visible if next(_records(sheet), None)]):
        raise InvalidData("is empty")
    return sheets


def _layout(sheet: Any, source: Source) -> Layout:
    records: list[Record] = []
    width = 0
    for record in _records(sheet):
        records.append(record)
        width = max(width, len(record.cells))
        if len(records) == SAMPLE_RECORDS or (width * len(records) > SAMPLE_CELLS):
            break
    if not records:
        raise InvalidData(f"the sheet {quoted(sheet.title)} is empty")
    return layout_of([_padded(record, width) for record in records], Dialect(","), source)


def _records(sheet: Any) -> Generator[Record, None, None]:
    """The rows that are not empty, up to their last value."""
    # Some programs declare a size that is wrong.
    sheet.reset_dimensions()
    total = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        total += len(row)
        if line > _MAX_ROWS or total > _MAX_CELLS:
            raise InvalidData(
                f"the sheet {quoted(sheet.title)} has more than {_MAX_ROWS:,} rows or "
                f"{_MAX_CELLS:,} cells; save it as CSV"
            )
        cells = ["" if cell.value is None else _text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Record(line, cells, end=0)


def _with_gaps(records: Iterator[Record], line: int) -> Iterator[Record]:
    for record in records:
        yield from (Record(at, [], 0, f"line {at}: {EMPTY_ROW}") for at in range(line, record.line))
        yield record
        line = record.line + 1


def _padded(record: Record, width: int) -> Record:
    return record._replace(cells=record.cells + [""] * (width - len(record.cells)))


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, dt.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, dt.timedelta):
        value = value.total_seconds()
    text = (spell(value) or "").strip(PADDING)
    # A postcode is often a number that is shown with leading zeros.
    if text.isdigit() and not isinstance(value, str) and set(cell.number_format) == {"0"}:
        return text.zfill(len(cell.number_format))
    return text
