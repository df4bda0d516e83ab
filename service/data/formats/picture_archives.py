"""Pictures in a zip or tar archive: in class folders, or beside a table that names them."""

import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from service.data.files import InvalidData, Source
from service.data.formats.archives import Index, is_tar, open_index
from service.data.formats.base import MEMBERS_SEEN, Reading, Sample, TableFormat
from service.data.formats.batches import BATCH_BYTES, Batch, quoted
from service.data.formats.class_folders import ClassFolders
from service.data.formats.picture_tables import Picture, PictureTable, errors_of, find_table
from service.data.formats.pictures import PICTURE
from service.data.formats.schema import Conventions, Schema
from trainop.picture_folders import are_mostly_pictures

IMAGE, LABEL = "image", "label"
_MAX_ROWS_IN_BATCH = 64
# Documents and models that hold pictures too.
_OF_OTHER_FILES = ("content.xml", "[Content_Types].xml", "saved_model.pb", ".pkl")
_NAMED_IN_TAR = re.compile(rb"\.(jpe?g|png|webp)\0", re.IGNORECASE)


class PictureArchive(TableFormat):
    contents = "an archive of pictures"
    has_fixed_columns = False

    def __init__(self, tables: Sequence[TableFormat]) -> None:
        self._tables = tables

    def recognises(self, sample: Sample) -> bool:
        # Listing a tar means reading all of it, so its pictures are counted once it is open.
        if is_tar(sample.head):
            if _NAMED_IN_TAR.search(sample.head):
                return True
            with open_index(sample.source.path) as index:
                return bool(index.first("picture", 1))
        names = sample.members or []
        is_other = any(name.endswith(_OF_OTHER_FILES) for name in names)
        return not is_other and are_mostly_pictures(names)

    def batches(self, source: Source, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        with self.opened(source) as layout:
            yield from layout.batches(source, wanted)

    def conventions(self, source: Source) -> Conventions:
        with self.opened(source) as layout:
            return layout.conventions(source)

    def reading(self, source: Source) -> Reading:
        with self.opened(source) as layout:
            return layout.reading(source)

    def schema(self, source: Source) -> Schema:
        with self.opened(source) as layout:
            return layout.schema(source)

    @contextmanager
    def opened(self, source: Source) -> Iterator[TableFormat]:
        with open_index(source.path) as index, tempfile.TemporaryDirectory() as folder:
            if not index.first("picture", 1):
                raise InvalidData("holds no picture; links are not followed")
            table = find_table(index, self._tables, source, Path(folder))
            if not (table or are_mostly_pictures(index.names(MEMBERS_SEEN))):
                raise InvalidData(
                    "is an archive of tables; unpack it first. Only pictures are read from an "
                    "archive"
                )
            yield _InTable(table) if table else _InFolders(index)


class _InFolders(TableFormat):
    def __init__(self, index: Index) -> None:
        self._index = index

    def batches(self, source: Source, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        classes = ClassFolders(self._index, source.keeps_bad_rows)
        pictures = (Picture(self._index.picture(at), at, label) for at, label in classes.rows())
        for rows in _groups(pictures):
            columns = {IMAGE: _column(rows, wanted is None or IMAGE in wanted)}
            if classes.names:
                columns[LABEL] = pa.array([row.label for row in rows], pa.string())
            paths = [row.path or "" for row in rows]
            yield Batch(len(rows), columns, paths.__getitem__, strings=[LABEL])

    def conventions(self, source: Source) -> Conventions:
        return Conventions(is_typed=True)

    def reading(self, source: Source) -> Reading:
        classes = ClassFolders(self._index, source.keeps_bad_rows)
        return Reading(warnings=[*classes.warnings(), *_left_out(self._index, "")])


class _InTable(TableFormat):
    def __init__(self, table: PictureTable) -> None:
        self._table = table

    def batches(self, source: Source, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        table, (first, *others) = self._table, self._table.columns

        def within(place: Callable[[int], str]) -> Callable[[int], str]:
            return lambda row: f"{table.source.name}, {place(row)}"

        with errors_of(table.source):
            for whole in table.format.rows(table.source):
                start = 0
                for rows in _groups(table.pictures(whole, first)):
                    batch = whole.slice(slice(start, start := start + len(rows)))
                    named = {first: rows} | {at: list(table.pictures(batch, at)) for at in others}
                    pictures = {
                        name: _column(each, wanted is None or name in wanted)
                        for name, each in named.items()
                    }
                    columns = batch.columns | pictures
                    yield batch._replace(columns=columns, place=within(batch.place))

    def conventions(self, source: Source) -> Conventions:
        return self._table.format.conventions(self._table.source)

    def reading(self, source: Source) -> Reading:
        table = self._table
        own, left_out = (
            table.format.reading(table.source),
            _left_out(table.archive, table.source.name),
        )
        return own._replace(warnings=[*table.warnings(), *own.warnings, *left_out])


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


def _groups(rows: Iterable[Picture]) -> Iterator[list[Picture]]:
    group, total = [], 0
    for row in rows:
        group.append(row)
        total += row.entry.size if row.entry else 0
        if total >= 8 * BATCH_BYTES or len(group) == _MAX_ROWS_IN_BATCH:
            yield group
            group, total = [], 0
    if group:
        yield group


def _column(rows: Iterable[Picture], is_wanted: bool) -> pa.Array:
    cells = [(row.entry.read() if row.entry and is_wanted else None, row.path) for row in rows]
    return pa.array(cells, PICTURE)
