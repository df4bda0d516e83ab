"""Pictures in a zip or tar archive: in class folders, or beside a table that names them."""

import posixpath
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from service.data.files import InvalidData, Source
from service.data.formats.archives import Entry, is_tar, open_entries, plain_path
from service.data.formats.base import Reading, Sample, TableFormat
from service.data.formats.batches import BATCH_BYTES, Batch, quoted
from service.data.formats.class_folders import classes_of
from service.data.formats.conversion import as_written
from service.data.formats.pictures import PICTURE
from service.data.formats.schema import Conventions
from service.specs.faults import listing
from trainop.picture_folders import TABLE_SUFFIXES, is_picture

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


class _Contents:
    def __init__(self, entries: list[Entry]) -> None:
        self.entries = sorted(entries, key=lambda entry: entry.name)
        self.pictures = [each for each in self.entries if each.open and is_picture(each.name)]
        self.table: _Table | None = None
        for first, second in pairwise(self.pictures):
            if first.name == second.name:
                raise InvalidData(f"holds {quoted(first.name, 200)} twice")
        if not self.pictures:
            raise InvalidData("holds no picture; links are not followed")

    def named(self, cell: str | None, table: str) -> Entry | None:
        """From the table's folder, from the archive's root, or by a name that only one has."""
        path = plain_path((cell or "").strip())
        ways = posixpath.normpath(posixpath.join(posixpath.dirname(table), path)), path
        return next(filter(None, map(self._by_path.get, ways)), self._by_name.get(path))

    @cached_property
    def _by_path(self) -> dict[str, Entry]:
        return {each.name: each for each in self.pictures}

    @cached_property
    def _by_name(self) -> dict[str, Entry]:
        names = [posixpath.basename(each.name) for each in self.pictures]
        counts, pairs = Counter(names), zip(names, self.pictures, strict=True)
        return {name: each for name, each in pairs if counts[name] == 1}

    def left_out(self) -> Iterator[str]:
        table = self.table and self.table.source.name
        links = [each.name for each in self.entries if not each.open]
        files = (each.name for each in self.entries if each.open and each.name != table)
        others = [name for name in files if not is_picture(name)]
        for names, what in ((links, "links, which are not followed"), (others, "other files")):
            if names:
                yield f"left out {what}: {len(names):,}, such as {quoted(names[0], 200)}"


class PictureArchive(TableFormat):
    contents = "an archive of pictures"
    has_fixed_columns = False

    def __init__(self, tables: Sequence[TableFormat]) -> None:
        self._tables = tables

    def recognises(self, sample: Sample) -> bool:
        if not is_tar(sample.head):
            names = sample.members or []
        elif _NAMED_IN_TAR.search(sample.head):
            return True
        else:
            with open_entries(sample.source.path) as entries:
                names = [each.name for each in entries]
        is_other = any(name.endswith(_OF_OTHER_FILES) for name in names)
        return not is_other and any(map(is_picture, names))

    def batches(self, source: Source, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        with self._open(source) as found:
            if table := found.table:
                yield from _rows_of_table(found, table, wanted)
            else:
                yield from _rows_of_folders(found.pictures, wanted)

    def conventions(self, source: Source) -> Conventions:
        with self._open(source) as found:
            table = found.table
            return table.format.conventions(table.source) if table else Conventions(is_typed=True)

    def reading(self, source: Source) -> Reading:
        with self._open(source) as found:
            if table := found.table:
                own = table.format.reading(table.source)
                note = f"the rows are those of {quoted(table.source.name, 200)}"
                return own._replace(warnings=[note, *own.warnings, *found.left_out()])
            classes = classes_of([each.name for each in found.pictures])
            return Reading(warnings=[*classes.warnings, *found.left_out()])

    @contextmanager
    def _open(self, source: Source) -> Iterator[_Contents]:
        with open_entries(source.path) as entries, tempfile.TemporaryDirectory() as folder:
            found = _Contents(entries)
            named = (at for at in entries if at.open and at.name.lower().endswith(TABLE_SUFFIXES))
            tables = []
            for number, entry in zip(range(_MAX_TABLES_TRIED), named, strict=False):
                copy = source._replace(name=entry.name, path=Path(folder, str(number)))
                with entry.opened() as content, copy.path.open("wb") as file:
                    shutil.copyfileobj(content, file)
                tables += self._naming_pictures(copy, found) if entry.size else []
            if len(tables) > 1:
                names = listing(quoted(each.source.name) for each in tables)
                raise InvalidData(f"has several tables that name pictures ({names}); keep one")
            found.table = next(iter(tables), None)
            yield found

    def _naming_pictures(self, source: Source, found: _Contents) -> list[_Table]:
        sample = Sample(source)
        for format_ in (each for each in self._tables if each.recognises(sample)):
            with _errors_of(source), suppress(StopIteration):
                columns = [
                    name
                    for name, cells in next(format_.rows(source)).columns.items()
                    for texts in [as_written(cells[:_ROWS_TRIED]).to_pylist()]
                    if any(found.named(text, source.name) for text in texts)
                ]
                return [_Table(source, format_, columns)] if columns else []
        return []


@contextmanager
def _errors_of(table: Source) -> Iterator[None]:
    try:
        yield
    except InvalidData as error:
        raise InvalidData(f"{table.name}: {error}") from None


def _rows_of_folders(pictures: list[Entry], wanted: Collection[str] | None) -> Iterator[Batch]:
    order, labels, _ = classes_of([each.name for each in pictures])
    for span in _spans([pictures[at].size for at in order]):
        entries = [pictures[at] for at in order[span]]
        paths = [each.name for each in entries]
        columns = {IMAGE: _column(entries, paths, wanted is None or IMAGE in wanted)}
        if labels:
            columns[LABEL] = pa.array([labels[at] for at in order[span]], pa.string())
        yield Batch(len(paths), columns, paths.__getitem__, strings=[LABEL])


def _rows_of_table(
    found: _Contents, table: _Table, wanted: Collection[str] | None
) -> Iterator[Batch]:
    def within(place: Callable[[int], str]) -> Callable[[int], str]:
        return lambda row: f"{table.source.name}, {place(row)}"

    def cells(batch: Batch, name: str) -> tuple[list[Entry | None], list[str | None]]:
        paths = as_written(batch.columns.get(name, pa.nulls(batch.rows, pa.string()))).to_pylist()
        return [found.named(path, table.source.name) for path in paths], paths

    with _errors_of(table.source):
        for whole in table.format.rows(table.source):
            sizes = [each.size if each else 0 for each in cells(whole, table.columns[0])[0]]
            for batch in map(whole.slice, _spans(sizes)):
                pictures = {
                    name: _column(*cells(batch, name), wanted is None or name in wanted)
                    for name in table.columns
                }
                yield batch._replace(columns=batch.columns | pictures, place=within(batch.place))


def _spans(sizes: list[int]) -> Iterator[slice]:
    start = total = 0
    for stop, size in enumerate(sizes, 1):
        total += size
        if total >= 8 * BATCH_BYTES or stop - start == _MAX_ROWS_IN_BATCH or stop == len(sizes):
            yield slice(start, stop)
            start, total = stop, 0


def _column(
    entries: Sequence[Entry | None], paths: Sequence[str | None], is_wanted: bool
) -> pa.Array:
    contents = (each.read() if each and is_wanted else None for each in entries)
    return pa.array(list(zip(contents, paths, strict=True)), PICTURE)
