"""The table that names the pictures of an archive."""

import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from service.data.files import InvalidData, Source
from service.data.formats.archives import Entry, Index, plain_path, stem_of
from service.data.formats.base import Sample, TableFormat
from service.data.formats.batches import Batch, quoted
from service.data.formats.conversion import as_written
from service.data.formats.streams import byte_chunks
from service.specs.faults import listing
from trainop.encodings import UndecodableText
from trainop.picture_folders import is_picture

_MAX_TABLES_TRIED = 20
_ROWS_TRIED = 100
# Of several columns that may hold the pictures' ids, the likeliest by its name comes first.
_ID_NAMES = (r"(?i)^(image|img|picture|photo|file)[\W_]?(id|name)?$", r"(?i)(^|[\W_])id$")


class Picture(NamedTuple):
    entry: Entry | None
    """None if the archive lacks it."""
    path: str | None
    label: str | None = None


class PictureTable(NamedTuple):
    archive: Index
    source: Source
    format: TableFormat
    columns: list[str]
    """Those that name pictures."""
    rivals: list[str]
    """Others whose values are also the names of pictures."""

    def pictures(self, batch: Batch, column: str) -> Iterator[Picture]:
        cells = batch.columns.get(column, pa.nulls(batch.rows, pa.string()))
        return _named(self.archive, self.source, as_written(cells).to_pylist())

    def warnings(self) -> Iterator[str]:
        query = self.archive.query
        query("CREATE TABLE named (name TEXT PRIMARY KEY)")
        with errors_of(self.source):
            for batch in self.format.rows(self.source):
                for column in self.columns:
                    for entry in filter(None, (at.entry for at in self.pictures(batch, column))):
                        query("INSERT OR IGNORE INTO named VALUES (?)", [entry.name])
        ((count, first),) = query(
            "SELECT count(), min(name) FROM entries WHERE kind = 'picture' AND name NOT IN named"
        )
        rest = f", which leaves out {count:,} of the pictures, such as {quoted(first or '', 200)}"
        yield f"the rows are those of {quoted(self.source.name, 200)}" + rest * bool(count)
        if self.rivals:
            yield (
                f"column {quoted(self.columns[0])} was taken to name the pictures, and not "
                f"{listing(map(quoted, self.rivals))}; to choose, write the names with their suffix"
            )


def find_table(
    index: Index, formats: Sequence[TableFormat], source: Source, folder: Path
) -> PictureTable | None:
    """Copies the archive's tables into `folder`."""
    tables = []
    for number, entry in enumerate(index.first("table", _MAX_TABLES_TRIED)):
        copy = source._replace(name=entry.name, path=folder / str(number))
        with entry.open() as content, copy.path.open("wb") as file:
            shutil.copyfileobj(content, file)
        try:
            with errors_of(copy):
                tables += _naming_pictures(index, formats, copy) if entry.size else []
        except InvalidData:
            if _may_name_pictures(index, copy):
                raise
    if len(tables) > 1:
        names = listing(quoted(each.source.name) for each in tables)
        raise InvalidData(f"has several tables that name pictures ({names}); keep one")
    return next(iter(tables), None)


@contextmanager
def errors_of(table: Source) -> Iterator[None]:
    try:
        yield
    except (InvalidData, UndecodableText) as error:
        raise InvalidData(f"{table.name}: {error}") from None


def _naming_pictures(
    index: Index, formats: Sequence[TableFormat], source: Source
) -> list[PictureTable]:
    sample = Sample(source)
    format_ = next((each for each in formats if each.recognises(sample)), None)
    if format_ is None or (batch := next(format_.rows(source), None)) is None:
        return []
    columns = {name: as_written(cells).to_pylist() for name, cells in batch.columns.items()}

    def found(cells: Iterable[str | None]) -> Iterator[str | None]:
        return (each.path for each in _named(index, source, cells) if each.entry)

    # The archive may hold only some of the table's pictures, and not the first.
    if with_suffix := [
        name
        for name, cells in columns.items()
        if any(found(cell for cell in cells if cell and is_picture(cell.strip())))
    ]:
        return [PictureTable(index, source, format_, with_suffix, [])]
    # A label of digits is no id: it repeats.
    least = 0.9 * min(batch.rows, _ROWS_TRIED)
    ids = [name for name, cells in columns.items() if len({*found(cells[:_ROWS_TRIED])}) >= least]
    ids.sort(key=lambda name: [not re.search(pattern, name) for pattern in _ID_NAMES])
    return [PictureTable(index, source, format_, ids[:1], ids[1:])] if ids else []


def _may_name_pictures(index: Index, table: Source) -> bool:
    """By the words of a table that cannot be parsed."""
    # Without its zeros, ASCII in UTF-16 is ASCII.
    text = next(byte_chunks(table.path), b"").replace(b"\0", b"").decode(errors="replace")
    lines = [line for line in text.splitlines() if line.strip()][:_ROWS_TRIED]
    words = {
        plain_path(word.strip(" '"))
        for line in lines
        for word in (*re.split(r'[,;|\t":{}]', line), *line.split())
    }
    ids = sum(bool(index.picture(stem_of(word), "stem")) for word in words)
    return any(map(is_picture, words)) or 2 * ids >= max(len(lines), 1)


def _named(index: Index, table: Source, cells: Iterable[str | None]) -> Iterator[Picture]:
    """From the table's folder, from the archive's root, or by a name that only one picture has."""
    for cell in cells:
        path = plain_path(cell := (cell or "").strip())
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(table.name), path))
        entry = index.picture(beside) or index.picture(path)
        if not entry and (entry := index.picture(stem_of(path), "stem")):
            folders = {each.split("/")[-2] for each in (path, entry.name) if "/" in each}
            entry = entry if len(folders) < 2 else None
        yield Picture(entry, cell or None)
