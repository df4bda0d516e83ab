"""Opening a zip archive within the limits."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from service.data.files import InvalidData
from service.data.formats.streams import check_expansion, open_seekable
from trainop.picture_folders import check_limits

Visit = Callable[[zipfile.ZipInfo], object]
_END_RECORDS_BYTES = 98


@contextmanager
def open_archive(path: Path, visit: Visit | None = None) -> Iterator[zipfile.ZipFile]:
    """With `visit`, the archive keeps no list of its members, which takes 600 bytes for each."""
    count = expanded = 0

    def check(member: zipfile.ZipInfo) -> None:
        nonlocal count, expanded
        # zipfile stops at a member's declared size, but bounds each read only for these methods.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidData("is a zip archive with a compression other than deflate")
        if member.flag_bits & 1:
            raise InvalidData("is protected by a password")
        count, expanded = count + 1, expanded + member.file_size
        check_limits(count)
        if visit:
            visit(member)

    with open_seekable(path) as file:
        _check_declared_count(file)
        with _Unlisted(file, check) if visit else zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                check(member)
            check_expansion(expanded, path)
            yield archive


def _check_declared_count(file: IO[bytes]) -> None:
    """Only the 64-bit record at the end can count too many."""
    file.seek(max(file.seek(0, os.SEEK_END) - _END_RECORDS_BYTES, 0))
    if (record := file.read()).startswith(b"PK\x06\x06"):
        check_limits(int.from_bytes(record[32:40], "little"))


class _Visiting(list[Any]):
    def __init__(self, visit: Visit) -> None:
        self._visit = visit

    def append(self, member: zipfile.ZipInfo) -> None:
        self._visit(member)


class _Unlisted(zipfile.ZipFile):
    """Hands on each member that it would have listed."""

    def __init__(self, file: IO[bytes], visit: Visit) -> None:
        self._visiting = _Visiting(visit)
        super().__init__(file)

    filelist: Any = property(lambda self: self._visiting, lambda *_: None)
    NameToInfo: Any = property(lambda _: {}, lambda *_: None)
