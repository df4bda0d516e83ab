"""A folder of pictures as one tar archive, which is the same for the same files."""

import os
import re
import tarfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

MAX_ENTRIES = 500_000
MAX_PICTURE_BYTES = 64 << 20
PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".bmp"),
    # These cannot be decoded, but must not be passed over in silence.
    *(".avif", ".heic", ".heif", ".tif", ".tiff"),
)
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")
_MEMBERS_LOOKED_AT = 1000
_CLUTTER = re.compile(r"(?i)(^|/)(\.(?!\.?(/|$))|(__macosx|thumbs\.db|desktop\.ini|@eadir)(/|$))")


class TooLarge(ValueError):
    pass


class Member(NamedTuple):
    name: str
    """From the folder, with slashes."""
    size: int
    version: str
    """Changes with its content."""
    is_link: bool = False

    @property
    def is_read(self) -> bool:
        """Any other keeps only its name, for the warning that it was left out."""
        return not self.is_link and self.name.lower().endswith(PICTURE_SUFFIXES + TABLE_SUFFIXES)


def is_picture(name: str) -> bool:
    return name.lower().endswith(PICTURE_SUFFIXES) and not is_clutter(name)


def is_clutter(name: str) -> bool:
    """What systems and viewers leave beside pictures."""
    return bool(_CLUTTER.search(name))


def walk(folder: Path) -> Iterator[Member]:
    """It follows no link."""
    waiting = [""]
    while waiting:
        with os.scandir(folder / (below := waiting.pop())) as entries:
            for entry in (each for each in entries if not is_clutter(each.name)):
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{below}{entry.name}/")
                elif entry.is_symlink() or entry.is_file():
                    status = entry.stat(follow_symlinks=False)
                    version = f"{status.st_mtime_ns} {status.st_ctime_ns}"
                    yield Member(below + entry.name, status.st_size, version, entry.is_symlink())


def are_mostly_pictures(names: Collection[str]) -> bool:
    """Unlike tables with a plot beside them."""
    tables = sum(name.lower().endswith((*TABLE_SUFFIXES, ".parquet")) for name in names)
    return sum(map(is_picture, names)) > tables


def holds_pictures(members: Iterable[Member]) -> bool:
    """By the first of them, so that a huge folder of something else is soon passed over."""
    with suppress(OSError):
        return are_mostly_pictures([each.name for each in islice(members, _MEMBERS_LOOKED_AT)])
    return False


def listed(members: Iterable[Member]) -> list[Member]:
    """In order. Raises `TooLarge`."""
    found = []
    for count, member in enumerate(members):
        check_limits(count + 1, member.name, member.size)
        found.append(member)
    return sorted(found)


def check_limits(entries: int, name: str = "", size: int = 0) -> None:
    if entries > MAX_ENTRIES:
        raise TooLarge(f"has more than {MAX_ENTRIES:,} entries; split it into several")
    if size > MAX_PICTURE_BYTES and is_picture(name):
        raise TooLarge(f"the picture {name!r} is larger than {MAX_PICTURE_BYTES >> 20} MiB")


def read_member(folder: Path, member: Member) -> bytes:
    if not member.is_read:
        return b""
    flags = getattr(os, "O_NOFOLLOW", 0)
    with open(folder / member.name, "rb", opener=lambda at, how: os.open(at, how | flags)) as file:
        return file.read()


def tar_blocks(members: Iterable[Member], contents: Iterable[bytes]) -> Iterator[bytes]:
    for member, content in zip(members, contents, strict=True):
        header = tarfile.TarInfo(member.name)
        header.size = len(content)
        header.type = tarfile.SYMTYPE if member.is_link else tarfile.REGTYPE
        yield header.tobuf(encoding="utf-8") + content + bytes(-len(content) % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)
