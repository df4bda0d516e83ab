"""Finished work on files, kept in folders that appear whole or not at all."""

import fcntl
import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from service.data.files import Source

LAYOUT_VERSION = 6
"""Raise it when the same file and settings would give another entry."""

# A larger file is read through again only if it was modified, so that a resumed job starts at once.
ALWAYS_VERIFIED_BYTES = 64 << 20

_MANIFEST = "manifest.json"
_VALUE = "value.json"
_RECORD = "record.json"

Value = TypeVar("Value", bound=BaseModel)


class NotCached(Exception):
    """An entry is missing from a cache that was told to build nothing."""


class Record(BaseModel):
    """What decides how long an entry is kept."""

    size: int
    uploads: list[str]
    """The hashes of those that it was made from."""


@dataclass(frozen=True)
class Cache:
    root: Path
    may_build: bool = True
    hold: Callable[[Path, str], None] | None = None
    """Is told the root and the name of each entry, before that is used."""

    def folder(
        self,
        kind: str,
        settings: object,
        build: Callable[[Path], None],
        sources: Iterable[Source] = (),
    ) -> Path:
        """The entry for `settings`, which `build` fills if no process has done so yet."""
        description = json.dumps([LAYOUT_VERSION, settings], sort_keys=True)
        entry = self.root / f"{kind}-{hashlib.sha256(description.encode()).hexdigest()[:40]}"
        if self.hold:
            self.hold(self.root, entry.name)
        if _is_sound(entry):
            # Its time is that of its last use.
            os.utime(entry)
            return entry
        if not self.may_build:
            raise NotCached(entry.name)
        self.root.mkdir(parents=True, exist_ok=True)
        with entry.with_suffix(".lock").open("w") as lock:
            # The kernel frees the lock of a killed builder, and the next one starts over.
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_sound(entry):
                _build(entry, build, {each.sha256 for each in sources if "://" not in each.name})
        return entry

    def value(
        self,
        kind: str,
        settings: object,
        model: type[Value],
        make: Callable[[], Value],
        sources: Iterable[Source],
    ) -> Value:
        folder = self.folder(kind, settings, lambda at: write_value(at, make()), sources)
        return read_value(folder, model)


def read_record(entry: Path) -> Record | None:
    """None for an entry that is unfinished, damaged, or of an earlier version."""
    try:
        return Record.model_validate_json((entry / _RECORD).read_bytes())
    except (OSError, ValueError):
        return None


def write_value(folder: Path, value: BaseModel) -> None:
    (folder / _VALUE).write_bytes(value.model_dump_json().encode())


def read_value(folder: Path, model: type[Value]) -> Value:
    return model.model_validate_json((folder / _VALUE).read_bytes())


def _build(entry: Path, build: Callable[[Path], None], uploads: set[str]) -> None:
    partial = entry.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        build(partial)
        size = sum(path.stat().st_size for path in partial.iterdir())
        (partial / _RECORD).write_text(Record(size=size, uploads=sorted(uploads)).model_dump_json())
        manifest = {path.name: _seal(path) for path in partial.iterdir()}
        (partial / _MANIFEST).write_text(json.dumps(manifest))
        shutil.rmtree(entry, ignore_errors=True)
        partial.rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _seal(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    if status.st_size > ALWAYS_VERIFIED_BYTES:
        # No checksum would notice what a power cut did to this file.
        with path.open("rb") as file:
            os.fsync(file.fileno())
    return status.st_size, status.st_mtime_ns, _checksum(path)


def _is_sound(entry: Path) -> bool:
    try:
        manifest = json.loads((entry / _MANIFEST).read_bytes())
        return bool(manifest) and all(_matches(entry / name, *manifest[name]) for name in manifest)
    except (OSError, ValueError, TypeError):
        return False


def _matches(path: Path, size: int, modified_ns: int, checksum: int) -> bool:
    status = path.stat()
    if status.st_size != size:
        return False
    is_trusted = size > ALWAYS_VERIFIED_BYTES and status.st_mtime_ns == modified_ns
    return is_trusted or _checksum(path) == checksum


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
