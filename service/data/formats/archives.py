"""The files in a zip or tar archive. They are read where they lie, and none is unpacked."""

import re
import stat
import tarfile
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from service.data.formats.streams import byte_chunks, check_expansion, open_archive, open_seekable
from trainop.encodings import without_surrogates
from trainop.picture_folders import check_limits, is_clutter

_UTF8_NAME = 0x800


class Entry(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None
    """None for a link."""

    def read(self) -> bytes:
        with self.opened() as file:
            return file.read()

    def opened(self) -> IO[bytes]:
        file = self.open and self.open()
        assert file
        return file


def is_tar(head: bytes) -> bool:
    return bool(re.match(rb".{257}ustar(\x0000|  \0)", head, re.DOTALL))


@contextmanager
def open_entries(path: Path) -> Iterator[list[Entry]]:
    """Without folders and clutter."""
    if is_tar(next(byte_chunks(path))):
        with open_seekable(path) as file, tarfile.open(fileobj=file, mode="r:") as tar:
            yield _checked(_of_tar(tar), path)
    else:
        with open_archive(path) as archive:
            yield _checked(_of_zip(archive), path)


def plain_path(name: str) -> str:
    """As it would be written on any system."""
    path = PurePosixPath(unicodedata.normalize("NFC", without_surrogates(name)).replace("\\", "/"))
    return str(path).lstrip("/")


def _checked(entries: Iterator[Entry], path: Path) -> list[Entry]:
    kept, expanded = [], 0
    for entry in entries:
        check_limits(0, name := plain_path(entry.name), entry.size)
        if not is_clutter(name):
            kept.append(entry._replace(name=name))
            expanded += entry.size
    check_expansion(expanded, path)
    return kept


def _of_tar(tar: tarfile.TarFile) -> Iterator[Entry]:
    for count, member in enumerate(tar, 1):
        check_limits(count)
        if not member.isdir():
            opener = partial(tar.extractfile, member) if member.isreg() else None
            yield Entry(member.name, member.size, opener)


def _of_zip(archive: zipfile.ZipFile) -> Iterator[Entry]:
    for member in archive.infolist():
        name = member.filename
        # macOS and Linux write UTF-8 without saying so.
        if not member.flag_bits & _UTF8_NAME:
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if not name.endswith(("/", "\\")):
            is_link = stat.S_ISLNK(member.external_attr >> 16)
            yield Entry(name, member.file_size, None if is_link else partial(archive.open, member))
