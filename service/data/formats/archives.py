"""The files in a zip or tar archive. They are read where they lie, and none is unpacked."""

import pickle
import posixpath
import re
import sqlite3
import stat
import tarfile
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from service.data.files import InvalidData
from service.data.formats.batches import quoted
from service.data.formats.streams import byte_chunks, check_expansion, open_seekable
from service.data.formats.zips import open_archive
from trainop.encodings import without_surrogates
from trainop.picture_folders import TABLE_SUFFIXES, check_limits, is_clutter, is_picture

Kind = Literal["picture", "table", "link", "other"]
_UTF8_NAME = 0x800
_SCHEMA = """
    CREATE TABLE entries (name TEXT PRIMARY KEY, stem TEXT, kind TEXT, size INTEGER, header BLOB);
    CREATE INDEX by_stem ON entries (stem);
"""


class Entry(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]]

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()


class Index:
    """In a temporary database, so that memory does not grow with the number of files."""

    open_member: Callable[[Any], Any]

    def __init__(self, database: sqlite3.Connection) -> None:
        self.query = database.execute
        database.executescript(_SCHEMA)

    def add(self, name: str, size: int, is_link: bool, header: object) -> None:
        check_limits(0, name := plain_path(name), size)
        if is_clutter(name):
            return
        is_table = name.lower().endswith(TABLE_SUFFIXES)
        kind = "picture" if is_picture(name) else "table" if is_table else "other"
        row = (
            name,
            stem_of(name),
            "link" if is_link else kind,
            size,
            pickle.dumps(header),
        )
        try:
            self.query("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", row)
        except sqlite3.IntegrityError:
            raise InvalidData(f"holds {quoted(name, 200)} twice") from None

    def first(self, kind: Kind, count: int) -> list[Entry]:
        return self._entries("kind = ? ORDER BY name LIMIT ?", kind, count)

    def names(self, count: int) -> list[str]:
        """The first, in the archive's order."""
        rows = self.query("SELECT name FROM entries ORDER BY rowid LIMIT ?", [count])
        return [name for (name,) in rows]

    def picture(self, value: str, by: Literal["name", "stem"] = "name") -> Entry | None:
        """If there is just one."""
        found = self._entries(f"{by} = ? AND kind = 'picture' LIMIT 2", value)
        return found[0] if len(found) == 1 else None

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        rows = self.query(f"SELECT name, size, header FROM entries WHERE {condition}", values)
        return [Entry(name, size, partial(self._open, header)) for name, size, header in rows]

    def _open(self, header: bytes) -> Any:
        return self.open_member(pickle.loads(header))


def is_tar(head: bytes) -> bool:
    return bool(re.match(rb".{257}ustar(\x0000|  \0)", head, re.DOTALL))


@contextmanager
def open_index(path: Path) -> Iterator[Index]:
    """Without folders and clutter."""
    with ExitStack() as stack:
        index = Index(stack.enter_context(closing(sqlite3.connect("", check_same_thread=False))))
        if is_tar(next(byte_chunks(path))):
            file = stack.enter_context(open_seekable(path))
            tar = stack.enter_context(tarfile.open(fileobj=file, mode="r:"))
            _add_tar(index, tar, path)
            index.open_member = tar.extractfile
        else:
            archive = stack.enter_context(open_archive(path, partial(_add_zipped, index)))
            index.open_member = archive.open
        yield index


def plain_path(name: str) -> str:
    """As it would be written on any system."""
    path = unicodedata.normalize("NFC", without_surrogates(name)).replace("\\", "/")
    return posixpath.normpath(path).lstrip("/")


def stem_of(path: str) -> str:
    name = posixpath.basename(path)
    return name.rpartition(".")[0] if is_picture(name) else name


def _add_tar(index: Index, tar: Any, path: Path) -> None:
    expanded = 0
    for count, member in enumerate(iter(tar.next, None), 1):
        tar.members.clear()
        check_limits(count)
        check_expansion(expanded := expanded + member.size, path)
        if not member.isdir():
            index.add(member.name, member.size, not member.isreg(), member)
    # tarfile takes a header that is damaged or missing for the end, which a block of zeros marks.
    tar.fileobj.seek(tar.offset)
    if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise InvalidData(f"is damaged or cut short at byte {tar.offset:,} of the tar archive")


def _add_zipped(index: Index, member: zipfile.ZipInfo) -> None:
    name = member.filename
    # macOS and Linux write UTF-8 without saying so.
    if not member.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    if not name.endswith(("/", "\\")):
        index.add(name, member.file_size, stat.S_ISLNK(member.external_attr >> 16), member)
