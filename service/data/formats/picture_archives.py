"""Pictures in a zip or tar archive: in class folders, or beside a table that names them."""

import posixpath
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from service.data.files import InvalidData, Source
from service.data.formats.archives import Entry, Index, is_tar, open_index, plain_path, stem_of
from service.data.formats.base import Reading, Sample, TableFormat
from service.data.formats.batches import BATCH_BYTES, Batch, quoted
from service.data.formats.class_folders import ClassFolders
from service.data.formats.conversion import as_written
from service.data.formats.pictures import PICTURE
from service.data.formats.schema import Conventions
from service.specs.faults import listing
from trainop.picture_folders import are_mostly_pictures, is_picture

IMAGE, LABEL = "image", "label"
_MAX_ROWS_IN_BATCH = 64
_MAX_TABLES_TRIED = 20
_ROWS_TRIED = 100
# Documents and models that hold pictures too.
_OF_OTHER_FILES = ("content.xml", "[Content_Types].xml", "saved_model.pb", ".pkl")
_NAMED_IN_TAR = re.compile(rb"\.(jpe?g|png|webp)\0", re.IGNORECASE)


class _Table(NamedTuple):
    source: Source
    format: TableFormat
    columns: list[str]
    """Those that name pictures."""


class _Row(NamedTuple):
    entry: Entry | None
    path: str | None
    label: str | None = None


class PictureArchive(TableFormat):
    contents = "an archive of pictures"
    has_fixed_columns = False

    def __init__(self, tables: Sequence[TableFormat]) -> None:
        self._tables = tables

    def recognises(self, sample: Sample) -> bool:
        if is_tar(sample.head):
            if _NAMED_IN_TAR.search(sample.head):
                return True
            with open_index(sample.source.path) as index:
                return bool(index.first("picture", 1))
        names = sample.members or []
        is_other = any(name.endswith(_OF_OTHER_FILES) for name in names)
        return not is_other and are_mostly_pictures(names)

    def batches(self, source: Source, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        with self._open(source) as (index, table):
            if table:
                yield from _rows_of_table(index, table, wanted)
            else:
                yield from _rows_of_folders(index, source, wanted)

    def conventions(self, source: Source) -> Conventions:
        with self._open(source) as (_, table):
            return table.format.conventions(table.source) if table else Conventions(is_typed=True)

    def reading(self, source: Source) -> Reading:
        with self._open(source) as (index, table):
            if not table:
                return Reading(
                    warnings=[
                        *ClassFolders(index, source.keeps_bad_rows).warnings(),
                        *_left_out(index, ""),
                    ]
                )
            own, name = table.format.reading(table.source), table.source.name
            notes = [_rows_note(index, table), *own.warnings, *_left_out(index, name)]
            return own._replace(warnings=notes)

    @contextmanager
    def _open(self, source: Source) -> Iterator[tuple[Index, _Table | None]]:
        with open_index(source.path) as index, tempfile.TemporaryDirectory() as folder:
            if not index.first("picture", 1):
                raise InvalidData("holds no picture; links are not followed")
            tables = []
            for number, entry in enumerate(index.first("table", _MAX_TABLES_TRIED)):
                copy = source._replace(name=entry.name, path=Path(folder, str(number)))
                with entry.open() as content, copy.path.open("wb") as file:
                    shutil.copyfileobj(content, file)
                tables += self._naming_pictures(copy, index) if entry.size else []
            if len(tables) > 1:
                names = listing(quoted(each.source.name) for each in tables)
                raise InvalidData(f"has several tables that name pictures ({names}); keep one")
            yield index, next(iter(tables), None)

    def _naming_pictures(self, source: Source, index: Index) -> list[_Table]:
        sample = Sample(source)
        for format_ in (each for each in self._tables if each.recognises(sample)):
            with _errors_of(source), suppress(StopIteration):
                columns = _picture_columns(index, source, next(format_.rows(source)))
                return [_Table(source, format_, columns)] if columns else []
        return []


def _picture_columns(index: Index, table: Source, batch: Batch) -> list[str]:
    """Those with file names, or else the first with ids. A label of digits is none: it repeats."""
    found = {
        name: [row for row in _named(index, table, cells[:_ROWS_TRIED]) if row.entry]
        for name, cells in batch.columns.items()
    }
    named = [name for name, rows in found.items() if any(is_picture(at.path or "") for at in rows)]
    least = 0.9 * min(batch.rows, _ROWS_TRIED)
    return named or [name for name in found if len({at.path for at in found[name]}) >= least][:1]


def _named(index: Index, table: Source, cells: pa.Array) -> Iterator[_Row]:
    """From the table's folder, from the archive's root, or by a name that only one picture has."""
    for cell in as_written(cells).to_pylist():
        path = plain_path(cell := (cell or "").strip())
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(table.name), path))
        entry = index.picture(beside) or index.picture(path)
        if not entry and (entry := index.picture(stem_of(path), "stem")):
            folders = {each.split("/")[-2] for each in (path, entry.name) if "/" in each}
            entry = entry if len(folders) < 2 else None
        yield _Row(entry, cell or None)


def _rows_note(index: Index, table: _Table) -> str:
    index.query("CREATE TABLE named (name TEXT PRIMARY KEY)")
    for batch in table.format.rows(table.source):
        for cells in (batch.columns[name] for name in table.columns if name in batch.columns):
            for entry in filter(None, (row.entry for row in _named(index, table.source, cells))):
                index.query("INSERT OR IGNORE INTO named VALUES (?)", [entry.name])
    ((count, first),) = index.query(
        "SELECT count(), min(name) FROM entries WHERE kind = 'picture' AND name NOT IN named"
    )
    note = f"the rows are those of {quoted(table.source.name, 200)}"
    rest = f", which leaves out {count:,} of the pictures, such as {quoted(first or '', 200)}"
    return note + rest * bool(count)


def _left_out(index: Index, table: str) -> Iterator[str]:
    for what, kind in (
        ("links, which are not followed", "link"),
        ("tables, which name no picture", "table"),
        ("other files", "other"),
    ):
        counted = "SELECT count(), min(name) FROM entries WHERE kind = ? AND name != ?"
        ((count, first),) = index.query(counted, [kind, table])
        if count:
            yield f"left out {what}: {count:,}, such as {quoted(first, 200)}"


@contextmanager
def _errors_of(table: Source) -> Iterator[None]:
    try:
        yield
    except InvalidData as error:
        raise InvalidData(f"{table.name}: {error}") from None


def _rows_of_folders(
    index: Index, source: Source, wanted: Collection[str] | None
) -> Iterator[Batch]:
    classes = ClassFolders(index, source.keeps_bad_rows)
    for rows in _groups(_Row(index.picture(path), path, label) for path, label in classes.rows()):
        columns = {IMAGE: _column(rows, wanted is None or IMAGE in wanted)}
        if classes.names:
            columns[LABEL] = pa.array([row.label for row in rows], pa.string())
        paths = [row.path or "" for row in rows]
        yield Batch(len(rows), columns, paths.__getitem__, strings=[LABEL])


def _rows_of_table(index: Index, table: _Table, wanted: Collection[str] | None) -> Iterator[Batch]:
    def within(place: Callable[[int], str]) -> Callable[[int], str]:
        return lambda row: f"{table.source.name}, {place(row)}"

    def named(batch: Batch, name: str) -> Iterator[_Row]:
        return _named(
            index, table.source, batch.columns.get(name, pa.nulls(batch.rows, pa.string()))
        )

    with _errors_of(table.source):
        for whole in table.format.rows(table.source):
            start = 0
            for rows in _groups(named(whole, table.columns[0])):
                batch = whole.slice(slice(start, start := start + len(rows)))
                pictures = {
                    name: _column(named(batch, name), wanted is None or name in wanted)
                    for name in table.columns
                }
                yield batch._replace(columns=batch.columns | pictures, place=within(batch.place))


def _groups(rows: Iterable[_Row]) -> Iterator[list[_Row]]:
    group, total = [], 0
    for row in rows:
        group.append(row)
        total += row.entry.size if row.entry else 0
        if total >= 8 * BATCH_BYTES or len(group) == _MAX_ROWS_IN_BATCH:
            yield group
            group, total = [], 0
    if group:
        yield group


def _column(rows: Iterable[_Row], is_wanted: bool) -> pa.Array:
    cells = [(row.entry.read() if row.entry and is_wanted else None, row.path) for row in rows]
    return pa.array(cells, PICTURE)
